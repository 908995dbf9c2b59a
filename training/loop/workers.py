"""The workers of a run, by role, and the weights that they all use."""

from typing import Any

from training.cluster.backends import host_of
from training.cluster.placement import Placement
from training.cluster.supervisor import Supervisor, Worker
from training.roles.aggregator import Aggregator
from training.roles.evaluator import Evaluator
from training.roles.held_out import HeldOutEvaluator
from training.roles.inference import Inference
from training.roles.messages import Snapshot
from training.roles.reader import Reader
from training.roles.replay import ReplayBuffer
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from training.setup.run_setup import RunSetup

_ESSENTIAL = ("trainer", "replay", "inference", "reader")


class Workers:
    def __init__(self, setup: RunSetup, supervisor: Supervisor) -> None:
        self.setup, self.supervisor = setup, supervisor
        for placement in supervisor.backend.placements:
            supervisor.start(placement, _recipe(setup, placement), placement.role in _ESSENTIAL)
        self.sources = self._all("simulator") + self._all("reader")  # of episodes
        self.aggregators, self.shards = self._all("aggregator"), self._all("replay")
        self.learners = self._all("trainer")
        self.trainer = self.learners[0]  # it speaks for them all, since their weights are the same
        self.inference = next(iter(self._all("inference")), None)

    @property
    def evaluator(self) -> Worker:
        return self._all("evaluator")[0]

    def join_learners(self) -> None:
        """Once for each time that they have all started, since they cannot take in a newcomer."""
        if len(self.learners) == 1:
            return
        supervisor, hosts = self.supervisor, [host_of(each.actor) for each in self.learners]
        coordinator = supervisor.ask(self.trainer, "free_address", hosts[0])
        pairs = zip(self.learners, hosts, strict=True)
        supervisor.results([supervisor.call(one, "join", coordinator, host) for one, host in pairs])

    def broadcast(self, snapshot: Snapshot) -> None:
        """The weights go into the object store once, and each request carries the reference."""
        self.snapshot, self.weights = snapshot, self.supervisor.backend.put(snapshot)
        if self.inference:
            self.supervisor.ask(self.inference, "load", self.weights)

    def _all(self, role: str) -> list[Worker]:
        return [worker for worker in self.supervisor.workers if worker.placement.role == role]


def _recipe(setup: RunSetup, placement: Placement) -> tuple[Any, ...]:
    agent, settings, number = setup.agent, setup.settings, placement.number
    recipes: dict[str, tuple[Any, ...]] = {
        "trainer": (Trainer, agent, setup.first_weights, number, placement.count),
        "inference": (Inference, agent, settings.collecting.simulators),
        "aggregator": (Aggregator, setup.returns),
        "replay": (ReplayBuffer, setup.replay_shape, setup.returns, setup.hparams.seed, number),
        "evaluator": (
            Evaluator,
            setup.evaluation,
            agent,
            settings.eval_episodes,
            settings.eval_riders,
        ),
        "simulator": (Simulator, setup.training, agent, setup.sets_of_twins, number),
    }
    if offline := setup.offline:
        recipes["reader"] = (Reader, offline.stored, agent, offline.training)
        recipes["evaluator"] = (HeldOutEvaluator, offline.stored, agent, offline.held_out)
    return recipes[placement.role]
