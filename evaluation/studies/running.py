"""Running a study: every design is checked first, and then raced in each test."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from evaluation.breakdowns import parse_by
from evaluation.comparison import (
    DEFAULT_EPISODES,
    MAX_EPISODES,
    Comparison,
    Entrants,
    compare,
    factories,
    named,
)
from evaluation.entrants import baselines
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.criteria import Criteria, Criterion, load_criteria
from evaluation.studies.outcome import Study
from evaluation.sweep import EPISODES, sweep_demand
from simulator.batch import ChoiceError
from simulator.clock import Moment
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.variants import check_vary, combinations, describe, with_values
from utils.errors import InputError, InputWarning, check_whole, located, suggest
from utils.files import StrPath
from utils.progress import whole_work


@dataclass(frozen=True)
class _Plan:
    """A design that is ready to race."""

    design: Design
    scenarios: Sequence[Scenario] = ()  # one for each test
    entrants: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Race:
    """What is the same for every design."""

    episodes: int
    seed: int
    warmup_s: float
    between: tuple[Moment, Moment]
    reference: str | None
    trust_code: bool

    def run(
        self, plan: _Plan, tests: Sequence[Criterion | None], report: Callable[[float], None]
    ) -> Design:
        cases: list[Case] = []
        try:
            for scenario, test in zip(plan.scenarios, tests, strict=False):
                report(len(cases) / len(tests))
                cases.append(Case(self._compare(plan.entrants, scenario, test), test))
        except ChoiceError:  # that is the controller's fault, and not the design's
            raise
        except InputError as error:
            return replace(plan.design, error=str(error))
        return replace(plan.design, cases=cases)

    def with_sweep(self, case: Case, plan: _Plan) -> Case:
        shared: dict[str, Any] = {"seed": self.seed, "trust_code": self.trust_code}
        episodes, scenario = min(self.episodes, EPISODES), case.result.scenario
        return replace(
            case, sweep=sweep_demand(plan.entrants, scenario, episodes=episodes, **shared)
        )

    def _compare(
        self, entrants: Mapping[str, Any], scenario: Scenario, test: Criterion | None
    ) -> Comparison:
        warmup_s, between = self.warmup_s, self.between
        if test and test.period:
            warmup_s, between = test.warmup_s, (None, test.period.duration_s - test.cooldown_s)
        return compare(
            entrants,
            scenario,
            episodes=self.episodes,
            seed=self.seed,
            warmup_s=warmup_s,
            between=between,
            reference=self.reference if self.reference in entrants else None,
            trust_code=self.trust_code,
        )


def study(
    controllers: Entrants | None = None,
    scenario: Scenario | StrPath | Sequence[Scenario | StrPath] = "lobby",
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    criteria: Criteria | StrPath | None = None,
    by: str | Iterable[str] = (),
    between: tuple[Moment, Moment] = (None, None),
    sweep: bool | Literal["featured"] = False,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    warmup_s: float = 0.0,
    reference: str | None = None,
    trust_code: bool = False,
) -> Study:
    """Race each scenario with every combination of the values in `vary`, in each test of the
    criteria. `sweep` also finds each design's handling capacity, in the first test's traffic.
    "featured" does that only for the design that a report shows in detail.

    A design that is impossible keeps its place, with the cause. If all are, that is an error.
    """
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    listed: Any = scenario if isinstance(scenario, list | tuple) else [scenario]
    bases, parts = [load_scenario(each) for each in listed], parse_by(by)
    with located("--vary"):
        values = check_vary(bases, vary or {})
    loaded = None if criteria is None else load_criteria(criteria)
    tests: Sequence[Criterion | None] = loaded.tests if loaded else [None]
    if loaded:
        _check_tests_fit(loaded, bases, values, bool(warmup_s) or between != (None, None))
    plans = _plans(bases, values, tests, controllers, seed, trust_code)
    if reference and not any(reference in plan.entrants for plan in plans):
        racing = (name for plan in plans for name in plan.entrants)
        raise InputError(f"the reference {reference!r} is not racing; {suggest(reference, racing)}")

    race = _Race(episodes, seed, warmup_s, between, reference, trust_code)
    designs: list[Design] = []
    with whole_work("Racing the designs", is_wanted=len(plans) * len(tests) > 1) as work:
        for plan in plans:
            designs.append(
                race.run(plan, tests, lambda s: work.advance((len(designs) + s) / len(plans)))
            )
    _check_any_is_possible(designs)
    for design in (design for design in designs if design.error):
        _warn(f"{design.label} is left out: {design.error}")

    outcome = Study(designs, loaded, parts)
    swept = [featured(outcome)] if sweep == "featured" else outcome.possible * sweep
    with whole_work("Finding handling capacities", is_wanted=len(swept) > 1) as work:
        for number, design in enumerate(swept):
            work.advance(number / len(swept))
            design.cases[0] = race.with_sweep(design.cases[0], plans[designs.index(design)])
    return outcome


def _plans(
    bases: list[Scenario],
    vary: dict[str, list[Any]],
    tests: Sequence[Criterion | None],
    controllers: Entrants | None,
    seed: int,
    trust_code: bool,
) -> list[_Plan]:
    """So that a mistake which concerns the last design does not cost the races before it."""
    given = None if controllers is None else named(controllers)
    plans, notices = list[_Plan](), list[str]()
    for number, base in enumerate(bases, start=1):
        is_unique = [each.name for each in bases].count(base.name) == 1
        name = base.name if is_unique else f"{base.name} #{number}"
        own = []
        for values in combinations(vary):
            words = [name] * (len(bases) > 1 or not values) + [describe(values)] * bool(values)
            design = Design(" with ".join(words), base, values)
            try:
                varied = with_values(base, values)
                scenarios = [_in_test(varied, test) for test in tests]
            except InputError as error:
                own.append(_Plan(replace(design, error=str(error))))
                continue
            own.append(_Plan(design, scenarios, given or named(baselines(varied))))
            new = (notice for each in scenarios for notice in each.notices)
            notices += [f"{base.name}: {notice}" for notice in new if notice not in base.notices]
        if given and len(bases) * len(own) > 1:
            own = _with_those_that_fit(own, seed, trust_code, notices)
        plans += own
    _check_any_is_possible([plan.design for plan in plans])
    for notice in dict.fromkeys(notices):
        _warn(notice)
    return plans


def _in_test(scenario: Scenario, test: Criterion | None) -> Scenario:
    if test is None:
        return scenario
    if test.period and test.period.population_percent_per_5min and not scenario.building.population:
        raise InputError(f"the test {test.name} needs a population in [building]")
    with located(f"in the test {test.name}"):
        return test.applied_to(scenario)


def _with_those_that_fit(
    plans: list[_Plan], seed: int, trust_code: bool, notices: list[str]
) -> list[_Plan]:
    """A controller sits out the designs that it does not fit. It must fit one of the scenario's."""
    checked, fitting, causes = [], set[str](), dict[str, str]()
    for plan in plans:
        entrants, error = dict(plan.entrants), plan.design.error
        for name, entrant in list(entrants.items()):
            try:
                with warnings.catch_warnings(action="ignore"):
                    if entrant != "tuned-etd":  # which fits any, and is slow to make
                        factories({name: entrant}, plan.scenarios[0], seed, trust_code)
                fitting.add(name)
            except InputError as cause:
                del entrants[name]
                causes.setdefault(name, f"{plan.design.label}: {cause}")
                notices.append(f"{name} sits out {plan.design.label}: {cause}")
                error = None if entrants else str(cause)
        design = replace(plan.design, error=error)
        checked.append(_Plan(design) if error else _Plan(design, plan.scenarios, entrants))
    for name in (name for name in causes if name not in fitting):
        raise InputError(causes[name])
    return checked


def _check_tests_fit(
    criteria: Criteria, bases: list[Scenario], vary: Mapping[str, Any], has_window: bool
) -> None:
    """What the tests would pass over in silence is refused."""
    if not all(test.period for test in criteria.tests):
        return
    own = f"the tests of {criteria.name} have their own traffic"
    if any(base.trace for base in bases):
        raise InputError(f"{own}, so leave out --trace, or write a test with only limits")
    if keys := [key for key in vary if key.startswith("traffic.")]:
        raise InputError(f"{own}, so {keys[0]} cannot vary; demand can")
    if has_window:
        raise InputError(f"{own} and say which part counts, so leave out --warmup, --from and --to")


def _check_any_is_possible(designs: list[Design]) -> None:
    first = designs[0]
    if all(design.error for design in designs):
        raise InputError(
            f"{first.label}: " * bool(len(designs) > 1 or first.values) + str(first.error)
        )


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
