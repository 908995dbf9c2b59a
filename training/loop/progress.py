"""How far a run has come, and when it ends."""

import time
from collections.abc import Callable
from typing import Any

from training.roles.messages import AnyScore
from training.settings import Stop
from training.storage.checkpoint_files import SavedLog


class Progress:
    """The run's counters. It alone decides when the run stops."""

    def __init__(
        self,
        stop: Stop,
        schedule: Stop,
        default_iterations: int,
        log: SavedLog,
        clock: Callable[[], float] = time.perf_counter,
        budget_used: Callable[[], float] | None = None,
    ) -> None:
        """`schedule` is the run's first budget: extending a run never raises its learning rate.
        The counters go on from those of `log`. `budget_used` tells the share of a task's riders."""
        self._budget_used = budget_used
        self._stop, self._schedule, self._default_iterations = stop, schedule, default_iterations
        line, self._clock = log.unwritten[-1], clock
        self.iteration: int = line["iteration"]
        self.timesteps: int = line["timesteps"]
        self.elapsed_s: float = line["elapsed_s"]  # at the end of the last iteration
        self.score, self.best_reward = log.score, log.best_reward  # the latest, and the best so far
        self.best_score = log.best_score  # of those whose weights were kept
        self.stopped_by: str | None = None
        self._started = clock() - self.elapsed_s if self.iteration else None

    def begin_iteration(self) -> float:
        """Returns how far the schedules have come, halfway through this iteration."""
        share = self._share_used(self._schedule, self.iteration + 0.5)
        if self._started is None:
            self._started = self._clock()
        return share

    def end_iteration(self, timesteps: int) -> None:
        self.iteration += 1
        self.timesteps, self.elapsed_s = timesteps, self._now_s()

    def scored(self, score: AnyScore) -> bool:
        """Returns whether these weights are now the ones to keep."""
        self.score = score._asdict()
        if self.best_reward is None or score.mean_reward > self.best_reward:
            self.best_reward = score.mean_reward
        if self.best_score is None or score.mean_reward > self.best_score["mean_reward"]:
            self.best_score = self.score
        return self.best_score is self.score

    def must_stop(self, stored_now: int = 0) -> bool:
        """`stored_now` may count decisions that no iteration has used yet."""
        shares = self._shares(self._stop, self.iteration, max(self.timesteps, stored_now))
        used_up = next((name for name, share in shares.items() if share >= 1), None)
        self.stopped_by = "reward" if self._reward_reached() else used_up
        return self.stopped_by is not None

    @property
    def share_done(self) -> float:
        return self._share_used(self._stop, self.iteration)

    def summary(self) -> dict[str, Any]:
        return {
            "stopped_by": self.stopped_by,
            "iterations": self.iteration,
            "timesteps": self.timesteps,
            "elapsed_s": self.elapsed_s,
            "reward_reached": self._reward_reached(),
            "evaluation": self.score,
            "best_evaluation": self.best_score,
        }

    def _reward_reached(self) -> bool:
        wanted = self._stop.stop_reward
        return wanted is not None and self.best_reward is not None and self.best_reward >= wanted

    def _share_used(self, stop: Stop, iterations: float) -> float:
        """With no limit but a reward, it is the share of the default budget."""
        shares = self._shares(stop, iterations, self.timesteps).values()
        return min(1.0, max(shares, default=iterations / max(1, self._default_iterations)))

    def _shares(self, stop: Stop, iterations: float, timesteps: int) -> dict[str, float]:
        """How much is used of each limit that there is."""
        is_default = stop == Stop() and self._budget_used is None
        most_iterations = self._default_iterations if is_default else stop.stop_iters
        limits = [
            ("iterations", iterations, most_iterations),
            ("timesteps", timesteps, stop.stop_timesteps),
            ("seconds", self._now_s(), stop.stop_seconds),
        ]
        if self._budget_used:
            limits.append(("budget", self._budget_used(), 1))
        return {
            name: used / most if most else 1.0 for name, used, most in limits if most is not None
        }

    def _now_s(self) -> float:
        return 0.0 if self._started is None else self._clock() - self._started
