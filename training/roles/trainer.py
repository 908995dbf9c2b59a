"""The role that updates the agent."""

import time

import numpy as np

from controllers.diagnostics import diagnose
from controllers.learning import Learner
from controllers.policy_files import Weights
from controllers.spec import AgentSpec
from controllers.transitions import Transitions
from training.roles.messages import Snapshot, Update
from utils.archives import Arrays


class Trainer:
    def __init__(self, agent: AgentSpec, first_weights: Weights | None = None) -> None:
        self._learner = Learner(agent)
        if first_weights is not None:
            self._learner.set_weights(first_weights)
        self._version = 0

    def snapshot(self) -> Snapshot:
        return Snapshot(self._version, self._learner.weights())

    def train(self, batches: Transitions, budget_used: float) -> Update:
        started, hparams = time.perf_counter(), self._learner.hparams
        rate = hparams.learning_rate * (1 - budget_used * (1 - hparams.final_learning_rate_share))
        loss = self._learner.update(batches, rate)
        self._version += 1
        snapshot = self.snapshot()
        if not all(np.isfinite(array).all() for array in snapshot.weights.values()):
            loss = np.nan  # the last step's own loss was taken before it
        figures = diagnose(self._learner, Transitions(*(array[-1] for array in batches)))
        figures["gradient_norm"] = self._learner.gradient_norm
        return Update(snapshot, loss, rate, time.perf_counter() - started, figures)

    def state(self) -> Arrays:
        return self._learner.state() | {"version": np.array(self._version)}

    def restore(self, state: Arrays) -> None:
        self._version = int(state["version"])
        self._learner.restore({name: array for name, array in state.items() if name != "version"})
