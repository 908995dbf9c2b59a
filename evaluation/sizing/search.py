"""The search for the least that must be built. docs/reference/studies.md has the method."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby, islice
from typing import Any, NamedTuple

from evaluation.comparison import RaceSettings
from evaluation.sizing.candidates import Candidates, Size
from evaluation.sizing.trials import Trial, Trials
from evaluation.studies.areas import bulk
from evaluation.studies.cases import Design
from evaluation.studies.criteria import Criterion
from evaluation.studies.preparing import in_test
from evaluation.studies.running import race_case
from evaluation.studies.variants import describe, with_values
from utils.errors import InputError
from utils.settings.seeds import MAX_SEED
from utils.terminal.progress import LongWork

_RUNNERS_UP = 3
_USUAL_SIZES = 15
_AS_CLOSE = 0.02  # of a limit


class Finding(NamedTuple):
    """Of one bank."""

    candidates: Candidates
    chosen: Trial  # the smallest that passes or, if none does, the closest
    smaller: list[Trial]  # the next smaller design, and that with one car fewer
    runners_up: list[Trial]


class Search:
    """Under one controller."""

    def __init__(
        self,
        banks: Sequence[Candidates],
        entrant: Mapping[str, Any],
        tests: Sequence[Criterion],
        settings: RaceSettings,
    ) -> None:
        self._base, self._entrant, self._tests = banks[0].base, entrant, tests
        self._banks = [Trials(candidates, entrant, tests, settings) for candidates in banks]
        self._settings, self._chosen = settings, dict[Trials, Trial]()
        self._rounds = 2 if self._base.building.sky_lobbies else 1
        self._steps, self._steps_done = self._rounds * len(banks) + 1, 0
        self._work = LongWork(f"Sizing {self._base.name} under {next(iter(entrant))}")

    def run(self) -> tuple[Design, list[Finding]]:
        """The design has its races on the riders that confirmed it."""
        # Riders who change cars come as the bank below brings them, so that is sized first. Since
        # they also come back, all are then sized once more.
        order = sorted(self._banks, key=lambda trials: trials.candidates.bank.floors)
        with self._work:
            for trials in order * self._rounds:
                self._choose(trials)
                self._steps_done += 1
            design = self._confirmed()
            return design, list(map(self._finding, self._banks))

    def _confirmed(self) -> Design:
        for attempt in count(1):
            design = self._raced((self._settings.seed + attempt) % MAX_SEED)
            failing = [trials for trials in self._banks if self._fails_in(design, trials)]
            if not failing:
                break
            for trials in failing:
                self._choose(trials)
        return design

    def _values(self) -> dict[str, Any]:
        chosen = (each for each in self._banks if each in self._chosen)
        tables = (each.candidates.values(self._chosen[each].size) for each in chosen)
        return {key: value for table in tables for key, value in table.items()}

    def _choose(self, trials: Trials) -> None:
        trials.beside(self._values())
        name, sizes = trials.candidates.bank.name, trials.candidates.sizes
        if not (passing := next(self._passing(trials, sizes), None)):
            if not (tried := [trial for trial in trials.done.values() if trial.verdict]):
                raise InputError(f"bank {name}: {trials.done[sizes[-1]].error}")
            passing = trials.of(_closest(tried, sizes), whole=True)
        self._chosen[trials] = passing

    def _raced(self, seed: int) -> Design:
        values = self._values()
        scenarios = [in_test(with_values(self._base, values), test) for test in self._tests]
        settings = replace(self._settings, seed=seed)
        pairs = zip(scenarios, self._tests, strict=True)
        cases = [race_case(settings, self._entrant, *pair) for pair in pairs]
        return Design(describe(values), self._base, values, cases, None, scenarios, self._entrant)

    def _fails_in(self, design: Design, trials: Trials) -> bool:
        """A size that the search passed, and that new riders fail, is struck off."""
        chosen, bank = self._chosen[trials], trials.candidates.bank.name
        # Among sky lobbies, one bank that nothing mends leaves the others' figures in doubt.
        needed = self._chosen.values() if self._base.building.sky_lobbies else [chosen]
        for case in design.cases if all(trial.passes for trial in needed) else ():
            verdict = case.verdicts[next(iter(self._entrant))].get(bank)
            if verdict and not verdict.passes:
                trials.done[chosen.size] = Trial(chosen.size, case.test, verdict, False, True)
                return True
        return False

    def _finding(self, trials: Trials) -> Finding:
        candidates, chosen = trials.candidates, self._chosen[trials]
        if not chosen.passes:
            return Finding(candidates, chosen, [], [])
        place = candidates.sizes.index(chosen.size)
        before = candidates.sizes[:place]
        area_m2 = bulk(candidates.cars(chosen.size))[0]
        lesser = [size for size in before if bulk(candidates.cars(size))[0] < area_m2]
        wanted = [*before[-1:], *lesser[-1:], chosen.size._replace(count=chosen.size.count - 1)]
        smaller = [trials.of(size, whole=True) for size in dict.fromkeys(wanted) if size in before]
        smaller = [trial for trial in smaller if not trial.passes]
        trials.beside(self._values())
        larger = [size for size in candidates.sizes[place:] if size[:2] != chosen.size[:2]]
        runners_up = list(islice(self._passing(trials, larger), _RUNNERS_UP))
        return Finding(candidates, chosen, smaller, runners_up)

    def _passing(self, trials: Trials, sizes: Sequence[Size]) -> Iterator[Trial]:
        """For each count and load in turn, the slowest cars that pass. How far that goes is not
        known, so the progress within a step is a guess."""
        for number, (_, group) in enumerate(groupby(sizes, lambda size: size[:2])):
            done = self._steps_done + number / (number + _USUAL_SIZES)
            self._work.advance(min(1, done / self._steps))
            speeds = list(group)
            if trials.rules_out_slower(speeds[-1]):
                continue
            if passing := next((trial for trial in map(trials.of, speeds) if trial.passes), None):
                yield passing


def _closest(failed: Sequence[Trial], sizes: list[Size]) -> Size:
    """The smallest that misses about the least or, if all are saturated, the largest."""
    least = min(trial.excess for trial in failed)
    near = [trial.size for trial in failed if trial.excess <= least + _AS_CLOSE]
    return max(near, key=sizes.index) if least == math.inf else min(near, key=sizes.index)
