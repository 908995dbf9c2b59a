"""Kinds and outcomes in races, studies, files and the report, and learning among such people."""

import csv
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import compare
import learn
from controllers.episodes import load_episodes, read_transitions
from controllers.policy_files import Policy
from evaluation.report import write_report
from evaluation.studies import Criteria, study
from evaluation.studies.criteria import Criterion
from evaluation.studies.up_peak import calculate
from evaluation.sweep import sweep_demand
from simulator.env import HoistwayEnv
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of, state_from_facts
from simulator.scenario_files import load_scenario
from tests.evaluation.conftest import opened  # noqa: F401
from tests.evaluation.test_report import seek
from tests.support.helpers import ROOT, refusal, run, scripted
from utils.errors import InputError

pytestmark = pytest.mark.usefixtures("quick")
BED = "=bed</script>"
WARD = f"""
[building]
floors = 6
[[cars]]
count = 2
capacity = 6
reopenings = 1
[[traffic]]
duration_s = 600
riders_per_5min = 60
incoming = 0.4
outgoing = 0.4
interfloor = 0.2
group_size = 1.5
[[riders]]
name = "visitor"
[[riders]]
name = "{BED}"
share = 0.1
places = 4
transfer_s = 5
[behaviour]
transfer_spread = 0.5
door_holds = 0.1
tailgating = 0.8
false_calls = 0.1
stairs = 0.4
patience_s = 60
"""
OUTCOMES = ("delivered", "gave_up", "took_stairs")
BRIEFLY = [
    *("--local-mode", "--run-dir", "run", "--stop-iters", "2", "--episode-riders", "32"),
    *("--evolvers", "16", "--min-replay-decisions", "64", "--eval-episodes", "2"),
    *("--eval-riders", "50", "--test-episodes", "2", "--baselines", "etd"),
]


