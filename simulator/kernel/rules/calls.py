"""Calls: how buttons light and go out, how their calls move between cars, and when they are
offered."""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import HELD, NONE, PATIENCE_S, Doing, Phase, Record, World
from simulator.kernel.rules.car import remove, strand
from simulator.kernel.rules.decks import deck_at, has_deck_at, stop_for
from simulator.kernel.rules.estimates import riders_behind, update_rates
from simulator.kernel.rules.marks import mark
from simulator.kernel.rules.travel import can_brake, doors_open, forget_call, heed_call

MOST_MOVES = 16  # of one call, so that no controller can keep its riders waiting for ever


@inner
def is_in_set(button: Record, index: int) -> bool:
    """Of a button's cars, or a trip's."""
    return bool(button.cars >> index & 1)


@inner
def answers(car: Record, index: int, button: Record) -> bool:
    return doors_open(car) and would_answer(car, index, button)


@inner
def would_answer(car: Record, index: int, button: Record) -> bool:
    """If it stood open."""
    is_there = has_deck_at(car, button.floor) and car.direction == button.way
    return bool(is_there and car.in_service and is_in_set(button, index))


@inner
def buttons_at(world: World, car: Record) -> range:
    """Those of the floors where its decks are."""
    lower, upper = world.halls[car.floor], world.halls[car.floor + car.decks - 1]
    return range(lower.first_button, upper.end_button)


@inner
def stop_of(world: World, car: Record, button: int) -> int:
    return stop_for(car, world.flights[car.kind], world.buttons[button].floor)


@inner
def answering_car(world: World, button: int) -> int:
    for index, car in enumerate(world.cars):
        if answers(car, index, world.buttons[button]):
            return index
    return NONE


@seldom
def update_buttons(world: World, floor: int) -> None:
    """A button is lit exactly when someone queues behind it and no car answers it."""
    for button in range(world.halls[floor].first_button, world.halls[floor].end_button):
        if world.queues[button].first == NONE:
            continue
        place, index = _place_of(world, button), answering_car(world, button)
        if place != NONE and index != NONE:
            _answer(world, place, world.cars[index])
        elif place == NONE and index == NONE:
            _light(world, button)
        if index != NONE and len(world.people):
            _drop_false_calls(world, world.queues[button])


@inner
def _drop_false_calls(world: World, queue: Record) -> None:
    index = queue.first
    while index != NONE:
        ride = world.rides[index]
        if world.people[ride.rider].doing == Doing.IS_GONE:
            remove(queue, world.rides, index)
            strand(ride, world.status.now_s)
            world.status.queuing -= 1
        index = ride.behind
    if not world.status.queuing:
        renew_patience(world.status)


@inner
def renew_patience(status: Record) -> None:
    """With a driver, who must serve someone before it ends."""
    status.abandon_s = status.now_s + PATIENCE_S if status.is_driven and status.queuing else np.inf


@inner
def _place_of(world: World, button: int) -> int:
    """Of its call, or NONE if it is not lit."""
    for place in range(world.status.calls):
        if world.calls[place].button == button:
            return place
    return NONE


@inner
def _light(world: World, button: int) -> None:
    start_round(world, NONE)
    call = world.calls[world.status.calls]
    call.lit_s, call.button, call.car = world.status.now_s, button, NONE
    call.moves, call.is_new, call.is_due = 0, True, True
    world.status.calls += 1
    for car in world.cars:
        if world.status.is_driven and car.phase == Phase.IDLE:
            car.phase, car.event_s = Phase.STARTING, world.status.now_s


@inner
def _answer(world: World, place: int, car: Record) -> None:
    status, call = world.status, world.calls[place]
    _release(world, call)
    update_rates(status)
    deck = deck_at(car, world.buttons[call.button].floor)
    car.answered[deck] = call.button
    car.expected[deck] += riders_behind(status, world.buttons[call.button], call.lit_s)
    put_out(world, place)


@inner
def put_out(world: World, place: int) -> None:
    status, calls = world.status, world.calls
    press, button = world.presses[status.presses], world.buttons[calls[place].button]
    press.lit_s, press.out_s = calls[place].lit_s, status.now_s
    press.floor, press.direction = button.floor, button.way
    status.presses, status.calls = status.presses + 1, status.calls - 1
    for later in range(place, status.calls):
        calls[later] = calls[later + 1]


@inner
def move(world: World, call: Record, index: int) -> None:
    """Give a call to another car, or to NONE."""
    call.moves += call.car != NONE
    _release(world, call)
    if index != NONE:
        car, way = world.cars[index], world.buttons[call.button].way
        call.car, stop = index, stop_of(world, car, call.button)
        hold(world, call)
        car.assigned, car.calls, car.owed = car.assigned + 1, car.calls + 1, np.nan
        heed_call(car, world.flights[car.kind], stop, way, world.status.now_s)


@inner
def hold(world: World, call: Record) -> None:
    """Put a call into the line of its car."""
    car, lines, way = world.cars[call.car], world.lines[call.car], world.buttons[call.button].way
    stop = stop_of(world, car, call.button)
    lines[stop, way].first = HELD
    mark(car, lines, stop, way)


@inner
def withdraw_cars(world: World) -> None:
    """The cars that are out of service lose their calls, and expect no one."""
    for call in world.calls[: world.status.calls]:
        if call.car != NONE and not world.cars[call.car].in_service:
            _release(world, call)
    for car in world.cars:
        if not car.in_service:
            expect_no_one(car)


@inner
def expect_no_one(car: Record) -> None:
    car.expected[0] = car.expected[1] = 0.0


@seldom
def _release(world: World, call: Record) -> None:
    index = call.car
    if index == NONE:
        return
    car, way, lines = world.cars[index], world.buttons[call.button].way, world.lines[index]
    stop = stop_of(world, car, call.button)
    call.car = lines[stop, way].first = NONE
    for other in world.calls[: world.status.calls]:
        goes_that_way = other.car == index and world.buttons[other.button].way == way
        if goes_that_way and stop_of(world, car, other.button) == stop:
            lines[stop, way].first = HELD  # for another set of cars, or for the other deck
    mark(car, lines, stop, way)
    car.assigned, car.calls, car.owed = car.assigned - 1, car.calls - 1, np.nan
    forget_call(car, world.flights[car.kind], world.status.now_s)


@inner
def start_round(world: World, full_car: int) -> None:
    """`full_car` is the car that departs, if it is full, and otherwise NONE."""
    everyone = world.status.reassign and not world.status.sampling
    for call in world.calls[: world.status.calls]:
        call.is_due |= everyone or call.car == NONE or call.car == full_car


@inner
def next_due(world: World) -> int:
    """The place of the next call to offer, or NONE when the round is over."""
    calls = world.calls[: world.status.calls]
    for place, call in enumerate(calls):
        if call.is_new:
            call.is_new = call.is_due = False
            return place
    for place, call in enumerate(calls):
        if call.is_due:
            call.is_due = False
            if can_move(world, call):
                return place
    return NONE


@inner
def can_move(world: World, call: Record) -> bool:
    if call.car == NONE:
        return True
    car = world.cars[call.car]
    if call.moves >= MOST_MOVES:
        return False
    if car.phase == Phase.MOVING and car.target == stop_of(world, car, call.button):
        return can_brake(car, world.flights[car.kind], car.target, world.status.now_s)
    return True
