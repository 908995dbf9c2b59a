"""The kernel's own rules, for a world of one that is put together from outside facts."""

from simulator.kernel.car import gets_in, line_up
from simulator.kernel.compiling import entry
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, World
from simulator.kernel.travel import fly_to, next_stop


@entry
def form_lines(world: World, aboard: Array) -> None:
    """Put the first riders, who have their cars, into those cars' lines."""
    riders = world.riders[0]
    for index in range(len(aboard)):
        rider = riders[index]
        car, lines = world.cars[0, rider.car], world.lines[0, rider.car]
        way = UP if rider.destination > rider.origin else DOWN
        if aboard[index]:
            line_up(car, lines, rider.destination, ABOARD, riders, index)
        else:
            line_up(car, lines, rider.origin, way, riders, index)
        car.assigned += 1
        car.load += aboard[index]


@entry
def first_stop(world: World, index: int, nearest: int) -> int:
    """Where a moving car must stop, from floor `nearest` on. NONE if it has no reason to."""
    return next_stop(world.cars[0, index], nearest)


@entry
def end_flight_at(world: World, index: int, target: int, level_s: float) -> None:
    car = world.cars[0, index]
    flights = world.flights[car.kind]
    car.moved_s = level_s - flights[car.floor, target].flight_s
    fly_to(car, flights, target)


@entry
def has_transfer_left(world: World, index: int) -> bool:
    """Whether a car that is said to dwell still has someone to let out or in."""
    car, lines = world.cars[0, index], world.lines[0, index]
    if lines[car.floor, ABOARD].first != NONE:
        return True
    return gets_in(car, world.riders[0], lines[car.floor, car.direction], car.event_s)
