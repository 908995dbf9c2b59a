"""The role that makes experience."""

import time

import jax
import numpy as np

from controllers.protocol import random_eligible
from controllers.rl import RLAssigner
from simulator.batch import Batch
from simulator.installation import install
from simulator.scenario import Scenario
from training.messages import Collection, Experience, Snapshot
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator

_RANDOM_START = 4  # decisions; without them, twins would stay the same building

# XLA converts with the processor's own instructions, several times as fast as NumPy.
_to_half = jax.jit(lambda rows: rows.astype(np.float16))


class Simulator:
    """Plays a batch of episodes per request. It keeps nothing between them, so a request that is
    repeated gives the same answer."""

    def __init__(
        self, scenario: Scenario, hparams: HyperParams, sets_of_twins: int, index: int
    ) -> None:
        self._scenario, self._hparams, self._index = scenario, hparams, index
        self._sets_of_twins = sets_of_twins
        self._assigner = RLAssigner(hparams, epsilon=hparams.epsilon)

    def collect(self, snapshot: Snapshot, request: int) -> Collection:
        started, keys = time.perf_counter(), (self._hparams.seed, self._index, request)
        self._assigner.agent.set_weights(snapshot.weights)
        self._assigner.rng = generator(Stream.EXPLORATION, *keys)
        episodes = self._play(self._new_batch(generator(Stream.TRAINING, *keys)))
        return Collection(episodes, snapshot.version, time.perf_counter() - started)

    def _play(self, batch: Batch) -> list[Experience]:
        hparams, assigner = self._hparams, self._assigner
        length, size = hparams.episode_riders, batch.installation.layout.size
        fvs = np.empty((length + 1, len(batch), size), np.float16)
        actions = np.empty((length, len(batch)), np.int8)
        rewards = np.empty((length, len(batch)), np.float32)
        ends = np.full(self._sets_of_twins, length)
        for step in range(length + 1):
            rows = batch.features()
            fvs[step] = _to_half(rows)
            # Plans cost more as queues grow, and a jammed building has little left to teach.
            if batch.assigned.max() > hparams.queue_limit:
                jammed = batch.assigned.reshape(len(ends), -1).max(axis=1) > hparams.queue_limit
                ends[jammed] = np.minimum(ends[jammed], step)
                batch.stop(jammed.repeat(hparams.twins))
            if step == ends.max():
                break
            if step < _RANDOM_START:
                actions[step] = random_eligible(assigner.rng, batch.eligible)
            else:
                actions[step] = assigner.choose(rows, batch.eligible)
            rewards[step] = batch.step(actions[step])
        twins = [slice(i * hparams.twins, (i + 1) * hparams.twins) for i in range(len(ends))]
        return [
            Experience(fvs[: end + 1, t].copy(), actions[:end, t].copy(), rewards[:end, t].copy())
            for end, t in zip(ends, twins, strict=True)
        ]

    def _new_batch(self, rng: np.random.Generator) -> Batch:
        riders = self._hparams.episode_riders + 1
        windows = [self._scenario.source.window(rng, riders) for _ in range(self._sets_of_twins)]
        arrivals = [window for window in windows for _ in range(self._hparams.twins)]
        return Batch(install(self._scenario), arrivals)
