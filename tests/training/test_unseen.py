"""A policy is tested, and ETD is tuned, on other riders than those that count elsewhere."""

import dataclasses
import math
import shutil

import numpy as np
import pytest

import learn
from controllers.catalogue.windows import tuning_window
from controllers.episodes import load_episodes
from controllers.episodes.replaying import riders_by_decision
from controllers.policy_files import Policy
from evaluation.comparison import compare
from evaluation.entrants.held_out import first_unseen_s, from_list, learned_by, seeds_met
from simulator.building import Cars
from simulator.flags import ScenarioFlags
from simulator.scenario_files import load_scenario
from tests.support.helpers import FORMAT_2, scripted
from training.loop.final_race import final_races
from training.run_folder import RunFolder, open_run
from training.settings import Collecting, Settings
from training.setup.run_setup import RunSetup
from utils.errors import InputError
from utils.hyper_params import HyperParams

LOBBY = load_scenario("lobby")
RIDERS = LOBBY.source.window(np.random.default_rng(0), 1200)
TIMES_S = RIDERS["arrival_s"]
LIST = scripted(LOBBY, RIDERS[:1000])
OUT = dataclasses.replace(LIST, cars=(Cars(count=1), Cars(count=3, out_of_service=[(0, 600)])))


def trained_on(scenario):
    return Policy(HyperParams(), {}, learned=from_list(scenario.trace))


def shifted(riders, by_s):
    riders = riders.copy()
    riders["arrival_s"] += by_s
    return riders


@pytest.mark.parametrize(
    ("riders", "from_s"),
    [
        (RIDERS[:1000], TIMES_S[850]),
        (RIDERS, TIMES_S[850]),
        (RIDERS[800:900], TIMES_S[850]),
        (np.delete(RIDERS, [3, 500, 848]), TIMES_S[850]),
        (shifted(RIDERS, 28_800), TIMES_S[850] + 28_800),
        (RIDERS[100:400], math.inf),
        (RIDERS[850:], None),
        (LOBBY.source.window(np.random.default_rng(1), 1000), None),
    ],
)
def test_a_list_is_known_by_its_riders(tmp_path, riders, from_s):
    trained_on(LIST).save(tmp_path / "policy.npz")
    found_s = first_unseen_s(learned_by(Policy.load(tmp_path), None), scripted(LOBBY, riders))
    assert found_s == (from_s and pytest.approx(from_s, abs=1e-4))


@pytest.mark.parametrize("demand", [0.2, 1, 4])
def test_a_list_is_known_when_rounded_or_thinned_and_another_day_is_not(demand):
    day, *others = (
        LOBBY.scaled(demand).source.episode(np.random.default_rng(seed)) for seed in range(20)
    )
    policy = trained_on(scripted(LOBBY, day.tolist()))
    held_out_s = first_unseen_s(learned_by(policy, None), scripted(LOBBY, day.tolist()))
    rounded = [(round(time_s), *trip) for time_s, *trip in day.tolist()]
    for riders in (
        rounded,
        np.delete(day, np.s_[::10]).tolist(),
        day[day["destination"] != 3].tolist(),
    ):
        found_s = first_unseen_s(learned_by(policy, None), scripted(LOBBY, riders))
        assert held_out_s - 1 < found_s < held_out_s + 20 / demand
    for other in others:
        assert first_unseen_s(learned_by(policy, None), scripted(LOBBY, other.tolist())) is None


