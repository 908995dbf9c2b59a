"""Gymnasium environments: a step assigns one rider.

The observation is the row of `FV`, the action a car, and the reward minus the marginal cost. An
episode is truncated at the horizon, and never terminates. Under buttons a step places one call,
and an episode goes on until the riders from before the horizon are delivered.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.batch import ChoiceError
from simulator.building import MAX_DURATION_S
from simulator.button_batch import ButtonBatch, new_batch
from simulator.episode import Episode
from simulator.installation import install
from simulator.kernel.features import LARGEST, layout
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import State
from simulator.statistics import Statistics, measure
from simulator.traffic import ARRIVAL, Arrivals
from utils.errors import InputError, InputWarning, check_number, check_whole, require
from utils.files import StrPath
from utils.schema import check_keys
from utils.seeds import MAX_SEED, Stream, generator

require("gymnasium", extra="gym")
import gymnasium  # noqa: E402
from gymnasium.vector import AutoresetMode, VectorEnv  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402

Observation = NDArray[np.float32]
Info = dict[str, Any]
_RENDERING = {"render_modes": ["rgb_array"], "render_fps": 4}
_KEYS = (
    "scenario",
    "horizon",
    "render_mode",
    "max_episode_steps",
    "trace",
    "columns",
    "date_order",
    "demand",
    "calls",
)
_DRAWS = 1000  # for an episode with a rider in it


class _Buildings:
    """What the two environments share: a batch whose episodes start and end separately."""

    def __init__(
        self,
        count: int,
        scenario: Scenario | StrPath = "lobby",
        horizon: float | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **traffic: Any,
    ) -> None:
        check_keys(traffic, _KEYS)
        if max_episode_steps is not None:
            check_whole("max_episode_steps", max_episode_steps, 1, 10**15)
        if horizon is not None:
            check_number("horizon", horizon, 0.001, MAX_DURATION_S)
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
        self._scenario, self._horizon = load_scenario(scenario, **traffic), horizon
        self._most_steps, self.render_mode = max_episode_steps, render_mode
        self.batch = new_batch(install(self._scenario), [np.empty(0, ARRIVAL)] * count)
        size = layout(self._scenario.building.floors, self._scenario.num_cars).size
        self.observation_space = gymnasium.spaces.Box(-LARGEST, LARGEST, (size,))
        self.action_space: Any = gymnasium.spaces.Discrete(self._scenario.num_cars)

    def restart(self, building: int, rng: np.random.Generator) -> None:
        self.batch.restart(building, self._arrivals(rng))

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Returns the rewards, and in which buildings the action was a car that is not eligible.

        Not every library reads masks, so such a rider goes to the costliest eligible car. That way
        a mistake never pays.
        """
        cars, batch = np.asarray(actions), self.batch
        masked = np.zeros(len(batch), dtype=bool)
        if isinstance(batch, ButtonBatch) and cars.dtype.kind == "i" and (cars < 0).any():
            raise ChoiceError(f"the agent chose car {cars.min()}, but every call needs a car here")
        if cars.shape == masked.shape and cars.dtype.kind in "iu" and not batch.eligible.all():
            masked = ((cars[:, None] == np.arange(self.action_space.n)) & ~batch.eligible).any(1)
            worst = np.where(batch.eligible, batch.offers()["marginal_cost"], -np.inf).argmax(1)
            cars = np.where(masked, worst, cars)
        return batch.step(cars, "the agent"), masked

    @property
    def truncated(self) -> NDArray[np.bool_]:
        if isinstance(self.batch, ButtonBatch):
            steps = self.batch.halls.boards["decisions"]
            return np.asarray(~self.batch.active | (steps >= (self._most_steps or np.inf)))
        groups = self.batch.world.groups
        return np.asarray(groups["next_rider"] >= groups["riders"] - 1)

    @property
    def all_started(self) -> bool:
        return bool(self.batch.world.groups["riders"].all())

    def statistics(self, building: int) -> Statistics:
        return measure(Episode.of(self.batch, building))

    def state(self, building: int) -> State:
        if isinstance(self.batch, ButtonBatch) and not self.batch.active[building]:
            return State.at_rest(self.batch, building)
        return State.of(self.batch, building)

    def frame(self, building: int) -> NDArray[np.uint8]:
        from simulator.drawing import draw_frame  # matplotlib is slow to import

        return draw_frame(self.state(building))

    def _arrivals(self, rng: np.random.Generator) -> Arrivals:
        """An episode. Destination calls need one rider beyond it, for the last observation."""
        source = self._scenario.source
        for _ in range(_DRAWS):
            if len(arrivals := source.episode(rng, self._horizon)):
                if self._scenario.building.has_buttons:
                    return arrivals
                beyond = source.window(rng, 1)
                beyond["arrival_s"] += self._horizon or source.duration_s
                riders = np.concatenate([arrivals, beyond])
                return riders[: self._most_steps + 1] if self._most_steps else riders
        raise InputError("no rider arrives before the horizon")


