"""Interrupted runs, faults and full disks."""

import resource
import shutil
import signal

import pytest

from learn import learn, main
from tests.support.helpers import refusal, weights
from tests.support.runs import TINY_RUN, checkpoints, story, trained
from tests.support.watching import Watched, learn_after
from training.run_folder import open_run
from training.settings import Settings
from utils.errors import InputWarning

pytestmark = pytest.mark.slow
ITERATIONS = 120
FLAGS = [*TINY_RUN, "--checkpoint-every-s", "0.2", "--stop-iters", str(ITERATIONS)]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("unbroken"), *FLAGS)


@pytest.fixture
def copied(unbroken, tmp_path):
    return open_run(shutil.copytree(unbroken.path, tmp_path / "copy"))


def checkpoint_files(run):
    return sorted(run.path.glob("checkpoint-*.npz"))


def assert_as_if_unbroken(run, unbroken):
    assert story(run) == story(unbroken)
    assert weights(run) == weights(unbroken)


def test_after_kill_9_and_sigterm_a_resumed_run_ends_as_an_unbroken_one(tmp_path, unbroken, capsys):
    """tests/ray/test_cluster.py does the same to a run on Ray."""
    with Watched(tmp_path / "run", *FLAGS, "--local-mode") as watched:
        watched.wait_until(lambda: len(checkpoints(watched.run)) == 2)
        watched.process.suspend()
        assert "another run is using" in refusal(main, capsys, "--resume", watched.run.path)
        watched.process.kill()
        watched.finish()
    saved = checkpoints(watched.run)[-1]
    earlier = [line for line in watched.run.metrics() if line["iteration"] < saved]

    with Watched(watched.run.path, "--local-mode", resume=True) as watched:
        watched.wait_for_iterations(2)
        watched.process.terminate()
        assert watched.finish() == 128 + signal.SIGTERM
    stopped_at = watched.run.summary()["iterations"]
    assert saved < stopped_at < ITERATIONS
    assert checkpoints(watched.run)[-1] == stopped_at

    assert main(["--resume", str(watched.run.path), "--local-mode"]) == 0
    assert watched.run.metrics()[: len(earlier)] == earlier
    assert_as_if_unbroken(watched.run, unbroken)


def test_a_stop_flag_extends_a_finished_run_at_its_last_learning_rate(copied, unbroken):
    assert main(["--resume", str(copied.path), "--stop-iters", str(ITERATIONS + 2)]) == 0
    *earlier, _, last = copied.metrics()
    assert earlier == unbroken.metrics()
    assert (last["iteration"], last["learning_rate"]) == (ITERATIONS + 2, pytest.approx(6e-5))


def test_a_damaged_checkpoint_falls_back_to_the_one_before(copied, unbroken, capsys):
    newest = checkpoint_files(copied)[-1]
    content = bytearray(newest.read_bytes())
    content[len(content) // 2] ^= 1
    newest.write_bytes(content)
    with pytest.warns(InputWarning, match="is damaged; going back to checkpoint-"):
        learn(Settings(resume=str(copied.path)))
    assert_as_if_unbroken(copied, unbroken)

    capsys.readouterr()
    for path in checkpoint_files(copied):
        path.write_bytes(b"")
    assert "every checkpoint is damaged" in refusal(main, capsys, "--resume", copied.path)
    assert_as_if_unbroken(copied, unbroken)


def test_a_run_that_was_killed_before_any_checkpoint_starts_again(copied, unbroken):
    for path in [*checkpoint_files(copied), copied.policy_path]:
        path.unlink()
    assert main(["--resume", str(copied.path)]) == 0
    assert_as_if_unbroken(copied, unbroken)


def test_resume_refuses_other_settings(copied, capsys):
    assert "--gamma cannot change" in refusal(main, capsys, "--resume", copied.path, "--gamma", 0.5)


def test_a_full_disk_is_a_clear_error_that_spoils_nothing(copied):
    before = [path.read_bytes() for path in checkpoint_files(copied)]
    flags = ["--resume", copied.path, "--stop-iters", ITERATIONS + 2]
    limited = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (2_000_000,) * 2)"
    with Watched(copied.path, *flags[2:], resume=True, program=learn_after(limited)) as watched:
        assert watched.finish() == 1
    assert watched.output.splitlines()[-1].startswith("error: cannot write")
    assert [path.read_bytes() for path in checkpoint_files(copied)] == before
    assert not list(copied.path.glob(".*.partial"))
    assert main([*map(str, flags)]) == 0
    assert [line["iteration"] for line in copied.metrics()] == list(range(ITERATIONS + 3))