def test_lists_of_whole_minutes_are_not_taken_for_each_other():
    day, *others = (
        [(time_s // 60 * 60, *trip) for time_s, *trip in LOBBY.source.episode(rng).tolist()]
        for rng in map(np.random.default_rng, range(20))
    )
    policy = trained_on(scripted(LOBBY, sorted(day)))
    assert not any(
        first_unseen_s(learned_by(policy, None), scripted(LOBBY, sorted(each))) for each in others
    )


def test_a_list_that_repeats_itself_keeps_its_last_part():
    regular = scripted(LOBBY, [(10 * i, 0, 1 + i % 5) for i in range(200)])
    assert first_unseen_s(learned_by(trained_on(regular), None), regular) == pytest.approx(1700)
    assert first_unseen_s(
        learned_by(trained_on(regular), None), regular.scaled(2)
    ) == pytest.approx(850)


def test_runs_with_no_marks_are_read_from_their_folders():
    morning = load_scenario(FORMAT_2 / "no-traffic.toml", trace=FORMAT_2 / "morning.csv")
    path = FORMAT_2 / "list-run/best-policy.npz"
    first_s = morning.trace.split()[2].arrivals["arrival_s"][0]
    assert first_unseen_s(learned_by(Policy.load(path), path), morning) == pytest.approx(first_s)
    offline = Policy.load(FORMAT_2 / "offline-run")
    assert seeds_met(
        learned_by(offline, None), load_episodes(FORMAT_2 / "episodes.npz").scenario
    ) == {0}
    assert seeds_met(learned_by(offline, None), load_scenario("lunch")) == set()


@pytest.mark.filterwarnings("ignore:under buttons")
def test_stored_decisions_under_buttons_stop_before_the_test_riders(tmp_path):
    """The last riders come slowly, so each of them brings many decisions."""
    slow = [(3000 + 6 * n, n % 5 + 1, 0) for n in range(150)]
    riders = [(3 * n, 0, n % 5 + 1) for n in range(850)] + slow
    compare(["etd"], scripted(LOBBY.with_calls("buttons"), riders), record=tmp_path / "data.npz")
    offline = RunSetup.new(Settings(collecting=Collecting(offline=tmp_path / "data.npz"))).offline
    arrived = riders_by_decision(offline.stored, 0)
    assert arrived[int(0.85 * len(arrived))] > 850
    assert 800 < arrived[offline.held_out[-1].spans[-1].stop] <= 850


def test_parts_and_windows_keep_their_time_of_day():
    setup, rng = RunSetup.new(Settings(ScenarioFlags(OUT))), np.random.default_rng(0)
    assert (setup.evaluation.trace.arrivals == RIDERS[700:850]).all()
    assert (setup.evaluation.trace.trip_counts() == LIST.trace.trip_counts()).all()
    for _ in range(20):
        times_s = setup.evaluation.source.window(rng, 100)["arrival_s"]
        first = np.abs(TIMES_S - times_s[0]).argmin()
        assert 700 <= first <= 750
        assert times_s == pytest.approx(TIMES_S[first : first + 100], abs=15)


def test_with_no_timetable_a_window_skips_the_nights():
    days = scripted(LOBBY, np.concatenate([RIDERS[:100], shifted(RIDERS[100:200], 86_400)]))
    window = RunSetup.new(Settings(ScenarioFlags(days))).training.source.window
    assert np.diff(window(np.random.default_rng(0), 300)["arrival_s"]).max() == pytest.approx(600)


def test_a_runs_copy_of_a_list_keeps_its_clock_and_its_kind_of_window(tmp_path):
    trace = load_scenario(FORMAT_2 / "office.toml", trace=FORMAT_2 / "counts.csv").trace
    RunFolder(tmp_path).write_trace(trace)
    copy = RunFolder(tmp_path).trace()
    assert (copy.clock, copy.keeps_time) == (trace.clock, True)


def test_an_episode_never_repeats_a_list_that_has_an_outage():
    short = scripted(OUT, RIDERS[:400])
    assert RunSetup.new(Settings(ScenarioFlags(short))).hparams.episode_riders == 279
    with pytest.raises(InputError, match="--episode-riders can be at most 279"):
        RunSetup.new(Settings(ScenarioFlags(short), learner=HyperParams(episode_riders=512)))


@pytest.mark.slow
def test_the_final_race_plays_the_whole_list_and_counts_its_end():
    setup = RunSetup.new(Settings(ScenarioFlags(OUT), init_from="general", baselines=("etd",)))
    (race,) = final_races(setup, setup.policy(setup.first_weights, 0))
    assert race.names == ["learned", "general", "etd"]
    whole = compare(["etd"], OUT).riders_dataframe()[850:]
    assert race.overall("learned").riders == 150
    waits_s = whole["pickup_s"] - whole["arrival_s"]
    assert race.overall("etd").mean_wait_s == pytest.approx(waits_s.mean())


@pytest.mark.slow
def test_what_a_policy_has_met_is_inherited(tmp_path):
    start = tmp_path / "policy.npz"
    dataclasses.replace(Policy.load("general"), learned=from_list(LIST.trace)).save(start)

    def setup(scenario):
        return RunSetup.new(Settings(ScenarioFlags(scenario), init_from=start))

    elsewhere = setup(LOBBY).policy({}, 0)
    assert first_unseen_s(learned_by(elsewhere, None), LIST) == pytest.approx(TIMES_S[850])
    assert (setup(LIST).evaluation.trace.arrivals == RIDERS[700:850]).all()
    cut = setup(scripted(LOBBY, RIDERS[:900]))
    assert (cut.evaluation.trace.arrivals == RIDERS[850:875]).all()
    assert first_unseen_s(learned_by(cut.policy({}, 0), None), LIST) == pytest.approx(TIMES_S[875])
    with pytest.raises(InputError, match="has learned from all of"):
        setup(scripted(LOBBY, RIDERS[:800]))


@pytest.mark.slow
def test_a_start_from_an_offline_run_is_raced_on_another_seed():
    scenario = load_episodes(FORMAT_2 / "episodes.npz").scenario
    start = FORMAT_2 / "offline-run"
    setup = RunSetup.new(
        Settings(ScenarioFlags(scenario), init_from=start, test_episodes=1, baselines=("etd",))
    )
    policy = setup.policy(setup.first_weights, 0)
    assert seeds_met(learned_by(policy, None), scenario) == {0}
    assert final_races(setup, policy)[0].seed == 1


@pytest.mark.slow
def test_episodes_that_the_start_has_trained_on_are_not_held_out(tmp_path):
    def setup(episodes, start):
        compare(["etd"], episodes=episodes, record=tmp_path / f"{episodes}.npz")
        collecting = Collecting(offline=tmp_path / f"{episodes}.npz")
        return RunSetup.new(Settings(collecting=collecting, init_from=start))

    longer = setup(12, "general")
    longer.policy(longer.first_weights, 0).save(tmp_path / "policy.npz")
    assert setup(12, tmp_path).learned == longer.learned
    with pytest.raises(InputError, match="has trained on the riders that these episodes would"):
        setup(10, tmp_path)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_etd_is_tuned_on_riders_drawn_anew(calls):
    """Pairs go up every 20 s for an hour, and then single riders go down every 60 s."""
    up = [(20 * (i // 2), 0, 1 + i // 2 % 3) for i in range(360)]
    down = [(3600 + 60 * i, 5, 0) for i in range(120)]
    scenario = scripted(LOBBY.with_calls(calls), up + down)
    riders = tuning_window(scenario, np.random.default_rng(0), 480)
    assert not np.isin(riders["arrival_s"], scenario.trace.arrivals["arrival_s"]).any()
    assert (np.diff(riders["arrival_s"]) >= 0).all()
    early = riders[riders["arrival_s"] < 3000]
    late = riders[(riders["arrival_s"] >= 5100) & (riders["arrival_s"] < 9000)]
    assert set(early["destination"]) == {1, 2, 3} and set(late["destination"]) == {0}
    assert (len(early), len(np.unique(early)), len(late)) == (300, 150, 65)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["doubtful-run", "list-run", "notebook-run"])
def test_a_stored_run_carries_on(tmp_path, name):
    run = open_run(shutil.copytree(FORMAT_2 / name, tmp_path / name))
    then = run.summary()["test"]["controllers"]["learned"]["riders"]
    words = ["--trust-code", "--stop-iters", "4", "--baselines", "etd"]
    assert learn.main(["--resume", str(run.path), *words]) == 0
    assert run.summary()["iterations"] == 4
    assert run.summary()["test"]["controllers"]["learned"]["riders"] == then
    assert bool(Policy.load(run.path).learned) == (name == "list-run")
