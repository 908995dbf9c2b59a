"""Race elevator controllers on the same riders."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from evaluation.comparison import (
    DEFAULT_EPISODES,
    MAX_EPISODES,
    Comparison,
    compare,
    factories,
    named,
)
from evaluation.entrants import baselines
from evaluation.exports import write_flights_csv, write_table_csv
from evaluation.playing import ControllerError, user_traceback
from evaluation.policies import PRETRAINED
from evaluation.sweep import EPISODES, Sweep, sweep_demand, sweep_table
from evaluation.tables import comparison_table, trade_off_table
from simulator.flags import ScenarioFlags
from simulator.scenario_files import SHIPPED, scenario_paths
from simulator.variants import Variant, describe, parse_vary, variants
from training.run_folder import belongs_to_a_run
from utils.command_line import run_command
from utils.console import console
from utils.errors import InputError, located
from utils.files import check_writable, is_standard_output, to_json
from utils.flags import Flag
from utils.schema import Between, validate
from utils.seeds import Seed


@dataclass(frozen=True)
class Race:
    """Race elevator controllers on the same riders."""

    controllers: Annotated[tuple[str, ...], Flag("CONTROLLER", form="positional")] = ()
    """Built-in names, `pretrained`, `general`, a policy.npz, a run folder, file.py:Class, or
    NAME=PATTERN for the runs that match, as one entrant. By default, the baselines."""
    building: ScenarioFlags = field(default_factory=ScenarioFlags)
    episodes: Annotated[int, Between(1, MAX_EPISODES)] = DEFAULT_EPISODES
    """Episodes per controller. A trace is always one."""
    seed: Seed = 0
    """Chooses the riders."""
    reference: Annotated[str | None, Flag("CONTROLLER")] = None
    """What differences are taken from: etd if it is racing, else the first."""
    details: bool = False
    """Print every figure of each controller."""
    sweep: bool = False
    """Also race at rising demand, until each controller saturates."""
    json: bool = False
    """Print JSON, and nothing else."""
    riders_csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per controller, episode and rider."""
    report: Annotated[str | None, Flag("FILE.html")] = None
    """Write a page with the table, pictures, the sweep and a replay."""
    csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per scenario and controller, with every figure and its interval."""
    trust_code: bool = False
    """Allow the code that a run folder or a policy holds to run."""
    flights_csv: Annotated[str | None, Flag("FILE")] = None
    """Write a row per flight, with its load and its energy."""
    vary: Annotated[tuple[str, ...], Flag("KEY=A,B", form="repeated")] = ()
    """Race at each value of a scenario's key, such as cars.count=5,6. With objective.energy, it
    gives the trade-off between time and energy, and --report draws that."""

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if len(self.building.each()) > 1 and (self.riders_csv or self.flights_csv or self.report):
            raise InputError(
                "--flights-csv, --riders-csv and --report are of one race: give --scenario once"
            )
        if self.vary and (self.riders_csv or self.flights_csv):
            raise InputError("--flights-csv and --riders-csv are of one race: leave out --vary")
        if self.vary and self.report and not self.is_trade_off:
            raise InputError("with --report, only objective.energy can vary")

    @property
    def is_trade_off(self) -> bool:
        with located("--vary"):
            return list(parse_vary(self.vary)) == ["objective.energy"]

    @property
    def outputs(self) -> list[str]:
        return [path for path in (self.riders_csv, self.flights_csv, self.report, self.csv) if path]


class Case(NamedTuple):
    result: Comparison
    sweep: Sweep | None
    varied: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | ({"sweep": self.sweep.to_dict()} if self.sweep else {})


def race(flags: Race) -> int:
    _check_outputs(flags)
    scenarios = [each.load() for each in flags.building.each()]
    with located("--vary"):
        vary = parse_vary(flags.vary)
        designs = [design for scenario in scenarios for design in variants(scenario, vary)]
    try:
        with redirect_stdout(sys.stderr):  # a controller's own prints must not spoil the results
            if len(designs) > 1 and flags.controllers:
                _check_entrants(flags, designs)
            cases = [
                _race_on(design, flags, flags.sweep or (bool(flags.report) and number == 0))
                for number, design in enumerate(designs)
            ]
    except ControllerError as error:
        print(f"{user_traceback(error)}error: {error}", file=sys.stderr)
        return 1

    if flags.csv:
        write_table_csv(flags.csv, [(case.result, case.varied) for case in cases])
    if flags.riders_csv:
        cases[0].result.write_riders_csv(flags.riders_csv)
    if flags.flights_csv:
        write_flights_csv(flags.flights_csv, cases[0].result)
    # A file that goes to the standard output has it to itself.
    is_taken = any(map(is_standard_output, flags.outputs)) and not sys.stdout.isatty()
    with redirect_stdout(sys.stderr if is_taken else sys.stdout):
        _print(flags, cases)
    if flags.report:
        from evaluation.report import write_report  # matplotlib is slow to import

        priced = [case.result for case in cases] if flags.is_trade_off else []
        write_report(flags.report, cases[0].result, cases[0].sweep, priced)
    return 0


def _race_on(design: Variant, flags: Race, with_sweep: bool) -> Case:
    varied, scenario = design
    shared: dict[str, Any] = {"seed": flags.seed, "trust_code": flags.trust_code}
    controllers = flags.controllers or baselines(scenario)
    result = compare(
        controllers,
        scenario,
        episodes=flags.episodes,
        warmup_s=flags.building.warmup,
        reference=flags.reference,
        **shared,
    )
    if not with_sweep:
        return Case(result, None, varied)
    episodes = min(flags.episodes, EPISODES)
    return Case(result, sweep_demand(controllers, scenario, episodes=episodes, **shared), varied)


def _check_entrants(flags: Race, designs: list[Variant]) -> None:
    """A policy that does not fit the last scenario must not cost the races before it."""
    entrants = {
        name: each for name, each in named(flags.controllers).items() if each != "tuned-etd"
    }
    for varied, scenario in designs:
        place = f"{scenario.name} with {describe(varied)}" if varied else scenario.name
        with located(place), warnings.catch_warnings(action="ignore"):
            factories(entrants, scenario, flags.seed, flags.trust_code)


def _print(flags: Race, cases: list[Case]) -> None:
    if flags.json:
        several = {"cases": [case.to_dict() | {"vary": case.varied} for case in cases]}
        print(to_json(several if len(cases) > 1 or flags.vary else cases[0].to_dict(), indent=2))
        return
    for number, (result, sweep, varied) in enumerate(cases):
        if number:
            print()
        if varied:
            print(describe(varied))
        console().print(comparison_table(result))
        if sweep and flags.sweep:
            console().print("", sweep_table(sweep))
        if flags.details:
            for name in result.names:
                print(f"\n{name}\n{result.overall(name)}")
    if flags.is_trade_off:
        prices = len(cases) // len(flags.building.each())
        for start in range(0, len(cases), prices):
            results = [case.result for case in cases[start : start + prices]]
            console().print("", trade_off_table(results))
        if not flags.report:
            print("--report FILE.html draws this.")


def _check_outputs(flags: Race) -> None:
    files = (each.scenario for each in flags.building.each() if isinstance(each.scenario, str))
    inputs = [str(path) for name in files for path in scenario_paths(name)]
    inputs += [flags.building.trace or "", *flags.controllers]
    entrants = named(flags.controllers).values() if flags.controllers else []
    inputs += [run for each in entrants if isinstance(each, dict) for run in each]
    inputs += [controller.rpartition(":")[0] for controller in flags.controllers]
    taken = {Path(name).resolve() for name in inputs if name}
    taken |= {path.resolve() for path in (*PRETRAINED.iterdir(), *SHIPPED.iterdir())}
    for output in flags.outputs:
        check_writable(output)
        path = Path(output).resolve()
        if path in taken:
            raise InputError(f"{output}: this command also uses that file, and would overwrite it")
        if belongs_to_a_run(path):
            raise InputError(f"{output}: belongs to a training run, and this would overwrite it")
        if flags.json and is_standard_output(output) and path != Path(os.devnull):
            raise InputError(f"{output}: --json prints there too; name another file")
        taken.add(path)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(Race, race, arguments)


if __name__ == "__main__":
    sys.exit(main())
