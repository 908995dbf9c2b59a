"""A short cut in a plain building: a plan without the times of each of its rides.

Most of a race's time is spent here. Once a plan's car has opened its doors, it gets no new rider,
and goes from stop to stop. So from then on, one short loop can follow the rules of `car` and
`travel`. It copies no known rider, and a set of floors is one integer with a bit for each. A test
holds it to the plans that are run step by step.
"""

from typing import Any

import numpy as np

from simulator.kernel.belief.cars import add_expected, copy_car
from simulator.kernel.belief.plans import Plan, begin_summary, note_closing, note_stop, sum_up
from simulator.kernel.compiling import copy_bytes, inner, seldom
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record, World
from simulator.kernel.riders import RIDER_KG
from simulator.kernel.rules.car import line_up, next_in, reaches_s, wait_cost
from simulator.kernel.rules.energy import flight_wh
from simulator.kernel.rules.marks import bit_of, first_bit
from simulator.kernel.rules.travel import (
    doors_open,
    forget_call,
    heed_call,
    is_transferring,
    move_on,
)

MOST_FLOORS = 64
_ALL_FLOORS = -1  # as a set: every bit is 1


@inner
def can_be_quick(world: World, car: Record) -> bool:
    status = world.status
    is_simple = status.is_plain and (status.plans_hold or len(world.buttons) > 0)
    return bool(is_simple and car.floors <= MOST_FLOORS and car.decks == 1)


@seldom
def quick_plan(world: World, plan: Plan, index: int, changed: np.bool_, sums_up: bool) -> None:
    """As `believe`, `walk` and a price, but of the rides it leaves only the newcomer's pickup. It
    can fill the summary, unless the car dwells: there a rider may enter before the plan begins.

    Numba compiles it once for each plain `True` or `False` in the last place.
    """
    copy_car(world, index, plan.car)
    copy_bytes(plan.lines, world.lines[index])
    car, status, flights = plan.car, world.status, world.flights[plan.car.kind]
    waiting, newcomer, ahead = world.rides, NONE, NONE
    if not status.plans_hold:
        _put_riders_for_calls(world, plan, index, changed)
        waiting, newcomer = plan.rides, plan.summary.newcomer
    elif changed:
        newcomer, plan.summary.newcomer = status.subject, 0
        line = plan.lines[status.origin, status.way]
        ahead = NONE if line.first == NONE else line.last
        line_up(car, plan.lines, status.origin, status.way, waiting, newcomer)
        car.assigned += 1

    if changed and status.holder == index:
        forget_call(car, flights, status.now_s)
    elif changed:
        heed_call(car, flights, status.origin, status.way, status.now_s)
        queue, fits = plan.lines[car.floor, car.direction], world.fits[car.kind]
        if car.phase == Phase.DWELLING and next_in(car, waiting, queue, fits, car.event_s) != NONE:
            car.phase, car.event_s = Phase.HOLDING, status.now_s
    if sums_up:
        begin_summary(plan, status.now_s)
        plan.summary.rides, way = car.assigned, car.direction
    while (car.assigned or doors_open(car)) and not is_transferring(car):
        move_on(car, flights)
        if sums_up and car.phase == Phase.OPENING:
            note_stop(plan, car.floor, car.direction or way, car.opened_s)

    costs = _make_stops(world, plan, waiting, newcomer, sums_up) if is_transferring(car) else 0.0
    if sums_up:
        plan.summary.stops_to_come += car.stops
    sum_up(plan, flights, status.now_s)
    car.owed += costs
    if ahead != NONE:
        waiting[ahead].behind = NONE  # that rider is the real one, and `line_up` has changed it


@inner
def _put_riders_for_calls(world: World, plan: Plan, index: int, changed: np.bool_) -> None:
    car = plan.car
    for way in (UP, DOWN):
        while car.marks[way, 0]:
            plan.lines[bit_of(first_bit(car.marks[way, 0], UP)), way].first = NONE
            car.marks[way, 0] &= car.marks[way, 0] - 1
    car.assigned, plan.summary.rides, plan.summary.newcomer = car.aboard, 0, 0
    add_expected(world, plan, index, changed)