@pytest.fixture(autouse=True)
def ward(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ward.toml").write_text(WARD)
    return load_scenario("ward.toml")


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_every_rider_has_one_outcome_and_all_outputs_agree(calls, capsys):
    outputs = ["--json", "--riders-csv", "riders.csv", "--csv", "table.csv", "--by", "floor"]
    race = ["etd", "nearest", "--scenario", "ward.toml", "--calls", calls, "--episodes", "3"]
    assert compare.main([*race, *outputs]) == 0
    entries, riders = json.loads(capsys.readouterr().out)["controllers"], rows_of("riders.csv")
    for name, entry in entries.items():
        rows = [row for row in riders if row["controller"] == name]
        counted = Counter(row["outcome"] for row in rows)
        counts = [counted[word] for word in ("delivered", "gave up", "stairs")]
        assert counts == [entry[key] for key in OUTCOMES] and min(counts) > 0
        assert sum(counts) == entry["riders"] == len(rows)
        for parts in (entry["kinds"], entry["by"]["kind"], entry["by"]["floor"]):
            assert [sum(part[key] for part in parts.values()) for key in OUTCOMES] == counts

        def mean_s(end, rows):
            return np.mean([float(r[end]) - float(r["arrival_s"]) for r in rows if r[end]])

        assert entry["mean_wait_s"] == pytest.approx(mean_s("pickup_s", rows))
        assert entry["mean_time_to_destination_s"] == pytest.approx(mean_s("dropoff_s", rows))
        beds = [row for row in rows if row["kind"] == f"'{BED}"]
        for own in (entry["kinds"][BED], entry["by"]["kind"][BED]):
            assert own["mean_wait_s"] == pytest.approx(mean_s("pickup_s", beds))
            assert own["mean_time_to_destination_s"] == pytest.approx(mean_s("dropoff_s", beds))
    difference = entries["nearest"]["differences"]["mean_time_to_destination_s"]["mean"]
    ours, theirs = (entries[name]["mean_time_to_destination_s"] for name in ("nearest", "etd"))
    assert difference == pytest.approx(ours - theirs)

    met = [(r["arrival_s"], r["origin"], r["kind"], r["outcome"] == "stairs") for r in riders]
    assert met[: len(met) // 2] == met[len(met) // 2 :]
    kinds = [row["kind"] for row in rows_of("table.csv") if row["kind"]]
    assert kinds == ["visitor", f"'{BED}"] * 2


def test_losing_riders_never_makes_a_design_pass(ward):
    def outcome(**limits):
        criteria = Criteria("the brief", (Criterion("own traffic", (limits,)),))
        return study(["etd"], ward, criteria=criteria, episodes=3, vary={"cars.count": [2]})

    lenient = outcome(mean_wait_s=200)
    (case,) = lenient.designs[0].cases
    assert case.result.overall("etd").mean_wait_s < 200 and not case.is_saturated
    assert lenient.first_passing("etd") is None
    assert "No one may give up" in repr(lenient) and "By kind of rider" in repr(lenient)
    assert outcome(mean_wait_s=200, share_gave_up=0.01).first_passing("etd") is None
    assert outcome(mean_wait_s=200, share_gave_up=0.9).first_passing("etd")


def test_the_stairs_take_nothing_from_a_tests_own_demand_and_are_told_of_otherwise(ward):
    period, limits = ward.traffic[0], ({"mean_wait_s": 200},)
    tests = Criterion("set", limits, period=period), Criterion("own", limits)
    outcome = study(["etd"], ward, criteria=Criteria("the brief", tests), episodes=2)
    walkers = [case.result.overall("etd").took_stairs for case in outcome.designs[0].cases]
    assert walkers[0] == 0 < walkers[1]
    assert "took the stairs, and count in no verdict" in outcome.closing_lines()[-1]


def test_a_race_in_which_everyone_takes_the_stairs_is_refused(ward):
    walking = replace(ward, riders=(), behaviour=replace(ward.behaviour, stairs=0.95))
    with pytest.raises(InputError, match="but for those who take the stairs"):
        compare.compare(["etd"], scripted(walking, [(0, 0, 1)]), episodes=1)


def test_designs_that_lose_riders_are_ranked_by_cost_and_their_keys_can_vary(ward):
    vary = {"behaviour.patience_s": [5, 500], "riders.visitor.transfer_s": [1]}
    outcome = study(["etd"], ward, episodes=2, vary=vary)
    hasty, patient = (design.cases[0].result.mean("etd").mean for design in outcome.designs)
    assert hasty < patient
    assert "patience_s=500, riders.visitor.transfer_s=1 has the lowest mean cost" in repr(outcome)
    assert "cost vs" in repr(outcome)
    priced = study(["etd"], ward, episodes=2, vary={"objective.give_up": [0, 300]})
    assert "no design is ranked" in repr(priced)


def test_handling_capacity_is_that_of_riders_who_stay(ward):
    staying = replace(ward, behaviour=replace(ward.behaviour, patience_s=None, stairs=0))
    ours, theirs = (sweep_demand(["etd"], s, demands=(1, 4), episodes=2) for s in (ward, staying))
    assert ours.handling_capacity("etd") == theirs.handling_capacity("etd") is not None


def test_the_classical_calculation_fills_a_car_with_its_own_kinds():
    hospital = load_scenario(ROOT / "examples/hospital.toml")
    assert [calculate(hospital, bank).riders_per_car for bank in hospital.banks] == [11, 1]


def test_a_list_is_played_several_times_only_if_something_is_drawn(ward):
    listed = scripted(ward, [(second, 0, 4) for second in range(20)])
    ideal = replace(listed, riders=()).with_behaviour("ideal")
    counts = [compare.compare(["etd"], each, episodes=3).episode_count for each in (listed, ideal)]
    assert counts == [3, 1]


def test_the_flag_names_the_two_worlds(capsys):
    assert "typical" in refusal(compare.main, capsys, "etd", "--behaviour", "real")
    with pytest.raises(InputError, match="did you mean 'typical'"):
        load_scenario("lunch", behaviour="typicl")


@pytest.mark.slow
def test_the_report_and_its_replay_show_kinds_and_outcomes(ward, tmp_path, opened):  # noqa: F811
    result = compare.compare(["etd"], ward, episodes=2)
    write_report(tmp_path / "report.html", result)
    report, episode, time_s = opened(tmp_path / "report.html"), result.episodes["etd"][0], 500.005
    text = report.page.locator("main").inner_text()
    assert all(words in text for words in ("Kinds of rider", "By kind of rider", "gave up", BED))
    seek(report.page, time_s)
    riders = episode.riders[episode.riders["arrival_s"] <= time_s]
    has_left = (riders["outcome"] == 1) & (riders["pickup_s"] <= time_s)
    visitors, beds = np.bincount(riders["kind"], (time_s < riders["board_s"]) & ~has_left)
    shown = report.page.locator(".side output").inner_text()
    assert f"waiting (visitor {visitors:.0f}, {BED} {beds:.0f})" in shown
    walkers = np.sum(episode.walkers["arrival_s"] <= time_s)
    assert shown.endswith(f", {has_left.sum()} gave up, {walkers} took the stairs")
    assert report.errors == []


@pytest.mark.parametrize(
    "how", [{}, {"calls": "buttons"}, {"calls": "buttons", "control": "drive"}], ids=str
)
def test_an_environments_rewards_add_up_to_the_real_cost(how):
    env = HoistwayEnv("ward.toml", **how)
    check_env(env, skip_render_check=True)
    env.reset(seed=1)
    earned, is_over, rng = 0, False, np.random.default_rng(0)
    while not is_over:
        action = rng.choice(np.flatnonzero(env.action_masks()))
        _, reward, _, is_over, info = env.step(action)
        earned += reward
        assert info["elapsed_s"] >= 0
    figures = info["statistics"]
    assert -earned == pytest.approx(figures.mean_cost * (figures.riders - figures.took_stairs))


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_stored_episodes_are_played_again_with_the_same_people(ward, calls):
    scenario = ward.with_calls(calls)
    compare.compare(["etd"], scenario, episodes=1, record="episodes.npz")
    evolver = Evolver(EvolverConfig(scenario=scenario, seed=0, race=True))
    rewards = [step[3] for step in run(evolver)]
    np.testing.assert_allclose(read_transitions("episodes.npz")["rewards"], rewards[:-1], atol=1e-6)


@pytest.mark.parametrize(
    ("field", "value"), [("kind", 2), ("role", 1), ("slower_in", -2), ("patience_s", np.nan)]
)
def test_stored_people_who_cannot_be_real_are_refused(ward, field, value):
    compare.compare(["etd"], ward, episodes=1, record="episodes.npz")
    stored = load_episodes("episodes.npz")
    riders = stored.riders.copy()
    riders[field][0] = value
    replace(stored, riders=riders).save("damaged.npz")
    with pytest.raises(InputError, match="is damaged"):
        load_episodes("damaged.npz")


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--scenario ward.toml",
        "--scenario ward.toml --calls buttons --control drive",
        "--scenario any --behaviour typical",
        "--scenario ward.toml --trace list.csv",
    ],
)
def test_a_policy_is_trained_among_real_people_and_its_run_resumes(flags, tmp_path):
    rows = (f"{7 * n},{n % 3},{3 + n % 2},{BED if n % 9 == 0 else ''}\n" for n in range(300))
    (tmp_path / "list.csv").write_text("time,from,to,kind\n" + "".join(rows))
    assert learn.main([*BRIEFLY, *flags.split()]) == 0
    assert learn.main(["--resume", "run", "--stop-iters", "3"]) == 0
    stored = Policy.load("run").scenario
    assert stored["mix"][0]["any"]["typical"] == 1 if "any" in flags else stored["riders"]


