"""Axes of time that show the user's clock, and leave out the nights."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.parts.clock import DAY_S, HOUR_S, Clock, time_of_day

_ROUND_S = np.array([1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440]) * 60
_MOST_DAYS_NAMED = 5


def label_times(axes: Any, clock: Clock, from_s: float, to_s: float, most: int) -> str:
    """Put at most about `most` ticks of the clock on an axis in seconds, and return its name."""
    first_s, last_s = clock.readings_s(from_s), clock.readings_s(to_s)
    step_s = _round_s((last_s - first_s) / most)
    readings_s = step_s * np.arange(np.ceil((first_s - 0.01) / step_s), last_s // step_s + 1)
    axes.set_xticks(clock.time_s(readings_s), _tick_labels(clock, readings_s))
    return _name(clock, int(first_s // DAY_S))


@dataclass(frozen=True)
class Slots:
    """Equal slots of the clock, laid side by side. An hour or more with no riders gets no slots."""

    clock: Clock
    width_s: int
    numbers: NDArray[np.int64]  # each slot starts at the reading `number × width_s`

    @classmethod
    def around(cls, times_s: NDArray[np.float64], clock: Clock) -> "Slots":
        """The slots that hold these times."""
        readings_s = np.sort(clock.readings_s(times_s))
        gaps_s = np.diff(readings_s)
        busy_s = gaps_s[gaps_s <= HOUR_S].sum()
        # There is a slot for each quarter of an hour, but no fewer than 30 and no more than 300.
        width_s = _round_s(busy_s / np.clip(busy_s / 900, 30, 300))
        used = np.unique(readings_s // width_s).astype(np.int64)
        runs = np.split(used, np.flatnonzero((np.diff(used) - 1) * width_s >= HOUR_S) + 1)
        return cls(clock, width_s, np.concatenate([np.arange(r[0], r[-1] + 1) for r in runs]))

    def means(self, times_s: NDArray[np.float64], values: NDArray[np.float64]) -> Any:
        """The mean of the values in each slot, or NaN where a slot has none."""
        slot = self.numbers.searchsorted(self.clock.readings_s(times_s) // self.width_s)
        counts = np.bincount(slot, minlength=len(self.numbers))
        return np.bincount(slot, values, len(self.numbers)) / np.where(counts, counts, np.nan)

    def samples(self, per_slot: int) -> tuple[Any, Any]:
        """Evenly spaced places on the axis, and their times."""
        within = (np.arange(per_slot) + 0.5) / per_slot
        places = np.arange(len(self.numbers))[:, None] + within
        readings_s = (self.numbers[:, None] + within) * self.width_s
        return places.ravel(), self.clock.time_s(readings_s.ravel())

    def label(self, axes: Any, *above: Any) -> None:
        """Label the axis, and draw a line on it and on those `above` wherever time is left out."""
        readings_s = self.numbers * self.width_s
        days, places = np.unique(readings_s // DAY_S, return_index=True)
        if len(days) > 1:
            places = places[:: math.ceil(len(days) / _MOST_DAYS_NAMED)]
            labels = [f"{self.clock.day(r // DAY_S)}\n{time_of_day(r)}" for r in readings_s[places]]
            axes.set_xticks(places, labels, parse_math=False, fontsize="x-small", ha="left")
            axes.set_xlabel("day, and the time of its first calls")
        else:
            step_s = max(self.width_s, _round_s(len(readings_s) * self.width_s / 6))
            places = np.flatnonzero(readings_s % step_s < self.width_s)
            axes.set_xticks(places, _tick_labels(self.clock, readings_s[places]))
            axes.set_xlabel(_name(self.clock, int(days[0])), parse_math=False)
        axes.set_xlim(0, len(self.numbers))
        for each in (axes, *above):
            for place in np.flatnonzero(np.diff(self.numbers) > 1) + 1:
                each.axvspan(place, place, color="0.5", linewidth=0.8)


def _tick_labels(clock: Clock, readings_s: NDArray[Any]) -> list[str]:
    """Times of day or, if the scenario has no clock, minutes since the start."""
    if clock.is_set:
        return [time_of_day(reading_s) for reading_s in readings_s]
    return [f"{reading_s / 60:g}" for reading_s in readings_s]


def _name(clock: Clock, day: int) -> str:
    if not clock.is_set:
        return "time (min)"
    return f"time, {clock.day(day)}" if day or clock.date or clock.day_names else "time of day"


def _round_s(least_s: float) -> int:
    """The shortest round step, such as 5 minutes, that is this long. The longest is a day."""
    return int(_ROUND_S[min(_ROUND_S.searchsorted(least_s), len(_ROUND_S) - 1)])
