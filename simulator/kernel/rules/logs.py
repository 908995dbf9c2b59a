"""The logs of the cars' flights and doors. Training reads neither, so it is spared them."""

from simulator.kernel.compiling import inner
from simulator.kernel.records import NONE, Phase, World
from simulator.kernel.rules.decks import load_kg
from simulator.kernel.rules.travel import move_on


@inner
def move_and_log(world: World, index: int) -> None:
    car = world.cars[index]
    log_leg(world, index)
    move_on(car, world.flights[car.kind])
    log_doors(world, index)


@inner
def log_leg(world: World, index: int) -> None:
    """Just before a car's event."""
    status, car = world.status, world.cars[index]
    if not status.sampling and car.phase == Phase.MOVING:
        leg = world.legs[status.legs]
        leg.car, leg.origin, leg.destination = index, car.floor, car.target
        leg.load, leg.load_kg = car.load, load_kg(car)
        leg.depart_s, leg.arrive_s = car.moved_s, car.level_s
        status.legs += 1


@inner
def log_doors(world: World, index: int) -> None:
    """Just after it."""
    status, car = world.status, world.cars[index]
    if not status.sampling and car.phase == Phase.OPENING:
        opening = world.openings[status.openings]
        opening.car, opening.opened_s, opening.open_s = index, car.opened_s, 0.0
        car.opening, status.openings = status.openings, status.openings + 1
    elif car.phase == Phase.CLOSING and car.opening != NONE:
        world.openings[car.opening].open_s = car.event_s - car.door_close_s - car.opened_s
