"""The workers of a run, by role, and the weights that they all use."""

from typing import Any

from training.cluster.placement import Placement
from training.cluster.supervisor import Supervisor, Worker
from training.plan import Plan
from training.roles.aggregator import Aggregator
from training.roles.messages import Snapshot
from training.roles.replay import ReplayBuffer
from training.roles.simulator import Simulator

_ESSENTIAL = ("trainer", "replay", "inference")


class Workers:
    def __init__(self, plan: Plan, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        for placement in supervisor.backend.placements:
            supervisor.start(placement, _recipe(plan, placement), placement.role in _ESSENTIAL)
        self.simulators, self.aggregators = self._all("simulator"), self._all("aggregator")
        (self.trainer,), (self.replay,) = self._all("trainer"), self._all("replay")
        (self.evaluator,) = self._all("evaluator")
        self.inference = next(iter(self._all("inference")), None)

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
    from training.roles.inference import Inference
    from training.roles.trainer import Trainer

    return {
        "trainer": (Trainer, plan.agent, plan.first_weights),
        "inference": (Inference, plan.agent, plan.settings.collecting.simulators),
        "aggregator": (Aggregator, plan.returns),
        "replay": (ReplayBuffer, plan.replay_shape, plan.returns, plan.hparams.seed),
        "evaluator": (Evaluator, plan.evaluation, plan.agent, plan.settings.eval_episodes),
        "simulator": (Simulator, plan.training, plan.agent, plan.sets_of_twins, placement.number),
    }[placement.role]
