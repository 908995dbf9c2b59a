"""Towers, mixed calls and mixed use in races, studies, files, the report and training."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import compare
import learn
from controllers.dispatcher import Dispatcher
from controllers.episodes import load_episodes, read_transitions
from evaluation.report import write_report
from evaluation.studies import study
from evaluation.sweep import sweep_demand
from simulator.building import Building
from simulator.env import HoistwayEnv
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of, state_from_facts
from simulator.kernel.rows import relative
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, scenario_from_dict, scenario_to_dict
from simulator.state import Call, Rider
from simulator.traffic import Period
from tests.evaluation.conftest import opened  # noqa: F401
from tests.evaluation.test_report import seek
from tests.simulator.towers import lift, played
from tests.support.helpers import ROOT, Rule, refusal, run
from tests.support.manual import GUIDES, blocks
from utils.errors import InputError

pytestmark = pytest.mark.usefixtures("quick")
TOWER = """
[building]
floors = 12
population = 30
entrances = [0, 1]
sky_lobbies = [6, 7]
[[cars]]
bank = "Low"
serves = ["0..5"]
[[cars]]
bank = "Shuttle"
decks = 2
serves = [0, 1, 6, 7]
[[cars]]
bank = "High"
count = 2
serves = ["6..11"]
[[traffic]]
duration_s = 400
floors = ["2..7"]
population_percent_per_5min = 10
[[traffic]]
floors = ["8..11"]
alongside = true
population_percent_per_5min = 15
"""
MIXED = TOWER.replace("[building]", '[building]\ncalls = "buttons"\ndestination_floors = ["0..1"]')
both_towers = pytest.mark.parametrize("name", ["tower.toml", "mixed.toml"])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tower.toml").write_text(TOWER)
    Path("mixed.toml").write_text(MIXED)


def test_the_files_of_a_race_have_each_ride_of_a_list_with_its_deck(capsys):
    Path("calls.csv").write_text("time,origin,destination\n0,1,10\n5,3,11\n9,6,7\n")
    words = "etd --scenario tower.toml --trace calls.csv --riders-csv rides.csv --json"
    assert compare.main(words.split()) == 0
    with Path("rides.csv").open(encoding="utf-8-sig") as file:
        columns = ("rider", "ride", "origin", "destination", "deck", "outcome")
        rows = [" ".join(row[name] for name in columns) for row in csv.DictReader(file)]
    assert rows == [
        "0 0 1 7 1 delivered",
        "0 1 7 10 0 delivered",
        "1 0 3 1 0 delivered",
        "1 1 1 7 1 delivered",
        "1 2 7 11 0 delivered",
        "2 0 6 7 0 stairs",
    ]
    assert '"rides": 5' in capsys.readouterr().out


def test_a_shuttle_is_judged_by_all_who_pass_through_it():
    Path("brief.toml").write_text("[[test]]\nlimits = { mean_wait_s = 60 }")
    outcome = study(
        ["etd"], "tower.toml", criteria="brief.toml", vary={"cars.Shuttle.speed_m_s": [0.1, 5]}
    )
    table = outcome.to_dataframe()
    assert table[table["bank"] == "Shuttle"]["passes"].tolist() == [False, True]
    scenario = load_scenario("tower.toml")
    assert [bank.population(scenario.building) for bank in scenario.banks] == [120, 180, 120]


def test_a_slow_shuttle_does_not_hide_the_limit_of_the_bank_above_it():
    def limits(speed_m_s):
        scenario = load_scenario("tower.toml")
        low, shuttle, high = scenario.cars
        scenario = replace(scenario, cars=(low, replace(shuttle, speed_m_s=speed_m_s), high))
        return sweep_demand(["etd"], scenario, episodes=2).capacities["etd"].banks

    slow, fast = limits(0.2), limits(5)
    assert slow["Shuttle"].riders_per_5min < fast["Shuttle"].riders_per_5min / 2
    assert slow["High"].riders_per_5min == pytest.approx(fast["High"].riders_per_5min)


def test_uses_run_side_by_side_each_with_its_own_floors_and_then_the_next_period_starts():
    offices = Period(600, 3000, incoming=1, floors=("1..4",))
    flats = Period(300, None, 100, outgoing=1, group_size=3, floors=(5, 6), alongside=True)
    building, later = Building(floors=7, population=500), Period(100, 3000, interfloor=1)
    scenario = Scenario(building, traffic=(offices, flats, later))
    riders = scenario.source.episode(np.random.default_rng(0))
    assert scenario.duration_s == 700 and (np.diff(riders["arrival_s"]) >= 0).all()
    up, down = riders[riders["origin"] == 0], riders[riders["destination"] == 0]
    assert set(up["destination"]) == {1, 2, 3, 4} and set(down["origin"]) == {5, 6}
    assert (len(up), len(down)) == pytest.approx((6000, 1000), rel=0.15)
    assert len(down) / len(np.unique(down)) == pytest.approx(3, rel=0.1)
    assert down["arrival_s"].max() < 300 < 599 < up["arrival_s"].max() < 600
    assert scenario.peak_riders_per_5min.sum() == pytest.approx(4000)


def test_a_table_alongside_lasts_as_long_and_a_tower_is_stored_whole():
    scenario = load_scenario("mixed.toml")
    assert [period.duration_s for period in scenario.traffic] == [400, 400]
    assert scenario_from_dict(json.loads(json.dumps(scenario_to_dict(scenario)))) == scenario


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("duration_s = 400", "alongside = true", "no table before it"),
        ('"8..11"', "0", "no one is on its floors, 0"),
        ("[6, 7]\n", "[6, 70]\n", "sky lobby 70 is not in the building"),
        ("decks = 2", "decks = 3", "decks must be a whole number from 1 to 2"),
    ],
)
def test_a_mistake_is_named(old, new, words):
    Path("wrong.toml").write_text(TOWER.replace(old, new, 1))
    with pytest.raises(InputError, match=words):
        load_scenario("wrong.toml")


def test_with_mixed_calls_a_panel_gives_a_rider_who_walks_and_a_button_a_call():
    building = Building(floors=9, calls="buttons", destination_floors=(0,), walk_s=5)
    episode, _ = played(building, (lift("0..8"),), (0, 0, 4), (100, 4, 0))
    assert (episode.rides["pickup_s"] - episode.rides["arrival_s"]).tolist() == [5, 0]
    first = Rule(lambda state, _: int(state.eligible.argmax()))
    steps = run(Evolver(EvolverConfig(scenario="mixed.toml", controller=first, seed=0)))
    assert {(type(subject), subject.origin < 2) for subject, *_ in steps} == {
        (Rider, True),
        (Call, False),
    }


@pytest.mark.parametrize(
    ("command", "words", "cause"),
    [
        (compare, "huff --scenario mixed.toml", "huff knows only buttons"),
        (learn, "--scenario mixed.toml --control drive", "cannot go with destination_floors"),
        (learn, "--scenario tower.toml --any-building", "has sky_lobbies"),
        (learn, "--scenario tower.toml --listen 9999", "this has double decks"),
    ],
)
def test_what_cannot_work_is_refused_by_name(command, words, cause, capsys):
    assert cause in refusal(command.main, capsys, *words.split())


def test_facts_describe_a_ride_in_a_tower_of_single_decks():
    scenario = load_scenario("tower.toml")
    with pytest.raises(InputError, match="double decks"):
        Dispatcher("etd", scenario)
    scenario = replace(scenario, cars=[replace(cars, decks=1) for cars in scenario.cars])
    for _, state, _, _ in run(Evolver(EvolverConfig(scenario=scenario, seed=0))):
        again = state_from_facts(scenario, facts_of(state))
        assert again.marginal_cost == pytest.approx(state.marginal_cost)


def test_general_sees_only_the_bank_of_the_ride():
    for _, state, _, _ in run(Evolver(EvolverConfig(scenario="tower.toml", seed=0))):
        blocks = state.as_batch().relative_features()[0, relative.BLOCKS :].reshape(4, -1)
        assert blocks.any(axis=1).tolist() == state.eligible.tolist()


@both_towers
def test_every_usual_controller_delivers_everyone(name, capsys):
    assert compare.main(["--scenario", name, "--episodes", "2"]) == 0
    assert "Shuttle" in capsys.readouterr().out
    result = compare.compare(["general", "etd"], name, episodes=2)
    figures = result.overall("general")
    assert figures.riders - figures.took_stairs == figures.delivered < figures.rides
    assert not result.notices


@both_towers
def test_an_environments_rewards_add_up_to_the_cost_of_the_journeys(name):
    check_env(HoistwayEnv(name), skip_render_check=True)
    env, earned, is_over = HoistwayEnv(name, render_mode="rgb_array"), 0.0, False
    env.reset(seed=0)
    assert env.render().ndim == 3
    while not is_over:
        allowed = np.flatnonzero(env.action_masks())
        _, reward, _, is_over, info = env.step(allowed[0])
        earned += reward
    figures = info["statistics"]
    assert -earned == pytest.approx(figures.mean_cost * figures.delivered)


@both_towers
def test_recorded_episodes_play_again(name):
    assert compare.main(["etd", "--scenario", name, "--episodes", "2", "--record", "e.npz"]) == 0
    stored = load_episodes("e.npz")
    assert len(stored.choices) > len(stored.riders)
    assert np.isfinite(read_transitions("e.npz")["rewards"]).all()


@pytest.mark.slow
@both_towers
def test_a_specialist_trains_there_and_races(name):
    flags = "--local-mode --stop-iters 2 --run-dir mine --test-episodes 1"
    assert learn.main(["--scenario", name, *flags.split()]) == 0
    assert compare.compare(["mine"], name, episodes=1).overall("mine").delivered


@pytest.mark.slow
def test_the_report_states_the_tower_and_its_replay_has_both_decks(opened):  # noqa: F811
    Path("calls.csv").write_text("time,origin,destination\n0,0,10\n0,1,11\n0,1,11\n60,9,8\n")
    write_report("report.html", study(["etd"], load_scenario("mixed.toml", trace="calls.csv")))
    page = opened(Path("report.html").resolve()).page
    text = page.inner_text("body")
    assert "sky lobbies\t6 to 7" in text and "destination panels\t0 to 1" in text
    seek(page, 10)
    assert "1 and 2 aboard" in page.locator("canvas").first.get_attribute("aria-label")


def test_the_examples_play():
    for text in blocks(GUIDES / "tall-buildings.md", "toml"):
        Path("mine.toml").write_text(text)
        assert not compare.compare(["etd"], "mine.toml", episodes=1).overall("etd").saturated
    example = compare.compare(["etd"], ROOT / "examples/sky-lobby.toml", episodes=1)
    assert len(example.banks) == 4 and not example.overall("etd").saturated
