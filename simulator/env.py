"""Gymnasium environments: a step assigns one rider, or moves one car.

The observation is the row of `FV`, the action a car, and the reward minus the marginal cost. An
episode is truncated at the horizon, and never terminates. Under buttons a step places one call, a
last action leaves it with no car yet, and an episode goes on until its riders are delivered. With
`control="drive"` the action is a move, and the reward minus the cost borne until the next one.
"""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.environments.arguments import (
    KEYS,
    MOST_SEED,
    Info,
    checked_options,
    checked_render_mode,
    gathered,
    race_of,
)
from simulator.environments.buildings import Buildings, EpisodeStatistics
from simulator.environments.tasks import AnyBuildings, buildings_for
from simulator.scenario import Scenario
from simulator.state import State
from simulator.tasks import NAMESPACE, TASKS
from utils.errors import InputError, check_whole, require
from utils.settings.schema import check_keys
from utils.storage.files import StrPath

require("gymnasium", extra="gym")
import gymnasium  # noqa: E402
from gymnasium.error import ResetNeeded  # noqa: E402
from gymnasium.spaces import Box, Discrete  # noqa: E402
from gymnasium.utils import seeding  # noqa: E402
from gymnasium.vector import AutoresetMode, VectorEnv  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402
from gymnasium.wrappers import TimeLimit  # noqa: E402

Observation = NDArray[np.float32]
Mask = NDArray[np.bool_]
_RENDERING = {"render_modes": ["rgb_array"], "render_fps": 4}
_NO_EPISODE = "there is no episode under way: call reset()"


class HoistwayEnv(gymnasium.Env[Observation, np.int64]):
    """The arguments may also come as one dictionary, as RLlib gives them."""

    metadata = _RENDERING

    def __new__(
        cls,
        scenario: Any = None,
        horizon: Any = None,
        render_mode: Any = None,
        *_: Any,
        **more: Any,
    ) -> Any:
        """RLlib's vector entry point adds `num_envs` to it, and expects a vector environment."""
        if cls is HoistwayEnv and isinstance(scenario, Mapping) and "num_envs" in scenario:
            return HoistwayVectorEnv(scenario, None, horizon, render_mode, **more)
        return super().__new__(cls)

    def __init__(
        self,
        scenario: Scenario | StrPath | Mapping[str, Any] | None = None,
        horizon: float | None = None,
        render_mode: str | None = None,
        **more: Any,
    ) -> None:
        given = gathered("scenario", scenario, horizon=horizon, render_mode=render_mode, **more)
        check_keys(given, KEYS)
        self.render_mode = checked_render_mode(given.pop("render_mode", None))
        self.metadata = dict(self.metadata)  # Gymnasium's vector environments write in it
        self._buildings = buildings_for(1, **given)
        self.observation_space = Box(*self._buildings.actions.bounds)
        self.action_space = Discrete(self._buildings.actions.count)
        self._limits: list[Any] = []

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        race = race_of(checked_options(options), seed)
        super().reset(seed=None if seed is None else int(seed))
        if race is None:
            self._buildings.restart(0, self.np_random)
        else:
            self._buildings.restart_race(0, *race)
        self._limits = _time_limits(self)
        return self._buildings.observations()[0], self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        buildings = self._buildings
        if buildings.truncated[0]:
            raise ResetNeeded(_NO_EPISODE)
        rewards, masked = buildings.step(action)
        info = self._info() | {"masked_action": bool(masked[0])}
        info["elapsed_s"] = float(buildings.elapsed_s[0])
        truncated = bool(buildings.truncated[0])
        if truncated or any(t._elapsed_steps + 1 >= t._max_episode_steps for t in self._limits):
            info["statistics"] = buildings.statistics(0)
        return buildings.observations()[0], float(rewards[0]), False, truncated, info

    def state(self) -> State:
        """What a controller would see now."""
        return _started(self._buildings).state(0)

    def action_masks(self) -> Mask:
        return np.asarray(self._buildings.action_masks()[0])

    def render(self) -> Any:
        return _started(self._buildings).frame(0) if self.render_mode else None

    def _info(self) -> Info:
        return {"action_mask": self.action_masks().astype(np.int8)}


