"""Whether the kinds of rider can make the trips that are asked of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building
from simulator.parts.clock import Clock
from simulator.parts.service import trip_in_words
from simulator.people import Riders, shares_of
from simulator.traffic import LISTED, UNLISTED, Arrivals, Trips
from utils.errors import InputError


def check_trips(
    building: Building,
    kinds: Sequence[Riders],
    possible: NDArray[np.bool_],
    made: Trips,
    listed: Arrivals | None,
    clock: Clock | None,
) -> None:
    """`possible` is [kind, origin, destination]. `listed` and `clock` are of a passenger list."""
    if listed is not None and listed.dtype == LISTED:
        given = listed[listed["kind"] != UNLISTED]
        if not ((given["kind"] >= 0) & (given["kind"] < len(kinds))).all():
            raise InputError("the passenger list has kinds of rider that [[riders]] does not")
        for rider in given[~possible[given["kind"], given["origin"], given["destination"]]][:1]:
            time_s = float(rider["arrival_s"])
            when = clock.text(time_s) if clock else f"{time_s:.12g} s"
            raise InputError(
                f"the rider at {when} is of the kind "
                f"{kinds[rider['kind']].name!r}, which cannot go "
                f"{trip_in_words(building, rider['origin'], rider['destination'])}: no car that is "
                "open to it serves both"
            )
    for trip in np.argwhere(made & ~possible.any(axis=0))[:1]:
        raise InputError(
            f"the traffic has trips {trip_in_words(building, *trip)}, but no kind of [[riders]] "
            "can make them: add a bank that serves both floors to the banks of a kind that fits it"
        )


def check_all_come(kinds: Sequence[Riders], possible: NDArray[np.bool_], made: Trips) -> None:
    """A kind with a share is meant to be among the riders of random traffic."""
    for kind, share, own in zip(kinds, shares_of(kinds), possible, strict=True):
        if share and not (own & made).any():
            raise InputError(
                f"[[riders]] {kind.name!r}: can make no trip of the traffic in the cars that are "
                "open to it"
            )
