"""Many copies of one building, each with its own riders, stepped together."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.kernel import features, group, offers, plans, relative
from simulator.kernel.records import (
    CAR,
    GROUP,
    LINE,
    LINES_PER_FLOOR,
    NONE,
    OFFER,
    RIDER,
    Array,
    World,
)
from simulator.tables.installation import Installation, copy_records
from simulator.traffic import ARRIVAL, Arrivals
from utils.errors import InputError

_CHANGING = {"groups": GROUP, "cars": CAR, "lines": LINE, "riders": RIDER, "offers": OFFER}
_NO_REWARDS = np.empty(0)


class ChoiceError(InputError):
    """A controller chose a car that does not exist or cannot make the trip."""


class Batch:
    """Each building stands at the arrival of its next rider, until `assign` moves it on.

    Arrays are [building] or [building, car], with floors as indices from 0. They are copies, and
    mean nothing where a building is not `active`. A batch knows its future riders, so a controller
    gets a `View` of it.
    """

    def __init__(self, installation: Installation, arrivals: Sequence[Arrivals]) -> None:
        assert not installation.building.has_buttons, "`new_batch` makes either kind"
        self.installation = installation
        self.world = empty_world(installation, len(arrivals), max(map(len, arrivals)))
        for building, riders in enumerate(arrivals):
            load(self.world, installation, building, riders)
        group.start(self.world, np.arange(len(arrivals)))

    @classmethod
    def around(cls, installation: Installation, world: World) -> "Batch":
        batch = cls.__new__(cls)
        batch.installation, batch.world = installation, world
        return batch

    def restart(self, building: int, arrivals: Arrivals) -> None:
        """Give one building a new episode."""
        self.world = self.world._replace(riders=widened(self.world.riders, len(arrivals)))
        load(self.world, self.installation, building, arrivals)
        group.start(self.world, np.array([building]))

    def stop(self, buildings: NDArray[np.bool_]) -> None:
        """End these buildings' episodes here: their remaining riders never come."""
        groups = self.world.groups
        groups["riders"][buildings] = groups["next_rider"][buildings]
        group.start(self.world, np.flatnonzero(buildings))

    def __len__(self) -> int:
        return len(self.world.groups)

    @property
    def active(self) -> NDArray[np.bool_]:
        """Whether each building still has a rider to assign."""
        return self.world.groups["next_rider"] < self.world.groups["riders"]

    @property
    def progress(self) -> float:
        """The share of its riders that the building with the most has met."""
        groups = self.world.groups
        return float(groups["next_rider"].max() / max(1, groups["riders"].max()))

    @property
    def waiting(self) -> NDArray[np.int64]:
        """How many riders are really in each building's halls."""
        return np.asarray((self.world.cars["assigned"] - self.world.cars["load"]).sum(axis=1))

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self.world.groups["now_s"].copy()

    @property
    def origin(self) -> NDArray[np.int32]:
        return self.world.groups["origin"].copy()

    @property
    def destination(self) -> NDArray[np.int32]:
        return self.world.groups["destination"].copy()

    @property
    def eligible(self) -> NDArray[np.bool_]:
        return self.world.offers["eligible"].copy()

    @property
    def assigned(self) -> NDArray[np.int32]:
        """How many riders each car has, aboard or waiting."""
        return self.world.cars["assigned"].copy()

    def stops(self, building: int, car: int) -> NDArray[np.int64]:
        """The floors at which a car plans to open its doors, in order."""
        return plans.list_stops(self.world, building, car)

    def positions_m(self) -> NDArray[np.float64]:
        positions_m = np.empty(self.world.cars.shape)
        group.locate(positions_m, self.world)
        return positions_m

    def offers(self) -> Array:
        """What the next rider would add to each car's plan, as OFFER records."""
        offers.make_offers(self.world)
        return copy_records(self.world.offers)

    def features(self) -> NDArray[np.float32]:
        self._check_recent()
        layout = features.layout(self.installation.building.floors, self.installation.num_cars)
        rows = np.zeros((len(self), layout.size), np.float32)
        features.write_features(rows, layout, self.world)
        return rows

    def relative_features(self) -> NDArray[np.float32]:
        """The rows of an agent for any building."""
        self._check_recent()
        size = relative.BLOCKS + self.installation.num_cars * relative.BLOCK_SIZE
        rows = np.zeros((len(self), size), np.float32)
        relative.write_rows(rows, self.installation.profile, self.world)
        return rows

    def _check_recent(self) -> None:
        """A building from one moment's facts has no past, and NaN in place of its counts."""
        if np.isnan(self.world.groups["recent"][0, 0, 0]):
            raise InputError(
                "an agent's inputs need the recent traffic, but these facts lack `recent`: make "
                "the states with simulator.facts.FactReader, which keeps that count"
            )

    def picked(self, car: Any, chooser: str) -> list[Any]:
        """What a `pick` returned, as the choices of a batch of one."""
        return [car]

    def assign(self, cars: Any, chooser: str = "the caller") -> None:
        """Give each building's next rider to a car, without running any plan."""
        self._assign(cars, _NO_REWARDS, chooser)

    def step(self, cars: Any, chooser: str = "the caller") -> NDArray[np.float64]:
        """Assign, and return each building's reward."""
        rewards = np.zeros(len(self))
        self._assign(cars, rewards, chooser)
        return rewards

    def assigned_riders(self, building: int) -> Array:
        count = self.world.groups["next_rider"][building]
        return copy_records(self.world.riders[building, :count])

    def snapshot(self, building: int) -> "Batch":
        """A batch of one: this building as it is now, without its past or its future riders."""
        under_way = sum(self.world.cars["assigned"][building].tolist())
        alone = empty_world(self.installation, 1, under_way + 1)
        group.extract(self.world, building, alone, 0)
        return Batch.around(self.installation, alone)

    def present(self) -> "Batch":
        """All the buildings as they are now, without their past or their future riders."""
        under_way = self.world.cars["assigned"].sum(axis=1).max()
        world = empty_world(self.installation, len(self), under_way + 1)
        world.riders.view(np.uint8).fill(0)
        for building in range(len(self)):
            group.extract(self.world, building, world, building)
        return Batch.around(self.installation, world)

    def with_later_riders(self, arrivals: Arrivals) -> "Batch":
        """A copy of a batch of one, in which these come after the rider who is to be assigned."""
        return self._followed_by(int(self.world.groups["next_rider"][0]) + 1, arrivals)

    def _followed_by(self, kept: int, arrivals: Arrivals) -> Self:
        other = copy.copy(self)
        riders = np.zeros((1, kept + len(arrivals)), RIDER)
        riders[0, :kept] = self.world.riders[0, :kept]
        for name in ARRIVAL.names or ():
            riders[name][0, kept:] = arrivals[name]
        other.world = other.world._replace(riders=riders)
        other.world.groups["riders"] = riders.shape[1]
        return other

    def _assign(self, cars: Any, rewards: NDArray[np.float64], chooser: str) -> None:
        choices = self.as_choices(cars, chooser)
        refused = group.assign(self.world, choices, rewards)
        if refused != NONE:
            raise ChoiceError(f"{chooser} chose {self._fault(refused, int(choices[refused]))}")

    def as_choices(self, cars: Any, chooser: str) -> NDArray[np.int64]:
        choices = np.asarray(cars)
        if choices.dtype.kind not in "iu" or choices.shape != (len(self),):
            shown = cars[0] if isinstance(cars, list) and len(cars) == 1 else cars
            raise ChoiceError(f"{chooser} chose {shown!r}, which is not a car's number")
        if choices.dtype == np.uint64:  # the largest would turn into -1, which means no car
            choices = np.minimum(choices, np.iinfo(np.int64).max)
        return choices.astype(np.int64)

    def _fault(self, building: int, car: int) -> str:
        count, labels = self.installation.num_cars, self.installation.building.labels
        if not 0 <= car < count:
            return f"car {car}, but the cars are numbered 0 to {count - 1}"
        if not self.world.cars["in_service"][building, car]:
            return f"car {car}, which is out of service (see state.eligible)"
        origin, destination = labels[self.origin[building]], labels[self.destination[building]]
        trip = f"floor {origin} and floor {destination}"
        return f"car {car}, which does not serve both {trip} (see state.eligible)"

    def __getstate__(self) -> dict[str, Any]:
        return {"installation": self.installation, **packed(self.world, _CHANGING)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.installation, arrays = state["installation"], unpacked(state, _CHANGING)
        self.world = World(*fixed_parts(self.installation), **arrays)


def packed(parts: Any, names: Iterable[str]) -> dict[str, Any]:
    arrays = {name: getattr(parts, name) for name in names}
    return {name: (array.shape, array.tobytes()) for name, array in arrays.items()}


def unpacked(state: dict[str, Any], dtypes: Mapping[str, Any]) -> dict[str, Array]:
    """Arrays from Ray are read-only, and unpickled record types are new objects. Either would
    send Numba down a slow path, so the arrays are made anew."""
    return {
        name: np.frombuffer(bytearray(state[name][1]), dtype).reshape(state[name][0])
        for name, dtype in dtypes.items()
    }


def widened(records: Array, room: int) -> Array:
    """Records, [building, index], with room for at least this many in each building."""
    if room <= records.shape[1]:
        return records
    wider = np.zeros((len(records), room), records.dtype)
    wider[:, : records.shape[1]] = records
    return wider


def fixed_parts(installation: Installation) -> tuple[Array, Array, Array, Array]:
    """Those of a `World`."""
    return installation.levels_m, installation.flights, installation.homes, installation.service


def empty_world(installation: Installation, buildings: int, riders: int) -> World:
    cars, floors = installation.num_cars, installation.building.floors
    return World(
        *fixed_parts(installation),
        np.empty(buildings, GROUP),
        np.empty((buildings, cars), CAR),
        np.empty((buildings, cars, floors, LINES_PER_FLOOR), LINE),
        np.empty((buildings, max(riders, 1)), RIDER),
        np.zeros((buildings, cars), OFFER),
    )


def load(world: World, installation: Installation, building: int, arrivals: Arrivals) -> None:
    """Put one building at time 0, with these riders to come."""
    world.groups[building] = installation.group[0]
    world.groups["riders"][building] = len(arrivals)
    world.cars[building].view(np.uint8)[:] = installation.cars.view(np.uint8)  # as `copy_records`
    world.lines["first"][building] = NONE
    riders = world.riders[building, : len(arrivals)]
    for name in ARRIVAL.names or ():
        riders[name] = arrivals[name]
