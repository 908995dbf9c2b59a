"""What the roles send one another. Reading a message needs no JAX."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.policy_files import Weights


class Snapshot(NamedTuple):
    version: int  # the number of iterations that made these weights
    weights: Weights


class Experience(NamedTuple):
    """One episode's riders, as met by a set of twin buildings."""

    fvs: NDArray[np.float16]  # [decision + 1, twin, feature]; the last is there to bootstrap from
    actions: NDArray[np.int8]  # [decision, twin]
    rewards: NDArray[np.float32]  # [decision, twin]


class Collection(NamedTuple):
    episodes: list[Experience]
    version: int  # of the weights that played them
    busy_s: float


class Receipt(NamedTuple):
    """The replay buffer's account of one round of collections."""

    timesteps: int  # decisions ever stored
    held: int  # decisions there now
    version: int  # the oldest among them
    simulator_busy_s: float  # the longest among them


class Update(NamedTuple):
    snapshot: Snapshot
    loss: float
    learning_rate: float
    busy_s: float


class Score(NamedTuple):
    version: int
    mean_reward: float  # per rider
    mean_wait_s: float
    mean_time_to_destination_s: float
    etd_mean_reward: float
    etd_mean_time_to_destination_s: float
    gain_over_etd: float  # the share of ETD's cost that is saved
