"""A controller is any object with `pick(state, rider)`. Built-in ones also pick for a batch."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.state import Controller, Rider, State

__all__ = ["BatchController", "Controller", "random_eligible"]


class BatchController(ABC):
    """A rule written once, on arrays with a row per building."""

    @abstractmethod
    def pick_batch(self, batch: Batch) -> NDArray[np.integer]:
        """A car for the next rider of each building."""

    def pick(self, state: State, rider: Rider) -> int:
        return int(self.pick_batch(state.as_batch(rider))[0])


def random_eligible(rng: np.random.Generator, eligible: NDArray[np.bool_]) -> NDArray[np.integer]:
    return np.asarray(np.where(eligible, rng.random(eligible.shape), -1).argmax(axis=1))