@inner
def _make_stops(world: World, plan: Plan, waiting: Array, newcomer: int, sums_up: bool) -> float:
    """From open doors until they close on an empty car. Returns what its riders cost."""
    car, rides, flights, costs = plan.car, world.rides, world.flights[plan.car.kind], 0.0
    now_s, is_whole = world.status.now_s, world.status.plans_hold
    floor, way, last_way = bit_of(car.floor), car.direction or UP, car.last_way
    time_s, opened_s, level_s, load = car.event_s, car.opened_s, car.level_s, np.int64(car.load)
    # The floors that riders aboard go to, and those where others wait to go its way or the other.
    exits, along, against = car.marks[ABOARD, 0], car.marks[way, 0], car.marks[-way, 0]
    while True:
        here = 1 << floor
        leaving, their_costs = _let_out(plan, rides, floor, opened_s, now_s, is_whole)
        load, exits, costs = load - leaving, exits & ~here, costs + their_costs
        for _ in range(leaving):  # a product would not round as the real car's clock does
            time_s += car.transfer_s

        queue = plan.lines[floor, way]
        while along & here and load < car.capacity:
            ride = waiting[np.uint32(queue.first)]
            at_door_s = reaches_s(car, ride)
            if at_door_s > time_s + car.dwell_s and ride.arrival_s > opened_s:
                break
            pickup_s = max(opened_s, car.returned_s, at_door_s)
            if queue.first == newcomer:
                plan.rides[plan.summary.newcomer].pickup_s = pickup_s
            costs += _let_in(plan, queue, ride, pickup_s, now_s, is_whole)
            time_s = max(time_s, at_door_s) + car.transfer_s
            load, exits = load + 1, exits | 1 << ride.destination
            along &= ~here if queue.first == NONE else _ALL_FLOORS
        time_s = time_s + car.dwell_s + car.door_close_s
        if sums_up:
            plan.summary.time_left_s += leaving * (opened_s - now_s)
            if note_closing(plan, floor, int(load), time_s):
                plan.summary.departure_marks[0] = exits

        work = exits | along | against
        if not work:
            break
        if not work & beyond(floor, way) and not along & here:
            # It has lost a call, or is an outside simulator's, and faces away from all its work.
            way, along, against = -way, against, along
            work &= here if along & here else _ALL_FLOORS
        onward, pickups = beyond(floor, way), along if load < car.capacity else 0
        # It opens again for a rider who came too late, if it is not level or has nowhere to go.
        if work & onward and time_s < level_s and pickups & here:
            time_s = level_s
        elif work & onward:
            stops = (exits | pickups) & onward
            target = bit_of(first_bit(stops, way) if stops else first_bit(against & onward, -way))
            delay_s = car.start_delay_s + (car.turn_s if way == -last_way else 0.0)
            time_s, level_s = _fly(
                car, flights[floor, target], max(time_s, level_s) + delay_s, load
            )
            floor, last_way = target, way
            has_more = along | against | exits & ~(1 << floor)  # or else it keeps no direction
            if has_more and not (along & 1 << floor) | (work & beyond(floor, way)):
                way, along, against = -way, against, along
        opened_s, time_s = time_s, time_s + car.door_open_s
        car.stops += 1
        if sums_up:
            note_stop(plan, floor, way, opened_s)
        car.spent += car.energy_weight * car.opening_wh

    car.phase, car.event_s, car.floor, car.last_way = Phase.CLOSING, time_s, floor, last_way
    return float(costs)


@inner
def _let_out(
    plan: Plan, rides: Array, floor: int, opened_s: float, now_s: float, is_whole: bool
) -> tuple[int, float]:
    """Returns how many leave, and what they cost beyond what `_let_in` has counted. A whole price
    includes the past, as in `price_whole`.

    Those who entered during the plan are only a number. The others are still in their line.
    """
    car, line, entered = plan.car, plan.lines[floor, ABOARD], plan.entered[floor]
    others, index, costs = 0, line.first, 0.0
    while index != NONE:
        ride = rides[np.uint32(index)]
        if is_whole:
            costs += _cost_until(now_s, car, ride, ride.pickup_s)
        others, index = others + 1, ride.behind
    leaving, riders = others + entered.rides, others + entered.riders
    entered.rides, entered.riders, line.first = 0, 0.0, NONE
    return leaving, costs + riders * car.transit_weight * (opened_s - now_s)


@inner
def _let_in(
    plan: Plan, queue: Record, ride: Record, pickup_s: float, now_s: float, is_whole: bool
) -> float:
    """Take the first rider of a queue. Returns that rider's cost, but for the ride to come."""
    riders, cost = 1.0, _cost_until(now_s, plan.car, ride, pickup_s)
    if not is_whole:
        riders = plan.shares[np.uint32(queue.first)].riders
        cost = riders * (cost - wait_cost(plan.car, now_s - ride.arrival_s))
    entered = plan.entered[bit_of(ride.destination)]
    entered.rides += 1
    entered.riders += riders
    queue.first = ride.behind
    return cost


@inner
def _fly(car: Record, flight: Record, moved_s: float, load: Any) -> tuple[float, float]:
    """Returns when the doors start to open, and when the car is level."""
    if car.energy_weight:
        car.spent += car.energy_weight * flight_wh(car, flight, load * RIDER_KG)
    level_s = moved_s + flight.flight_s
    return max(level_s - car.advance_opening_s, moved_s + flight.brake_s), level_s


@inner
def beyond(floor: int, way: int) -> int:
    """The set of the floors that lie that way."""
    return -2 << floor if way == UP else (1 << floor) - 1


@inner
def _cost_until(now_s: float, car: Record, ride: Record, pickup_s: float) -> float:
    """A rider's cost, as if the drop-off were now. The transit from now on is added at the exit."""
    waiting = wait_cost(car, pickup_s - ride.arrival_s)
    return float(waiting + car.transit_weight * (now_s - pickup_s))
