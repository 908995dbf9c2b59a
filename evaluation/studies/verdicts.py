"""Whether a bank passes a test."""

import math
from typing import NamedTuple

from evaluation.intervals import Estimate
from evaluation.results import Results
from evaluation.studies.criteria import FIGURES, Criterion, Limits


class Verdict(NamedTuple):
    passes: bool
    within_noise: bool  # the verdict changes inside the 95% intervals of its figures
    saturated: bool
    meets_aim: bool | None
    is_near_aim: bool  # within noise of it
    figures: str  # those that the limits are set on, in words
    has_riders: bool

    def __str__(self) -> str:
        if self.saturated:
            return "FAIL: saturated"
        if not self.has_riders:
            return "no riders"
        aim = ", aim within noise" if self.is_near_aim else ", aim met" if self.meets_aim else ""
        word = f"pass{aim}" if self.passes else "FAIL"
        return f"{word} ~" if self.within_noise else word


def judge(bank: Results, name: str, test: Criterion) -> Verdict:
    """A figure that a bank does not have, such as the wait of one with no riders, is no fault."""
    overall = bank.overall(name)
    keys = dict.fromkeys(key for limits in (*test.limits, test.aim or {}) for key in limits)
    values = {key: Estimate(getattr(overall, key), bank.margin(name, key)) for key in keys}

    def keeps_to(limits: Limits, margins: int = 0) -> bool:
        """With each figure moved up by this many of its margins."""
        return not any(
            values[key].mean + margins * (values[key].margin or 0) > most
            for key, most in limits.items()
        )

    at_best, as_measured, at_worst = (
        not overall.saturated and any(keeps_to(limits, margins) for limits in test.limits)
        for margins in (-1, 0, 1)
    )
    return Verdict(
        passes=as_measured,
        within_noise=at_best != at_worst,
        saturated=overall.saturated,
        meets_aim=None if test.aim is None else as_measured and keeps_to(test.aim),
        is_near_aim=test.aim is not None and keeps_to(test.aim, -1) != keeps_to(test.aim, 1),
        figures=" and ".join(
            f"{FIGURES[key].label} {FIGURES[key].scale * value.mean:.1f}{FIGURES[key].unit}"
            for key, value in values.items()
            if not math.isnan(value.mean)
        ),
        has_riders=overall.riders > 0,
    )
