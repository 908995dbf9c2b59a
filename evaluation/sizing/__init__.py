"""Sizing: each bank's count, load and speed, for the least shaft area that passes the criteria."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from controllers.policy_files import general_for
from evaluation.comparison import DEFAULT_EPISODES, Entrants, RaceSettings, factories, named
from evaluation.results.breakdowns import parse_by
from evaluation.sizing.candidates import Candidates, Size
from evaluation.sizing.outcome import Sizing
from evaluation.sizing.search import Search
from evaluation.studies.criteria import Criteria, load_criteria
from evaluation.studies.preparing import check_tests_fit, in_test
from evaluation.studies.running import add_sweeps
from evaluation.studies.variants import check_vary, target, with_values
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.errors import InputError, located
from utils.messages.notices import collected, notify, unheard
from utils.storage.files import StrPath

_MOST_COMBINATIONS = 10**15  # which are never multiplied out


def size(
    controllers: Entrants | None,
    scenario: Scenario | StrPath,
    criteria: Criteria | StrPath,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    trust_code: bool = False,
) -> Sizing:
    """Each controller gets a design of its own. None is `etd`. `vary` narrows the search."""
    settings = RaceSettings(episodes, seed, 0.0, None, trust_code, (None, None), 0.0, False)
    return run_sizing(controllers, load_scenario(scenario), settings, vary or {}, criteria)


def run_sizing(
    controllers: Entrants | None,
    base: Scenario,
    settings: RaceSettings,
    vary: Mapping[str, Iterable[Any]],
    criteria: Criteria | StrPath,
    by: str | Iterable[str] = (),
    sweep: bool = False,
) -> Sizing:
    loaded, parts = load_criteria(criteria), parse_by(by)
    with collected() as remarks:
        with located("--vary"):
            values = check_vary([base], vary, most=_MOST_COMBINATIONS)
            base, sized = _with_fixed_keys(base, values)
        check_tests_fit(loaded, [base], values, settings.has_window)
        scenarios = [in_test(base, test) for test in loaded.tests]
        _check_all_are_tested(base, loaded, scenarios)
        with located("--size"):
            banks = [Candidates.of(base, bank, sized) for bank in scenarios[0].banks]
        entrants = _for_any_size(named(controllers or ["etd"]), scenarios[0], settings)
        if not any(each.is_random for each in scenarios):
            notify("the passenger list is the only traffic, so no new riders confirm the design")
        found = {
            name: Search(banks, {name: entrant}, loaded.tests, settings).run()
            for name, entrant in entrants.items()
        }
        designs = [design for design, _ in found.values()]
        if sweep:
            add_sweeps(settings, designs)
    findings = {name: each for name, (_, each) in found.items()}
    return Sizing(designs, loaded, parts, tuple(remarks), findings=findings, seed=settings.seed)


def _with_fixed_keys(
    base: Scenario, vary: dict[str, list[Any]]
) -> tuple[Scenario, dict[str, list[Any]]]:
    """Any other key than those of a size may have one value."""
    sized = [f"cars.{field}" for field in Size._fields]
    others = {key: values for key, values in vary.items() if target(base, key)[0] not in sized}
    for key in (key for key, values in others.items() if len(values) > 1):
        raise InputError(f"--size searches {', '.join(Size._fields)}, so give {key} one value")
    fixed = with_values(base, {key: values[0] for key, values in others.items()})
    return fixed, {key: values for key, values in vary.items() if key not in others}


def _check_all_are_tested(base: Scenario, criteria: Criteria, scenarios: list[Scenario]) -> None:
    for test, scenario in zip(criteria.tests, scenarios, strict=True):
        rides = scenario.routes.rides_of(scenario.trips)
        for bank in (bank for bank in scenario.banks if test.applies_to(bank.name)):
            if not rides[scenario.routes.rides_by(bank.tables)].any():
                raise InputError(
                    f"no rider of the test {test.name} uses bank {bank.name} of {base.name}, so no "
                    "size of it can pass: give the test other traffic, or name its banks"
                )


def _for_any_size(
    entrants: dict[str, Any], scenario: Scenario, settings: RaceSettings
) -> dict[str, Any]:
    """A mistake in a name is reported before the search."""
    general = general_for(scenario.building.decisions)
    entrants = {name: general if each == "pretrained" else each for name, each in entrants.items()}
    first = replace(scenario.cars[0], count=scenario.cars[0].count + 1)
    building = replace(scenario.building, parking="stay")
    larger = replace(scenario, building=building, cars=(first, *scenario.cars[1:]))
    quick = {name: entrant for name, entrant in entrants.items() if entrant != "tuned-etd"}
    with unheard(), located("--size tries other numbers of cars"):
        factories(quick, larger, settings.seed, settings.trust_code)
    return entrants
