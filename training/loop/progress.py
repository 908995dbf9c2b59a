"""How far a run has come, and when it ends."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from training.roles.messages import AnyScore
from training.settings import Stop


@dataclass(frozen=True)
class Budget:
    stop: Stop
    default_iterations: int

    def share_used(self, iterations: float, timesteps: int, elapsed_s: float) -> float:
        """What schedules run over. With no limit but a reward, that is the default budget."""
        shares = self._shares(iterations, timesteps, elapsed_s)
        return min(1.0, max(shares.values(), default=iterations / max(1, self.default_iterations)))

    def reason_to_stop(
        self, iterations: int, timesteps: int, elapsed_s: float, best_reward: float | None
    ) -> str | None:
        if self.reward_reached(best_reward):
            return "reward"
        shares = self._shares(iterations, timesteps, elapsed_s)
        return next((name for name, share in shares.items() if share >= 1), None)

    def reward_reached(self, best_reward: float | None) -> bool:
        wanted = self.stop.stop_reward
        return wanted is not None and best_reward is not None and best_reward >= wanted

    def _shares(self, iterations: float, timesteps: int, elapsed_s: float) -> dict[str, float]:
        stop = self.stop
        limits = {
            "iterations": self.default_iterations if stop == Stop() else stop.stop_iters,
            "timesteps": stop.stop_timesteps,
            "seconds": stop.stop_seconds,
        }
        used = {"iterations": iterations, "timesteps": timesteps, "seconds": elapsed_s}
        return {
            name: used[name] / limit if limit else 1.0
            for name, limit in limits.items()
            if limit is not None
        }


class Progress:
    """The run's counters. It alone decides when the run stops."""

    def __init__(
        self, budget: Budget, schedule: Budget, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        """`schedule` is the run's first budget: extending a run never raises its learning rate."""
        self._budget, self._schedule, self._clock = budget, schedule, clock
        self.stopped_by: str | None = None
        self.restore(0, 0, 0.0, None, None)

    def restore(
        self,
        iteration: int,
        timesteps: int,
        elapsed_s: float,
        score: dict[str, Any] | None,
        best_reward: float | None,
        best_score: dict[str, Any] | None = None,
    ) -> None:
        self.iteration, self.timesteps = iteration, timesteps
        self.elapsed_s = elapsed_s  # at the end of the last iteration
        self.score, self.best_reward = score, best_reward  # the latest, and the best so far
        self.best_score = best_score  # of those whose weights were kept
        self._started = self._clock() - elapsed_s if iteration else None

    def begin_iteration(self) -> float:
        """Returns how far the schedules have come, halfway through this iteration."""
        share = self._schedule.share_used(self.iteration + 0.5, self.timesteps, self._now_s())
        if self._started is None:
            self._started = self._clock()
        return share

    def end_iteration(self, timesteps: int) -> None:
        self.iteration, self.timesteps, self.elapsed_s = (
            self.iteration + 1,
            timesteps,
            self._now_s(),
        )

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
        timesteps = max(self.timesteps, stored_now)
        self.stopped_by = self._budget.reason_to_stop(
            self.iteration, timesteps, self._now_s(), self.best_reward
        )
        return self.stopped_by is not None

    @property
    def share_done(self) -> float:
        return self._budget.share_used(self.iteration, self.timesteps, self._now_s())

    def summary(self) -> dict[str, Any]:
        return {
            "stopped_by": self.stopped_by,
            "iterations": self.iteration,
            "timesteps": self.timesteps,
            "elapsed_s": self.elapsed_s,
            "reward_reached": self._budget.reward_reached(self.best_reward),
            "evaluation": self.score,
            "best_evaluation": self.best_score,
        }

    def _now_s(self) -> float:
        return 0.0 if self._started is None else self._clock() - self._started
