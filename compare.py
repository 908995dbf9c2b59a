"""Race elevator controllers on the same riders, in one design or in several."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from controllers.episodes.outside import EPISODES_FILE
from controllers.policy_files import PRETRAINED
from evaluation.comparison import DEFAULT_EPISODES, MAX_EPISODES, RaceSettings, compare, named
from evaluation.playing.episodes import ControllerError, user_traceback
from evaluation.results.exports import (
    FLIGHTS_CSV,
    REPORT,
    RIDERS_CSV,
    TABLE_CSV,
    write_flights_csv,
    write_riders_csv,
    write_table_csv,
)
from evaluation.results.tables import race_tables
from evaluation.sizing import run_sizing
from evaluation.sizing.outcome import Sizing
from evaluation.studies import Study, criteria, study
from evaluation.studies.cases import Case
from evaluation.studies.running import run_study
from evaluation.studies.variants import parse_vary
from evaluation.suite import race_suite, race_task
from evaluation.sweep import sweep_table
from simulator.flags import ScenarioFlags
from simulator.scenario_files import SHIPPED, scenario_paths
from simulator.scenario_files.writing import as_toml
from training.run_folder import belongs_to_a_run
from utils.errors import InputError, RunError, located
from utils.settings.flags import HIDDEN, Flag
from utils.settings.schema import Between, Share, flag_name, validate
from utils.settings.seeds import Seed
from utils.storage.files import Output, is_standard_output, to_json
from utils.terminal.command_line import run_command
from utils.terminal.console import console, printable

__all__ = ["compare", "main", "study"]
_OF_A_TASK = {"controllers", "json", "trust_code", "riders_csv", "flights_csv"}  # it fixes the rest


@dataclass(frozen=True)
class CompareFlags:
    """Race elevator controllers on the same riders."""

    controllers: Annotated[tuple[str, ...], Flag("CONTROLLER", form="positional")] = ()
    """Built-in names, `pretrained`, `general`, a policy.npz, a run folder, file.py:Class, or
    NAME=PATTERN for the runs that match, as one entrant. By default, the baselines."""
    building: ScenarioFlags = field(default_factory=ScenarioFlags)
    episodes: Annotated[int, Between(1, MAX_EPISODES)] = DEFAULT_EPISODES
    """Episodes per controller. A passenger list in which nothing is drawn is always one."""
    seed: Seed = 0
    """Chooses the riders."""
    reference: Annotated[str | None, Flag("CONTROLLER")] = None
    """What differences are taken from: etd if it is racing, else the first."""
    details: bool = False
    """Print every figure of each controller."""
    sweep: bool = False
    """Also race at rising demand, and find each controller's handling capacity."""
    json: bool = False
    """Print JSON, and nothing else."""
    riders_csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per controller, episode and ride."""
    report: Annotated[str | None, Flag("FILE.html")] = None
    """Write a page with the conclusion, the inputs, tables, pictures, the sweep and a replay."""
    csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per design, controller and bank, with every figure and its interval."""
    trust_code: bool = False
    """Allow the code that a run folder or a policy holds to run."""
    flights_csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per flight, with its load and its energy."""
    vary: Annotated[tuple[str, ...], Flag("KEY=A,B", form="repeated")] = ()
    """Race at each value of a scenario's key, such as cars.count=5,6, or cars.High.count=4..8 for
    the bank High. Repeat it for every combination."""
    criteria: Annotated[str | None, Flag("bco|flats|hotel|FILE")] = None
    """Run these tests, and say which banks and designs pass them."""
    size: bool = False
    """Search each bank's count, load and speed, for the least shaft area that passes the criteria.
    --vary narrows the search."""
    by: Annotated[tuple[str, ...], Flag("{floor,bank,kind,hour,day}", form="repeated")] = ()
    """Break the results down. Repeat it for several breakdowns."""
    from_: Annotated[str | None, Flag("TIME")] = None
    """Count only the calls from this time on, such as 08:00 or '2026-03-02 08:00'."""
    to: Annotated[str | None, Flag("TIME")] = None
    """Count only the calls before this time."""
    title: Annotated[str, Flag("TEXT")] = ""
    """The heading of the report."""
    record: Annotated[str | None, Flag("FILE.npz")] = None
    """Store the episodes, for `learn.py --offline` or another library to learn from."""
    epsilon: Share = 0.0
    """The share of each controller's choices that goes to a random eligible car."""
    task: Annotated[str | None, Flag("ID")] = None
    """Race on one task of the benchmark, such as Assign-Lunch-v1, and give the score."""
    suite: Annotated[str | None, Flag("v1")] = None
    """Race on all its tasks, and give the overall score."""
    flags_given: Annotated[frozenset[str], HIDDEN] = field(
        default=frozenset(), compare=False, repr=False, kw_only=True
    )

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if self.size and not self.criteria:
            raise InputError("--size needs --criteria, such as --criteria bco")
        if self.size and (self.record or self.epsilon or len(self.building.each()) > 1):
            raise InputError("--size takes one --scenario, and no --record or --epsilon")

    @property
    def is_one_race(self) -> bool:
        return not (self.vary or self.criteria or len(self.building.each()) > 1)

    @property
    def outputs(self) -> list[tuple[str, Output]]:
        paths = (self.riders_csv, self.flights_csv, self.report, self.csv, self.record)
        kinds = (RIDERS_CSV, FLIGHTS_CSV, REPORT, TABLE_CSV, EPISODES_FILE)
        return [(path, kind) for path, kind in zip(paths, kinds, strict=True) if path]


