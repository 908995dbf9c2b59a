"""The role that makes experience."""

import time
from functools import cached_property
from typing import Any

import numpy as np

from controllers.observations import control_for
from controllers.parts.spec import AgentSpec
from simulator.batch import Batch
from simulator.mixes.mix import Mix
from simulator.scenario import Scenario
from simulator.stepping.own_riders import window_of_calls
from simulator.tables.installation import install
from simulator.worlds.meter import IMAGINED
from training.roles.batches import Batches
from training.roles.messages import Experience, Report, Snapshot
from training.roles.returns import centred, credited, played
from training.roles.samples import Prefer, play_sampled
from utils.settings.seeds import Stream, generator


class Simulator:
    """Plays a batch of episodes per request. It keeps nothing between requests, so it needs no
    checkpoint, and a replacement takes over at once."""

    def __init__(
        self, scenario: Scenario | Mix, agent: AgentSpec, sets_of_twins: int, index: int
    ) -> None:
        self._scenario, self._agent, self._hparams = scenario, agent, agent.hparams
        self._observer, self._sets_of_twins, self._index = agent.observer(), sets_of_twins, index

    def collect(self, snapshot: Snapshot, request: int) -> tuple[Report, list[Experience]]:
        self._q.set_weights(snapshot.weights)
        return self.collect_with(self._q.preferences, snapshot.version, request)

    def collect_with(
        self, prefer: Prefer, version: int, request: int
    ) -> tuple[Report, list[Experience]]:
        """`prefer` may run the network elsewhere, as central inference does."""
        started, keys = time.perf_counter(), (self._hparams.seed, self._index, request)
        each, imagined = self._new_batches(generator(Stream.TRAINING, *keys)), IMAGINED.riders
        batches = Batches(each, self._observer, self._hparams)
        rng = generator(Stream.EXPLORATION, *keys)
        episodes = play_sampled(batches, self._agent, prefer, rng)
        sums = played(episodes, self._hparams.gamma, self._hparams.episode_riders)
        if self._hparams.any_building or self._hparams.drives:
            episodes = self._with_less_luck(episodes, each)
            sums = sums._replace(returns=played(episodes, self._hparams.gamma).returns)
        riders = sum(batch.riders_met for batch in each) + IMAGINED.riders - imagined
        return Report(time.perf_counter() - started, len(episodes), version, sums, riders), episodes

    def _with_less_luck(self, episodes: list[Experience], batches: list[Batch]) -> list[Experience]:
        hparams = self._hparams
        if hparams.any_building:
            return [centred(episode, hparams.reward_centre or 0) for episode in episodes]
        credit = hparams.arrival_credit * hparams.scale
        pairs = zip(episodes, batches[0].worlds.arrivals["arrival_s"], strict=True)
        return [
            credited(episode, arrivals_s, credit, hparams.gamma) for episode, arrivals_s in pairs
        ]

    @cached_property
    def _q(self) -> Any:
        """With central inference, JAX is never loaded."""
        import jax

        from controllers.neural.acting import QFunction

        # Each step waits for its choices, so handing the network to another thread only costs time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        return QFunction(self._agent)

    def _new_batches(self, rng: np.random.Generator) -> list[Batch]:
        """In a mix, each set of twins has a building of its own."""
        source, sets = self._scenario, self._sets_of_twins
        if isinstance(source, Mix):
            return [self._new_batch(source.draw(rng), 1, rng) for _ in range(sets)]
        return [self._new_batch(source, sets, rng)]

    def _new_batch(self, scenario: Scenario, sets: int, rng: np.random.Generator) -> Batch:
        riders = self._hparams.episode_riders + 1
        windows = [window_of_calls(scenario.source, rng, riders) for _ in range(sets)]
        arrivals = [window for window in windows for _ in range(self._hparams.twins)]
        return Batch(install(scenario), arrivals, sampling=True, control=control_for(self._hparams))
