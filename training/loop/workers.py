"""The started roles of a run, and the calls that the loop makes on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from training.cluster.backends import ActorError, Actors, fetch, open_actors
from training.cluster.supervisor import Member, check_not_stuck
from training.metrics.counters import Monitor
from training.plan import Job
from training.roles.messages import Parcels, Receipt, Sender, Snapshot
from training.roles.replay import ReplayBuffer
from training.roles.returns import Aggregator
from training.roles.simulator import Simulator

_START_S = 120  # for a process to start and import JAX on a busy machine, beyond finding a node
POLL_S = 0.1


class Team:
    """A failed simulator, aggregator or evaluator is replaced here. When one of the `core` fails,
    `ActorError` reaches the caller, who has the checkpoint to go back to."""

    def __init__(self, job: Job, actors: Actors, monitor: Monitor) -> None:
        self.actors, self.monitor = actors, monitor
        self.patience_s = job.settings.cluster.placement_timeout_s + _START_S
        self.members = [
            Member(actors, monitor, seat, *_recipe(job, seat.role, seat.number))
            for seat in actors.seats
        ]
        self.simulators, self.aggregators = self._all("simulator"), self._all("aggregator")
        (self.trainer,), (self.replay,) = self._all("trainer"), self._all("replay")
        (self.evaluator,), self._inference = self._all("evaluator"), self._all("inference")
        self.core = [self.trainer, self.replay, *self._inference]
        self.requests = self._turn = 0

    def wait_for(self, members: list[Member]) -> None:
        for member in members:
            while not member.is_up(POLL_S):
                check_not_stuck([member], self.patience_s)

    def broadcast(self, snapshot: Snapshot) -> None:
        """The weights go into the object store once, and each request carries the reference."""
        self.snapshot, self.weights = snapshot, self.actors.put(snapshot)
        for inference in self._inference:
            fetch(inference.actor.load.remote(self.weights))

    def simulators_up(self) -> list[Member]:
        up = [simulator for simulator in self.simulators if simulator.is_up()]
        if self.simulators and not up:
            check_not_stuck(self.simulators, self.patience_s)
        return up

    def collect(self, simulator: Member) -> tuple[Sender, Any]:
        self.requests += 1
        if self._inference:
            central = (self._inference[0].actor, self.snapshot.version, self.requests)
            return simulator.sender, simulator.actor.collect_centrally.remote(*central)
        return simulator.sender, simulator.actor.collect.remote(self.weights, self.requests)

    def store(self, parcels: Parcels) -> Any:
        """Pass references on, so that episodes go from actor to actor. Returns the receipt's."""
        if up := [aggregator for aggregator in self.aggregators if aggregator.is_up()]:
            share = max(1, -(-len(parcels) // len(up)))
            parcels = [
                self._aggregate(up, parcels[start : start + share])
                for start in range(0, len(parcels), share)
            ]
        return self.replay.actor.add.remote(parcels)

    def receive(self, reference: Any) -> Receipt:
        """Wait for a receipt, count its work, and replace whoever failed to deliver."""
        receipt: Receipt = fetch(reference)
        members = {member.sender: member for member in self.simulators + self.aggregators}
        for work in receipt.account.done:
            self.monitor.worked(work)
            if work.sender in members:
                members[work.sender].worked()
        for sender, cause in receipt.account.lost:
            self.monitor.lost(sender)
            if sender in members:  # and not one that is already replaced
                members.pop(sender).replace(cause)
        return receipt

    def restart_core(self, error: ActorError) -> None:
        lives = [member.sender for member in self.core]
        for member in self.core:
            member.check_alive()
        if lives == [member.sender for member in self.core]:  # alive, so a call raised
            self.trainer.replace(str(error))
        for member, life in zip(self.core, lives, strict=True):
            if member.sender == life:
                member.restart()

    def _aggregate(self, up: list[Member], parcels: Parcels) -> tuple[Sender, Any]:
        self._turn += 1
        aggregator = up[self._turn % len(up)]
        return aggregator.sender, aggregator.actor.aggregate.remote(parcels, aggregator.sender)

    def _all(self, role: str) -> list[Member]:
        return [member for member in self.members if member.seat.role == role]


@contextmanager
def start_team(job: Job, monitor: Monitor) -> Iterator[Team]:
    with open_actors(job.settings, job.bytes_in_flight) as actors:
        team = Team(job, actors, monitor)
        try:
            team.wait_for(team.members)
            yield team
        finally:
            for member in team.members:
                member.stop()


def _recipe(job: Job, role: str, number: int) -> tuple[Any, ...]:
    # These import JAX, which `--help` and a mistake in the flags should not wait for.
    from training.roles.evaluator import Evaluator
    from training.roles.inference import Inference
    from training.roles.trainer import Trainer

    return {
        "trainer": (Trainer, job.hparams),
        "inference": (Inference, job.hparams, job.settings.collecting.simulators),
        "aggregator": (Aggregator, job.hparams),
        "replay": (ReplayBuffer, job.hparams),
        "evaluator": (Evaluator, job.evaluation, job.hparams, job.settings.eval_episodes),
        "simulator": (Simulator, job.training, job.hparams, job.sets_of_twins, number),
    }[role]
