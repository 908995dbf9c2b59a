"""The commands, with energy in their results and in the objective."""

import csv
import json
from dataclasses import replace

import pytest

import compare
from controllers.catalogue.names import BASELINES, BUTTON_BASELINES
from controllers.catalogue.tuning import tuned_etd
from evaluation import comparison
from simulator.scenario_files import load_scenario
from tests.support.helpers import refusal
from tests.support.runs import resumed, trained

pytestmark = pytest.mark.usefixtures("quick")
PRICES = ["--vary", "objective.energy=0,.3,1"]
SHORT = ["--scenario", "lunch", "--episodes", "2"]


def printed_json(capsys, *arguments):
    assert compare.main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_the_flights_add_up_to_the_results(calls, tmp_path, capsys):
    (tmp_path / "mine.toml").write_text(
        f"[building]\ncalls = '{calls}'\nlowest_floor = -1\nfloor_names = ['=B', 'G', 'Top']\n"
        "[[cars]]\ncount = 2\nregeneration = 0.5\n[[traffic]]\nriders_per_5min = 20"
    )
    words = ["etd", "--scenario", tmp_path / "mine.toml", "--flights-csv", tmp_path / "f.csv"]
    entry = printed_json(capsys, *words, "--episodes", 1)["controllers"]["etd"]
    rows = rows_of(tmp_path / "f.csv")
    assert len(rows) == sum(entry["starts"])
    for car, kwh in enumerate(entry["motor_kwh_per_car"]):
        own = [float(row["energy_wh"]) for row in rows if row["car"] == str(car)]
        assert sum(own) == pytest.approx(1000 * kwh)
    named = {(row["origin"], row["origin_name"]) for row in rows}
    assert named == {("-1", "'=B"), ("0", "G"), ("1", "Top")}
    parts = entry["motor_kwh"] + entry["doors_kwh"] + entry["standing_kwh"]
    assert entry["energy_kwh"] == pytest.approx(parts)
    assert entry["energy_wh_per_rider"] == pytest.approx(1000 * parts / entry["riders"])


@pytest.mark.slow
@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_higher_price_saves_energy_on_the_same_riders(calls, tmp_path, capsys):
    words = ["etd", *SHORT, *PRICES, "--calls", calls, "--csv", tmp_path / "t.csv"]
    cases = printed_json(capsys, *words)["cases"]
    assert [case["vary"] for case in cases] == [{"objective.energy": p} for p in (0, 0.3, 1)]
    free, _, dear = (case["controllers"]["etd"] for case in cases)
    assert free["riders"] == dear["riders"]
    assert dear["motor_kwh"] < 0.95 * free["motor_kwh"]
    in_all = dear["mean_time_to_destination_s"] + dear["motor_and_door_wh_per_rider"]
    assert dear["mean_cost"] == pytest.approx(in_all)
    assert [row["objective.energy"] for row in rows_of(tmp_path / "t.csv")] == ["0", "0.3", "1"]


@pytest.mark.slow
def test_the_trade_off_is_printed_and_drawn(tmp_path, capsys):
    assert compare.main(["etd", "eta", *SHORT, *PRICES, "--report", str(tmp_path / "r.html")]) == 0
    assert "lunch: time against energy" in capsys.readouterr().out
    assert '<img alt="Time against energy"' in (tmp_path / "r.html").read_text()


def test_other_keys_vary_too(capsys):
    words = ["--vary", "building.parking=stay, spread", "--vary", "cars.rated_load_kg=375,1600"]
    cases = printed_json(capsys, "etd", *SHORT, "--demand", 0.5, *words)["cases"]
    assert cases[2]["vary"] == {"building.parking": "spread", "cars.rated_load_kg": 375}
    small, large = (case["controllers"]["etd"]["load_factor"] for case in cases[:2])
    assert small > 2 * large


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--vary", "objective.enrgy=1"], "did you mean 'objective.energy'"),
        (["--vary", "walk_s=0,5"], "did you mean 'building.walk_s'"),
        (["--vary", "objective.energy"], "needs KEY=A,B"),
        (["--vary", "objective.energy=0,lots"], "energy must be a number from 0 to 1,000"),
        ([*PRICES, *PRICES], "given twice"),
        (["--vary", "cars.count=" + "1," * 300], "the limit is 200"),
    ],
)
def test_a_bad_variation_is_refused_at_once(words, cause, capsys):
    assert cause in refusal(compare.main, capsys, "etd", *words)


def test_energy_keys_with_no_price_keep_the_shipped_policy_and_weights():
    lunch = load_scenario("lunch")
    green = replace(lunch, cars=[replace(lunch.cars[0], regeneration=0.6, rated_load_kg=1275)])
    plain, fed = (comparison.compare(["pretrained"], each, episodes=1) for each in (lunch, green))
    assert plain.mean("pretrained") == fed.mean("pretrained")
    assert fed.overall("pretrained").motor_kwh < plain.overall("pretrained").motor_kwh
    assert tuned_etd(green) == tuned_etd(lunch)


@pytest.mark.slow
@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_building_with_every_real_effect_trains_and_resumes(calls, tmp_path):
    (tmp_path / "real.toml").write_text(
        f"[building]\nfloors = 6\nwalk_s = 3\nparking = 'spread'\ncalls = '{calls}'\n"
        "[[cars]]\ncount = 2\nrated_load_kg = 1000\nadvance_opening_s = 0.5\nlevelling_s = 0.3\n"
        "[[cars]]\nout_of_service = [[200, 700]]\n[objective]\nenergy = 0.5\n"
        "[[traffic]]\nduration_s = 500\nriders_per_5min = 40\n"
        "[[traffic]]\nduration_s = 500\nriders_per_5min = 40\noutgoing = 1"
    )
    run = trained(tmp_path / "run", "--scenario", tmp_path / "real.toml", "--stop-iters", 2)
    resumed(run, "--stop-iters", 3, "--test-episodes", 2)
    raced = run.summary()["test"]["controllers"]
    assert list(raced) == ["learned", *(BUTTON_BASELINES if calls == "buttons" else BASELINES)]
    assert raced["learned"]["energy_kwh"] > 0


def test_a_varied_name_stays_text_in_the_table(tmp_path, capsys):
    text = "building.floor_names = ['=B', 'G', 'Top']\ntraffic.riders_per_5min = 126"
    (tmp_path / "mine.toml").write_text(text)
    words = ["etd", "--scenario", tmp_path / "mine.toml", "--demand", 0.1, "--episodes", 1]
    printed_json(capsys, *words, "--vary", "building.lobby==B,G", "--csv", tmp_path / "t.csv")
    assert [row["building.lobby"] for row in rows_of(tmp_path / "t.csv")] == ["'=B", "G"]
