"""A controller is any object with `pick(state, rider)`, or one with `drive(state, car)`. Built-in
ones decide for a whole batch."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.decision import Control
from simulator.kernel.records import NONE
from simulator.state import Call, Controller, Driver, Rider, State
from simulator.stepping.questions import control_of
from simulator.worlds.decisions import Decisions

__all__ = ["BatchController", "Controller", "Driver", "explore", "random_eligible"]


class BatchController:
    """A rule written once, on arrays with a row per building. A subclass has `pick_batch`, or else
    `drive_batch`."""

    def __new__(cls, *_: Any, **__: Any) -> Self:
        if cls.pick_batch is BatchController.pick_batch and control_of(cls) != Control.DRIVE:
            raise TypeError(f"{cls.__name__} has neither pick_batch nor drive_batch")
        return super().__new__(cls)

    def pick_batch(self, batch: Decisions) -> NDArray[np.integer]:
        """A car for the next rider or call of each building. For a call, -1 is no car for now."""
        raise NotImplementedError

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
