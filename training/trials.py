"""The trials of a grid search: planning them, running them under Ray Tune, and ranking them."""

import dataclasses
import io
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from evaluation.tables import Table
from training.cluster.backends import placed, ray_session
from training.cluster.placement import Placement, bundles, place_workers
from training.loop.run import Run, start_run
from training.opening import open_new
from training.plan import Plan
from training.run_folder import FORMAT_VERSION, claim_folder
from training.settings import Settings
from utils.errors import InputError, require, suggest
from utils.files import write_json
from utils.hyper_params import HyperParams

UNFINISHED = "it was interrupted"
_FIXED = ("nn_sizes", "num_elevators", "num_floors", "training_iterations")
_DRIVER = {"CPU": 0.01}  # a trial's own loop mostly waits

Result = dict[str, Any]


class Trial(NamedTuple):
    values: dict[str, Any]
    plan: Plan


def plan_trials(settings: Settings, vary: Sequence[str], at_once: int) -> tuple[Path, list[Trial]]:
    require("pyarrow", extra="tune")
    if settings.resume or settings.collecting.listen or settings.cluster.local_mode:
        raise InputError("a grid search cannot go with --resume, --listen or --local-mode")
    grid, scenario = dict(map(_values, vary)), settings.building.load()
    if not grid or len(grid) < len(vary):
        raise InputError(
            "give --vary NAME=A,B once for each setting, such as --vary gamma=0.98,0.99"
        )
    trials = []
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        learner = dataclasses.replace(settings.learner, **values)
        trials.append(
            Trial(values, Plan.new(dataclasses.replace(settings, learner=learner), scenario))
        )
    trials[0].plan.check_machine(runs=min(at_once, len(trials)))
    return claim_folder(settings.run_dir, f"{scenario.name}-sweep", "sweep.json").resolve(), trials


def run_trials(
    train: Callable[[Run], None], folder: Path, trials: list[Trial], at_once: int
) -> list[Result]:
    """Each result is a run's summary, or has its `error`."""
    settings, at_once = trials[0].plan.settings, min(at_once, len(trials))
    if settings.cluster.address is None:
        trials[0].plan.calibrated()  # compiles the kernel once, for all
    store_bytes = at_once * max(trial.plan.bytes_in_flight for trial in trials)

    def trainable(config: dict[str, int]) -> None:
        _run_trial(train, trials[config["trial"]].plan, folder / f"trial-{config['trial']}")

    with (
        ray_session(settings, store_bytes, at_once) as ray,
        tempfile.TemporaryDirectory() as scratch,
    ):
        from ray import tune

        placements = place_workers(settings)
        loop = Placement("trial", 0, _DRIVER, placements[-1].bundle + 1)
        with placed(
            ray, [*placements, loop], settings.cluster
        ):  # Tune would wait for ever for what is missing
            pass
        os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")  # each run logs itself
        group = tune.PlacementGroupFactory(
            [_DRIVER, *bundles(placements)], settings.cluster.placement
        )
        grid: Any = tune.Tuner(
            tune.with_resources(trainable, group),
            param_space={"trial": tune.grid_search(list(range(len(trials))))},
            tune_config=tune.TuneConfig(max_concurrent_trials=at_once),
            run_config=tune.RunConfig(storage_path=scratch, verbose=1),
        ).fit()
        results: list[Result] = [{"error": UNFINISHED} for _ in trials]
        for result in grid:
            if result.error or "summary" in (result.metrics or {}):
                cause = str(result.error).strip().rpartition("\n")[2]
                outcome = (
                    {"error": cause} if result.error else json.loads(result.metrics["summary"])
                )
                results[result.config["trial"]] = outcome
        return results


def summarise(folder: Path, trials: list[Trial], results: list[Result]) -> Table:
    """Ranked by the last evaluations, averaged over seeds. The test riders stay unseen."""
    rewards: dict[str, list[float]] = {}
    notes = []
    for number, (trial, result) in enumerate(zip(trials, results, strict=True)):
        values = {name: value for name, value in trial.values.items() if name != "seed"}
        if result.get("evaluation"):
            rewards.setdefault(json.dumps(values), []).append(result["evaluation"]["mean_reward"])
        else:
            notes.append(f"trial-{number} has no score: {result.get('error')}")
    ranked = sorted(rewards, key=lambda key: -fmean(rewards[key]))
    entries = [{"values": t.values, **result} for t, result in zip(trials, results, strict=True)]
    best = json.loads(ranked[0]) if ranked else None
    write_json(
        folder / "sweep.json", {"format_version": FORMAT_VERSION, "best": best, "trials": entries}
    )
    rows = [[_flags(key), str(len(rewards[key])), f"{fmean(rewards[key]):.2f}"] for key in ranked]
    notes += [f"Best: {row[0]}" for row in rows[:1]]
    return Table(f"The trials in {folder}", ["settings", "seeds", "mean reward"], rows, notes)


def _run_trial(train: Callable[[Run], None], plan: Plan, path: Path) -> None:
    from ray import tune

    settings = dataclasses.replace(plan.settings, run_dir=str(path))
    with (
        open_new(dataclasses.replace(plan, settings=settings)) as opened,
        redirect_stdout(io.StringIO()),
    ):
        with start_run(*opened) as run:
            run.on_score = lambda score: tune.report({"mean_reward": score.mean_reward})
            train(run)
        summary = opened[1].summary()
    reward = (summary["evaluation"] or {}).get("mean_reward")
    tune.report({"mean_reward": reward, "summary": json.dumps(summary)})


def _values(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    name = name.strip("-").replace("-", "_")
    known = [field.name for field in dataclasses.fields(HyperParams) if field.name not in _FIXED]
    if name not in known:
        raise InputError(f"--vary: {name!r} cannot be varied; {suggest(name, known)}")
    try:
        return name, [json.loads(value.lower()) for value in values.split(",")]
    except ValueError:
        raise InputError(
            f"--vary {text}: values must be numbers such as 0.5, true or false"
        ) from None


def _flags(key: str) -> str:
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in json.loads(key).items()
        if value is not False
    ]
    return " ".join(words) or "(the defaults)"
