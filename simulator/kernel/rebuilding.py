"""The kernel's own rules, for a world of one that is put together from outside facts."""

import numpy as np

from simulator.kernel.compiling import entry, lean_entry
from simulator.kernel.records import ABOARD, NONE, Worlds, world_of
from simulator.kernel.rules.car import heed_latecomer, line_up, next_in, way_of
from simulator.kernel.rules.decks import LOWER, carry
from simulator.kernel.rules.timetable import make_change, read_timetable
from simulator.kernel.rules.travel import fly_to, next_stop


@lean_entry
def skip_to(worlds: Worlds, now_s: float) -> None:
    """Give the cars the homes and the service of a later time."""
    world, periods = world_of(worlds, 0), len(worlds.homes)
    whole_rounds = np.floor(now_s / world.homes[periods - 1, 0].until_s)
    world.status.period = max(0, int(whole_rounds) - 1) * periods
    read_timetable(world)
    while world.status.change_s <= now_s:
        make_change(world)


@entry
def form_lines(worlds: Worlds) -> None:
    """Put the rides, which have their cars, into those cars' lines."""
    rides = worlds.rides[0]
    for index, ride in enumerate(rides[: worlds.status[0].rides]):
        car, lines = worlds.cars[0, ride.car], worlds.lines[0, ride.car]
        if np.isnan(ride.board_s):
            line_up(car, lines, ride.origin, way_of(ride), rides, index)
        else:
            line_up(car, lines, ride.destination, ABOARD, rides, index)
            carry(car, LOWER, worlds.fits[car.kind, ride.kind], 1)
        car.assigned += 1


@entry
def first_stop(worlds: Worlds, index: int, nearest: int) -> int:
    """Where a moving car must stop, from floor `nearest` on. NONE if it has no reason to."""
    return next_stop(worlds.cars[0, index], nearest)


@entry
def end_flight_at(worlds: Worlds, index: int, target: int, level_s: float) -> None:
    car = worlds.cars[0, index]
    flights = worlds.flights[car.kind]
    car.moved_s = level_s - flights[car.floor, target].flight_s
    fly_to(car, flights, target)


@entry
def has_transfer_left(worlds: Worlds, index: int) -> bool:
    """Whether a car that is said to dwell still has someone to let out or in."""
    car, lines = worlds.cars[0, index], worlds.lines[0, index]
    if lines[car.floor, ABOARD].first != NONE:
        return True
    queue = lines[car.floor, car.direction]
    return next_in(car, worlds.rides[0], queue, worlds.fits[car.kind], car.event_s) != NONE


@entry
def heed_latecomers(worlds: Worlds, index: int, now_s: float) -> None:
    """Closing doors will reopen for a rider who is about to reach them."""
    car = worlds.cars[0, index]
    if car.event_s > now_s and car.door_close_s:
        heed_latecomer(car, worlds.lines[0, index], worlds.rides[0], worlds.fits[car.kind])
        car.event_s = max(car.event_s, now_s)
