"""What a batched controller is given: the present of each building, in arrays of its own."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.records import Array, Worlds
from simulator.worlds.decisions import Decisions, Sight
from utils.errors import InputError


class View(Decisions):
    """One decision in each building of a batch. Nothing that is done to it reaches the batch.

    Each array is copied when it is first read, so a controller may edit it, and finds its edits
    there until the decision is made. A copy of a view is a `Batch` to which no more riders come.
    """

    def __init__(self, batch: Decisions, sight: Sight | None = None) -> None:
        self.installation, self.__batch = batch.installation, batch
        self.sight = sight or batch.sight

    @property
    def _worlds(self) -> Worlds:  # type: ignore[override]
        """Asked for each time, since a batch replaces the arrays that it outgrows."""
        return self.__batch._worlds

    def snapshot(self, building: int | None = None) -> Batch:
        return Batch.around(self.installation, self._worlds, self.sight).snapshot(building)

    @cached_property
    def time_s(self) -> NDArray[np.float64]:
        return super().time_s

    @cached_property
    def origin(self) -> NDArray[np.int32]:
        return super().origin

    @cached_property
    def destination(self) -> NDArray[np.int32]:
        return super().destination

    @cached_property
    def eligible(self) -> NDArray[np.bool_]:
        return super().eligible

    @cached_property
    def assigned(self) -> NDArray[np.int32]:
        return super().assigned

    @cached_property
    def car(self) -> NDArray[np.int32]:
        return super().car

    @cached_property
    def moves(self) -> NDArray[np.bool_]:
        return super().moves

    @cached_property
    def next_floor(self) -> NDArray[np.int32]:
        return super().next_floor

    def offers(self) -> Array:
        return self._offers

    @cached_property
    def _offers(self) -> Array:
        return super().offers()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a controller cannot move the buildings on: step `copy.copy(batch)`")

    assign = step = restart = stop = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Batch,), self.snapshot().__getstate__()
