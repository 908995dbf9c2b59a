"""What changes by the clock: the cars' homes, and whether they are in service."""

import numpy as np

from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import Phase, Record, World


@inner
def make_change(world: World, building: int) -> None:
    """Make the building's next change. Its cars must have been advanced to that time."""
    group = world.groups[building]
    now_s = group.change_s
    group.period += _homes_until_s(world, group) == now_s
    group.spell += world.service[group.spell, 0].until_s == now_s
    _read_timetable(world, building)
    for car in world.cars[building]:
        if car.phase == Phase.IDLE:
            car.phase, car.event_s = Phase.STARTING, now_s


@entry
def skip_to(world: World, now_s: float) -> None:
    """Give the cars of a world of one the homes and the service of a later time."""
    group, periods = world.groups[0], len(world.homes)
    whole_rounds = np.floor(now_s / world.homes[periods - 1, 0].until_s)
    group.period = max(0, int(whole_rounds) - 1) * periods
    _read_timetable(world, 0)
    while group.change_s <= now_s:
        make_change(world, 0)


@inner
def _read_timetable(world: World, building: int) -> None:
    group = world.groups[building]
    for index in range(world.cars.shape[1]):
        car = world.cars[building, index]
        car.home = world.homes[group.period % len(world.homes), index].floor
        car.in_service = world.service[group.spell, index].in_service
    group.change_s = min(_homes_until_s(world, group), world.service[group.spell, 0].until_s)


@inner
def _homes_until_s(world: World, group: Record) -> float:
    periods = len(world.homes)
    until_s: float = world.homes[group.period % periods, 0].until_s
    if group.period >= periods:
        until_s += group.period // periods * world.homes[periods - 1, 0].until_s
    return until_s
