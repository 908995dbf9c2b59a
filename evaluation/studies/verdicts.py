"""Whether a bank passes a test, fails it, or was not tested. Only a pass passes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from evaluation.intervals import Estimate
from evaluation.results.paired import Results
from evaluation.results.tables import percent
from evaluation.studies.criteria import FIGURES, Criterion, Limits
from evaluation.studies.up_peak import calculate
from simulator.parts.banks import Bank
from simulator.scenario import Scenario

Finding = Literal["pass", "fail", "not tested"]
Figures = Mapping[str, Estimate]
_LOST = "share_gave_up"
_CALCULATED = {
    "calculated_interval_s": "interval_s",
    "least_handling_percent": "population_percent_per_5min",
}
_SURE_MARGINS = 2
_SATURATED = "it is saturated, so its queues keep growing"


class Verdict(NamedTuple):
    finding: Finding
    within_noise: bool = False  # the verdict changes inside the 95% intervals of its figures
    saturated: bool = False
    meets_aim: bool | None = None
    is_near_aim: bool = False  # within noise of it
    figures: str = ""  # those that the limits are set on, in words
    missing: str = ""  # why it was not tested, in words
    cause: str = ""  # the limit that decides it, in words
    excess: float = math.inf  # over that limit, as a share of it
    is_sure: bool = False  # it would fail with more episodes too

    @classmethod
    def of_overload(cls) -> "Verdict":
        cause = "by calculation, it cannot carry the demand even with full cars"
        return cls("fail", saturated=True, cause=cause, is_sure=True)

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
    has_riders = overall.riders > overall.took_stairs
    if overall.share_gave_up > 0:
        strict = tuple({**limits, _LOST: limits.get(_LOST, 0)} for limits in test.limits)
        test = replace(test, limits=strict)
    figures = _calculated(bank.scenario, bank.bank or bank.scenario.banks[0], test) | {
        key: Estimate(getattr(overall, key), bank.margin(name, key))
        for key in test.figures
        if key not in _CALCULATED and not math.isnan(getattr(overall, key))
    }
    verdict = _verdict(figures if has_riders else {}, test, overall.saturated)
    if not has_riders:
        return verdict._replace(missing="no rider used it", cause="no rider used it")
    return verdict


def judge_calculation(scenario: Scenario, bank: Bank, test: Criterion) -> Verdict | None:
    """The verdict, if the calculation alone fails the bank."""
    verdict = _verdict(_calculated(scenario, bank, test), test, False)
    return verdict if verdict.finding == "fail" else None


def _calculated(scenario: Scenario, bank: Bank, test: Criterion) -> dict[str, Estimate]:
    keys = [key for key in test.figures if key in _CALCULATED]
    calculation = calculate(scenario, bank) if keys else None
    values = {key: getattr(calculation, _CALCULATED[key], None) for key in keys}
    return {key: Estimate(value, 0.0) for key, value in values.items() if value is not None}


def _verdict(figures: Figures, test: Criterion, saturated: bool) -> Verdict:
    def found(margins: float) -> Finding:
        if saturated or all(_worst(figures, limits, margins)[0] > 0 for limits in test.limits):
            return "fail"
        return "pass" if any(keeps_to(limits, margins) for limits in test.limits) else "not tested"

    def keeps_to(limits: Limits, margins: float = 0) -> bool:
        return limits.keys() <= figures.keys() and _worst(figures, limits, margins)[0] <= 0

    limited = dict.fromkeys(key for limits in test.limits for key in limits)
    absent = " or ".join(FIGURES[key].label for key in limited if key not in figures)
    missing = f"it has no {absent} to measure"
    excess, cause = min(_worst(figures, limits, 0) for limits in test.limits)
    has_margins = all(figure.margin is not None for figure in figures.values())
    return Verdict(
        finding=found(0),
        within_noise=(found(-1) == "pass") != (found(1) == "pass"),
        saturated=saturated,
        meets_aim=None if test.aim is None else found(0) == "pass" and keeps_to(test.aim),
        is_near_aim=test.aim is not None and keeps_to(test.aim, -1) != keeps_to(test.aim, 1),
        figures=" and ".join(
            _in_words(key, figures[key].mean) for key in test.figures if key in figures
        ),
        missing=missing,
        cause=_SATURATED if saturated else missing if found(0) == "not tested" else cause,
        excess=math.inf if saturated or found(0) == "not tested" else excess,
        is_sure=saturated or (has_margins and found(-_SURE_MARGINS) == "fail"),
    )


def _worst(figures: Figures, limits: Limits, margins: float) -> tuple[float, str]:
    """The greatest excess over any of these limits, as a share of it, and in words those that are
    broken, or else the closest. Each figure is first made worse by this many of its margins, but no
    noise excuses a limit of zero."""
    each = []
    for key in sorted(limits.keys() & figures.keys()):
        figure, limit, sign = figures[key], limits[key], -1 if FIGURES[key].is_least else 1
        over = sign * (figure.mean - limit) + (margins * (figure.margin or 0) if limit else 0)
        bound = f"{'at least' if sign < 0 else 'at most'} {FIGURES[key].shown(limit)}"
        each.append((over / (limit or 1), f"{_in_words(key, figure.mean, limit)}, against {bound}"))
    excess, words = max(each, default=(-math.inf, ""))
    return excess, ", and ".join(text for over, text in each if over > 0) or words


def _in_words(key: str, value: float, limit: float = math.nan) -> str:
    """With a further digit where it would look equal to its limit."""
    figure, digits = FIGURES[key], 1 + (round(value, 1) == limit)
    shown = percent(value) if figure.scale > 1 else f"{value:.{digits}f}"
    return f"{figure.label} {shown}{figure.unit}"
