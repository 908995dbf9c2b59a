"""Calls: how they light, move between cars and go out."""

import numpy as np

from simulator.kernel.buttons.expecting import riders_behind, update_traffic
from simulator.kernel.buttons.records import HELD, MOST_MOVES, Halls
from simulator.kernel.compiling import inner
from simulator.kernel.marks import mark
from simulator.kernel.records import NONE, Phase, Record, World
from simulator.kernel.travel import can_brake, doors_open, forget_call, heed_call


@inner
def answers(car: Record, index: int, halls: Halls, button: int) -> bool:
    own = halls.buttons[button]
    is_there = car.floor == own.floor and car.direction == own.way
    return bool(is_there and doors_open(car) and car.in_service and halls.sets[button, index])


@inner
def answering_car(world: World, halls: Halls, building: int, button: int) -> int:
    for index in range(world.cars.shape[1]):
        if answers(world.cars[building, index], index, halls, button):
            return index
    return NONE


@inner
def update_buttons(world: World, halls: Halls, building: int, floor: int) -> None:
    """A button is lit exactly when someone queues behind it and no car answers it."""
    for button in range(halls.first_button[floor], halls.first_button[floor + 1]):
        if halls.queues[building, button].first == NONE:
            continue
        car, is_lit = answering_car(world, halls, building, button), halls.lit[building, button]
        if is_lit and car != NONE:
            _put_out(world, halls, building, button, car)
        elif not is_lit and car == NONE:
            _light(world, halls, building, button)


@inner
def _light(world: World, halls: Halls, building: int, button: int) -> None:
    board = halls.boards[building]
    start_round(halls, building, NONE)
    call = halls.calls[building, board.calls]
    call.lit_s, call.button, call.car = world.groups[building].now_s, button, NONE
    call.moves, call.is_new, call.is_due = 0, True, True
    halls.lit[building, button] = True
    board.calls += 1


@inner
def _put_out(world: World, halls: Halls, building: int, button: int, car: int) -> None:
    board, calls, group = halls.boards[building], halls.calls[building], world.groups[building]
    place = 0
    while calls[place].button != button:
        place += 1
    _release(world, halls, building, calls[place])

    press, own = halls.presses[building, board.presses], halls.buttons[button]
    press.lit_s, press.out_s = calls[place].lit_s, group.now_s
    press.floor, press.direction = own.floor, own.way
    board.presses += 1

    update_traffic(board, group)
    boarding = halls.boardings[building, car]
    boarding.button = button
    boarding.expected += riders_behind(board, own, group.now_s - press.lit_s)

    halls.lit[building, button] = False
    board.calls -= 1
    for later in range(place, board.calls):
        calls[later] = calls[later + 1]


@inner
def move(world: World, halls: Halls, building: int, call: Record, index: int) -> None:
    """Give a call to another car, or to NONE."""
    call.moves += call.car != NONE
    _release(world, halls, building, call)
    if index != NONE:
        car, button = world.cars[building, index], halls.buttons[call.button]
        lines, now_s = world.lines[building, index], world.groups[building].now_s
        call.car, lines[button.floor, button.way].first = index, HELD
        mark(car, lines, button.floor, button.way)
        car.assigned += 1
        car.owed = np.nan
        heed_call(car, world.flights[car.kind], button.floor, button.way, now_s)


@inner
def withdraw_cars(world: World, halls: Halls, building: int) -> None:
    """The cars that are out of service lose their calls, and expect no one."""
    cars = world.cars[building]
    for call in halls.calls[building, : halls.boards[building].calls]:
        if call.car != NONE and not cars[call.car].in_service:
            _release(world, halls, building, call)
    for index in range(len(cars)):
        if not cars[index].in_service:
            halls.boardings[building, index].expected = 0.0


@inner
def _release(world: World, halls: Halls, building: int, call: Record) -> None:
    index = call.car
    if index == NONE:
        return
    car, button = world.cars[building, index], halls.buttons[call.button]
    lines = world.lines[building, index]
    call.car = lines[button.floor, button.way].first = NONE
    for other in halls.calls[building, : halls.boards[building].calls]:
        its = halls.buttons[other.button]
        if other.car == index and its.floor == button.floor and its.way == button.way:
            lines[button.floor, button.way].first = HELD  # for another set of cars
    mark(car, lines, button.floor, button.way)
    car.assigned -= 1
    car.owed = np.nan
    forget_call(car, world.flights[car.kind], world.groups[building].now_s)


@inner
def start_round(halls: Halls, building: int, full_car: int) -> None:
    """`full_car` is the car that departs, if it is full, and otherwise NONE."""
    board = halls.boards[building]
    everyone = board.reassign and not board.sampling
    for call in halls.calls[building, : board.calls]:
        call.is_due |= everyone or call.car == NONE or call.car == full_car


@inner
def next_due(world: World, halls: Halls, building: int) -> int:
    """The place of the next call to offer, or NONE when the round is over."""
    calls = halls.calls[building, : halls.boards[building].calls]
    for place in range(len(calls)):
        if calls[place].is_new:
            calls[place].is_new = calls[place].is_due = False
            return place
    for place in range(len(calls)):
        if calls[place].is_due:
            calls[place].is_due = False
            if can_move(world, halls, building, calls[place]):
                return place
    return NONE


@inner
def can_move(world: World, halls: Halls, building: int, call: Record) -> bool:
    if call.car == NONE:
        return True
    car, floor = world.cars[building, call.car], halls.buttons[call.button].floor
    if call.moves >= MOST_MOVES:
        return False
    if car.phase == Phase.MOVING and car.target == floor:
        return can_brake(car, world.flights[car.kind], floor, world.groups[building].now_s)
    return True
