"""A recorded passenger list as a source of traffic."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulator.parts.clock import HOUR_S, Clock
from simulator.traffic import (
    LARGEST_GROUP,
    MOST_RIDERS_PER_5MIN,
    Arrivals,
    Draw,
    Period,
    as_they_are,
    check_size,
)
from utils.errors import InputError

SPLIT = (0.70, 0.85)  # where the training part and the evaluation part end
LEAST_TO_SPLIT = 4  # riders. A shorter list is a script, from which nothing can be learned.
JUST_BEFORE_S = 1e-5  # so that no rounding leaves out the first rider who counts
_LONGEST_GAP_S = 600.0  # in a closed-up window: all cars have come to rest, so a night adds nothing
_THINNING = 0.1  # the share of riders that a closed-up window leaves out, at random
_JITTER = 0.25  # the most that a window moves an instant, as a share of the gap beside it
_MOST_JITTERED_S = 60.0  # a longer gap moves it no further
_CHANGED_TRIPS = 0.1  # the share of a window's groups that take the trip of a group near them
_NEAR = 20  # groups, before or after
_RATE_S = 300.0  # riders that are drawn anew follow the list's rate in steps of this length


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    floors: int
    arrivals: Arrivals = field(repr=False)
    clock: Clock | None = None  # if the list has clock times
    whole: "Trace | None" = field(default=None, repr=False)  # of which this is a part
    keeps_time: bool = True  # in its windows. That is needless if the cars follow no timetable.
    people: Draw = field(default=as_they_are, repr=False)  # its episodes and windows go through it

    def __post_init__(self) -> None:
        check_size(len(self.arrivals), self.arrivals["arrival_s"][-1])

    @property
    def duration_s(self) -> float:
        """To one mean gap past the last arrival, where the trace would start again."""
        return _end_s(self.arrivals["arrival_s"])

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.arrivals.tobytes()).hexdigest()

    def trips(self) -> NDArray[np.bool_]:
        return self._counted(self.arrivals) > 0

    def trip_counts(self) -> NDArray[np.float64]:
        """[origin, destination]: the riders of the whole list, also if this is a part of it."""
        return self._counted((self.whole or self).arrivals)

    def _counted(self, riders: Arrivals) -> NDArray[np.float64]:
        counts = np.zeros((self.floors, self.floors))
        np.add.at(counts, (riders["origin"], riders["destination"]), 1)
        return counts

    def busiest_period(self) -> Period:
        """Steady traffic with the rate, the trips and the groups of the list's busiest hour."""
        times_s = self.arrivals["arrival_s"]
        ends = times_s.searchsorted(times_s + HOUR_S)
        first = int(np.argmax(ends - np.arange(len(ends))))
        riders = self.arrivals[first : ends[first]]
        span_s = max(300, np.ptp(riders["arrival_s"]))
        return Period(
            riders_per_5min=min(300 * len(riders) / span_s, MOST_RIDERS_PER_5MIN),
            matrix=tuple(map(tuple, self._counted(riders).tolist())),
            group_size=min(len(riders) / len(np.unique(riders)), LARGEST_GROUP),
        )

    def faster(self, demand: float) -> "Trace":
        """The same riders, with time running `demand` times as fast."""
        if demand == 1:
            return self
        arrivals = self.arrivals.copy()
        arrivals["arrival_s"] /= demand
        return Trace(self.name, self.floors, arrivals, keeps_time=self.keeps_time)

    def episode(self, rng: np.random.Generator, horizon_s: float | None = None) -> Arrivals:
        if horizon_s is None:
            return self.people(rng, self.arrivals)
        check_size(len(self.arrivals) * horizon_s / self.duration_s, horizon_s)
        rounds = math.ceil(horizon_s / self.duration_s)
        arrivals = np.tile(self.arrivals, rounds)
        arrivals["arrival_s"] += np.arange(rounds).repeat(len(self.arrivals)) * self.duration_s
        return self.people(rng, arrivals[arrivals["arrival_s"] < horizon_s])

    def window(self, rng: np.random.Generator, riders: int) -> Arrivals:
        """That many consecutive riders, at their own time of day. Times are jittered and some
        trips changed, so that no two windows teach the same sequence.

        A list that has fewer riders is repeated, which takes them away from their time of day.
        Without `keeps_time`, a window starts at time 0 and skips the nights.
        """
        if not self.keeps_time:
            return self.people(rng, self._closed_up(rng, riders))
        return self.people(rng, self._rounds(rng, riders, _varied))

    def window_anew(self, rng: np.random.Generator, riders: int) -> Arrivals:
        """A window of other riders, with the rates, the trips and the groups of the list's own."""
        return self.people(rng, self._rounds(rng, riders, _drawn_anew))

    def anew(self, rng: np.random.Generator) -> "Trace":
        """A whole list of such other riders."""
        return replace(self, arrivals=self._rounds(rng, len(self), _drawn_anew))

    def _closed_up(self, rng: np.random.Generator, riders: int) -> Arrivals:
        steps = rng.geometric(1 - _THINNING, riders)
        rounds, rows = np.divmod(rng.integers(len(self.arrivals)) + steps.cumsum(), len(self))
        arrivals = self.arrivals[rows]
        times_s = arrivals["arrival_s"] + rounds * (self.duration_s - self.arrivals["arrival_s"][0])
        gaps_s = np.diff(times_s, prepend=times_s[0]) * (1 - _THINNING)  # keeps the demand
        gaps_s = np.minimum(gaps_s * rng.uniform(0.75, 1.25, riders), _LONGEST_GAP_S)
        arrivals["arrival_s"] = gaps_s.cumsum()
        return arrivals

    def _rounds(self, rng: np.random.Generator, riders: int, change: Draw) -> Arrivals:
        # Starts beyond the ends are moved inside, or the first and last riders would seldom play.
        start = np.clip(rng.integers(len(self)) - riders // 2, 0, max(0, len(self) - riders))
        stretch = self.arrivals[start : start + riders]
        times_s, rounds, missing = stretch["arrival_s"], list[Arrivals](), riders
        while missing > 0:
            rounds.append(change(rng, stretch))
            rounds[-1]["arrival_s"] += (len(rounds) - 1) * (_end_s(times_s) - times_s[0])
            missing -= len(rounds[-1])
        return np.concatenate(rounds)[:riders]

    @property
    def test_start(self) -> int:
        """The number of riders before the part for testing."""
        return min(round(SPLIT[1] * len(self)), len(self) - 1)

    def split(self) -> list["Trace"]:
        """Consecutive parts for training, evaluation and testing."""
        if len(self) < LEAST_TO_SPLIT:
            raise InputError(f"{self.name}: {len(self)} riders are too few to train and test on")
        test_start = self.test_start
        evaluation_start = min(round(SPLIT[0] * len(self)), test_start - 1)
        return [self.part(*ends) for ends in pairwise([0, evaluation_start, test_start, len(self)])]

    def part(self, start: int, stop: int) -> "Trace":
        """These riders keep their times, so outages and homes fall where they do in the whole."""
        return replace(self, arrivals=self.arrivals[start:stop].copy(), whole=self.whole or self)

    def __len__(self) -> int:
        return len(self.arrivals)


def _end_s(times_s: NDArray[np.float64]) -> float:
    """One mean gap past the last arrival."""
    return float(times_s[-1] + max(1.0, np.ptp(times_s) / len(times_s)))


def _varied(rng: np.random.Generator, riders: Arrivals) -> Arrivals:
    """Each instant moves a part of the way to a neighbour, so the riders keep their order."""
    groups, sizes = _groups(riders)
    times_s, instants = np.unique(groups["arrival_s"], return_inverse=True)
    gaps_s = np.minimum(np.diff(times_s, prepend=times_s[0], append=times_s[-1]), _MOST_JITTERED_S)
    moves = rng.uniform(-_JITTER, _JITTER, len(times_s))
    times_s += moves * np.where(moves < 0, gaps_s[:-1], gaps_s[1:])
    is_changed = rng.random(len(groups)) < _CHANGED_TRIPS
    groups = groups[np.where(is_changed, _neighbours(rng, len(groups)), np.arange(len(groups)))]
    groups["arrival_s"] = times_s[instants]
    return groups.repeat(sizes)


def _drawn_anew(rng: np.random.Generator, riders: Arrivals) -> Arrivals:
    """Every five minutes keep their number of groups. Each group comes at a random time within
    them, with the trip and the size of a group that came at about that time."""
    groups, sizes = _groups(riders)
    times_s = groups["arrival_s"]
    starts_s = times_s[0] + (times_s - times_s[0]) // _RATE_S * _RATE_S
    lengths_s = np.minimum(_RATE_S, _end_s(riders["arrival_s"]) - starts_s)
    drawn = _neighbours(rng, len(groups))
    groups = groups[drawn]
    groups["arrival_s"] = np.sort(starts_s + lengths_s * rng.random(len(groups)))
    return groups.repeat(sizes[drawn])


def _groups(riders: Arrivals) -> tuple[Arrivals, NDArray[np.int64]]:
    """One rider of each group that shares an instant and a trip, and the groups' sizes."""
    ordered = np.lexsort([riders[name] for name in reversed(riders.dtype.names or ())])
    in_order = riders[ordered]
    firsts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
    as_listed = ordered[firsts].argsort()
    return in_order[firsts][as_listed], np.diff(firsts, append=len(riders))[as_listed]


def _neighbours(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    """For each of that many places, a random one that is near it."""
    places = np.arange(count)
    return rng.integers(np.maximum(places - _NEAR, 0), np.minimum(places + _NEAR + 1, count))
