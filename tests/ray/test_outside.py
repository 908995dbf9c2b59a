"""The SimPy example, training a real run over TCP."""

import re
import signal
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT
from tests.support.runs import ENDLESS
from tests.support.watching import Watched

FLAGS = """--simulators 0 --samples-per-decision 8 --min-replay-decisions 1000 --eval-episodes 2
    --eval-riders 100 --test-episodes 0 --init-from general --learning-rate 3e-4"""


def clients(run):
    return run.metrics()[-1]["roles"]["client"]["batches_out"]


@pytest.mark.slow
def test_the_example_trains_alone_and_carries_on_after_a_resume(tmp_path):
    flags = [*FLAGS.split(), *ENDLESS, "--listen", 0]
    with Watched(tmp_path / "run", *flags, sockets=True) as watched:
        run = watched.run
        watched.wait_until(lambda: "listening on" in watched.output)
        port = re.search(r"listening on 127.0.0.1:(\d+)", watched.output)[1]
        words = [sys.executable, "-m", "examples.held_doors", port]
        example = subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL)
        try:
            watched.wait_for_iterations(1)
            watched.process.terminate()
            assert watched.finish() == 128 + signal.SIGTERM
            assert watched.survivors() == []
            before, end = clients(run), run.summary()["iterations"] + 2
            again = ["--listen", port, "--local-mode", "--simulators", 0, "--stop-iters", end]
            with Watched(run.path, *again, resume=True) as carrying_on:
                assert carrying_on.finish() == 0, carrying_on.output
        finally:
            example.kill()
            example.wait()
    assert not watched.addresses_off_loopback()
    lines = run.metrics()
    assert [line["iteration"] for line in lines] == list(range(end + 1))
    assert clients(run) > before > 0
    assert "simulator" not in lines[-1]["roles"]
    assert -3 < lines[-1]["training_reward"] < -0.3  # in journeys, not seconds
