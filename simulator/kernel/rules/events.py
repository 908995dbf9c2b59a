"""What each event does to a building: a rider arrives, a car ends a phase, the timetable changes,
or the controller chooses. The logs are written here. `kernel.loop` puts the events in order."""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import ABOARD, NONE, PATIENCE_S, Phase, Record, World
from simulator.kernel.rules.calls import answers, move, start_round, update_buttons, withdraw_cars
from simulator.kernel.rules.car import join, resume_entering, take_rider, transfer
from simulator.kernel.rules.driving import reach_floor, renew_patience, strand
from simulator.kernel.rules.estimates import count_trip, update_rates
from simulator.kernel.rules.timetable import make_change
from simulator.kernel.rules.travel import depart, doors_open, is_transferring, move_on

RETRY_S = 1.0  # until a call with no car is offered again


@inner
def arrive(world: World) -> None:
    """The next rider comes to a hall, and begins a ride."""
    status = world.status
    coming, ride = world.arrivals[status.next_arrival], world.rides[status.rides]
    ride.arrival_s, ride.board_s, ride.exit_s = coming.arrival_s, np.nan, np.nan
    ride.origin, ride.destination = (
        coming.origin,
        world.trips[coming.origin, coming.destination].via,
    )
    ride.car, ride.rider, ride.goal = NONE, coming.rider, coming.destination
    status.next_arrival, status.rides = status.next_arrival + 1, status.rides + 1
    if world.halls[ride.origin].has_panel:
        count_trip(status, ride, world.cars[0].lobby)
    elif status.is_abandoned:
        strand(ride, ride.arrival_s + PATIENCE_S)
    else:
        button = world.trips[ride.origin, ride.destination].button
        join(world.queues[button], world.rides, status.rides - 1)
        status.queuing += 1
        if status.queuing == 1:
            renew_patience(status)
        _serve_hall(world, ride.origin)


@inner
def give_rider(world: World, index: int) -> None:
    """The rider at the panel gets this car, whose offer becomes its plan."""
    car, offer, ride = world.cars[index], world.offers[index], world.rides[world.status.subject]
    ride.car = index
    world.status.changing += ride.goal != ride.destination
    # A rider may start to enter at once, but none starts to leave, so the offer stays whole.
    take_rider(car, world.lines[index], world.rides, world.flights[car.kind], world.status.subject)
    car.owed = offer.owed
    car.free_s += offer.added_free_s
    car.return_s += offer.added_return_s
    car.final_stops += offer.added_stops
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
    car.berth, car.event_s, car.owed = floor, world.status.now_s, np.nan
    depart(car, world.flights[car.kind])
    if car.phase == Phase.MOVING:
        start_round(world, NONE)


@seldom
def _serve_if_open(world: World, car: Record) -> None:
    """A car that has just been chosen may have taken a direction, and so answer a button."""
    if doors_open(car):
        _serve_hall(world, car.floor)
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
    if car.move == NONE:
        move_and_log(world, index)
    else:
        _log_leg(world, index)
        reach_floor(world, index)
        _log_opening(world, index)
    if doors_open(car) != was_open:
        update_buttons(world, car.floor)
    departs = car.phase == Phase.MOVING
    if arrives or departs:
        start_round(world, index if departs and car.load == car.capacity else NONE)


@inner
def move_and_log(world: World, index: int) -> None:
    car = world.cars[index]
    _log_leg(world, index)
    move_on(car, world.flights[car.kind])
    _log_opening(world, index)


@inner
def _log_leg(world: World, index: int) -> None:
    """Training reads no leg and no opening, so it is spared their logs."""
    status, car = world.status, world.cars[index]
    if not status.sampling and car.phase == Phase.MOVING:
        leg = world.legs[status.legs]
        leg.car, leg.load, leg.origin, leg.destination = index, car.load, car.floor, car.target
        leg.depart_s, leg.arrive_s = car.moved_s, car.level_s
        status.legs += 1


@inner
def _log_opening(world: World, index: int) -> None:
    status, car = world.status, world.cars[index]
    if not status.sampling and car.phase == Phase.OPENING:
        opening = world.openings[status.openings]
        opening.car, opening.opened_s = index, car.opened_s
        status.openings += 1


@seldom
def _serve_hall(world: World, floor: int) -> None:
    update_buttons(world, floor)
    for index, car in enumerate(world.cars):
        if car.phase == Phase.DWELLING and car.floor == floor:
            button = _first_queue(world, index)
            if button != NONE:
                _transfer(world, index, button)


@inner
def _first_queue(world: World, index: int) -> int:
    """Of the buttons that a car answers, that whose first rider came first, or NONE."""
    car, queues, best = world.cars[index], world.queues, NONE
    for button in range(world.halls[car.floor].first_button, world.halls[car.floor].end_button):
        first = queues[button].first
        waits = first != NONE and answers(car, index, world.buttons[button])
        if waits and (best == NONE or first < queues[best].first):
            best = button
    return best


@inner
def _transfer(world: World, index: int, button: int) -> None:
    """Someone leaves, or enters from the queue behind that button, or else from the car's line."""
    status, car, lines, rides = world.status, world.cars[index], world.lines[index], world.rides
    load, leaving = car.load, lines[car.floor, ABOARD].first
    if button == NONE:  # a car has no call where it answers, so its line holds only riders
        transfer(car, lines, rides, lines[car.floor, car.direction])
    else:
        queue = world.queues[button]
        ride = rides[queue.first]
        if car.phase == Phase.DWELLING:
            resume_entering(car, lines, rides, queue, status.now_s)
        else:
            transfer(car, lines, rides, queue)
        if car.load > load:
            ride.car, car.assigned = index, car.assigned + 1
            status.queuing -= 1
            status.changing += ride.goal != ride.destination
            car.expected = max(0.0, car.expected - 1)
            count_trip(status, ride, car.lobby)
    if car.load != load:
        renew_patience(status)
    if car.load < load and rides[leaving].goal != car.floor:
        _change_cars(world, rides[leaving])
    if car.phase == Phase.DWELLING:
        car.expected = 0.0
    car.owed = np.nan


@inner
def _change_cars(world: World, ride: Record) -> None:
    """A rider whose journey goes on arrives again. That takes up a place among the arrivals that
    have passed, of which there is one for each rider who is under way."""
    status, arrivals = world.status, world.arrivals
    arrival_s = ride.exit_s + world.trips[ride.origin, ride.goal].change_s
    status.next_arrival, status.changing = status.next_arrival - 1, status.changing - 1
    place = status.next_arrival
    while place + 1 < status.arrivals and arrivals[place + 1].arrival_s <= arrival_s:
        arrivals[place] = arrivals[place + 1]
        place += 1
    coming = arrivals[place]
    coming.arrival_s, coming.rider = arrival_s, ride.rider
    coming.origin, coming.destination = ride.destination, ride.goal
