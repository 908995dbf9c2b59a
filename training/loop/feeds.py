"""Two ways to keep the trainer supplied with batches."""

from typing import Any, Protocol

from training.loop.workers import POLL_S, Team
from training.plan import Job
from training.remote.inbox import Inbox
from training.roles.messages import Parcels, Receipt, Sender


class Feed(Protocol):
    receipt: Receipt  # the latest

    def next_batches(self) -> Any:
        """A reference to the next iteration's batches, or after a short while None."""

    def collect_during(self, training: Any) -> None:
        """Keep the simulators busy while the trainer is."""

    def settle(self) -> None:
        """Account for all that has been handed to the buffer, as a checkpoint needs."""


def make_feed(job: Job, team: Team, inbox: Inbox | None) -> Feed:
    if inbox is None and not job.settings.collecting.asynchronous:
        return Lockstep(job, team)
    return FreeRunning(job, team, inbox)


class Lockstep:
    """While the trainer makes version n + 1, every simulator plays one round with version n.

    Each role takes its calls in the order in which they are made here, however long each takes,
    so the same seed gives the same policy.
    """

    def __init__(self, job: Job, team: Team) -> None:
        self._job, self._team = job, team
        self._batches = None
        self._storing = team.store([])
        self.settle()

    def next_batches(self) -> Any:
        team = self._team
        if not team.simulators_up():
            team.simulators[0].is_up(POLL_S)
            return None
        if self.receipt.held < self._job.hparams.min_replay_decisions:
            self._storing = self._round()
            self.settle()
            return None
        return self._sample(team.snapshot.version) if self._batches is None else self._batches

    def collect_during(self, training: Any) -> None:
        stored, self._storing = self._storing, self._round()
        self._batches = self._sample(self._team.snapshot.version + 1)
        self.receipt = self._team.receive(stored)

    def settle(self) -> None:
        self.receipt = self._team.receive(self._storing)
        self._storing = self._team.store([])

    def _round(self) -> Any:
        team = self._team
        return team.store([team.collect(simulator) for simulator in team.simulators_up()])

    def _sample(self, iteration: int) -> Any:
        return self._team.replay.actor.sample.remote(iteration, self._job.updates_per_iteration)


class FreeRunning:
    """Each simulator starts again as soon as it is done, and outside ones send when they like.

    The trainer waits rather than draw more than `samples_per_decision` for each decision stored.
    Collection waits when it is two iterations ahead of that.
    """

    def __init__(self, job: Job, team: Team, inbox: Inbox | None) -> None:
        self._job, self._team, self._inbox = job, team, inbox
        self._collecting: Parcels = []  # at most one per simulator
        self._storing: list[tuple[Any, int]] = []  # receipts to come, with their decisions
        self._batches = None
        self._sampled = team.snapshot.version  # iterations
        self.receipt = team.receive(team.store([]))

    def next_batches(self) -> Any:
        if self._batches is None:
            self._pump()
        batches, self._batches = self._batches, None
        if batches is None and self._inbox and not self._storing:
            self._inbox.trainer_waits()
        return batches

    def collect_during(self, training: Any) -> None:
        while not self._pump(training):
            pass

    def settle(self) -> None:
        self._take_from_inbox()
        while self._storing:
            self.receipt = self._team.receive(self._storing.pop(0)[0])

    def _pump(self, *also: Any) -> bool:
        """Start what can be started, and pass on what is done. Says whether `also` is ready."""
        team = self._team
        if self._has_room():
            self._take_from_inbox()
        busy = {sender.number for sender, _ in self._collecting}
        for simulator in team.simulators_up():
            if simulator.seat.number not in busy and self._has_room():
                self._collecting.append(team.collect(simulator))

        collecting, storing = self._collecting, [receipt for receipt, _ in self._storing[:1]]
        references = [*(reference for _, reference in collecting), *storing, *also]
        ready = team.actors.ready(references, POLL_S / 5 if self._inbox else POLL_S)
        done = [parcel for index, parcel in enumerate(collecting) if index in ready]
        self._collecting = [parcel for index, parcel in enumerate(collecting) if index not in ready]
        if storing and len(collecting) in ready:
            self.receipt = team.receive(self._storing.pop(0)[0])
        if done:
            self._storing.append((team.store(done), len(done) * self._job.decisions_per_request))
        if self._batches is None and self._spare_decisions() >= 0 and self._is_filled():
            updates = self._job.updates_per_iteration
            self._batches = team.replay.actor.sample.remote(self._sampled, updates)
            self._sampled += 1
        return bool(also) and len(references) - 1 in ready

    def _take_from_inbox(self) -> None:
        if self._inbox and (collection := self._inbox.take()):
            decisions = sum(len(episode.actions) for episode in collection.episodes)
            self._storing.append((self._team.store([(Sender("client"), collection)]), decisions))

    def _is_filled(self) -> bool:
        return self.receipt.held >= self._job.hparams.min_replay_decisions

    def _spare_decisions(self) -> float:
        """Those stored beyond what one more iteration's samples call for."""
        samples = (
            (self._sampled + 1) * self._job.updates_per_iteration * self._job.hparams.batch_size
        )
        return self.receipt.timesteps - samples / self._job.hparams.samples_per_decision

    def _has_room(self) -> bool:
        coming = len(self._collecting) * self._job.decisions_per_request
        coming += sum(decisions for _, decisions in self._storing)
        spare = self._spare_decisions() if self._is_filled() else 0
        return spare + coming < 2 * self._job.decisions_per_iteration
