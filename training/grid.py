"""The trials of a grid search: planning them, and ranking their results."""

import dataclasses
import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from evaluation.tables import Table
from simulator.variants import combinations
from training.plan import Plan, load_source
from training.run_folder import FORMAT_VERSION, claim_folder
from training.settings import Settings
from utils.errors import InputError, located, require, suggest
from utils.files import write_json
from utils.flags import flag_values, parse_flags, with_flags
from utils.schema import flag_name

# These say where the whole search runs.
_FIXED = ("run_dir", "resume", "listen", "local_mode", "address")
_USUAL = flag_values(Settings())
_DEFAULT = object()  # stands for the word `default`, which leaves a flag out

Result = dict[str, Any]  # a run's summary, or its `error`


class Trial(NamedTuple):
    values: dict[str, Any]
    plan: Plan


def plan_trials(settings: Settings, vary: Sequence[str], at_once: int) -> tuple[Path, list[Trial]]:
    """Plan a run for each combination of the varied values, and then claim the search's folder."""
    if settings.resume or settings.collecting.listen:
        raise InputError("a grid search cannot go with --resume or --listen")
    if not settings.cluster.local_mode:
        require("pyarrow", extra="tune")
    elif at_once > 1:
        raise InputError("--local-mode runs one trial at a time: leave out --at-once")
    grid = dict(map(_values, vary))
    if not grid or len(grid) < len(vary):
        raise InputError(
            "give --vary NAME=A,B once for each setting, such as --vary gamma=0.98,0.99"
        )
    trials, sources = [], {}
    every = combinations(grid)
    for values in every:
        left_out = {name: _USUAL[name] for name, value in values.items() if value is _DEFAULT}
        given = (settings.flags_given | grid.keys()) - left_out.keys()
        varied = with_flags(dataclasses.replace(settings, flags_given=given), values | left_out)
        if (key := (varied.building, varied.collecting.offline)) not in sources:
            sources[key] = load_source(varied)  # each file is read once
        plan = Plan.new(varied, sources[key])
        plan.check_machine(runs=min(at_once, len(every)))
        used = flag_values(plan.settings)  # some defaults depend on the agent
        trials.append(Trial(values | {name: used[name] for name in left_out}, plan))
    name = f"{trials[0].plan.whole.name}-sweep"
    return claim_folder(settings.run_dir, name, "sweep.json").resolve(), trials


def summarise(folder: Path, trials: list[Trial], results: list[Result]) -> Table:
    """Write `sweep.json`, and return a table of the trials.

    They are ranked by their last evaluations, averaged over seeds, so the test riders stay unseen.
    """
    scores: dict[str, list[dict[str, float]]] = {}  # by the varied values, as JSON; one per seed
    notes = []
    for number, (trial, result) in enumerate(zip(trials, results, strict=True)):
        values = {name: value for name, value in trial.values.items() if name != "seed"}
        if result.get("evaluation"):
            scores.setdefault(json.dumps(values), []).append(result["evaluation"])
        else:
            notes.append(f"trial-{number} has no score: {result.get('error')}")
    # Rewards of different buildings, or of different kinds, cannot be compared.
    etds = {round(score["etd_mean_reward"], 6) for own in scores.values() for score in own}
    figure = "mean_reward" if len(etds) == 1 else "gain_over_etd"
    ranked = sorted(scores, key=lambda key: -fmean(score[figure] for score in scores[key]))
    entries = [{"values": t.values, **result} for t, result in zip(trials, results, strict=True)]
    best = json.loads(ranked[0]) if ranked else None
    write_json(
        folder / "sweep.json", {"format_version": FORMAT_VERSION, "best": best, "trials": entries}
    )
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
    if ranked:
        notes.append(f"Best: {_flags(ranked[0])}")
    header = ["settings", "seeds", "mean reward", "ahead of ETD (%)"]
    return Table(f"The trials in {folder}", header, rows, notes)


def _values(text: str) -> tuple[str, list[Any]]:
    """The setting and the values that one --vary names."""
    name, _, words = text.partition("=")
    name = name.strip("-").replace("-", "_")
    if name not in _USUAL or name in _FIXED:
        known = [each for each in _USUAL if each not in _FIXED]
        raise InputError(f"--vary: {name!r} cannot be varied; {suggest(name, known)}")
    with located(f"--vary {text}"):
        return name, [_value(name, word.strip(), _USUAL[name]) for word in words.split(",")]


def _value(name: str, word: str, usual: Any) -> Any:
    """Read a word as the setting's own flag would read it."""
    if word == "default":
        return _DEFAULT
    if isinstance(usual, bool):
        if word.lower() not in ("true", "false"):
            raise InputError(f"must be true or false, not {word!r}")
        return word.lower() == "true"
    with suppress(ValueError):  # a number keeps the form in which it was typed
        if isinstance(usual, int | float) and isinstance(number := json.loads(word), int | float):
            return number
    flag = flag_name(name)
    words = [flag, *word.split()] if name == "nn_sizes" else [f"{flag}={word}"]
    return flag_values(parse_flags(Settings, words))[name]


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
