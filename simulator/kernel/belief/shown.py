"""What a controller is shown of the calls and the cars, beside the offers."""

import numpy as np

from simulator.kernel.belief.cars import believe
from simulator.kernel.belief.plans import Room, plan_in, walk
from simulator.kernel.compiling import entry, inner, lean_entry, seldom
from simulator.kernel.decision import Decision
from simulator.kernel.records import NONE, Array, Phase, Record, World, Worlds, record, world_of
from simulator.kernel.rules.decks import stop_for
from simulator.kernel.rules.driving import next_floor
from simulator.kernel.rules.motion import covered_m
from simulator.kernel.rules.travel import can_brake

SHOWN_CALL = record(arrival_s="f8", origin="i4", direction="i4", car="i4", button="i4")

SHOWN_CAR = record(
    floor="i4",  # where it stands, or the floor that it is flying to
    direction="i4",
    load="i4",
    is_full="?",
    is_coming="?",  # it heads for the offered call's floor, and can still stop there
)


@entry
def offered_calls(worlds: Worlds) -> Array:
    shown = np.empty(len(worlds.status), SHOWN_CALL)
    for building, status in enumerate(worlds.status):
        place = status.subject if status.decision == Decision.CALL else NONE
        _show_call(shown[building], worlds.calls[building], worlds.buttons, place)
    return shown


@entry
def open_calls(worlds: Worlds) -> Array:
    most = 1
    for status in worlds.status:
        most = max(most, status.calls)
    shown = np.empty((len(worlds.status), most), SHOWN_CALL)
    for building, status in enumerate(worlds.status):
        for place, out in enumerate(shown[building]):
            own = place if place < status.calls else NONE
            _show_call(out, worlds.calls[building], worlds.buttons, own)
    return shown


@inner
def _show_call(out: Record, calls: Array, buttons: Array, place: int) -> None:
    out.arrival_s, out.origin, out.direction, out.car, out.button = 0.0, 0, 0, NONE, NONE
    if place != NONE:
        call = calls[place]
        out.arrival_s, out.car, out.button = call.lit_s, call.car, call.button
        out.origin, out.direction = buttons[call.button].floor, buttons[call.button].way


@lean_entry
def show_cars(worlds: Worlds, shown: Array) -> None:
    for building in range(len(worlds.status)):
        world = world_of(worlds, building)
        for index, car in enumerate(world.cars):
            out = shown[building, index]
            out.floor, out.direction, out.load = next_floor(car), car.direction, car.load
            out.is_full, out.is_coming = car.load == car.capacity, is_coming(world, car)


@seldom
def is_coming(world: World, car: Record) -> bool:
    flights, now_s = world.flights[car.kind], world.status.now_s
    stop = stop_for(car, flights, world.status.origin)
    if (stop - car.floor) * car.direction <= 0:
        return False
    if car.phase != Phase.MOVING or (stop - car.target) * car.direction >= 0:
        return True
    return can_brake(car, flights, stop, now_s) and can_brake(car, flights, car.target, now_s)


@lean_entry
def show_heights(worlds: Worlds, heights_m: Array) -> None:
    for building in range(len(worlds.status)):
        world = world_of(worlds, building)
        for index, car in enumerate(world.cars):
            heights_m[building, index] = height_m(world, car)


@inner
def height_m(world: World, car: Record) -> float:
    """Above the lowest floor."""
    level_m: float = world.halls[car.floor].level_m
    if car.phase == Phase.MOVING:
        distance_m = abs(world.halls[car.target].level_m - level_m)
        level_m += car.direction * covered_m(car, distance_m, world.status.now_s - car.moved_s)
    return level_m


@lean_entry
def walk_plan(worlds: Worlds, room: Room, building: int, index: int, changed: np.bool_) -> None:
    """Of a car as it is, or `changed` by the subject of the decision."""
    plan = plan_in(room)
    world = world_of(worlds, building)
    believe(world, plan, index, changed)
    walk(world, plan)
