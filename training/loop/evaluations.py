"""When evaluations start: beside training, and one at a time."""

import time
from typing import Any

from training.cluster.backends import ActorError, fetch
from training.loop.workers import POLL_S, Team
from training.roles.messages import Score, Work


class Evaluations:
    def __init__(self, team: Team, every_iterations: int, scored: int | None) -> None:
        """`scored` is the last iteration that has a score already."""
        self._team, self._every, self._scored = team, every_iterations, scored
        self._due = 0 if scored is None else max(self._after(scored), team.snapshot.version + 1)
        self._running: Any = None
        self.awaited: int | None = None  # the iteration whose score is still to come

    def offer(self) -> list[Score]:
        """Start an evaluation if one is due and none is running. Returns those that have ended."""
        scores = self._take(0)
        if self._team.snapshot.version >= self._due:
            self._start()
        return scores + self._take(0)

    def finish(self) -> list[Score]:
        """Wait for the one that is running, and score the final weights."""
        team, scores = self._team, []
        while self._scored != team.snapshot.version:
            evaluator = team.evaluator
            if (
                not evaluator.is_up(POLL_S)
                and time.monotonic() > evaluator.started_at + team.patience_s
            ):
                team.monitor.say("there is no evaluator, so the final weights have no evaluation")
                break
            self._start()
            scores += self._take(POLL_S)
        return scores

    def _start(self) -> None:
        team = self._team
        if self.awaited is None and team.evaluator.is_up():
            self._running = team.evaluator.actor.evaluate.remote(team.weights)
            self.awaited, self._due = team.snapshot.version, self._after(team.snapshot.version)

    def _after(self, iteration: int) -> int:
        """The gaps double at first, when the policy changes fastest."""
        return iteration + min(self._every, max(1, iteration))

    def _take(self, timeout_s: float) -> list[Score]:
        team = self._team
        if self.awaited is None or not team.actors.ready([self._running], timeout_s):
            return []
        self.awaited = None
        try:
            score: Score = fetch(self._running)
        except ActorError as error:
            team.monitor.lost(team.evaluator.sender)
            team.evaluator.replace(str(error))
            return []
        team.evaluator.worked()
        team.monitor.worked(Work(team.evaluator.sender, score.busy_s))
        self._scored = score.version
        return [score]
