"""Interrupted runs, faults and full disks."""

import resource
import shutil
import signal
from contextlib import suppress

import psutil
import pytest

from learn import learn, main
from tests.support.helpers import TINY_RUN, refusal, weights
from tests.support.shortcuts import take
from tests.support.watching import WITH_A_BRIEF_RACE, Watched, learn_after
from training.run_folder import open_run
from training.settings import Settings
from utils.errors import InputWarning

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_evaluations", "brief_final_race")]
ITERATIONS = 120
FLAGS = [*TINY_RUN, "--checkpoint-every-s", "0.2", "--stop-iters", str(ITERATIONS)]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken")
    with take("brief_evaluations", "brief_final_race"):
        assert main([*FLAGS, "--local-mode", "--run-dir", str(path)]) == 0
    return open_run(path)


@pytest.fixture
def copied(unbroken, tmp_path):
    return open_run(shutil.copytree(unbroken.path, tmp_path / "copy"))


def checkpoints(run):
    return sorted(run.path.glob("checkpoint-*.npz"))


def assert_as_if_unbroken(run, unbroken):
    def story(lines):
        return [(line["iteration"], line["timesteps"], line.get("loss")) for line in lines]

    assert story(run.metrics()) == story(unbroken.metrics())
    assert weights(run) == weights(unbroken)


def test_after_kill_9_and_sigterm_a_resumed_run_ends_as_an_unbroken_one(tmp_path, unbroken, capsys):
    """test_mixes.py and test_cluster.py do the same to runs on Ray."""
    with Watched(tmp_path / "run", *FLAGS, "--local-mode") as watched:
        watched.wait_until(lambda: len(checkpoints(watched.run)) == 2)
        watched.process.suspend()
        assert "another run is using" in refusal(main, capsys, "--resume", watched.run.path)
        watched.process.kill()
        watched.finish()
    saved = int(checkpoints(watched.run)[-1].stem.partition("-")[2])
    earlier = [line for line in watched.run.metrics() if line["iteration"] < saved]

    with Watched(watched.run.path, "--local-mode", resume=True) as watched:
        watched.wait_for_iterations(2)
        watched.process.terminate()
        assert watched.finish() == 128 + signal.SIGTERM
    stopped_at = watched.run.summary()["iterations"]
    assert saved < stopped_at < ITERATIONS
    assert checkpoints(watched.run)[-1].name == f"checkpoint-{stopped_at:09}.npz"

    assert main(["--resume", str(watched.run.path), "--local-mode"]) == 0
    assert watched.run.metrics()[: len(earlier)] == earlier
    assert_as_if_unbroken(watched.run, unbroken)


def test_a_killed_trainer_or_buffer_is_restored_from_the_last_checkpoint(tmp_path, unbroken):
    with Watched(tmp_path / "run", *FLAGS, program=WITH_A_BRIEF_RACE) as watched:
        for count, role in enumerate(("Trainer", "ReplayBuffer"), start=1):
            before = set(checkpoints(watched.run))
            watched.wait_until(lambda known=before: set(checkpoints(watched.run)) - known)
            watched.actors(role)[0].kill()
            watched.wait_until(lambda n=count: watched.output.count("going back to the last") == n)
        assert watched.finish() == 0, watched.output
    roles = watched.run.summary()["roles"]
    assert (roles["trainer"]["restarts"], roles["replay"]["restarts"]) == (1, 1)
    assert_as_if_unbroken(watched.run, unbroken)


def test_killed_helpers_are_replaced_until_one_keeps_failing(tmp_path):
    flags = [*TINY_RUN, "--aggregators", 1, "--eval-every-iterations", 1, "--stop-iters", 10**6]
    with Watched(tmp_path / "run", *flags) as watched:
        watched.wait_for_iterations(3)
        for role in ("Aggregator", "Evaluator", "Simulator"):
            watched.actors(role)[0].kill()
        names = ("aggregator 0", "evaluator", "simulator 0")
        watched.wait_until(
            lambda: all(f"the {name} failed, and" in watched.output for name in names)
        )
        watched.wait_for_iterations(10)
        scored = sum("evaluation" in line for line in watched.run.metrics())
        watched.wait_until(
            lambda: sum("evaluation" in x for x in watched.run.metrics()) > scored + 1
        )

        def ends_as_simulators_die():
            for simulator in watched.actors("Simulator"):
                with suppress(psutil.Error):
                    simulator.kill()
            return watched.process.poll() is not None

        watched.wait_until(ends_as_simulators_die)
        assert watched.finish() == 1
        assert watched.survivors() == []
    assert "error: the simulator 0 failed 3 times in a row: The actor died" in watched.output
    assert "going back" not in watched.output
    assert watched.run.summary()["roles"]["aggregator"]["restarts"] == 1
    assert any("simulator 0 failed" in str(line.get("events")) for line in watched.run.metrics())
    assert weights(watched.run)


def test_a_stop_flag_extends_a_finished_run_at_its_last_learning_rate(copied, unbroken):
    assert main(["--resume", str(copied.path), "--stop-iters", str(ITERATIONS + 2)]) == 0
    *earlier, _, last = copied.metrics()
    assert earlier == unbroken.metrics()
    assert (last["iteration"], last["learning_rate"]) == (ITERATIONS + 2, pytest.approx(6e-5))


def test_a_damaged_checkpoint_falls_back_to_the_one_before(copied, unbroken, capsys):
    newest = checkpoints(copied)[-1]
    content = bytearray(newest.read_bytes())
    content[len(content) // 2] ^= 1
    newest.write_bytes(content)
    with pytest.warns(InputWarning, match="is damaged; going back to checkpoint-"):
        learn(Settings(resume=str(copied.path)))
    assert_as_if_unbroken(copied, unbroken)

    capsys.readouterr()
    for path in checkpoints(copied):
        path.write_bytes(b"")
    assert "every checkpoint is damaged" in refusal(main, capsys, "--resume", copied.path)
    assert_as_if_unbroken(copied, unbroken)


def test_a_run_that_was_killed_before_any_checkpoint_starts_again(copied, unbroken):
    for path in [*checkpoints(copied), copied.policy_path]:
        path.unlink()
    assert main(["--resume", str(copied.path)]) == 0
    assert_as_if_unbroken(copied, unbroken)


def test_resume_refuses_other_settings(copied, capsys):
    assert "--gamma cannot change" in refusal(main, capsys, "--resume", copied.path, "--gamma", 0.5)


def test_a_full_disk_is_a_clear_error_that_spoils_nothing(copied):
    before = [path.read_bytes() for path in checkpoints(copied)]
    flags = ["--resume", copied.path, "--stop-iters", ITERATIONS + 2]
    limited = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (2_000_000,) * 2)"
    with Watched(copied.path, *flags[2:], resume=True, program=learn_after(limited)) as watched:
        assert watched.finish() == 1
    assert watched.output.splitlines()[-1].startswith("error: cannot write")
    assert [path.read_bytes() for path in checkpoints(copied)] == before
    assert not list(copied.path.glob(".*.partial"))
    assert main([*map(str, flags)]) == 0
    assert [line["iteration"] for line in copied.metrics()] == list(range(ITERATIONS + 3))
