"""The classic calculation of an up-peak round trip, from the building alone.

It is a yardstick for comparing buildings, so it is rough, but it exists for any building. It sizes
the random buildings and feeds the general policy's inputs, so its values must stay as they are.
A study's calculation times the flights as engineers do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars
from simulator.kernel.records import Array

_EVEN_SHARE = 0.02  # of the riders, so that a floor where nobody works still has a place


class RoundTrip(NamedTuple):
    """Of one full car, from the lobby and back."""

    stops: float
    flying_s: float
    doors_s: float
    transfers_s: float

    @property
    def total_s(self) -> float:
        return self.flying_s + self.doors_s + self.transfers_s


def floor_shares(building: Building) -> NDArray[np.float64]:
    """Where riders from the lobby would go, by the floors' populations."""
    others = np.arange(building.floors) != building.lobby_index
    people = others * np.array(building.occupants)
    shares = people / (people.sum() or 1) + _EVEN_SHARE * others / others.sum()
    return np.asarray(shares / shares.sum())


def stop_s(cars: Cars) -> float:
    """How long a stop takes, without its transfers."""
    standing_s = cars.start_delay_s + cars.door_open_s + cars.dwell_s + cars.door_close_s
    return standing_s - cars.advance_opening_s


def round_trip(building: Building, cars: Cars, flights: Array) -> RoundTrip:
    """`flights` is these cars' table, [from, to]."""
    start = cars.start_floor(building)
    distances_m = np.abs(np.array(building.levels_m) - building.levels_m[start])
    by_distance = distances_m.argsort(kind="stable")
    served = by_distance[np.isin(by_distance, cars.served(building)) & (by_distance != start)]
    shares = floor_shares(building)[served]
    shares /= shares.sum()

    def flight_s(distance_m: float) -> float:
        times_s = flights["flight_s"][start, by_distance]
        return float(np.interp(distance_m, distances_m[by_distance], times_s))

    stops = float(np.sum(1 - (1 - shares) ** cars.capacity))
    farthest_m = np.diff(shares.cumsum() ** cars.capacity, prepend=0) @ distances_m[served]
    return RoundTrip(
        stops=stops + 1,
        flying_s=stops * flight_s(farthest_m / stops) + flight_s(farthest_m),
        doors_s=(stops + 1) * stop_s(cars),
        transfers_s=2 * cars.capacity * cars.transfer_s,
    )
