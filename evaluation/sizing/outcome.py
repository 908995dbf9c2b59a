"""What a sizing found, as sentences, tables and data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluation.results.tables import Row, Table
from evaluation.sizing.search import Finding
from evaluation.sizing.trials import Trial
from evaluation.studies.areas import bulk
from evaluation.studies.cases import Design
from evaluation.studies.conclusions import (
    bank_sentence,
    goal_in_words,
    near_limits,
    under,
    whole_journeys,
)
from evaluation.studies.outcome import Study
from evaluation.studies.variants import with_values
from evaluation.studies.words import cars_in_words
from simulator.scenario import Scenario
from simulator.scenario_files.writing import as_toml


@dataclass(frozen=True, eq=False, repr=False)
class Sizing(Study):
    """A study with one design for each controller: the smallest that passes or else the closest."""

    findings: Mapping[str, list[Finding]] = field(default_factory=dict)  # by controller
    seed: int = 0  # of the search

    def scenario(self, name: str) -> Scenario:
        """That controller's design, with the traffic that was given."""
        design = self._design(name)
        return with_values(design.base, design.values)

    def smallest_passing(self, name: str) -> dict[str, Any] | None:
        design = self._design(name)
        return design.values if self._is_found(name) else None

    def conclusion(self) -> list[str]:
        return [line for name in self.names for line in self._sentences(name)]

    def lead(self) -> list[str]:
        return [line for name in self.names for line in self._by_bank(name)]

    def method(self) -> str:
        ranges = []
        for candidates, *_ in next(iter(self.findings.values())):
            counts, loads_kg, speeds = map(_span, zip(*candidates.sizes, strict=True))
            ranges.append(
                f"in bank {candidates.bank.name}, {counts} cars of {loads_kg} kg at {speeds} m/s"
            )
        return (
            f"The candidates were, {'; '.join(ranges)}. They were tried from the least shaft "
            f"area on, with the riders of seed {self.seed}. Ties go to fewer cars, and then to "
            "slower ones."
        )

    def tables(self) -> list[Table]:
        return [*self.search_tables(), *super().tables()]

    def search_tables(self) -> list[Table]:
        notes = [
            f"The search used the riders of seed {self.seed}. A design that passes shows the limit "
            "that it comes closest to."
        ]
        return [
            Table.of(
                f"The search for bank {finding.candidates.bank.name}{under(self, name, ', ')}",
                [_row(finding, *each) for each in _shown(finding)],
                notes,
            )
            for name, findings in self.findings.items()
            for finding in findings
        ]

    def to_dict(self) -> dict[str, Any]:
        entries = {
            name: {
                "scenario_toml": as_toml(self.scenario(name)),
                "search_seed": self.seed,
                "trials": [_entry(own, *each) for own in findings for each in _shown(own)],
            }
            for name, findings in self.findings.items()
        }
        return super().to_dict() | {"sizing": entries}

    def _design(self, name: str) -> Design:
        self.check_judged(name)
        return self.designs[self.names.index(name)]

    def _is_found(self, name: str) -> bool:
        return all(finding.chosen.passes for finding in self.findings[name])

    def _by_bank(self, name: str) -> Iterator[str]:
        design = self._design(name)
        failures_first = sorted(self.findings[name], key=lambda finding: finding.chosen.passes)
        for candidates, chosen, smaller, _ in failures_first:
            cars, bank = candidates.cars(chosen.size), candidates.bank.name
            fewer = chosen.size._replace(count=chosen.size.count - 1)
            has_fewer = any(trial.size == fewer and trial.verdict for trial in smaller)
            passes = chosen.passes and design.passes(name, bank)
            yield bank_sentence(self, name, design, bank, cars, passes, has_fewer)

    def _sentences(self, name: str) -> Iterator[str]:
        design, findings = self._design(name), self.findings[name]
        yield from self._by_bank(name)
        result, goal = design.cases[0].result, goal_in_words(self, design)
        if not self._is_found(name):
            yield f"No design that was tried passes {goal}{under(self, name, ' ')}."
        else:
            area_m2 = bulk(design.cars())[0]
            line = f"This is the least shaft area that passes {goal}: {area_m2:.1f} m²."
            new = " It was confirmed on riders whom the search did not use."
            yield line + new * result.scenario.is_random
        for candidates, chosen, smaller, _ in findings:
            area_m2 = bulk(candidates.cars(chosen.size))[0]
            lesser = [each for each in smaller if bulk(candidates.cars(each.size))[0] < area_m2]
            place = f" in bank {candidates.bank.name}" * (len(findings) > 1)
            for trial in (
                (lesser or smaller)[:1]
                if chosen.passes
                else [_as_raced(design, name, candidates.bank.name, chosen)]
            ):
                which = "next smaller" if chosen.passes else "closest"
                cars = cars_in_words(candidates.cars(trial.size))
                yield f"The {which} design{place}, {cars}, {_failure(trial)}."
        yield from near_limits(design, name, is_named=False)
        yield from whole_journeys(design, name)


def _as_raced(design: Design, name: str, bank: str, closest: Trial) -> Trial:
    """With the figures that the study's own tables have, if it fails there too."""
    for case in design.cases:
        verdict = case.verdicts[name].get(bank)
        if case.test is closest.test and verdict and not verdict.passes:
            return Trial(closest.size, case.test, verdict)
    return closest


def _span(values: Sequence[float]) -> str:
    each = [f"{value:,g}" for value in sorted(set(values))]
    return " or ".join(each) if len(each) <= 3 else f"{each[0]} to {each[-1]}"


def _shown(finding: Finding) -> list[tuple[str, Trial]]:
    smaller = sorted(finding.smaller, key=lambda trial: finding.candidates.sizes.index(trial.size))
    return [
        *(("fails", trial) for trial in smaller),
        ("chosen" if finding.chosen.passes else "closest", finding.chosen),
        *(("runner-up", trial) for trial in finding.runners_up),
    ]


def _failure(trial: Trial) -> str:
    if trial.verdict is None or trial.test is None:
        return f"cannot be used: {trial.error}"
    riders = " on new riders" * trial.is_on_new_riders
    return f"fails {trial.test.name}{riders}: {trial.verdict.cause}"


def _why(trial: Trial) -> str:
    if trial.passes and trial.test and trial.verdict:
        return f"{trial.test.name}: {trial.verdict.cause}"
    return _failure(trial).removeprefix("fails ")


def _row(finding: Finding, role: str, trial: Trial) -> Row:
    size = trial.size
    return {
        "outcome": role,
        "cars": str(size.count),
        "rated\nload (kg)": f"{size.rated_load_kg:,.0f}",
        "speed\n(m/s)": f"{size.speed_m_s:g}",
        "shaft\narea (m²)": f"{bulk(finding.candidates.cars(size))[0]:.1f}",
        "deciding limit": _why(trial),
    }


def _entry(finding: Finding, role: str, trial: Trial) -> dict[str, Any]:
    candidates = finding.candidates
    return {
        "bank": candidates.bank.name,
        "outcome": role,
        "vary": candidates.values(trial.size),
        "shaft_m2": bulk(candidates.cars(trial.size))[0],
        "reason": _why(trial),
    }
