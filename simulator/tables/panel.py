"""A building's buttons: one for each floor, direction and set of cars that can make a trip."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building
from simulator.kernel.buttons.records import BUTTON, QUANTILES
from simulator.kernel.records import DOWN, NONE, TRIP_KINDS, UP, Array

_LEAST_WEIGHT = 0.001  # a passenger list may have riders at a floor where no one is said to be


class Panel(NamedTuple):
    """The parts of `Halls` that never change."""

    buttons: Array
    first_button: Array
    button_of: Array
    sets: Array


def make_panel(building: Building, serves: NDArray[np.bool_]) -> Panel:
    """`serves` is [car, floor]."""
    floors, lobby = building.floors, building.lobby_index
    shares = _shares_of_trips(building, serves)
    button_of = np.full((floors, floors), NONE, np.int32)
    rows: list[tuple[object, ...]] = []
    sets = []
    for floor in range(floors):
        for way, beyond in ((UP, range(floor + 1, floors)), (DOWN, range(floor))):
            by_set: dict[tuple[int, ...], list[int]] = {}
            for destination in beyond:
                can_go = serves[:, floor] & serves[:, destination]
                if cars := tuple(np.flatnonzero(can_go).tolist()):
                    by_set.setdefault(cars, []).append(destination)
            for cars, destinations in sorted(by_set.items()):
                button_of[floor, destinations] = len(rows)
                own = np.where(button_of[floor] == len(rows), shares[floor], 0)
                rows.append(_button(floor, way, own, lobby))
                sets.append(np.isin(np.arange(len(serves)), cars))
    buttons = np.array(rows, BUTTON)
    first_button = buttons["floor"].searchsorted(np.arange(floors + 1))
    panel = Panel(buttons, first_button, button_of, np.array(sets))
    for array in panel:
        array.flags.writeable = False
    return panel


def _button(floor: int, way: int, shares: NDArray[np.float64], lobby: int) -> tuple[object, ...]:
    others = np.where(np.arange(len(shares)) == lobby, 0, shares)
    # Rounded, so that the noise of a sum cannot move a quantile that lies between two floors.
    cumulative = (others.cumsum() / (others.sum() or 1)).round(12)
    quantiles = cumulative.searchsorted((np.arange(QUANTILES) + 0.5) / QUANTILES)
    destinations = quantiles if others.any() else np.full(QUANTILES, lobby)
    return floor, way, shares[lobby], others.sum(), 0 if floor == lobby else 2, destinations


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
