"""What a batched controller sees: the present of each building, in arrays of its own."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.records import Array, World
from simulator.stepping.button_batch import ButtonBatch
from utils.errors import InputError


class View(Batch):
    """One decision in each building of a batch. Nothing that is done to it reaches the batch.

    Each array is copied when it is first read, so a controller may edit it, and finds its edits
    there until the decision is made. A copy of a view is a `Batch` to which no more riders come.
    """

    def __init__(self, batch: Batch) -> None:
        self.installation = batch.installation
        self.__batch = batch

    def __len__(self) -> int:
        return len(self.__batch)

    @property
    def active(self) -> NDArray[np.bool_]:
        return self.__batch.active

    @cached_property
    def time_s(self) -> NDArray[np.float64]:
        return self.__batch.time_s

    @cached_property
    def origin(self) -> NDArray[np.int32]:
        return self.__batch.origin

    @cached_property
    def destination(self) -> NDArray[np.int32]:
        return self.__batch.destination

    @cached_property
    def eligible(self) -> NDArray[np.bool_]:
        return self.__batch.eligible

    @cached_property
    def assigned(self) -> NDArray[np.int32]:
        return self.__batch.assigned

    def call(self) -> Array:
        return self._with_buttons().call()

    def calls(self) -> Array:
        return self._with_buttons().calls()

    def cars(self) -> Array:
        return self._with_buttons().cars()

    def _with_buttons(self) -> ButtonBatch:
        if not isinstance(self.__batch, ButtonBatch):
            raise InputError('this controller needs calls = "buttons"')
        return self.__batch

    @property
    def world(self) -> World:  # type: ignore[override]
        return self.present().world

    def positions_m(self) -> NDArray[np.float64]:
        return self.__batch.positions_m()

    def stops(self, building: int, car: int) -> NDArray[np.int64]:
        return self.__batch.stops(building, car)

    def offers(self) -> Array:
        return self._offers

    def features(self) -> NDArray[np.float32]:
        return self.__batch.features()

    def relative_features(self) -> NDArray[np.float32]:
        return self.__batch.relative_features()

    def assigned_riders(self, building: int) -> Array:
        if isinstance(self.__batch, ButtonBatch):  # who really waits is hidden
            return self.snapshot(building).assigned_riders(0)
        return self.__batch.assigned_riders(building)

    def snapshot(self, building: int) -> Batch:
        return self.__batch.snapshot(building)

    def present(self) -> Batch:
        return self.__batch.present()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a controller cannot move the buildings on: step `copy.copy(batch)`")

    assign = step = restart = stop = _refuse

    @cached_property
    def _offers(self) -> Array:
        return self.__batch.offers()

    def __reduce__(self) -> tuple[Any, ...]:
        present = self.present()
        return object.__new__, (type(present),), present.__getstate__()
