"""What a study without criteria found: which design or controller is best, in a few sentences."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from evaluation.intervals import Estimate
from evaluation.results.paired import Results
from evaluation.results.tables import gave_up, sentence
from evaluation.studies.cases import Design, Designs
from evaluation.studies.words import cars_in_words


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


def service(design: Design) -> str:
    result, count = design.cases[0].result, design.scenario.num_cars
    overall = result.overall(result.reference)
    cars = cars_in_words(design.cars()) if len(design.cars()) == 1 else f"the {count} cars"
    controller = f" under {result.reference}" * (len(result.names) > 1)
    if overall.saturated:
        return sentence(f"{cars} cannot keep up with the traffic{controller}")
    return (
        f"With {cars}{controller}, riders wait {overall.mean_wait_s:.1f} s on average, and reach "
        f"their floor in {overall.mean_time_to_destination_s:.1f} s."
        + _losses(result, result.reference)
    )


def best_designs(study: Designs) -> list[str]:
    """Only designs that meet the same riders are ranked."""
    lines = []
    for design, case in study.each():
        peers = [peer for peer, _ in study.peers(case)]
        if len(peers) == 1:
            first, *more = best_controller(design)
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


def best_controller(design: Design) -> list[str]:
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
