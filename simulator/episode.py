"""The record of a finished episode: one row per rider, and one per leg that a car flew."""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch, empty_world, load
from simulator.kernel import logs, motion
from simulator.kernel.records import Array
from simulator.stepping.button_batch import ButtonBatch
from simulator.tables.installation import Installation


@dataclass(frozen=True, eq=False)
class Episode:
    """Floors are indices from 0, and `installation.building.labels` names them."""

    installation: Installation
    riders: Array  # of RIDER, in order of arrival
    legs: Array  # of LEG, in order of time within each car
    openings: Array  # of OPENING
    presses: Array | None = None  # of PRESS: under buttons, when each call was lit
    start_s: float = 0.0  # later if it goes on from a snapshot
    choices: Array | None = None  # each decision's car and its probability, if they were recorded

    @classmethod
    def of(cls, batch: Batch, building: int) -> "Episode":
        """Deliver the riders that a building has assigned so far, in a copy of it."""
        if isinstance(batch, ButtonBatch):
            riders, logged = batch.delivered(building)
            in_order = riders[riders["arrival_s"].argsort(kind="stable")]  # a snapshot's are not
            start_s = float(batch.halls.boards["logged_from_s"][building])
            return cls(batch.installation, in_order, **logged, start_s=start_s)
        count = batch.world.groups["next_rider"][building]
        return cls.played(batch.installation, batch.world.riders[building, :count])

    @classmethod
    def played(cls, installation: Installation, assigned: Array) -> "Episode":
        """Under destination calls, arrivals and their `car` fix all that happens."""
        world = empty_world(installation, 1, len(assigned))
        load(world, installation, 0, assigned)
        riders = world.riders[0, : len(assigned)]
        riders["car"], riders["exit_s"] = assigned["car"], np.nan
        return cls(installation, riders, *logs.play_back(world, logs.new_log(world)))

    @classmethod
    def continued(cls, snapshot: Batch, assigned: Array) -> "Episode":
        """From a snapshot on. `assigned` starts with the riders who were under way in that."""
        world = copy.copy(snapshot).world
        under_way, cars = world.groups["next_rider"][0], world.cars["assigned"][0]
        riders = np.empty((1, max(1, len(assigned))), assigned.dtype)
        riders[0, :under_way], riders[0, under_way : len(assigned)] = (
            world.riders[0, :under_way],
            assigned[under_way:],
        )
        riders["car"][0, :under_way] = np.arange(len(cars)).repeat(cars)
        world.groups["riders"] = len(assigned)
        world = world._replace(riders=riders)
        legs, openings = logs.play_back(world, logs.new_log(world))
        order = riders["arrival_s"][0, : len(assigned)].argsort(kind="stable")
        return cls(
            snapshot.installation, riders[0, order], legs, openings, None, float(snapshot.time_s[0])
        )

    @property
    def end_s(self) -> float:
        return float(self.riders["exit_s"].max(initial=0))

    def waiting(self, times_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """How many riders wait in the halls at each time."""
        arrived = self.riders["arrival_s"].searchsorted(times_s, side="right")
        return np.asarray(arrived - np.sort(self.riders["pickup_s"]).searchsorted(times_s, "right"))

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
