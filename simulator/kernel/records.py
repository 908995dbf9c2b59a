"""The records that the kernel works on. Floors are indices from 0."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # an element of a structured array; compiled code reads its fields as attributes

NONE = -1  # no rider, floor or car
UP, DOWN = 1, -1
# A car has three lines of riders per floor. A direction indexes the line of those who wait to go
# that way (DOWN is the last of the three), and ABOARD those who ride to that floor.
ABOARD = 0
LINES_PER_FLOOR = 3
WORDS = 4  # of 64 bits, in a car's marks. Each floor needs a bit

RIDER_KG = 75.0

RECENT_S = (60.0, 300.0)  # the time constants over which recent traffic is counted
TRIP_KINDS = 3  # from the lobby, to the lobby, other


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


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


CAR = record(
    # What the car is.
    kind="i4",  # its table in `World.flights`
    capacity="i4",
    floors="i4",  # of its building
    lobby="i4",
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
    # What it is doing.
    phase="i4",
    direction="i4",
    floor="i4",  # the last one that it stood at
    target="i4",
    load="i4",
    assigned="i4",  # riders aboard, and those who wait for it or its calls
    last_way="i4",  # of its last flight; 0 before the first
    marks=("i8", (LINES_PER_FLOOR, WORDS)),  # which of its lines hold someone
    event_s="f8",
    moved_s="f8",  # when its present or last flight began
    level_s="f8",  # when that flight ends
    opened_s="f8",  # when its doors last started to open
    stops="i8",  # so far
    spent="f8",  # the cost of its energy so far
    # What its plan says. This holds until it gets a rider.
    owed="f8",  # for its assigned riders and the energy to come; NaN until that is worked out
    free_s="f8",  # when it stands with its doors closed and no work
    return_s="f8",  # when it is free and back at the lobby
    final_stops="i8",
)

RIDER = record(
    arrival_s="f8",
    pickup_s="f8",
    board_s="f8",
    dropoff_s="f8",
    exit_s="f8",
    origin="i4",
    destination="i4",
    car="i4",
    behind="i4",  # the next rider in the same line
)

LINE = record(first="i4", last="i4")

FLIGHT = record(
    flight_s="f8",
    brake_s="f8",  # the last moment to take or drop the stop; -inf at a floor that is not served
    rise_m="f8",
    peak_m_s="f8",
    speed_up_m="f8",  # the distance in which it reaches that speed
)

HOME = record(until_s="f8", floor="i4")  # of a car in one period
SERVICE = record(until_s="f8", in_service="?")  # of a car in one spell

GROUP = record(
    riders="i8",
    next_rider="i8",  # who is to be assigned; equal to `riders` when all are
    now_s="f8",
    origin="i4",
    destination="i4",
    recent=("f8", (len(RECENT_S), TRIP_KINDS)),  # arrivals, with exponentially fading weights
    period="i8",  # how often the homes have changed
    spell="i8",  # how often the service has
    change_s="f8",  # when either changes next
    unbilled="f8",  # the cost of energy that no choice caused, until the next reward
)

OFFER = record(
    eligible="?",
    marginal_cost="f8",  # infinite if the car cannot make the trip, as is `pickup_s`
    pickup_s="f8",
    added_free_s="f8",  # how much later the car would be free
    added_return_s="f8",  # how much later the car would be free and back at the lobby
    added_stops="i8",
    owed="f8",  # what all its riders would cost; NaN until the offer is worked out
)

LEG = record(
    depart_s="f8",  # at the end of the start delay
    arrive_s="f8",
    car="i4",
    origin="i4",
    destination="i4",
    load="i4",
)

OPENING = record(opened_s="f8", car="i4")


class World(NamedTuple):
    """Any number of copies of one building, each with its own riders and its own clock."""

    levels_m: Array  # [floor]
    flights: Array  # [kind of car, from, to] of FLIGHT
    homes: Array  # [period, car] of HOME. The periods repeat
    service: Array  # [spell, car] of SERVICE
    groups: Array  # [building] of GROUP
    cars: Array  # [building, car] of CAR
    lines: Array  # [building, car, floor, line] of LINE
    riders: Array  # [building, rider] of RIDER, in order of arrival
    offers: Array  # [building, car] of OFFER, for the next rider
