"""Banks' figures, breakdowns, designs side by side, and criteria."""

import csv
import dataclasses
import json

import numpy as np
import pytest

from compare import main
from controllers.catalogue.tuning import tuned_etd
from evaluation.comparison import compare
from evaluation.intervals import estimate, paired
from evaluation.studies import load_criteria, study
from evaluation.studies.tables import design_tables
from evaluation.studies.variants import combinations, parse_vary, with_values
from evaluation.sweep import sweep_demand
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import refusal, scripted
from utils.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*trips between floors are drawn")
TOWER = """start = "2026-03-02 07:30"
[building]
floor_names = ["G", "=1", "2", "3", "4", "5", "6"]
population = 60
parking = "lobby"
[[cars]]
bank = "=Low"
count = 2
serves = ["G..3"]
[[cars]]
bank = "High"
count = 2
serves = ["G", "4..6"]
[[traffic]]
population_percent_per_5min = 14
"""
BRIEF = ["etd", "--scenario", "tower.toml", "--episodes", "3"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tower.toml").write_text(TOWER)
    return tmp_path


@pytest.fixture
def printed(capsys):
    def printed(*arguments):
        assert main([*BRIEF, *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return printed


def rows_of(folder, name):
    with (folder / name).open(newline="") as file:
        return list(csv.DictReader(file))


def limited(folder, limits, scenario="tower.toml"):
    """The verdicts on the tower's own traffic."""
    (folder / "own.toml").write_text(f"[[test]]\nlimits = {limits}")
    outcome = study(["etd"], scenario, criteria="own.toml", episodes=5)
    return outcome.designs[0].cases[0].verdicts["etd"]


def test_a_banks_figures_are_those_of_its_riders_in_that_bank_alone():
    tower = load_scenario("tower.toml")
    whole = compare(["etd"], tower, episodes=1, warmup_s=300)
    riders = whole.episodes["etd"][0].riders
    for bank, cars in zip(tower.banks, tower.cars, strict=True):
        own = riders[np.isin(riders["car"], bank.cars)][["arrival_s", "origin", "destination"]]
        alone = dataclasses.replace(scripted(tower, own.tolist()), cars=(cars,))
        ours = vars(whole.banks[bank.name].overall("etd"))
        for figure, value in vars(compare(["etd"], alone, warmup_s=300).overall("etd")).items():
            # Its cars stand until the other bank's last rider has left too.
            has_standing = figure.startswith(("standing", "energy"))
            assert ours[figure] == pytest.approx(value, rel=0.02 if has_standing else 1e-9), figure
    intervals_s = [own.overall("etd").lobby_interval_s for own in whole.banks.values()]
    assert min(intervals_s) < whole.overall("etd").lobby_interval_s < max(intervals_s)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_breakdowns_add_up_to_the_totals(printed, calls):
    words = [
        "--by",
        "floor,bank",
        "--by",
        "hour",
        "--by",
        "day",
        "--from",
        "07:40",
        "--calls",
        calls,
    ]
    entry = printed(*words)["controllers"]["etd"]
    assert [list(entry["by"][by]) for by in ("bank", "hour", "day")] == [
        ["=Low", "High"],
        ["07:00", "08:00"],
        ["2026-03-02"],
    ]
    assert list(entry["by"]["floor"])[:2] == ["G", "=1"]
    for parts in (*entry["by"].values(), entry["banks"]):
        assert sum(part["riders"] for part in parts.values()) == entry["riders"]
        for mean in ("mean_wait_s", "mean_time_to_destination_s", "share_over_60s"):
            total = sum(part["riders"] * part[mean] for part in parts.values())
            assert total == pytest.approx(entry["riders"] * entry[mean])
    assert sum(bank["energy_kwh"] for bank in entry["banks"].values()) == pytest.approx(
        entry["energy_kwh"]
    )
    assert entry["by"]["bank"]["High"]["intervals"]["mean_wait_s"] == pytest.approx(
        entry["banks"]["High"]["intervals"]["mean_wait_s"]
    )


def test_from_and_to_count_the_riders_that_the_csv_shows_between_them(printed, folder):
    entry = printed("--from", "7:45", "--to", "08:00", "--riders-csv", "r.csv")["controllers"][
        "etd"
    ]
    rows = [r for r in rows_of(folder, "r.csv") if "07:45" <= r["clock"][11:16] < "08:00"]
    waits_s = [float(row["pickup_s"]) - float(row["arrival_s"]) for row in rows]
    assert (entry["riders"], entry["mean_wait_s"]) == (len(rows), pytest.approx(np.mean(waits_s)))
    assert entry["standing_kwh"] == pytest.approx(4 * 0.5 / 4)


def test_designs_meet_the_same_riders_and_their_differences_are_paired():
    outcome = study(["etd"], "tower.toml", vary={"cars.High.count": range(2, 4)}, episodes=6)
    two, three = (design.cases[0].result for design in outcome.designs)
    assert [len(bank.cars) for bank in three.scenario.banks] == [2, 3]
    each = [[episode.mean_wait_s for episode in r.statistics["etd"]] for r in (three, two)]
    expected = estimate(np.subtract(*each), [episode.riders for episode in two.statistics["etd"]])
    frame = outcome.to_dataframe()
    whole, low, high = frame[frame["cars.High.count"] == 3].to_dict("records")
    found = whole["mean_wait_s_design_difference"], whole["mean_wait_s_design_difference_margin"]
    assert found == pytest.approx((expected.mean, expected.margin))
    assert (low["bank"], low["mean_wait_s_design_difference"]) == ("=Low", 0)
    assert high["mean_wait_s_design_difference"] < -high["mean_wait_s_design_difference_margin"]
    assert "cars.High.count=3 has the shortest" in repr(outcome)


def test_a_difference_between_other_riders_has_an_honest_interval():
    rng, held = np.random.default_rng(0), 0
    for _ in range(500):
        shared = rng.normal(size=10)
        sides = (
            (m + shared + rng.normal(size=(1, 10)), rng.poisson(n, 10))
            for m, n in ((3, 20), (1, 90))
        )
        low, high = paired(*sides).interval
        held += low < 2 < high
    assert 0.92 < held / 500 < 0.98


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("cars.=Low.speed_m_s=1", lambda s: [c.speed_m_s for c in s.cars] == [1, 2.5]),
        ("cars.2.count=3", lambda s: [c.count for c in s.cars] == [2, 3]),
        ("traffic.riders_per_5min=9", lambda s: s.traffic[0].riders_per_5min == 9),
        ("start=08:00", lambda s: s.clock.text(0) == "08:00:00"),
        ("building.reassign=False", lambda s: s.building.reassign is False),
        ("cars.High.serves=['G', '4..5', '6']", lambda s: s.banks[1].floors == (0, 4, 5, 6)),
    ],
)
def test_any_key_varies(text, check):
    (values,), tower = combinations(parse_vary([text])), load_scenario("tower.toml")
    assert check(with_values(tower, values))


def test_an_impossible_design_voids_no_other():
    with pytest.warns(InputWarning, match="count=0 is left out"):
        outcome = study(["etd"], "tower.toml", vary={"cars.High.count": [0, 2]}, episodes=2)
    first, second = outcome.to_dict()["cases"]
    assert (first["controllers"], "count must be" in first["error"]) == ({}, True)
    assert second["controllers"]["etd"]["riders"] > 0
    assert outcome.to_dataframe()["error"].notna().tolist() == [True, False, False, False]


def test_a_controller_sits_out_a_design_that_it_does_not_fit():
    with pytest.warns(InputWarning, match="huff sits out building.calls=destination"):
        vary = {"building.calls": ["destination", "buttons"]}
        outcome = study(["huff", "etd"], "tower.toml", vary=vary, episodes=1)
    assert [case.result.names for _, case in outcome.each()] == [["etd"], ["huff", "etd"]]
    assert "huff" in repr(outcome)


def test_bco_judges_each_bank_by_the_usual_method(printed, folder):
    files = ["--csv", "t.csv", "--riders-csv", "r.csv", "--flights-csv", "f.csv", "--by", "floor"]
    document = printed(
        "--vary",
        "cars.High.count=1,2,3",
        "--vary",
        "cars.High.capacity=5",
        "--criteria",
        "bco",
        *files,
    )
    assert document["first_passing"] == {"etd": {"cars.High.count": 2, "cars.High.capacity": 5}}
    assert [case["test"] for case in document["cases"]] == ["up-peak", "lunch"] * 3
    case = document["cases"][0]
    entry = case["controllers"]["etd"]
    assert [each["passes"] for each in (entry, *entry["banks"].values())] == [False, True, False]
    assert (
        case["calculation"]["High"]["riders_per_5min"]
        < case["calculation"]["=Low"]["riders_per_5min"]
    )
    riders = [
        r for r in rows_of(folder, "r.csv") if (r["test"], r["cars.High.count"]) == ("up-peak", "1")
    ]
    times_s = np.array([float(row["arrival_s"]) for row in riders])
    assert entry["riders"] == np.sum((times_s >= 900) & (times_s < 6900))
    assert len(times_s) == pytest.approx(3 * 24 * 0.12 * 360, rel=0.05)
    for name in ("t.csv", "r.csv", "f.csv"):
        cells = {cell for row in rows_of(folder, name) for cell in row.values()}
        assert "'=1" in cells and not any(cell.startswith("=") for cell in cells)
    assert {row["bank"] for row in rows_of(folder, "t.csv")} == {"", "'=Low", "High"}


def test_a_result_within_noise_of_its_limit_is_marked(folder):
    wait = compare(["etd"], "tower.toml", episodes=5).banks["High"].mean("etd", "mean_wait_s")
    limits = (f"{{ mean_wait_s = {wait.mean + k * wait.margin} }}" for k in (-2, -0.5, 0.5, 2))
    assert [str(limited(folder, each)["High"]) for each in limits] == [
        "FAIL",
        "FAIL ~",
        "pass ~",
        "pass",
    ]
    either = "[{ mean_wait_s = 0 }, { mean_wait_s = 99, p95_wait_s = 999 }]"
    assert limited(folder, either)["High"].passes


def test_a_saturated_bank_fails_whatever_the_limits(folder):
    tower = load_scenario("tower.toml")
    slow = dataclasses.replace(tower.cars[1], count=1, capacity=4)
    scenario = dataclasses.replace(tower, cars=(tower.cars[0], slow))
    verdicts = limited(folder, "{ mean_wait_s = 1e6 }", scenario=scenario)
    assert list(map(str, verdicts.values())) == ["pass", "FAIL: saturated"]


def test_the_handling_capacity_is_that_of_full_cars():
    """Every trip is the same, so a full car's round trip can be worked out by hand."""
    cars = Cars(capacity=4, speed_m_s=2, jerk_m_s3=1)  # a flight of 8 m takes 7 s
    building = Building(floors=2, floor_height_m=8, population=200, parking="lobby")
    scenario = Scenario(building, (cars,), (Period(riders_per_5min=20, incoming=1),))
    sweep = sweep_demand(["etd"], scenario)
    most = 300 * 4 / (2 * (7 + 0.5 + 1.8 + 1 + 2.9) + 2 * 4 * 1.2)
    riders, percent = sweep.handling_capacity("etd")
    assert 0.85 * most < riders < most
    assert percent == pytest.approx(riders / 2)
    assert "(10.0%)" in repr(sweep) and "*" in repr(sweep)
    # A list with a short crowd and long silences has the capacity of its trips too.
    riders = [(86_400 * day + 20 * i, 0, 1) for day in range(3) for i in range(9)]
    listed = sweep_demand(["etd"], scripted(scenario, riders)).handling_capacity("etd")
    assert 0.85 * most < listed.riders_per_5min < most


@pytest.mark.slow
def test_the_sweep_sees_a_queue_that_grows_too_slowly_for_one_hour():
    scenario = load_scenario("lobby", demand=1.25)
    tuned = [tuned_etd(load_scenario("lobby"))]
    assert compare(tuned, scenario, episodes=2).saturated_episodes("TunedETD") == 0
    assert sweep_demand(tuned, scenario, demands=[1], episodes=2).saturates_at("TunedETD") == 1


def test_a_point_that_cannot_be_played_is_left_out_with_a_note():
    scenario = Scenario(Building(floors=3), traffic=(Period(riders_per_5min=0.03),), demand=300)
    with pytest.warns(InputWarning, match="leaves out ×4"):
        sweep = sweep_demand(["etd"], scenario, demands=(1, 4), episodes=2)
    assert [point.demand for point in sweep.points["etd"]] == [1]
    assert "The sweep leaves out ×4" in repr(sweep)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--vary cars.Hihg.count=1", "did you mean 'High'"),
        ("--vary cars.High.cont=1", "did you mean 'cars.High.count'"),
        ("--vary cars.High.count=0,-1", "cars.High.count=0: [[cars]] 2: count must be"),
        ("--vary cars.High.count=five,6", "count must be a whole number"),
        ("--criteria bc", "did you mean 'bco'"),
        ("--criteria bco --warmup 60", "leave out --warmup"),
        ("--criteria bco --vary traffic.incoming=1", "cannot vary"),
        ("--by flor", "did you mean 'floor'"),
        ("--from 12:00", "the traffic runs from 2026-03-02 07:30:00 to 2026-03-02 08:30:00"),
        ("--criteria c.toml --csv c.toml", "would overwrite it"),
        ("--scenario s.json", "is JSON, but scenarios are TOML files, such as examples/"),
    ],
)
@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
def test_a_bad_request_is_refused(words, cause, capsys, folder):
    (folder / "s.json").write_text('{"building": {"floors": 6}}')
    assert cause in refusal(main, capsys, *BRIEF, *words.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name = 'x'", "needs 1 to 20"),
        ("[[tests]]\nx = 1", "did you mean 'test'"),
        ("[[test]]\nname = 'a'", "needs limits"),
        ("[[test]]\nmean_wait_s = 25", "limits = { mean_wait_s = 25 }"),
        ("[[test]]\nlimits = { mean_wait = 25 }", "did you mean 'mean_wait_s'"),
        ("[[test]]\nlimits = { mean_wait_s = nan }", "must be a number"),
        ("[[test]]\nlimits = { share_over_60s = 5 }", "from 0 to 1,"),
        ("[[test]]\nlimits = { mean_wait_s = 1 }\nincoming = 1", "needs a demand too"),
        (
            "[[test]]\nlimits = { mean_wait_s = 1 }\nriders_per_5min = 9\nduration_s = 900",
            "leave nothing",
        ),
        ("format_version = 2", "upgrade it"),
    ],
)
def test_a_bad_criteria_file_names_the_cause(text, cause, folder):
    (folder / "own.toml").write_text(text)
    with pytest.raises(InputError, match=r"own\.toml") as caught:
        load_criteria("own.toml")
    assert cause in str(caught.value)


