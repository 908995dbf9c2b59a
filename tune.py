"""A grid or random search over settings, on Ray Tune. Each trial is a whole run of `learn.py`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from learn import train
from training.search.grid import set_up_trials
from training.search.ranking import summarise
from training.search.trials import UNFINISHED, run_trials
from training.settings import Settings
from utils.errors import RunError
from utils.machine.limits import jax_on_the_cpu
from utils.messages.notices import collected
from utils.settings.flags import Flag
from utils.settings.schema import Between, validate
from utils.terminal.command_line import run_command
from utils.terminal.console import console


@dataclass(frozen=True)
class Grid:
    """Train with every combination of the varied settings, and say which was best."""

    vary: Annotated[tuple[str, ...], Flag("NAME=A,B,...", form="repeated")] = ()
    """A setting and its values, such as seed=0,1,2 or network=default,mine.py:Net. With
    --samples, they may be drawn, as in gamma='uniform(0.98,1)' or by loguniform. Repeat it."""
    samples: Annotated[int | None, Between(1, 10_000)] = None
    """Draws of the settings that are drawn. Each is tried with every combination of the others."""
    at_once: Annotated[int, Between(1, 10_000)] = 1
    """Trials that run at the same time."""
    run: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        validate(self, as_flags=True)


def search(flags: Grid) -> int:
    with jax_on_the_cpu(one_thread=True), collected() as notices:
        folder, trials = set_up_trials(flags.run, flags.vary, flags.at_once, flags.samples)
        results = run_trials(train, folder, trials, flags.at_once)
    console().print(summarise(folder, trials, results, notices))
    if {"error": UNFINISHED} in results:  # Tune takes Ctrl-C for itself
        raise KeyboardInterrupt
    if failed := [
        trial for trial, result in zip(trials, results, strict=True) if "error" in result
    ]:
        raise RunError(f"{len(failed)} of {len(trials)} trials failed")
    if flags.run.stop.as_test and not any(result["reward_reached"] for result in results):
        raise RunError(f"no trial reached a reward of {flags.run.stop.stop_reward:g}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(Grid, search, arguments)


if __name__ == "__main__":
    sys.exit(main())
