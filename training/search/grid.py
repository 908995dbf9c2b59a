"""The trials of a grid search: one run for each combination of the varied values."""

import dataclasses
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.studies.variants import combinations
from simulator.flags import ScenarioFlags
from simulator.mixes.mix import training_to_dict
from training.run_folder import claim_folder
from training.search.sampling import Drawn, draw, parse_drawn
from training.settings import Settings
from training.setup.checks import PLACING, check_machine, refuse_unused
from training.setup.run_setup import RunSetup, load_source
from utils.errors import InputError, located, require, suggest
from utils.settings.flags import flag_values, parse_flags, with_flags
from utils.settings.schema import flag_name

# These say where the whole search runs.
_FIXED = ("run_dir", "resume", "listen", "local_mode", "address")
# These say how a run is scored, saved or allowed. They change nothing that it learns.
_OF_NO_EFFECT = (
    "eval_episodes",
    "eval_every_iterations",
    "eval_riders",
    "test_episodes",
    "baselines",
    "warmup",
    "checkpoint_every_s",
    "as_test",
    "trust_code",
)
_USUAL = flag_values(Settings())
_DEFAULT = object()  # stands for the word `default`, which leaves a flag out

Varied = dict[str, list[Any] | Drawn]  # by the setting
Result = dict[str, Any]  # a run's summary, or its `error`


class Trial(NamedTuple):
    values: dict[str, Any]
    setup: RunSetup


def set_up_trials(
    settings: Settings, vary: Sequence[str], at_once: int, samples: int | None = None
) -> tuple[Path, list[Trial]]:
    """Set up a run for each combination of the varied values, then claim the search's folder."""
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
    _check_varied(settings, grid)
    trials, sources = [], {}
    every = _combinations(grid, samples, settings.learner.seed)
    for values in every:
        left_out = {name: _USUAL[name] for name, value in values.items() if value is _DEFAULT}
        given = (settings.flags_given | grid.keys()) - left_out.keys()
        varied = with_flags(dataclasses.replace(settings, flags_given=given), values | left_out)
        if (
            key := (varied.building, varied.collecting.offline, varied.learner.task)
        ) not in sources:
            sources[key] = load_source(varied)  # each file is read once
        setup = RunSetup.new(varied, sources[key])
        check_machine(setup, runs=min(at_once, len(every)))
        used = flag_values(setup.settings)  # some defaults depend on the agent
        trials.append(Trial(values | {name: used[name] for name in left_out}, setup))
    refuse_unused([*settings.chosen(), *grid], [trial.setup for trial in trials])
    _check_distinct(trials)
    name = f"{trials[0].setup.whole.name}-sweep"
    return claim_folder(settings.run_dir, name, "sweep.json").resolve(), trials


def _combinations(grid: Varied, samples: int | None, seed: int) -> list[dict[str, Any]]:
    drawn = {name: values for name, values in grid.items() if isinstance(values, Drawn)}
    if bool(drawn) != (samples is not None):
        raise InputError(
            "a random search needs both --samples N and a setting to draw, such as "
            "--vary 'learning_rate=loguniform(0.001,0.01)'"
        )
    listed = combinations({name: values for name, values in grid.items() if name not in drawn})
    return [sample | values for sample in draw(drawn, samples or 1, seed) for values in listed]


def _check_varied(settings: Settings, grid: Varied) -> None:
    given = settings.given()
    is_timed = settings.stop.stop_seconds is not None or "stop_seconds" in grid
    for name in grid:
        if name in given:
            raise InputError(f"{flag_name(name)} is given and varied too: leave out one of them")
        if name in _OF_NO_EFFECT or (name in PLACING and not is_timed):
            raise InputError(f"--vary: {name} has no effect on what a trial learns")


def _check_distinct(trials: list[Trial]) -> None:
    """Two trials that are one run would pass for two seeds, or for two settings."""
    seen: dict[str, Trial] = {}
    for trial in trials:
        setup, trace = trial.setup, trial.setup.whole.trace
        # The scenario and the agent show what their flags came to.
        flags = flag_values(dataclasses.replace(setup.settings, building=ScenarioFlags()))
        flags |= dataclasses.asdict(setup.hparams) | {"parts": setup.agent.parts_table()}
        flags |= {"scenario": training_to_dict(setup.whole), "trace": trace and trace.digest}
        key = json.dumps(flags | {"evolvers": setup.sets_of_twins}, default=str)
        other = seen.setdefault(key, trial)
        if other is not trial:
            names = [name for name, value in trial.values.items() if value != other.values[name]]
            if not names:
                raise InputError("--vary has one value twice, so two trials would be the same run")
            both = " and ".join(f"{each.values[names[0]]}" for each in (other, trial))
            raise InputError(f"--vary: {names[0]} has no effect here: {both} give the same run")


def _values(text: str) -> tuple[str, list[Any] | Drawn]:
    """The setting and the values that one --vary names."""
    name, _, words = text.partition("=")
    name = name.strip("-").replace("-", "_")
    if name not in _USUAL or name in _FIXED:
        known = [each for each in _USUAL if each not in _FIXED]
        raise InputError(f"--vary: {name!r} cannot be varied; {suggest(name, known)}")
    with located(f"--vary {text}"):
        read = partial(_value, name, usual=_USUAL[name])
        return name, parse_drawn(words, read) or [read(word.strip()) for word in words.split(",")]


def _value(name: str, word: str, usual: Any) -> Any:
    """Read a word as the setting's own flag would read it."""
    if word == "default":
        return _DEFAULT
    if isinstance(usual, bool):
        if word.lower() not in ("true", "false"):
            raise InputError(f"must be true or false, not {word!r}")
        return word.lower() == "true"
    flag = flag_name(name)
    words = [flag, *word.split()] if name == "nn_sizes" else [f"{flag}={word}"]
    return flag_values(parse_flags(Settings, words))[name]
