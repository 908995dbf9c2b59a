"""The inputs of the networks: one flat row per decision, most of it describing plans."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.kernel.car import step
from simulator.kernel.compiling import entry, inner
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

COST_UNIT = 60.0
LARGEST = 60_000.0  # replay stores rows as 16-bit floats
_TIME_UNIT_S = 120.0
_SOON_S = 60.0


class Plan(IntEnum):
    """The first columns of a plan's description. `Floors` follow."""

    UNTIL_FREE = 0
    LAST_FLOOR = 1
    UNTIL_RETURN = 2
    STOPS = 3
    RIDERS = 4
    LOAD = 5
    PEAK_LOAD = 6
    UNTIL_DEPARTURE = 7  # from the lobby with riders: the last one planned, else the return
    DEPARTURE_LOAD = 8
    DEPARTURE_SOON = 9
    FLOOR = 10
    DIRECTION = 11
    RIDER_TIME_LEFT = 12
    CAPACITY = 13
    SPEED = 14
    MEAN_SERVED_FLOOR = 15


class Floors(IntEnum):
    """The blocks of a plan's description that have a column per floor."""

    STOP_UP_SOON = 0
    STOP_DOWN_SOON = 1
    DEPARTURE_DESTINATION = 2


_PLAN_COLUMNS, _FLOOR_BLOCKS = len(Plan), len(Floors)
_TRAFFIC_COLUMNS = len(RECENT_S) * (TRIP_KINDS + 1)


class Layout(NamedTuple):
    """Where the parts of a row start."""

    eligible: int  # [car]
    cost: int  # [car] marginal, in COST_UNIT; 0 where not eligible
    rider: int  # [2, floor] origin and destination, one-hot
    traffic: int  # recent arrivals by kind of trip
    plans: int  # [2, car, plan_size] without the rider, then with
    plan_size: int
    size: int


def layout(floors: int, cars: int) -> Layout:
    traffic = 2 * cars + 2 * floors
    plans = traffic + _TRAFFIC_COLUMNS
    plan_size = _PLAN_COLUMNS + _FLOOR_BLOCKS * floors
    return Layout(0, cars, 2 * cars, traffic, plans, plan_size, plans + 2 * cars * plan_size)


@entry
def write_features(rows: Array, at: Layout, world: World) -> None:
    """Fill a row of zeros per building. The offers come with it, from the same plans."""
    _write_rows(rows, at, make_room(world), world)


@inner
def _write_rows(rows: Array, at: Layout, copy: Copy, world: World) -> None:
    floors, cars = len(world.levels_m), world.cars.shape[1]
    for building in range(len(rows)):
        row, group = rows[building], world.groups[building]
        if group.next_rider == group.riders:
            continue
        row[at.rider + group.origin] = row[at.rider + floors + group.destination] = 1
        describe_traffic(row[at.traffic :], group)
        for index in range(cars):
            car, offer = world.cars[building, index], world.offers[building, index]
            flights = world.flights[car.kind]
            without = row[at.plans + index * at.plan_size :]
            count = begin_plan(copy, world, building, index, np.False_)
            describe_plan(without, copy, count, flights, group.now_s)
            keep_plan(car, copy.car[0])
            if offer.eligible:
                count = begin_plan(copy, world, building, index, np.True_)
                describe_plan(without[cars * at.plan_size :], copy, count, flights, group.now_s)
                keep_offer(offer, car, copy, count - 1)
                row[at.eligible + index] = 1
                row[at.cost + index] = bounded(offer.marginal_cost / COST_UNIT)


@inner
def describe_traffic(out: Array, group: Record) -> None:
    for i, span_s in enumerate(RECENT_S):
        column = i * (TRIP_KINDS + 1)
        for kind in range(TRIP_KINDS):
            out[column + kind] = group.recent[i, kind] / span_s  # riders a second
        # Early in an episode the counts are low only because there is little past to count.
        out[column + TRIP_KINDS] = np.exp(-group.now_s / span_s)


