"""A run's account of itself: its metrics, its progress bar, and what it saves when it ends."""

import math
import time
from collections.abc import Callable

from training.job import Job
from training.messages import Receipt, Score, Snapshot, Update
from training.run_folder import Line, RunFolder


class Log:
    """As a context, it saves the last good policy however the run ends."""

    def __init__(self, folder: RunFolder, job: Job, show: Callable[[float, str], None]) -> None:
        self._folder, self._job, self._show = folder, job, show
        self.snapshot: Snapshot | None = None
        self._score: Score | None = None
        self._best_reward = -math.inf
        self._stopped_by: str | None = None
        self._started: float | None = None
        self._line: Line = {"iteration": 0, "elapsed_s": 0.0, "timesteps": 0}
        # A score belongs in the line of the weights that earned it, so lines wait for theirs.
        self._unwritten = [self._line]

    @property
    def iteration(self) -> int:
        return int(self._line["iteration"])

    def must_stop(self) -> bool:
        self._stopped_by = self._job.budget.reason_to_stop(*self._used(), self._best_reward)
        return self._stopped_by is not None

    def begin_iteration(self) -> float:
        """Returns the share of the budget that is used, halfway through this iteration."""
        self._started = self._started or time.perf_counter()
        iterations, timesteps, elapsed_s = self._used()
        return self._job.budget.share_used(iterations + 0.5, timesteps, elapsed_s)

    def trained(self, update: Update, receipt: Receipt) -> None:
        elapsed_s = time.perf_counter() - (self._started or 0)
        decisions = receipt.timesteps - self._line["timesteps"]
        self.snapshot = update.snapshot
        self._line = {
            "iteration": update.snapshot.version,
            "elapsed_s": elapsed_s,
            "timesteps": receipt.timesteps,
            "decisions_per_s": decisions / (elapsed_s - self._line["elapsed_s"]),
            "loss": update.loss,
            "learning_rate": update.learning_rate,
            "replay_decisions": receipt.held,
            "collected_with_version": receipt.version,
            "trainer_busy_s": update.busy_s,
            "simulator_busy_s": receipt.simulator_busy_s,
        }
        self._unwritten.append(self._line)

    def scored(self, scores: list[Score], awaited: int | None = None) -> None:
        """Enter the scores, and write the lines before the first that may still get one."""
        for score in scores:
            self._score, self._best_reward = score, max(self._best_reward, score.mean_reward)
            line = next(line for line in self._unwritten if line["iteration"] == score.version)
            line["evaluation"] = score._asdict()
        while self._unwritten[0]["iteration"] not in (awaited, self.iteration):
            self._folder.append(self._unwritten.pop(0))
        self._show(self._job.budget.share_used(*self._used()), self._status())

    def __enter__(self) -> "Log":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.snapshot is not None:
            self._folder.write_policy(self._job, self.snapshot.weights)
        for line in self._unwritten:
            self._folder.append(line)
        failure = kind and ("error" if issubclass(kind, Exception) else "interruption")
        self._folder.write_summary(
            {
                "stopped_by": failure or self._stopped_by,
                "iterations": self.iteration,
                "timesteps": self._line["timesteps"],
                "elapsed_s": self._line["elapsed_s"],
                "reward_reached": self._job.budget.reward_reached(self._best_reward),
                "evaluation": self._score and self._score._asdict(),
            }
        )
        self._folder.write_curve()

    def _used(self) -> tuple[int, int, float]:
        return self.iteration, self._line["timesteps"], self._line["elapsed_s"]

    def _status(self) -> str:
        line, parts = self._line, [f"iteration {self.iteration}"]
        if "loss" in line:
            parts += [f"loss {line['loss']:.4f}", f"{line['decisions_per_s']:,.0f} decisions/s"]
        if self._score:
            gain = self._score.gain_over_etd
            parts.append(f"{abs(gain):.1%} {'ahead of' if gain >= 0 else 'behind'} ETD")
        return " | ".join(parts)
