"""The workers of a run, by role, and the weights that they all use."""

from typing import Any

from training.cluster.placement import Placement
from training.cluster.supervisor import Supervisor, Worker
from training.planning.plan import Plan
from training.roles.aggregator import Aggregator
from training.roles.messages import Snapshot
from training.roles.reader import Reader
from training.roles.replay import ReplayBuffer
from training.roles.simulator import Simulator

_ESSENTIAL = ("trainer", "replay", "inference", "reader")


class Workers:
    def __init__(self, plan: Plan, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        for placement in supervisor.backend.placements:
            supervisor.start(placement, _recipe(plan, placement), placement.role in _ESSENTIAL)
        self.sources = self._all("simulator") + self._all("reader")  # of episodes
        self.aggregators, self.shards = self._all("aggregator"), self._all("replay")
        self.learners = self._all("trainer")
        self.trainer = self.learners[0]  # it speaks for them all, since their weights are the same
        (self.evaluator,) = self._all("evaluator")
        self.inference = next(iter(self._all("inference")), None)

    def join_learners(self) -> None:
        """Once for each time that they have all started. A group cannot take in a newcomer."""
        if len(self.learners) == 1:
            return
        supervisor, backend = self.supervisor, self.supervisor.backend
        hosts = [backend.host(learner.actor) for learner in self.learners]
        coordinator = self.ask(self.trainer, "free_address", hosts[0])
        pairs = zip(self.learners, hosts, strict=True)
        supervisor.results(
            [supervisor.call(each, "join", coordinator, host) for each, host in pairs]
        )

    def ask_all(self, workers: list[Worker], method: str, *arguments: Any) -> list[Any]:
        calls = [self.supervisor.call(worker, method, *arguments) for worker in workers]
        return self.supervisor.results(calls)

    def broadcast(self, snapshot: Snapshot) -> None:
        """The weights go into the object store once, and each request carries the reference."""
        self.snapshot, self.weights = snapshot, self.supervisor.backend.put(snapshot)
        if self.inference:
            self.ask(self.inference, "load", self.weights)

    def ask(self, worker: Worker, method: str, *arguments: Any) -> Any:
        """Make a call, and wait for its result."""
        return self.supervisor.result(self.supervisor.call(worker, method, *arguments))

    def _all(self, role: str) -> list[Worker]:
        return [worker for worker in self.supervisor.workers if worker.placement.role == role]


def _recipe(plan: Plan, placement: Placement) -> tuple[Any, ...]:
    # These import JAX, which `--help` and a mistake in the flags should not wait for.
    from training.roles.evaluator import Evaluator
    from training.roles.held_out import HeldOutEvaluator
    from training.roles.inference import Inference
    from training.roles.trainer import Trainer

    agent, settings, number = plan.agent, plan.settings, placement.number
    recipes: dict[str, tuple[Any, ...]] = {
        "trainer": (Trainer, agent, plan.first_weights, number, placement.count),
        "inference": (Inference, agent, settings.collecting.simulators),
        "aggregator": (Aggregator, plan.returns),
        "replay": (ReplayBuffer, plan.replay_shape, plan.returns, plan.hparams.seed, number),
        "evaluator": (
            Evaluator,
            plan.evaluation,
            agent,
            settings.eval_episodes,
            settings.eval_riders,
        ),
        "simulator": (Simulator, plan.training, agent, plan.sets_of_twins, number),
    }
    if offline := plan.offline:
        recipes["reader"] = (Reader, offline.stored, agent, offline.training)
        recipes["evaluator"] = (HeldOutEvaluator, offline.stored, agent, offline.held_out)
    return recipes[placement.role]
