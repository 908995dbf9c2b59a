"""What a controller sees: what it is to decide, and a snapshot of the building from before that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.building import Building
from simulator.kernel import stepping
from simulator.kernel.decision import Decision, Move
from simulator.kernel.records import ABOARD, DOWN, NOBODY, NONE, UP
from simulator.scenario import Scenario
from simulator.stepping.view import View
from utils.errors import InputError
from utils.storage.files import StrPath

__all__ = ["Call", "Car", "Controller", "Driver", "Move", "Rider", "State"]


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


class Driver(Protocol):
    def drive(self, state: "State", car: int) -> Move | int:
        """What this car is to do at `state.next_floor`, among `state.moves`."""


@dataclass(frozen=True, eq=False)
class State:
    """Floors have the scenario's numbers. Nothing is worked out until it is asked for.

    `simulator.evolver.state_of` makes one.
    """

    time_s: float
    rider: Any  # a `Rider` or a `Call`, or None if the decision is of a car
    _alone: Batch = field(repr=False)  # a snapshot
    _trip: tuple[Any, ...] = field(repr=False)  # of the rider in `_alone`
    _imagine: Callable[[Batch, Scenario | StrPath, int], Any] = field(repr=False)

    def __post_init__(self) -> None:
        if _trip(self.rider) != self._trip:  # as after `dataclasses.replace(state, rider=other)`
            object.__setattr__(self, "_alone", _with_other_rider(self._alone, self.rider))
            object.__setattr__(self, "_trip", _trip(self.rider))

    @classmethod
    def around(cls, snapshot: Batch, imagine: Callable[..., Any]) -> "State":
        """Where no call is left to offer, its `rider` is a call with no direction."""
        status = snapshot.worlds.status[0]
        rider: Rider | Call | None
        if status["decision"] == Decision.RIDER.value:
            rider = _rider(snapshot, status["subject"])
        elif status["decision"] == Decision.PARK.value or status["is_driven"]:
            rider = None
        elif Decision.CALL in snapshot.installation.decisions:
            rider = _call(snapshot, snapshot.call()[0])
        else:
            raise InputError("this building has no rider left to assign")
        return cls(float(status["now_s"]), rider, snapshot, _trip(rider), imagine)

    @property
    def building(self) -> Building:
        return self._alone.installation.building

    @property
    def levels_m(self) -> dict[int, float]:
        """Each floor's height above the lowest, by its number."""
        return dict(enumerate(self.building.levels_m, start=self.building.lowest_floor))

    @cached_property
    def cars(self) -> tuple["Car", ...]:
        records = self._alone.worlds.cars[0]
        floors = records["floor"] + self.building.lowest_floor
        columns = (records[name].tolist() for name in ("direction", "load", "capacity"))
        rows = zip(floors.tolist(), self._alone.positions_m()[0].tolist(), *columns, strict=True)
        return tuple(Car(*row, self._alone, index) for index, row in enumerate(rows))  # type: ignore[call-arg]

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The lit buttons, from the oldest. There are none under destination calls."""
        if Decision.CALL not in self._alone.installation.decisions:
            return ()
        return tuple(_call(self._alone, c) for c in self._alone.calls()[0] if c["direction"])

    @property
    def kind(self) -> str | None:
        """That of the rider at the panel, by its name. A button tells none."""
        return _kind(self._alone, int(self._alone.kind[0]))

    @property
    def car(self) -> int | None:
        """The car that is to move or to park, if that is the decision."""
        subject = int(self._alone.worlds.status["subject"][0])
        return subject if self.rider is None and subject != NONE else None

    @property
    def moves(self) -> NDArray[np.bool_]:
        """Per `Move`, whether a driver may make it."""
        return _read_only(self._alone.moves[0])

    @property
    def next_floor(self) -> int:
        """Where the car that is to move stands, or the next floor at which it could stop."""
        return int(self._alone.next_floor[0]) + self.building.lowest_floor

    @property
    def eligible(self) -> NDArray[np.bool_]:
        """Per car, whether it is in service, serves both of the rider's floors, and is open to
        their kind."""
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
        return self._imagine(self._alone, scenario, seed)

    def as_batch(self, rider: Rider | Call | None = None) -> View:
        """A view of this building as a batch of one, with `rider` arriving now if one is given."""
        if rider is None or _trip(rider) == self._trip:
            return View(self._alone)
        return View(_with_other_rider(self._alone, rider))

    @cached_property
    def _offers(self) -> NDArray[Any]:
        if self._alone.decision[0] == Decision.PARK.value:
            raise InputError("there is no rider or call to price while a car is being parked")
        return np.asarray(self._alone.offers()[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self.time_s, self.rider, self._alone, self._trip, self._imagine)


@dataclass(frozen=True)
class Car:
    floor: int  # the last one that it stood at
    position_m: float  # above the lowest floor
    direction: int  # -1, 0 or 1
    load: int  # the places that are taken
    capacity: int
    _alone: Batch = field(repr=False, compare=False)
    _index: int = field(repr=False)

    @cached_property
    def riders(self) -> tuple[Rider, ...]:
        """Everyone assigned and not yet delivered: first those `aboard`, then those who wait.

        Under buttons those who wait belong to no car."""
        return tuple(_rider(self._alone, index) for index in self._rides(ABOARD, UP, DOWN))

    @property
    def aboard(self) -> int:
        """How many riders are. That is the `load`, unless some take several places."""
        return len(self._rides(ABOARD))

    @property
    def kinds(self) -> tuple[str | None, ...]:
        """Of each of the `riders` whose call came from a panel, and otherwise None."""
        worlds = self._alone.worlds
        rides = worlds.rides[0, self._rides(ABOARD, UP, DOWN)]
        kinds = np.where(worlds.halls["has_panel"][rides["origin"]], rides["kind"], NONE)
        return tuple(_kind(self._alone, kind) for kind in kinds.tolist())

    def _rides(self, *lines: int) -> list[int]:
        worlds = self._alone.worlds
        behind, kinds = (worlds.rides[name][0].tolist() for name in ("behind", "kind"))
        rides = []
        for index in worlds.lines["first"][0, self._index].T[list(lines)].ravel().tolist():
            while index >= 0:  # and not NONE, or a call
                if kinds[index] != NOBODY:
                    rides.append(index)
                index = behind[index]
        return rides

    @cached_property
    def stops(self) -> tuple[int, ...]:
        """The floors at which it will open its doors, in order, if it gets no more riders."""
        floors = View(self._alone).stops(0, self._index)
        return tuple((floors + self._alone.installation.building.lowest_floor).tolist())


def _trip(rider: Rider | Call | None) -> tuple[Any, ...]:
    return tuple(rider) if isinstance(rider, Call) else rider[:2] if rider else ()


def _with_other_rider(alone: Batch, rider: Rider | Call) -> Batch:
    """A copy in which another rider arrives. The trip must be one that a car can make."""
    if alone.decision[0] != Decision.RIDER or isinstance(rider, Call):
        raise InputError(f"under buttons a state is of one call, state.rider, and not of {rider}")
    building, other = alone.installation.building, alone.snapshot(0)
    newcomer = other.worlds.rides[0, other.worlds.status["subject"][0]]
    for role, floor in zip(("origin", "destination"), rider[:2], strict=True):
        is_whole = not isinstance(floor, str) and float(floor).is_integer()
        newcomer[role] = building.index(int(floor) if is_whole else floor, f"the rider's {role}")
    if newcomer["origin"] == newcomer["destination"]:
        raise InputError(f"{rider} goes nowhere")
    newcomer["goal"] = newcomer["destination"]
    stepping.ask_again(other.worlds)
    if not other.eligible.any():
        raise InputError(f"no car serves both floors of {rider} now")
    return other


def _rider(alone: Batch, index: int) -> Rider:
    record, lowest = alone.worlds.rides[0, index], alone.installation.building.lowest_floor
    origin, destination = int(record["origin"]), int(record["destination"])
    return Rider(origin + lowest, destination + lowest, float(record["arrival_s"]))


def _kind(alone: Batch, kind: int) -> str | None:
    return alone.installation.riders[kind].name if kind >= 0 else None


def _call(alone: Batch, record: Any) -> Call:
    arrival_s, origin, direction, car, button = record.item()
    floor = origin + alone.installation.building.lowest_floor
    is_in_set = alone.worlds.buttons["cars"][button] >> np.arange(alone.installation.num_cars) & 1
    cars = tuple(np.flatnonzero(is_in_set & alone.worlds.cars["in_service"][0]).tolist())
    return Call(floor, None, arrival_s, direction, None if car == NONE else car, cars)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    copy = values.copy()
    copy.flags.writeable = False
    return copy
