"""`learn.py` on several buildings, and from the general policy."""

import numpy as np
import pytest

from controllers.policy_files import GENERAL, Policy
from evaluation.comparison import compare
from learn import main
from simulator.flags import ScenarioFlags
from tests.support.helpers import EXAMPLES, TINY_RUN, overridden, refusal, weights
from tests.support.shortcuts import take
from tests.support.watching import WITH_A_BRIEF_RACE, Watched
from training.planning.plan import Plan
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from training.run_folder import open_run
from training.search.grid import plan_trials
from training.settings import Settings
from utils.errors import InputError
from utils.settings.flags import parse_flags

pytestmark = pytest.mark.slow
SMALL = overridden(*TINY_RUN, "--evolvers", 16, "--replay-megabytes", 12, "--hidden-size", 16)
MIX = [*SMALL, "--scenario", "any", "--scenario", "lobby"]


def learn(path, *flags):
    assert main([*overridden(*flags), "--local-mode", "--run-dir", str(path)]) == 0
    return open_run(path)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    with take("brief_evaluations"):
        return learn(tmp_path_factory.mktemp("mixed"), *MIX, "--stop-iters", 30)


def test_a_mix_gives_a_policy_for_any_building_and_a_table_for_each(mixed):
    cases = mixed.summary()["test"]["cases"]
    assert [case["scenario"] for case in cases] == ["any-0", "any-1", "any-2", "lobby"]
    assert all({"learned", "general", "etd"} <= case["controllers"].keys() for case in cases)
    assert ["tuned-etd" in case["controllers"] for case in cases] == [False] * 3 + [True]
    assert compare([mixed.path], "tower", episodes=1).overall(str(mixed.path)).riders > 1000


@pytest.mark.usefixtures("two_evaluations", "brief_final_race")
def test_it_learns_on_random_buildings(tmp_path):
    flags = ["--scenario", "any", "--replay-megabytes", 300, "--test-episodes", 1]
    lines = learn(tmp_path, *flags, "--stop-iters", 15).metrics()
    assert abs(lines[0]["evaluation"]["gain_over_etd"]) < 0.01
    assert lines[-1]["evaluation"]["gain_over_etd"] > 0.04


def test_each_set_of_twins_meets_a_building_of_its_own():
    plan = Plan.new(parse_flags(Settings, overridden(*MIX, "--evolvers", 96))).calibrated()
    simulator = Simulator(plan.training, plan.agent, plan.sets_of_twins, 0)
    _, episodes = simulator.collect(Trainer(plan.agent).snapshot(), 1)
    assert len({int(episode.actions.max()) for episode in episodes}) >= 3
    for episode in episodes:
        assert (episode.fvs[0] == episode.fvs[0, 0]).all()
        assert episode.rewards.mean() == pytest.approx(plan.hparams.reward_centre, abs=1e-4)


@pytest.mark.usefixtures("brief_evaluations", "brief_final_race")
def test_on_ray_with_kill_9_and_without_its_file_it_ends_as_in_one_process(mixed, tmp_path):
    (tmp_path / "any.toml").write_text("[any]")
    flags = [tmp_path / "any.toml" if flag == "any" else flag for flag in MIX]
    flags += ["--stop-iters", 30, "--aggregators", 1, "--checkpoint-every-s", 0.1]
    with Watched(tmp_path / "run", *flags) as watched:
        watched.wait_until(lambda: len([*watched.run.path.glob("checkpoint-*.npz")]) == 2)
        watched.actors("Trainer")  # notes every process of the run
        watched.process.kill()
        watched.finish()
    assert len(watched.run.metrics()) < 30
    (tmp_path / "any.toml").unlink()
    assert main(["--resume", str(watched.run.path), "--local-mode"]) == 0
    assert weights(watched.run) == weights(mixed)


def test_free_running_with_central_inference_and_own_parts(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def queue(batch):\n    return batch.assigned.mean(axis=1, keepdims=True) / 10\n"
    )
    flags = ["--asynchronous", "--inference", "central", "--simulators", 2, "--stop-iters", 5]
    flags += ["--features", f"{tmp_path}/mine.py:queue"]
    flags += ["--reward", f"{EXAMPLES}/stops.py:time_and_stops"]
    with Watched(tmp_path / "run", *MIX, *flags, program=WITH_A_BRIEF_RACE) as watched:
        assert watched.finish() == 0, watched.output
    last = watched.run.metrics()[-1]
    assert last["iteration"] == 5 and np.isfinite(last["loss"])
    assert watched.run.config()["learner"]["extra_features"] == 1


def test_a_run_on_one_building_keeps_its_agent_unless_it_asks():
    assert not Plan.new(Settings(ScenarioFlags("lunch"))).hparams.any_building
    for flags in ("--any-building", "--init-from general", "--init-from pretrained"):
        plan = Plan.new(parse_flags(Settings, ["--scenario", "tower", *flags.split()]))
        assert plan.agent.network == "any-building"


def test_in_a_grid_default_is_this_agents_default(tmp_path):
    settings = parse_flags(Settings, [*MIX, "--local-mode", "--run-dir", str(tmp_path / "grid")])
    with pytest.raises(InputError, match="needs --any-building"):
        plan_trials(settings, ["any-building=true,false"], 1)
    _, trials = plan_trials(settings, ["gamma=default,0.997"], 1)
    assert [trial.plan.hparams.gamma for trial in trials] == [0.99, 0.997]
    assert [trial.values["gamma"] for trial in trials] == [0.99, 0.997]


@pytest.mark.usefixtures("two_evaluations", "brief_final_race")
def test_fine_tuning_starts_as_general_and_general_is_in_the_table(tmp_path):
    run = learn(tmp_path, *TINY_RUN, "--init-from", "general", "--stop-iters", 2)
    first, general = Policy.load(run.first_policy_path), Policy.load(GENERAL)
    assert all((first.weights[name] == array).all() for name, array in general.weights.items())
    assert run.metrics()[0]["evaluation"]["gain_over_etd"] > 0.1
    assert {"learned", "general"} <= run.summary()["test"]["controllers"].keys()


@pytest.mark.usefixtures("brief_tuning")
def test_general_stays_out_of_the_table_of_another_objective(tmp_path):
    (tmp_path / "w.toml").write_text(
        "building.floors = 5\ncars.count = 4\ntraffic.riders_per_5min = 126\nobjective.wait = 2"
    )
    run = learn(tmp_path / "run", *TINY_RUN, "--scenario", tmp_path / "w.toml", "--stop-iters", 0)
    assert "general" not in run.summary()["test"]["controllers"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--nn-sizes 9", "a flat network fits only one building"),
        ("--listen 0", "give --listen one --scenario"),
        ("--trace calls.csv", "a passenger list is of one building"),
        (f"--init-from {GENERAL.with_stem('lobby')}", "is a policy for one building"),
        (f"--features {EXAMPLES}/inputs.py:spread", "inputs, and before"),
        (f"--network {EXAMPLES}/attention.py:Attention", "leave out those that are all zeros"),
    ],
)
def test_what_cannot_go_with_a_mix_is_refused(flags, cause, tmp_path, capsys):
    assert cause in refusal(main, capsys, *MIX, *flags.split(), "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()