def test_bco_needs_a_population(capsys):
    assert "needs a population in [building]" in refusal(main, capsys, "etd", "--criteria", "bco")


def test_absurdly_many_designs_are_refused_before_any_is_made():
    with pytest.raises(InputError, match="the limit is 200"):
        study(["etd"], vary={"demand": range(10**12), "cars.count": range(10**12)})


def test_a_limit_holds_when_some_episodes_lack_its_figure(folder):
    scenario = Scenario(Building(floors=4), traffic=(Period(600, 1.5),))
    intervals_s = compare(["etd"], scenario, episodes=5)._column("etd", "lobby_interval_s")
    assert 0 < np.isnan(intervals_s).sum() < 4
    assert not limited(folder, "{ lobby_interval_s = 5 }", scenario)["A"].passes


def test_designs_are_compared_with_those_that_meet_their_riders():
    outcome = study(["etd"], "lunch", vary={"cars.count": [5, 6], "demand": [0.2, 0.4]}, episodes=2)
    references = [case["reference_design"]["vary"] for case in outcome.to_dict()["cases"]]
    assert references == [{"cars.count": 5, "demand": demand} for demand in (0.2, 0.4)] * 2
    assert len(outcome.conclusion()) == 2


def test_the_interval_of_a_daily_window_never_reaches_over_the_night(folder):
    # Each day a rider calls just before the window, and that car leaves inside it.
    times = ["07:59:59", *(f"08:{minute:02}:00" for minute in range(2, 30, 2))]
    rows = [f"2026-03-0{day} {time},G,3" for day in (2, 3, 4) for time in times]
    (folder / "list.csv").write_text("time,origin,destination\n" + "\n".join(rows))
    scenario = load_scenario("tower.toml", trace="list.csv")
    result = compare(["etd"], scenario, between=("08:00", "09:00"))
    assert result.overall("etd").lobby_interval_s == pytest.approx(120, abs=1)


