"""The cost that has really been borne, plus that which the plans still expect.

Rewards are minus its changes. It reads the true queues, so it is never shown to a controller.
"""

import numpy as np

from simulator.kernel.buttons.calls import answering_car
from simulator.kernel.buttons.plans import copy_aboard, make_room, price_plan, run_plan
from simulator.kernel.buttons.records import Halls
from simulator.kernel.car import cost, line_up, wait_cost
from simulator.kernel.compiling import entry, inner
from simulator.kernel.plans import Copy, end_plan, keep_plan, room_for
from simulator.kernel.records import NONE, Array, World


@entry
def expected_totals(world: World, halls: Halls, buildings: Array) -> Array:
    totals, copy = np.empty(len(buildings)), make_room(world, halls)
    for i, building in enumerate(buildings):
        totals[i] = _borne(world, halls, building) + _expected(copy, world, halls, building)
    return totals


@entry
def informed_totals(world: World, halls: Halls, buildings: Array) -> Array:
    """With the riders who really wait in place of the expected ones."""
    totals, under_way = np.empty(len(buildings)), 0
    for i, building in enumerate(buildings):
        totals[i] = _borne(world, halls, building)
        under_way = max(
            under_way, world.groups[building].next_rider - halls.boards[building].settled
        )
    copy = room_for(world, under_way)
    for i, building in enumerate(buildings):
        for index in range(world.cars.shape[1]):
            totals[i] += _informed(copy, world, halls, building, index)
    return totals


@inner
def _borne(world: World, halls: Halls, building: int) -> float:
    board, group, riders = halls.boards[building], world.groups[building], world.riders[building]
    car = world.cars[building, 0]  # for the objective's weights
    while board.settled < group.next_rider and not np.isnan(riders[board.settled].exit_s):
        board.settled_cost += cost(car, riders[board.settled])
        board.settled += 1
    total: float = board.settled_cost
    for each in world.cars[building]:
        total += each.spent
    for rider in riders[board.settled : group.next_rider]:
        if rider.car == NONE:
            total += wait_cost(car, group.now_s - rider.arrival_s)
        elif np.isnan(rider.exit_s):
            total += wait_cost(car, rider.pickup_s - rider.arrival_s)
            total += car.transit_weight * (group.now_s - rider.pickup_s)
        else:
            total += cost(car, rider)
    return total


@inner
def _expected(copy: Copy, world: World, halls: Halls, building: int) -> float:
    total = 0.0
    for index in range(world.cars.shape[1]):
        car = world.cars[building, index]
        if np.isnan(car.owed):
            run_plan(copy, world, halls, building, index, np.False_)
            keep_plan(car, copy.car[0])
        total += car.owed
    return total


@inner
def _informed(copy: Copy, world: World, halls: Halls, building: int, index: int) -> float:
    count, now_s = copy_aboard(copy, world, building, index), world.groups[building].now_s
    car, aboard = copy.car[0], count
    for button in range(halls.first_button[car.floor], halls.first_button[car.floor + 1]):
        if answering_car(world, halls, building, button) == index:
            count = _copy_queue(copy, count, world, halls, building, button)
    for call in halls.calls[building, : halls.boards[building].calls]:
        if call.car == index:
            count = _copy_queue(copy, count, world, halls, building, call.button)
    car.assigned = count
    end_plan(copy, count, world.flights[car.kind], now_s)
    price_plan(copy, aboard, count, now_s)
    return float(car.owed)


@inner
def _copy_queue(
    copy: Copy, count: int, world: World, halls: Halls, building: int, button: int
) -> int:
    riders, own = world.riders[building], halls.buttons[button]
    rider = halls.queues[building, button].first
    while rider != NONE:
        copy.riders[count], copy.weights[count] = riders[rider], 1.0
        line_up(copy.car[0], copy.lines, own.floor, own.way, copy.riders, count)
        rider = riders[rider].behind
        count += 1
    return count
