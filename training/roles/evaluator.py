"""The role that scores weights while training goes on."""

import time

import numpy as np

from controllers.acting import QFunction
from controllers.heuristics import ETD
from controllers.protocol import Controller
from controllers.rl import RLAssigner
from controllers.spec import AgentSpec
from evaluation.playing import play
from simulator.installation import install
from simulator.scenario import Scenario
from simulator.statistics import measure
from training.roles.messages import Score, Snapshot
from utils.seeds import Stream, generator

_RIDERS = 1000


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
        cost, wait_s, time_s = self._means(self._assigner)
        etd_cost, _, etd_time_s = self._etd
        return Score(
            version=snapshot.version,
            mean_reward=-cost,
            mean_wait_s=wait_s,
            mean_time_to_destination_s=time_s,
            etd_mean_reward=-etd_cost,
            etd_mean_time_to_destination_s=etd_time_s,
            gain_over_etd=1 - cost / etd_cost if etd_cost else 0.0,
            busy_s=time.perf_counter() - started,
        )

    def _means(self, controller: Controller) -> list[float]:
        episodes = play("under evaluation", lambda: controller, self._installation, self._arrivals)
        figures = [
            (s.mean_cost, s.mean_wait_s, s.mean_time_to_destination_s)
            for s in map(measure, episodes)
        ]
        return list(np.mean(figures, axis=0).tolist())