@inner
def describe_plan(out: Array, copy: Copy, count: int, flights: Array, now_s: float) -> None:
    car, floors = copy.car[0], len(copy.lines)
    stops_before, load, peak_load = car.stops, car.load, car.load
    departure_s, way = np.inf, car.direction
    out[Plan.FLOOR.value] = (car.target if car.phase == Phase.MOVING else car.floor) / (floors - 1)
    out[Plan.DIRECTION.value] = car.direction
    if doors_open(car):
        _note_stop(out, floors, car.floor, way, 0.0)
    while is_busy(car):
        step(car, copy.lines, copy.riders, flights)
        if car.phase == Phase.OPENING:
            way = car.direction or way
            _note_stop(out, floors, car.floor, way, car.opened_s - now_s)
        elif car.phase == Phase.CLOSING:
            peak_load = max(peak_load, car.load)
            if car.floor == car.lobby and car.load:
                departure_s = car.event_s - car.door_close_s
                _note_departure(out, car, copy.lines)
    end_plan(copy, count, flights, now_s)

    free_s, last_floor = free_at(car, now_s)
    time_left_s = 0.0
    for index in range(count):
        time_left_s += copy.riders[index].dropoff_s - now_s
    out[Plan.UNTIL_FREE.value] = bounded((free_s - now_s) / _TIME_UNIT_S)
    out[Plan.LAST_FLOOR.value] = last_floor / (floors - 1)
    out[Plan.UNTIL_RETURN.value] = bounded((car.return_s - now_s) / _TIME_UNIT_S)
    out[Plan.STOPS.value] = bounded((car.stops - stops_before) / 10)
    out[Plan.RIDERS.value] = bounded(count / car.capacity)
    out[Plan.LOAD.value] = load / car.capacity
    out[Plan.PEAK_LOAD.value] = peak_load / car.capacity
    until_departure_s = min(departure_s, car.return_s) - now_s
    out[Plan.UNTIL_DEPARTURE.value] = bounded(until_departure_s / _TIME_UNIT_S)
    out[Plan.DEPARTURE_SOON.value] = np.exp((now_s - departure_s) / 20)
    out[Plan.RIDER_TIME_LEFT.value] = bounded(time_left_s / car.capacity / _SOON_S)
    out[Plan.CAPACITY.value] = car.capacity / 40
    out[Plan.SPEED.value] = car.speed_m_s / 10
    out[Plan.MEAN_SERVED_FLOOR.value] = car.mean_served_floor / (floors - 1)


@inner
def _note_stop(out: Array, floors: int, floor: int, way: int, until_s: float) -> None:
    block = Floors.STOP_DOWN_SOON if way == DOWN else Floors.STOP_UP_SOON
    column = _PLAN_COLUMNS + block * floors + floor
    if out[column] == 0:
        out[column] = np.exp(-until_s / _SOON_S)


@inner
def _note_departure(out: Array, car: Record, lines: Array) -> None:
    out[Plan.DEPARTURE_LOAD.value] = car.load / car.capacity
    start = _PLAN_COLUMNS + Floors.DEPARTURE_DESTINATION * len(lines)
    for floor in range(len(lines)):
        out[start + floor] = lines[floor, ABOARD].first != NONE


@inner
def bounded(value: float) -> float:
    return max(-LARGEST, min(value, LARGEST))


@entry
def to_half(halves: Array, singles: Array) -> None:
    """Round the bits of 32-bit features to those of 16-bit floats. NumPy's general conversion
    takes a third as long as making the features. Values below 2^-14 become zero, ties are rounded
    away from zero, and every value must be a number no larger than `LARGEST`."""
    for i in range(len(singles)):
        bits = np.int32(singles[i])
        size = np.int32((((bits & 0x7FFFFFFF) + 0x1000) >> 13) - (112 << 10))
        halves[i] = ((bits >> 16) & 0x8000) | size if size >= 1 << 10 else 0
