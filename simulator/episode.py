"""The record of a finished episode: its riders, their rides, and the legs that the cars flew."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.decision import Control
from simulator.kernel.records import NOBODY, NONE, RIDE, Array, Doing
from simulator.kernel.riders import Outcome, Role
from simulator.kernel.rules import motion
from simulator.tables.installation import Installation, copy_records

NO_ONE = np.empty(0, RIDE)


@dataclass(frozen=True, eq=False)
class Episode:
    """Floors are indices from 0, and `installation.building.labels` names them."""

    installation: Installation
    rides: Array  # of RIDE, in order of their calls
    legs: Array  # of LEG, in order of time within each car
    openings: Array  # of OPENING
    presses: Array | None = None  # of PRESS: where there are buttons, when each call was lit
    start_s: float = 0.0  # later if it goes on from a snapshot
    choices: Array | None = None  # if recorded, each decision's choice and its probability
    control: Control = Control.ASSIGN
    walkers: Array = field(default_factory=lambda: NO_ONE)  # of RIDE: those who took the stairs
    drawn: Array | None = None  # its arrivals: with `choices`, all that is needed to play it again

    @classmethod
    def of(cls, batch: Batch, building: int, copied: bool = True) -> "Episode":
        """Deliver the riders who have called so far, in a copy of the building. An episode that is
        not `copied` may share the batch's arrays."""
        people, *logs = batch.delivered(building)
        rides, legs, openings, presses = map(copy_records, logs) if copied else logs
        walkers = NO_ONE
        if not batch.installation.is_ideal or len(people):
            rides, walkers = _as_it_happened(rides, people)
        if start_s := float(batch.worlds.status["logged_from_s"][building]):
            rides = rides[rides["arrival_s"].argsort(kind="stable")]  # a snapshot's go by car
        lit = presses if len(batch.worlds.buttons) else None
        further: dict[str, Any] = {"control": batch.control, "walkers": walkers}
        return cls(batch.installation, rides, legs, openings, lit, start_s, **further)

    @property
    def riders(self) -> Array:
        """Those who came for a lift, in order of arrival, each as one RIDE for the whole journey.
        Its `pickup_s` is as if all the waiting came first, and its car is the first."""
        if not self.installation.has_routes:
            return self.rides
        return _journeys(self.rides, self.installation.building.change_s)

    @property
    def everyone(self) -> Array:
        """The rides and the walkers, rider by rider."""
        if not (len(self.walkers) or self.installation.has_routes):
            return self.rides
        both = np.append(self.rides, self.walkers)
        return both.take(both["rider"].argsort(kind="stable"))

    @property
    def end_s(self) -> float:
        return last_end_s(self.rides)

    @property
    def is_abandoned(self) -> bool:
        """Whether a driver has left riders in the halls."""
        return self.control == Control.DRIVE and Outcome.ABANDONED in self.rides["outcome"]

    def waiting(self, times_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """How many riders wait in the halls at each time."""
        arrived = self.rides["arrival_s"].searchsorted(times_s, side="right")
        return np.asarray(arrived - np.sort(self.rides["pickup_s"]).searchsorted(times_s, "right"))

    def path_m(self, car: int, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """A car's height above the lowest floor at each time."""
        levels_m, record = self.installation.levels_m, self.installation.cars[car : car + 1]
        legs = self.legs[self.legs["car"] == car]
        if not len(legs):
            return np.full(len(times_s), levels_m[record["floor"][0]])
        legs = legs[np.maximum(legs["depart_s"].searchsorted(times_s) - 1, 0)]
        rise_m = levels_m[legs["destination"]] - levels_m[legs["origin"]]
        covered_m = np.empty(len(times_s))
        motion.fill_path(covered_m, np.abs(rise_m), times_s - legs["depart_s"], record)
        return np.asarray(levels_m[legs["origin"]] + np.sign(rise_m) * covered_m)


def _as_it_happened(calls: Array, people: Array) -> tuple[Array, Array]:
    """The real riders behind the calls, and those who took the stairs."""
    if not len(people):  # then only a snapshot can have false calls, which are aboard
        return calls.compress(calls["kind"] != NOBODY), NO_ONE
    rides, own = copy_records(calls), people.take(calls["rider"])
    roles, outcomes = own["role"], rides["outcome"]
    follows = (roles == Role.TAILGATES) & (rides["before"] == NONE)
    np.copyto(rides["arrival_s"], own["arrival_s"], where=follows)
    walks, is_false = roles == Role.TAKES_STAIRS, roles == Role.FALSE_CALL
    gave_up = (own["doing"] == Doing.IS_GONE) & ~walks & ~is_false & ~rides["goes_on"]
    outcomes[walks], outcomes[gave_up] = Outcome.STAIRS, Outcome.GAVE_UP
    rides["kind"][gave_up] = own["kind"][gave_up]
    rides["pickup_s"][gave_up] = rides["dropoff_s"][gave_up] = own["gave_up_s"][gave_up]
    rides["board_s"][gave_up] = rides["exit_s"][gave_up] = np.inf
    is_real = ~is_false & (rides["kind"] != NOBODY)
    rides["rider"] -= np.sort(rides["rider"][~is_real]).searchsorted(rides["rider"])
    rides["destination"][walks] = rides["goal"][walks]
    is_kept, before = is_real & ~walks, rides["before"]
    rides["before"] = np.where(before == NONE, NONE, is_kept.cumsum()[before] - 1)
    return rides.compress(is_kept), rides.compress(walks)


def _journeys(rides: Array, change_s: float) -> Array:
    order = rides["rider"].argsort(kind="stable")
    starts = np.flatnonzero(rides["before"][order] == NONE)
    journeys, last = rides.take(order[starts]), rides.take(order[np.append(starts, 0)[1:] - 1])
    waits_s = np.add.reduceat((rides["pickup_s"] - rides["arrival_s"])[order], starts)
    journeys["arrival_s"] -= change_s * (journeys["origin"] != journeys["source"])
    journeys["origin"], journeys["destination"] = journeys["source"], journeys["goal"]
    journeys["pickup_s"], journeys["outcome"] = journeys["arrival_s"] + waits_s, last["outcome"]
    walk_s = change_s * ((last["destination"] != last["goal"]) & ~last["goes_on"])
    gave_up = last["outcome"] == Outcome.GAVE_UP
    journeys["dropoff_s"] = np.where(gave_up, journeys["pickup_s"], last["dropoff_s"] + walk_s)
    journeys["exit_s"], journeys["goes_on"] = last["exit_s"] + walk_s, False
    return journeys.take(journeys["arrival_s"].argsort(kind="stable"))


def ends_s(riders: Array) -> NDArray[np.float64]:
    """When each has left the car or, if none took them, stopped waiting."""
    return np.where(np.isinf(riders["exit_s"]), riders["pickup_s"], riders["exit_s"])


def last_end_s(riders: Array) -> float:
    last_s = riders["exit_s"].max(initial=0)
    return float(last_s if last_s < np.inf else ends_s(riders).max())
