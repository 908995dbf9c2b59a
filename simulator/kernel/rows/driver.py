"""What a driver sees of one car's decision, with no plan in it.

Most of a row is *planes*, each with a column for every floor from `floors - 1` below the car's next
floor to as many above it. So a column means the same wherever the car is.
"""

from enum import IntEnum

from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.records import (
    ABOARD,
    DOWN,
    MOVES,
    NONE,
    UP,
    Array,
    Phase,
    Record,
    World,
    Worlds,
    world_of,
)
from simulator.kernel.rows.flat import TRAFFIC_COLUMNS, describe_traffic
from simulator.kernel.rules.calls import is_in_set
from simulator.kernel.rules.driving import next_floor, way_of_move
from simulator.kernel.rules.marks import next_marked
from simulator.kernel.rules.travel import doors_open

MOST_MINUTES = 5.0  # of a call's age


class Own(IntEnum):
    """The columns about the car itself. The mask of moves comes before them."""

    DIRECTION = 0
    IS_FLYING = 1
    LOAD = 2
    IN_SERVICE = 3
    FLOOR = 4
    MEAN_SERVED_FLOOR = 5


class Plane(IntEnum):
    UP_CALL = 0  # that the car can answer
    DOWN_CALL = 1
    UP_AGE = 2
    DOWN_AGE = 3
    OWN_STOP = 4
    # The other cars that share a button with it, at their next floors.
    CARS_UP = 5
    CARS_DOWN = 6
    CARS_IDLE = 7
    CARS_LOAD = 8
    STOPS_UP = 9  # that they are making, have chosen to make, or must make for their riders
    STOPS_DOWN = 10


OWN = MOVES
TRAFFIC = OWN + len(Own)
FLOOR = TRAFFIC + TRAFFIC_COLUMNS  # a column for each floor, with a 1 at the next floor


def size(floors: int) -> int:
    return FLOOR + floors + len(Plane) * (2 * floors - 1)


@lean_entry
def write_rows(rows: Array, worlds: Worlds, cars: Array) -> None:
    """Fill a row of zeros per building, for one car of each. A car has moves only in its turn."""
    for building, row in enumerate(rows):
        world, index = world_of(worlds, building), cars[building]
        car, floors = world.cars[index], len(world.halls)
        if world.status.subject == index:
            for move in range(MOVES):
                row[move] = world.status.moves[move]
        _describe_own(row[OWN:], car)
        describe_traffic(row[TRAFFIC:], world.status)
        row[FLOOR + next_floor(car)] = 1
        planes = row[FLOOR + floors + floors - 1 - next_floor(car) :]
        _describe_calls(planes, world, index)
        _add_stops(planes, Plane.OWN_STOP.value, world, index)
        _describe_others(planes, world, index)


@inner
def _describe_own(out: Array, car: Record) -> None:
    out[Own.DIRECTION.value] = car.direction
    out[Own.IS_FLYING.value] = car.phase == Phase.MOVING
    out[Own.LOAD.value] = car.load / car.capacity
    out[Own.IN_SERVICE.value] = car.in_service
    out[Own.FLOOR.value] = next_floor(car) / (car.floors - 1)
    out[Own.MEAN_SERVED_FLOOR.value] = car.mean_served_floor / (car.floors - 1)


@inner
def _describe_calls(planes: Array, world: World, index: int) -> None:
    for call in world.calls[: world.status.calls]:
        button = world.buttons[call.button]
        if is_in_set(button, index):
            is_down, minutes = button.way == DOWN, (world.status.now_s - call.lit_s) / 60
            lit = _column(world, Plane.UP_CALL.value + is_down, button.floor)
            if not planes[lit]:  # of two at one floor, the older is shown
                age = _column(world, Plane.UP_AGE.value + is_down, button.floor)
                planes[lit], planes[age] = 1, min(minutes, MOST_MINUTES)


@inner
def _describe_others(planes: Array, world: World, index: int) -> None:
    mates = 0
    for button in world.buttons:
        mates |= button.cars if is_in_set(button, index) else 0
    for other, car in enumerate(world.cars):
        if other == index or not mates >> other & 1 or not (car.in_service or car.load):
            continue
        floor = next_floor(car)
        way = car.direction if car.move == NONE else way_of_move(car.move)
        place = Plane.CARS_UP.value if way == UP else Plane.CARS_DOWN.value
        planes[_column(world, place if way else Plane.CARS_IDLE.value, floor)] += 1
        planes[_column(world, Plane.CARS_LOAD.value, floor)] += car.load / car.capacity
        if way:
            stops = Plane.STOPS_UP.value + (way == DOWN)
            _add_stops(planes, stops, world, other)
            if car.move != NONE or doors_open(car):
                planes[_column(world, stops, floor)] += 1


@inner
def _add_stops(planes: Array, plane: int, world: World, index: int) -> None:
    """A stop counts a half, and a little more for each rider who leaves there."""
    car = world.cars[index]
    floor = next_marked(car, 0)
    while floor != NONE:
        leaving = length_of(world.lines[index, floor, ABOARD], world.rides)
        planes[_column(world, plane, floor)] += 0.5 + leaving / car.capacity
        floor = next_marked(car, floor + 1)


@inner
def length_of(line: Record, rides: Array) -> int:
    count, ride = 0, line.first
    while ride >= 0:
        count, ride = count + 1, rides[ride].behind
    return count


@inner
def _column(world: World, plane: int, floor: int) -> int:
    return plane * (2 * len(world.halls) - 1) + floor
