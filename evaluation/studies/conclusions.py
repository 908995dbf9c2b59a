"""What a study found, in a few sentences."""

from evaluation.intervals import Estimate
from evaluation.studies.cases import Design, Designs
from simulator.scenario import Scenario

_MOST_REASONS = 6


def conclusion(study: Designs) -> list[str]:
    if study.criteria:
        lines = [line for name in study.names for line in _against_criteria(study, name)]
        demands = {case.result.scenario.demand for _, case in study.each()}
        if demands != {1} and "demand" not in study.keys:
            factors = ", ".join(f"×{demand:g}" for demand in sorted(demands))
            lines.append(f"The demand is not that of the criteria, but {factors}.")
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
    return lines + (_reasons(first, name, passes=True) if first else [])


def _cars_in_words(scenario: Scenario) -> str:
    kinds = [(bank, scenario.cars[table]) for bank in scenario.banks for table in bank.tables]
    return " and ".join(
        f"{cars.count} car{'s' * (cars.count > 1)} for {cars.capacity} riders "
        + f"at {cars.speed_m_s:g} m/s"
        + f" in bank {bank.name}" * (len(scenario.banks) > 1)
        for bank, cars in kinds
    )


def _reasons(design: Design, name: str, passes: bool) -> list[str]:
    """Why it fails, or where it only just passes."""
    lines = []
    for case in design.cases:
        assert case.test is not None
        for bank, verdict in case.verdicts[name].items():
            if verdict.passes != passes or (passes and not verdict.within_noise):
                continue
            who = (
                f"With {design.label}, bank {bank}" if len(case.result.banks) > 1 else design.label
            )
            cause = "it is saturated" if verdict.saturated else verdict.figures
            noise = " That is within noise of the limit." * verdict.within_noise
            lines.append(
                f"{who} {'passes' if passes else 'fails'} {case.test.name}: {cause}.{noise}"
            )
    return lines


def _best_designs(study: Designs) -> list[str]:
    """Only designs that have the same reference are compared."""
    groups: dict[Design, list[Design]] = {}
    for design, case in study.each():
        groups.setdefault(study.reference(design, case)[0], []).append(design)
    lines = []
    for first, designs in groups.items():
        if len(designs) == 1:
            lines += _best_controller(first, f"In {first.label}: ")
            continue
        theirs = first.cases[0].result
        for name in theirs.names:
            results = {d: d.cases[0].result for d in designs if name in d.cases[0].result.names}
            sound = {d: each for d, each in results.items() if not each.saturated_episodes(name)}
            if not sound:
                lines.append(f"Under {name}, every design is saturated.")
                continue
            best = min(sound, key=lambda design: sound[design].mean(name).mean)
            line = (
                f"Under {name}, {best.label} has the shortest mean time to destination, "
                f"{sound[best].mean(name).mean:.1f} s"
            )
            if best is not first and first in sound:
                line += _lead(sound[best].difference_from(theirs, name), first.label)
            saturated = [design.label for design in results if design not in sound]
            lines.append(f"{line}." + f" Saturated: {'; '.join(saturated)}." * bool(saturated))
    return lines


def _best_controller(design: Design, place: str = "") -> list[str]:
    result = design.cases[0].result
    sound = [name for name in result.names if not result.saturated_episodes(name)]
    lines = []
    if sound:
        best = min(sound, key=lambda name: result.mean(name).mean)
        time_s, wait_s = result.mean(best).mean, result.mean(best, "mean_wait_s").mean
        kind = (
            "the shortest mean time to destination,"
            if len(sound) > 1
            else "a mean time to destination of"
        )
        line = f"{best} has {kind} {time_s:.1f} s"
        if best != result.reference and result.reference in sound:
            line += _lead(result.difference(best), result.reference)
        lines.append(f"{line}. Its mean wait is {wait_s:.1f} s.")
        busy = {b: own for b, own in result.banks.items() if own.overall(best).riders}
        if len(busy) > 1:
            waits = (
                f"{own.mean(best, 'mean_wait_s').mean:.1f} s in {b}" for b, own in busy.items()
            )
            lines.append(f"By bank, that wait is {', '.join(waits)}.")
    if saturated := [name for name in result.names if name not in sound]:
        lines.append(f"The queue kept growing under {', '.join(saturated)}.")
    return [place + lines[0], *lines[1:]]


def _lead(difference: Estimate, other: str) -> str:
    margin = "" if difference.margin is None else f" ± {difference.margin:.1f}"
    noise = ", which cannot be told from noise" * (difference.clear_of_zero is False)
    return f". That is {-difference.mean:.1f}{margin} s less than with {other}{noise}"
