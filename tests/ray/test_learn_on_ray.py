"""`learn.py` with real Ray actors.

Each actor takes seconds to import and compile, so one run is checked for several things.
"""

import json
import math
import sys
from contextlib import suppress

import psutil
import pytest

from evaluation.comparison import compare
from tests.support.helpers import (
    ALL_OWN_PARTS,
    EXAMPLES,
    ROOT,
    command,
    importing_root,
    overridden,
    weights,
)
from tests.support.runs import (
    BRIEF_RACE,
    ENDLESS,
    SMALL_OFFLINE,
    TINY_RUN,
    checkpoints,
    resumed,
    trained,
)
from tests.support.watching import Watched, learn_after
from training.run_folder import open_run

pytestmark = pytest.mark.slow
# So that a few updates change some of an evaluation's choices.
TELLING = ["--eval-riders", 1000, "--learning-rate", 0.03]


@pytest.fixture
def random_buildings(tmp_path):
    """The flags of a run on small ones, from the file any.toml."""
    (tmp_path / "any.toml").write_text("[any]\nfloors = [4, 8]\ncars = [3, 4]")
    return ["--scenario", tmp_path / "any.toml", "--replay-megabytes", 12, "--hidden-size", 16]


def test_ray_gives_the_policy_of_local_mode_on_loopback_and_leaves_nothing_behind(
    tmp_path, random_buildings
):
    """It runs from a path with spaces, beside a user's own `utils.py`."""
    (tmp_path / "my lift's env").symlink_to(sys.prefix)
    (tmp_path / "utils.py").write_text("raise SystemExit('this is not ours')")
    place = {"python": tmp_path / "my lift's env/bin/python", "cwd": tmp_path}
    flags = [*random_buildings, "--simulators", 2, "--final-learning-rate-share", 1]
    flags += TELLING
    on_ray = overridden(*TINY_RUN, *flags, "--aggregators", 2, "--stop-iters", 4)
    roles = {"Trainer": 1, "Simulator": 2, "Aggregator": 2, "ReplayBuffer": 1, "Evaluator": 1}
    with (
        (tmp_path / "stderr").open("w") as stderr,
        Watched(tmp_path / "my run", *on_ray, stderr=stderr, sockets=True, **place) as watched,
    ):
        watched.wait_until(lambda: watched.roles() == roles)
        assert (watched.finish(), (tmp_path / "stderr").read_text()) == (0, "")
        assert watched.survivors() == []
    assert not watched.addresses_off_loopback()
    assert "warn" not in watched.output.lower()
    first, *_, before, last = watched.run.metrics()
    assert (last["iteration"], last["timesteps"] - before["timesteps"]) == (4, 2 * 8 * 64)

    local = trained(tmp_path / "local", *flags, "--stop-iters", 2)
    (tmp_path / "any.toml").unlink()  # the run does not depend on it
    assert weights(watched.run) == weights(resumed(local, "--stop-iters", 4))
    scores = [line["evaluation"]["mean_reward"] for line in (first, last, local.metrics()[-1])]
    assert scores[0] != scores[1] == scores[2]  # so it scored the trained weights


def test_free_running_learners_with_central_inference_keep_their_ratio_and_save_on_ctrl_c(
    tmp_path, monkeypatch, random_buildings
):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")  # which no one serves
    (tmp_path / "agent.py").write_text("from controllers.dqn import DQN\nclass Mine(DQN): ...")
    (tmp_path / "inputs.py").write_text(
        "def queue(batch):\n    return batch.assigned.mean(axis=1, keepdims=True) / 10\n"
    )
    flags = [*TINY_RUN, *ENDLESS, *random_buildings, "--asynchronous", "--inference", "central"]
    flags += ["--simulators", 2, "--learners", 2, "--replay-shards", 2, "--aggregators", 2]
    flags += ["--agent", f"{tmp_path}/agent.py:Mine", "--features", f"{tmp_path}/inputs.py:queue"]
    flags += ["--reward", f"{EXAMPLES}/stops.py:time_and_stops"]
    # As in a notebook, Ray may have been imported before Hoistway could set it up.
    program = learn_after("import ray")
    with Watched(tmp_path / "run", *flags, program=program, sockets=True) as watched:
        watched.wait_for_iterations(8)
        assert [watched.roles()[role] for role in ("Inference", "Trainer", "Simulator")] == [
            1,
            2,
            2,
        ]
        for simulator in watched.actors("Simulator"):  # which needs only the parts without JAX
            assert not any("jaxlib" in part.path for part in simulator.memory_maps())
        for learner in watched.actors("Trainer"):  # Ray's own, and then Gloo's
            assert sum(c.status == "LISTEN" for c in learner.net_connections()) >= 2
        watched.press_ctrl_c()
        assert watched.finish() == 130
        assert watched.survivors() == []
    assert not watched.addresses_off_loopback()
    assert "The learners run on: cpu, cpu" in watched.output
    assert "Traceback" not in watched.output and "To carry on: --resume" in watched.output
    summary = watched.run.summary()
    assert summary["stopped_by"] == "interruption"
    assert checkpoints(watched.run)[-1] == summary["iterations"]
    assert watched.run.config()["learner"]["extra_features"] == 1
    for line in watched.run.metrics()[1:]:  # an iteration is 1,024 decisions
        assert math.isfinite(line["loss"])
        assert line["samples_per_decision"] <= 1.25
        assert line["timesteps"] <= 1024 * (line["iteration"] + 5)
        assert 0 <= line["weights_age"] <= line["iteration"]


