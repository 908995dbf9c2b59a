"""Plans on expected riders. A copy of a car gets them as its own, as under destination calls."""

import numpy as np

from simulator.kernel.buttons.expecting import MOST_EXPECTED, imagine, records_for, riders_behind
from simulator.kernel.buttons.records import Halls
from simulator.kernel.car import line_up, resume_entering, wait_cost
from simulator.kernel.compiling import entry, inner
from simulator.kernel.marks import clear_marks
from simulator.kernel.plans import (
    Copy,
    copy_car,
    end_plan,
    keep_offer,
    keep_plan,
    room_for,
    stops_of,
)
from simulator.kernel.records import ABOARD, NONE, Array, Record, World
from simulator.kernel.travel import forget_call, heed_call


@entry
def make_room(world: World, halls: Halls) -> Copy:
    most = 0
    for car in world.cars.flat:
        most = max(most, car.load + (car.assigned - car.load + 2) * MOST_EXPECTED)
    return room_for(world, most)


@inner
def copy_aboard(copy: Copy, world: World, building: int, index: int) -> int:
    copy_car(copy, world, building, index)
    clear_marks(copy.car[0])
    lines, riders, count = world.lines[building, index], world.riders[building], 0
    for floor in range(len(lines)):
        rider = lines[floor, ABOARD].first
        while rider != NONE:
            copy.riders[count] = riders[rider]
            line_up(copy.car[0], copy.lines, floor, ABOARD, copy.riders, count)
            rider = riders[rider].behind
            count += 1
    return count


@inner
def _expect(
    copy: Copy, start: int, board: Record, button: Record, riders: float, from_s: float, to_s: float
) -> int:
    """Add riders who came between these times. Returns the index after them."""
    car = copy.car[0]
    count = records_for(riders, car.capacity)
    for i in range(count):
        rider = copy.riders[start + i]
        imagine(rider, board, button, car.lobby, i, count)
        rider.arrival_s = from_s + i * (to_s - from_s) / count
        copy.weights[start + i] = riders / count
        line_up(car, copy.lines, button.floor, button.way, copy.riders, start + i)
    return start + count


@inner
def _expect_call(
    copy: Copy, start: int, halls: Halls, building: int, call: Record, now_s: float
) -> int:
    board, button = halls.boards[building], halls.buttons[call.button]
    riders = riders_behind(board, button, now_s - call.lit_s)
    return _expect(copy, start, board, button, riders, call.lit_s, now_s)


@inner
def begin_plan(
    copy: Copy, world: World, halls: Halls, building: int, index: int, changed: np.bool_
) -> tuple[int, int]:
    """Copy a car with the riders that it expects. If `changed`, it gets the offered call or, if it
    has that, loses it. Returns the number of riders, and the index of that call's first."""
    board, now_s = halls.boards[building], world.groups[building].now_s
    count = copy_aboard(copy, world, building, index)
    car, boarding, newcomer = copy.car[0], halls.boardings[building, index], NONE
    if boarding.expected > 0:
        button = halls.buttons[boarding.button]
        count = _expect(copy, count, board, button, boarding.expected, car.opened_s, car.opened_s)
    for place in range(board.calls):
        call = halls.calls[building, place]
        if (call.car == index) != (changed and place == board.offered):
            if place == board.offered:
                newcomer = count
            count = _expect_call(copy, count, halls, building, call, now_s)
    car.assigned = count

    flights = world.flights[car.kind]
    if changed and newcomer == NONE:
        forget_call(car, flights, now_s)
    elif changed:
        button = halls.buttons[halls.calls[building, board.offered].button]
        heed_call(car, flights, button.floor, button.way, now_s)
        resume_entering(car, copy.lines, copy.riders, copy.lines[car.floor, car.direction], now_s)
    return count, newcomer


@inner
def price_plan(copy: Copy, aboard: int, count: int, now_s: float) -> None:
    """Set what a finished plan owes to the cost that is still to come. The first riders were
    aboard, and when they came to the hall is not for a controller to know."""
    car = copy.car[0]
    car.owed = car.spent
    for rider in copy.riders[:aboard]:
        car.owed += car.transit_weight * (rider.dropoff_s - now_s)
    for index in range(aboard, count):
        rider = copy.riders[index]
        waiting = wait_cost(car, rider.pickup_s - rider.arrival_s)
        borne = wait_cost(car, now_s - rider.arrival_s)
        transit = car.transit_weight * (rider.dropoff_s - rider.pickup_s)
        car.owed += copy.weights[index] * (waiting - borne + transit)


@inner
def run_plan(
    copy: Copy, world: World, halls: Halls, building: int, index: int, changed: np.bool_
) -> int:
    """Returns the index of the offered call's first rider."""
    car, now_s = world.cars[building, index], world.groups[building].now_s
    count, newcomer = begin_plan(copy, world, halls, building, index, changed)
    end_plan(copy, count, world.flights[car.kind], now_s)
    price_plan(copy, car.load, count, now_s)
    return newcomer


@inner
def holder(halls: Halls, building: int) -> int:
    """The car that has the offered call, or NONE."""
    offered = halls.boards[building].offered
    return NONE if offered == NONE else halls.calls[building, offered].car


@inner
def keep_either(
    copy: Copy, car: Record, offer: Record, with_call: int, newcomer: int, holds: bool
) -> None:
    """Note a finished plan: that without the offered call, and then that with it. The car is left
    with the plan of the calls that it has."""
    if with_call:
        keep_offer(offer, car, copy, newcomer)
    if holds or not with_call:
        keep_plan(car, copy.car[0])


@entry
def make_offers(world: World, halls: Halls) -> None:
    """Work out what the offered call would cost in each car of each building."""
    _make_offers(make_room(world, halls), world, halls)


@inner
def _make_offers(copy: Copy, world: World, halls: Halls) -> None:
    for building in range(len(world.groups)):
        for index in range(world.cars.shape[1]):
            car, offer = world.cars[building, index], world.offers[building, index]
            if not np.isnan(offer.owed):
                continue
            holds = holder(halls, building) == index
            for with_call in range(0 if holds or np.isnan(car.owed) else 1, 2):
                changed = np.bool_(with_call != holds)
                newcomer = run_plan(copy, world, halls, building, index, changed)
                keep_either(copy, car, offer, with_call, newcomer, holds)


@entry
def list_stops(world: World, halls: Halls, building: int, index: int) -> Array:
    """The floors at which a car is expected to open its doors, in order."""
    copy = make_room(world, halls)
    begin_plan(copy, world, halls, building, index, np.False_)
    return stops_of(copy, world)
