"""ETD inside the kernel, for a world of one. It keeps the episode's log as it goes."""

from typing import Any

import numpy as np

from simulator.kernel.compiling import entry, inner
from simulator.kernel.group import await_next_rider, follow_timetable, give_rider
from simulator.kernel.logs import Log, log_cars
from simulator.kernel.offers import make_offer
from simulator.kernel.plans import Copy, room_for
from simulator.kernel.records import Array, World


@entry
def play(world: World, log: Log, most_under_way: int, costs: Array) -> None:
    """Give the next riders to the cheapest car, and note in `costs` what each has added. It stops
    when that is full, or when more than this many riders are under way."""
    _play(room_for(world, _under_way(world) + len(costs)), world, log, most_under_way, costs)


@inner
def _play(copy: Copy, world: World, log: Log, most_under_way: int, costs: Array) -> None:
    group, offers = world.groups[0], world.offers[0]
    building: Any = np.int64(0)  # with a plain 0, Numba would compile what it calls once more
    for number in range(min(len(costs), group.riders - group.next_rider)):
        arrival_s = world.riders[0, group.next_rider].arrival_s
        while group.change_s <= arrival_s:
            log_cars(world, group.change_s, log)
            follow_timetable(copy, world, building, group.change_s)
        log_cars(world, arrival_s, log)
        if _under_way(world) > most_under_way:
            return
        await_next_rider(copy, world, building)
        cheapest = 0
        for index in range(len(offers)):
            make_offer(copy, world, building, index)
            if offers[index].marginal_cost < offers[cheapest].marginal_cost:
                cheapest = index
        costs[number] = offers[cheapest].marginal_cost
        give_rider(world, building, cheapest)


@inner
def _under_way(world: World) -> int:
    riders = 0
    for index in range(world.cars.shape[1]):
        riders += world.cars[0, index].assigned
    return riders
