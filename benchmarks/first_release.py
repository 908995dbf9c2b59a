"""Training now, beside the first release: the same policies, and the ratio of their speeds.

A shared machine's speed drifts by more than the difference that is sought. So both runs are under
way at once, and take turns: while one works for a second, all the other's processes are suspended.
It takes that release from git's history, and needs `pip install -e ".[benchmarks]"`.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.runs import ROOT, print_table
from controllers.policy_files import Policy
from training.run_folder import RunFolder

COMMIT = "3b2d297"
_ITERATIONS = {"lobby": 120, "lunch": 80}
_FIRST_TIMED, _TURN_S = 5, 1.0  # by that iteration all has been compiled


class Training:
    def __init__(self, source: Path, scenario: str, scratch: Path) -> None:
        self.run, self.worked_s = RunFolder(Path(tempfile.mkdtemp(dir=scratch))), 0.0
        self._log, self._last = self.run.path.with_suffix(".log"), _ITERATIONS[scenario]
        flags = f"--scenario {scenario} --stop-iters {self._last} --test-episodes 2"
        words = [sys.executable, "learn.py", *flags.split(), "--run-dir", str(self.run.path)]
        with self._log.open("w") as log:
            self._process = psutil.Popen(words, cwd=source, stdout=log)
        self._work_until(_FIRST_TIMED, time.perf_counter() + 600)
        self._processes = [self._process, *self._process.children(recursive=True)]
        self._all("suspend")

    @property
    def is_done(self) -> bool:
        return self._has_reached(self._last)

    def take_turn(self) -> None:
        self._all("resume")
        started = time.perf_counter()
        self._work_until(self._last, started + _TURN_S)
        self.worked_s += time.perf_counter() - started
        self._all("suspend")

    def finish(self) -> None:
        self._all("resume")
        self._process.wait()

    def decisions_per_s(self) -> float:
        first, *_, last = self.run.metrics()[_FIRST_TIMED:]
        return float(last["timesteps"] - first["timesteps"]) / self.worked_s

    def _work_until(self, iteration: int, deadline: float) -> None:
        while not self._has_reached(iteration) and time.perf_counter() < deadline:
            if self._process.poll():
                sys.exit("a run has failed")
            time.sleep(0.02)

    def _has_reached(self, iteration: int) -> bool:
        return f"iteration {iteration} |" in self._log.read_text()

    def _all(self, action: str) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                getattr(process, action)()


def same_policy(one: RunFolder, other: RunFolder) -> bool:
    ours, theirs = (Policy.load(run.policy_path).weights for run in (one, other))
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[n], theirs[n]) for n in ours)


def race(release: Path, scenario: str, scratch: Path) -> list[str]:
    print(f"racing on {scenario}", file=sys.stderr, flush=True)
    both = []
    with ExitStack() as stack:
        for source in (ROOT, release):
            both.append(Training(source, scenario, scratch))
            stack.callback(both[-1].finish)
        while unfinished := [training for training in both if not training.is_done]:
            for training in unfinished:
                training.take_turn()
    now, then = (training.decisions_per_s() for training in both)
    same = "yes" if same_policy(both[0].run, both[1].run) else "no"
    return [f"`{scenario}`", f"{now:,.0f}", f"{then:,.0f}", f"{now / then:.2f}", same]


if __name__ == "__main__":
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    with (
        tempfile.TemporaryDirectory() as name,
        tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar,
    ):
        tar.extractall(Path(name, "release"), filter="data")
        rows = [race(Path(name, "release"), scenario, Path(name)) for scenario in _ITERATIONS]
    print_table(
        ["scenario", "decisions a second", "the first release's", "ratio", "same policy"], rows
    )
