"""Plans: a copy of a car run to its end, with and without the next rider."""

from typing import Any, NamedTuple

import numpy as np

from simulator.kernel.car import cost, join, step, take_rider
from simulator.kernel.compiling import entry, inner
from simulator.kernel.energy import parking_wh
from simulator.kernel.marks import next_marked
from simulator.kernel.records import (
    CAR,
    DOWN,
    LINE,
    LINES_PER_FLOOR,
    NONE,
    RIDER,
    UP,
    Array,
    Phase,
    Record,
    World,
)
from simulator.kernel.travel import doors_open, start_delay_s

_COST_STEPS = 1e9  # costs are rounded to this, so that rounding noise cannot break a tie


class Copy(NamedTuple):
    """Room for one car. Running a plan to its end leaves the lines empty for the next."""

    car: Array  # [1] of CAR
    lines: Array  # [floor, line] of LINE
    riders: Array  # of RIDER
    weights: Array  # under buttons, how many riders each of those stands for
    entered: Array  # [floor] in a quick plan, how many have entered to ride there


@entry
def make_room(world: World) -> Copy:
    longest = 0
    for car in world.cars.flat:
        longest = max(longest, car.assigned)
    return room_for(world, longest + 1)


@entry
def room_for(world: World, riders: int) -> Copy:
    lines: Any = np.empty((len(world.levels_m), LINES_PER_FLOOR), LINE)
    for line in lines.flat:
        line.first = NONE
    entered = np.zeros(len(lines), np.int64)
    return Copy(np.empty(1, CAR), lines, np.empty(riders, RIDER), np.empty(riders), entered)


@inner
def copy_car(copy: Copy, world: World, building: int, index: int) -> None:
    """The copy counts only the energy that is still to come."""
    copy.car[0] = world.cars[building, index]
    copy.car[0].spent = 0.0


@inner
def copy_riders(
    car: Record, lines: Array, riders: Array, to_lines: Array, to_riders: Array, start: int
) -> int:
    """Copy a car's riders into empty lines, from index `start` on. Returns the index after.

    The marks come with the copy of the car.
    """
    floor = next_marked(car, 0)
    while floor != NONE:
        for line in range(LINES_PER_FLOOR):
            index = lines[floor, line].first
            while index != NONE:
                to_riders[start] = riders[index]
                join(to_lines[floor, line], to_riders, start)
                index = riders[index].behind
                start += 1
        floor = next_marked(car, floor + 1)
    return start


@inner
def begin_plan(copy: Copy, world: World, building: int, car: int, with_rider: np.bool_) -> int:
    """Copy a car, and perhaps give the copy the next rider. Returns its number of riders.

    With a plain `True` or `False` here, Numba would compile this once for each.
    """
    copy_car(copy, world, building, car)
    lines, riders = world.lines[building, car], world.riders[building]
    count = copy_riders(world.cars[building, car], lines, riders, copy.lines, copy.riders, 0)
    if with_rider:
        copy.riders[count] = riders[world.groups[building].next_rider]
        take_rider(copy.car[0], copy.lines, copy.riders, world.flights[copy.car[0].kind], count)
        count += 1
    return count


@inner
def is_busy(car: Record) -> bool:
    return bool(car.assigned or doors_open(car))


@inner
def free_at(car: Record, now_s: float) -> tuple[float, int]:
    """When and where a car that is not busy stands with its doors closed."""
    if car.phase == Phase.MOVING:
        return car.level_s, car.target
    return (now_s if car.phase == Phase.IDLE else car.event_s), car.floor


@inner
def end_plan(copy: Copy, count: int, flights: Array, now_s: float) -> None:
    """Run the copy to its end, and note in its record what its plan came to."""
    car = copy.car[0]
    while is_busy(car):
        step(car, copy.lines, copy.riders, flights)
    sum_up(car, flights, now_s)
    for index in range(count):
        car.owed += cost(car, copy.riders[index])


@inner
def sum_up(car: Record, flights: Array, now_s: float) -> None:
    """Note when a copy that has done its work is free and back, and let it owe for its energy."""
    if car.energy_weight:
        car.spent += car.energy_weight * parking_wh(car, flights)
    car.owed = car.spent
    car.free_s, floor = free_at(car, now_s)
    car.return_s = car.free_s
    if floor != car.lobby:
        delay_s = start_delay_s(car, UP if floor < car.lobby else DOWN)
        car.return_s += delay_s + flights[floor, car.lobby].flight_s


@inner
def keep_plan(car: Record, finished: Record) -> None:
    car.owed, car.final_stops = finished.owed, finished.stops
    car.free_s, car.return_s = finished.free_s, finished.return_s


@inner
def keep_offer(offer: Record, car: Record, copy: Copy, newcomer: int) -> None:
    """Compare a finished plan with a newcomer, the rider of this index, to the car's own."""
    finished = copy.car[0]
    offer.owed = finished.owed
    offer.marginal_cost = np.rint((finished.owed - car.owed) * _COST_STEPS) / _COST_STEPS
    offer.pickup_s = copy.riders[newcomer].pickup_s
    offer.added_free_s = finished.free_s - car.free_s
    offer.added_return_s = finished.return_s - car.return_s
    offer.added_stops = finished.stops - car.final_stops


@entry
def list_stops(world: World, building: int, index: int) -> Array:
    """The floors at which a car will open its doors, in order."""
    copy = make_room(world)
    begin_plan(copy, world, building, index, np.False_)
    return stops_of(copy, world)


@entry
def stops_of(copy: Copy, world: World) -> Array:
    car, count = copy.car[0], 0
    floors = np.empty(2 * car.assigned, np.int64)
    while car.assigned:
        step(car, copy.lines, copy.riders, world.flights[car.kind])
        if car.phase == Phase.OPENING:
            floors[count] = car.floor
            count += 1
    return floors[:count]
