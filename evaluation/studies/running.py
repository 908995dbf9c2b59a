"""Running a study: every design is checked first, and then raced in each test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from evaluation.comparison import (
    DEFAULT_EPISODES,
    MAX_EPISODES,
    Comparison,
    Entrants,
    compare,
)
from evaluation.entrants.stored import Stored, stored_entrants, unlearned_seed
from evaluation.results.breakdowns import parse_by
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.criteria import Criteria, Criterion, load_criteria
from evaluation.studies.outcome import Study
from evaluation.studies.plans import Plan, check_any_is_possible, check_tests_fit, make_plans
from evaluation.studies.variants import check_vary
from evaluation.sweep import EPISODES, sweep_demand
from simulator.batch import ChoiceError
from simulator.parts.clock import Moment
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.errors import InputError, check_whole, located, suggest
from utils.messages.notices import collected, notify
from utils.settings.seeds import MAX_SEED
from utils.storage.files import StrPath
from utils.terminal.progress import whole_work


@dataclass(frozen=True)
class _Race:
    """What is the same for every design."""

    episodes: int
    seed: int
    warmup_s: float
    between: tuple[Moment, Moment]
    reference: str | None
    trust_code: bool
    epsilon: float
    record: StrPath | Literal[True] | None
    stored: Sequence[Stored]  # the policies of all the designs

    def run(
        self, plan: Plan, tests: Sequence[Criterion | None], report: Callable[[float], None]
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

    def with_sweep(self, case: Case, plan: Plan) -> Case:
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
            epsilon=self.epsilon,
            record=self.record,
            also_held_out=self.stored,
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
    epsilon: float = 0.0,
    record: StrPath | Literal[True] | None = None,
) -> Study:
    """Race each scenario with every combination of the values in `vary`, in each test of the
    criteria. `sweep` also finds each design's handling capacity, in the first test's traffic.
    "featured" does that only for the design that a report shows in detail.

    A design that is impossible keeps its place, with the cause. If all are, that is an error.
    """
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    listed: Any = scenario if isinstance(scenario, list | tuple) else [scenario]
    bases, parts = [load_scenario(each) for each in listed], parse_by(by)
    with located("--vary"):
        values = check_vary(bases, vary or {})
    if record is not None and (values or criteria is not None or len(bases) > 1):
        raise InputError(
            "--record stores one race: leave out --vary, --criteria and more scenarios"
        )
    if epsilon and sweep:
        raise InputError("a sweep has no random choices, so it cannot go with --epsilon")
    loaded = None if criteria is None else load_criteria(criteria)
    tests: Sequence[Criterion | None] = loaded.tests if loaded else [None]
    if loaded:
        check_tests_fit(loaded, bases, values, bool(warmup_s) or between != (None, None))
    with collected() as remarks:
        plans = make_plans(bases, values, tests, controllers, seed, trust_code)
        _check_reference(reference, plans)
        possible = [plan for plan in plans if plan.scenarios]
        found = (each for p in possible for each in stored_entrants(p.entrants, p.scenarios[0]))
        stored = list({each.path: each for each in found}.values())
        seed = unlearned_seed(stored, [each for p in possible for each in p.scenarios], seed)
        race = _Race(
            episodes, seed, warmup_s, between, reference, trust_code, epsilon, record, stored
        )
        outcome = Study(_race_all(race, plans, tests), loaded, parts)
        if sweep:
            swept = [featured(outcome)] if sweep == "featured" else outcome.possible
            _add_sweeps(race, [(design, plans[outcome.designs.index(design)]) for design in swept])
    return replace(outcome, remarks=tuple(remarks))


def _check_reference(reference: str | None, plans: list[Plan]) -> None:
    if reference and not any(reference in plan.entrants for plan in plans):
        racing = (name for plan in plans for name in plan.entrants)
        raise InputError(f"the reference {reference!r} is not racing; {suggest(reference, racing)}")


def _race_all(race: _Race, plans: list[Plan], tests: Sequence[Criterion | None]) -> list[Design]:
    designs: list[Design] = []
    with whole_work("Racing the designs", is_wanted=len(plans) * len(tests) > 1) as work:
        for plan in plans:
            designs.append(
                race.run(plan, tests, lambda s: work.advance((len(designs) + s) / len(plans)))
            )
    check_any_is_possible(designs)
    for design in (design for design in designs if design.error):
        notify(f"{design.label} is left out: {design.error}")
    return designs


def _add_sweeps(race: _Race, swept: list[tuple[Design, Plan]]) -> None:
    with whole_work("Finding handling capacities", is_wanted=len(swept) > 1) as work:
        for number, (design, plan) in enumerate(swept):
            work.advance(number / len(swept))
            design.cases[0] = race.with_sweep(design.cases[0], plan)
