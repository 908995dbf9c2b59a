"""What an agent that assigns sees with no plan and no cost: the rider or the call, and each car.

A car's block is mostly planes, as a driver's row is. They are centred on the floor of the call.
"""

from enum import IntEnum
from typing import NamedTuple

from simulator.kernel.belief.cars import expected_event_s
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.records import (
    ABOARD,
    DOWN,
    HELD,
    NONE,
    UP,
    Array,
    Phase,
    World,
    Worlds,
    world_of,
)
from simulator.kernel.rows.driver import length_of
from simulator.kernel.rows.flat import TRAFFIC_COLUMNS, bounded, describe_subject, describe_traffic
from simulator.kernel.rules.driving import next_floor
from simulator.kernel.rules.marks import next_marked
from simulator.kernel.rules.travel import doors_open


class Column(IntEnum):
    """The first columns of a car's block. The planes follow."""

    HAS_THE_CALL = 0
    DIRECTION = 1
    IS_FLYING = 2
    IS_OPEN = 3
    UNTIL_EVENT = 4  # the end of its flight, or of what its doors are doing, in tens of seconds
    LOAD = 5
    ASSIGNED = 6
    STOPS_AT_DESTINATION = 7


class Plane(IntEnum):
    CAR = 0  # where it stands, or where it is flying to
    LEAVING = 1
    WAITING_UP = 2  # its riders, or its calls but for the one on offer
    WAITING_DOWN = 3
    THEIR_DESTINATIONS = 4


_COLUMNS = len(Column)


class Layout(NamedTuple):
    """Where the parts of a row start. The mask of cars comes first."""

    rider: int  # [2, floor] the origin, and each destination that it may have
    traffic: int
    blocks: int  # [car, block_size]
    block_size: int
    size: int


def layout(floors: int, cars: int) -> Layout:
    traffic, block_size = cars + 2 * floors, _COLUMNS + len(Plane) * (2 * floors - 1)
    blocks = traffic + TRAFFIC_COLUMNS
    return Layout(cars, traffic, blocks, block_size, blocks + cars * block_size)


@lean_entry
def write_rows(rows: Array, at: Layout, worlds: Worlds) -> None:
    """Fill a row of zeros per building."""
    for building, row in enumerate(rows):
        world = world_of(worlds, building)
        describe_subject(row[at.rider :], world.status, len(world.halls))
        describe_traffic(row[at.traffic :], world.status)
        for index, offer in enumerate(world.offers):
            row[index] = offer.eligible
            block = row[at.blocks + index * at.block_size :]
            _describe_car(block, world, index)
            _describe_lines(block, world, index)


@inner
def _describe_car(block: Array, world: World, index: int) -> None:
    status, car = world.status, world.cars[index]
    has_the_call = status.holder == index
    block[Column.HAS_THE_CALL.value] = has_the_call
    block[Column.DIRECTION.value] = car.direction
    block[Column.IS_FLYING.value] = car.phase == Phase.MOVING
    block[Column.IS_OPEN.value] = doors_open(car)
    if car.phase != Phase.IDLE:
        block[Column.UNTIL_EVENT.value] = bounded(
            (expected_event_s(world, car) - status.now_s) / 10
        )
    block[Column.LOAD.value] = car.load / car.capacity
    block[Column.ASSIGNED.value] = bounded((car.assigned - has_the_call) / car.capacity)
    block[_column(world, Plane.CAR.value, next_floor(car))] = 1


@inner
def _describe_lines(block: Array, world: World, index: int) -> None:
    status, car, lines = world.status, world.cars[index], world.lines[index]
    floor = next_marked(car, 0)
    while floor != NONE:
        for _ in range(length_of(lines[floor, ABOARD], world.rides)):
            _count_stop(block, world, Plane.LEAVING.value, floor)
        for way in (UP, DOWN):
            ride, plane = lines[floor, way].first, Plane.WAITING_UP.value + (way == DOWN)
            is_offered = status.holder == index and floor == status.origin and way == status.way
            if ride == HELD and not is_offered:
                _count(block, _column(world, plane, floor))
            while ride >= 0:
                _count(block, _column(world, plane, floor))
                destination = world.rides[ride].destination
                _count_stop(block, world, Plane.THEIR_DESTINATIONS.value, destination)
                ride = world.rides[ride].behind
        floor = next_marked(car, floor + 1)


@inner
def _count_stop(block: Array, world: World, plane: int, floor: int) -> None:
    _count(block, _column(world, plane, floor))
    if floor == world.status.destination:
        block[Column.STOPS_AT_DESTINATION.value] = 1


@inner
def _count(block: Array, column: int) -> None:
    """The first rider makes a stop, and counts more than those who share it."""
    block[column] = bounded(block[column] + 0.1) if block[column] else 0.5


@inner
def _column(world: World, plane: int, floor: int) -> int:
    floors = len(world.halls)
    return int(_COLUMNS + plane * (2 * floors - 1) + floors - 1 + floor - world.status.origin)
