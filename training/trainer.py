"""The role that updates the agent."""

import time

from controllers.agents import DQNPureJax
from controllers.transitions import Transitions
from training.messages import Snapshot, Update
from utils.hyper_params import HyperParams


class Trainer:
    def __init__(self, hparams: HyperParams) -> None:
        self._agent = DQNPureJax(hparams)
        self._version = 0

    def snapshot(self) -> Snapshot:
        return Snapshot(self._version, self._agent.weights())

    def train(self, batches: Transitions, budget_used: float) -> Update:
        started, hparams = time.perf_counter(), self._agent.hparams
        rate = hparams.learning_rate * (1 - budget_used * (1 - hparams.final_learning_rate_share))
        loss = self._agent.update(batches, rate)
        self._version += 1
        return Update(self.snapshot(), loss, rate, time.perf_counter() - started)
