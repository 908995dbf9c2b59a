"""Trying one size of one bank, with no more simulation than its verdict needs.

A size is dropped if it saturates in its first episode, or if after four it fails by over twice the
95% margin. If the fastest cars of a count and a load are dropped so, the slower ones are too,
unless a limit is on energy. Banks that share no rider are played apart, but among sky lobbies the
whole building is played.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evaluation.comparison import RaceSettings
from evaluation.sizing.candidates import Candidates, Size, is_overloaded
from evaluation.studies.criteria import Criterion
from evaluation.studies.preparing import in_test
from evaluation.studies.running import race_case
from evaluation.studies.variants import with_values
from evaluation.studies.verdicts import Verdict, judge_calculation
from simulator.batch import ChoiceError
from simulator.parts.banks import Bank
from simulator.scenario import Scenario
from utils.errors import InputError
from utils.messages.notices import unheard

_FIRST_EPISODES = (1, 4)  # after which a size that is far off is dropped


class Trial(NamedTuple):
    size: Size
    test: Criterion | None = None  # that it fails
    verdict: Verdict | None = None  # of that test, or of the closest one if it passes
    is_sure: bool = False  # it fails by so much that slower cars would too
    is_on_new_riders: bool = False
    error: str = ""  # why it could not be tried

    @property
    def passes(self) -> bool:
        return bool(self.verdict and self.verdict.passes)

    @property
    def excess(self) -> float:
        return self.verdict.excess if self.verdict else math.inf


class Trials:
    """Of one bank under one controller."""

    def __init__(
        self,
        candidates: Candidates,
        entrant: Mapping[str, Any],
        tests: Sequence[Criterion],
        settings: RaceSettings,
    ) -> None:
        self.candidates, self._entrant, self._settings = candidates, entrant, settings
        self._tests = [test for test in tests if test.applies_to(candidates.bank.name)]
        self._others: dict[str, Any] = {}
        self._is_alone = not candidates.base.building.sky_lobbies
        self.done: dict[Size, Trial] = {}

    def beside(self, values: Mapping[str, Any]) -> None:
        """Where banks share riders, what was a close call is open again."""
        others = {k: v for k, v in values.items() if k not in self.candidates.keys.values()}
        if not self._is_alone and others != self._others:
            self._others = others
            self.done = {s: t for s, t in self.done.items() if t.is_sure or t.is_on_new_riders}

    def of(self, size: Size, whole: bool = False) -> Trial:
        """With `whole`, a size that fails is simulated to the end, for its figures."""
        known = self.done.get(size)
        if known is None or (whole and known.is_sure):
            try:
                with unheard():
                    self.done[size] = self._try(size, whole)
            except ChoiceError:
                raise
            except InputError as error:
                self.done[size] = Trial(size, error=str(error))
        return self.done[size]

    def rules_out_slower(self, fastest: Size) -> bool:
        """Slower cars are no better, unless it is in their energy."""
        saves_energy = any("energy_wh_per_rider" in test.figures for test in self._tests)
        trial = self.of(fastest)
        return trial.is_sure and not (
            saves_energy and trial.verdict and not trial.verdict.saturated
        )

    def _try(self, size: Size, whole: bool) -> Trial:
        varied = with_values(self.candidates.base, self._others | self.candidates.values(size))
        scenarios = {test: in_test(varied, test) for test in self._tests}
        for test, scenario in scenarios.items():
            bank = self._bank_in(scenario)
            if is_overloaded(scenario, bank):
                return Trial(size, test, Verdict.of_overload(), is_sure=True)
            if verdict := judge_calculation(scenario, bank, test):
                return Trial(size, test, verdict)
        episodes = self._settings.episodes
        for count in [] if whole else [count for count in _FIRST_EPISODES if count < episodes]:
            for test, scenario in scenarios.items():
                if (verdict := self._verdict(scenario, test, count)).is_sure:
                    return Trial(size, test, verdict, is_sure=True)
        verdicts = {}
        for test, scenario in scenarios.items():
            verdicts[test] = self._verdict(scenario, test, episodes)
            if not (verdicts[test].passes or whole):
                break
        test = max(verdicts, key=lambda test: (not verdicts[test].passes, verdicts[test].excess))
        return Trial(size, test, verdicts[test])

    def _bank_in(self, scenario: Scenario) -> Bank:
        wanted = self.candidates.bank
        for bank in scenario.banks:
            if (bank.name, bank.tables) == (wanted.name, wanted.tables):
                return bank
        raise InputError(f"the cars would no longer make up bank {wanted.name}")

    def _verdict(self, scenario: Scenario, test: Criterion, episodes: int) -> Verdict:
        bank = self._bank_in(scenario)
        own = scenario.routes.that_use(scenario.routes.rides_by(bank.tables))
        only = own if self._is_alone and len(scenario.banks) > 1 else None
        settings = replace(self._settings, episodes=episodes, only=only, expects_saturation=True)
        case = race_case(settings, self._entrant, scenario, test)
        return case.verdict(next(iter(self._entrant)), bank.name)
