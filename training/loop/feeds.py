"""The ways to keep the trainer supplied with batches."""

import time

from training.cluster.supervisor import POLL_S, Call
from training.loop.collector import Collector, Sampled
from training.loop.workers import Workers
from training.remote.inbox import Inbox
from training.roles.returns import played


class Lockstep:
    """While the trainer makes version n + 1, every simulator plays one round with version n.

    Rounds are stored in the order in which they were asked for, however long each takes, so the
    same seed gives the same policy. Stored episodes that are too many for the buffer come from the
    reader in the same way.
    """

    def __init__(self, workers: Workers, collector: Collector) -> None:
        self._workers, self._collector = workers, collector
        self._playing: list[Call] = []

    def next_batches(self) -> Sampled | None:
        """The next iteration's batches, or after a short while None."""
        collector = self._collector
        if not (simulators := collector.sources_up()):
            time.sleep(POLL_S)
            return None
        # The next round is asked for before the last has ended, so that no simulator waits.
        earlier, self._playing = self._playing, [collector.request(each) for each in simulators]
        collector.store(earlier)
        if collector.buffer.held < self._workers.setup.hparams.min_replay_decisions:
            self.settle()
            return None
        return collector.sample(self._workers.snapshot.version)

    def collect_during(self, training: list[Call]) -> None:
        """The simulators have their round already."""

    def settle(self) -> None:
        """Store what a checkpoint needs to hold."""
        playing, self._playing = self._playing, []
        self._collector.store(playing)


class Preloaded(Lockstep):
    """Stored episodes that the buffer can hold are read once, before the first iteration."""

    def next_batches(self) -> Sampled | None:
        collector, offline = self._collector, self._workers.setup.offline
        if offline and collector.requests < len(offline.training):
            collector.store([collector.request(reader) for reader in self._workers.sources])
            return None
        return collector.sample(self._workers.snapshot.version)


class FreeRunning:
    """Each simulator starts again as soon as it is done, and outside ones send when they like.

    The trainer waits rather than draw more than `samples_per_decision` for each decision stored.
    Collection waits when it is two iterations ahead of that.
    """

    def __init__(self, workers: Workers, collector: Collector, inbox: Inbox | None) -> None:
        self._setup, self._collector, self._inbox = workers.setup, collector, inbox
        self._supervisor = workers.supervisor
        self._playing: list[Call] = []  # at most one per simulator
        self._batches: Sampled | None = None
        self._sampled = workers.snapshot.version  # iterations

    def next_batches(self) -> Sampled | None:
        self._sample_if_allowed()
        if self._batches is None:
            self._pump()
        batches, self._batches = self._batches, None
        if batches is None and self._inbox:
            self._inbox.trainer_waits()
        return batches

    def collect_during(self, training: list[Call]) -> None:
        """Keep the simulators busy until a learner has finished."""
        while not self._pump(*training):
            pass

    def settle(self) -> None:
        if self._inbox and (taken := self._inbox.take()):
            report, episodes = taken
            sums = played(episodes, self._setup.hparams.gamma)
            self._collector.store_outside(report._replace(played=sums), episodes)

    def _pump(self, *also: Call) -> bool:
        """Start what can be started, and store what is done. Says whether any of `also` is."""
        if self._has_room():
            self.settle()
        self._request_episodes()
        playing = self._playing
        timeout_s = POLL_S / 5 if self._inbox else POLL_S
        finished = self._supervisor.finished([*playing, *also], timeout_s)
        done = [call for index, call in enumerate(playing) if index in finished]
        self._playing = [call for index, call in enumerate(playing) if index not in finished]
        self._request_episodes(unstored=len(done))
        self._collector.store(done)
        self._sample_if_allowed()
        return any(index >= len(playing) for index in finished)

    def _request_episodes(self, unstored: int = 0) -> None:
        busy = [call.worker for call in self._playing]
        for simulator in self._collector.sources_up():
            if simulator not in busy and self._has_room(unstored):
                self._playing.append(self._collector.request(simulator))

    def _sample_if_allowed(self) -> None:
        if self._batches is None and self._is_filled() and self._spare_decisions() >= 0:
            self._batches = self._collector.sample(self._sampled)
            self._sampled += 1

    def _is_filled(self) -> bool:
        return self._collector.buffer.held >= self._setup.hparams.min_replay_decisions

    def _spare_decisions(self) -> float:
        """Those stored beyond what one more iteration's samples call for."""
        samples = (self._sampled + 1) * self._setup.samples_per_iteration
        return self._collector.buffer.timesteps - samples / self._setup.hparams.samples_per_decision

    def _has_room(self, unstored: int = 0) -> bool:
        coming = (len(self._playing) + unstored) * self._setup.decisions_per_request
        spare = self._spare_decisions() if self._is_filled() else 0
        return spare + coming < 2 * self._setup.decisions_per_iteration


def make_feed(
    workers: Workers, collector: Collector, inbox: Inbox | None
) -> Lockstep | FreeRunning:
    if workers.setup.offline and not workers.setup.offline.is_streamed:
        return Preloaded(workers, collector)
    if inbox is None and not workers.setup.settings.collecting.asynchronous:
        return Lockstep(workers, collector)
    return FreeRunning(workers, collector, inbox)
