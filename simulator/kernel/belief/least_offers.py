"""A short cut for ETD: the least that a car's offer for a call can be, with no plan.

Most cars are plainly too far from a call, and then need make no offer. While a car has room for
everyone, a further stop brings no one's pickup or drop-off forward. So an offer is at least what
the newcomers bear themselves, if the car makes only the stops that it is already known to make. A
test holds the offers to that.
"""

import numpy as np

from simulator.kernel.belief.plans import Plan
from simulator.kernel.belief.quick_plans import beyond, can_be_quick
from simulator.kernel.compiling import inner
from simulator.kernel.records import ABOARD, NONE, Array, Phase, Record, World
from simulator.kernel.rules.car import wait_cost
from simulator.kernel.rules.estimates import imagine, records_for, riders_behind
from simulator.kernel.rules.marks import bit_of, first_bit
from simulator.kernel.rules.travel import can_brake, doors_open

_FEW = 2  # riders behind a call


@inner
def crowded_cars(world: World) -> int:
    """A bit for each that has a call with more than a few riders."""
    cars = 0
    for call in world.calls[: world.status.calls]:
        riders = riders_behind(world.status, world.buttons[call.button], call.lit_s)
        cars |= ((riders > _FEW + 0.4) & (call.car != NONE)) << (call.car & 63)
    return cars


@inner
def newcomers(world: World, plan: Plan, car: Record) -> tuple[float, float]:
    """How many riders the offered call stands for, and their least transit in such a car."""
    status, flights = world.status, world.flights[car.kind]
    call, ride, flight_s = world.calls[status.subject], plan.rides[0], 0.0
    riders = riders_behind(status, world.buttons[call.button], call.lit_s)
    count = records_for(riders, car.deck_capacity)
    for i in range(count):
        imagine(ride, status, world.buttons[call.button], i, count)
        flight_s += flights[ride.origin, ride.destination].flight_s
    return riders, _stop_s(car) + flight_s / count


@inner
def least_offer(world: World, car: Record, riders: float, transit_s: float) -> float:
    """Of a car that is not crowded. It is minus infinity if nothing can be said. The last two
    arguments are from `newcomers`."""
    status = world.status
    is_there = doors_open(car) & (car.floor == status.origin)
    # A later pickup can shorten a transit, and a further stop can save energy.
    could_gain = (car.wait_weight < car.transit_weight) | (car.energy_weight > 0)
    if is_there or could_gain or not can_be_quick(world, car):
        return -np.inf
    if car.aboard + car.expected[0] + _FEW * car.calls + riders + 1 > car.capacity:
        return -np.inf
    level_s = _earliest_at_call(status, car, world.flights[car.kind])
    wait_s = max(0.0, level_s - car.advance_opening_s - status.now_s)
    return float(riders * (wait_cost(car, wait_s) + car.transit_weight * transit_s))


@inner
def _stop_s(car: Record) -> float:
    """The least from being level at a stop to moving off."""
    doors_s = car.door_open_s + car.transfer_s + car.dwell_s + car.door_close_s
    return float(car.start_delay_s + doors_s - car.advance_opening_s)


@inner
def _earliest_at_call(status: Record, car: Record, flights: Array) -> float:
    """When the car can be level there."""
    origin, way, floor = bit_of(status.origin), car.direction, bit_of(car.floor)
    exits, along = car.marks[ABOARD, 0], car.marks[way, 0]
    stops, can_stop = (exits | along) & beyond(floor, way), (origin - floor) * way >= 0
    if car.phase != Phase.MOVING:
        time_s = car.event_s if car.phase != Phase.IDLE else status.now_s
        time_s += doors_open(car) * car.door_close_s
    elif car.aboard or along >> car.target & 1:
        time_s = car.moved_s
        stops &= ~beyond(car.target, -way)
        if (car.target - origin) * way > 0:
            can_stop &= can_brake(car, flights, origin, status.now_s)
    else:  # it may halt anywhere, or turn before the end of its sweep
        return float(car.moved_s + flights[floor, origin].flight_s)

    is_last = way == 0 or (way == status.way and can_stop)
    while way:
        stops &= beyond(origin, -way) if is_last else -1
        while stops:
            stop = bit_of(first_bit(stops, way))
            stops ^= 1 << stop
            if stop == origin and way != status.way and not stops:  # it may turn there
                return float(time_s + flights[floor, origin].flight_s)
            time_s += (stop != floor) * (flights[floor, stop].flight_s + _stop_s(car))
            floor = stop
        if is_last:
            break
        way = -way
        stops, is_last = car.marks[way, 0], way == status.way
    return float(time_s + flights[floor, origin].flight_s)
