"""A journey's rides: how each begins, and how a rider gets from one to the next.

Those who have left a car and are on their way to a further call stand in a line of their last
rides. docs/reference/towers.md has the rules.
"""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import NOBODY, NONE, Record, World
from simulator.kernel.riders import Outcome


@inner
def next_arrival_s(world: World) -> tuple[float, bool]:
    """When someone next comes to a hall, and whether that is to change cars."""
    status, first_s, again_s = world.status, np.inf, np.inf
    if status.next_arrival < status.arrivals:
        first_s = world.arrivals[status.next_arrival].arrival_s
    if status.next_to_change != NONE:
        again_s = world.rides[status.next_to_change].exit_s + status.on_foot_s
    return min(first_s, again_s), again_s < first_s


@inner
def next_hall(world: World, changes: bool) -> int:
    if not changes:
        return int(world.arrivals[world.status.next_arrival].origin)
    last = world.rides[world.status.next_to_change]
    return int(world.trips[last.kind, last.destination, last.goal].onward)


@inner
def begin_ride(world: World, changes: bool) -> Record:
    """Log the ride of whoever comes now."""
    status = world.status
    ride = world.rides[status.rides]
    ride.origin = next_hall(world, changes)
    if changes:
        last = world.rides[status.next_to_change]
        ride.before, ride.rider, ride.kind = status.next_to_change, last.rider, last.kind
        ride.source, ride.goal = last.source, last.goal
    else:
        coming = world.arrivals[status.next_arrival]
        ride.before, ride.rider, ride.kind = NONE, coming.rider, coming.kind
        ride.source, ride.goal = coming.source, coming.destination
        status.next_arrival += 1
    ride.destination = world.trips[ride.kind, ride.origin, ride.goal].via
    ride.goes_on = world.trips[ride.kind, ride.destination, ride.goal].onward != NONE
    ride.arrival_s, ride.board_s, ride.exit_s = status.now_s, np.nan, np.nan
    ride.car, ride.outcome = NONE, Outcome.DELIVERED
    ride.is_at_button = not world.halls[ride.origin].has_panel
    status.rides += 1
    return ride


@inner
def count_as_waiting(world: World, ride: Record) -> None:
    """Until now the ride could be taken back, and a rider who changes would then come again."""
    status = world.status
    status.changing += ride.goes_on
    if ride.before != NONE:
        status.changing -= 1
        status.next_to_change = world.rides[ride.before].behind


@inner
def leave_car(world: World, index: int) -> None:
    """Once it is known when the rider of this ride will have left."""
    if world.rides[index].goes_on and world.rides[index].kind != NOBODY:
        _walk_to_next_call(world, index)


@seldom
def _walk_to_next_call(world: World, index: int) -> None:
    rides, ahead, behind = world.rides, NONE, world.status.next_to_change
    while behind != NONE and (rides[behind].exit_s, behind) < (rides[index].exit_s, index):
        ahead, behind = behind, rides[behind].behind
    rides[index].behind = behind
    if ahead == NONE:
        world.status.next_to_change = index
    else:
        rides[ahead].behind = index


@inner
def between_rides_s(world: World, ride: Record) -> float:
    """The transit that a ride brings beside its own: the way to its call, and any last walk."""
    on_foot_s = world.status.on_foot_s
    last_s = on_foot_s * (ride.destination != ride.goal and not ride.goes_on)
    if ride.before == NONE:
        return float(last_s + on_foot_s * (ride.origin != ride.source))
    return float(last_s + ride.arrival_s - world.rides[ride.before].dropoff_s)


@inner
def as_a_call_tells(ride: Record, rider: int) -> None:
    """No one tells who they are, where they have been or where they go next."""
    ride.rider, ride.before, ride.goes_on = rider, NONE, False
    ride.source, ride.goal = ride.origin, ride.destination
