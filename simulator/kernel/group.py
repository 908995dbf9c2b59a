"""Whole buildings, advanced from one arrival to the next."""

import numpy as np

from simulator.kernel.car import advance, take_rider
from simulator.kernel.compiling import entry, inner, seldom
from simulator.kernel.motion import covered_m
from simulator.kernel.offers import make_offer, renew_plan
from simulator.kernel.plans import Copy, copy_riders, make_room
from simulator.kernel.records import NONE, RECENT_S, TRIP_KINDS, Array, Phase, Record, World
from simulator.kernel.timetable import make_change


@entry
def start(world: World, buildings: Array) -> None:
    """Bring buildings to the arrival of their next rider."""
    copy = make_room(world)
    for building in buildings:
        await_next_rider(copy, world, building)


@entry
def assign(world: World, choices: Array, rewards: Array) -> int:
    """Give each building's next rider to the chosen car, and go on to the rider after.

    Fills `rewards`, unless it is empty: then no plan is run. If a choice is not eligible, nothing
    changes and that building is returned; otherwise NONE is.
    """
    for building in range(len(choices)):
        group, car = world.groups[building], choices[building]
        exists = 0 <= car < world.cars.shape[1]
        if group.next_rider < group.riders and not (
            exists and world.offers[building, car].eligible
        ):
            return building
    _assign_all(make_room(world), world, choices, rewards)
    return NONE


@inner
def _assign_all(copy: Copy, world: World, choices: Array, rewards: Array) -> None:
    for building in range(len(choices)):
        group, index = world.groups[building], choices[building]
        if group.next_rider == group.riders:
            continue
        if len(rewards):
            make_offer(copy, world, building, index)
            rewards[building] = -world.offers[building, index].marginal_cost - group.unbilled
        give_rider(world, building, index)
        await_next_rider(copy, world, building)


@inner
def give_rider(world: World, building: int, index: int) -> None:
    group, riders = world.groups[building], world.riders[building]
    car, offer = world.cars[building, index], world.offers[building, index]
    group.unbilled = 0.0
    riders[group.next_rider].car = index
    lines, flights = world.lines[building, index], world.flights[car.kind]
    # A rider may start to enter at once, but none starts to leave, so the offer stays whole.
    take_rider(car, lines, riders, flights, group.next_rider)
    car.owed = offer.owed
    car.free_s += offer.added_free_s
    car.return_s += offer.added_return_s
    car.final_stops += offer.added_stops
    group.next_rider += 1


@inner
def await_next_rider(copy: Copy, world: World, building: int) -> None:
    group, riders = world.groups[building], world.riders[building]
    if group.next_rider == group.riders:
        for offer in world.offers[building]:
            offer.owed = offer.marginal_cost = offer.pickup_s = 0.0
        return
    rider = riders[group.next_rider]
    if group.change_s <= rider.arrival_s:
        follow_timetable(copy, world, building, rider.arrival_s)
    _count_arrival(group, rider, world.cars[building, 0].lobby)
    group.now_s, group.origin, group.destination = rider.arrival_s, rider.origin, rider.destination
    for index in range(world.cars.shape[1]):
        car, offer = world.cars[building, index], world.offers[building, index]
        flights = world.flights[car.kind]
        advance(car, world.lines[building, index], riders, flights, group.now_s)
        there, back = (
            flights[rider.origin, rider.destination],
            flights[rider.destination, rider.origin],
        )
        open_offer(offer, car.in_service and min(there.brake_s, back.brake_s) > -np.inf)


@seldom
def follow_timetable(copy: Copy, world: World, building: int, until_s: float) -> None:
    """Make the changes up to this time. What they add to the plans' cost, no choice has caused."""
    group, riders = world.groups[building], world.riders[building]
    while group.change_s <= until_s:
        for index, car in enumerate(world.cars[building]):
            lines, flights = world.lines[building, index], world.flights[car.kind]
            advance(car, lines, riders, flights, group.change_s)
        before = _planned_cost(copy, world, building)
        make_change(world, building)
        group.unbilled += _planned_cost(copy, world, building) - before


@seldom
def _planned_cost(copy: Copy, world: World, building: int) -> float:
    total = 0.0
    for index, car in enumerate(world.cars[building]):
        renew_plan(copy, world, building, index)
        total += car.owed
    return total


@inner
def open_offer(offer: Record, eligible: bool) -> None:
    """Leave an offer to be worked out when it is asked for."""
    offer.eligible = eligible
    offer.marginal_cost = offer.pickup_s = np.inf
    offer.added_free_s, offer.added_return_s, offer.added_stops = 0.0, 0.0, 0
    offer.owed = np.nan if eligible else np.inf


@inner
def trip_kind(rider: Record, lobby: int) -> int:
    return 0 if rider.origin == lobby else 1 if rider.destination == lobby else 2


@inner
def _count_arrival(group: Record, rider: Record, lobby: int) -> None:
    kind = trip_kind(rider, lobby)
    for i, span_s in enumerate(RECENT_S):
        fading = np.exp((group.now_s - rider.arrival_s) / span_s)
        for other in range(TRIP_KINDS):
            group.recent[i, other] *= fading
        group.recent[i, kind] += 1


@entry
def extract(world: World, building: int, to: World, place: int) -> None:
    """Copy a building as it is now to a place in `to`: its riders under way, and last the one to
    assign, if there is one."""
    group = world.groups[building]
    to.groups[place] = group
    count = 0
    lines, riders, to_riders = to.lines[place], world.riders[building], to.riders[place]
    for line in lines.flat:
        line.first = line.last = NONE
    for car in range(world.cars.shape[1]):
        to.cars[place, car] = world.cars[building, car]
        to.offers[place, car] = world.offers[building, car]
        own_lines = world.lines[building, car]
        count = copy_riders(to.cars[place, car], own_lines, riders, lines[car], to_riders, count)
    to.groups[place].next_rider = to.groups[place].riders = count
    if group.next_rider < group.riders:
        to_riders[count] = riders[group.next_rider]
        to.groups[place].riders += 1


@entry
def locate(positions_m: Array, world: World) -> None:
    """Each car's height above the lowest floor, [building, car]."""
    for building in range(len(positions_m)):
        for index, car in enumerate(world.cars[building]):
            now_s = world.groups[building].now_s
            positions_m[building, index] = _position_m(car, world.levels_m, now_s)


@inner
def _position_m(car: Record, levels_m: Array, now_s: float) -> float:
    position_m: float = levels_m[car.floor]
    if car.phase == Phase.MOVING:
        distance_m = abs(levels_m[car.target] - position_m)
        position_m += car.direction * covered_m(car, distance_m, now_s - car.moved_s)
    return position_m