@pytest.mark.slow
def test_a_policy_learns_from_stored_episodes_of_real_people(ward):
    compare.compare(["etd"], ward, episodes=12, epsilon=0.2, record="episodes.npz")
    flags = [*BRIEFLY[:5], "--min-replay-decisions", "64", "--test-episodes", "0"]
    assert learn.main([*flags, "--offline", "episodes.npz"]) == 0
    assert not Policy.load("run").differences(ward, ("behaviour", "riders"))


def test_the_facts_of_our_own_imperfect_state_give_its_plans(ward):
    states = [step[1] for step in run(Evolver(EvolverConfig(scenario=ward, seed=0, horizon=3000)))]
    for state in states:
        rebuilt = state_from_facts(ward, json.loads(json.dumps(facts_of(state))))
        np.testing.assert_allclose(rebuilt.marginal_cost, state.marginal_cost, atol=1e-6)
        assert [car.load for car in rebuilt.cars] == [car.load for car in state.cars]
    assert "is_false" in repr(list(map(facts_of, states)))


@pytest.mark.parametrize(
    ("load", "aboard", "stops"), [(1, 1, (3, 5)), (5, 5, (3, 5)), (99, 13, (3, 5))]
)
def test_an_outside_cars_load_may_disagree_with_its_calls(load, aboard, stops):
    riders = [{"origin": 0, "destination": to, "arrival_s": 0, "aboard": True} for to in (3, 5)]
    car = {"position_m": 0, "direction": 1, "doors": "open", "until_s": 5, "riders": riders}
    facts = {
        "time_s": 20,
        "rider": {"origin": 0, "destination": 3},
        "cars": [car | {"load": load}] * 6,
    }
    state = state_from_facts(load_scenario("lunch"), facts)
    assert (state.cars[0].load, state.cars[0].aboard, state.cars[0].stops) == (
        aboard,
        aboard,
        stops,
    )
    assert (state.pickup_s[0] == 20) == (aboard < 13)
