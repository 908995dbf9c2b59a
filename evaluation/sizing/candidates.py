"""The sizes that a bank may have, and those that a calculation can rule out.

No speed is tried that a flight from end to end does not reach, unless it is the slowest, and no
load that is too small for a kind of rider in that bank. A `capacity` that the user gave grows with
the car's floor. The calculation rules out a size that breaks a calculated limit, and one that would
need a quarter more cars even at their very best.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from evaluation.studies.areas import FLOORS_M2, bulk, growth
from evaluation.studies.variants import key_of, target
from simulator.building import Cars
from simulator.kernel.riders import RIDER_KG
from simulator.parts.banks import Bank
from simulator.parts.outages import is_always_out
from simulator.people import Riders
from simulator.scenario import Scenario
from simulator.tables.round_trip import stop_s
from utils.errors import InputError, located
from utils.messages.notices import remark

SPEEDS_M_S = (1.0, 1.6, 2.5, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0)
MOST_CARS = 16  # in a bank, unless the scenario has more
_LONG_S = 1800.0  # in which an overload shows
_OVERLOAD = 1.25


class Size(NamedTuple):
    count: int  # type: ignore[assignment]
    rated_load_kg: float
    speed_m_s: float


@dataclass(frozen=True, eq=False)
class Candidates:
    """Of one bank. Only one of its tables is sized, and any others stay as they are."""

    base: Scenario
    bank: Bank
    table: int
    keys: dict[str, str]  # of --vary, by the fields of a size
    sizes: list[Size]  # from the least shaft area

    @classmethod
    def of(cls, base: Scenario, bank: Bank, vary: Mapping[str, Sequence[Any]]) -> "Candidates":
        table = _sized_table(base, bank, vary)
        cars = base.cars[table]
        has_size = cars.rated_load_kg is not None or base.was_given("cars", "capacity", table)
        choices: dict[str, Sequence[Any]] = {
            "count": range(1, max(MOST_CARS, cars.count) + 1),
            "rated_load_kg": sorted({*FLOORS_M2, *[cars.masses_kg[0]] * has_size}),
            "speed_m_s": sorted({*SPEEDS_M_S, cars.speed_m_s}),
        }
        keys = {field: key_of(base, table, field) for field in (*choices, "capacity")}
        for key in sorted(vary, key=len):  # a bank's own key goes over that of all the cars
            general, tables = target(base, key)
            if table in tables:
                field = general.removeprefix("cars.")
                with located(key):
                    choices[field] = [
                        getattr(replace(cars, **{field: v}), field) for v in vary[key]
                    ]
                keys[field] = key if len(tables) == 1 else keys[field]
        if isinstance(base.building.parking, tuple) and list(choices["count"]) != [cars.count]:
            raise InputError(
                'parking has a floor for each car: make it "lobby", "spread" or "stay"'
            )
        choices["speed_m_s"] = _within_reach(base, cars, choices["speed_m_s"])
        own = cls(base, bank, table, keys, [Size(*each) for each in product(*choices.values())])
        fitting = [size for size in own.sizes if not own._left_out(size)]
        if not fitting:
            kind = own._left_out(max(own.sizes, key=lambda size: size.rated_load_kg))[0]
            raise InputError(
                f"bank {bank.name}: no rated load that is tried has room for the kind "
                f"{kind.name!r}, of {kind.places} places and {kind.mass_kg:g} kg"
            )
        return replace(own, sizes=sorted(fitting, key=lambda size: bulk(own.cars(size))))

    def values(self, size: Size) -> dict[str, Any]:
        """As --vary would set them."""
        return {self.keys[field]: value for field, value in self._fields(size).items()}

    def cars(self, size: Size) -> list[Cars]:
        """All the bank's."""
        own = self.base.cars[self.table]
        shaft_m2 = own.shaft_m2 and own.shaft_m2 * growth(own, size.rated_load_kg)
        fields: dict[str, Any] = {"capacity": Cars.capacity, "shaft_m2": shaft_m2}
        sized = replace(own, **fields | self._fields(size))
        return [sized if i == self.table else self.base.cars[i] for i in self.bank.tables]

    def _fields(self, size: Size) -> dict[str, Any]:
        fields, own = size._asdict(), self.base.cars[self.table]
        if self.base.was_given("cars", "capacity", self.table):
            riders = round(own.capacity * growth(own, size.rated_load_kg), 9)
            fields["capacity"] = max(1, math.floor(min(riders, size.rated_load_kg / RIDER_KG)))
        return fields

    def _left_out(self, size: Size) -> list[Riders]:
        """A car that is too small for a bed would leave the beds out of the traffic."""
        before = self.base.cars[self.table]
        after = self.cars(size)[self.bank.tables.index(self.table)]
        return [k for k in self.base.rider_kinds if k.may_use(before) and not k.may_use(after)]


