"""The role that scores weights while training goes on."""

import time

import numpy as np

from controllers.acting import QFunction
from controllers.heuristics import ETD
from controllers.protocol import BatchController
from controllers.rl import RLAssigner
from controllers.spec import AgentSpec
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.installation import install
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.traffic import Arrivals
from simulator.view import View
from training.roles.messages import Score, Snapshot
from utils.seeds import Stream, generator

_RIDERS = 1000
_BUILDINGS = 256  # at once


class Evaluator:
    """Its riders are the same at every evaluation and for every training seed."""

    def __init__(self, scenario: Scenario, agent: AgentSpec, episodes: int) -> None:
        rng = generator(Stream.EVALUATION, 0)
        self._arrivals = [scenario.source.window(rng, _RIDERS) for _ in range(episodes)]
        self._installation = install(scenario)
        self._assigner = RLAssigner(agent.hparams, QFunction(agent))
        self._etd = self._means(ETD())

    def evaluate(self, snapshot: Snapshot) -> Score:
        started = time.perf_counter()
        self._assigner.agent.set_weights(snapshot.weights)
        reward, cost, wait_s, time_s = self._means(self._assigner)
        etd_reward, etd_cost, _, etd_time_s = self._etd
        return Score(
            version=snapshot.version,
            mean_reward=reward,
            mean_wait_s=wait_s,
            mean_time_to_destination_s=time_s,
            etd_mean_reward=etd_reward,
            etd_mean_time_to_destination_s=etd_time_s,
            gain_over_etd=1 - cost / etd_cost if etd_cost else 0.0,
            busy_s=time.perf_counter() - started,
        )

    def _means(self, controller: BatchController) -> list[float]:
        """Of the agent's reward, the scenario's cost, the wait and the time to destination."""
        figures = [
            figure
            for start in range(0, len(self._arrivals), _BUILDINGS)
            for figure in self._play(controller, self._arrivals[start : start + _BUILDINGS])
        ]
        return list(np.mean(figures, axis=0).tolist())

    def _play(self, controller: BatchController, arrivals: list[Arrivals]) -> list[list[float]]:
        batch, agent = Batch(self._installation, arrivals), self._assigner.agent
        earned = np.zeros(len(batch))
        for _ in range(_RIDERS):
            earned += agent.observer.step(batch, controller.pick_batch(View(batch)))
        figures = []
        for building, total in enumerate(earned):
            s = measure(Episode.of(batch, building))
            reward = total / _RIDERS if agent.hparams.own_reward else -s.mean_cost
            figures.append([reward, s.mean_cost, s.mean_wait_s, s.mean_time_to_destination_s])
        return figures
