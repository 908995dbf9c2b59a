"""The records that the kernel works on. Floors are indices from 0."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.compiling import pasted
from simulator.kernel.decision import Move
from simulator.kernel.pointers import by_pointer
from simulator.kernel.riders import PERSON

Array = NDArray[Any]
Record = Any  # an element of a structured array; compiled code reads its fields as attributes

NONE = -1  # no rider, floor or car
HELD = -2  # in place of a first rider, it marks the line of a call that a car has
UNASKED = -2  # in place of a floor to park at: the controller is still to be asked for one
# Beside the kinds of rider that a scenario has: one whom a plan expects behind a button, and the
# rider of a call that has turned out to be false.
EXPECTED, NOBODY = -2, -1
UP, DOWN = 1, -1
# A car has three lines of riders per floor. A direction indexes the line of those who wait to go
# that way (DOWN is the last of the three), and ABOARD those who ride to that floor.
ABOARD = 0
LINES_PER_FLOOR = 3
MOST_DECKS = 2
WORDS = 4  # of 64 bits, in a car's marks. Each floor needs a bit

PATIENCE_S = 3600.0  # with a controller that serves no one
MOVES = len(Move)
RECENT_S = (60.0, 300.0)  # the time constants over which recent traffic is counted
TRIP_KINDS = 3  # from the lobby, to the lobby, other
QUANTILES = 32  # of the destinations behind a button


class Phase(IntEnum):
    """What a car is doing until its `event_s`."""

    IDLE = 0
    STARTING = 1  # lets all the arrivals of an instant come first, or the car's flight end
    MOVING = 2
    OPENING = 3
    LEAVING = 4
    ENTERING = 5
    HOLDING = 6  # its doors, for a rider who walks to it
    DWELLING = 7
    CLOSING = 8
    CUT_SHORT = 9  # closing, until a rider reaches the doors and they reopen


class Doing(IntEnum):
    """What has become of a person."""

    AS_CALLED = 0  # what the ride says is true
    FOLLOWS = 1  # a tailgater who waits with their leader
    IS_LEFT_BEHIND = 2  # a tailgater who is to call
    IS_GONE = 3  # has given up or taken the stairs, or never was there


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


CAR = record(
    # What the car is.
    kind="i4",  # its table in `World.flights` and in `World.fits`
    decks="i4",
    capacity="i4",  # of all of them
    deck_capacity="i4",
    most_g="i4",  # on one deck. Masses are whole grams, so that their sums are exact
    reopenings="i4",
    floors="i4",  # of its building
    lobby="i4",  # where it stands for the building's lobby or, among sky lobbies, for its own
    mean_served_floor="f8",
    speed_m_s="f8",
    acceleration_m_s2="f8",
    jerk_m_s3="f8",
    start_delay_s="f8",
    turn_s="f8",
    advance_opening_s="f8",
    levelling_s="f8",
    walk_s="f8",
    door_open_s="f8",
    door_close_s="f8",
    dwell_s="f8",
    transfer_s="f8",
    wait_weight="f8",
    transit_weight="f8",
    squared_wait_weight="f8",
    energy_weight="f8",
    give_up_cost="f8",
    excess_kg="f8",  # of the counterweight, over the empty car
    moving_kg="f8",  # the empty car and the counterweight
    friction_n="f8",
    efficiency="f8",
    regeneration="f8",
    opening_wh="f8",  # to open and close its doors
    # What the timetable says now.
    home="i4",  # NONE if it stays where it is
    in_service="?",
    returned_s="f8",  # to service, under buttons: no wait for this car ends before that
    # What its controller has told it.
    asks_to_park="?",
    berth="i4",  # the floor to park at, in place of its home; or NONE, or UNASKED
    move="i4",  # the `Move` by which it is to stop at its next floor; NONE until it has one
    # What it is doing.
    phase="i4",
    direction="i4",
    floor="i4",  # the last one that it stood at
    target="i4",
    aboard="i4",  # rides, with those of false calls
    load="i4",  # the places that are taken
    deck_load=("i4", (MOST_DECKS,)),
    deck_g=("i4", (MOST_DECKS,)),
    assigned="i4",  # rides aboard, those who wait for it, and its calls
    calls="i4",
    last_way="i4",  # of its last flight; 0 before the first
    marks=("i8", (LINES_PER_FLOOR, WORDS)),  # which of its lines hold someone
    event_s="f8",
    busy_s=("f8", (MOST_DECKS,)),  # until when each of two decks is, at a stop
    moved_s="f8",  # when its present or last flight began
    level_s="f8",  # when that flight ends
    opened_s="f8",  # when its doors last started to open
    reopen_s="f8",  # how long doors that are cut short will take to open
    reopened="i4",  # at this stop
    opening="i4",  # its last in the log, or NONE
    has_left_someone="?",  # a driven car, at the stop that it has not yet left
    stops="i8",  # so far
    spent="f8",  # the cost of its energy so far
    # By deck, where people take their own time.
    due_s=("f8", (MOST_DECKS,)),  # when the transfer under way would nominally end, or NaN
    last_in=("i4", (MOST_DECKS,)),  # the ride of someone who is entering, or NONE
    # By deck, whom it expects.
    answered=("i4", (MOST_DECKS,)),  # the last button that it did
    expected=("f8", (MOST_DECKS,)),  # riders from there who are thought to be still to enter
    # What its plan says.
    owed="f8",  # the plan's cost; NaN until that is worked out
    free_s="f8",  # when it stands with its doors closed and no work
    return_s="f8",  # when it is free and back at the lobby
    final_stops="i8",
)

COMING = record(
    arrival_s="f8",
    origin="i4",  # of the first call
    destination="i4",  # of the whole journey
    rider="i4",
    kind="i2",
    source="i2",  # where the journey began
)

SOMEONE = record(**{name: PERSON[name] for name in PERSON.names or ()}, gave_up_s="f8", doing="i4")

# A rider's journey is a list of rides, each in one car. While an episode runs, a ride holds what
# its call says. `simulator.episode` then puts in what really happened.
RIDE = record(
    arrival_s="f8",
    pickup_s="f8",
    board_s="f8",  # NaN while the rider waits. It and `exit_s` are infinite if no car ever came
    dropoff_s="f8",
    exit_s="f8",  # NaN until the rider leaves the car
    origin="i4",
    destination="i4",
    car="i4",  # NONE until it is assigned or, behind a button, until the rider enters
    rider="i4",  # whose ride it is, counted in the order in which they came
    goal="i2",  # where that rider's journey ends
    kind="i1",
    outcome="i1",
    behind="i4",  # the next ride in the same line
    before="i4",  # the same rider's last ride, or NONE
    source="i2",  # where the journey began
    goes_on="?",  # whether it needs a further ride
    is_at_button="?",
)

LINE = record(first="i4", last="i4")

# How a kind of rider fits a kind of car.
FIT = record(transfer_s="f8", places="i4", mass_g="i4", is_open="?")

FLIGHT = record(
    flight_s="f8",
    brake_s="f8",  # the last moment to take or drop the stop; -inf at a floor that is not served
    rise_m="f8",
    peak_m_s="f8",
    speed_up_m="f8",  # the distance in which it reaches that speed
)

HALL = record(
    level_m="f8",
    has_panel="?",  # for destination calls, and otherwise it has buttons
    is_lobby="?",  # the lobby or a sky lobby, or the other floor of a pair that has one
    first_button="i4",
    end_button="i4",  # the one after its last
)

TRIP = record(
    via="i4",  # where the ride of someone who calls at its origin ends
    onward="i4",  # where someone who leaves a car at its origin calls next, or NONE
    cars="i8",  # a bit for each that can make a ride straight there
    button="i4",  # for that ride; NONE at a panel
)

BUTTON = record(
    floor="i4",
    way="i4",
    cars="i8",  # a bit for each car that can make its trips
    # Its rides, as shares of their kinds: those to its lobby, and the others.
    lobby="i4",
    lobby_share="f8",
    other_share="f8",
    other_kind="i4",
    destinations=("i4", (QUANTILES,)),  # of the others
)

CALL = record(
    lit_s="f8",
    button="i4",
    car="i4",  # NONE while it has none
    moves="i4",
    is_new="?",
    is_due="?",  # to be offered in the round that is under way
)

STATUS = record(
    # The conditions of the short cuts. A building is plain if it has one kind of call and one kind
    # of rider, who does just as expected, and if no doors reopen. Its plans hold if nothing but a
    # new rider of its own can change a car's future, so that its plan is the truth.
    is_plain="?",
    plans_hold="?",
    reassign="?",
    is_driven="?",
    has_routes="?",  # whether a journey can be more than one ride from door to door
    on_foot_s="f8",  # for a change of cars, or a walk
    now_s="f8",
    # The decision that is due. Its mask is `moves`, or else `eligible` in the offers.
    decision="i4",
    moves=("i1", (MOVES,)),  # Numba has no booleans in such a field
    subject="i4",  # the ride, the call's place among the calls, or the car
    origin="i4",  # for a car, its next floor
    destination="i4",  # NONE if it is not known
    way="i4",  # 0 unless the subject is a rider or a call
    holder="i4",  # the car that has the call now, or NONE
    kind="i4",  # of a rider, and otherwise NONE
    is_late="?",  # the rider is a tailgater, who has come before now
    # The riders.
    next_arrival="i8",
    arrivals="i8",  # the place after the last
    queuing="i8",  # behind buttons
    changing="i8",  # those under way who have a further call to make
    next_to_change="i8",  # the last ride of the first who is on the way to that call, or NONE
    following="i8",  # tailgaters in the halls who have not called
    left_behind="i8",  # those of them who are to call
    has_patience="?",  # whether anyone may give up
    oldest="i8",  # no one whose ride is before this one is in a hall
    calls="i4",
    retry_s="f8",  # when the calls that have no car are offered again
    abandon_s="f8",  # when the episode of a driver ends, unless someone enters or leaves first
    is_abandoned="?",
    # The timetable.
    period="i8",  # how often the homes have changed
    spell="i8",  # how often the service has
    change_s="f8",  # when either changes next
    # The length of each log.
    rides="i8",
    legs="i8",
    openings="i8",
    presses="i8",
    logged_from_s="f8",
    # The trips that a controller has learned of.
    seen=("f8", (len(RECENT_S), TRIP_KINDS)),  # with fading weights, as of `seen_s`
    seen_s="f8",
    rates=("f8", (TRIP_KINDS,)),  # riders a second, as of the present decision
    # The books.
    settled="i8",  # all the rides before this one have ended
    settled_cost="f8",
    charged="f8",  # the total when the books were last made up; NaN if it is not known
    unbilled="f8",  # what the timetable has added since then, where plans hold
    reward="f8",  # of the last choice
    # Training samples each building as each rider arrives or, if it is driven, at each move.
    sampling="?",
    is_sample="?",
    sampled="i8",  # the last ride before which it did
)

OFFER = record(
    eligible="?",
    marginal_cost="f8",  # infinite if the car is not eligible, as is `pickup_s`
    pickup_s="f8",
    added_free_s="f8",  # how much later the car would be free
    added_return_s="f8",  # how much later the car would be free and back at the lobby
    added_stops="i8",
    owed="f8",  # the cost of its plan with the subject; NaN until the offer is worked out
)

LEG = record(
    depart_s="f8",  # at the end of the start delay
    arrive_s="f8",
    car="i4",
    origin="i4",
    destination="i4",
    load="i4",
    load_kg="f8",
)

OPENING = record(opened_s="f8", car="i4", open_s="f4")  # `open_s` is until they start to close

PRESS = record(lit_s="f8", out_s="f8", floor="i4", direction="i4")


class World(NamedTuple):
    """All that is true of one building. In `Worlds`, the parts from `status` on have a further axis
    in front, for any number of copies of it, each with its own riders and its own clock."""

    halls: Array  # [floor] of HALL
    trips: Array  # [kind of rider, origin, destination] of TRIP
    buttons: Array  # of BUTTON, by floor
    flights: Array  # [kind of car, from, to] of FLIGHT
    fits: Array  # [kind of car, kind of rider] of FIT
    homes: Array  # [period, car] when the period ends, and the floor. The periods repeat
    service: Array  # [spell, car] when the spell ends, and whether the car is in service
    status: Record  # a STATUS
    cars: Array  # of CAR
    lines: Array  # [car, floor, line] of LINE
    offers: Array  # [car] of OFFER
    queues: Array  # [button] of LINE, behind it
    calls: Array  # of CALL, from the oldest
    arrivals: Array  # of COMING, in order of time: the future
    people: Array  # [rider] of SOMEONE. It is empty if all do as their calls say
    # The logs.
    rides: Array  # of RIDE, in order of arrival
    legs: Array  # of LEG
    openings: Array  # of OPENING
    presses: Array  # of PRESS, for the calls that have gone out


Worlds = World


@pasted
def world_of(worlds: Worlds, building: int) -> World:
    world = World(
        worlds.halls,
        worlds.trips,
        worlds.buttons,
        worlds.flights,
        worlds.fits,
        worlds.homes,
        worlds.service,
        worlds.status[building],
        worlds.cars[building],
        worlds.lines[building],
        worlds.offers[building],
        worlds.queues[building],
        worlds.calls[building],
        worlds.arrivals[building],
        worlds.people[building],
        worlds.rides[building],
        worlds.legs[building],
        worlds.openings[building],
        worlds.presses[building],
    )
    return by_pointer(world)  # type: ignore[no-any-return]
