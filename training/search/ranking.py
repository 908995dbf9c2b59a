"""The results of a grid search: which settings did best, as far as that was measured.

A setting is ranked only if the final weights of all its seeds were evaluated. None is called best
if the first two tie, if only one of several could be ranked, or after `--offline` under buttons.
"""

import json
import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from evaluation.results.tables import Table
from simulator.kernel.decision import Decision
from simulator.mixes.mix import Mix
from training.run_folder import FORMAT_VERSION
from training.search.grid import Result, Trial
from utils.machine.version import version
from utils.settings.schema import flag_name
from utils.storage.files import write_json

Scores = dict[str, list[dict[str, float]]]  # by the varied values, as JSON; one for each seed


def summarise(
    folder: Path, trials: list[Trial], results: list[Result], notices: Sequence[str] = ()
) -> Table:
    """Write `sweep.json`, and return a table of the trials.

    They are ranked by their last evaluations, averaged over seeds, so the test riders stay unseen.
    """
    scores, notes = _scores(trials, results)
    # Rewards of different buildings, or of different kinds, cannot be compared.
    etds = {round(score["etd_mean_reward"], 6) for own in scores.values() for score in own}
    figure = "mean_reward" if len(etds) == 1 else "gain_over_etd"
    means = {key: fmean(score[figure] for score in own) for key, own in scores.items()}
    ranked = sorted(means, key=lambda key: -means[key])
    doubt = _why_none_is_best(trials, [means[key] for key in ranked])
    if doubt:
        notes.append(f"No setting is called best, since {doubt}.")
    elif any(trial.setup.offline for trial in trials):
        notes.append("The scores are fitted-Q estimates: race the policies that come close.")
    of_trials = (notice for result in results for notice in result.get("notices", ()))
    document = {
        "format_version": FORMAT_VERSION,
        "hoistway_version": version(),
        "best": None if doubt else json.loads(ranked[0]),
        "notices": list(dict.fromkeys([*notices, *of_trials, *notes])),
        "trials": [{"values": t.values, **each} for t, each in zip(trials, results, strict=True)],
    }
    write_json(folder / "sweep.json", document)
    rows = [
        [
            _flags(key),
            str(len(scores[key])),
            _with_spread([score["mean_reward"] for score in scores[key]]),
            _with_spread([100 * score["gain_over_etd"] for score in scores[key]]),
        ]
        for key in ranked
    ]
    if any(len(own) > 1 for own in scores.values()):
        notes.append("± is the standard deviation between seeds.")
    if not doubt:
        notes.append(f"Best: {_flags(ranked[0])}")
    header = ["settings", "seeds", "mean reward", "ahead of ETD (%)"]
    return Table(f"The trials in {folder}", header, rows, notes)


def _scores(trials: list[Trial], results: list[Result]) -> tuple[Scores, list[str]]:
    """The settings whose every seed has a score, and notes on the others. A mean of the seeds that
    did not fail would flatter a setting."""
    scores: Scores = {}
    notes, incomplete = [], set()
    for number, (trial, result) in enumerate(zip(trials, results, strict=True)):
        key = _setting(trial)
        if cause := _why_unscored(result):
            notes.append(f"trial-{number} has no score: {cause}")
            incomplete.add(key)
        else:
            scores.setdefault(key, []).append(result["evaluation"])
    notes += [
        f"{_flags(key)} is not ranked: a seed has no score" for key in scores if key in incomplete
    ]
    return {key: own for key, own in scores.items() if key not in incomplete}, notes


def _setting(trial: Trial) -> str:
    return json.dumps({name: value for name, value in trial.values.items() if name != "seed"})


def _why_unscored(result: Result) -> str | None:
    score: dict[str, Any] = result.get("evaluation") or {}
    if "error" in result:
        return str(result["error"])
    if not score or score["version"] != result["iterations"]:
        return "its final weights were not evaluated"
    figures = (score[name] for name in ("mean_reward", "etd_mean_reward", "gain_over_etd"))
    if not all(figure is not None and math.isfinite(figure) for figure in figures):
        return "its evaluation is not a number"
    return None


def _why_none_is_best(trials: list[Trial], means: list[float]) -> str | None:
    """`means` has the best first."""
    if not means:
        return "none has a score"
    if len(means) == 1 and len(set(map(_setting, trials))) > 1:
        return "only one has a score"
    if len(means) > 1 and means[0] == means[1]:
        return "the first two have the same score"
    if any(
        trial.setup.offline and Decision.CALL in Mix.of(trial.setup.whole).decisions
        for trial in trials
    ):
        return "a fitted-Q estimate cannot rank policies under buttons"
    return None


def _with_spread(values: list[float]) -> str:
    spread = f" ± {stdev(values):.2f}" if len(values) > 1 else ""
    return f"{fmean(values):.2f}{spread}"


def _flags(key: str) -> str:
    """The flags that would give `learn.py` these values, which are in JSON."""
    words = []
    for name, value in json.loads(key).items():
        if value is True:
            words.append(flag_name(name))
        elif value is not False and value is not None:
            words += [flag_name(name), *map(str, value if isinstance(value, list) else [value])]
    return shlex.join(words) or "(the defaults)"
