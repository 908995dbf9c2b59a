"""Running the trials of a grid search: under Ray Tune, or one after another in this process."""

import dataclasses
import io
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from training.cluster.backends import cluster_address, ray_session
from training.cluster.placement import Placement, bundles, place_workers, total
from training.cluster.reservation import last_line, placed, version_check
from training.loop.run import Run, start_run
from training.search.grid import Result, Trial
from training.setup.run_setup import RunSetup
from training.start.runs import open_new
from utils.errors import CodeError, InputError, RunError
from utils.terminal.console import console

UNFINISHED = "it was interrupted"
_LOOP = {"CPU": 0.01}  # a trial's own loop mostly waits

Train = Callable[[Run], None]


def run_trials(train: Train, folder: Path, trials: list[Trial], at_once: int) -> list[Result]:
    if trials[0].setup.settings.cluster.local_mode:
        return _one_by_one(train, folder, trials)
    return _on_tune(train, folder, trials, min(at_once, len(trials)))


def _one_by_one(train: Train, folder: Path, trials: list[Trial]) -> list[Result]:
    results: list[Result] = [{"error": UNFINISHED} for _ in trials]
    for number, trial in enumerate(trials):
        console().print(f"trial-{number}, of {len(trials)} trials: {json.dumps(trial.values)}")
        try:
            results[number] = _run(train, trial.setup, folder / f"trial-{number}")
        except (InputError, RunError) as error:
            if isinstance(error, CodeError):
                console(stderr=True).print(error.traceback)
            results[number] = {"error": last_line(error)}
        except KeyboardInterrupt:
            break
    return results


def _on_tune(train: Train, folder: Path, trials: list[Trial], at_once: int) -> list[Result]:
    every = [trial.setup.settings for trial in trials]
    largest = max(every, key=lambda settings: total(place_workers(settings))["CPU"])
    if cluster_address(largest.cluster) is None:
        trials[0].setup.calibrated()  # compiles the kernel once, for all
    store_bytes = at_once * max(trial.setup.bytes_in_flight for trial in trials)

    with (
        ray_session(largest, store_bytes, at_once) as ray,
        tempfile.TemporaryDirectory() as scratch,
    ):
        from ray import tune

        check_version = version_check(ray)

        def trainable(config: dict[str, int], setups: list[RunSetup]) -> None:
            check_version()  # of the node that Tune has chosen for this trial's loop
            number = config["trial"]
            with redirect_stdout(io.StringIO()):
                summary = _run(train, setups[number], folder / f"trial-{number}", in_trial=True)
            reward = (summary["evaluation"] or {}).get("mean_reward")
            tune.report({"mean_reward": reward, "summary": json.dumps(summary)})

        factories = []
        for settings in every:
            placements = place_workers(settings)
            loop = Placement("trial", 0, _LOOP, placements[-1].bundle + 1)
            # Tune would wait for ever for a missing resource, so each trial is placed once here.
            with placed(ray, [*placements, loop], settings.cluster):
                wanted = [_LOOP, *bundles(placements)]
                factories.append(tune.PlacementGroupFactory(wanted, settings.cluster.placement))
        os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")  # each run logs itself
        # Setups may hold stored episodes, which are too large to travel inside a function.
        with_setups = tune.with_parameters(trainable, setups=[trial.setup for trial in trials])
        grid: Any = tune.Tuner(
            tune.with_resources(with_setups, lambda config: factories[config["trial"]]),
            param_space={"trial": tune.grid_search(list(range(len(trials))))},
            tune_config=tune.TuneConfig(max_concurrent_trials=at_once),
            run_config=tune.RunConfig(storage_path=scratch, verbose=1),
        ).fit()
        results: list[Result] = [{"error": UNFINISHED} for _ in trials]
        for result in grid:
            if result.error:
                results[result.config["trial"]] = {"error": last_line(result.error)}
            elif "summary" in (result.metrics or {}):
                results[result.config["trial"]] = json.loads(result.metrics["summary"])
        return results


def _run(train: Train, setup: RunSetup, path: Path, in_trial: bool = False) -> Result:
    """`in_trial` says that Tune runs it, and so wants to hear of each score."""
    setup.settings = dataclasses.replace(setup.settings, run_dir=str(path))
    with open_new(setup) as (calibrated, folder, server):
        with start_run(calibrated, folder, server, in_trial) as run:
            if in_trial:
                from ray import tune

                run.on_score = lambda score: tune.report({"mean_reward": score.mean_reward})
            train(run)
        return folder.summary()
