"""A controller is any object with `pick(state, rider)`. Built-in ones also pick for a batch."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.records import NONE
from simulator.state import Call, Controller, Rider, State
from simulator.worlds.decisions import Decisions

__all__ = ["BatchController", "Controller", "explore", "random_eligible"]


class BatchController(ABC):
    """A rule written once, on arrays with a row per building."""

    @abstractmethod
    def pick_batch(self, batch: Decisions) -> NDArray[np.integer]:
        """A car for the next rider or call of each building. For a call, -1 is no car for now."""

    def pick(self, state: State, rider: Rider | Call) -> int | None:
        car = int(self.pick_batch(state.as_batch(rider))[0])
        return None if car == NONE and isinstance(rider, Call) else car


def random_eligible(rng: np.random.Generator, eligible: NDArray[np.bool_]) -> NDArray[np.integer]:
    return np.asarray(np.where(eligible, rng.random(eligible.shape), -1).argmax(axis=1))


def explore(
    rng: np.random.Generator, cars: NDArray[np.integer], eligible: NDArray[np.bool_], epsilon: Any
) -> NDArray[np.integer]:
    """Replace a share `epsilon` of the choices by random eligible cars."""
    explores = rng.random(len(cars)) < epsilon
    return np.where(explores, random_eligible(rng, eligible), cars) if explores.any() else cars


def least(batch: Decisions, *keys: NDArray[Any]) -> NDArray[np.integer]:
    """The eligible car that is least by the first key, then by the next."""
    return np.lexsort((*keys[::-1], ~batch.eligible))[:, 0]
