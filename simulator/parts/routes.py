"""Routes: the rides of each journey. docs/reference/towers.md has the rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars
from simulator.kernel.flight import flight_profile
from simulator.people import Riders, kind_chances

Floors = NDArray[np.int64]
Mask = NDArray[np.bool_]
Costs = NDArray[np.int64]
Usable = Mapping[int, Cars]  # the tables that are open to a kind of rider, by their places
_Index = tuple[Floors, Floors, Floors]

NOWHERE = -1
_UNHINDERED = Riders("any", mass_kg=1)
# What a route costs. Each of these outweighs any number of those after it.
_NO_WAY, _RIDE, _STAIRS, _MICROSECOND, _CHANGE_OF_LEVEL = 2**61, 2**53, 2**52, 2**8, 1


@dataclass(frozen=True, eq=False)
class Routes:
    """Each array is [kind of rider, floor, the journey's goal]."""

    tables: NDArray[np.int64]  # a bit for each [[cars]] table that can make a ride straight there
    start: Floors  # where someone who sets out here first calls, or NOWHERE
    via: Floors  # where the ride of someone who calls here ends
    onward: Floors  # where someone who leaves a car here calls next, or NOWHERE
    is_walked: Mask  # whether the whole trip is one flight of stairs

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False  # all the scenarios of a building share them

    @property
    def is_possible(self) -> Mask:
        return np.asarray((self.start != NOWHERE) | self.is_walked)

    def rides_by(self, tables: Iterable[int]) -> Mask:
        """Those that the cars of any of these tables can make."""
        return np.asarray(self.tables & np.left_shift(1, np.fromiter(tables, int)).sum() != 0)

    def rides_of(self, journeys: NDArray[Any]) -> NDArray[np.float64]:
        """The rides that these journeys make, both as [kind, origin, destination]. Without an axis
        of kinds, each journey is made by every kind that can."""
        rides, journeys = np.zeros(self.via.shape), np.broadcast_to(journeys, self.via.shape)
        for journey, ride in self._steps:
            np.add.at(rides, ride, journeys[journey])
        return rides

    def that_use(self, rides: Mask) -> Mask:
        """The journeys that have any of these rides."""
        return np.asarray(self.part_among(rides)[0] != NOWHERE)

    def part_among(self, rides: Mask) -> tuple[Floors, Floors]:
        """Where each journey's ride among these begins and ends. NOWHERE if it has none."""
        origins, destinations = np.full((2, *self.via.shape), NOWHERE)
        for journey, ride in self._steps:
            own = tuple(axis[rides[ride]] for axis in journey)
            origins[own], destinations[own] = (axis[rides[ride]] for axis in ride[1:])
        return origins, destinations

    @cached_property
    def _steps(self) -> list[tuple[_Index, _Index]]:
        """For first rides, second rides and so on: the journeys that have one, and that ride."""
        kind, origin, goal = (self.start != NOWHERE).nonzero()
        floor, steps = self.start[kind, origin, goal], []
        while len(floor):
            end = self.via[kind, floor, goal]
            steps.append(((kind, origin, goal), (kind, floor, end)))
            floor = self.onward[kind, end, goal]
            kind, origin, goal, floor = (a[floor != NOWHERE] for a in (kind, origin, goal, floor))
        return steps


@lru_cache(maxsize=16)
def find_routes(building: Building, cars: tuple[Cars, ...], riders: tuple[Riders, ...]) -> Routes:
    usable = [tuple(i for i, each in enumerate(cars) if kind.may_use(each)) for kind in riders]
    routes = _routes if has_routes(building, cars) else _straight
    found = {own: routes(building, {i: cars[i] for i in own}) for own in set(usable)}
    return Routes(*map(np.stack, zip(*(found[own] for own in usable), strict=True)))


def open_routes(building: Building, cars: Sequence[Cars]) -> Routes:
    """Of one kind of rider, who may use any car."""
    return find_routes(building, tuple(cars), (_UNHINDERED,))


def incoming_rides(
    building: Building, riders: Sequence[Riders], routes: Routes
) -> NDArray[np.float64]:
    """[kind, origin, destination]: the rides by which all the people come in."""
    doors = np.array(building.entrance_weights)[:, None] * routes.is_possible.any(axis=0)
    journeys = doors / np.where(doors.any(axis=0), doors.sum(axis=0), 1) * building.occupants
    return routes.rides_of(kind_chances(riders, routes.is_possible) * journeys)


def has_routes(building: Building, cars: Sequence[Cars]) -> bool:
    """Whether a journey can be anything but one ride from its origin to its destination."""
    return bool(building.sky_lobbies) or any(each.decks > 1 for each in cars)


def with_partners(building: Building, cars: Sequence[Cars], floors: Sequence[int]) -> Mask:
    """Per floor, whether it is one of these, or makes a pair with one."""
    is_one = np.isin(np.arange(building.floors), floors)
    return np.asarray(is_one | (_pairs(building, cars) & is_one).any(axis=1))


def _pairs(building: Building, cars: Sequence[Cars]) -> Mask:
    pairs = np.zeros((building.floors, building.floors), bool)
    for each in cars:
        if each.decks > 1:
            pairs[each.stops(building), np.add(each.stops(building), 1)] = True
    return pairs | pairs.T


def _straight(building: Building, cars: Usable) -> tuple[NDArray[Any], ...]:
    tables = _as_bits(building, {place: _direct(building, each) for place, each in cars.items()})
    goals = np.tile(np.arange(building.floors), (building.floors, 1))
    start, nowhere = np.where(tables, goals.T, NOWHERE), np.full_like(goals, NOWHERE)
    return tables, start, goals, nowhere, np.zeros(goals.shape, bool)


def _routes(building: Building, usable: Usable) -> tuple[NDArray[Any], ...]:
    """The least costs from each floor to each goal, found for one more ride in each round."""
    cars, hubs = [*usable.values()], building.entrance_indices + building.sky_lobby_indices
    pairs, is_hub = _pairs(building, cars), with_partners(building, cars, hubs)
    is_here, has_escalator = np.eye(len(pairs), dtype=bool), pairs & is_hub & is_hub[:, None]
    walk = _cost(building.change_s) + _CHANGE_OF_LEVEL
    to_call = np.select([is_here, has_escalator], [0, walk], _NO_WAY)
    to_end = np.where(pairs & ~has_escalator, _STAIRS + walk, to_call)
    to_change = np.select(
        [is_here & is_hub, has_escalator], [walk - _CHANGE_OF_LEVEL, walk], _NO_WAY
    )
    costs = {place: _ride_costs(building, each) for place, each in usable.items()}
    tables = _as_bits(building, _among_named_banks(building, usable, costs, is_hub))
    rides = np.min([np.full(pairs.shape, _NO_WAY), *costs.values()], axis=0)
    rides[is_here] = _NO_WAY

    from_exit, onward = to_end, np.full(pairs.shape, NOWHERE)
    while True:
        from_call, via = _best(rides, from_exit)
        by_change, halls = _best(to_change, from_call)
        if not building.sky_lobbies or (np.minimum(to_end, by_change) == from_exit).all():
            break
        from_exit = np.minimum(to_end, by_change)
    if building.sky_lobbies:
        onward = np.where(by_change < to_end, halls, NOWHERE)
    whole, start = _best(to_call, from_call)
    is_walked = has_escalator | (pairs & (tables == 0))
    start[(whole == _NO_WAY) | is_walked | is_here] = NOWHERE
    via = np.where(from_call < _NO_WAY, via, np.arange(len(via)))
    return tables, start, via, onward, is_walked


def _best(first: Costs, rest: Costs) -> tuple[Costs, Floors]:
    """The least of first[floor, step] + rest[step, goal], and the lowest step that gives it."""
    least, steps = np.empty_like(rest), np.empty_like(rest)
    for floor, costs in enumerate(first):
        options = np.append(np.flatnonzero(costs < _NO_WAY), floor)
        totals = np.minimum(costs[options, None] + rest[options], _NO_WAY)
        least[floor], steps[floor] = totals.min(axis=0), options[totals.argmin(axis=0)]
    return least, steps


def _ride_costs(building: Building, cars: Cars) -> Costs:
    levels_m, can_go = np.array(building.levels_m), _direct(building, cars)
    lengths_m, places = np.unique(np.abs(levels_m - levels_m[:, None])[can_go], return_inverse=True)
    flights = [_cost(flight_profile(m, *cars.motion)[0] + cars.levelling_s) for m in lengths_m]
    costs = np.full(can_go.shape, _NO_WAY)
    costs[can_go] = _RIDE + np.array(flights)[places]
    return costs


def _among_named_banks(
    building: Building, cars: Usable, costs: Mapping[int, Costs], is_hub: Mask
) -> dict[int, Mask]:
    """The rides of each table. One between two hubs is left to the fastest bank that has a name."""
    ranks = {i: own + len(cars[i].served(building)) for i, own in costs.items() if cars[i].bank}
    rides = {place: own < _NO_WAY for place, own in costs.items()}
    for place in ranks if building.sky_lobbies else ():
        own = np.min([ranks[i] for i in ranks if cars[i].bank == cars[place].bank], axis=0)
        rides[place] &= ~(is_hub & is_hub[:, None] & (own > np.min([*ranks.values()], axis=0)))
    return rides


def _direct(building: Building, cars: Cars) -> Mask:
    """[origin, destination]: whether one deck of these cars serves both."""
    trips = np.zeros((building.floors, building.floors), bool)
    for deck in range(cars.decks):
        floors = np.add(cars.stops(building), deck)
        trips[np.ix_(floors, floors)] = True
    return trips


def _as_bits(building: Building, rides: Mapping[int, Mask]) -> NDArray[np.int64]:
    bits = np.zeros((building.floors, building.floors), np.int64)
    for place, own in rides.items():
        bits[own] |= np.left_shift(1, place)
    return bits


def _cost(seconds: float) -> int:
    return round(1e6 * seconds) * _MICROSECOND
