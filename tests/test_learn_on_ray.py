"""`learn.py` with real Ray actors."""

import json
import os

import pytest

from tests.helpers import ROOT, TINY_RUN, command, weights
from tests.watching import Watched
from training.run_folder import open_run

pytestmark = pytest.mark.slow


def test_a_short_run_learns_on_loopback_and_leaves_nothing_behind(tmp_path):
    with Watched(tmp_path / "run", "--stop-iters", 12, "--test-episodes", 8) as watched:
        watched.wait_for_iterations(1)
        for role in ("Trainer", "Simulator", "ReplayBuffer", "Evaluator"):
            assert len(watched.actors(role)) == 1
        assert watched.finish() == 0
        assert watched.survivors() == []
    assert watched.listening and not watched.addresses_off_loopback()
    assert "warn" not in watched.output.lower()

    lines, test = watched.run.metrics(), watched.run.summary()["test"]["controllers"]
    assert lines[0]["evaluation"]["gain_over_etd"] < 0.05
    assert lines[-1]["evaluation"]["gain_over_etd"] > 0.1  # so it scored the trained weights
    ours, etds = (test[name]["mean_time_to_destination_s"] for name in ("learned", "etd"))
    assert ours < 0.9 * etds


@pytest.mark.parametrize("simulators", [2, 3])
def test_several_simulators_on_ray_give_the_policy_of_local_mode(tmp_path, simulators):
    flags = [*TINY_RUN, "--stop-iters", 4, "--simulators", simulators]
    # As in a notebook, Ray may have been imported before Hoistway could set it up.
    program = (
        "-c",
        f"import sys, ray; sys.path[0] = {str(ROOT)!r}; import learn; exit(learn.main())",
    )
    with Watched(tmp_path / "ray", *flags, program=program) as watched:
        assert watched.finish() == 0, watched.output
    assert watched.listening and not watched.addresses_off_loopback()
    assert (
        command("learn.py", *flags, "--local-mode", "--run-dir", tmp_path / "one").returncode == 0
    )
    assert weights(watched.run) == weights(open_run(tmp_path / "one"))
    before, last = watched.run.metrics()[-2:]
    assert last["timesteps"] - before["timesteps"] == simulators * 8 * 64


def test_ctrl_c_keeps_the_policy_and_leaves_no_process(tmp_path):
    with Watched(tmp_path / "run", *TINY_RUN, "--stop-iters", 10**6) as watched:
        watched.wait_for_iterations(3)
        watched.press_ctrl_c()
        assert watched.finish() == 130
        assert watched.survivors() == []
    assert "Traceback" not in watched.output
    assert watched.run.summary()["stopped_by"] == "interruption"
    assert weights(watched.run)


def test_a_research_script_with_its_own_actors_trains():
    done = command("tests/research_script.py", env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.returncode == 0, done.stderr
    losses = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]
    assert len(losses) == 3 and losses[0][-1] < losses[0][0]
