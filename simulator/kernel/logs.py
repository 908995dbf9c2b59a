"""The record of an episode: the legs that cars flew, and the openings of their doors."""

from typing import NamedTuple

import numpy as np

from simulator.kernel.car import step, take_rider
from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import LEG, OPENING, Array, Phase, Record, World
from simulator.kernel.timetable import make_change


class Log(NamedTuple):
    legs: Array
    openings: Array
    counts: Array  # of each so far


@entry
def new_log(world: World) -> Log:
    """With room for the rest of the episode of a world of one."""
    riders = world.riders[0, : world.groups[0].riders]
    last_s = riders[-1].arrival_s if len(riders) else 0.0
    periods = len(world.homes) * (1 + int(last_s / world.homes[-1, 0].until_s))
    # A rider causes at most four: a parking car's halt, the pickup, the drop-off and the way home.
    legs = np.empty(4 * len(riders) + (1 + periods) * world.cars.shape[1], LEG)
    return Log(legs, np.empty(2 * len(riders), OPENING), np.zeros(2, np.int64))


@entry
def play_back(world: World, log: Log) -> tuple[Array, Array]:
    """Run a building whose coming riders all have their cars to its end. Returns the log's legs and
    openings."""
    _play_back(world, world.riders[0, : world.groups[0].riders], log)
    return log.legs[: log.counts[0]].copy(), log.openings[: log.counts[1]].copy()


@inner
def _play_back(world: World, riders: Array, log: Log) -> None:
    group = world.groups[0]
    for index in range(group.next_rider, len(riders)):
        rider = riders[index]
        while group.change_s <= rider.arrival_s:
            log_cars(world, group.change_s, log)
            make_change(world, 0)
        _log_car(world, rider.car, rider.arrival_s, log)
        car = world.cars[0, rider.car]
        take_rider(car, world.lines[0, rider.car], riders, world.flights[car.kind], index)
    log_cars(world, np.inf, log)


@inner
def log_cars(world: World, until_s: float, log: Log) -> None:
    for index in range(world.cars.shape[1]):
        _log_car(world, index, until_s, log)


@inner
def _log_car(world: World, index: int, until_s: float, log: Log) -> None:
    car = world.cars[0, index]
    lines, riders, flights = world.lines[0, index], world.riders[0], world.flights[car.kind]
    while car.event_s < until_s:
        if car.phase == Phase.MOVING:
            note_leg(log.legs[log.counts[0]], car, index)
            log.counts[0] += 1
        step(car, lines, riders, flights)
        if car.phase == Phase.OPENING:
            note_opening(log.openings[log.counts[1]], car, index)
            log.counts[1] += 1


@inner
def note_leg(leg: Record, car: Record, index: int) -> None:
    """Of a car that is about to arrive."""
    leg.car, leg.load, leg.origin, leg.destination = index, car.load, car.floor, car.target
    leg.depart_s, leg.arrive_s = car.moved_s, car.level_s


@inner
def note_opening(opening: Record, car: Record, index: int) -> None:
    opening.car, opening.opened_s = index, car.opened_s
