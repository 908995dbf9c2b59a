"""A building in numbers that mean the same at any size. Its traffic is no part of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_CAPACITY, Building, Cars
from simulator.kernel.records import NONE, TRIP_KINDS, Array
from simulator.kernel.rows.relative import BANDS, UNIT_TRIPS, Profile
from simulator.parts.banks import Bank
from simulator.parts.routes import Routes, incoming_rides
from simulator.people import Riders
from simulator.scenario import Objective
from simulator.tables.halls import kinds_of_trips, lobbies, shares_of_rides
from simulator.tables.round_trip import RoundTrip, floor_shares, round_trip

_USUAL_ROOM = 50  # riders in all the cars
_ALL_CARS = -1  # as a set: every bit is 1
_WAIT_SHARE = 0.4  # of a usual journey


def make_profile(
    building: Building, kinds: tuple[Cars, ...], objective: Objective, flights: Array, cars: Array
) -> Profile:
    """`flights` and `cars` are those of the installation."""
    trips = [round_trip(building, kind, own) for kind, own in zip(kinds, flights, strict=True)]
    each = [trips[kind] for kind in cars["kind"]]
    trips_s = np.array([trip.total_s for trip in each])
    usual = RoundTrip(*np.mean(each, axis=0).tolist())
    unit_s, shares = UNIT_TRIPS * usual.total_s, floor_shares(building)
    places = shares.cumsum() - shares / 2
    floors = np.arange(building.floors)
    serves = np.array([np.isin(floors, kind.served(building)) for kind in kinds])[cars["kind"]]
    arrays = (
        np.ones(TRIP_KINDS),
        _describe_building(building, cars, usual),
        _describe_cars(building, cars, serves, places, trips_s),
        _bands(building),
        places,
    )
    return Profile(
        unit_s,
        float(objective.cost(_WAIT_SHARE * unit_s, (1 - _WAIT_SHARE) * unit_s)),
        float(np.sum(cars["capacity"] / trips_s)),
        usual.stops,
        _ALL_CARS,
        *map(_fixed, arrays),
    )


def bank_profiles(
    building: Building,
    kinds: tuple[Cars, ...],
    banks: Sequence[Bank],
    objective: Objective,
    riders: Sequence[Riders],
    routes: Routes,
    flights: Array,
    cars: Array,
) -> list[Profile]:
    """Each bank as a building of its own with single decks, and people where its rides end."""
    shares, profiles = shares_of_rides(building, kinds, riders, routes), []
    sorts = kinds_of_trips(lobbies(building, kinds))
    incoming = incoming_rides(building, riders, routes)
    for bank in banks:
        tables, own = list(bank.tables), cars[list(bank.cars)]
        is_own = routes.rides_by(tables)
        alone = _alone(building, kinds[tables[0]], (incoming * is_own).sum(axis=0))
        own["kind"] = np.searchsorted(tables, own["kind"])
        singles = tuple(_as_one_deck(building, kinds[table]) for table in tables)
        profile = make_profile(alone, singles, objective, flights[tables], own)
        columns = np.zeros((len(cars), profile.cars.shape[1]))
        columns[list(bank.cars)] = profile.cars
        part = np.bincount(sorts.ravel(), (shares * is_own).sum(axis=0).ravel(), TRIP_KINDS)
        members = int(np.left_shift(1, bank.cars).sum())
        profiles.append(
            profile._replace(cars=_fixed(columns), members=members, shares=_fixed(part))
        )
    return profiles


def _alone(building: Building, cars: Cars, incoming: NDArray[np.float64]) -> Building:
    """`incoming` is the rides of these cars' bank, [origin, destination], on the way in."""
    stops = np.arange(building.floors)
    stops[cars.served(building)] = np.repeat(cars.stops(building), cars.decks)
    doors, people = (np.bincount(stops, incoming.sum(axis), building.floors) for axis in (1, 0))
    lobby = cars.start_floor(building)
    doors[lobby] += not doors.any()
    return Building(
        floors=building.floors,
        lobby=lobby,
        floor_height_m=building.floor_height_m,
        population=tuple((people / (people.sum() or 1)).tolist()),
        entrances=tuple(np.flatnonzero(doors).tolist()),
        entrance_shares=tuple((doors[doors > 0] / doors.sum()).tolist()),
    )


def _as_one_deck(building: Building, cars: Cars) -> Cars:
    capacity = min(MAX_CAPACITY, cars.decks * cars.capacity)
    stops, transfer_s = tuple(cars.stops(building)), cars.transfer_s / cars.decks
    return replace(cars, decks=1, serves=stops, capacity=capacity, transfer_s=transfer_s)


def _describe_building(building: Building, cars: Array, trip: RoundTrip) -> list[float]:
    """All but the first level off as a building grows, so a larger one looks like a large one."""
    shares, capacity = floor_shares(building), cars["capacity"].mean()
    return [
        cars["capacity"].sum() / _USUAL_ROOM,
        4 / len(cars) - 1,
        np.sqrt(np.sum(shares**2)) * 4 - 1,
        13 / capacity - 1,
        2 * trip.stops / (capacity + 1) - 1,
        5 * trip.flying_s / trip.total_s - 2,
        5 * trip.doors_s / trip.total_s - 2,
        5 * trip.transfers_s / trip.total_s - 1,
        5 * (cars["dwell_s"].mean() / (cars["dwell_s"].mean() + 5)) - 1,
        200 / (trip.total_s + 50) - 1,
        1 - building.entrance_weights[building.lobby_index],
        shares[: building.lobby_index].sum(),
    ]


def _describe_cars(
    building: Building,
    cars: Array,
    serves: NDArray[np.bool_],
    places: NDArray[np.float64],
    trips_s: NDArray[np.float64],
) -> NDArray[np.float64]:
    """[car, input], each relative to the others. A car that is like all the others has zeros."""
    shares, parks = floor_shares(building), cars["home"] != NONE
    reach = serves @ shares
    burden = serves @ (shares / np.maximum(serves.sum(axis=0), 1))
    columns = [
        np.log(cars["capacity"] / cars["capacity"].mean()),
        3 * np.log(trips_s / trips_s.mean()),
        1 - reach,
        2 * (serves @ (shares * places)) / reach - 1,
        np.log(burden / burden.mean()),
        1 - serves @ np.array(building.entrance_weights),
        parks,
        parks * places[cars["home"]],
    ]
    return np.stack(columns, axis=1)


def _bands(building: Building) -> NDArray[np.float64]:
    """[floor, band]: the share of a band's riders that a floor has.

    The entrances are band 0. Each of the others holds an equal share of the population, from the
    bottom up, so a band may hold several floors, or a part of one.
    """
    tops = floor_shares(building).cumsum() * (BANDS - 1)
    filled = (np.append(0, tops)[:, None] - np.arange(BANDS - 1)).clip(0, 1)
    return np.column_stack([building.entrance_weights, np.diff(filled, axis=0)])


def _fixed(values: object) -> NDArray[np.float32]:
    array = np.array(values, np.float32, order="C")
    array.flags.writeable = False
    return array
