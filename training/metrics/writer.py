"""A run's account of itself: its metrics, its progress bar, and what it leaves when it ends."""

import copy
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from training.metrics.counters import Monitor
from training.metrics.tensorboard import Events
from training.plan import Job
from training.roles.messages import Receipt, Score, Sender, Snapshot, Update, Work
from training.run_folder import Line, RunFolder

Show = Callable[[float, str], None]


@dataclass
class _Progress:
    """What a checkpoint keeps of the log."""

    # A score belongs in the line of the weights that earned it, so lines wait for theirs.
    unwritten: list[Line] = field(
        default_factory=lambda: [{"iteration": 0, "elapsed_s": 0.0, "timesteps": 0}]
    )
    score: dict[str, Any] | None = None  # the latest
    best_reward: float | None = None
    roles: dict[str, Any] = field(default_factory=dict)


class Log:
    """As a context, it saves the last good policy however the run ends."""

    def __init__(self, folder: RunFolder, job: Job, monitor: Monitor, show: Show) -> None:
        self._folder, self._job, self._monitor, self._show = folder, job, monitor, show
        self.stopped_by: str | None = None
        self._events: Events | None = None
        self._started: float | None = None
        self._status = ""
        self.on_score: Callable[[Score], None] = lambda score: None

    def begin(self, snapshot: Snapshot, saved: dict[str, Any] | None) -> None:
        """Start, or go back to a checkpoint. Lines after that describe lost work, and go."""
        self._snapshot, self._progress = snapshot, _Progress(**copy.deepcopy(saved or {}))
        if self._events is None:
            self._monitor.roles |= self._progress.roles
        else:
            self._events.close()
        first = self._progress.unwritten[0]["iteration"]
        self._folder.cut_metrics(first)
        self._events = Events(self._folder.path, first)
        self._started = time.perf_counter() - self._line["elapsed_s"] if snapshot.version else None

    def state(self) -> dict[str, Any]:
        return asdict(self._progress) | {"roles": copy.deepcopy(self._monitor.roles)}

    @property
    def last_scored(self) -> int | None:
        return self._progress.score["version"] if self._progress.score else None

    def must_stop(self, stored_now: int) -> bool:
        iterations, timesteps, elapsed_s = self._used()
        self.stopped_by = self._job.budget.reason_to_stop(
            iterations, max(timesteps, stored_now), elapsed_s, self._progress.best_reward
        )
        return self.stopped_by is not None

    def begin_iteration(self) -> float:
        """Returns how far the schedules have come, halfway through this iteration."""
        iterations, timesteps, elapsed_s = self._used()
        self._started = self._started or time.perf_counter()
        return self._job.schedule.share_used(iterations + 0.5, timesteps, elapsed_s)

    def trained(self, update: Update, receipt: Receipt) -> None:
        job, before, (_, _, elapsed_s) = self._job, self._line, self._used()
        self._snapshot, iteration = update.snapshot, update.snapshot.version
        self._monitor.worked(Work(Sender("trainer"), update.busy_s))
        samples = iteration * job.updates_per_iteration * job.hparams.batch_size
        decisions, oldest = receipt.timesteps - before["timesteps"], self._monitor.oldest_version
        line = {
            "iteration": iteration,
            "elapsed_s": elapsed_s,
            "timesteps": receipt.timesteps,
            "decisions_per_s": decisions / (elapsed_s - before["elapsed_s"]),
            "loss": update.loss,
            "learning_rate": update.learning_rate,
            "replay_decisions": receipt.held,
            "samples_per_decision": samples / receipt.timesteps,
            "weights_age": None if oldest is None else max(0, iteration - 1 - oldest),
        }
        self._progress.unwritten.append(line | self._monitor.report())

    def scored(self, scores: list[Score], awaited: int | None = None) -> None:
        """Enter the scores, and write the lines before the first that may still get one."""
        progress = self._progress
        for score in scores:
            line = next(line for line in progress.unwritten if line["iteration"] == score.version)
            line["evaluation"] = progress.score = score._asdict()
            self.on_score(score)
            if progress.best_reward is None or score.mean_reward > progress.best_reward:
                progress.best_reward = score.mean_reward
        while progress.unwritten[0]["iteration"] not in (awaited, self._line["iteration"]):
            self._write(progress.unwritten.pop(0))
        if (status := self._describe()) != self._status:
            self._status = status
            self._show(self._job.budget.share_used(*self._used()), status)

    def __enter__(self) -> "Log":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.stopped_by = "error" if issubclass(kind, Exception) else "interruption"
        if self._events is not None:
            # If the disk is full these writes fail too, and must not hide the first error.
            with suppress(*[OSError] * (kind is not None)):
                self._finish(self._events)

    def _finish(self, events: Events) -> None:
        self._folder.write_policy(self._job, self._snapshot.weights)
        for line in self._progress.unwritten:
            self._write(line)
        events.close()
        self._folder.write_summary(
            {
                "stopped_by": self.stopped_by,
                "iterations": self._line["iteration"],
                "timesteps": self._line["timesteps"],
                "elapsed_s": self._line["elapsed_s"],
                "reward_reached": self._job.budget.reward_reached(self._progress.best_reward),
                "evaluation": self._progress.score,
                "roles": self._monitor.roles,
            }
        )
        self._folder.write_curve()

    @property
    def _line(self) -> Line:
        return self._progress.unwritten[-1]

    def _write(self, line: Line) -> None:
        self._folder.append(line)
        if self._events:
            self._events.add(line)

    def _used(self) -> tuple[int, int, float]:
        elapsed_s = 0.0 if self._started is None else time.perf_counter() - self._started
        return self._line["iteration"], self._line["timesteps"], elapsed_s

    def _describe(self) -> str:
        line, score = self._line, self._progress.score
        parts = [f"iteration {line['iteration']}"]
        if "loss" in line:
            parts += [f"loss {line['loss']:.4f}", f"{line['decisions_per_s']:,.0f} decisions/s"]
        if score:
            gain = score["gain_over_etd"]
            parts.append(f"{abs(gain):.1%} {'ahead of' if gain >= 0 else 'behind'} ETD")
        return " | ".join(parts)
