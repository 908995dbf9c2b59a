"""The inputs of an agent for one building: a flat row per decision, most of it describing plans.

With no subject to decide on, both of a car's plans are the same.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.kernel.belief.offers import extra_cost, make_plan, sum_up_plan
from simulator.kernel.belief.plans import Plan, Room, plan_in
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.decision import Decision
from simulator.kernel.records import (
    DOWN,
    NONE,
    RECENT_S,
    TRIP_KINDS,
    Array,
    Record,
    World,
    Worlds,
    world_of,
)
from simulator.kernel.rules.estimates import fading
from simulator.kernel.rules.marks import has_floor

COST_UNIT = 60.0
LARGEST = 60_000.0  # replay stores rows as 16-bit floats
_TIME_UNIT_S = 120.0
_SOON_S = _MINUTE_S = 60.0


class PlanColumn(IntEnum):
    """The first columns of a plan's description. The `FloorBlock`s follow."""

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


class FloorBlock(IntEnum):
    """The blocks of a plan's description that have a column per floor."""

    STOP_UP_SOON = 0
    STOP_DOWN_SOON = 1
    DEPARTURE_DESTINATION = 2


class CallColumn(IntEnum):
    """Under buttons these replace the last block, as far as it has room."""

    WAIT_LEFT = 0
    COUNT = 1
    RIDERS = 2
    RIDER_WAIT_LEFT = 3
    AGE = 4
    SOON = 5
    LONGEST_WAIT_LEFT = 6
    TRANSIT = 7
    LOBBY_SOON = 8
    UNTIL_DELIVERED = 9


_PLAN_COLUMNS, _FLOOR_BLOCKS = len(PlanColumn), len(FloorBlock)
TRAFFIC_COLUMNS = len(RECENT_S) * (TRIP_KINDS + 1)


class Layout(NamedTuple):
    """Where the parts of a row start."""

    eligible: int  # [car]
    cost: int  # [car] beyond that of the car which has the call, in COST_UNIT; 0 where not eligible
    rider: int  # [2, floor] the origin, and each destination that it may have
    traffic: int  # recent arrivals by kind of trip
    plans: int  # [2, car, plan_size] without the rider, then with
    plan_size: int
    size: int


def layout(floors: int, cars: int) -> Layout:
    traffic = 2 * cars + 2 * floors
    plans = traffic + TRAFFIC_COLUMNS
    plan_size = _PLAN_COLUMNS + _FLOOR_BLOCKS * floors
    return Layout(0, cars, 2 * cars, traffic, plans, plan_size, plans + 2 * cars * plan_size)


@lean_entry
def write_rows(rows: Array, at: Layout, worlds: Worlds, room: Room) -> None:
    """Fill a row of zeros per building. The offers come with it, from the same plans."""
    plan = plan_in(room)
    floors, cars = len(worlds.halls), worlds.cars.shape[1]
    for building, row in enumerate(rows):
        world = world_of(worlds, building)
        if has_no_row(world):
            continue
        describe_subject(row[at.rider :], world.status, floors)
        describe_traffic(row[at.traffic :], world.status)
        for index, offer in enumerate(world.offers):
            for with_subject in range(1 + offer.eligible):
                if len(world.buttons):
                    make_plan(world, plan, index, np.bool_(with_subject))
                else:
                    sum_up_plan(world, plan, index, np.bool_(with_subject))
                out = row[at.plans + (with_subject * cars + index) * at.plan_size :]
                _describe_plan(out, plan, world.status.now_s)
                last_block = out[at.plan_size - floors : at.plan_size]
                if len(world.buttons):
                    _describe_calls(last_block, plan, world.status.now_s)
                elif plan.summary.departure_load:
                    for floor in range(floors):
                        last_block[floor] = has_floor(plan.summary.departure_marks, floor)
        for index, offer in enumerate(world.offers):
            if offer.eligible:
                row[at.eligible + index] = 1
                row[at.cost + index] = bounded(extra_cost(world, index) / COST_UNIT)


@inner
def has_no_row(world: World) -> bool:
    """The plans of a building that has ended with riders under way would be work for nothing."""
    under_way = 0
    for car in world.cars:
        under_way += car.assigned
    return bool(world.status.decision == Decision.ENDED and under_way)


@inner
def describe_subject(out: Array, status: Record, floors: int) -> None:
    out[status.origin] = status.way != 0
    if status.destination != NONE:
        out[floors + status.destination] = 1
    else:
        for floor in range(floors):
            out[floors + floor] = (floor - status.origin) * status.way > 0


