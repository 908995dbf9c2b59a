"""What a study found, in a few sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evaluation.results.tables import sentence
from evaluation.studies.areas import bulk
from evaluation.studies.cases import Design, Designs
from evaluation.studies.ranking import best_controller, best_designs, service
from evaluation.studies.smallest import smallest_by_bank, smallest_design
from evaluation.studies.verdicts import together
from evaluation.studies.words import bank_title, cars_in_words, number_in_words
from simulator.building import Cars
from simulator.parts.banks import Bank

_MOST_REASONS = 4


def conclusion(study: Designs) -> list[str]:
    if study.criteria:
        lines = [line for name in study.names for line in _against_criteria(study, name)]
        lines = lead(study) + lines + _untested(study)
    elif len(study.possible) > 1:
        lines = best_designs(study)
    else:
        lines = lead(study) + best_controller(study.possible[0])
    return lines + [f"{d.label} is impossible: {d.error}." for d in study.designs if d.error]


def lead(study: Designs) -> list[str]:
    """What a client wants to know."""
    if study.criteria:
        return [line for name in study.names for line in _by_bank(study, name)]
    return best_designs(study)[:1] if len(study.possible) > 1 else [service(study.possible[0])]


def featured(study: Designs) -> Design:
    """The design that a report shows in detail: the smallest that passes or, if none does, the
    closest. Without criteria, the first."""
    if not study.criteria:
        return study.possible[0]
    passing = filter(None, (smallest_design(study, name) for name in study.names))
    return next(passing, None) or _closest(study, study.names[0])


def _closest(study: Designs, name: str) -> Design:
    """Of equals, the largest."""

    def distance(design: Design) -> tuple[Any, ...]:
        verdicts = [each for case in design.cases for each in case.verdicts[name].values()]
        worst = sorted((max(0, verdict.excess) for verdict in verdicts), reverse=True)
        return worst, [-size for size in bulk(design.cars())], design.label

    return min(_raced(study, name), key=distance)


def _raced(study: Designs, name: str) -> list[Design]:
    return [design for design in study.possible if name in design.cases[0].result.names]


def _by_bank(study: Designs, name: str) -> Iterator[str]:
    smallest = smallest_by_bank(study, name)
    for whole in [] if smallest else [_closest(study, name)]:
        smallest = {bank.name: whole for bank in whole.scenario.banks}
    # A failure comes first, since that is the answer for the building.
    for title, design in sorted(smallest.items(), key=lambda each: each[1].passes(name, each[0])):
        bank = next(bank for bank in design.scenario.banks if bank.name == title)
        has_fewer = any(
            _has_one_car_fewer(other, design, bank) and not other.passes(name, title)
            for other in _raced(study, name)
        )
        passes = design.passes(name, title)
        yield bank_sentence(study, name, design, title, design.cars(bank), passes, has_fewer)


def _has_one_car_fewer(design: Design, than: Design, bank: Bank) -> bool:
    others = [key for key, value in design.values.items() if value != than.values[key]]
    if design.base is not than.base or not all(key.endswith(".count") for key in others):
        return False
    return bulk(design.cars(bank))[1] == len(bank.cars) - 1


def bank_sentence(
    study: Designs,
    name: str,
    design: Design,
    bank: str,
    cars: Sequence[Cars],
    passes: bool,
    fewer_fail: bool,
) -> str:
    """Such as "High-rise bank: six 1,600 kg cars at 4 m/s meet the criteria; five do not"."""
    count, scenario = sum(each.count for each in cars), design.scenario
    verb = ("meets" if count == 1 else "meet") if passes else f"{_do(count)} not meet"
    verdicts = [each for case in design.cases if (each := case.verdicts[name].get(bank))]
    just = "only just " * (passes and any(verdict.within_noise for verdict in verdicts))
    words = f"{cars_in_words(cars)} {just}{verb} the criteria{under(study, name, ' ')}"
    if not passes and together(verdicts) == "not tested":
        words = f"{cars_in_words(cars)} could not be tested{under(study, name, ' ')}"
    if passes and scenario.demand < 1:
        words += f" at only ×{scenario.demand:g} of the demand"
    if passes and fewer_fail:
        words += f"; {number_in_words(count - 1)} {_do(count - 1)} not"
    is_named = len(scenario.banks) > 1 or any(each.bank for each in cars)
    return f"{bank_title(bank)}: {words}." if is_named else sentence(words)


def _do(count: int) -> str:
    return "does" if count == 1 else "do"


def under(study: Designs, name: str, joint: str) -> str:
    """The controller, if there are several."""
    return f"{joint}under {name}" * (len(study.names) > 1)


def goal_in_words(study: Designs, design: Design) -> str:
    assert study.criteria is not None
    is_easier = design.scenario.demand < 1
    easier = f" at only ×{design.scenario.demand:g} of its demand" * is_easier
    return f"every test of {study.criteria.name}{easier}"


def _against_criteria(study: Designs, name: str) -> list[str]:
    smallest, raced = smallest_design(study, name), _raced(study, name)
    design = smallest or _closest(study, name)
    goal = goal_in_words(study, design)
    if len(study.designs) == 1:
        lines = [
            f"Under {name}, {design.label} {'passes' if smallest else 'does not pass'} {goal}."
        ]
    elif any(each is not design for each in smallest_by_bank(study, name).values()):
        alike = "Those sizes are from different designs. With the same values in every bank"
        lines = [f"{alike}, the smallest that passes {goal} under {name} is {design.label}."]
    elif smallest:
        lines = [f"Under {name}, the smallest design that passes {goal} is {design.label}."]
    else:
        lines = [f"Under {name}, no design passes {goal}. The closest is {design.label}."]
    failing = [design]
    if smallest:
        smaller = (each for each in raced if bulk(each.cars()) < bulk(design.cars()))
        failing = sorted(smaller, key=lambda each: (bulk(each.cars()), each.label), reverse=True)
    reasons = [reason for each in failing for reason in _reasons(each, name, passes=False)]
    if len(study.names) == 1:
        lines += reasons[:_MOST_REASONS]
        if len(reasons) > _MOST_REASONS:
            lines.append(
                f"The tables have these and the other {len(reasons) - _MOST_REASONS} failures."
            )
    return lines + (near_limits(design, name) if smallest else []) + whole_journeys(design, name)


def whole_journeys(design: Design, name: str) -> list[str]:
    """The verdicts are of rides, so they say nothing of these."""
    if not design.scenario.has_routes:
        return []
    parts = [
        f"{own.mean_time_to_destination_s:.1f} s in {case.test.name}, of which "
        f"{own.mean_wait_s:.1f} s is waiting"
        for case in design.cases
        if case.test and not (own := case.result.overall(name)).saturated
    ]
    start = "The limits are on each bank's own rides. With its changes and walks, a whole journey"
    return [f"{start} takes {'; and '.join(parts)}."] if parts else []


def near_limits(design: Design, name: str, is_named: bool = True) -> list[str]:
    """Where it only just passes."""
    return _reasons(design if is_named else replace(design, label=""), name, passes=True)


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
            who = f"The design with {design.label}" if design.values else design.label
            if has_banks:
                who = f"With {design.label}, bank {bank}"
            if not design.label:
                who = f"Bank {bank}" if has_banks else "It"
            limits = f"{verdict.figures}. Limits: {case.test.describe_limits(with_aim=False)}"
            if case.result.banks[bank].overall(name).share_gave_up:
                limits += ". No one may give up, unless a limit allows it"
            cause = "it is saturated" if verdict.saturated else limits
            noise = (
                " That is within noise of the limit, and more episodes would settle it."
                if verdict.within_noise
                else ""
            )
            lines.append(f"{who} {verb} {case.test.name}: {cause}.{noise}")
    return lines
