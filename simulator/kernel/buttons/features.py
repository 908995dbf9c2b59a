"""The networks' rows under buttons. They are laid out as under destination calls.

A car's cost is counted from that of the car which has the call, so leaving it there costs nothing.
With no call on offer, both of a car's plans are the same.
"""

from enum import IntEnum

import numpy as np

from simulator.kernel import features, relative
from simulator.kernel.buttons.plans import begin_plan, holder, keep_either, make_room, price_plan
from simulator.kernel.buttons.records import Halls
from simulator.kernel.compiling import entry, inner
from simulator.kernel.features import COST_UNIT, Layout, bounded
from simulator.kernel.plans import Copy
from simulator.kernel.records import NONE, Array, World
from simulator.kernel.relative import BLOCK_SIZE, BLOCKS, PLAN_SIZE, PLANS, Profile

_MINUTE_S = 60.0


class Calls(IntEnum):
    """These replace the last block of a plan's description, as far as it has room."""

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


@entry
def write_features(rows: Array, at: Layout, world: World, halls: Halls) -> None:
    """Fill a row of zeros per building. The offers come with it, from the same plans."""
    _write_features(rows, at, make_room(world, halls), world, halls)


@inner
def _write_features(rows: Array, at: Layout, copy: Copy, world: World, halls: Halls) -> None:
    floors, cars = len(world.levels_m), world.cars.shape[1]
    for building in range(len(rows)):
        row, group = rows[building], world.groups[building]
        way = _offered_way(halls, building)
        if way:
            row[at.rider + group.origin] = 1
            for floor in range(floors):
                row[at.rider + floors + floor] = (floor - group.origin) * way > 0
        features.describe_traffic(row[at.traffic :], group)
        for index in range(cars):
            car, offer = world.cars[building, index], world.offers[building, index]
            holds = holder(halls, building) == index
            for with_call in range(1 + offer.eligible):
                plan = row[at.plans + (with_call * cars + index) * at.plan_size :]
                changed = np.bool_(way != 0 and with_call != holds)
                count, newcomer = begin_plan(copy, world, halls, building, index, changed)
                features.describe_plan(plan, copy, count, world.flights[car.kind], group.now_s)
                last_block = plan[at.plan_size - floors : at.plan_size]
                _describe_calls(last_block, copy, car.load, count, group.now_s)
                price_plan(copy, car.load, count, group.now_s)
                keep_either(copy, car, offer, with_call if way else 0, newcomer, holds)
        for index in range(cars):
            if world.offers[building, index].eligible:
                row[at.eligible + index] = 1
                row[at.cost + index] = bounded(_cost(world, halls, building, index) / COST_UNIT)


@inner
def _describe_calls(out: Array, copy: Copy, aboard: int, count: int, now_s: float) -> None:
    """Which part of a finished plan is a guess. The riders of one call follow one another."""
    out[:] = 0
    floor, longest = NONE, 0.0
    for index in range(aboard, count):
        rider, weight = copy.riders[index], copy.weights[index]
        until = (rider.pickup_s - now_s) / _MINUTE_S
        _add(out, Calls.RIDERS.value, weight / 10)
        _add(out, Calls.RIDER_WAIT_LEFT.value, weight * until / 5)
        if rider.origin != floor:
            floor, longest = rider.origin, max(longest, until)
            _add(out, Calls.WAIT_LEFT.value, until)
            _add(out, Calls.COUNT.value, 0.3)
            _add(out, Calls.AGE.value, (now_s - rider.arrival_s) / _MINUTE_S)
            _add(out, Calls.SOON.value, np.exp(-4 * until))
            _add(out, Calls.TRANSIT.value, (rider.dropoff_s - rider.pickup_s) / _MINUTE_S)
            _add(out, Calls.LOBBY_SOON.value, (floor == copy.car[0].lobby) * np.exp(-2 * until))
    empty_s = now_s
    for rider in copy.riders[:aboard]:
        empty_s = max(empty_s, rider.dropoff_s)
    _add(out, Calls.LONGEST_WAIT_LEFT.value, longest)
    _add(out, Calls.UNTIL_DELIVERED.value, (empty_s - now_s) / _MINUTE_S)


@inner
def _add(out: Array, column: int, value: float) -> None:
    if column < len(out):
        out[column] = bounded(out[column] + value)


@entry
def write_relative(rows: Array, profile: Profile, world: World, halls: Halls) -> None:
    """The same for an agent for any building."""
    _write_relative(rows, profile, make_room(world, halls), world, halls)


@inner
def _write_relative(rows: Array, profile: Profile, copy: Copy, world: World, halls: Halls) -> None:
    for building in range(len(rows)):
        row, group = rows[building], world.groups[building]
        way = _offered_way(halls, building)
        row[0], row[1] = profile.places[group.origin], (1 + way) / 2
        relative.describe_building(row, profile, group)
        for index in range(world.cars.shape[1]):
            car, offer = world.cars[building, index], world.offers[building, index]
            holds, flights = holder(halls, building) == index, world.flights[car.kind]
            for with_call in range(1 + offer.eligible):
                plan = row[BLOCKS + index * BLOCK_SIZE + PLANS + with_call * PLAN_SIZE :]
                changed = np.bool_(way != 0 and with_call != holds)
                count, newcomer = begin_plan(copy, world, halls, building, index, changed)
                relative.describe_car(plan, profile, index)
                relative.describe_plan(plan, profile, copy, count, flights, group.now_s)
                price_plan(copy, car.load, count, group.now_s)
                keep_either(copy, car, offer, with_call if way else 0, newcomer, holds)
        for index in range(world.cars.shape[1]):
            if world.offers[building, index].eligible:
                block = row[BLOCKS + index * BLOCK_SIZE :]
                cost = bounded(_cost(world, halls, building, index) / profile.unit_cost)
                block[relative.ELIGIBLE], block[relative.COST] = 1, cost
                block[relative.REWARD] = -cost


@inner
def _offered_way(halls: Halls, building: int) -> int:
    """0 if no call is on offer."""
    offered = halls.boards[building].offered
    return 0 if offered == NONE else halls.buttons[halls.calls[building, offered].button].way


@inner
def _cost(world: World, halls: Halls, building: int, index: int) -> float:
    offers, present = world.offers[building], holder(halls, building)
    spared = 0.0 if present == NONE else offers[present].marginal_cost
    return float(offers[index].marginal_cost - spared)
