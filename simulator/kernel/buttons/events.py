"""Whole buildings, advanced from one offer to the next. Their cars share one order of events."""

import numpy as np

from simulator.kernel.buttons.calls import (
    answers,
    can_move,
    move,
    next_due,
    start_round,
    update_buttons,
    withdraw_cars,
)
from simulator.kernel.buttons.expecting import count_entry, update_traffic
from simulator.kernel.buttons.records import RETRY_S, Halls
from simulator.kernel.car import join, resume_entering, transfer
from simulator.kernel.compiling import entry, inner, seldom
from simulator.kernel.group import open_offer
from simulator.kernel.logs import note_leg, note_opening
from simulator.kernel.records import NONE, Array, Phase, Record, World
from simulator.kernel.timetable import make_change
from simulator.kernel.travel import doors_open, is_transferring, move_on

_PATIENCE_S = 3600.0  # with a call that is left with no car


@entry
def first_refusal(world: World, halls: Halls, choices: Array) -> int:
    """The first building whose choice breaks the rules, or NONE."""
    for building in range(len(choices)):
        board, car = halls.boards[building], choices[building]
        if board.offered == NONE:
            continue
        if car == NONE:
            age_s = world.groups[building].now_s - halls.calls[building, board.offered].lit_s
            if age_s > _PATIENCE_S and not _any_has_work(world.cars[building]):
                return building
        elif not (0 <= car < world.cars.shape[1] and world.offers[building, car].eligible):
            return building
    return NONE


@inner
def _any_has_work(cars: Array) -> bool:
    assigned = 0
    for car in cars:
        assigned += car.assigned
    return assigned > 0


@entry
def choose(world: World, halls: Halls, choices: Array) -> None:
    """Give each building's offered call to the chosen car, or to NONE. No time passes."""
    _choose_all(world, halls, choices)


@inner
def _choose_all(world: World, halls: Halls, choices: Array) -> None:
    for building in range(len(choices)):
        board, index = halls.boards[building], choices[building]
        board.decisions += not board.done
        if board.offered == NONE:
            continue
        call = halls.calls[building, board.offered]
        if index == NONE:
            board.retry_s = world.groups[building].now_s + RETRY_S
        if index != call.car:
            move(world, halls, building, call, index)
            # An open car may have just taken a direction.
            if index != NONE and doors_open(world.cars[building, index]):
                _serve_hall(world, halls, building, world.cars[building, index].floor)
                update_traffic(board, world.groups[building])  # someone may have entered
                _drop_plans(world.cars[building])


@inner
def _drop_plans(cars: Array) -> None:
    for car in cars:
        car.owed = np.nan


@entry
def go_on(world: World, halls: Halls, buildings: Array) -> int:
    """Bring these buildings to their next offer or their end. Returns how many have got there:
    the next has stopped since its logs need more room."""
    return _go_on_all(world, halls, buildings)


@inner
def _go_on_all(world: World, halls: Halls, buildings: Array) -> int:
    for count in range(len(buildings)):
        if not _go_on(world, halls, buildings[count]):
            return count
    return len(buildings)


@inner
def _go_on(world: World, halls: Halls, building: int) -> bool:
    board, group, cars = halls.boards[building], world.groups[building], world.cars[building]
    board.is_sample = False
    while not board.done:
        # An event logs one leg and one opening at most, and it or a choice one press per button.
        if (
            max(board.legs, board.openings, board.presses) + 2 * len(halls.buttons)
            > halls.legs.shape[1]
        ):
            return False
        board.offered = next_due(world, halls, building)
        if board.offered != NONE:
            break
        index = _next_car(cars)
        arrival_s = np.inf
        if group.next_rider < group.riders:
            arrival_s = world.riders[building, group.next_rider].arrival_s
        change_s = group.change_s if arrival_s < np.inf or board.waiting else np.inf
        now_s = min(change_s, arrival_s, cars[index].event_s, board.retry_s)
        if now_s == np.inf:
            board.done = True
            break
        group.now_s = now_s
        _drop_plans(cars)  # more riders are expected as calls age
        if now_s == change_s:
            _follow_timetable(world, halls, building)
        elif now_s == arrival_s and board.sampling and board.sampled < group.next_rider:
            _take_sample(world, halls, building)
            break
        elif now_s == arrival_s:
            _arrive(world, halls, building)
        elif now_s == cars[index].event_s:
            _step_car(world, halls, building, index)
        else:
            _retry(halls, building)
    update_traffic(board, group)
    _present_offer(world, halls, building)
    return True


@inner
def _next_car(cars: Array) -> int:
    first = 0
    for index in range(1, len(cars)):
        if cars[index].event_s < cars[first].event_s:
            first = index
    return first