def test_scenarios_of_one_name_are_told_apart():
    outcome = study(["etd"], ["tower.toml", "tower.toml"], episodes=1)
    assert {row["scenario"] for row in outcome.rows()} == {"tower #1", "tower #2"}
    with pytest.raises(InputError, match="no criteria"):
        outcome.first_passing("etd")


def test_designs_with_other_banks_are_compared_as_whole_buildings(folder):
    one_bank = TOWER.replace("serves", "#").replace("bank", "#")
    (folder / "one.toml").write_text(one_bank)
    table = design_tables(study(["etd"], ["one.toml", "tower.toml"], episodes=2))[0]
    assert [row[1] for row in table.rows] == ["(all)", "(all)", "=Low", "High"]
    assert "±" in table.rows[1][-1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--vary demand=1,2 --demand 2", "takes the place of --demand"),
        ("--vary building.calls=buttons --calls buttons", "takes the place of --calls"),
        ("--report study.pdf", "print that"),
    ],
)
def test_a_flag_is_never_passed_over(words, cause, capsys):
    assert main([*BRIEF, *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_differences_are_not_taken_from_a_saturated_design():
    outcome = study(["etd"], "lobby", vary={"cars.count": [2, 5, 6]}, episodes=2)
    assert [case.is_saturated for _, case in outcome.each()] == [True, False, False]
    references = [case["reference_design"]["vary"] for case in outcome.to_dict()["cases"]]
    assert references == [{"cars.count": 5}] * 3


def test_a_test_with_traffic_of_its_own_leaves_the_scenarios_clock():
    criteria = load_criteria("bco")
    assert criteria.tests[1].applied_to(load_scenario("tower.toml")).start is None
    assert "AdSimulo" in criteria.note


def test_a_lead_in_one_episode_is_not_called_certain():
    _, line = study(["nearest", "eta"], "lunch", episodes=1).conclusion()
    assert "cannot show whether that is luck" in line
