"""Whether a row's riders come together at its time, or at any moment of an interval."""

import numpy as np

from simulator.parts.clock import HOUR_S, Clock
from simulator.traces.numbers import Floats
from simulator.traffic import Arrivals
from utils.errors import InputError

KINDS = ("groups", "intervals")
_ASK = "give --counts groups if the riders came at exactly those times, or --counts intervals if"


def interval_lengths_s(
    times_s: Floats,
    given_s: Floats | None,
    clock: Clock | None,
    is_counted: bool,
    kind: str | None,
    is_short: bool,
) -> Floats | None:
    """The length of each row's interval, or None if the rows are instants. `given_s` are the
    lengths that the list's end times give, and `kind` is what `--counts` says. `is_short` is
    whether its clock times have only two parts."""
    starts_s = np.unique(times_s.round(1))
    on_minutes = not ((starts_s + (clock.start_s if clock else 0)).round(1) % 60).any()
    gaps_s = np.diff(starts_s).round().astype(int)
    step_s = int(np.gcd.reduce(gaps_s))  # which nights and empty intervals do not stretch
    if given_s is not None:
        if (is_wrong := (given_s < 0) | (given_s > 12 * HOUR_S)).any():
            raise InputError(f"end time {is_wrong.argmax() + 1} is not 0 to 12 h after its start")
        follow_on = np.isin((times_s + given_s).round(1), starts_s)[times_s < times_s.max()].all()
        are_clear = given_s.min() > 0 and (on_minutes or follow_on or np.ptp(given_s) < 0.1)
        if are_clear and kind == "groups":
            raise InputError("--counts groups contradicts its end times: leave out one of the two")
        if not are_clear and kind is None:
            raise InputError(f"its end times may be those of trips: {_ASK} they came until the end")
        is_inclusive = step_s >= 300 and (given_s == step_s - 60).all()  # as in 08:00 to 08:04
        return None if kind == "groups" else given_s + 60 * is_inclusive
    if kind and not (is_counted or on_minutes):
        raise InputError("--counts has no effect, since each row is one rider with an exact time")
    # A few riders at 0 and 60 seconds are what people type, but a clock seldom repeats itself.
    repeats = len(times_s) - len(starts_s) > (0 if clock else 2)
    may_be_stopwatch = is_short and clock and not clock.day_names and clock.start_s < 5 * HOUR_S
    if not kind and on_minutes and len(gaps_s) and (is_counted or repeats or may_be_stopwatch):
        raise InputError(
            f"its times all lie on whole minutes: {_ASK} they came at any moment of the interval "
            "that starts there (or, if 08:15 means mm:ss, name the column time_mm_ss)"
        )
    if not kind and is_counted and len(gaps_s) > 1 and step_s and step_s % 300 == 0:
        raise InputError(f"its times are multiples of {step_s} s apart: {_ASK} those are intervals")
    if kind != "intervals":
        return None
    sizes_s, numbers = np.unique(gaps_s, return_counts=True)
    if not 0 < step_s <= HOUR_S or (is_counted and step_s < min(300, sizes_s[numbers.argmax()])):
        raise InputError(
            "--counts intervals: its times do not show how long an interval is; "
            "add a column end_time beside the counts, or write each time as 08:00-08:05"
        )
    return np.full(len(times_s), float(step_s))


def spread(riders: Arrivals, lengths_s: Floats) -> Arrivals:
    """Each rider at a random moment of their interval. The same riders always get the same moments,
    in whatever order they are listed."""
    trips = [riders[name] for name in reversed((riders.dtype.names or ())[1:])]
    order = np.lexsort((*trips, lengths_s, riders["arrival_s"]))
    riders, shares = riders[order], np.random.default_rng(0).random(len(riders))
    riders["arrival_s"] += np.floor(1000 * shares * lengths_s[order]) / 1000
    return riders
