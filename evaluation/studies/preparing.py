"""A study's designs, checked before any of them races."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

from controllers.catalogue.names import baselines
from controllers.catalogue.policies import policy_path
from controllers.policy_files import general_for
from evaluation.comparison import Entrants, RaceSettings, factories, named
from evaluation.studies.areas import floor_m2, shaft_m2
from evaluation.studies.cases import Design
from evaluation.studies.criteria import Criteria, Criterion
from evaluation.studies.variants import combinations, describe, with_values
from simulator.scenario import Scenario
from utils.errors import InputError, located, suggest
from utils.messages.notices import notify, unheard


def prepare_designs(
    bases: list[Scenario],
    vary: dict[str, list[Any]],
    tests: Sequence[Criterion | None],
    controllers: Entrants | None,
    settings: RaceSettings,
) -> list[Design]:
    """So that a mistake which concerns the last design does not cost the races before it."""
    given = None if controllers is None else named(controllers)
    designs, notices = list[Design](), list[str]()
    for base, values in product(_with_distinct_names(bases), combinations(vary)):
        label = f"{base.name} with {describe(values)}" if len(bases) > 1 else describe(values)
        design = Design(label if values else base.name, base, values)
        try:
            varied = with_values(base, values)
            scenarios = [in_test(varied, test) for test in tests]
        except InputError as error:
            designs.append(design.impossible(error))
            continue
        entrants = given or named(baselines(varied))
        designs.append(replace(design, scenarios=scenarios, entrants=entrants))
        new = (notice for each in scenarios for notice in each.fitting)
        notices += [f"{base.name}: {notice}" for notice in new if notice not in base.fitting]
    designs = _with_one_pretrained(designs)
    if given and len(designs) > 1:
        by_scenario = groupby(designs, lambda design: id(design.base))
        designs = [
            d for _, own in by_scenario for d in _with_those_that_fit(own, settings, notices)
        ]
    check_any_is_possible(designs)
    for notice in dict.fromkeys(notices):
        notify(notice)
    return designs


def _with_one_pretrained(designs: list[Design]) -> list[Design]:
    """Designs that are ranked against each other must differ in the design alone. So `pretrained`
    is the general policy in all of them, unless each has a specialist, as each price of energy
    may. A scenario with other traffic is another task."""

    def task(design: Design) -> Hashable:
        return design.base.trace or design.base.traffic

    def pinned(design: Design) -> Design:
        general = general_for(design.base.building.decisions)
        entrants = {n: general if e == "pretrained" else e for n, e in design.entrants.items()}
        return replace(design, entrants=entrants)

    general = {
        task(design)
        for design in designs
        if "pretrained" in design.entrants.values()
        and any(map(_lacks_a_specialist, design.scenarios))
    }
    return [pinned(design) if task(design) in general else design for design in designs]


def _lacks_a_specialist(scenario: Scenario) -> bool:
    return policy_path("pretrained", scenario) == general_for(scenario.building.decisions)


def _with_distinct_names(bases: list[Scenario]) -> list[Scenario]:
    names = [base.name for base in bases]
    return [
        base if names.count(base.name) == 1 else replace(base, name=f"{base.name} #{number}")
        for number, base in enumerate(bases, start=1)
    ]


def in_test(scenario: Scenario, test: Criterion | None) -> Scenario:
    if test is None:
        scenario.check_playable()
        return scenario
    if test.period and test.period.population_percent_per_5min and not scenario.building.population:
        raise InputError(f"the test {test.name} needs a population in [building]")
    with located(f"in the test {test.name}"):
        applied = test.applied_to(scenario)
        applied.check_playable()
    _check_banks_are_meant(applied)
    for cars in applied.cars:
        if shaft_m2(cars) < (least_m2 := floor_m2(cars.masses_kg[0])):
            notify(
                f"a shaft of {cars.shaft_m2:g} m² is less than its car's floor, {least_m2:.2f} m²"
            )
    return applied


def _check_banks_are_meant(scenario: Scenario) -> None:
    """A floor that low-rise and high-rise cars both serve makes them one bank, in whose mean the
    one kind could hide the other's failure. A name shows that the user knows."""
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
    designs: Iterable[Design], settings: RaceSettings, notices: list[str]
) -> list[Design]:
    """A controller sits out the designs that it does not fit. It must fit one of the scenario's."""
    checked, fitting, causes = [], set[str](), dict[str, str]()
    for design in designs:
        entrants, error = dict(design.entrants), None
        for name, entrant in design.entrants.items():
            try:
                with unheard():
                    if entrant != "tuned-etd":  # which fits any, and is slow to make
                        scenario = design.scenarios[0]
                        factories({name: entrant}, scenario, settings.seed, settings.trust_code)
                fitting.add(name)
            except InputError as cause:
                del entrants[name]
                causes.setdefault(name, f"{design.base.name}: {cause}")
                notices.append(f"{name} sits out {design.label}: {cause}")
                error = None if entrants else cause
        checked.append(design.impossible(error) if error else replace(design, entrants=entrants))
    if unfit := [name for name in causes if name not in fitting]:
        raise InputError(causes[unfit[0]])
    return checked


def check_tests_fit(
    criteria: Criteria, bases: list[Scenario], vary: Mapping[str, Any], has_window: bool
) -> None:
    """What the tests would pass over in silence is refused."""
    for base in bases:
        _check_each_bank_is_judged(criteria, base)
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


def _check_each_bank_is_judged(criteria: Criteria, base: Scenario) -> None:
    names = [bank.name for bank in base.banks]
    for test in criteria.tests:
        for name in (name for name in test.banks or () if name not in names):
            hint = suggest(name, names)
            raise InputError(f"the test {test.name}: {base.name} has no bank {name!r}; {hint}")
    for name in names:
        if not any(test.applies_to(name) for test in criteria.tests):
            raise InputError(
                f"no test of {criteria.name} judges bank {name}: add it to their banks"
            )


def check_any_is_possible(designs: list[Design]) -> None:
    first = designs[0]
    if all(design.error for design in designs):
        is_alone = len(designs) == 1 and not first.values
        raise InputError(first.error if is_alone else f"{first.label}: {first.error}")