def test_a_run_goes_back_if_central_inference_dies_while_the_buffer_fills(tmp_path):
    """No update comes, so only the simulator is calling the actor that dies."""
    flags = [*TINY_RUN, *ENDLESS, "--inference", "central", "--simulators", 1]
    flags += ["--min-replay-decisions", 100_000, "--replay-megabytes", 130]

    def is_playing():
        with suppress(psutil.Error):
            titles = ("".join(each.cmdline()) for each in watched.actors("Simulator"))
            return any("collect_with" in title for title in titles)

    with Watched(tmp_path / "run", *flags) as watched:
        watched.wait_until(is_playing)
        (inference,) = watched.actors("Inference")
        inference.kill()
        watched.wait_until(lambda: "going back to the" in watched.output)
        watched.wait_until(is_playing)
        watched.press_ctrl_c()
        assert watched.finish() == 130
    assert "the inference failed, and is replaced" in watched.output
    assert "| loss" not in watched.output


FAILING_WHILE_SAVING = """
import sys, threading, time
import ray
from learn import learn
from training.loop.checkpoints import Checkpoints
from training.settings import Settings
from utils.settings.flags import parse_flags

saving, failed = threading.Event(), threading.Event()

def write(*_):
    saving.set()
    failed.wait()
    time.sleep(4)
    print("Ray is up:", ray.is_initialized())

def fail(line):
    if saving.is_set():
        failed.set()
        raise ZeroDivisionError

Checkpoints._write = write
learn(parse_flags(Settings, sys.argv[1:]), on_iteration=fail)
"""


def test_ray_outlasts_a_checkpoint_that_is_being_fetched_when_the_run_fails(tmp_path):
    flags = [*TINY_RUN, *ENDLESS, "--checkpoint-every-s", 0.1]
    script = {"program": ("-c", FAILING_WHILE_SAVING), "cwd": ROOT}
    with Watched(tmp_path / "run", *flags, **script) as watched:
        assert watched.finish() == 1
    assert "ZeroDivisionError" in watched.output and "Ray is up: True" in watched.output


EXPERIMENT = """
import sys
sys.path.insert(0, sys.argv[1])  # this script's own folder has a `utils.py` too
from pathlib import Path

import ray
from utils.ray_startup import local_ray

def task():
    import sibling, utils.errors
    return sibling.ANSWER, Path("relative.txt").read_text()

def train(words):
    from learn import learn
    from training.settings import Settings
    from utils.settings.flags import parse_flags
    return learn(parse_flags(Settings, words)).summary()["iterations"]

with local_ray(8):
    assert ray.get(ray.remote(task).remote()) == (42, "here")
    own = ray.util.placement_group([{"CPU": 1}])
    inside = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(own)
    training = ray.remote(train).options(scheduling_strategy=inside)
    assert ray.get(training.remote(sys.argv[2:])) == 2
"""


def test_a_script_keeps_its_folder_its_imports_and_its_placement_group(tmp_path):
    """The run that it starts is on stored episodes, which have roles of their own."""
    files = {"exp.py": EXPERIMENT, "sibling.py": "ANSWER = 42", "relative.txt": "here"}
    for name, text in (files | {"utils.py": "raise SystemExit('this is not ours')"}).items():
        (tmp_path / name).write_text(text)
    compare(["etd"], episodes=3, epsilon=0.1, record=tmp_path / "data.npz")
    flags = [*SMALL_OFFLINE, "--offline", "data.npz", "--stop-iters", 2, *BRIEF_RACE]
    script = {"program": (tmp_path / "exp.py", ROOT), "cwd": tmp_path}
    roles = {"Trainer": 1, "ReplayBuffer": 1, "Reader": 1, "HeldOutEvaluator": 1}
    with Watched(tmp_path / "run", *flags, sockets=True, **script) as watched:
        watched.wait_until(lambda: watched.roles() == roles)
        assert watched.finish() == 0, watched.output
    assert not watched.addresses_off_loopback()
    assert {"learned", "etd"} <= watched.run.summary()["test"]["controllers"].keys()


def test_a_research_script_with_its_own_actors_trains():
    done = command("tests/ray/scripts/research.py", env=importing_root())
    assert done.returncode == 0, done.stderr
    losses = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]
    assert len(losses) == 3 and losses[0][-1] < losses[0][0]


def test_a_grid_search_of_two_trials(tmp_path):
    flags = ["--vary", "gamma=0,0.9", "--stop-iters", 1, "--stop-reward", -1, "--as-test"]
    flags = overridden(*TINY_RUN, *flags, *TELLING, *ALL_OWN_PARTS)
    program = [ROOT / "tune.py"]
    with Watched(tmp_path / "sweep", *flags, program=program, sockets=True) as watched:
        assert watched.finish() == 1
        assert watched.survivors() == []
    assert "no trial reached a reward of -1" in watched.output
    assert not watched.addresses_off_loopback()
    runs = [open_run(tmp_path / f"sweep/trial-{number}") for number in range(2)]
    assert [run.summary()["iterations"] for run in runs] == [1, 1]
    assert [run.config()["learner"]["gamma"] for run in runs] == [0, 0.9]
    best = max(runs, key=lambda run: run.summary()["evaluation"]["mean_reward"])
    assert f"Best: --gamma {best.config()['learner']['gamma']}\n" in watched.output
