"""What each event does to a building: a rider arrives, a car ends a phase, the timetable changes,
or the controller chooses. `kernel.loop` puts the events in order."""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import NONE, PATIENCE_S, Phase, Record, World
from simulator.kernel.rules import people
from simulator.kernel.rules.calls import (
    answering_car,
    answers,
    buttons_at,
    expect_no_one,
    move,
    renew_patience,
    start_round,
    update_buttons,
    withdraw_cars,
    would_answer,
)
from simulator.kernel.rules.car import (
    first_to_fit,
    heed_latecomer,
    join,
    resume_entering,
    take_rider,
    transfer,
)
from simulator.kernel.rules.decks import deck_at, has_deck_at, has_room, stop_for
from simulator.kernel.rules.driving import leave_in_hall, reach_floor
from simulator.kernel.rules.estimates import count_trip, update_rates
from simulator.kernel.rules.journeys import begin_ride, count_as_waiting, leave_car
from simulator.kernel.rules.logs import log_doors, log_leg, move_and_log
from simulator.kernel.rules.timetable import make_change
from simulator.kernel.rules.travel import cut_short, depart, doors_open, is_transferring

RETRY_S = 1.0  # until a call with no car is offered again


@inner
def arrive(world: World, changes: bool, calls: bool) -> None:
    """The next rider comes to a hall, and begins a ride."""
    status, ride = world.status, begin_ride(world, changes)
    ride.goes_on &= people.is_there(world, ride)
    if not calls:
        people.come_without_calling(world, status.rides - 1)
    elif not ride.is_at_button:
        count_trip(world, ride)
    elif status.is_abandoned:
        count_as_waiting(world, ride)
        leave_in_hall(status, ride, ride.arrival_s + PATIENCE_S)
    else:
        count_as_waiting(world, ride)
        button = world.trips[ride.kind, ride.origin, ride.destination].button
        join(world.queues[button], world.rides, status.rides - 1)
        status.queuing += 1
        if status.queuing == 1:
            renew_patience(status)
        _reopen_for(world, ride, button)
        _serve_hall(world, ride.origin)


@seldom
def _reopen_for(world: World, ride: Record, button: int) -> None:
    for index, car in enumerate(world.cars):
        may = car.reopened < car.reopenings and car.phase == Phase.CLOSING
        if may and would_answer(car, index, world.buttons[button]):
            fit, deck = world.fits[car.kind, ride.kind], deck_at(car, ride.origin)
            gets_in = ride.arrival_s < car.event_s and has_room(car, deck, fit)
            if gets_in and answering_car(world, button) == NONE:
                cut_short(car, ride.arrival_s)
                move_and_log(world, index)
                car.has_left_someone = False
                if car.decks > 1:
                    _update_buttons_at(world, car)


@inner
def call_late(world: World, index: int) -> None:
    """A tailgater who has been left behind goes to the panel."""
    ride = world.rides[index]
    ride.arrival_s, ride.car = world.status.now_s, NONE
    count_trip(world, ride)


@inner
def give_rider(world: World, index: int) -> None:
    """The rider at the panel gets this car, whose offer becomes its plan."""
    car, offer, subject = world.cars[index], world.offers[index], world.status.subject
    ride, flights, fits = world.rides[subject], world.flights[car.kind], world.fits[car.kind]
    ride.car = index
    count_as_waiting(world, ride)
    if world.status.is_late:
        people.stop_following(world, ride)
    # A rider may start to enter at once, but none starts to leave, so the offer stays whole.
    entering = take_rider(car, world.lines[index], world.rides, flights, fits, subject)
    car.owed = offer.owed
    car.free_s += offer.added_free_s
    car.return_s += offer.added_return_s
    car.final_stops += offer.added_stops
    if len(world.people) and entering != NONE:
        people.act_out(world, car, entering)
        car.owed = np.nan
    if len(world.buttons):
        _serve_if_open(world, car)


@seldom
def give_call(world: World, index: int) -> None:
    """The offered call goes to this car, or to NONE."""
    status = world.status
    if index == NONE:
        status.retry_s = status.now_s + RETRY_S
    if index != status.holder:
        move(world, world.calls[status.subject], index)
        if index != NONE:
            _serve_if_open(world, world.cars[index])


@seldom
def give_berth(world: World, floor: int) -> None:
    """The car that has no work is to park at this floor or, with NONE, at its home."""
    car = world.cars[world.status.subject]
    car.berth = NONE if floor == NONE else stop_for(car, world.flights[car.kind], floor)
    car.event_s, car.owed = world.status.now_s, np.nan
    depart(car, world.flights[car.kind])
    if car.phase == Phase.MOVING:
        start_round(world, NONE)


