"""A building as its controller believes it to be, as a world that can go on by itself.

It has no past and no future, and the expected riders stand in the halls for the real ones.
"""

import numpy as np

from simulator.kernel.belief.cars import copy_car, copy_known, copy_known_ride
from simulator.kernel.compiling import copy_record, entry, inner, lean_entry
from simulator.kernel.decision import Decision
from simulator.kernel.records import NONE, Array, World, Worlds, world_of
from simulator.kernel.rules.calls import hold, renew_patience
from simulator.kernel.rules.car import join
from simulator.kernel.rules.estimates import MOST_EXPECTED, imagine, records_for, riders_behind
from simulator.kernel.rules.journeys import as_a_call_tells


@entry
def room_needed(status: Array, cars: Array, buildings: Array) -> int:
    """The most rides that the snapshot of any of them can have."""
    most = 0
    for building in buildings:
        rides = 1 + status[building].calls * MOST_EXPECTED
        for car in cars[building]:
            rides += car.assigned
            for riders in car.expected:
                rides += records_for(riders, MOST_EXPECTED)
        most = max(most, rides)
    return most


@lean_entry
def take_snapshots(worlds: Worlds, buildings: Array, snapshots: Worlds) -> None:
    """The arrays of `snapshots` are zeros."""
    for place, building in enumerate(buildings):
        _take_snapshot(world_of(worlds, building), world_of(snapshots, place))


@inner
def _take_snapshot(world: World, to: World) -> None:
    status = to.status
    copy_record(status, world.status)
    status.next_arrival = status.arrivals = status.queuing = status.changing = 0
    status.following = status.left_behind = status.oldest = 0
    status.next_to_change = NONE
    status.has_patience = status.is_late = False
    status.rides = status.legs = status.openings = status.presses = 0
    status.logged_from_s, status.sampling, status.sampled = status.now_s, False, 0
    status.settled, status.settled_cost, status.charged, status.reward = 0, 0.0, np.nan, 0.0
    for line in to.lines.flat:
        line.first = NONE
    for queue in to.queues:
        queue.first = NONE

    for index in range(len(world.cars)):
        car, lines, to.offers[index] = to.cars[index], to.lines[index], world.offers[index]
        copy_car(world, index, car)
        car.opening = NONE
        status.rides = copy_known(world, index, car, lines, to.rides, status.rides)
    for car in world.cars:
        for deck in range(car.decks):
            _fill_queue(to, car.answered[deck], car.expected[deck], car.opened_s, car.opened_s)
    for place, call in enumerate(world.calls[: status.calls]):
        to.calls[place] = call
        if call.car != NONE:
            hold(to, call)
        riders = riders_behind(status, world.buttons[call.button], call.lit_s)
        _fill_queue(to, call.button, riders, call.lit_s, status.now_s)
    renew_patience(status)
    if status.decision == Decision.RIDER:
        copy_known_ride(world, status.subject, to.rides, status.rides)
        status.subject, status.rides = status.rides, status.rides + 1
    for place in range(status.rides):
        as_a_call_tells(to.rides[place], place)


@inner
def _fill_queue(world: World, button: int, riders: float, from_s: float, to_s: float) -> None:
    status, count = world.status, records_for(riders, MOST_EXPECTED)
    for i in range(count):
        ride = world.rides[status.rides]
        imagine(ride, status, world.buttons[button], i, count)
        ride.arrival_s = from_s + i * (to_s - from_s) / count
        ride.board_s = ride.exit_s = np.nan
        ride.car = NONE
        join(world.queues[button], world.rides, status.rides)
        status.rides, status.queuing = status.rides + 1, status.queuing + 1
