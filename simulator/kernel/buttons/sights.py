"""What a batched controller is shown of the calls and the cars."""

import numpy as np

from simulator.kernel.buttons.records import Halls
from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import NONE, Array, Phase, Record, World, record
from simulator.kernel.travel import can_brake

OPEN_CALL = record(arrival_s="f8", origin="i4", direction="i4", car="i4", button="i4")

SIGHT = record(
    floor="i4",  # where it stands, or the floor that it is flying to
    direction="i4",
    load="i4",
    is_full="?",
    is_coming="?",  # it heads for the offered call's floor, and can still stop there
)


@entry
def offered_calls(halls: Halls) -> Array:
    seen = np.empty(len(halls.boards), OPEN_CALL)
    for building, board in enumerate(halls.boards):
        _see_call(seen[building], halls, building, board.offered)
    return seen


@entry
def open_calls(halls: Halls) -> Array:
    most = 1
    for board in halls.boards:
        most = max(most, board.calls)
    seen = np.empty((len(halls.boards), most), OPEN_CALL)
    for building, board in enumerate(halls.boards):
        for place in range(most):
            _see_call(
                seen[building, place], halls, building, place if place < board.calls else NONE
            )
    return seen


@inner
def _see_call(out: Record, halls: Halls, building: int, place: int) -> None:
    out.arrival_s, out.origin, out.direction, out.car, out.button = 0.0, 0, 0, NONE, NONE
    if place != NONE:
        call = halls.calls[building, place]
        out.arrival_s, out.car, out.button = call.lit_s, call.car, call.button
        out.origin, out.direction = halls.buttons[call.button].floor, halls.buttons[call.button].way


@entry
def see_cars(world: World) -> Array:
    seen = np.empty(world.cars.shape, SIGHT)
    for building, group in enumerate(world.groups):
        for index, car in enumerate(world.cars[building]):
            out, is_moving = seen[building, index], car.phase == Phase.MOVING
            out.floor = car.target if is_moving else car.floor
            out.direction, out.load, out.is_full = car.direction, car.load, car.load == car.capacity
            out.is_coming = (group.origin - car.floor) * car.direction > 0
            if is_moving and out.is_coming:
                flights = world.flights[car.kind]
                is_in_time = can_brake(car, flights, group.origin, group.now_s)
                out.is_coming = is_in_time and can_brake(car, flights, car.target, group.now_s)
                out.is_coming |= (group.origin - car.target) * car.direction >= 0
    return seen