@seldom
def _serve_if_open(world: World, car: Record) -> None:
    """A car that has just been chosen may have taken a direction, and so answer a button."""
    if doors_open(car):
        for floor in range(car.floor, car.floor + car.decks):
            _serve_hall(world, floor)
        update_rates(world.status)  # someone may have entered
        drop_plans(world)


@inner
def drop_plans(world: World) -> None:
    for car in world.cars:
        car.owed = np.nan


@inner
def retry(world: World) -> None:
    world.status.retry_s = np.inf
    for call in world.calls[: world.status.calls]:
        call.is_due = call.car == NONE


@inner
def follow_timetable(world: World) -> None:
    spell, has_buttons = world.status.spell, len(world.buttons) > 0
    for car in world.cars:
        if has_buttons and not car.in_service:
            car.returned_s = world.status.now_s  # if it has not, a later change moves this on
    make_change(world)
    if has_buttons and world.status.spell != spell:
        withdraw_cars(world)
        for floor in range(len(world.halls)):
            _serve_hall(world, floor)
        start_round(world, NONE)


@inner
def step_car(world: World, index: int) -> None:
    """End a car's present phase and begin its next, with all that this means for the halls."""
    car = world.cars[index]
    if is_transferring(car):
        _transfer(world, index, _first_queue(world, index))
        return
    arrives, was_open = car.phase == Phase.MOVING, doors_open(car)
    if was_open and world.status.is_driven:
        car.has_left_someone = _answers_anyone(world, index)
    if car.move == NONE:
        move_and_log(world, index)
        heed_latecomer(car, world.lines[index], world.rides, world.fits[car.kind])
    else:
        log_leg(world, index)
        reach_floor(world, index)
        log_doors(world, index)
    if doors_open(car) != was_open:
        for floor in range(car.floor, car.floor + car.decks):
            update_buttons(world, floor)
    departs = car.phase == Phase.MOVING
    if arrives or departs:
        start_round(world, index if departs and car.load == car.capacity else NONE)


@seldom
def _update_buttons_at(world: World, car: Record) -> None:
    """Of both its decks."""
    for floor in range(car.floor, car.floor + car.decks):
        update_buttons(world, floor)


@seldom
def _serve_hall(world: World, floor: int) -> None:
    update_buttons(world, floor)
    for index, car in enumerate(world.cars):
        if car.phase == Phase.DWELLING and has_deck_at(car, floor):
            if car.decks > 1:
                _update_buttons_at(world, car)
            button = _first_queue(world, index)
            if button != NONE:
                _transfer(world, index, button)
            else:  # any call that it has just answered was false, or of riders who do not fit
                expect_no_one(car)


@inner
def _first_queue(world: World, index: int) -> int:
    """Of the buttons that a car answers, that with the first rider who fits it, or NONE."""
    car, best, earliest = world.cars[index], NONE, len(world.rides)
    for button in buttons_at(world, car):
        if answers(car, index, world.buttons[button]):
            first = first_to_fit(car, world.rides, world.queues[button], world.fits[car.kind])
            if NONE < first < earliest:
                best, earliest = button, first
    return best


@inner
def _answers_anyone(world: World, index: int) -> bool:
    car = world.cars[index]
    for button in buttons_at(world, car):
        if world.queues[button].first != NONE and answers(car, index, world.buttons[button]):
            return True
    return False


@inner
def _transfer(world: World, index: int, button: int) -> None:
    """Someone leaves, or follows the last rider in, or enters from the queue behind that button,
    or else from the car's line."""
    status, car, lines, rides = world.status, world.cars[index], world.lines[index], world.rides
    fits, moving = world.fits[car.kind], people.let_tailgater_in(world, index)
    if moving == NONE:
        # A car has no call where it answers, so its line holds only riders.
        queue = lines[car.floor, car.direction] if button == NONE else world.queues[button]
        if car.phase == Phase.DWELLING:
            moving = resume_entering(car, lines, rides, queue, fits, status.now_s)
        else:
            moving = transfer(car, lines, rides, queue, fits)
    if moving != NONE:
        ride = rides[moving]
        people.act_out(world, car, moving)
        if car.phase == Phase.LEAVING:
            leave_car(world, moving)
        elif ride.is_at_button:
            ride.car, car.assigned = index, car.assigned + 1
            status.queuing -= 1
            deck = deck_at(car, ride.origin)
            car.expected[deck] = max(0.0, car.expected[deck] - 1)
            count_trip(world, ride)
        renew_patience(status)
    if car.phase == Phase.DWELLING:
        expect_no_one(car)
    car.owed = np.nan
