"""Whether a bank passes a test, fails it, or was not tested. Only a pass passes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from evaluation.intervals import Estimate
from evaluation.results.paired import Results
from evaluation.results.tables import percent
from evaluation.studies.criteria import FIGURES, Criterion, Limits

Finding = Literal["pass", "fail", "not tested"]
_LOST = "share_gave_up"


class Verdict(NamedTuple):
    finding: Finding
    within_noise: bool  # the verdict changes inside the 95% intervals of its figures
    saturated: bool
    meets_aim: bool | None
    is_near_aim: bool  # within noise of it
    figures: str  # those that the limits are set on, in words
    missing: str  # why it was not tested, in words

    @property
    def passes(self) -> bool:
        return self.finding == "pass"

    def __str__(self) -> str:
        if self.saturated:
            return "FAIL: saturated"
        if self.finding == "not tested":
            return "NOT TESTED"
        aim = ", aim within noise" if self.is_near_aim else ", aim met" if self.meets_aim else ""
        word = f"pass{aim}" if self.passes else "FAIL"
        return f"{word} ~" if self.within_noise else word


def together(verdicts: Iterable[Verdict]) -> Finding:
    """Of several banks or tests."""
    findings = {verdict.finding for verdict in verdicts}
    return "fail" if "fail" in findings else "pass" if findings == {"pass"} else "not tested"


def judge(bank: Results, name: str, test: Criterion) -> Verdict:
    """A limit on a figure that the bank does not have is not met, and is not broken either. A bank
    with no riders has no figures, whatever its empty cars did. Giving up shortens the queues, so no
    one may do so unless a limit allows it."""
    overall = bank.overall(name)
    has_riders, has_lost = overall.riders > overall.took_stairs, overall.share_gave_up > 0
    if has_lost:
        strict = tuple({**limits, _LOST: limits.get(_LOST, 0)} for limits in test.limits)
        test = replace(test, limits=strict)
    keys = dict.fromkeys(key for limits in (*test.limits, test.aim or {}) for key in limits)
    measured = {
        key: Estimate(getattr(overall, key), bank.margin(name, key))
        for key in keys
        if has_riders and not math.isnan(getattr(overall, key))
    }

    def breaks(limits: Limits, margins: int = 0) -> bool:
        """With each figure moved up by this many of its margins."""
        return any(
            value.mean + margins * (value.margin or 0) > limits[key]
            or (key == _LOST and has_lost and not limits[key])
            for key, value in measured.items()
            if key in limits
        )

    def keeps_to(limits: Limits, margins: int = 0) -> bool:
        return limits.keys() <= measured.keys() and not breaks(limits, margins)

    def found(margins: int) -> Finding:
        if overall.saturated or all(breaks(limits, margins) for limits in test.limits):
            return "fail"
        return "pass" if any(keeps_to(limits, margins) for limits in test.limits) else "not tested"

    limited = dict.fromkeys(key for limits in test.limits for key in limits)
    absent = " or ".join(FIGURES[key].label for key in limited if key not in measured)
    return Verdict(
        finding=found(0),
        within_noise=(found(-1) == "pass") != (found(1) == "pass"),
        saturated=overall.saturated,
        meets_aim=None if test.aim is None else found(0) == "pass" and keeps_to(test.aim),
        is_near_aim=test.aim is not None and keeps_to(test.aim, -1) != keeps_to(test.aim, 1),
        figures=" and ".join(_in_words(key, value.mean) for key, value in measured.items()),
        missing=f"it has no {absent} to measure" if has_riders else "no rider used it",
    )


def _in_words(key: str, value: float) -> str:
    figure = FIGURES[key]
    return f"{figure.label} {percent(value) if figure.unit == '%' else f'{value:.1f}'}{figure.unit}"
