"""A building's halls, as the kernel's tables. A hall with no panel has a button for each direction
and each set of cars that can make a trip from there."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building
from simulator.kernel.records import (
    BUTTON,
    DOWN,
    HALL,
    NONE,
    QUANTILES,
    TRIP,
    TRIP_KINDS,
    UP,
    Array,
)

_LEAST_WEIGHT = 0.001  # a passenger list may have riders at a floor where no one is said to be


def make_halls(
    building: Building,
    serves: NDArray[np.bool_],
    has_panel: NDArray[np.bool_],
    is_open: NDArray[np.bool_],
    chances: NDArray[np.float64],
) -> tuple[Array, Array, Array]:
    """The halls, the trips and the buttons. `serves` is [car, floor], `has_panel` [floor],
    `is_open` [kind of rider, car], and `chances` [kind of rider, origin, destination]."""
    floors = building.floors
    trips = np.zeros(chances.shape, TRIP)
    trips["via"], trips["button"] = np.arange(floors), NONE
    shares = chances * _shares_of_trips(building, serves)
    bits = np.left_shift(1, np.arange(len(serves)))
    rows: list[tuple[object, ...]] = []
    for floor in np.flatnonzero(~has_panel).tolist():
        for way, beyond in ((UP, range(floor + 1, floors)), (DOWN, range(floor))):
            by_set: dict[tuple[int, ...], list[tuple[int, int]]] = {}
            for kind, destination in product(range(len(is_open)), beyond):
                can_go = is_open[kind] & serves[:, floor] & serves[:, destination]
                if cars := tuple(np.flatnonzero(can_go).tolist()):
                    by_set.setdefault(cars, []).append((kind, destination))
            for cars, users in sorted(by_set.items()):
                kinds, destinations = zip(*users, strict=True)
                trips["button"][kinds, floor, destinations] = len(rows)
                own = np.where(trips["button"][:, floor] == len(rows), shares[:, floor], 0)
                expected = _expected(floor, own.sum(axis=0), building.lobby_index)
                rows.append((floor, way, bits[list(cars)].sum(), *expected))
    buttons, halls = np.array(rows, BUTTON), np.zeros(floors, HALL)
    halls["level_m"], halls["has_panel"] = building.levels_m, has_panel
    halls["first_button"] = buttons["floor"].searchsorted(np.arange(floors))
    halls["end_button"] = buttons["floor"].searchsorted(np.arange(floors), "right")
    return halls, trips, buttons


def _expected(floor: int, shares: NDArray[np.float64], lobby: int) -> tuple[object, ...]:
    """The last fields of a BUTTON, from its trips' shares."""
    others = np.where(np.arange(len(shares)) == lobby, 0, shares)
    # Rounded, so that the noise of a sum cannot move a quantile that lies between two floors.
    cumulative = (others.cumsum() / (others.sum() or 1)).round(12)
    quantiles = cumulative.searchsorted((np.arange(QUANTILES) + 0.5) / QUANTILES)
    destinations = quantiles if others.any() else np.full(QUANTILES, lobby)
    return shares[lobby], others.sum(), 0 if floor == lobby else 2, destinations


def expected_trips(
    building: Building, serves: NDArray[np.bool_], rates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """[origin, destination]: riders a second, as plans expect them from the rate of each kind."""
    return np.asarray(_shares_of_trips(building, serves) * rates[_kinds_of_trips(building)])


def _kinds_of_trips(building: Building) -> NDArray[np.int64]:
    kinds = np.full((building.floors, building.floors), 2)
    kinds[:, building.lobby_index], kinds[building.lobby_index] = 1, 0
    return kinds


def _shares_of_trips(building: Building, serves: NDArray[np.bool_]) -> NDArray[np.float64]:
    """[origin, destination]: each trip's share of its kind, as far as the building tells."""
    people, lobby = np.array(building.occupants), building.lobby_index
    weights = people / (people.sum() or 1) + building.entrance_weights + _LEAST_WEIGHT
    weights[lobby] = 1
    trips = np.outer(weights, weights) * (serves.T @ serves)
    np.fill_diagonal(trips, 0)
    kinds = _kinds_of_trips(building)
    totals = np.bincount(kinds.ravel(), trips.ravel(), TRIP_KINDS)
    return np.asarray(trips / np.where(totals, totals, 1)[kinds])
