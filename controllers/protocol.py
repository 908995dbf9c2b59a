"""A controller is any object with `pick(state, rider)`. Built-in ones also pick for a batch."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.state import Controller, Rider, State

__all__ = ["BatchController", "Controller", "explore", "random_eligible"]


class BatchController(ABC):
    """A rule written once, on arrays with a row per building."""

    @abstractmethod
    def pick_batch(self, batch: Batch) -> NDArray[np.integer]:
        """A car for the next rider of each building."""

    def pick(self, state: State, rider: Rider) -> int:
        return int(self.pick_batch(state.as_batch(rider))[0])


def random_eligible(rng: np.random.Generator, eligible: NDArray[np.bool_]) -> NDArray[np.integer]:
    return np.asarray(np.where(eligible, rng.random(eligible.shape), -1).argmax(axis=1))


def explore(
    rng: np.random.Generator, cars: NDArray[np.integer], eligible: NDArray[np.bool_], epsilon: float
) -> NDArray[np.integer]:
    """Replace a share `epsilon` of the choices by random eligible cars."""
    explores = rng.random(len(cars)) < epsilon
    return np.where(explores, random_eligible(rng, eligible), cars) if explores.any() else cars
