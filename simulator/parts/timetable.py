"""Each car's home and service through time, as the kernel's tables."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars

HOME = np.dtype([("until_s", "f8"), ("floor", "i4")], align=True)  # of a car in one period
SERVICE = np.dtype([("until_s", "f8"), ("in_service", "?")], align=True)  # of a car in one spell
_NO_HOME = -1


class Homes(NamedTuple):
    """Of one period. The periods repeat, unless one lasts for ever."""

    until_s: float
    floors: tuple[int, ...]  # by car


def fixed_homes(building: Building, kinds: Sequence[Cars]) -> tuple[Homes, ...]:
    if isinstance(building.parking, tuple):
        return (Homes(np.inf, _as_stops(building, kinds, map(building.index, building.parking))),)
    floors = [_NO_HOME if building.parking == "stay" else k.start_floor(building) for k in kinds]
    return (Homes(np.inf, tuple(np.repeat(floors, [kind.count for kind in kinds]).tolist())),)


def _as_stops(building: Building, kinds: Sequence[Cars], floors: Iterable[int]) -> tuple[int, ...]:
    cars = (kind for kind in kinds for _ in range(kind.count))
    return tuple(kind.stop_for(building, floor) for kind, floor in zip(cars, floors, strict=True))


def spread_homes(
    building: Building,
    kinds: Sequence[Cars],
    rides: NDArray[np.bool_],
    durations_s: Sequence[float],
    trips: Sequence[NDArray[np.float64]],
) -> tuple[Homes, ...]:
    """`rides` is those that each table's cars can make, [table, origin, destination]. Each period
    has a duration, and rides as [origin, destination] in proportion to their number."""
    rides = rides & ~np.eye(building.floors, dtype=bool)
    starts, counts = fixed_homes(building, kinds)[0].floors, [kind.count for kind in kinds]
    if not any(busy := [bool(each.any()) for each in trips]):
        return (Homes(np.inf, starts),)
    next_busy = ((busy + busy).index(True, index) % len(trips) for index in range(len(trips)))
    homes = [_at_quantiles(trips[index], rides, counts, starts) for index in next_busy]
    stops = {floors: _as_stops(building, kinds, floors) for floors in set(homes)}
    homes = [stops[floors] for floors in homes]
    if len(set(homes)) == 1:
        return (Homes(np.inf, homes[0]),)
    return tuple(map(Homes, accumulate(map(float, durations_s)), homes))


def _at_quantiles(
    trips: NDArray[np.float64], rides: NDArray[np.bool_], counts: list[int], starts: Sequence[int]
) -> tuple[int, ...]:
    per_car = trips / np.maximum(np.tensordot(counts, rides, 1), 1)
    homes = np.array(starts)
    for own in rides:
        cars = np.flatnonzero((rides == own).all(axis=(1, 2)).repeat(counts))
        weights = (per_car * own).sum(axis=1)
        if weights.any():
            # Rounded, so that the noise of a sum cannot move a home that lies between two floors.
            below = (weights.cumsum() / weights.sum()).round(12)
            homes[cars] = below.searchsorted(((np.arange(len(cars)) + 0.5) / len(cars)).round(12))
    return tuple(homes.tolist())


def home_table(homes: Sequence[Homes]) -> NDArray[Any]:
    """[period, car] of HOME."""
    return _fixed([[(until_s, floor) for floor in floors] for until_s, floors in homes], HOME)


def service_table(kinds: Sequence[Cars]) -> NDArray[Any]:
    """[spell, car] of SERVICE. A spell ends whenever a car goes out of service or comes back."""
    outages: list[Any] = [kind.out_of_service for kind in kinds]  # in seconds
    moments_s = {0, *(time_s for own in outages for ends in own for time_s in ends)}
    starts_s = np.array(sorted(moments_s), float)
    working = np.ones((len(starts_s), len(kinds)), bool)
    for index, own in enumerate(outages):
        for from_s, to_s in own:
            working[(from_s <= starts_s) & (starts_s < to_s), index] = False
    working = working.repeat([kind.count for kind in kinds], axis=1)
    changes = np.flatnonzero((working[1:] != working[:-1]).any(axis=1)) + 1
    spells = zip([*starts_s[changes], np.inf], working[[0, *changes]], strict=True)
    return _fixed([[(until_s, car) for car in cars] for until_s, cars in spells], SERVICE)


def _fixed(rows: object, kind: np.dtype[np.void]) -> NDArray[Any]:
    table = np.array(rows, kind)
    table.flags.writeable = False
    return table
