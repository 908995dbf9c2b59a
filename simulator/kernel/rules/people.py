"""What people really do, where that differs from what their calls say.

The rides and the cars' lines hold only calls. Who really stands behind each, and what was drawn for
them, is in `World.people`, which no controller sees. An ideal world has no such records.
docs/reference/people.md has the rules.
"""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import NOBODY, NONE, Doing, Phase, Record, World
from simulator.kernel.riders import Role
from simulator.kernel.rules.calls import answering_car
from simulator.kernel.rules.car import let_in, strand, way_of
from simulator.kernel.rules.decks import carry, deck_at, has_deck_at, has_room, is_free, occupy
from simulator.kernel.rules.estimates import count_trip
from simulator.kernel.rules.travel import doors_open


@inner
def will_call(world: World, coming: Record) -> bool:
    """At the start of a journey."""
    if not len(world.people):
        return True
    role = world.people[coming.rider].role
    follows = role == Role.TAILGATES and world.halls[coming.origin].has_panel
    return not (follows or role == Role.TAKES_STAIRS)


@inner
def is_there(world: World, ride: Record) -> bool:
    """Whether a real rider stands behind a call."""
    return not len(world.people) or bool(world.people[ride.rider].doing != Doing.IS_GONE)


@inner
def came_s(world: World, ride: Record) -> float:
    """When its rider came to the hall. A tailgater's ride has the time of their call instead."""
    is_tailgater = len(world.people) > 0 and _is_tailgaters(world, ride)
    return float(world.people[ride.rider].arrival_s if is_tailgater else ride.arrival_s)


@inner
def _is_tailgaters(world: World, ride: Record) -> bool:
    return bool(ride.before == NONE and world.people[ride.rider].role == Role.TAILGATES)


@inner
def come_without_calling(world: World, index: int) -> None:
    ride = world.rides[index]
    person = world.people[ride.rider]
    if person.role == Role.TAKES_STAIRS:
        strand(ride, ride.arrival_s)
    else:
        person.doing, ride.car = Doing.FOLLOWS, world.rides[index - 1].car
        world.status.following += 1


@inner
def act_out(world: World, car: Record, index: int) -> None:
    """A transfer has just begun as its call says. Let it be what the person makes of it."""
    if not len(world.people):
        return
    ride, fits, now_s = world.rides[index], world.fits[car.kind], world.status.now_s
    person, transfer_s = world.people[ride.rider], fits[ride.kind].transfer_s
    deck = deck_at(car, ride.destination if car.phase == Phase.LEAVING else ride.origin)
    car.due_s[deck] = now_s + transfer_s
    if car.phase == Phase.LEAVING:
        until_s = ride.exit_s = now_s + transfer_s * (1 + person.slower_out)
    elif person.doing == Doing.IS_GONE:
        carry(car, deck, fits[ride.kind], -1)
        carry(car, deck, fits[NOBODY], 1)
        ride.kind = NOBODY
        until_s = car.due_s[deck] = ride.board_s = now_s
    else:
        ride.board_s = now_s + transfer_s * (1 + person.slower_in)
        until_s, car.last_in[deck] = ride.board_s + person.hold_s, index
    occupy(car, deck, now_s, until_s)


@inner
def let_tailgater_in(world: World, index: int) -> int:
    """Returns the ride of the one who follows a deck's last rider in, or NONE."""
    car, follower = world.cars[index], NONE
    for deck in range(car.decks if len(world.people) else 0):
        if follower == NONE and is_free(car, deck):
            ahead, car.last_in[deck], car.due_s[deck] = car.last_in[deck], NONE, np.nan
            if ahead != NONE and world.status.following:
                follower = _follow(world, index, deck, ahead)
    return follower


@inner
def _follow(world: World, index: int, deck: int, ahead: int) -> int:
    car = world.cars[index]
    for number in range(ahead + 1, _end_of_group(world, ahead)):
        ride = world.rides[number]
        if world.people[ride.rider].doing != Doing.FOLLOWS:
            continue
        if not has_room(car, deck, world.fits[car.kind, ride.kind]):
            _leave_behind(world, ride)
            continue
        stop_following(world, ride)
        let_in(car, world.lines[index], world.rides, number, world.fits[car.kind], deck)
        ride.arrival_s = ride.pickup_s = world.rides[ahead].pickup_s
        car.assigned, world.status.changing = car.assigned + 1, world.status.changing + ride.goes_on
        count_trip(world, ride)
        return number
    return NONE


@inner
def _end_of_group(world: World, index: int) -> int:
    """The place after the tailgaters who stand behind this ride."""
    end = index + 1
    while end < world.status.rides and _is_tailgaters(world, world.rides[end]):
        end += 1
    return end


@inner
def _leave_behind(world: World, ride: Record) -> None:
    world.people[ride.rider].doing = Doing.IS_LEFT_BEHIND
    world.status.left_behind += 1


@inner
def stop_following(world: World, ride: Record) -> None:
    person = world.people[ride.rider]
    world.status.following -= 1
    world.status.left_behind -= person.doing == Doing.IS_LEFT_BEHIND
    person.doing = Doing.AS_CALLED


@seldom
def next_to_call(world: World) -> int:
    """The ride of a tailgater who has been left behind and calls now, or NONE."""
    for index in range(_first_in_a_hall(world), world.status.rides):
        ride = world.rides[index]
        is_left = world.people[ride.rider].doing == Doing.IS_LEFT_BEHIND
        if is_left and not _stands_open_for(world, ride):
            return index
    return NONE


@seldom
def next_to_give_up(world: World) -> tuple[int, float]:
    """Their ride, and when they will do so unless something happens first."""
    first, first_s = NONE, np.inf
    for index in range(_first_in_a_hall(world), world.status.rides):
        ride = world.rides[index]
        person = world.people[ride.rider]
        at_s = max(world.status.now_s, came_s(world, ride) + person.patience_s)
        may = person.patience_s > 0 and at_s < first_s and _is_in_a_hall(world, ride)
        if may and not _stands_open_for(world, ride):
            first, first_s = index, at_s
    return first, first_s


@seldom
def give_up(world: World, index: int) -> None:
    ride = world.rides[index]
    person = world.people[ride.rider]
    if person.doing == Doing.AS_CALLED:
        world.status.changing -= ride.goes_on
        for behind in world.rides[index + 1 : _end_of_group(world, index)]:
            if world.people[behind.rider].doing == Doing.FOLLOWS:
                _leave_behind(world, behind)
    else:
        stop_following(world, ride)
        strand(ride, world.status.now_s)
    person.doing, person.gave_up_s, ride.goes_on = Doing.IS_GONE, world.status.now_s, False


@inner
def _first_in_a_hall(world: World) -> int:
    status = world.status
    while status.oldest < status.rides and not _is_in_a_hall(world, world.rides[status.oldest]):
        status.oldest += 1
    return int(status.oldest)


@inner
def _is_in_a_hall(world: World, ride: Record) -> bool:
    return bool(np.isnan(ride.board_s) and is_there(world, ride))


@inner
def _stands_open_for(world: World, ride: Record) -> bool:
    button = world.trips[ride.kind, ride.origin, ride.destination].button
    if button != NONE:
        return answering_car(world, button) != NONE
    if ride.car == NONE:
        return False
    car = world.cars[ride.car]
    return bool(doors_open(car) and has_deck_at(car, ride.origin) and car.direction == way_of(ride))