def _episode_of(options: Info | None, seed: Any) -> int | None:
    """Check the options of `reset`, and return the episode of a comparison that they ask for."""
    options = options or {}
    for key in options.keys() - {"episode", "reset_mask"}:
        if key in _KEYS:
            raise InputError(f"reset cannot change the {key}: give it when the environment is made")
        warnings.warn(f"reset has no option {key!r}", InputWarning, stacklevel=3)
    if (episode := options.get("episode")) is not None:
        check_whole("the episode", episode, 0, MAX_SEED)
        check_whole("with an episode, the seed", seed, 0, MAX_SEED)
    return episode


class HoistwayEnv(gymnasium.Env[Observation, np.int64]):
    """The arguments may also come as one dictionary, as RLlib gives them."""

    metadata = _RENDERING

    def __init__(
        self,
        scenario: Scenario | StrPath | Mapping[str, Any] = "lobby",
        horizon: float | None = None,
        render_mode: str | None = None,
        **more: Any,
    ) -> None:
        given = {"horizon": horizon, "render_mode": render_mode, **more}
        given |= scenario if isinstance(scenario, Mapping) else {"scenario": scenario}
        self._buildings = _Buildings(1, **given)
        self.observation_space = self._buildings.observation_space
        self.action_space = self._buildings.action_space
        self.render_mode = self._buildings.render_mode

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        episode = _episode_of(options, seed)
        super().reset(seed=seed)
        rng = self.np_random if episode is None else generator(Stream.TEST, seed, episode)
        self._buildings.restart(0, rng)
        return self._buildings.batch.features()[0], self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        buildings = self._buildings
        if buildings.truncated[0]:
            raise gymnasium.error.ResetNeeded("there is no episode under way: call reset()")
        rewards, masked = buildings.step(np.ravel(action))
        info = self._info() | {"masked_action": bool(masked[0])}
        if truncated := bool(buildings.truncated[0]):
            info["statistics"] = buildings.statistics(0)
        return buildings.batch.features()[0], float(rewards[0]), False, truncated, info

    def state(self) -> State:
        """What a controller would see now."""
        return self._buildings.state(0)

    def action_masks(self) -> NDArray[np.bool_]:
        return np.asarray(self._buildings.batch.eligible[0])

    def render(self) -> Any:
        return self._buildings.frame(0) if self.render_mode else None

    def _info(self) -> Info:
        return {"action_mask": self.action_masks().astype(np.int8)}


class HoistwayVectorEnv(VectorEnv[Any, Any, Any]):
    """All buildings in one call of the kernel. With seed n, building i has the riders of n + i."""

    metadata = _RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Scenario | StrPath = "lobby",
        horizon: float | None = None,
        render_mode: str | None = None,
        **more: Any,
    ) -> None:
        check_whole("num_envs", num_envs, 1, 100_000)
        self._buildings = _Buildings(num_envs, scenario, horizon, render_mode, **more)
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self._buildings.observation_space
        self.single_action_space = self._buildings.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        episode = _episode_of(options, seed)
        if seed is not None:
            first: Any = seed if np.isscalar(seed) else seed[0]
            super().reset(seed=None if first is None else int(first))
            seeds = seed + np.arange(self.num_envs) if np.isscalar(seed) else seed  # type: ignore[operator]
            pairs = zip(seeds, self._rngs, strict=True)
            self._rngs = [rng if s is None else np.random.default_rng(s) for s, rng in pairs]
        which = (options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool))
        if episode is None:
            self._restart(which)
        else:
            for building in np.flatnonzero(which).tolist():
                self._buildings.restart(building, generator(Stream.TEST, seed, episode + building))
        return self._buildings.batch.features(), self._info()

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        buildings = self._buildings
        if not buildings.all_started:
            raise gymnasium.error.ResetNeeded("there is no episode under way: call reset()")
        ended = buildings.truncated
        rewards, masked = buildings.step(actions)
        rewards[ended], masked[ended] = 0, False
        self._restart(ended)
        never = np.zeros(self.num_envs, dtype=bool)
        info, truncated = self._info(masked_action=masked), buildings.truncated
        if truncated.any():
            statistics = [
                buildings.statistics(b) if ends else None for b, ends in enumerate(truncated)
            ]
            info |= {
                "statistics": np.array(statistics, dtype=object),
                "_statistics": truncated.copy(),
            }
        return buildings.batch.features(), rewards, never, truncated, info

    def state(self, building: int) -> State:
        """What a controller would see now in this building."""
        check_whole("building", building, 0, self.num_envs - 1)
        return self._buildings.state(building)

    def action_masks(self) -> NDArray[np.bool_]:
        return self._buildings.batch.eligible

    def render(self) -> Any:
        return tuple(map(self._buildings.frame, range(self.num_envs))) if self.render_mode else None

    def _restart(self, which: NDArray[np.bool_]) -> None:
        for building in np.flatnonzero(which).tolist():
            self._buildings.restart(building, self._rngs[building])

    def _info(self, **more: Any) -> Info:
        info = {"action_mask": self.action_masks().astype(np.int8), **more}
        # Gymnasium's way of saying which environments a key holds for.
        return info | {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}


gymnasium.register(
    "Hoistway-v0",
    entry_point="simulator.env:HoistwayEnv",
    vector_entry_point="simulator.env:HoistwayVectorEnv",
)
