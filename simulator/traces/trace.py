"""A recorded passenger list as a source of traffic."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulator.clock import HOUR_S, Clock
from simulator.traffic import LARGEST_GROUP, MOST_RIDERS_PER_5MIN, Arrivals, Period, check_size
from utils.errors import InputError

LONGEST_GAP_S = 600.0  # in a window: every car has long come to rest, so a night adds nothing
_THINNING = 0.1  # the share of riders that a window leaves out, at random
SPLIT = (0.70, 0.85)  # where the training part and the evaluation part end


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    floors: int
    arrivals: Arrivals = field(repr=False)
    clock: Clock | None = None  # if the list has clock times

    def __post_init__(self) -> None:
        check_size(len(self.arrivals), self.arrivals["arrival_s"][-1])

    @property
    def duration_s(self) -> float:
        """To one mean gap past the last arrival, where the trace would start again."""
        times_s = self.arrivals["arrival_s"]
        return float(times_s[-1] + max(1.0, np.ptp(times_s) / len(times_s)))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.arrivals.tobytes()).hexdigest()

    def trips(self) -> NDArray[np.bool_]:
        made = np.zeros((self.floors, self.floors), dtype=bool)
        made[self.arrivals["origin"], self.arrivals["destination"]] = True
        return made

    def busiest_period(self) -> Period:
        """Steady traffic with the rate, the trips and the groups of the list's busiest hour."""
        times_s = self.arrivals["arrival_s"]
        ends = times_s.searchsorted(times_s + HOUR_S)
        first = int(np.argmax(ends - np.arange(len(ends))))
        riders, trips = self.arrivals[first : ends[first]], np.zeros((self.floors, self.floors))
        np.add.at(trips, (riders["origin"], riders["destination"]), 1)
        span_s = max(300, np.ptp(riders["arrival_s"]))
        return Period(
            riders_per_5min=min(300 * len(riders) / span_s, MOST_RIDERS_PER_5MIN),
            matrix=tuple(map(tuple, trips.tolist())),
            group_size=min(len(riders) / len(np.unique(riders)), LARGEST_GROUP),
        )

    def faster(self, demand: float) -> "Trace":
        """The same riders, with time running `demand` times as fast."""
        if demand == 1:
            return self
        arrivals = self.arrivals.copy()
        arrivals["arrival_s"] /= demand
        return Trace(self.name, self.floors, arrivals)

    def episode(self, rng: np.random.Generator, horizon_s: float | None = None) -> Arrivals:
        if horizon_s is None:
            return self.arrivals
        check_size(len(self.arrivals) * horizon_s / self.duration_s, horizon_s)
        rounds = math.ceil(horizon_s / self.duration_s)
        arrivals = np.tile(self.arrivals, rounds)
        arrivals["arrival_s"] += np.arange(rounds).repeat(len(self.arrivals)) * self.duration_s
        return arrivals[arrivals["arrival_s"] < horizon_s]

    def window(self, rng: np.random.Generator, riders: int) -> Arrivals:
        """Thinned and with jittered gaps, so that no two windows teach the same sequence."""
        steps = rng.geometric(1 - _THINNING, riders)
        rounds, rows = np.divmod(rng.integers(len(self.arrivals)) + steps.cumsum(), len(self))
        arrivals = self.arrivals[rows]
        times_s = arrivals["arrival_s"] + rounds * self.duration_s
        gaps_s = np.diff(times_s, prepend=times_s[0]) * (1 - _THINNING)  # keeps the demand
        gaps_s = np.minimum(gaps_s * rng.uniform(0.75, 1.25, riders), LONGEST_GAP_S)
        arrivals["arrival_s"] = gaps_s.cumsum()
        return arrivals

    @property
    def test_start(self) -> int:
        """The number of riders before the part for testing."""
        return min(round(SPLIT[1] * len(self)), len(self) - 1)

    def split(self) -> list["Trace"]:
        """Consecutive parts for training, evaluation and testing."""
        if len(self) < 4:
            raise InputError(f"{self.name}: {len(self)} riders are too few to train and test on")
        test_start = self.test_start
        evaluation_start = min(round(SPLIT[0] * len(self)), test_start - 1)
        return [self.part(*ends) for ends in pairwise([0, evaluation_start, test_start, len(self)])]

    def part(self, start: int, stop: int) -> "Trace":
        arrivals = self.arrivals[start:stop].copy()
        first_s, clock = float(arrivals["arrival_s"][0]), self.clock
        arrivals["arrival_s"] -= first_s
        clock = clock and replace(clock, start_s=clock.readings_s(first_s), shifts_s=())
        return Trace(self.name, self.floors, arrivals, clock)

    def __len__(self) -> int:
        return len(self.arrivals)
