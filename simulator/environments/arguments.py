"""The arguments of the environments, and the options of their `reset`."""

from collections.abc import Mapping
from typing import Any

from utils.errors import InputError, check_whole
from utils.messages.notices import notify
from utils.settings.seeds import MAX_SEED

Info = dict[str, Any]
MOST_SEED = 2**128  # a longer one could spell out a stream of `utils.settings.seeds`
KEYS = (
    "scenario",
    "horizon",
    "render_mode",
    "max_episode_steps",
    "trace",
    "columns",
    "date_order",
    "counts",
    "demand",
    "calls",
    "behaviour",
    "control",
    "task",
)


def gathered(name: str, first: Any, **others: Any) -> Info:
    """`first` is the argument of that name, or a dictionary of any arguments."""
    given = {key: value for key, value in others.items() if value is not None or key not in KEYS}
    for key, value in (first if isinstance(first, Mapping) else {name: first}).items():
        if key in given:
            raise InputError(f"{key} is given both in the dictionary and beside it")
        if value is not None or key != name:
            given[key] = value
    return given


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, "rgb_array"):
        raise InputError(f"render_mode must be 'rgb_array' or None, not {mode!r}")
    return mode


def checked_options(options: Info | None) -> Info:
    """Those of `reset`. Gymnasium's wrappers may pass on options of their own."""
    given = {key: value for key, value in (options or {}).items() if value is not None}
    for key in given.keys() - {"episode", "race_seed"}:
        if key in KEYS:
            raise InputError(f"reset cannot change the {key}: give it when the environment is made")
        notify(f"reset has no option {key!r}")
    return given


def race_of(options: Info, seed: Any) -> tuple[int, int] | None:
    """The seed and the episode of the comparison that a building's reset asks for, if any."""
    if seed is not None and not options.keys() & {"episode", "race_seed"}:
        check_whole("the seed", seed, 0, MOST_SEED)
    if "episode" in options and "race_seed" in options:
        raise InputError("give episode or race_seed, not both: the seed of reset is the other")
    for key in options.keys() & {"episode", "race_seed"}:
        check_whole(key, options[key], 0, MAX_SEED)
        check_whole(f"with {key}, the seed", seed, 0, MAX_SEED)
        return options.get("race_seed", seed), options.get("episode", seed)
    return None
