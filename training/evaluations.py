"""When evaluations start: beside training, and one at a time."""

from typing import Any

from training.messages import Score
from training.team import Team


class Evaluations:
    def __init__(self, team: Team, every_iterations: int) -> None:
        self._team, self._every = team, every_iterations
        self._running: Any = None
        self._started: int | None = None

    @property
    def awaited(self) -> int | None:
        """The iteration whose score is still to come."""
        return None if self._running is None else self._started

    def offer(self, iteration: int, weights: Any) -> list[Score]:
        """Start an evaluation if one is due and none is running. Returns those that have ended."""
        scores = self._take(wait=False)
        due = self._started is None or iteration >= self._started + self._every
        if due and self._running is None:
            self._start(iteration, weights)
        return scores + self._take(wait=False)

    def finish(self, iteration: int, weights: Any) -> list[Score]:
        """Wait for the one that is running, and score the final weights."""
        scores = self._take(wait=True)
        if self._started != iteration:
            self._start(iteration, weights)
        return scores + self._take(wait=True)

    def _start(self, iteration: int, weights: Any) -> None:
        self._running, self._started = self._team.evaluator.evaluate.remote(weights), iteration

    def _take(self, wait: bool) -> list[Score]:
        if self._running is None or not (wait or self._team.actors.is_ready(self._running)):
            return []
        running, self._running = self._running, None
        return [self._team.actors.get(running)]
