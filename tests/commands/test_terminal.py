"""Files are written whatever becomes of the terminal, and long work shows progress."""

import io
import re
import shlex
import signal
import subprocess
import sys

import numba
import pytest

import compare
from simulator.kernel import compiling
from tests.support.helpers import ROOT, overridden
from tests.support.runs import BRIEF_RACE, ENDLESS, TINY_RUN
from tests.support.watching import Watched
from training.run_folder import open_run
from utils.terminal import progress

COMPARE, LEARN = (shlex.join([sys.executable, str(ROOT / f)]) for f in ("compare.py", "learn.py"))


def shell(line, folder):
    words = ["bash", "-o", "pipefail", "-c", line]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=600)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["| head -2", ">&-"])
def test_a_run_ends_and_saves_when_no_one_reads_it(tmp_path, ending):
    flags = overridden(*TINY_RUN, *BRIEF_RACE, "--local-mode", "--stop-iters", 3)
    done = shell(f"{LEARN} {shlex.join(flags)} --run-dir run {ending}", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "run/checkpoint-000000003.npz").exists()
    assert "test" in open_run(tmp_path / "run").summary()


@pytest.mark.slow
def test_a_run_saves_when_its_terminal_is_closed(tmp_path):
    flags = [*TINY_RUN, "--local-mode", *ENDLESS]
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    with Watched(tmp_path / "run", *flags) as watched:
        signal.signal(signal.SIGHUP, before)
        watched.wait_for_iterations(2)
        watched.process.send_signal(signal.SIGHUP)
        assert watched.finish() == 128 + signal.SIGHUP
    assert (watched.run.path / f"checkpoint-{watched.run.summary()['iterations']:09}.npz").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [("| head -1", 0), ("> /dev/full", 1)])
def test_the_riders_csv_is_written_whatever_becomes_of_the_table(tmp_path, ending, status):
    done = shell(f"{COMPARE} etd eta --episodes 1 --details --riders-csv f {ending}", tmp_path)
    assert done.returncode == status and "Traceback" not in done.stderr
    assert (tmp_path / "f").read_text().splitlines()[-1].startswith("eta,0,")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["| cat > out", "> out"])
def test_the_riders_csv_can_go_to_the_standard_output(tmp_path, ending):
    done = shell(f"{COMPARE} etd --episodes 1 --riders-csv /dev/stdout {ending}", tmp_path)
    header, *rows = (tmp_path / "out").read_text().splitlines()
    assert done.returncode == 0 and "reference" in done.stderr
    assert header.startswith("controller,") and {row[:6] for row in rows} == {"etd,0,"}


def test_a_long_race_shows_progress_and_warns_early_of_saturation(monkeypatch, capsys):
    flags = ["etd", "--episodes", "1"]
    monkeypatch.setattr(progress, "QUIET_S", 1e6)
    assert compare.main(flags) == 0
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_S", 0)
    assert compare.main(flags) == 0
    assert "saturated" not in capsys.readouterr().err
    assert compare.main([*flags, "--demand", "3"]) == 0
    told = capsys.readouterr().err
    assert re.search(r"Playing etd: \d\d?%\nwarning: etd looks saturated", told)  # before the end
    assert told.count("etd looks saturated") == 1


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_compiling_is_announced_once_and_only_at_a_terminal(monkeypatch):
    def announced():
        return 1

    monkeypatch.setattr(compiling._NOTICE, "is_given", False)
    monkeypatch.setattr(compiling, "_DIGEST", "announced")  # as `entry` puts it into a name
    for screen, lines in ((io.StringIO(), 0), (Terminal(), 1)):
        monkeypatch.setattr(sys, "stderr", screen)
        assert numba.njit(announced)() + numba.njit(announced)() == 2
        assert screen.getvalue().count("Compiling") == lines