def _sized_table(base: Scenario, bank: Bank, vary: Mapping[str, Any]) -> int:
    """That which --vary names, or else that with the most cars in service."""
    named = [tables[0] for _, tables in (target(base, key) for key in vary) if len(tables) == 1]

    def claim(table: int) -> tuple[bool, bool, int]:
        cars = base.timed_cars[table]
        return table in named, not is_always_out(cars, base.duration_s), cars.count

    if len(set(named) & set(bank.tables)) > 1:
        raise InputError(
            f"only one [[cars]] table of bank {bank.name} is sized: --vary one of them"
        )
    table = max(bank.tables, key=claim)
    if len(bank.tables) > 1:
        part = bank.tables.index(table) + 1
        remark(f"only part {part} of bank {bank.name} is sized, and its other cars stay as given")
    return table


def _within_reach(base: Scenario, cars: Cars, speeds_m_s: Sequence[float]) -> list[float]:
    """The speeds that a flight from end to end reaches. A very low bank keeps the slowest."""
    stops, levels_m = cars.stops(base.building), base.building.levels_m

    def run_up_m(v: float) -> float:
        a = min(cars.acceleration_m_s2, math.sqrt(v * cars.jerk_m_s3))
        return v * v / a + v * a / cars.jerk_m_s3

    travel_m = levels_m[stops[-1]] - levels_m[stops[0]]
    return [v for v in speeds_m_s if run_up_m(v) <= travel_m] or [min(speeds_m_s)]


def is_overloaded(scenario: Scenario, bank: Bank) -> bool:
    """Whether the bank would fall far behind even if its cars always ran full, at their top speed,
    with two stops for each load. No controller can do better than that."""
    is_steady = scenario.trace is None and len(scenario.stretches) == 1
    may_leave = scenario.behaviour.patience_s or scenario.behaviour.stairs
    if may_leave or not is_steady or scenario.duration_s < _LONG_S:
        return False
    rides = scenario.rides_of(scenario.peak_riders_per_5min / 300)
    rides = rides * scenario.routes.rides_by(bank.tables)
    kinds = [scenario.cars[table] for table in bank.tables]
    least_s = min(max(_car_seconds(scenario, cars, rides)) for cars in kinds)
    return least_s > _OVERLOAD * len(bank.cars)


def _car_seconds(scenario: Scenario, cars: Cars, rides: Any) -> Iterator[float]:
    """That these rides need in each second: counting the round trips for those who go up, and then
    for those who go down."""
    rises_m = np.subtract.outer(scenario.building.levels_m, scenario.building.levels_m)
    transfers_s = [2 * kind.seconds_in(cars) for kind in scenario.rider_kinds]
    places = np.tensordot([kind.places for kind in scenario.rider_kinds], rides, 1)
    for way in (-1, 1):
        trips_s = (way * rises_m > 0) * 2 * (np.abs(rises_m) / cars.speed_m_s + stop_s(cars))
        total_s = rides.sum(axis=(1, 2)) @ transfers_s + (places * trips_s).sum() / cars.capacity
        yield float(total_s / cars.decks)
