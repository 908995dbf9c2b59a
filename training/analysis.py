"""Many runs' metrics as one table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evaluation.entrants.runs import matching_runs
from training.run_folder import RunFolder, open_run
from utils.errors import require
from utils.storage.files import StrPath

_LEFT_OUT = ("roles", "format_version")

Runs = StrPath | RunFolder | Iterable[StrPath | RunFolder]


def open_runs(runs: Runs) -> list[RunFolder]:
    """Open the runs of a pattern such as "runs/twins-*", or of a list of folders."""
    if isinstance(runs, RunFolder):
        return [runs]
    if isinstance(runs, Iterable) and not isinstance(runs, str):
        return [folder for each in runs for folder in open_runs(each)]
    return [open_run(path) for path in matching_runs(str(Path(runs)))]


def load_runs(runs: Runs | Mapping[str, Runs]) -> Any:
    """A DataFrame with a row per run and iteration. A mapping gives names to sets of runs.

    The columns are `group`, `run`, `scenario` and `seed`, and then the metrics, with names such as
    `evaluation.gain_over_etd`. The counters of the roles are left out.
    """
    pandas = require("pandas", extra="notebooks")
    named = runs.items() if isinstance(runs, Mapping) else [(None, runs)]
    rows = []
    for name, members in named:
        for folder in open_runs(members):
            config = folder.config()
            about = {
                "group": name,
                "run": str(folder.path),
                "scenario": config["scenario_name"],
                "seed": config["learner"]["seed"],
            }
            for line in folder.metrics():
                figures = {key: value for key, value in line.items() if key not in _LEFT_OUT}
                rows.append(about | figures)
    return pandas.json_normalize(rows)
