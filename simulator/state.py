"""What a controller sees: the rider, and a snapshot of the building from before the choice."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.building import Building
from simulator.kernel import group
from simulator.kernel.records import ABOARD, DOWN, NONE, UP
from simulator.scenario import Scenario
from simulator.stepping.button_batch import ButtonBatch
from simulator.stepping.view import View
from utils.errors import InputError
from utils.storage.files import StrPath


class Rider(NamedTuple):
    origin: int
    destination: int
    arrival_s: float


class Call(NamedTuple):
    """A lit button. Under buttons it stands where a `Rider` does."""

    origin: int
    destination: None
    arrival_s: float  # when it was lit
    direction: int
    car: int | None  # that has it now
    cars: tuple[int, ...]  # that can answer it


class Controller(Protocol):
    def pick(self, state: "State", rider: Any) -> int | None:
        """The number of the car that is to take this `Rider` or `Call`, counted from 0. For a
        call, None means no car for now."""


@dataclass(frozen=True, eq=False)
class State:
    """Floors have the scenario's numbers. Nothing is worked out until it is asked for."""

    time_s: float
    rider: Rider | Call
    _alone: Batch = field(repr=False)
    _trip: tuple[Any, ...] = field(repr=False)  # of the rider in `_alone`

    def __post_init__(self) -> None:
        if _trip(self.rider) != self._trip:  # as after `dataclasses.replace(state, rider=other)`
            object.__setattr__(self, "_alone", _with_other_rider(self._alone, self.rider))
            object.__setattr__(self, "_trip", _trip(self.rider))

    @classmethod
    def of(cls, batch: Batch, building: int) -> "State":
        return cls.alone(batch.snapshot(building))

    @classmethod
    def at_rest(cls, batch: ButtonBatch, building: int) -> "State":
        """At an episode's end, when there is no call. Its `rider` has no direction."""
        return cls._at_call(batch.snapshot(building))

    @classmethod
    def _at_call(cls, snapshot: ButtonBatch) -> "State":
        call = _call(snapshot, snapshot.call()[0])
        return cls(float(snapshot.time_s[0]), call, snapshot, _trip(call))

    @classmethod
    def alone(cls, snapshot: Batch) -> "State":
        """From a batch of one, whose last rider is the one to assign."""
        if not snapshot.active[0]:
            raise InputError("this building has no rider left to assign")
        if isinstance(snapshot, ButtonBatch):
            return cls._at_call(snapshot)
        rider = _rider(snapshot, -1)
        return cls(rider.arrival_s, rider, snapshot, rider[:2])

    @property
    def building(self) -> Building:
        return self._alone.installation.building

    @property
    def levels_m(self) -> dict[int, float]:
        """Each floor's height above the lowest, by its number."""
        return dict(enumerate(self.building.levels_m, start=self.building.lowest_floor))

    @cached_property
    def cars(self) -> tuple["Car", ...]:
        records = self._alone.world.cars[0]
        floors = records["floor"] + self.building.lowest_floor
        columns = (records[name].tolist() for name in ("direction", "load", "capacity"))
        rows = zip(floors.tolist(), self._alone.positions_m()[0].tolist(), *columns, strict=True)
        return tuple(Car(*row, self._alone, index) for index, row in enumerate(rows))  # type: ignore[call-arg]

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The lit buttons, from the oldest. There are none under destination calls."""
        if not isinstance(self._alone, ButtonBatch):
            return ()
        return tuple(_call(self._alone, c) for c in self._alone.calls()[0] if c["direction"])

    @property
    def eligible(self) -> NDArray[np.bool_]:
        """Per car, whether it is in service, and serves both of the rider's floors."""
        return _read_only(self._alone.eligible[0])

    @property
    def marginal_cost(self) -> NDArray[np.float64]:
        """Per car, what this rider would add to the cost of its plan. Infinite if not eligible."""
        return _read_only(self._offers["marginal_cost"])

    @property
    def pickup_s(self) -> NDArray[np.float64]:
        """Per car, the time at which this rider's wait would end. Infinite if not eligible."""
        return _read_only(self._offers["pickup_s"])

    @property
    def added_free_s(self) -> NDArray[np.float64]:
        """Per car, how much later it would be free."""
        return _read_only(self._offers["added_free_s"])

    @property
    def added_return_s(self) -> NDArray[np.float64]:
        """Per car, how much later it would be free and back at the lobby."""
        return _read_only(self._offers["added_return_s"])

    @property
    def added_stops(self) -> NDArray[np.int64]:
        return _read_only(self._offers["added_stops"])

    def imagine(self, scenario: Scenario | StrPath, seed: int) -> Any:
        """An `Evolver` that goes on from here: first this rider, and then new ones."""
        from simulator.evolver import Evolver  # which imports this module

        return Evolver.imagined(self._alone, scenario, seed)

    def as_batch(self, rider: Rider | Call) -> View:
        """A view of this building as a batch of one, with `rider` arriving now."""
        same_trip = _trip(rider) == self._trip
        return View(self._alone if same_trip else _with_other_rider(self._alone, rider))

    @cached_property
    def _offers(self) -> NDArray[Any]:
        return np.asarray(self._alone.offers()[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self.time_s, self.rider, self._alone, self._trip)


@dataclass(frozen=True)
class Car:
    floor: int  # the last one that it stood at
    position_m: float  # above the lowest floor
    direction: int  # -1, 0 or 1
    load: int
    capacity: int
    _alone: Batch = field(repr=False, compare=False)
    _index: int = field(repr=False)

    @cached_property
    def riders(self) -> tuple[Rider, ...]:
        """Everyone assigned and not yet delivered: first the `load` aboard, then those who wait.

        Under buttons those who wait belong to no car."""
        world, has_buttons = self._alone.world, isinstance(self._alone, ButtonBatch)
        firsts, behind = world.lines["first"][0, self._index], world.riders["behind"][0].tolist()
        riders = []
        for index in firsts.T[[ABOARD] if has_buttons else [ABOARD, UP, DOWN]].ravel().tolist():
            while index != NONE:
                riders.append(_rider(self._alone, index))
                index = behind[index]
        return tuple(riders)

    @cached_property
    def stops(self) -> tuple[int, ...]:
        """The floors at which it will open its doors, in order, if it gets no more riders."""
        floors = self._alone.stops(0, self._index)
        return tuple((floors + self._alone.installation.building.lowest_floor).tolist())


def _trip(rider: Rider | Call) -> tuple[Any, ...]:
    return tuple(rider) if isinstance(rider, Call) else rider[:2]


def _with_other_rider(alone: Batch, rider: Rider | Call) -> Batch:
    """A copy in which another rider arrives. The trip must be one that a car can make."""
    if isinstance(alone, ButtonBatch) or isinstance(rider, Call):
        raise InputError(f"under buttons a state is of one call, state.rider, and not of {rider}")
    building, other = alone.installation.building, alone.snapshot(0)
    newcomer = other.world.riders[0, -1]
    for role, floor in zip(("origin", "destination"), rider[:2], strict=True):
        is_whole = not isinstance(floor, str) and float(floor).is_integer()
        newcomer[role] = building.index(int(floor) if is_whole else floor, f"the rider's {role}")
    if newcomer["origin"] == newcomer["destination"]:
        raise InputError(f"{rider} goes nowhere")
    group.start(other.world, np.arange(1))
    if not other.eligible.any():
        raise InputError(f"no car serves both floors of {rider} now")
    other.world.groups["recent"] = alone.world.groups["recent"]
    return other


def _rider(alone: Batch, index: int) -> Rider:
    record, lowest = alone.world.riders[0, index], alone.installation.building.lowest_floor
    origin, destination = int(record["origin"]), int(record["destination"])
    return Rider(origin + lowest, destination + lowest, float(record["arrival_s"]))


def _call(alone: ButtonBatch, record: Any) -> Call:
    arrival_s, origin, direction, car, button = record.item()
    floor = origin + alone.installation.building.lowest_floor
    cars = tuple(
        np.flatnonzero(alone.halls.sets[button] & alone.world.cars["in_service"][0]).tolist()
    )
    return Call(floor, None, arrival_s, direction, None if car == NONE else car, cars)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    copy = values.copy()
    copy.flags.writeable = False
    return copy
