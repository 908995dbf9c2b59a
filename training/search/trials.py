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
from training.cluster.reservation import placed, version_check
from training.loop.run import Run, start_run
from training.planning.plan import Plan
from training.roles.messages import AnyScore
from training.search.grid import Result, Trial
from training.start.runs import open_new
from utils.errors import CodeError, InputError, RunError
from utils.terminal.console import console

UNFINISHED = "it was interrupted"
_DRIVER = {"CPU": 0.01}  # a trial's own loop mostly waits

Train = Callable[[Run], None]


def run_trials(train: Train, folder: Path, trials: list[Trial], at_once: int) -> list[Result]:
    if trials[0].plan.settings.cluster.local_mode:
        return _one_by_one(train, folder, trials)
    return _on_tune(train, folder, trials, min(at_once, len(trials)))


def _one_by_one(train: Train, folder: Path, trials: list[Trial]) -> list[Result]:
    results: list[Result] = [{"error": UNFINISHED} for _ in trials]
    for number, trial in enumerate(trials):
        console().print(f"trial-{number}, of {len(trials)} trials: {json.dumps(trial.values)}")
        try:
            results[number] = _run(train, trial.plan, folder / f"trial-{number}", lambda _: None)
        except (InputError, RunError) as error:
            if isinstance(error, CodeError):
                console(stderr=True).print(error.traceback)
            results[number] = {"error": str(error).rpartition("\n")[2]}
        except KeyboardInterrupt:
            break
    return results


def _on_tune(train: Train, folder: Path, trials: list[Trial], at_once: int) -> list[Result]:
    every = [trial.plan.settings for trial in trials]
    largest = max(every, key=lambda settings: total(place_workers(settings))["CPU"])
    if cluster_address(largest.cluster) is None:
        trials[0].plan.calibrated()  # compiles the kernel once, for all
    store_bytes = at_once * max(trial.plan.bytes_in_flight for trial in trials)

    with (
        ray_session(largest, store_bytes, at_once) as ray,
        tempfile.TemporaryDirectory() as scratch,
    ):
        from ray import tune

        check_version = version_check(ray)

        def trainable(config: dict[str, int], plans: list[Plan]) -> None:
            check_version()  # of the node that Tune has chosen for this trial's loop
            _report_to_tune(train, plans[config["trial"]], folder / f"trial-{config['trial']}")

        groups = []
        for settings in every:
            placements = place_workers(settings)
            loop = Placement("trial", 0, _DRIVER, placements[-1].bundle + 1)
            # Tune would wait for ever for a missing resource, so each trial is placed once here.
            with placed(ray, [*placements, loop], settings.cluster):
                wanted = [_DRIVER, *bundles(placements)]
                groups.append(tune.PlacementGroupFactory(wanted, settings.cluster.placement))
        os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")  # each run logs itself
        # Plans may hold stored episodes, which are too large to travel inside a function.
        with_plans = tune.with_parameters(trainable, plans=[trial.plan for trial in trials])
        grid: Any = tune.Tuner(
            tune.with_resources(with_plans, lambda config: groups[config["trial"]]),
            param_space={"trial": tune.grid_search(list(range(len(trials))))},
            tune_config=tune.TuneConfig(max_concurrent_trials=at_once),
            run_config=tune.RunConfig(storage_path=scratch, verbose=1),
        ).fit()
        results: list[Result] = [{"error": UNFINISHED} for _ in trials]
        for result in grid:
            if result.error:
                cause = str(result.error).strip().rpartition("\n")[2]
                results[result.config["trial"]] = {"error": cause}
            elif "summary" in (result.metrics or {}):
                results[result.config["trial"]] = json.loads(result.metrics["summary"])
        return results


def _report_to_tune(train: Train, plan: Plan, path: Path) -> None:
    from ray import tune, util

    def report(score: AnyScore) -> None:
        tune.report({"mean_reward": score.mean_reward})

    with redirect_stdout(io.StringIO()):
        summary = _run(train, plan, path, report, util.get_current_placement_group())
    reward = (summary["evaluation"] or {}).get("mean_reward")
    tune.report({"mean_reward": reward, "summary": json.dumps(summary)})


def _run(
    train: Train, plan: Plan, path: Path, on_score: Callable[[AnyScore], None], group: Any = None
) -> Result:
    settings = dataclasses.replace(plan.settings, run_dir=str(path))
    with open_new(dataclasses.replace(plan, settings=settings)) as (calibrated, folder, server):
        with start_run(calibrated, folder, server, group) as run:
            run.on_score = on_score
            train(run)
        return folder.summary()