def run(flags: CompareFlags, command: str | None = None) -> int:
    try:
        return race(flags, command) if flags.task is flags.suite is None else score(flags)
    except ControllerError as error:
        print(f"{user_traceback(error)}error: {error}", file=sys.stderr)
        return 1


def score(flags: CompareFlags) -> int:
    mode = "suite" if flags.task is None else "task"
    for name in sorted(flags.flags_given - _OF_A_TASK - {mode}):
        raise InputError(f"--{mode} fixes the race and its riders: leave out {flag_name(name)}")
    _check_outputs(flags)
    run_races: Any = race_suite if flags.task is None else race_task
    with redirect_stdout(sys.stderr):
        result = run_races(
            flags.controllers or None, getattr(flags, mode), trust_code=flags.trust_code
        )
    races = [(race, {"scenario": race.scenario.name}) for race in result.races]
    writers = {
        path: partial(write, races=races, notices=result.notices)
        for path, write in (
            (flags.riders_csv, write_riders_csv),
            (flags.flights_csv, write_flights_csv),
        )
        if path
    }
    failures = [_write(path, write) for path, write in writers.items()]
    with _beside(writers):
        if flags.json:
            print(to_json(result.to_dict(), indent=2))
        else:
            console().print(result.table())
    return _status(failures)


def race(flags: CompareFlags, command: str | None) -> int:
    _check_outputs(flags)
    with located("--vary"):
        vary = parse_vary(flags.vary)
    given = {"demand": flags.building.demand != 1, "building.calls": flags.building.calls}
    for key in vary:
        if given.get(key):
            flag = key.split(".")[-1]
            raise InputError(f"--vary {key} takes the place of --{flag}: give only one")
    settings = RaceSettings(
        episodes=flags.episodes,
        seed=flags.seed,
        warmup_s=flags.building.warmup,
        reference=flags.reference,
        trust_code=flags.trust_code,
        between=(flags.from_, flags.to),
        epsilon=flags.epsilon,
        keeps_choices=bool(flags.record),
    )
    sweep: Any = flags.sweep or ("featured" if flags.report and not flags.epsilon else False)
    controllers, bases = flags.controllers or None, [each.load() for each in flags.building.each()]
    with redirect_stdout(sys.stderr):  # a controller's own prints must not spoil the results
        if flags.size and flags.criteria:
            how = flags.criteria, flags.by, bool(sweep)
            outcome: Study = run_sizing(controllers, bases[0], settings, vary, *how)
        else:
            outcome = run_study(controllers, bases, settings, vary, flags.criteria, flags.by, sweep)

    writers = _writers(flags, outcome, command)
    # The report is slow to make, so the table does not wait for it.
    failures = [_write(path, write) for path, write in writers.items() if path != flags.report]
    with _beside(writers):
        _print(flags, outcome)
    if flags.report:
        failures.append(_write(flags.report, writers[flags.report]))
    return _status(failures)


def _beside(outputs: Iterable[str]) -> AbstractContextManager[Any]:
    """A file that goes to the standard output has it to itself."""
    is_taken = any(map(is_standard_output, outputs)) and not sys.stdout.isatty()
    return redirect_stdout(sys.stderr if is_taken else sys.stdout)


def _status(failures: list[str | None]) -> int:
    if any(failures):
        raise RunError("; ".join(filter(None, failures)))
    return 0


