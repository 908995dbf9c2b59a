"""What changes by the clock: the cars' homes, and whether they are in service."""

from simulator.kernel.compiling import inner
from simulator.kernel.records import Phase, World


@inner
def make_change(world: World) -> None:
    """Make the building's next change. Its cars must have been advanced to that time."""
    status = world.status
    now_s = status.change_s
    status.period += _homes_until_s(world) == now_s
    status.spell += world.service[status.spell, 0].until_s == now_s
    read_timetable(world)
    for car in world.cars:
        if car.phase == Phase.IDLE and not status.is_driven:
            car.phase, car.event_s = Phase.STARTING, now_s


@inner
def read_timetable(world: World) -> None:
    status = world.status
    for index, car in enumerate(world.cars):
        car.home = world.homes[status.period % len(world.homes), index].floor
        car.in_service = world.service[status.spell, index].in_service
    status.change_s = min(_homes_until_s(world), world.service[status.spell, 0].until_s)


@inner
def _homes_until_s(world: World) -> float:
    period, periods = world.status.period, len(world.homes)
    until_s: float = world.homes[period % periods, 0].until_s
    if period >= periods:
        until_s += period // periods * world.homes[periods - 1, 0].until_s
    return until_s
