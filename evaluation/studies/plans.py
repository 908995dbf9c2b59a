"""A study's designs, checked before any of them races."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from controllers.policy_files import GENERAL
from evaluation.comparison import Entrants, factories, named
from evaluation.entrants.names import baselines
from evaluation.entrants.policies import policy_path
from evaluation.studies.cases import Design
from evaluation.studies.criteria import Criteria, Criterion
from evaluation.studies.variants import combinations, describe, with_values
from simulator.scenario import Scenario
from utils.errors import InputError, located
from utils.messages.notices import notify, unheard


@dataclass(frozen=True)
class Plan:
    """A design that is ready to race."""

    design: Design
    scenarios: Sequence[Scenario] = ()  # one for each test
    entrants: Mapping[str, Any] = field(default_factory=dict)


def make_plans(
    bases: list[Scenario],
    vary: dict[str, list[Any]],
    tests: Sequence[Criterion | None],
    controllers: Entrants | None,
    seed: int,
    trust_code: bool,
) -> list[Plan]:
    """So that a mistake which concerns the last design does not cost the races before it."""
    given = None if controllers is None else named(controllers)
    plans, notices = list[list[Plan]](), list[str]()  # the plans are by scenario
    for base in _with_distinct_names(bases):
        name, own = base.name, []
        for values in combinations(vary):
            label = f"{name} with {describe(values)}" if len(bases) > 1 else describe(values)
            design = Design(label if values else name, base, values)
            try:
                varied = with_values(base, values)
                scenarios = [_in_test(varied, test) for test in tests]
            except InputError as error:
                own.append(Plan(replace(design, error=str(error))))
                continue
            own.append(Plan(design, scenarios, given or named(baselines(varied))))
            new = (notice for each in scenarios for notice in each.fitting)
            notices += [f"{base.name}: {notice}" for notice in new if notice not in base.fitting]
        plans.append(own)
    plans = _with_one_pretrained(plans)
    if given and sum(map(len, plans)) > 1:
        plans = [_with_those_that_fit(own, seed, trust_code, notices) for own in plans]
    every = [plan for own in plans for plan in own]
    check_any_is_possible([plan.design for plan in every])
    for notice in dict.fromkeys(notices):
        notify(notice)
    return every


def _with_one_pretrained(plans: list[list[Plan]]) -> list[list[Plan]]:
    """Designs that are ranked against each other must differ in the design alone. So `pretrained`
    is the general policy in all of them, unless each has a specialist, as each price of energy
    may. A scenario with other traffic is another task."""

    def task(plan: Plan) -> Hashable:
        return plan.design.base.trace or plan.design.base.traffic

    files: dict[Hashable, set[Path]] = {}
    for plan in (plan for own in plans for plan in own if "pretrained" in plan.entrants.values()):
        found = {policy_path("pretrained", scenario) for scenario in plan.scenarios}
        files.setdefault(task(plan), set()).update(found)

    def pinned(plan: Plan) -> Plan:
        if not plan.scenarios or GENERAL not in files.get(task(plan), ()):
            return plan
        entrants = {name: GENERAL if e == "pretrained" else e for name, e in plan.entrants.items()}
        return replace(plan, entrants=entrants)

    return [list(map(pinned, own)) for own in plans]


def _with_distinct_names(bases: list[Scenario]) -> list[Scenario]:
    names = [base.name for base in bases]
    return [
        base if names.count(base.name) == 1 else replace(base, name=f"{base.name} #{number}")
        for number, base in enumerate(bases, start=1)
    ]


def _in_test(scenario: Scenario, test: Criterion | None) -> Scenario:
    if test is None:
        scenario.check_playable()
        return scenario
    if test.period and test.period.population_percent_per_5min and not scenario.building.population:
        raise InputError(f"the test {test.name} needs a population in [building]")
    with located(f"in the test {test.name}"):
        applied = test.applied_to(scenario)
        applied.check_playable()
    _check_banks_are_meant(applied)
    return applied


def _check_banks_are_meant(scenario: Scenario) -> None:
    """A floor that a low and a high group both serve makes them one bank, in whose mean the one
    could hide the other's failure. A name shows that the user knows."""
    for bank in scenario.banks:
        kinds = [scenario.cars[table] for table in bank.tables]
        reach = max(len(cars.served(scenario.building)) for cars in kinds)
        if reach < len(bank.floors) and not any(cars.bank for cars in kinds):
            tables = " and ".join(str(table + 1) for table in bank.tables)
            raise InputError(
                f"[[cars]] {tables} serve different floors but share some trips, so they would be "
                "judged as one bank: give them one bank name if that is meant, or else let only "
                "one of them serve each populated floor"
            )


def _with_those_that_fit(
    plans: list[Plan], seed: int, trust_code: bool, notices: list[str]
) -> list[Plan]:
    """A controller sits out the designs that it does not fit. It must fit one of the scenario's."""
    checked, fitting, causes = [], set[str](), dict[str, str]()
    for plan in plans:
        entrants, error = dict(plan.entrants), plan.design.error
        for name, entrant in list(entrants.items()):
            try:
                with unheard():
                    if entrant != "tuned-etd":  # which fits any, and is slow to make
                        factories({name: entrant}, plan.scenarios[0], seed, trust_code)
                fitting.add(name)
            except InputError as cause:
                del entrants[name]
                causes.setdefault(name, f"{plan.design.base.name}: {cause}")
                notices.append(f"{name} sits out {plan.design.label}: {cause}")
                error = None if entrants else str(cause)
        design = replace(plan.design, error=error)
        checked.append(Plan(design) if error else Plan(design, plan.scenarios, entrants))
    if unfit := [name for name in causes if name not in fitting]:
        raise InputError(causes[unfit[0]])
    return checked


def check_tests_fit(
    criteria: Criteria, bases: list[Scenario], vary: Mapping[str, Any], has_window: bool
) -> None:
    """What the tests would pass over in silence is refused."""
    if not all(test.period for test in criteria.tests):
        return
    own = f"the tests of {criteria.name} have their own traffic"
    if any(base.trace for base in bases):
        raise InputError(f"{own}, so leave out --trace, or write a test with only limits")
    takes_groups = not all(test.has_group_size for test in criteria.tests)
    keys = [key for key in vary if key.startswith("traffic.")]
    if keys := [key for key in keys if not (takes_groups and key == "traffic.group_size")]:
        raise InputError(f"{own}, so {keys[0]} cannot vary; demand can")
    if has_window:
        raise InputError(f"{own} and say which part counts, so leave out --warmup, --from and --to")


def check_any_is_possible(designs: list[Design]) -> None:
    first = designs[0]
    if all(design.error for design in designs):
        is_alone = len(designs) == 1 and not first.values
        raise InputError(first.error if is_alone else f"{first.label}: {first.error}")
