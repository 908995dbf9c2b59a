"""Two classic rules for buttons, which need no plan. docs/reference/controllers.md has them.

`cars` has a bit for each car that may be chosen. A choice of NONE is no car for now.
"""

import numpy as np

from simulator.kernel.belief.shown import height_m, is_coming
from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import DOWN, NONE, UP, Record, World
from simulator.kernel.rules.driving import next_floor


@seldom
def collective(world: World, cars: int) -> int:
    passing = idle = 0
    for index, car in enumerate(world.cars):
        is_here = car.direction == 0 and _floors_away(world, car) == 0
        passing |= (is_here or _passes(world, car)) << index
        idle |= (car.direction == 0) << index
    return _first_of(world, cars & passing, _holder_with_room(world), cars & idle)


@seldom
def huff(world: World, cars: int) -> int:
    status = world.status
    is_highest, goes_higher = True, 0
    for call in world.calls[: status.calls if status.way == DOWN else 0]:
        button = world.buttons[call.button]
        if button.way == DOWN and button.floor > status.origin:
            is_highest &= call.car != NONE
            goes_higher |= 0 if call.car == NONE else 1 << call.car
    meeting, free, kept = 0, 0, _holder_with_room(world)
    for index, car in enumerate(world.cars):
        reaches = (next_floor(car) - status.origin) * car.direction >= 0
        meeting |= (reaches and _passes(world, car)) << index
        is_rising = status.way == DOWN and car.direction == UP and is_coming(world, car)
        if is_rising and goes_higher >> index & 1:
            kept = NONE if index == kept else kept
        elif is_highest and (car.direction == 0 or (is_rising and car.load == 0)):
            free |= 1 << index
    return _first_of(world, cars & meeting, kept, cars & free)


@inner
def _first_of(world: World, best: int, holder: int, others: int) -> int:
    """The nearest of the best cars, or else the holder, or else the nearest of the others."""
    if not best and holder != NONE:
        return holder
    nearest, least = NONE, np.inf
    for index, car in enumerate(world.cars):
        floors = _floors_away(world, car) if (best or others) >> index & 1 else np.inf
        if floors < least:
            nearest, least = index, floors
    return nearest


@inner
def _passes(world: World, car: Record) -> bool:
    """Whether it comes to the call's floor in the call's direction, with room."""
    is_going = car.direction == world.status.way and car.load < car.capacity
    return bool(is_going and is_coming(world, car))


@inner
def _holder_with_room(world: World) -> int:
    holder: int = world.status.holder
    is_full = holder != NONE and world.cars[holder].load == world.cars[holder].capacity
    return NONE if is_full else holder


@seldom
def _floors_away(world: World, car: Record) -> float:
    """From the call, with a fraction for a car between floors."""
    halls, at_m, below = world.halls, height_m(world, car), 0
    while below + 2 < len(halls) and halls[below + 1].level_m <= at_m:
        below += 1
    share = (at_m - halls[below].level_m) / (halls[below + 1].level_m - halls[below].level_m)
    return float(np.rint(1e9 * abs(below + share - world.status.origin)) / 1e9)
