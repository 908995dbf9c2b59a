"""When evaluations start: beside training, and one at a time."""

import math

from training.cluster.supervisor import POLL_S, Call
from training.loop.workers import Workers
from training.roles.messages import AnyScore, Snapshot

Scored = list[tuple[AnyScore, Snapshot]]  # each score, with the weights that earned it


class Evaluations:
    def __init__(self, workers: Workers, every_iterations: int, scored: int | None) -> None:
        """`scored` is the last iteration that has a score already."""
        self._workers, self._supervisor = workers, workers.supervisor
        self._every, self._scored = every_iterations, scored
        self._due = 0 if scored is None else max(self._after(scored), workers.snapshot.version + 1)
        self._running: Call | None = None
        self._sent = workers.snapshot

    @property
    def awaited(self) -> int | None:
        """The iteration whose score is still to come."""
        return self._sent.version if self._running else None

    @property
    def latest_is_scored(self) -> bool:
        return self._scored == self._workers.snapshot.version

    def offer(self) -> Scored:
        """Start an evaluation if one is due and none is running. Returns those that have ended."""
        scores = self._take(0)
        if self._workers.snapshot.version >= self._due:
            self._start()
        return scores + self._take(0)

    def finish(self) -> Scored:
        """Wait for the one that is running, and score the final weights if an evaluator is left."""
        evaluator, scores = self._workers.evaluator, []
        while not (self.latest_is_scored or self._supervisor.is_overdue(evaluator)):
            if self._supervisor.is_up(evaluator, POLL_S):
                self._start()
                scores += self._take(POLL_S)
        return scores

    def _start(self) -> None:
        workers = self._workers
        if self._running is None and self._supervisor.is_up(workers.evaluator):
            self._running = self._supervisor.call(workers.evaluator, "evaluate", workers.weights)
            self._sent, self._due = workers.snapshot, self._after(workers.snapshot.version)

    def _after(self, iteration: int) -> float:
        """The gaps double at first, when the policy changes fastest."""
        return iteration + min(self._every, max(1, iteration)) if self._every else math.inf

    def _take(self, timeout_s: float) -> Scored:
        if self._running is None or not self._supervisor.finished([self._running], timeout_s):
            return []
        score: AnyScore | None = self._supervisor.result(self._running)
        self._running = None
        if score is None:
            return []
        self._scored = score.version
        return [(score, self._sent)]
