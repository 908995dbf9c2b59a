"""What a study found, in a few sentences."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from evaluation.intervals import Estimate
from evaluation.results.paired import Results
from evaluation.results.tables import gave_up
from evaluation.studies.cases import Design, Designs
from simulator.scenario import Scenario

_MOST_REASONS = 6


class _Ranking(NamedTuple):
    figure: str
    label: str
    best: str
    unit: str


_BY_TIME = _Ranking("mean_time_to_destination_s", "mean time to destination", "shortest", " s")
_BY_COST = _Ranking("mean_cost", "mean cost", "lowest", "")


def _ranking(results: Iterable[Results]) -> _Ranking:
    """The time to destination would flatter whoever loses riders."""
    return _BY_COST if any(result.loses_riders for result in results) else _BY_TIME


def conclusion(study: Designs) -> list[str]:
    if study.criteria:
        lines = [line for name in study.names for line in _against_criteria(study, name)]
        lines += _untested(study)
    elif len(study.possible) > 1:
        lines = _best_designs(study)
    else:
        lines = _best_controller(study.possible[0])
    return lines + [f"{d.label} is impossible: {d.error}." for d in study.designs if d.error]


def featured(study: Designs) -> Design:
    """The design that a report shows in detail: the first that passes or, if none does, the
    last. Without criteria, the first."""
    if not study.criteria:
        return study.possible[0]
    passing = (d for d in study.possible if any(map(d.passes, study.names)))
    return next(passing, study.possible[-1])


def _against_criteria(study: Designs, name: str) -> list[str]:
    assert study.criteria is not None
    first, goal = study.first_passing(name), f"every test of {study.criteria.name}"
    if first and (demand := first.cases[0].result.scenario.demand) < 1:
        goal += f" at only ×{demand:g} of its demand"
    raced = [design for design in study.possible if name in design.cases[0].result.names]
    if len(study.designs) == 1:
        lines = [f"Under {name}, {raced[0].label} {'passes' if first else 'does not pass'} {goal}."]
    elif first:
        lines = [f"Under {name}, the first design that passes {goal} is {first.label}."]
    else:
        lines = [f"Under {name}, no design passes {goal}."]
    if first and len(study.designs) > 1 and len(study.names) == 1:
        lines.append(f"It has {_cars_in_words(first.cases[0].result.scenario)}.")
    failing = raced[: raced.index(first)] if first else raced
    reasons = [reason for design in failing for reason in _reasons(design, name, passes=False)]
    if len(study.names) == 1:
        lines += reasons[-_MOST_REASONS:]
        if len(reasons) > _MOST_REASONS:
            lines.append(
                f"The tables have these and the other {len(reasons) - _MOST_REASONS} failures."
            )
    return lines + (_reasons(first, name, passes=True) if first else [])


def _untested(study: Designs) -> list[str]:
    """Each bank that a test could not judge, once for all the designs and controllers."""
    tests: dict[tuple[str, str], dict[str, None]] = {}  # by the bank and the cause
    for _, case in study.each():
        assert case.test is not None
        for banks in case.verdicts.values():
            for bank, verdict in banks.items():
                if verdict.finding == "not tested":
                    tests.setdefault((bank, verdict.missing), {})[case.test.name] = None
    return [
        f"Bank {bank} was not tested in {' or '.join(names)}, since {cause}. That is no pass."
        for (bank, cause), names in tests.items()
    ]


def _cars_in_words(scenario: Scenario) -> str:
    parts = []
    for bank in scenario.banks:
        place = f" in bank {bank.name}" if len(scenario.banks) > 1 else ""
        for cars in (scenario.cars[table] for table in bank.tables):
            noun = "car" if cars.count == 1 else "cars"
            size = f"that can each take {cars.capacity} riders at {cars.speed_m_s:g} m/s"
            parts.append(f"{cars.count} {noun} {size}{place}")
    return " and ".join(parts)


def _reasons(design: Design, name: str, passes: bool) -> list[str]:
    """Why it fails, or where it only just passes."""
    lines, verb = [], "passes" if passes else "fails"
    finding = "pass" if passes else "fail"
    for case in design.cases:
        assert case.test is not None
        has_banks = len(case.result.banks) > 1
        for bank, verdict in case.verdicts[name].items():
            if verdict.finding != finding or (passes and not verdict.within_noise):
                continue
            who = f"With {design.label}, bank {bank}" if has_banks else design.label
            limits = f"{verdict.figures}. Limits: {case.test.describe_limits(with_aim=False)}"
            if case.result.banks[bank].overall(name).share_gave_up:
                limits += ". No one may give up, unless a limit allows it"
            cause = "it is saturated" if verdict.saturated else limits
            noise = " That is within noise of the limit." if verdict.within_noise else ""
            lines.append(f"{who} {verb} {case.test.name}: {cause}.{noise}")
    return lines


def _best_designs(study: Designs) -> list[str]:
    """Only designs that meet the same riders are ranked."""
    lines = []
    for design, case in study.each():
        peers = [peer for peer, _ in study.peers(case)]
        if len(peers) == 1:
            first, *more = _best_controller(design)
            lines += [f"With {design.label}: {first}", *more]
        elif design is peers[0]:
            lines += [_best_design(peers, name) for name in case.result.names]
    return lines


def _best_design(designs: list[Design], name: str) -> str:
    first = designs[0]
    results = {d: d.cases[0].result for d in designs if name in d.cases[0].result.names}
    sound = {d: result for d, result in results.items() if not result.saturated_episodes(name)}
    if not sound:
        return f"Under {name}, these are all saturated: {'; '.join(d.label for d in results)}."
    by = _ranking(sound.values())
    if by is _BY_COST and len({result.scenario.objective for result in sound.values()}) > 1:
        return f"Under {name}, riders give up and the objectives differ, so no design is ranked."
    means = {design: result.mean(name, by.figure).mean for design, result in sound.items()}
    best = min(means, key=means.__getitem__)
    equal = [design for design in sound if math.isclose(means[design], means[best])]
    value = f"{means[best]:.1f}{by.unit}"
    if len(equal) > 1:
        labels = "; ".join(design.label for design in equal)
        line = f"Under {name}, these designs tie at a {by.label} of {value}: {labels}."
    else:
        line = f"Under {name}, {best.label} has the {by.best} {by.label}, {value}."
    if first not in equal and first in sound:
        line += _lead(sound[best].difference_from(sound[first], name, by.figure), first.label, by)
    line += _losses(sound[best], name)
    if saturated := [design.label for design in results if design not in sound]:
        line += f" Saturated: {'; '.join(saturated)}."
    return line


def _best_controller(design: Design) -> list[str]:
    result = design.cases[0].result
    saturated = [name for name in result.names if result.saturated_episodes(name)]
    warnings = [f"The queue kept growing under {', '.join(saturated)}."] if saturated else []
    if not (sound := [name for name in result.names if name not in saturated]):
        return warnings
    by = _ranking([result])
    best = min(sound, key=lambda name: result.mean(name, by.figure).mean)
    value = f"{result.mean(best, by.figure).mean:.1f}{by.unit}"
    wait_s = result.mean(best, "mean_wait_s").mean
    if len(sound) > 1:
        line = f"{best} has the {by.best} {by.label}, {value}."
    else:
        line = f"{best} has a {by.label} of {value}."
    if best != result.reference and result.reference in sound:
        line += _lead(result.difference(best, by.figure), result.reference, by)
    line += f" Its mean wait is {wait_s:.1f} s."
    banks = {bank: own.overall(best) for bank, own in result.banks.items()}
    waits = [
        f"{own.mean_wait_s:.1f} s in bank {bank}"
        for bank, own in banks.items()
        if own.riders > own.took_stairs
    ]
    if len(waits) > 1:
        line += f" That is {' and '.join(waits)}."
    return [line + _losses(result, best), *warnings]


def _losses(result: Results, name: str) -> str:
    if not result.overall(name).share_gave_up:
        return ""
    return f" Of those who came for a lift, {gave_up(result, name)}% gave up."


def _lead(difference: Estimate, other: str, by: _Ranking) -> str:
    margin = "" if difference.margin is None else f" ± {difference.margin:.1f}"
    noise = ", which cannot be told from noise" if difference.clear_of_zero is False else ""
    if difference.margin is None:
        noise = ", in one episode, which cannot show whether that is luck"
    return f" That is {-difference.mean:.1f}{margin}{by.unit} less than with {other}{noise}."