def _writers(
    flags: CompareFlags, outcome: Study, command: str | None
) -> dict[str, Callable[[str], None]]:
    """By the file that each is to write."""
    races = []
    for design, case in outcome.each():
        about = {"scenario": design.base.name} | ({"test": case.test.name} if case.test else {})
        races.append((case.result, {} if flags.is_one_race else about | design.values))

    def report(path: str) -> None:
        from evaluation.report import write_report  # matplotlib is slow to import

        write_report(path, outcome, title=flags.title, command=command)

    writers: list[tuple[str | None, Callable[[str], None]]] = [
        (flags.csv, lambda path: write_table_csv(path, *outcome.table())),
        (flags.riders_csv, lambda path: write_riders_csv(path, races, outcome.notices)),
        (flags.flights_csv, lambda path: write_flights_csv(path, races, outcome.notices)),
        (flags.record, races[0][0].save_episodes),
        (flags.report, report),
    ]
    return {path: write for path, write in writers if path}


def _write(path: str, write: Callable[[str], None]) -> str | None:
    """Returns why it failed, if it did. One output's failure must not cost the others."""
    try:
        write(path)
    except OSError as error:
        return f"{path}: could not be written: {error.strerror}"
    except InputError as error:
        return str(error)
    return None


def _print(flags: CompareFlags, outcome: Study) -> None:
    if flags.json:
        one = outcome.designs[0].cases[0] if flags.is_one_race else None
        document = one.to_dict(outcome.by) if one else outcome.to_dict()
        print(to_json(document | {"notices": outcome.notices}, indent=2))
        return
    if flags.title:
        print(printable(flags.title), end="\n\n")
    # With one controller, the study's own tables say all that each race's would.
    has_rivals = len(outcome.names) > 1 and not flags.size
    if not flags.criteria or has_rivals or flags.details or flags.by or flags.sweep:
        for number, (design, case) in enumerate(outcome.each()):
            if number:
                print()
            if heading := design.name_of(case, with_label=bool(design.values) and not flags.size):
                print(printable(heading))
            _print_race(flags, case, outcome)
    if not flags.is_one_race:
        for table in outcome.tables():
            console().print("", table)
        if isinstance(outcome, Sizing):
            _print_scenarios(outcome)
        console().print("", *map(printable, outcome.closing_lines()), sep="\n")


def _print_scenarios(outcome: Sizing) -> None:
    for name in outcome.names:
        which = "smallest" if outcome.smallest_passing(name) else "closest"
        print()
        print(printable(f"# The {which} design under {name}, as a scenario:"))
        print(*map(printable, as_toml(outcome.scenario(name)).splitlines()), sep="\n")


def _print_race(flags: CompareFlags, case: Case, outcome: Study) -> None:
    result = case.result
    first, *more = race_tables(result, outcome.by)
    console().print(first)
    for table in more + ([sweep_table(case.sweep)] if case.sweep and flags.sweep else []):
        console().print("", table)
    if flags.details:
        for name in result.names:
            print(f"\n{name}\n{result.overall(name)}")
            for bank, own in result.several_banks.items():
                print(f"\n{name}, bank {printable(bank)}\n{own.overall(name)}")


def _check_outputs(flags: CompareFlags) -> None:
    if flags.report and Path(flags.report).suffix.lower() == ".pdf":
        raise InputError(f"{flags.report}: the report is a page; write FILE.html, and print that")
    files = (each.scenario for each in flags.building.each() if isinstance(each.scenario, str))
    inputs = [str(path) for name in files for path in scenario_paths(name)]
    inputs += [flags.building.trace or "", flags.criteria or "", *flags.controllers]
    entrants = named(flags.controllers).values() if flags.controllers else []
    inputs += [run for each in entrants if isinstance(each, dict) for run in each]
    inputs += [controller.rpartition(":")[0] for controller in flags.controllers]
    taken = {Path(name).resolve() for name in inputs if name}
    taken |= {path.resolve() for path in (*PRETRAINED.iterdir(), *SHIPPED.iterdir())}
    taken |= {path.resolve() for path in criteria.SHIPPED.values()}
    for output, kind in flags.outputs:
        path = Path(output).resolve()
        if path in taken:
            raise InputError(f"{output}: this command also uses that file, and would overwrite it")
        if belongs_to_a_run(path):
            raise InputError(f"{output}: belongs to a training run, and this would overwrite it")
        if flags.json and is_standard_output(output) and path != Path(os.devnull):
            raise InputError(f"{output}: --json prints there too; name another file")
        kind.check(output)
        taken.add(path)


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else map(str, arguments)
    is_installed = Path(sys.argv[0]).name == "hoistway-compare"
    command = ("hoistway-compare " if is_installed else "python compare.py ") + shlex.join(words)
    return run_command(CompareFlags, partial(run, command=command), arguments)


if __name__ == "__main__":
    sys.exit(main())
