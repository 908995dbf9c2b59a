"""Race elevator controllers on the same riders."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from evaluation.comparison import DEFAULT_EPISODES, MAX_EPISODES, Comparison, compare
from evaluation.entrants import BASELINES, PRETRAINED
from evaluation.playing import ControllerError, user_traceback
from evaluation.sweep import EPISODES, Sweep, sweep_demand, sweep_table
from evaluation.tables import comparison_table
from simulator.flags import ScenarioFlags
from simulator.scenario_files import SHIPPED
from training.run_folder import belongs_to_a_run
from utils.command_line import run_command
from utils.console import console
from utils.errors import InputError
from utils.files import check_writable, is_standard_output, to_json
from utils.flags import Flag
from utils.schema import Between, validate
from utils.seeds import Seed


@dataclass(frozen=True)
class Race:
    """Race elevator controllers on the same riders."""

    controllers: Annotated[tuple[str, ...], Flag("CONTROLLER", form="positional")] = BASELINES
    """Built-in names, `pretrained`, a policy.npz, a run folder, or file.py:Class."""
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

    def __post_init__(self) -> None:
        validate(self, as_flags=True)

    @property
    def outputs(self) -> list[str]:
        return [path for path in (self.riders_csv, self.report) if path]


def race(flags: Race) -> int:
    _check_outputs(flags)
    scenario, sweep = flags.building.load(), None
    try:
        with redirect_stdout(sys.stderr):  # a controller's own prints must not spoil the results
            result = compare(
                flags.controllers,
                scenario,
                episodes=flags.episodes,
                seed=flags.seed,
                warmup_s=flags.building.warmup,
                reference=flags.reference,
            )
            if flags.sweep or flags.report:
                episodes = min(flags.episodes, EPISODES)
                sweep = sweep_demand(
                    flags.controllers, scenario, episodes=episodes, seed=flags.seed
                )
    except ControllerError as error:
        print(f"{user_traceback(error)}error: {error}", file=sys.stderr)
        return 1

    if flags.riders_csv:
        result.write_riders_csv(flags.riders_csv)
    # A file that goes to the standard output has it to itself.
    is_taken = any(map(is_standard_output, flags.outputs)) and not sys.stdout.isatty()
    with redirect_stdout(sys.stderr if is_taken else sys.stdout):
        _print(flags, result, sweep)
    if flags.report:
        from evaluation.report import write_report  # matplotlib is slow to import

        write_report(flags.report, result, sweep)
    return 0


def _print(flags: Race, result: Comparison, sweep: Sweep | None) -> None:
    if flags.json:
        print(to_json(result.to_dict() | ({"sweep": sweep.to_dict()} if sweep else {}), indent=2))
        return
    console().print(comparison_table(result))
    if sweep and flags.sweep:
        console().print("", sweep_table(sweep))
    if flags.details:
        for name in result.names:
            print(f"\n{name}\n{result.overall(name)}")


def _check_outputs(flags: Race) -> None:
    inputs = [str(flags.building.scenario), flags.building.trace, *flags.controllers]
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