@inner
def describe_traffic(out: Array, status: Record) -> None:
    for span, span_s in enumerate(RECENT_S):
        column, share = span * (TRIP_KINDS + 1), fading(status, span)
        for kind in range(TRIP_KINDS):
            out[column + kind] = share * status.seen[span, kind] / span_s  # riders a second
        # Early in an episode the counts are low only because there is little past to count.
        out[column + TRIP_KINDS] = np.exp(-status.now_s / span_s)


@inner
def _describe_plan(out: Array, plan: Plan, now_s: float) -> None:
    car, summary, floors = plan.car, plan.summary, len(plan.lines)
    until_departure_s = min(summary.departure_s, car.return_s) - now_s
    out[PlanColumn.UNTIL_FREE.value] = bounded((car.free_s - now_s) / _TIME_UNIT_S)
    out[PlanColumn.LAST_FLOOR.value] = summary.last_floor / (floors - 1)
    out[PlanColumn.UNTIL_RETURN.value] = bounded((car.return_s - now_s) / _TIME_UNIT_S)
    out[PlanColumn.STOPS.value] = bounded(summary.stops_to_come / 10)
    out[PlanColumn.RIDERS.value] = bounded(summary.rides / car.capacity)
    out[PlanColumn.LOAD.value] = summary.load / car.capacity
    out[PlanColumn.PEAK_LOAD.value] = summary.peak_load / car.capacity
    out[PlanColumn.UNTIL_DEPARTURE.value] = bounded(until_departure_s / _TIME_UNIT_S)
    out[PlanColumn.DEPARTURE_LOAD.value] = summary.departure_load / car.capacity
    out[PlanColumn.DEPARTURE_SOON.value] = np.exp((now_s - summary.departure_s) / 20)
    out[PlanColumn.FLOOR.value] = summary.floor / (floors - 1)
    out[PlanColumn.DIRECTION.value] = summary.direction
    out[PlanColumn.RIDER_TIME_LEFT.value] = bounded(summary.time_left_s / car.capacity / _SOON_S)
    out[PlanColumn.CAPACITY.value] = car.capacity / 40
    out[PlanColumn.SPEED.value] = car.speed_m_s / 10
    out[PlanColumn.MEAN_SERVED_FLOOR.value] = car.mean_served_floor / (floors - 1)
    for stop in plan.stops[: summary.stops]:
        block = FloorBlock.STOP_DOWN_SOON if stop.way == DOWN else FloorBlock.STOP_UP_SOON
        column = _PLAN_COLUMNS + block * floors + stop.floor
        if out[column] == 0:
            out[column] = np.exp((now_s - stop.opened_s) / _SOON_S)


@inner
def _describe_calls(out: Array, plan: Plan, now_s: float) -> None:
    """Which part of a plan is a guess. The riders of one call follow one another."""
    floor, longest = NONE, 0.0
    for index in range(plan.summary.known, plan.summary.rides):
        ride, riders = plan.rides[index], plan.shares[index].riders
        until = (ride.pickup_s - now_s) / _MINUTE_S
        _add(out, CallColumn.RIDERS.value, riders / 10)
        _add(out, CallColumn.RIDER_WAIT_LEFT.value, riders * until / 5)
        if ride.origin != floor:
            floor, longest = ride.origin, max(longest, until)
            _add(out, CallColumn.WAIT_LEFT.value, until)
            _add(out, CallColumn.COUNT.value, 0.3)
            _add(out, CallColumn.AGE.value, (now_s - ride.arrival_s) / _MINUTE_S)
            _add(out, CallColumn.SOON.value, np.exp(-4 * until))
            _add(out, CallColumn.TRANSIT.value, (ride.dropoff_s - ride.pickup_s) / _MINUTE_S)
            _add(out, CallColumn.LOBBY_SOON.value, (floor == plan.car.lobby) * np.exp(-2 * until))
    empty_s = now_s
    for ride in plan.rides[: plan.summary.known]:
        empty_s = max(empty_s, ride.dropoff_s)
    _add(out, CallColumn.LONGEST_WAIT_LEFT.value, longest)
    _add(out, CallColumn.UNTIL_DELIVERED.value, (empty_s - now_s) / _MINUTE_S)


@inner
def _add(out: Array, column: int, value: float) -> None:
    if column < len(out):
        out[column] = bounded(out[column] + value)


@inner
def bounded(value: float) -> float:
    return max(-LARGEST, min(value, LARGEST))
