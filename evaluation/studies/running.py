"""Running a study: every design is checked first, and then raced in each test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from controllers.episodes.outside import EPISODES_FILE
from evaluation.comparison import DEFAULT_EPISODES, Entrants, RaceSettings, check_reference
from evaluation.entrants.stored import stored_entrants, unlearned_seed
from evaluation.results.breakdowns import parse_by
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.criteria import Criteria, Criterion, load_criteria
from evaluation.studies.outcome import Study
from evaluation.studies.preparing import check_any_is_possible, check_tests_fit, prepare_designs
from evaluation.studies.variants import check_vary
from evaluation.sweep import EPISODES, sweep_demand
from simulator.batch import ChoiceError
from simulator.parts.clock import Moment
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.errors import InputError, located
from utils.messages.notices import collected, notify
from utils.storage.files import StrPath
from utils.terminal.progress import LongWork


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
    record: StrPath | None = None,
) -> Study:
    """Race each scenario with every combination of the values in `vary`, in each test of the
    criteria. `sweep` also finds each design's handling capacity, in the first test's traffic.
    "featured" does that only for the design that a report shows in detail.

    A design that is impossible keeps its place, with the cause. If all are, that is an error.
    """
    settings = RaceSettings(
        episodes, seed, warmup_s, reference, trust_code, between, epsilon, record is not None
    )
    if record is not None:
        EPISODES_FILE.check(record)
    listed: Any = scenario if isinstance(scenario, list | tuple) else [scenario]
    bases = [load_scenario(each) for each in listed]
    outcome = run_study(controllers, bases, settings, vary or {}, criteria, by, sweep)
    if record is not None:
        outcome.designs[0].cases[0].result.save_episodes(record)
    return outcome


def run_study(
    controllers: Entrants | None,
    bases: list[Scenario],
    settings: RaceSettings,
    vary: Mapping[str, Iterable[Any]],
    criteria: Criteria | StrPath | None,
    by: str | Iterable[str],
    sweep: bool | Literal["featured"],
) -> Study:
    parts = parse_by(by)
    with located("--vary"):
        values = check_vary(bases, vary)
    if settings.keeps_choices and (values or criteria is not None or len(bases) > 1):
        raise InputError(
            "--record stores one race: leave out --vary, --criteria and more scenarios"
        )
    if settings.epsilon and sweep:
        raise InputError("a sweep has no random choices, so it cannot go with --epsilon")
    loaded = None if criteria is None else load_criteria(criteria)
    tests: Sequence[Criterion | None] = loaded.tests if loaded else [None]
    if loaded:
        check_tests_fit(loaded, bases, values, settings.has_window)
    with collected() as remarks:
        designs = prepare_designs(bases, values, tests, controllers, settings)
        check_reference(settings.reference, [name for each in designs for name in each.entrants])
        settings = _held_out_for_all(settings, [each for each in designs if each.scenarios])
        outcome = Study(_race_all(settings, designs, tests), loaded, parts)
        if sweep:
            add_sweeps(settings, [featured(outcome)] if sweep == "featured" else outcome.possible)
    return replace(outcome, remarks=tuple(remarks))


def _held_out_for_all(settings: RaceSettings, designs: list[Design]) -> RaceSettings:
    """Every design counts the same riders: those from whom no design's policy has learned."""
    found = (each for d in designs for each in stored_entrants(d.entrants, d.scenarios[0]))
    stored = list({each.path: each for each in found}.values())
    seed = unlearned_seed(stored, [each for d in designs for each in d.scenarios], settings.seed)
    return replace(settings, seed=seed, held_out=stored)


def _race_all(
    settings: RaceSettings, designs: list[Design], tests: Sequence[Criterion | None]
) -> list[Design]:
    with LongWork("Racing the designs") as work:
        for number, design in enumerate(designs):
            try:
                for scenario, test in zip(design.scenarios, tests, strict=False):
                    work.advance((number + len(design.cases) / len(tests)) / len(designs))
                    design.cases.append(race_case(settings, design.entrants, scenario, test))
            except ChoiceError:  # that is the controller's fault, and not the design's
                raise
            except InputError as error:
                designs[number] = design.impossible(error)
    check_any_is_possible(designs)
    for design in (design for design in designs if design.error):
        notify(f"{design.label} is left out: {design.error}")
    return designs


def race_case(
    settings: RaceSettings, entrants: Mapping[str, Any], scenario: Scenario, test: Criterion | None
) -> Case:
    if test and test.period:
        until_s = test.period.duration_s - test.cooldown_s
        settings = replace(settings, warmup_s=test.warmup_s, between=(None, until_s))
    if settings.reference not in entrants:
        settings = replace(settings, reference=None)
    return Case(settings.race(entrants, scenario), test)


def add_sweeps(settings: RaceSettings, designs: list[Design]) -> None:
    with LongWork("Finding handling capacities") as work:
        for number, design in enumerate(designs):
            work.advance(number / len(designs))
            sweep = sweep_demand(
                design.entrants,
                design.scenarios[0],
                episodes=min(settings.episodes, EPISODES),
                seed=settings.seed,
                trust_code=settings.trust_code,
            )
            design.cases[0] = replace(design.cases[0], sweep=sweep)
