"""The SimPy example, training a real run over TCP."""

import re
import signal
import subprocess
import sys

import pytest

from benchmarks.outside import gain_over_etd
from tests.support.helpers import ROOT
from tests.support.watching import WITH_A_BRIEF_RACE, Watched

FLAGS = "--simulators 0 --samples-per-decision 8 --min-replay-decisions 2000 --eval-episodes 2"


def clients(run):
    return run.metrics()[-1]["roles"]["client"]["batches_out"]


@pytest.mark.slow
def test_the_example_trains_alone_and_carries_on_after_a_resume(tmp_path):
    flags = [*FLAGS.split(), "--test-episodes", 2, "--listen", 0, "--stop-iters", 12]
    with Watched(tmp_path / "run", *flags, sockets=True) as watched:
        watched.wait_until(lambda: "listening on" in watched.output)
        port = re.search(r"listening on 127.0.0.1:(\d+)", watched.output)[1]
        words = [sys.executable, "-m", "examples.held_doors", port]
        example = subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL)
        try:
            watched.wait_for_iterations(4)
            watched.process.terminate()
            assert watched.finish() == 128 + signal.SIGTERM
            before = clients(watched.run)
            again = ["--listen", port, "--local-mode", "--simulators", 0]
            with Watched(
                watched.run.path, *again, resume=True, program=WITH_A_BRIEF_RACE
            ) as resumed:
                assert resumed.finish() == 0, resumed.output
        finally:
            example.kill()
            example.wait()
    assert not watched.addresses_off_loopback()
    lines = watched.run.metrics()
    assert [line["iteration"] for line in lines] == list(range(13))
    assert clients(watched.run) > before > 0
    assert "simulator" not in lines[-1]["roles"]
    assert gain_over_etd(watched.run.policy_path, episodes=5).mean > 0


@pytest.mark.slow
def test_the_example_fine_tunes_general(tmp_path):
    flags = [*FLAGS.split(), "--test-episodes", 2, "--listen", 0, "--stop-iters", 2]
    flags += ["--init-from", "general", "--learning-rate", 3e-4, "--local-mode"]
    with Watched(tmp_path / "run", *flags, program=WITH_A_BRIEF_RACE) as watched:
        watched.wait_until(lambda: "listening on" in watched.output)
        port = re.search(r"listening on 127.0.0.1:(\d+)", watched.output)[1]
        words = [sys.executable, "-m", "examples.held_doors", port]
        with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL) as example:
            try:
                assert watched.finish() == 0, watched.output
            finally:
                example.kill()
    assert -3 < watched.run.metrics()[-1]["training_reward"] < -0.3  # in journeys, not seconds
    assert gain_over_etd(watched.run.policy_path, episodes=5).mean > 0
