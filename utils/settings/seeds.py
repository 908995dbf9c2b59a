"""Separate random streams, so that no seed of one purpose can meet the riders of another."""

from enum import IntEnum
from typing import Annotated

import numpy as np

from utils.settings.schema import Between

MAX_SEED = 2**63 - 1
Seed = Annotated[int, Between(0, MAX_SEED)]


class Stream(IntEnum):
    TEST = 0  # the riders of comparisons
    TRAINING = 1
    EVALUATION = 2
    TUNING = 3
    EXPLORATION = 4
    REPLAY = 5
    WEIGHTS = 6
    CONTROLLER = 7
    IMAGINED = 8  # the riders that a look-ahead makes up
    BUILDINGS = 9  # random buildings to test on
    RECORDING = 10  # the random choices of a race
    SHARDS = 11  # how much of a batch each shard of the replay buffer gives
    OWN_LOOP = 12  # the riders of an Evolver that is not told to meet those of a race
    BENCHMARK = 13  # the test riders and test buildings of its tasks, and nothing else
    SEARCH = 14  # the values of a random search


def generator(stream: Stream, seed: int | None, *keys: int) -> np.random.Generator:
    """The generator for `keys` (an episode, an iteration) of a stream. No seed gives a new one."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *keys)))
