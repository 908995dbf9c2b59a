"""The PettingZoo environment: each car is an agent, and they take turns as they have to decide.

The cars are one team, so each gets every reward. docs/reference/environments.md has the rules.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.environments.arguments import (
    KEYS,
    Info,
    checked_options,
    checked_render_mode,
    gathered,
    race_of,
)
from simulator.environments.buildings import Buildings
from simulator.environments.tasks import buildings_for
from simulator.kernel.decision import Control
from simulator.kernel.rows import truth
from simulator.scenario import Scenario
from utils.errors import InputError, require
from utils.settings.schema import check_keys
from utils.storage.files import StrPath

require("pettingzoo", extra="gym")
from gymnasium.spaces import Box, Dict, Discrete  # noqa: E402
from gymnasium.utils import seeding  # noqa: E402
from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils import OrderEnforcingWrapper  # noqa: E402

Observation = dict[str, NDArray[Any]]


def env(scenario: Scenario | StrPath | Mapping[str, Any] | None = None, **more: Any) -> Any:
    """It takes the arguments of the Gymnasium environments. Every hall has buttons."""
    return OrderEnforcingWrapper(CarsEnv(**gathered("scenario", scenario, **more)))


class CarsEnv(AECEnv):  # type: ignore[misc]
    metadata = {  # noqa: RUF012
        "name": "hoistway_cars_v0",
        "render_modes": ["rgb_array"],
        "render_fps": 4,
        "is_parallelizable": False,
    }

    def __init__(self, **given: Any) -> None:
        super().__init__()
        check_keys(given, KEYS)
        if given.pop("control", "drive") != "drive":
            raise InputError('the agents are cars, so control can only be "drive"')
        self.render_mode = checked_render_mode(given.pop("render_mode", None))
        if "task" not in given:
            given = {
                "scenario": "crites-barto-buttons",
                "calls": "buttons",
                "control": "drive",
            } | given
        buildings = buildings_for(1, **given)
        if not isinstance(buildings, Buildings) or buildings.actions.control != Control.DRIVE:
            raise InputError("the agents are cars, so the task must be one that drives them")
        self._buildings, self._rng = buildings, seeding.np_random()[0]
        actions, installation = self._buildings.actions, self._buildings.batch.installation
        self.possible_agents = [f"car_{car}" for car in range(installation.num_cars)]
        self.observation_spaces = {
            agent: Dict(
                observation=Box(*actions.bounds), action_mask=Box(0, 1, (actions.count,), np.int8)
            )
            for agent in self.possible_agents
        }
        self.action_spaces: Info = {
            agent: Discrete(actions.count) for agent in self.possible_agents
        }
        self.state_space = Box(-truth.MOST, truth.MOST, (truth.size(installation.building.floors),))

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Info | None = None) -> None:
        race = race_of(checked_options(options), seed)
        if seed is not None:
            self._rng, _ = seeding.np_random(int(seed))
        if race is None:
            self._buildings.restart(0, self._rng)
        else:
            self._buildings.restart_race(0, *race)
        self.agents, self._skip_agent_selection = list(self.possible_agents), None
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: Info = {
            agent: {"elapsed_s": 0.0, "masked_action": False} for agent in self.agents
        }
        self._pass_the_turn()

    def step(self, action: Any) -> None:
        mover, buildings = self.agent_selection, self._buildings
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        rewards, masked = buildings.step(action)
        self._cumulative_rewards[mover] = 0.0
        self.infos[mover] = {"elapsed_s": 0.0, "masked_action": bool(masked[0])}
        self.rewards = dict.fromkeys(self.agents, float(rewards[0]))
        self._accumulate_rewards()
        last = {"statistics": buildings.statistics(0)} if buildings.truncated[0] else {}
        for agent, info in self.infos.items():
            elapsed_s = info["elapsed_s"] + float(buildings.elapsed_s[0])
            self.infos[agent] = info | {"elapsed_s": elapsed_s} | last
        self.truncations = dict.fromkeys(self.agents, bool(last))
        self._pass_the_turn()

    def observe(self, agent: str) -> Observation:
        """Only the car that is to move has moves, also while the others take their last steps."""
        buildings, car = self._buildings, self.possible_agents.index(agent)
        row = buildings.batch.seen_by(np.array([car]))[0]
        mask = buildings.action_masks()[0] & (car == buildings.batch.car[0])
        return {
            "observation": row.clip(*buildings.actions.bounds),
            "action_mask": mask.astype("i1"),
        }

    def state(self) -> NDArray[np.float32]:
        """For a critic. It has the real queues, which no controller can see."""
        return np.asarray(self._buildings.batch.truth()[0])

    def render(self) -> Any:
        return self._buildings.frame(0) if self.render_mode else None

    def close(self) -> None:
        """It holds nothing that has to be closed."""

    def _pass_the_turn(self) -> None:
        self.agent_selection = self.possible_agents[self._buildings.batch.car[0]]
