"""`learn.py` with real Ray actors."""

import json
import sys

import pytest

from learn import main
from tests.support.helpers import ALL_OWN_PARTS, ROOT, TINY_RUN, command, importing_root, weights
from tests.support.watching import Watched, learn_after
from training.run_folder import open_run

pytestmark = pytest.mark.slow


def test_a_short_run_learns_on_loopback_and_leaves_nothing_behind(tmp_path):
    flags = ["--stop-iters", 12, "--test-episodes", 8]
    # As in a notebook, Ray may have been imported before Hoistway could set it up.
    program = learn_after("import ray")
    with Watched(tmp_path / "run", *flags, program=program, sockets=True) as watched:
        watched.wait_for_iterations(1)
        for role in ("Trainer", "Simulator", "ReplayBuffer", "Evaluator"):
            assert len(watched.actors(role)) == 1
        assert watched.finish() == 0
        assert watched.survivors() == []
    assert not watched.addresses_off_loopback()
    assert "warn" not in watched.output.lower()

    lines, test = watched.run.metrics(), watched.run.summary()["test"]["controllers"]
    assert lines[0]["evaluation"]["gain_over_etd"] < 0.05
    assert lines[-1]["evaluation"]["gain_over_etd"] > 0.1  # so it scored the trained weights
    ours, etds = (test[name]["mean_time_to_destination_s"] for name in ("learned", "etd"))
    assert ours < 0.9 * etds


@pytest.mark.usefixtures("brief_evaluations", "brief_final_race")
def test_ray_gives_the_policy_of_local_mode_from_a_path_with_spaces_beside_a_users_utils(tmp_path):
    (tmp_path / "my lift's env").symlink_to(sys.prefix)
    (tmp_path / "utils.py").write_text("raise SystemExit('this is not ours')")
    flags = [*TINY_RUN, "--stop-iters", "4", "--simulators", "3"]
    place = {"python": tmp_path / "my lift's env/bin/python", "cwd": tmp_path}
    on_ray = ["--aggregators", 2]
    with (
        (tmp_path / "stderr").open("w") as stderr,
        Watched(
            tmp_path / "my run", *flags, *on_ray, stderr=stderr, sockets=True, **place
        ) as watched,
    ):
        assert (watched.finish(), (tmp_path / "stderr").read_text()) == (0, "")
    assert not watched.addresses_off_loopback()
    assert watched.run.summary()["iterations"] == 4

    assert main([*flags, "--local-mode", "--run-dir", str(tmp_path / "one")]) == 0
    assert weights(watched.run) == weights(open_run(tmp_path / "one"))
    before, last = watched.run.metrics()[-2:]
    assert last["timesteps"] - before["timesteps"] == 3 * 8 * 64


def test_free_running_with_central_inference_keeps_its_ratio_and_saves_on_ctrl_c(tmp_path):
    flags = ["--asynchronous", "--inference", "central", "--simulators", 2, "--stop-iters", 10**6]
    own = ALL_OWN_PARTS  # of which a simulator needs only those without JAX
    with Watched(tmp_path / "run", *TINY_RUN, *flags, *own, "--aggregators", 1) as watched:
        watched.wait_for_iterations(15)
        assert len(watched.actors("Inference")) == 1
        for simulator in watched.actors("Simulator"):
            assert not any("jaxlib" in part.path for part in simulator.memory_maps())
        watched.press_ctrl_c()
        assert watched.finish() == 130
        assert watched.survivors() == []
    assert "Traceback" not in watched.output and "To carry on: --resume" in watched.output
    summary, lines = watched.run.summary(), watched.run.metrics()[1:]
    assert summary["stopped_by"] == "interruption"
    assert (watched.run.path / f"checkpoint-{summary['iterations']:09}.npz").exists()
    for line in lines:  # an iteration is 1,024 decisions
        assert line["samples_per_decision"] <= 1.25
        assert line["timesteps"] <= 1024 * (line["iteration"] + 5)
        assert 0 <= line["weights_age"] <= line["iteration"]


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
    assert ray.get(training.remote(sys.argv[2:])) == 1
"""


def test_a_script_keeps_its_folder_its_imports_and_its_placement_group(tmp_path):
    files = {"exp.py": EXPERIMENT, "sibling.py": "ANSWER = 42", "relative.txt": "here"}
    for name, text in (files | {"utils.py": "raise SystemExit('this is not ours')"}).items():
        (tmp_path / name).write_text(text)
    flags = [*TINY_RUN, "--stop-iters", 1, "--run-dir", "run"]
    done = command(tmp_path / "exp.py", ROOT, *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "run/policy.npz").exists()


def test_a_local_run_with_two_learners_stays_on_loopback(tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")  # which no one serves
    flags = ["--learners", 2, "--replay-shards", 2, "--aggregators", 2, "--asynchronous"]
    with Watched(
        tmp_path / "run", *TINY_RUN, *flags, "--stop-iters", 10**6, sockets=True
    ) as watched:
        watched.wait_for_iterations(2)
        for learner in watched.actors("Trainer"):  # Ray's own, and then Gloo's
            assert sum(c.status == "LISTEN" for c in learner.net_connections()) >= 2
        assert len(watched.actors("Trainer")) == 2
        watched.process.terminate()
        assert watched.finish() == 143, watched.output
        assert watched.survivors() == []
    assert not watched.addresses_off_loopback()
    assert "The learners run on: cpu, cpu" in watched.output


def test_a_research_script_with_its_own_actors_trains():
    done = command("tests/ray/scripts/research.py", env=importing_root())
    assert done.returncode == 0, done.stderr
    losses = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]
    assert len(losses) == 3 and losses[0][-1] < losses[0][0]


def test_a_grid_search_of_two_trials(tmp_path):
    flags = ["--vary", "gamma=0,0.9", "--stop-iters", 2, "--stop-reward", -1, "--as-test"]
    flags += ALL_OWN_PARTS
    program = [ROOT / "tune.py"]
    with Watched(tmp_path / "sweep", *TINY_RUN, *flags, program=program, sockets=True) as watched:
        assert watched.finish() == 1
    assert "no trial reached a reward of -1" in watched.output
    assert not watched.addresses_off_loopback()
    runs = [open_run(tmp_path / f"sweep/trial-{number}") for number in range(2)]
    assert [run.summary()["iterations"] for run in runs] == [2, 2]
    assert [run.config()["learner"]["gamma"] for run in runs] == [0, 0.9]
    best = max(runs, key=lambda run: run.summary()["evaluation"]["mean_reward"])
    assert f"Best: --gamma {best.config()['learner']['gamma']}\n" in watched.output