class HoistwayVectorEnv(VectorEnv[Any, Any, Any]):
    """All buildings in one call of the kernel. With seed n, building i has the riders of n + i.

    The arguments may also come as one dictionary, as RLlib gives them.
    """

    metadata = _RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int | Mapping[str, Any] = 1,
        scenario: Scenario | StrPath | None = None,
        horizon: float | None = None,
        render_mode: str | None = None,
        **more: Any,
    ) -> None:
        more |= {"scenario": scenario, "horizon": horizon, "render_mode": render_mode}
        given = gathered("num_envs", num_envs, **more)
        check_keys(given, (*KEYS, "num_envs", "autoreset_mode"))
        self.num_envs = given.pop("num_envs", 1)
        check_whole("num_envs", self.num_envs, 1, 100_000)
        self.render_mode = checked_render_mode(given.pop("render_mode", None))
        self.autoreset_mode = _autoreset_mode(given.pop("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._buildings = buildings_for(self.num_envs, **given)
        self._rngs = [np.random.default_rng() for _ in range(self.num_envs)]
        self.single_observation_space = Box(*self._buildings.actions.bounds)
        self.single_action_space = Discrete(self._buildings.actions.count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        options = dict(options or {})
        which, seeds = self._reset_mask(options.pop("reset_mask", None)), self._seeds(seed)
        options, chosen = checked_options(options), np.flatnonzero(which).tolist()
        races = [race_of(options, seeds[building]) for building in chosen]
        if "episode" in options and np.ndim(seed) == 0:  # consecutive episodes of one race
            races = [(seed, options["episode"] + building) for building in chosen]
        if which[0]:
            super().reset(seed=seeds[0])
        for building, race in zip(chosen, races, strict=True):
            if seeds[building] is not None:
                self._rngs[building], _ = seeding.np_random(seeds[building])
            if race is None:
                self._buildings.restart(building, self._rngs[building])
            else:
                self._buildings.restart_race(building, *race)
        return self._buildings.observations(), _held_by(which, action_mask=self._masks())

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        buildings, everyone = _started(self._buildings), np.ones(self.num_envs, bool)
        ended = buildings.truncated
        if self.autoreset_mode == AutoresetMode.DISABLED and ended.any():
            raise ResetNeeded(f"building {ended.argmax()} has ended: call reset() with reset_mask")
        rewards, masked = buildings.step(actions)
        self._restart(ended)
        truncated = buildings.truncated
        stepped: Info = {"masked_action": masked, "elapsed_s": buildings.elapsed_s}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and truncated.any():
            info = self._finish(truncated, stepped) | _held_by(~truncated, **stepped)
        else:
            info = self._statistics(truncated) | _held_by(~ended, **stepped)
        info |= _held_by(everyone, action_mask=self._masks())
        return buildings.observations(), rewards, ~everyone, truncated, info

    def state(self, building: int) -> State:
        """What a controller would see now in this building."""
        check_whole("building", building, 0, self.num_envs - 1)
        return _started(self._buildings).state(building)

    def action_masks(self) -> Mask:
        return self._buildings.action_masks()

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return tuple(map(_started(self._buildings).frame, range(self.num_envs)))

    def _masks(self) -> NDArray[np.int8]:
        return self.action_masks().astype(np.int8)

    def _restart(self, which: Mask) -> None:
        for building in np.flatnonzero(which).tolist():
            self._buildings.restart(building, self._rngs[building])

    def _finish(self, which: Mask, stepped: Info) -> Info:
        """Start these buildings' next episodes at once, and return what their last steps gave."""
        rows, final_obs = self._buildings.observations(), np.full(self.num_envs, None)
        for building in np.flatnonzero(which):
            final_obs[building] = rows[building]
        last = _held_by(which, action_mask=self._masks(), **stepped)
        info = _held_by(which, final_obs=final_obs, final_info=last | self._statistics(which))
        self._restart(which)
        return info

    def _statistics(self, which: Mask) -> Info:
        if not which.any():
            return {}
        each: list[EpisodeStatistics | None] = [
            self._buildings.statistics(building) if ends else None
            for building, ends in enumerate(which)
        ]
        return _held_by(which, statistics=np.array(each, dtype=object))

    def _seeds(self, seed: Any) -> list[Any]:
        if seed is None:
            return [None] * self.num_envs
        if np.ndim(seed) == 0:
            check_whole("the seed", seed, 0, MOST_SEED)
            return [int(seed) + building for building in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise InputError(f"there are {len(seed)} seeds for {self.num_envs} buildings")
        for each in seed:
            check_whole("each seed", 0 if each is None else each, 0, MOST_SEED)
        return [None if each is None else int(each) for each in seed]

    def _reset_mask(self, given: Any) -> Mask:
        mask = np.ones(self.num_envs, bool) if given is None else np.asarray(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise InputError(
                f"reset_mask must have True or False for each of the {self.num_envs} buildings, "
                f"and at least one True, not {mask.tolist()}"
            )
        return mask


def _autoreset_mode(mode: Any) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        modes = ", ".join(each.value for each in AutoresetMode)
        raise InputError(f"autoreset_mode must be one of {modes}, not {mode!r}") from None


def _started(buildings: Buildings | AnyBuildings) -> Buildings | AnyBuildings:
    if not buildings.started.all():
        raise ResetNeeded(_NO_EPISODE)
    return buildings


def _held_by(which: Mask, **info: Any) -> Info:
    """Gymnasium's way of saying which environments a key holds for."""
    return info | {f"_{key}": which.copy() for key in info}


def _time_limits(env: HoistwayEnv) -> list[Any]:
    """The `TimeLimit` wrappers that are now resetting this environment, or that are stepping a
    wrapper which resets it, such as `Autoreset`.

    `gymnasium.make` keeps `max_episode_steps` for such a wrapper, and tells the environment
    nothing. But the environment must know its last step, to give the statistics with it.
    """
    wrappers, frame = [], inspect.currentframe()
    while frame is not None:
        if frame.f_code in (TimeLimit.reset.__code__, TimeLimit.step.__code__):
            wrappers.append(frame.f_locals["self"])
        frame = frame.f_back
    return [wrapper for wrapper in wrappers if wrapper.unwrapped is env]


def _register(name: str, **arguments: Any) -> None:
    one, many = "simulator.env:HoistwayEnv", "simulator.env:HoistwayVectorEnv"
    gymnasium.register(name, entry_point=one, vector_entry_point=many, kwargs=arguments)


_register("Hoistway-v0")
for _task in TASKS:
    _register(f"{NAMESPACE}/{_task}", task=_task)
