"""What a building with buttons has beside its `World`.

There, `next_rider` is the next to arrive, and a rider's `car` is NONE until they enter one.
"""

from typing import NamedTuple

from simulator.kernel.records import RECENT_S, TRIP_KINDS, Array, record

QUANTILES = 32
MOST_MOVES = 16  # of one call, so that no controller can keep its riders waiting for ever
RETRY_S = 1.0  # until a call with no car is offered again
HELD = 0  # in place of a first rider, it marks the line of a car's call

BUTTON = record(
    floor="i4",
    way="i4",
    # Its trips, as shares of their kinds: that to the lobby, and the others.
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

BOARDING = record(
    button="i4",  # the last that the car answered
    expected="f8",  # riders who are thought to be still to enter
)

PRESS = record(lit_s="f8", out_s="f8", floor="i4", direction="i4")

BOARD = record(
    calls="i4",
    offered="i4",  # the call's place among them; NONE at a sample that has none, and at the end
    reassign="?",
    done="?",
    decisions="i8",  # so far
    waiting="i8",  # riders in the halls
    retry_s="f8",
    logged_from_s="f8",
    legs="i8",
    openings="i8",
    presses="i8",
    # The traffic that has been seen.
    entered=("f8", (len(RECENT_S), TRIP_KINDS)),  # with fading weights, as of `entered_s`
    entered_s="f8",
    rates=("f8", (TRIP_KINDS,)),  # riders a second, as of the present decision
    # The books behind the rewards.
    settled="i8",  # all the riders before this one have left their cars
    settled_cost="f8",
    charged="f8",  # minus the sum of the rewards so far
    # Training samples each building just before a rider arrives.
    sampling="?",
    is_sample="?",
    sampled="i8",  # the last rider before whom it did
)


class Halls(NamedTuple):
    buttons: Array  # of BUTTON, by floor
    first_button: Array  # [floor + 1] where each floor's buttons start
    button_of: Array  # [origin, destination]
    sets: Array  # [button, car] whether the car can make its trips
    boards: Array  # [building] of BOARD
    queues: Array  # [building, button] of LINE
    lit: Array  # [building, button]
    calls: Array  # [building, place] of CALL, from the oldest
    boardings: Array  # [building, car] of BOARDING
    legs: Array  # [building, leg] of LEG
    openings: Array  # [building, opening] of OPENING
    presses: Array  # [building, press] of PRESS, for the calls that have gone out
