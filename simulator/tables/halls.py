"""A building's halls, as the kernel's tables. A hall with no panel has a button for each direction
and each set of cars that can make a trip from there."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_CARS, Building, Cars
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
from simulator.parts.routes import Routes, has_routes, open_routes, with_partners
from simulator.people import Riders, kind_chances

_LEAST_WEIGHT = 0.001  # a passenger list may have riders at a floor where no one is said to be
_LEAST_RIDES = 1e-12


def make_halls(
    building: Building, kinds: Sequence[Cars], riders: Sequence[Riders], routes: Routes
) -> tuple[Array, Array, Array]:
    """The halls, the trips and the buttons."""
    floors, is_lobby = building.floors, lobbies(building, kinds)
    trips = np.zeros(routes.via.shape, TRIP)
    trips["via"], trips["onward"], trips["button"] = routes.via, routes.onward, NONE
    trips["cars"] = sets = _sets_of_cars(kinds, routes)
    rows: list[tuple[object, ...]] = []
    if building.has_buttons:
        shares = shares_of_rides(building, kinds, riders, routes)
    for floor in (floor for floor in range(floors) if not building.has_panel[floor]):
        for way in (UP, DOWN):
            beyond = np.where((np.arange(floors) - floor) * way > 0, sets[:, floor], 0)
            for cars in sorted(set(beyond.ravel().tolist()) - {0}, key=_numbers):
                trips["button"][:, floor][beyond == cars] = len(rows)
                own = np.where(beyond == cars, shares[:, floor], 0).sum(axis=0)
                rows.append((floor, way, cars, *_expected(floor, way, own, is_lobby)))
    buttons, halls = np.array(rows, BUTTON), np.zeros(floors, HALL)
    halls["level_m"], halls["has_panel"] = building.levels_m, building.has_panel
    halls["is_lobby"] = is_lobby
    halls["first_button"] = buttons["floor"].searchsorted(np.arange(floors))
    halls["end_button"] = buttons["floor"].searchsorted(np.arange(floors), "right")
    return halls, trips, buttons


def _sets_of_cars(kinds: Sequence[Cars], routes: Routes) -> NDArray[np.int64]:
    """[kind of rider, origin, destination]: a bit for each car that can make that ride."""
    sets, first = np.zeros_like(routes.tables), 0
    for table, cars in enumerate(kinds):
        sets[routes.rides_by([table])] |= np.left_shift(1, first + np.arange(cars.count)).sum()
        first += cars.count
    return sets


def _numbers(cars: int) -> list[int]:
    return [car for car in range(MAX_CARS) if cars >> car & 1]


def _expected(
    floor: int, way: int, shares: NDArray[np.float64], is_lobby: NDArray[np.bool_]
) -> tuple[object, ...]:
    """The last fields of a BUTTON, from its rides' shares. Of several lobbies, it has one."""
    is_to_lobby = is_lobby & (way == DOWN or not is_lobby[floor])
    lobby = np.where(is_lobby, shares, -1).argmax()
    others = np.where(is_to_lobby, 0, shares)
    # Rounded, so that the noise of a sum cannot move a quantile that lies between two floors.
    cumulative = (others.cumsum() / (others.sum() or 1)).round(12)
    quantiles = cumulative.searchsorted((np.arange(QUANTILES) + 0.5) / QUANTILES)
    destinations = quantiles if others.any() else np.full(QUANTILES, lobby)
    return lobby, shares[is_to_lobby].sum(), others.sum(), 0 if is_lobby[floor] else 2, destinations


def expected_trips(
    building: Building, possible: NDArray[np.bool_], rates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """[origin, destination]: riders a second, as plans expect them from the rate of each kind."""
    kinds = kinds_of_trips(np.arange(building.floors) == building.lobby_index)
    return np.asarray(_by_kind(_weights(building) * possible, kinds) * rates[kinds])


def shares_of_rides(
    building: Building, kinds: Sequence[Cars], riders: Sequence[Riders], routes: Routes
) -> NDArray[np.float64]:
    """[kind of rider, origin, destination]: each ride's share of its kind of trip, as far as the
    building tells. Any that a car can make has some."""
    trips = expected_trips(
        building, open_routes(building, kinds).is_possible[0], np.ones(TRIP_KINDS)
    )
    journeys = np.asarray(kind_chances(riders, routes.is_possible) * trips)
    if not has_routes(building, kinds):
        return journeys
    rides = routes.rides_of(journeys) + _LEAST_RIDES * (routes.tables != 0)
    return _by_kind(rides, kinds_of_trips(lobbies(building, kinds)))


def lobbies(building: Building, kinds: Sequence[Cars]) -> NDArray[np.bool_]:
    return with_partners(building, kinds, (building.lobby_index, *building.sky_lobby_indices))


def kinds_of_trips(is_lobby: NDArray[np.bool_]) -> NDArray[np.int64]:
    """[origin, destination]: 0 from a lobby, 1 to one, and otherwise 2."""
    origins, destinations = np.indices((len(is_lobby), len(is_lobby)))
    is_from = is_lobby[origins] & (~is_lobby[destinations] | (origins <= destinations))
    return np.select([is_from, is_lobby[destinations]], [0, 1], 2)


def _weights(building: Building) -> NDArray[np.float64]:
    people = np.array(building.occupants)
    weights = people / (people.sum() or 1) + building.entrance_weights + _LEAST_WEIGHT
    weights[building.lobby_index] = 1
    return np.asarray(np.outer(weights, weights) * ~np.eye(building.floors, dtype=bool))


def _by_kind(trips: NDArray[np.float64], kinds: NDArray[np.int64]) -> NDArray[np.float64]:
    """Scaled so that each kind of trip adds up to 1."""
    totals = np.bincount(np.broadcast_to(kinds, trips.shape).ravel(), trips.ravel(), TRIP_KINDS)
    return np.asarray(trips / np.where(totals, totals, 1)[kinds])
