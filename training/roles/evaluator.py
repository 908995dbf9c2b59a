"""The role that scores weights while training goes on."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from controllers.catalogue.windows import longest_window
from controllers.heuristics import ETD
from controllers.observations import control_for
from controllers.parts.spec import AgentSpec
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.kernel.decision import Control
from simulator.mixes.mix import Mix, scenario_of
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.tables.installation import Installation, install
from simulator.traffic import Arrivals
from training.roles.batches import Batches
from training.roles.messages import Score, Snapshot
from utils.settings.seeds import Stream, generator

_BUILDINGS = 256  # at once

Choose = Callable[[list[Batch], Batches], NDArray[np.integer]]


class Evaluator:
    """Its riders are the same at every evaluation and for every training seed. The parts of a mix
    take turns, and random buildings are new for each episode."""

    def __init__(
        self, scenario: Scenario | Mix, agent: AgentSpec, episodes: int, riders: int
    ) -> None:
        from controllers.neural.acting import QFunction

        rng, parts = generator(Stream.EVALUATION, 0), Mix.of(scenario).parts
        self._arrivals: dict[Installation, list[Arrivals]] = {}
        for episode in range(max(episodes, len(parts))):
            drawn = scenario_of(parts[episode % len(parts)], rng)
            window = drawn.source.window(rng, longest_window(drawn, riders))
            self._arrivals.setdefault(install(drawn), []).append(window)
        self._q = QFunction(agent)
        self._etd = self._figures(
            lambda each, _: np.concatenate([*map(ETD().pick_batch, each)]), Control.ASSIGN
        )

    def evaluate(self, snapshot: Snapshot) -> Score:
        started = time.perf_counter()
        self._q.set_weights(snapshot.policy)
        own = self._figures(
            lambda _, batches: self._q.greedy(batches.rows()), control_for(self._q.hparams)
        )
        reward, _, wait_s, time_s = own.mean(axis=0).tolist()
        etd_reward, _, _, etd_time_s = self._etd.mean(axis=0).tolist()
        counts = np.array([len(episodes) for episodes in self._arrivals.values()])
        costs, etds = (np.add.reduceat(x[:, 1], counts.cumsum() - counts) for x in (own, self._etd))
        gains = np.divide(etds - costs, abs(etds), out=np.zeros(len(counts)), where=etds != 0)
        return Score(
            version=snapshot.version,
            mean_reward=reward,
            mean_wait_s=wait_s,
            mean_time_to_destination_s=time_s,
            etd_mean_reward=etd_reward,
            etd_mean_time_to_destination_s=etd_time_s,
            gain_over_etd=float(np.average(gains, weights=counts)),
            busy_s=time.perf_counter() - started,
        )

    def _figures(self, choose: Choose, control: Control) -> NDArray[np.float64]:
        """Per episode: the agent's reward, the cost, the wait and the time to destination."""
        figures: list[list[float]] = []
        waiting: list[Batch] = []
        for installation, arrivals in self._arrivals.items():
            for start in range(0, len(arrivals), _BUILDINGS):
                waiting.append(
                    Batch(installation, arrivals[start : start + _BUILDINGS], control=control)
                )
                if sum(map(len, waiting)) >= _BUILDINGS:
                    figures, waiting = figures + self._play(choose, waiting), []
        return np.array(figures + (self._play(choose, waiting) if waiting else []))

    def _play(self, choose: Choose, each: list[Batch]) -> list[list[float]]:
        batches = Batches(each, self._q.observer, self._q.hparams)
        earned = np.zeros(len(batches.units))
        while batches.active().any():
            cars = choose(each, batches)
            if self._q.hparams.own_reward:
                earned += batches.own_rewards(cars)
            batches.assign(cars)
        for batch in each:
            batch.finish()
        episodes = (Episode.of(batch, place) for batch in each for place in range(len(batch)))
        figures = []
        for total, s in zip(earned, map(measure, episodes), strict=True):
            reward = total / s.riders if self._q.hparams.own_reward else -s.mean_cost
            figures.append([reward, s.mean_cost, s.mean_wait_s, s.mean_time_to_destination_s])
        return figures