@seldom
def _follow_timetable(world: World, halls: Halls, building: int) -> None:
    group, spell = world.groups[building], world.groups[building].spell
    for car in world.cars[building]:
        if not car.in_service:
            car.returned_s = group.now_s  # if it has not, the change at which it does comes later
    make_change(world, building)
    if group.spell != spell:
        withdraw_cars(world, halls, building)
        for floor in range(len(world.levels_m)):
            _serve_hall(world, halls, building, floor)
        start_round(halls, building, NONE)


@inner
def _arrive(world: World, halls: Halls, building: int) -> None:
    group, riders = world.groups[building], world.riders[building]
    rider = riders[group.next_rider]
    rider.car, rider.exit_s = NONE, np.nan
    button = halls.button_of[rider.origin, rider.destination]
    join(halls.queues[building, button], riders, group.next_rider)
    group.next_rider += 1
    halls.boards[building].waiting += 1
    _serve_hall(world, halls, building, rider.origin)


@inner
def _serve_hall(world: World, halls: Halls, building: int, floor: int) -> None:
    update_buttons(world, halls, building, floor)
    for index in range(world.cars.shape[1]):
        car = world.cars[building, index]
        if car.phase == Phase.DWELLING and car.floor == floor:
            queue = _first_queue(world, halls, building, index)
            if queue != NONE:
                _transfer(world, halls, building, index, queue)


@inner
def _step_car(world: World, halls: Halls, building: int, index: int) -> None:
    board, car = halls.boards[building], world.cars[building, index]
    if is_transferring(car):
        _transfer(world, halls, building, index, _first_queue(world, halls, building, index))
        return
    arrives, was_open = car.phase == Phase.MOVING, doors_open(car)
    if arrives:
        note_leg(halls.legs[building, board.legs], car, index)
        board.legs += 1
    move_on(car, world.flights[car.kind])
    if car.phase == Phase.OPENING:
        note_opening(halls.openings[building, board.openings], car, index)
        board.openings += 1
    if doors_open(car) != was_open:
        update_buttons(world, halls, building, car.floor)
    departs = car.phase == Phase.MOVING
    if arrives or departs:
        start_round(halls, building, index if departs and car.load == car.capacity else NONE)


@inner
def _first_queue(world: World, halls: Halls, building: int, index: int) -> int:
    """Of the buttons that a car answers, that whose first rider came first, or NONE."""
    car, queues, best = world.cars[building, index], halls.queues[building], NONE
    for button in range(halls.first_button[car.floor], halls.first_button[car.floor + 1]):
        first = queues[button].first
        waits = first != NONE and answers(car, index, halls, button)
        if waits and (best == NONE or first < queues[best].first):
            best = button
    return best


@inner
def _transfer(world: World, halls: Halls, building: int, index: int, button: int) -> None:
    car, lines = world.cars[building, index], world.lines[building, index]
    riders, now_s = world.riders[building], world.groups[building].now_s
    boarding, load = halls.boardings[building, index], car.load
    if button == NONE:
        # A car has no call where it answers, so this line of its own is empty.
        transfer(car, lines, riders, lines[car.floor, car.direction])
    else:
        queue = halls.queues[building, button]
        rider = riders[queue.first]
        if car.phase == Phase.DWELLING:
            resume_entering(car, lines, riders, queue, now_s)
        else:
            transfer(car, lines, riders, queue)
        if car.load > load:
            rider.car = index
            car.assigned += 1
            halls.boards[building].waiting -= 1
            boarding.expected = max(0.0, boarding.expected - 1)
            count_entry(halls.boards[building], rider, car.lobby, now_s)
    if car.phase == Phase.DWELLING:
        boarding.expected = 0.0
    car.owed = np.nan


@inner
def _retry(halls: Halls, building: int) -> None:
    board = halls.boards[building]
    board.retry_s = np.inf
    for call in halls.calls[building, : board.calls]:
        call.is_due = call.car == NONE


@inner
def _take_sample(world: World, halls: Halls, building: int) -> None:
    """Offer the calls in turn, one before each rider, so that a sample is a real decision."""
    board, rider = halls.boards[building], world.groups[building].next_rider
    board.is_sample, board.sampled = True, rider
    if not board.reassign:
        return
    for turn in range(board.calls):
        place = (rider + turn) % board.calls
        if can_move(world, halls, building, halls.calls[building, place]):
            board.offered = place
            return


@inner
def _present_offer(world: World, halls: Halls, building: int) -> None:
    board, group, offers = halls.boards[building], world.groups[building], world.offers[building]
    group.origin, group.destination = world.cars[building, 0].lobby, NONE
    if board.offered == NONE:
        for offer in offers:
            _offer_nothing(offer)
        return
    button = halls.calls[building, board.offered].button
    group.origin = halls.buttons[button].floor
    for index in range(len(offers)):
        is_able = halls.sets[button, index] and world.cars[building, index].in_service
        open_offer(offers[index], is_able)


@inner
def _offer_nothing(offer: Record) -> None:
    open_offer(offer, True)
    offer.owed = offer.marginal_cost = offer.pickup_s = 0.0
