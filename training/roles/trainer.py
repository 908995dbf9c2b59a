"""The role that updates the agent, alone or as one of several learners."""

import socket
import time

import jax
import numpy as np

from controllers.neural.diagnostics import diagnose
from controllers.neural.learning import Learner
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Weights
from controllers.transitions import Transitions
from training.roles.messages import Snapshot, Update
from training.roles.smoothing import SMOOTHED, smoothed
from utils.storage.archives import Arrays


class Trainer:
    """One of several does nothing until it has joined the others."""

    def __init__(
        self, agent: AgentSpec, first_weights: Weights | None = None, rank: int = 0, count: int = 1
    ) -> None:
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
        from controllers.neural.learning_together import (  # one learner needs none of it
            GroupLearner,
            join,
        )

        join(coordinator, host, self._rank, self._count)
        self._begin(GroupLearner(self._agent))

    def device(self) -> str:
        return str(jax.local_devices()[0].device_kind)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._version, self._learner.weights(), self._smoothed)

    def train(self, budget_used: float, *parts: Transitions) -> Update:
        """Each part is from one shard, and has some decisions of every batch."""
        started, hparams = time.perf_counter(), self._learner.hparams
        batches = parts[0]
        if len(parts) > 1:
            batches = Transitions(
                *(np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
            )
        rate = hparams.learning_rate * (1 - budget_used * (1 - hparams.final_learning_rate_share))
        before = self.snapshot().policy
        loss = self._learner.update(batches, rate)
        self._version += 1
        self._smoothed = smoothed(before, self._learner.weights(), self._version, budget_used)
        snapshot = self.snapshot()
        if not all(np.isfinite(array).all() for array in snapshot.weights.values()):
            loss = np.nan  # the last step's own loss was taken before it
        figures = diagnose(self._learner, Transitions(*(array[-1] for array in batches)))
        figures["gradient_norm"] = self._learner.gradient_norm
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

    def _begin(self, learner: Learner) -> None:
        self._learner = learner
        if self._first_weights is not None:
            learner.set_weights(self._first_weights)
