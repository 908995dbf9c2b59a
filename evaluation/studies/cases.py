"""The designs of a study, and its cases: each design in each test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from evaluation.comparison import Comparison
from evaluation.intervals import Estimate
from evaluation.results.breakdowns import By
from evaluation.results.paired import MEANS
from evaluation.studies.criteria import Criteria, Criterion
from evaluation.studies.up_peak import calculate
from evaluation.studies.verdicts import Verdict, judge, together
from evaluation.sweep import Sweep
from simulator.building import Cars
from simulator.parts.banks import Bank
from simulator.scenario import Scenario
from utils.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class Case:
    result: Comparison
    test: Criterion | None = None
    sweep: Sweep | None = None

    @cached_property
    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """By controller, then by each bank that the test judges. Empty without a test."""
        if (test := self.test) is None:
            return {}
        banks = list(filter(test.applies_to, self.result.banks))
        return {
            name: {bank: self.verdict(name, bank) for bank in banks} for name in self.result.names
        }

    def verdict(self, name: str, bank: str) -> Verdict:
        assert self.test is not None
        return judge(self.result.banks[bank], name, self.test)

    @cached_property
    def is_saturated(self) -> bool:
        """Under the reference controller, in any episode."""
        return self.result.saturated_episodes(self.result.reference) > 0

    def of_bank(self, bank: str | None) -> Comparison:
        """The results of one bank, or else of the whole building."""
        return self.result if bank is None else self.result.banks[bank]

    def differences_from(self, other: "Case", name: str, bank: str | None) -> dict[str, Estimate]:
        """Each mean minus the other's. Empty if that lacks this controller or this bank."""
        if name not in other.result.names or bank not in (None, *other.result.banks):
            return {}
        ours, theirs = self.of_bank(bank), other.of_bank(bank)
        return {figure: ours.difference_from(theirs, name, figure) for figure in MEANS}

    def passes(self, name: str, bank: str | None = None) -> bool:
        """Whether that bank does, or else every one."""
        return name in self.verdicts and all(v.passes for v in self._of(name, bank))

    def _of(self, name: str, bank: str | None) -> list[Verdict]:
        return [verdict for own, verdict in self.verdicts[name].items() if bank in (None, own)]

    def marks(self, name: str, bank: str | None = None) -> dict[str, Any]:
        """The verdict on one bank or on all, as it is exported."""
        if self.test is None or not (each := self._of(name, bank)):
            return {}
        failing = [verdict for verdict in each if not verdict.passes]
        near = [verdict.within_noise for verdict in failing or each]
        return {
            "passes": not failing,
            "verdict": together(each),
            "within_noise": all(near) if failing else any(near),
            "meets_aim": self.test.aim and all(verdict.meets_aim for verdict in each),
        }

    def to_dict(self, by: Sequence[By] = ()) -> dict[str, Any]:
        document = self.result.to_dict(by)
        for name, entry in document["controllers"].items():
            entry |= self.marks(name)
            for bank, figures in entry["banks"].items():
                figures |= self.marks(name, bank)
        if self.sweep:
            document["sweep"] = self.sweep.to_dict()
        if self.test:
            scenario = self.result.scenario
            calculations = {bank.name: calculate(scenario, bank) for bank in scenario.banks}
            document["test"] = self.test.name
            document["calculation"] = {b: c and c._asdict() for b, c in calculations.items()}
        return document


@dataclass(frozen=True, eq=False)
class Design:
    label: str
    base: Scenario  # before any key was varied
    values: dict[str, Any]  # by the key that varies
    cases: list[Case] = field(default_factory=list)  # one for each test, or one if there is none
    error: str | None = None  # why it is impossible, and has no cases
    scenarios: Sequence[Scenario] = ()  # what it is to race in, one for each case
    entrants: Mapping[str, Any] = field(default_factory=dict)  # those that fit it

    def impossible(self, cause: object) -> "Design":
        return Design(self.label, self.base, self.values, error=str(cause))

    def name_of(self, case: Case, with_label: bool = True) -> str:
        """The design and the test, as far as there is one."""
        words = (self.label if with_label else None, case.test and case.test.name)
        return ", ".join(word for word in words if word)

    def passes(self, name: str, bank: str | None = None) -> bool:
        return bool(self.cases) and all(case.passes(name, bank) for case in self.cases)

    @property
    def scenario(self) -> Scenario:
        """That of its first case."""
        return self.cases[0].result.scenario

    def cars(self, bank: Bank | None = None) -> list[Cars]:
        cars = self.scenario.cars
        return [cars[table] for table in bank.tables] if bank else list(cars)


@dataclass(frozen=True, eq=False, repr=False)
class Designs:
    """All the designs of a study, in the order in which they were given."""

    designs: list[Design]
    criteria: Criteria | None = None
    by: tuple[By, ...] = ()
    remarks: tuple[str, ...] = ()  # the notices that were given during the study
    is_in_words: bool = False  # whether the labels are a client's words, and not keys

    @property
    def notices(self) -> list[str]:
        """Those of the study, and of all its races."""
        of_races = [notice for _, case in self.each() for notice in case.result.notices]
        demands = sorted({case.result.scenario.demand for _, case in self.each()})
        if self.criteria and demands != [1] and "demand" not in self.keys:
            factors = ", ".join(f"×{demand:g}" for demand in demands)
            of_races.append(f"the demand is not that of the criteria, but {factors}")
        figures = (case.result.overall(case.result.reference) for _, case in self.each())
        if self.criteria and (most := max(each.took_stairs / each.riders for each in figures)):
            of_races.append(
                f"up to {most:.0%} of the riders took the stairs, and count in no verdict"
            )
        return list(dict.fromkeys([*of_races, *self.remarks]))

    @property
    def possible(self) -> list[Design]:
        return [design for design in self.designs if design.cases]

    @property
    def names(self) -> list[str]:
        """Of the controllers."""
        return list(dict.fromkeys(name for _, case in self.each() for name in case.result.names))

    @property
    def keys(self) -> list[str]:
        """Those that vary."""
        return list(self.designs[0].values)

    def each(self) -> Iterator[tuple[Design, Case]]:
        return ((design, case) for design in self.designs for case in design.cases)

    def first_passing(self, name: str) -> Design | None:
        """The first design in which every bank passes every test under this controller."""
        self.check_judged(name)
        return next((design for design in self.designs if design.passes(name)), None)

    def check_judged(self, name: str) -> None:
        if self.criteria is None:
            raise InputError("this study has no criteria, so no design passes or fails")
        if name not in self.names:
            raise InputError(f"{name!r} did not race; {suggest(name, self.names)}")

    def peers(self, case: Case) -> list[tuple[Design, Case]]:
        """The cases of its test that meet its riders, itself among them."""
        same_test = (pair for pair in self.each() if pair[1].test is case.test)
        return [pair for pair in same_test if pair[1] is case or _same_riders(case, pair[1])]

    def reference(self, design: Design, case: Case) -> tuple[Design, Case]:
        """What its differences are taken from: the first design that meets its riders or, if no
        other does, the first of its scenario. Saturated ones are passed over, unless all are."""
        peers = self.peers(case)
        if len(peers) == 1:
            peers = [p for p in self.each() if p[0].base is design.base and p[1].test is case.test]
        return next((peer for peer in peers if not peer[1].is_saturated), peers[0])


def _same_riders(*cases: Case) -> bool:
    ours, theirs = (case.result.episodes[case.result.reference][0].riders for case in cases)
    return np.array_equal(ours["arrival_s"], theirs["arrival_s"])
