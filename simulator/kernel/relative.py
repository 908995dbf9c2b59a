"""The inputs of an agent for any building. Floors become bands, and times shares of a round trip.

A row describes the building and its traffic, and then has a block for each car. A block of zeros
is no car, so rows of different buildings can be filled up to one length.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.kernel.car import step
from simulator.kernel.compiling import entry, inner
from simulator.kernel.features import bounded
from simulator.kernel.plans import (
    Copy,
    begin_plan,
    end_plan,
    free_at,
    is_busy,
    keep_offer,
    keep_plan,
    make_room,
)
from simulator.kernel.records import (
    ABOARD,
    DOWN,
    NONE,
    RECENT_S,
    TRIP_KINDS,
    Array,
    Phase,
    Record,
    World,
)
from simulator.kernel.travel import doors_open

BANDS = 16
UNIT_TRIPS = 0.4  # the unit of time, in round trips: about as long as a journey
_BUILDING_COLUMNS, _CAR_COLUMNS = 12, 8
_PRIOR_S = 15.0  # keeps the first few riders of an episode from looking like a rush


class Profile(NamedTuple):
    """What the rows say of a building that never changes, from `simulator.tables.profile`."""

    unit_s: float
    unit_cost: float  # of a journey that takes `unit_s`
    handled_per_s: float  # the riders that full cars would carry in an up-peak
    stops: float  # in a round trip
    building: Array  # [input]; the first is the room in its cars
    cars: Array  # [car, input]
    bands: Array  # [floor, band]
    places: Array  # [floor] the share of the population below it


class Plan(IntEnum):
    """The first columns of a plan's description. The car's own follow, and then three blocks of
    bands: how soon it stops going up, how soon going down, and where its departure goes."""

    IS_A_CAR = 0
    UNTIL_FREE = 1
    LAST_PLACE = 2
    UNTIL_RETURN = 3
    STOPS = 4
    RIDERS = 5
    LOAD = 6
    PEAK_LOAD = 7
    UNTIL_DEPARTURE = 8  # from the lobby with riders: the last one planned, else the return
    DEPARTURE_LOAD = 9
    DEPARTURE_SOON = 10
    PLACE = 11
    DIRECTION = 12
    RIDER_TIME_LEFT = 13
    IS_IDLE = 14
    ENDS_AT_ENTRANCE = 15


_OWN = len(Plan)
_UP, _DOWN, _DEPARTURE = (_OWN + _CAR_COLUMNS + block * BANDS for block in range(3))
PLAN_SIZE = _DEPARTURE + BANDS

# Where the parts of a row start. The rider's two places come first.
BUILDING = 2
_TRAFFIC = BUILDING + _BUILDING_COLUMNS
_MIX = _TRAFFIC + len(RECENT_S) * TRIP_KINDS
BLOCKS = _MIX + TRIP_KINDS
# And of a car's block. Its plans are without the rider, then with.
ELIGIBLE, COST, REWARD, PLANS = range(4)
BLOCK_SIZE = PLANS + 2 * PLAN_SIZE


@entry
def write_rows(rows: Array, profile: Profile, world: World) -> None:
    """Fill a row of zeros per building. The offers come with it, from the same plans."""
    _write_rows(rows, profile, make_room(world), world)


@inner
def _write_rows(rows: Array, profile: Profile, copy: Copy, world: World) -> None:
    for building in range(len(rows)):
        row, group = rows[building], world.groups[building]
        if group.next_rider == group.riders:
            continue
        row[0], row[1] = profile.places[group.origin], profile.places[group.destination]
        describe_building(row, profile, group)
        for index in range(world.cars.shape[1]):
            car, offer = world.cars[building, index], world.offers[building, index]
            block, flights = row[BLOCKS + index * BLOCK_SIZE :], world.flights[car.kind]
            for with_rider in range(1 + offer.eligible):
                plan = block[PLANS + with_rider * PLAN_SIZE :]
                count = begin_plan(copy, world, building, index, np.bool_(with_rider))
                describe_car(plan, profile, index)
                describe_plan(plan, profile, copy, count, flights, group.now_s)
                if with_rider:
                    keep_offer(offer, car, copy, count - 1)
                    block[ELIGIBLE] = 1
                    block[COST] = bounded(offer.marginal_cost / profile.unit_cost)
                    block[REWARD] = -block[COST]
                else:
                    keep_plan(car, copy.car[0])


@inner
def describe_building(row: Array, profile: Profile, group: Record) -> None:
    _add(row[BUILDING:], profile.building, 1.0)
    for i, span_s in enumerate(RECENT_S):
        watched_s = min(span_s, span_s * (1 - np.exp(-group.now_s / span_s)) + _PRIOR_S)
        for kind in range(TRIP_KINDS):
            load = group.recent[i, kind] / watched_s / profile.handled_per_s
            row[_TRAFFIC + i * TRIP_KINDS + kind] = 4 * load / (2 + load)
    counts = group.recent[len(RECENT_S) - 1]
    for kind in range(TRIP_KINDS):
        row[_MIX + kind] = 2 * counts[kind] / (counts[0] + counts[1] + counts[2] + 1)


@inner
def describe_car(out: Array, profile: Profile, index: int) -> None:
    _add(out[_OWN:], profile.cars[index], 1.0)


@inner
def describe_plan(
    out: Array, profile: Profile, copy: Copy, count: int, flights: Array, now_s: float
) -> None:
    car, unit_s = copy.car[0], profile.unit_s
    stops_before, peak_load, departure_s, way = car.stops, car.load, np.inf, car.direction
    out[Plan.IS_A_CAR.value] = 1
    out[Plan.IS_IDLE.value] = count == 0
    out[Plan.PLACE.value] = profile.places[car.target if car.phase == Phase.MOVING else car.floor]
    out[Plan.DIRECTION.value] = car.direction
    out[Plan.LOAD.value] = car.load / car.capacity
    if doors_open(car):
        _note_stop(out, profile, car.floor, way, 0.0)
    while is_busy(car):
        step(car, copy.lines, copy.riders, flights)
        if car.phase == Phase.OPENING:
            way = car.direction or way
            _note_stop(out, profile, car.floor, way, car.opened_s - now_s)
        elif car.phase == Phase.CLOSING:
            peak_load = max(peak_load, car.load)
            if car.floor == car.lobby and car.load:
                departure_s = car.event_s - car.door_close_s
                _note_departure(out, profile, car, copy.lines)
    end_plan(copy, count, flights, now_s)

    free_s, last_floor = free_at(car, now_s)
    time_left_s = 0.0
    for index in range(count):
        time_left_s += copy.riders[index].dropoff_s - now_s
    out[Plan.UNTIL_FREE.value] = bounded((free_s - now_s) / (2 * unit_s))
    out[Plan.LAST_PLACE.value] = profile.places[last_floor]
    out[Plan.ENDS_AT_ENTRANCE.value] = profile.bands[last_floor, 0]
    out[Plan.UNTIL_RETURN.value] = bounded((car.return_s - now_s) / (2 * unit_s))
    out[Plan.STOPS.value] = bounded((car.stops - stops_before) / profile.stops)
    out[Plan.RIDERS.value] = bounded(count / car.capacity)
    out[Plan.PEAK_LOAD.value] = peak_load / car.capacity
    until_departure_s = min(departure_s, car.return_s) - now_s
    out[Plan.UNTIL_DEPARTURE.value] = bounded(until_departure_s / (2 * unit_s))
    out[Plan.DEPARTURE_SOON.value] = np.exp(3 * (now_s - departure_s) / unit_s)
    out[Plan.RIDER_TIME_LEFT.value] = bounded(time_left_s / car.capacity / unit_s)


@inner
def _note_stop(out: Array, profile: Profile, floor: int, way: int, until_s: float) -> None:
    soon = np.exp(-until_s / profile.unit_s)
    _add(out[_DOWN if way == DOWN else _UP :], profile.bands[floor], soon)


@inner
def _note_departure(out: Array, profile: Profile, car: Record, lines: Array) -> None:
    out[Plan.DEPARTURE_LOAD.value] = car.load / car.capacity
    for band in range(BANDS):
        out[_DEPARTURE + band] = 0
    for floor in range(len(lines)):
        if lines[floor, ABOARD].first != NONE:
            _add(out[_DEPARTURE:], profile.bands[floor], 1.0)


@inner
def _add(out: Array, values: Array, weight: float) -> None:
    for i in range(len(values)):
        out[i] += np.float32(weight) * values[i]
