"""A plan with the next rider, for when only its cost and its end are wanted.

Most of a race's time is spent here. Once a plan's car has opened its doors, it gets no new rider,
and goes from stop to stop. So from then on, one short loop can follow the rules of `car` and
`travel`. It copies no rider, and a set of floors is one integer with a bit for each. A test holds
it to the plans that are run step by step.
"""

from typing import Any

import numpy as np

from simulator.kernel.car import gets_in, join, reaches_s, wait_cost
from simulator.kernel.compiling import copy_bytes, inner
from simulator.kernel.energy import flight_wh
from simulator.kernel.marks import bit_of, first_bit, mark
from simulator.kernel.plans import Copy, copy_car, sum_up
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record, World
from simulator.kernel.travel import heed_call, is_transferring, move_on

MOST_FLOORS = 64
_ALL_FLOORS = -1  # as a set: every bit is 1


@inner
def quick_plan(copy: Copy, world: World, building: int, index: int) -> None:
    """Leaves the plan's end in the copy's car, and the newcomer's pickup in its first rider."""
    copy_car(copy, world, building, index)
    copy_bytes(copy.lines, world.lines[building, index])
    car, group, riders = copy.car[0], world.groups[building], world.riders[building]
    flights, newcomer = world.flights[car.kind], group.next_rider

    way = UP if group.destination > group.origin else DOWN
    line = copy.lines[group.origin, way]
    ahead = NONE if line.first == NONE else line.last
    join(line, riders, newcomer)
    mark(car, copy.lines, group.origin, way)
    car.assigned += 1
    heed_call(car, flights, group.origin, way, group.now_s)
    queue = copy.lines[car.floor, car.direction]
    if car.phase == Phase.DWELLING and gets_in(car, riders, queue, car.event_s):
        car.phase, car.event_s = Phase.HOLDING, group.now_s
    while not is_transferring(car):
        move_on(car, flights)

    costs = _make_stops(copy, riders, flights, newcomer, group.now_s)
    sum_up(car, flights, group.now_s)
    car.owed += costs
    if ahead != NONE:
        riders[ahead].behind = NONE  # that rider is the real one, and `join` has changed it


@inner
def _make_stops(copy: Copy, riders: Array, flights: Array, newcomer: int, now_s: float) -> float:
    """From open doors until they close on an empty car. Returns what its riders cost."""
    car, costs = copy.car[0], 0.0
    floor, way, last_way, load = bit_of(car.floor), car.direction, car.last_way, np.int64(car.load)
    time_s, opened_s, level_s = car.event_s, car.opened_s, car.level_s
    # The floors that riders aboard go to, and those where others wait to go its way or the other.
    exits, along, against = car.marks[ABOARD, 0], car.marks[way, 0], car.marks[-way, 0]
    while True:
        here = 1 << floor
        leaving, their_costs = _let_out(copy, riders, floor, opened_s, now_s)
        load, exits, costs = load - leaving, exits & ~here, costs + their_costs
        for _ in range(leaving):  # a product would not round as the real car's clock does
            time_s += car.transfer_s

        queue = copy.lines[floor, way]
        while along & here and load < car.capacity:
            rider = riders[np.uint32(queue.first)]
            at_door_s = reaches_s(car, rider)
            if at_door_s > time_s + car.dwell_s and rider.arrival_s > opened_s:
                break
            costs += _let_in(copy, queue, rider, max(opened_s, at_door_s), newcomer, now_s)
            time_s = max(time_s, at_door_s) + car.transfer_s
            load, exits = load + 1, exits | 1 << rider.destination
            along &= ~here if queue.first == NONE else _ALL_FLOORS
        time_s = time_s + car.dwell_s + car.door_close_s

        work = exits | along | against
        if not work:
            break
        if not work & _beyond(floor, way) and not along & here:
            # Only an outside simulator's car can be left facing away from all its work.
            way, along, against = -way, against, along
            work &= here if along & here else _ALL_FLOORS
        beyond, pickups = _beyond(floor, way), along if load < car.capacity else 0
        # It opens again for a rider who came too late, if it is not level or has nowhere to go.
        if work & beyond and time_s < level_s and pickups & here:
            time_s = level_s
        elif work & beyond:
            stops = (exits | pickups) & beyond
            target = bit_of(first_bit(stops, way) if stops else first_bit(against & beyond, -way))
            delay_s = car.start_delay_s + (car.turn_s if way == -last_way else 0.0)
            time_s, level_s = _fly(
                car, flights[floor, target], max(time_s, level_s) + delay_s, load
            )
            floor, last_way = target, way
            if not (along & 1 << floor) | (work & _beyond(floor, way)):
                way, along, against = -way, against, along
        opened_s, time_s = time_s, time_s + car.door_open_s
        car.stops += 1
        car.spent += car.energy_weight * car.opening_wh

    car.phase, car.event_s, car.floor, car.last_way = Phase.CLOSING, time_s, floor, last_way
    return float(costs)


@inner
def _let_out(
    copy: Copy, riders: Array, floor: int, opened_s: float, now_s: float
) -> tuple[int, float]:
    """Returns how many leave, and what they cost beyond what `_let_in` has counted.

    Those who entered during the plan are only a number. The others are still in their line.
    """
    car, line = copy.car[0], copy.lines[floor, ABOARD]
    leaving, index, costs = copy.entered[floor], line.first, 0.0
    while index != NONE:
        rider = riders[np.uint32(index)]
        costs += _cost_until(now_s, car, rider, rider.pickup_s)
        leaving, index = leaving + 1, rider.behind
    copy.entered[floor], line.first = 0, NONE
    return leaving, costs + leaving * car.transit_weight * (opened_s - now_s)


@inner
def _let_in(
    copy: Copy, queue: Record, rider: Record, pickup_s: float, newcomer: int, now_s: float
) -> float:
    """Take the first rider of a queue. Returns that rider's cost, but for the ride to come."""
    if queue.first == newcomer:
        copy.riders[0].pickup_s = pickup_s
    queue.first = rider.behind
    copy.entered[bit_of(rider.destination)] += 1
    return _cost_until(now_s, copy.car[0], rider, pickup_s)


@inner
def _fly(car: Record, flight: Record, moved_s: float, load: Any) -> tuple[float, float]:
    """Returns when the doors start to open, and when the car is level."""
    if car.energy_weight:
        car.spent += car.energy_weight * flight_wh(car, flight, load)
    level_s = moved_s + flight.flight_s
    return max(level_s - car.advance_opening_s, moved_s + flight.brake_s), level_s


@inner
def _beyond(floor: int, way: int) -> int:
    return -2 << floor if way == UP else (1 << floor) - 1


@inner
def _cost_until(now_s: float, car: Record, rider: Record, pickup_s: float) -> float:
    """A rider's cost, as if the drop-off were now. The transit from now on is added at the exit."""
    waiting = wait_cost(car, pickup_s - rider.arrival_s)
    return float(waiting + car.transit_weight * (now_s - pickup_s))
