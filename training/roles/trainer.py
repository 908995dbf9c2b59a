"""The role that updates the agent, alone or as one of several learners."""

import socket
import time
from typing import TYPE_CHECKING

import numpy as np

from controllers.parts.spec import AgentSpec
from controllers.policy_files import Weights
from controllers.transitions import Transitions
from training.roles.messages import Snapshot, Update
from utils.storage.archives import Arrays

if TYPE_CHECKING:
    from controllers.neural.learning import Learner

SMOOTHED = "smoothed/"  # starts the names of the smoothed weights in a trainer's state
_LEAST_SHARE = 0.1


class Trainer:
    """One of several does nothing until it has joined the others."""

    def __init__(
        self, agent: AgentSpec, first_weights: Weights | None = None, rank: int = 0, count: int = 1
    ) -> None:
        from controllers.neural.learning import Learner

        self._agent, self._first_weights = agent, first_weights
        self._rank, self._count, self._version = rank, count, 0
        self._smoothed: Weights | None = None
        if count == 1:
            self._begin(Learner(agent))

    def free_address(self, host: str) -> str:
        """At which the first learner can meet the others."""
        family, *_, address = socket.getaddrinfo(host, 0)[0]
        with socket.create_server(address, family=family) as probe:
            return f"{f'[{host}]' if ':' in host else host}:{probe.getsockname()[1]}"

    def join(self, coordinator: str, host: str) -> None:
        from controllers.neural.learning_together import LockstepLearner, join

        join(coordinator, host, self._rank, self._count)
        self._begin(LockstepLearner(self._agent))

    def device(self) -> str:
        import jax

        return str(jax.local_devices()[0].device_kind)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._version, self._learner.weights(), self._smoothed)

    def train(self, budget_used: float, *parts: Transitions) -> Update:
        """Each part is from one shard, and has some decisions of every batch."""
        from controllers.neural.diagnostics import diagnose

        started, hparams = time.perf_counter(), self._learner.hparams
        batches = Transitions.joined(parts, axis=1) if len(parts) > 1 else parts[0]
        rate = hparams.learning_rate * (1 - budget_used * (1 - hparams.final_learning_rate_share))
        before = self.snapshot().policy
        loss = self._learner.update(batches, rate)
        self._version += 1
        self._smoothed = smoothed(before, self._learner.weights(), self._version, budget_used)
        snapshot = self.snapshot()
        if not all(np.isfinite(array).all() for array in snapshot.weights.values()):
            loss = np.nan  # the last step's own loss was taken before it
        figures = diagnose(self._learner, batches.each(lambda array: array[-1]))
        figures["gradient_norm"] = self._learner.gradient_norm
        figures |= {f"loss/{name}": value for name, value in self._learner.own_figures.items()}
        return Update(snapshot, loss, rate, time.perf_counter() - started, figures)

    def state(self) -> Arrays:
        policy = {SMOOTHED + name: array for name, array in (self._smoothed or {}).items()}
        return self._learner.state() | policy | {"version": np.array(self._version)}

    def restore(self, state: Arrays) -> None:
        rest = dict(state)
        self._version = int(rest.pop("version"))
        names = [name for name in state if name.startswith(SMOOTHED)]
        self._smoothed = {name.removeprefix(SMOOTHED): rest.pop(name) for name in names} or None
        self._learner.restore(rest)

    def _begin(self, learner: "Learner") -> None:
        self._learner = learner
        if self._first_weights is not None:
            learner.set_weights(self._first_weights)


def smoothed(
    before: Weights, latest: Weights, iteration: int, budget_used: float
) -> Weights | None:
    """The mean after this iteration, which counts from 1. None if it is just the latest weights.

    Steps are large in the first half of a run, so the weights wander around the best ones, and
    their running mean is a better policy than any one iteration's. Only evaluations and saved
    policies use it, so it changes nothing about what is learned.

    It spans about the last quarter of the iterations, and at most ten. It narrows as the learning
    rate falls, and from halfway it is no longer needed.
    """
    share = max(4 / (iteration + 3), _LEAST_SHARE, 2 * budget_used)
    if share >= 1:
        return None
    return {name: array + (1 - share) * (before[name] - array) for name, array in latest.items()}
