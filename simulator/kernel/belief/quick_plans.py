"""A short cut, where plans hold: only the cost and the end of a plan with a new rider.

Most of a race's time is spent here. Once a plan's car has opened its doors, it gets no new rider,
and goes from stop to stop. So from then on, one short loop can follow the rules of `car` and
`travel`. It copies no rider, and a set of floors is one integer with a bit for each. A test holds
it to the plans that are run step by step.
"""

from typing import Any

import numpy as np

from simulator.kernel.belief.cars import copy_car
from simulator.kernel.belief.plans import Plan, sum_up
from simulator.kernel.compiling import copy_bytes, inner
from simulator.kernel.records import ABOARD, NONE, UP, Array, Phase, Record, World
from simulator.kernel.riders import RIDER_KG
from simulator.kernel.rules.car import join, next_in, reaches_s, wait_cost
from simulator.kernel.rules.energy import flight_wh
from simulator.kernel.rules.marks import bit_of, first_bit, mark
from simulator.kernel.rules.travel import heed_call, is_transferring, move_on

MOST_FLOORS = 64
_ALL_FLOORS = -1  # as a set: every bit is 1


@inner
def quick_plan(world: World, plan: Plan, index: int) -> None:
    """Leaves the plan's end in its car, and the newcomer's pickup in its first ride."""
    copy_car(world, index, plan.car)
    copy_bytes(plan.lines, world.lines[index])
    car, status, rides = plan.car, world.status, world.rides
    flights, newcomer, way = world.flights[car.kind], status.subject, status.way
    plan.summary.newcomer = 0

    line = plan.lines[status.origin, way]
    ahead = NONE if line.first == NONE else line.last
    join(line, rides, newcomer)
    mark(car, plan.lines, status.origin, way)
    car.assigned += 1
    heed_call(car, flights, status.origin, way, status.now_s)
    queue = plan.lines[car.floor, car.direction]
    fits = world.fits[car.kind]
    if car.phase == Phase.DWELLING and next_in(car, rides, queue, fits, car.event_s) != NONE:
        car.phase, car.event_s = Phase.HOLDING, status.now_s
    while not is_transferring(car):
        move_on(car, flights)

    costs = _make_stops(plan, rides, flights, newcomer, status.now_s)
    sum_up(plan, flights, status.now_s)
    car.owed += costs
    if ahead != NONE:
        rides[ahead].behind = NONE  # that rider is the real one, and `join` has changed it


@inner
def _make_stops(plan: Plan, rides: Array, flights: Array, newcomer: int, now_s: float) -> float:
    """From open doors until they close on an empty car. Returns what its riders cost."""
    car, costs = plan.car, 0.0
    floor, way, last_way, load = bit_of(car.floor), car.direction, car.last_way, np.int64(car.load)
    time_s, opened_s, level_s = car.event_s, car.opened_s, car.level_s
    # The floors that riders aboard go to, and those where others wait to go its way or the other.
    exits, along, against = car.marks[ABOARD, 0], car.marks[way, 0], car.marks[-way, 0]
    while True:
        here = 1 << floor
        leaving, their_costs = _let_out(plan, rides, floor, opened_s, now_s)
        load, exits, costs = load - leaving, exits & ~here, costs + their_costs
        for _ in range(leaving):  # a product would not round as the real car's clock does
            time_s += car.transfer_s

        queue = plan.lines[floor, way]
        while along & here and load < car.capacity:
            ride = rides[np.uint32(queue.first)]
            at_door_s = reaches_s(car, ride)
            if at_door_s > time_s + car.dwell_s and ride.arrival_s > opened_s:
                break
            costs += _let_in(plan, queue, ride, max(opened_s, at_door_s), newcomer, now_s)
            time_s = max(time_s, at_door_s) + car.transfer_s
            load, exits = load + 1, exits | 1 << ride.destination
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
    plan: Plan, rides: Array, floor: int, opened_s: float, now_s: float
) -> tuple[int, float]:
    """Returns how many leave, and what they cost beyond what `_let_in` has counted.

    Those who entered during the plan are only a number. The others are still in their line.
    """
    car, line = plan.car, plan.lines[floor, ABOARD]
    leaving, index, costs = plan.entered[floor], line.first, 0.0
    while index != NONE:
        ride = rides[np.uint32(index)]
        costs += _cost_until(now_s, car, ride, ride.pickup_s)
        leaving, index = leaving + 1, ride.behind
    plan.entered[floor], line.first = 0, NONE
    return leaving, costs + leaving * car.transit_weight * (opened_s - now_s)


@inner
def _let_in(
    plan: Plan, queue: Record, ride: Record, pickup_s: float, newcomer: int, now_s: float
) -> float:
    """Take the first rider of a queue. Returns that rider's cost, but for the ride to come."""
    if queue.first == newcomer:
        plan.rides[0].pickup_s = pickup_s
    queue.first = ride.behind
    plan.entered[bit_of(ride.destination)] += 1
    return _cost_until(now_s, plan.car, ride, pickup_s)


@inner
def _fly(car: Record, flight: Record, moved_s: float, load: Any) -> tuple[float, float]:
    """Returns when the doors start to open, and when the car is level."""
    if car.energy_weight:
        car.spent += car.energy_weight * flight_wh(car, flight, load * RIDER_KG)
    level_s = moved_s + flight.flight_s
    return max(level_s - car.advance_opening_s, moved_s + flight.brake_s), level_s


@inner
def _beyond(floor: int, way: int) -> int:
    return -2 << floor if way == UP else (1 << floor) - 1


@inner
def _cost_until(now_s: float, car: Record, ride: Record, pickup_s: float) -> float:
    """A rider's cost, as if the drop-off were now. The transit from now on is added at the exit."""
    waiting = wait_cost(car, pickup_s - ride.arrival_s)
    return float(waiting + car.transit_weight * (now_s - pickup_s))
