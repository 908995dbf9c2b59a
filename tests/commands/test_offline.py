"""`learn.py --offline`."""

import shutil
import warnings

import numpy as np
import pytest

from controllers.episodes import Recorder
from controllers.heuristics import ETD
from controllers.observations import Inputs
from evaluation.comparison import compare
from examples.held_doors import simulate
from learn import main
from simulator.facts import state_from_facts
from simulator.scenario_files import load_scenario
from tests.support.helpers import ALL_OWN_PARTS, overridden, refusal, scripted, weights
from tests.support.runs import BRIEF_RACE, SMALL_OFFLINE
from training.roles.fitted_q import FittedQ
from training.run_folder import open_run
from training.settings import Settings
from training.setup.run_setup import RunSetup
from utils.settings.flags import parse_flags

SMALL = " ".join([*SMALL_OFFLINE, "--test-episodes", "0"])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "data.npz"
    compare(["etd"], episodes=3, epsilon=0.1, record=path)
    return path


def trained(data, folder, words):
    flags = ["--offline", str(data), "--run-dir", str(folder), "--local-mode", *SMALL.split()]
    assert main(overridden(*flags, *(words.split() if isinstance(words, str) else words))) == 0
    return open_run(folder)


def decisions(chunks):
    return [(s.episode, n) for chunk in chunks for s in chunk.spans for n in range(s.start, s.stop)]


def set_up(words):
    return RunSetup.new(parse_flags(Settings, words.split()))


@pytest.mark.parametrize(("megabytes", "is_streamed"), [(0.6, True), (10, False)])
def test_the_default_budget_reads_all_that_is_not_held_out(data, megabytes, is_streamed):
    setup = set_up(f"--offline {data} {SMALL} --replay-megabytes {megabytes} --replay-shards 3")
    offline = setup.offline
    both = decisions(offline.training) + decisions(offline.held_out)
    assert len(set(both)) == len(both) == len(offline.stored.choices) - 3
    assert offline.is_streamed == is_streamed
    assert setup.hparams.training_iterations >= len(offline.training)


@pytest.mark.parametrize("episodes", [1, 13, "a list"])
def test_no_held_out_rider_is_trained_on_under_another_controller(tmp_path, episodes):
    scenario, is_list = load_scenario("lobby"), episodes == "a list"
    if is_list:
        scenario, episodes = scripted(scenario, [(5 * n, 0, 1 + n % 5) for n in range(1001)]), 1
    compare(["etd", "eta"], scenario, episodes=episodes, record=tmp_path / "two.npz")
    offline = set_up(f"--offline {tmp_path}/two.npz").offline
    training, held_out = (
        {offline.stored.arrivals(episode)["arrival_s"][n] for episode, n in decisions(chunks)}
        for chunks in (offline.training, offline.held_out)
    )
    assert not training & held_out
    assert len(held_out) / len(training | held_out) == pytest.approx(0.16, abs=0.02)
    assert not is_list or max(training | held_out) < 5 * 850  # where the test part starts


def test_fitted_q_finds_the_mean_reward_of_a_policy_that_was_never_played():
    # Car 1 earns 1 now, and makes the next decision cost 3. Car 0 does neither.
    cars = np.random.default_rng(0).integers(2, size=4000)
    plans, nothing = np.zeros((len(cars), 2, 2, 1), "f4"), np.zeros((len(cars), 0), "f4")
    plans[:, 1, 1] = 1
    known = np.array([0, 1]) - 3 * np.roll(cars, 1)[:, None]
    inputs = Inputs(np.ones((len(cars), 2), bool), known, plans, nothing, nothing, nothing)
    now = np.arange(len(cars) - 1)
    rewards = known[now, cars[now]] - 0.5  # which also has a part that is not known
    fitted = FittedQ(inputs, cars, now, rewards, np.ones(len(now)))
    assert fitted.mean_reward(0 * cars) == pytest.approx(-0.5, abs=0.01)
    assert fitted.mean_reward(0 * cars + 1) == pytest.approx(-2.5, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [0.6, 10], ids=["streamed", "held whole"])
@pytest.mark.filterwarnings("ignore:it takes .* iterations to read")
def test_a_run_resumes_without_the_users_file_as_if_it_had_never_stopped(data, tmp_path, megabytes):
    own = shutil.copy(data, tmp_path / "own.npz")
    words = f"--replay-megabytes {megabytes} --replay-shards 2 --final-learning-rate-share 1"
    words += " --eval-every-iterations 0"
    whole = trained(own, tmp_path / "whole", f"{words} --stop-iters 40 {' '.join(BRIEF_RACE)}")
    broken = trained(own, tmp_path / "broken", f"{words} --stop-iters 5")
    own.unlink()
    assert main(["--resume", str(broken.path), "--stop-iters", "40"]) == 0
    assert weights(broken) == weights(whole)
    last, size = whole.metrics()[-1], 0.85 * 4500
    assert last["timesteps"] > 0.95 * size
    assert (last["replay_decisions"] < size / 3) == (megabytes < 1)
    assert whole.summary()["test"]["seed"] == 1  # the stored riders are those of seed 0
    with pytest.warns(match="has learned from the riders of seed 0"):
        compare([whole.path], episodes=1)


@pytest.mark.slow
def test_own_code_learns_from_an_outside_simulators_episodes(tmp_path):
    lobby = load_scenario("lobby")
    with Recorder(tmp_path / "outside.npz", lobby) as recorder:

        def pick(facts):
            state = state_from_facts(lobby, facts)
            recorder.add(facts, car := ETD().pick(state, state.rider))
            return car

        simulate(pick, "stored", riders=1100)
    run = trained(tmp_path / "outside.npz", tmp_path / "run", [*ALL_OWN_PARTS, "--stop-iters", "2"])
    assert run.summary()["timesteps"] == 934
    assert 0 < run.summary()["evaluation"]["agreement"] <= 1


@pytest.mark.slow
def test_a_passenger_list_under_buttons_is_tested_on_its_end(tmp_path, capsys):
    riders = [(6 * n, n % 6, (n + 1 + n % 4) % 6) for n in range(1200)]
    listed = scripted(load_scenario("lobby", calls="buttons"), riders)
    compare(["collective"], listed, record=tmp_path / "list.npz")
    with pytest.warns(match="judge the policy by the final race"):
        RunSetup.new(parse_flags(Settings, ["--offline", str(tmp_path / "list.npz")]))
    with warnings.catch_warnings(action="ignore"):
        run = trained(
            tmp_path / "list.npz",
            tmp_path / "run",
            ["--stop-iters", 2, "--any-building", *BRIEF_RACE],
        )
    assert run.summary()["test"]["controllers"]["learned"]["riders"] == 180


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--simulators 2", "leave out --simulators"),
        ("--twins 8", "leave out --twins"),
        ("--listen 0", "leave out --listen"),
        ("--stop-timesteps 5", "leave out --stop-timesteps"),
        ("--scenario lunch", "has its own scenario, lobby"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(data, words, cause, capsys, tmp_path):
    flags = ["--offline", data, "--run-dir", tmp_path / "run", *words.split()]
    assert cause in refusal(main, capsys, *flags)
    assert not (tmp_path / "run").exists()
