"""What is really so in a building whose cars are driven, with the queues that no controller sees.

A critic may read it in training, to tell a bad move from a crowded hall. It holds no future.
"""

from enum import IntEnum

from simulator.kernel.belief.cars import expected_event_s
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.records import ABOARD, DOWN, NONE, Array, Phase, World, Worlds, world_of
from simulator.kernel.rows.driver import length_of
from simulator.kernel.rows.flat import TRAFFIC_COLUMNS, describe_traffic
from simulator.kernel.rules.driving import next_floor, way_of_move
from simulator.kernel.rules.marks import is_marked
from simulator.kernel.rules.people import is_there
from simulator.kernel.rules.travel import doors_open

MOST = 20.0  # of any column, so that a jam does not swamp the others
_RIDERS, _RIDER_S = 10.0, 300.0  # that count as 1


class Total(IntEnum):
    WAITING = 0
    WAITED = 1
    THEIR_FLIGHTS = 2  # if each flew straight there
    ABOARD = 3
    TRANSIT_LEFT = 4  # roughly, if their cars stopped for no one else
    STOPS = 5


class Plane(IntEnum):
    """Each has a column for every floor. One that is named for up is followed by that for down."""

    WAITING_UP = 0
    WAITING_DOWN = 1
    WAITED = 2
    CARS_UP = 3
    CARS_DOWN = 4
    CARS_IDLE = 5
    STOPPING_UP = 6
    STOPPING_DOWN = 7
    LOAD = 8
    STOPS_UP = 9
    STOPS_DOWN = 10


_TRAFFIC = len(Total)
_PLANES = _TRAFFIC + TRAFFIC_COLUMNS


def size(floors: int) -> int:
    return _PLANES + len(Plane) * floors


@lean_entry
def write_rows(rows: Array, worlds: Worlds) -> None:
    """Fill a row of zeros per building."""
    for building, row in enumerate(rows):
        world = world_of(worlds, building)
        describe_traffic(row[_TRAFFIC:], world.status)
        _describe_halls(row, world)
        for index in range(len(world.cars)):
            _describe_car(row, world, index)
        for column in range(len(row)):
            row[column] = min(row[column], MOST)


@inner
def _describe_halls(row: Array, world: World) -> None:
    flights = world.flights[world.cars[0].kind]
    for number, button in enumerate(world.buttons):
        index, plane = world.queues[number].first, Plane.WAITING_UP.value + (button.way == DOWN)
        while index != NONE:
            ride = world.rides[index]
            if is_there(world, ride):
                waited = (world.status.now_s - ride.arrival_s) / _RIDER_S
                row[_column(world, plane, button.floor)] += 3 / _RIDERS
                row[_column(world, Plane.WAITED.value, button.floor)] += 3 * waited
                row[Total.WAITING.value] += 1 / _RIDERS
                row[Total.WAITED.value] += waited
                flight_s = flights[ride.origin, ride.destination].flight_s
                row[Total.THEIR_FLIGHTS.value] += flight_s / _RIDER_S
            index = ride.behind


@inner
def _describe_car(row: Array, world: World, index: int) -> None:
    car = world.cars[index]
    floor, way = next_floor(car), car.direction if car.move == NONE else way_of_move(car.move)
    is_down = way == DOWN
    row[_column(world, Plane.CARS_UP.value + is_down if way else Plane.CARS_IDLE.value, floor)] += 1
    if way and (car.move != NONE or doors_open(car)):
        row[_column(world, Plane.STOPPING_UP.value + is_down, floor)] += 1
    row[_column(world, Plane.LOAD.value, floor)] += car.load / car.capacity
    row[Total.ABOARD.value] += car.load / _RIDERS
    if car.load:
        _describe_stops(row, world, index)


@inner
def _describe_stops(row: Array, world: World, index: int) -> None:
    car = world.cars[index]
    flights, last, floor = world.flights[car.kind], car.floor, next_floor(car)
    stop_s = car.door_open_s + car.dwell_s + car.door_close_s + car.start_delay_s
    leaves_s = (
        car.moved_s
        if car.phase == Phase.MOVING
        else expected_event_s(world, car) + car.start_delay_s
    )
    if doors_open(car):
        leaves_s += car.door_close_s + car.dwell_s * (car.phase != Phase.DWELLING)
    while 0 <= floor < car.floors:
        leaving = length_of(world.lines[index, floor, ABOARD], world.rides)
        if is_marked(car, ABOARD, floor) or (car.move != NONE and floor == next_floor(car)):
            there_s = leaves_s + flights[last, floor].flight_s
            row[Total.TRANSIT_LEFT.value] += leaving * (there_s - world.status.now_s) / _RIDER_S
            row[Total.STOPS.value] += 1 / _RIDERS
            row[_column(world, Plane.STOPS_UP.value + (car.direction == DOWN), floor)] += 0.5
            last, leaves_s = floor, there_s + stop_s + max(1, leaving) * car.transfer_s
        floor += car.direction


@inner
def _column(world: World, plane: int, floor: int) -> int:
    return _PLANES + plane * len(world.halls) + floor
