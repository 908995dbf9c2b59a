"""RLlib's PPO on the PettingZoo environment, with one network for all the cars.

python examples/agents/cars.py [SCENARIO] [ITERATIONS]

It needs the `gym` extra, `ray[rllib]` and `torch`. RLlib discounts by steps and not by seconds, and
steps one building at a time, so it learns far more slowly than `learn.py --control drive`.
"""

import importlib
import sys
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo.utils import BaseWrapper

from evaluation.comparison import compare
from simulator.multi_agent import env
from simulator.scenario_files import load_scenario
from simulator.state import Move
from utils.ray_startup import local_ray

ITERATIONS, HORIZON_S, RATE_UNIT = 10, 600, 50.0
UP, DOWN, SERVE_UP, SERVE_DOWN, STAY = Move
DIRECTION = 5  # the column of a row, from docs/reference/inputs.md

# RLlib's own network reads no mask. So the cars sweep from end to end, and an action is an order of
# preference among the moves: to stop for a call on the way, or to pass it. Each is given for a car
# that goes up, and for one that goes down.
ORDERS = np.array(
    [
        [[SERVE_UP, UP, SERVE_DOWN, DOWN, STAY], [SERVE_DOWN, DOWN, SERVE_UP, UP, STAY]],
        [[UP, SERVE_UP, SERVE_DOWN, DOWN, STAY], [DOWN, SERVE_DOWN, SERVE_UP, UP, STAY]],
    ]
)


def moves_of(actions: Any, rows: Any, masks: Any) -> Any:
    orders = ORDERS[actions, (rows[:, DIRECTION] < 0).astype(int)]
    return orders[np.arange(len(orders)), np.take_along_axis(masks, orders, axis=1).argmax(axis=1)]


class Plain(BaseWrapper):  # type: ignore[misc]
    """An observation is just its row, and a reward is per second. Otherwise a learner that
    discounts by steps would pass every call, since a stop is a long step."""

    def __init__(self, cars: Any) -> None:
        super().__init__(cars)
        self.action_spaces: Any = {agent: Discrete(len(ORDERS)) for agent in cars.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.env.observation_space(agent)["observation"]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        return self.env.observe(agent)["observation"]

    def last(self, observe: bool = True) -> Any:
        seen, reward, terminated, truncated, info = super().last(observe)
        rate = reward / info["elapsed_s"] if info["elapsed_s"] else 0.0
        return seen, rate / RATE_UNIT, terminated, truncated, info

    def step(self, action: Any) -> None:
        if action is not None:
            seen = self.env.observe(self.agent_selection)
            action = moves_of([action], seen["observation"][None], seen["action_mask"][None])[0]
        super().step(action)


class Greedy:
    def __init__(self, module: Any) -> None:
        self.module = module

    def drive_batch(self, batch: Any) -> Any:
        rows, torch = batch.observation(), importlib.import_module("torch")
        outputs = self.module.forward_inference({"obs": torch.from_numpy(rows)})
        return moves_of(outputs["action_dist_inputs"].argmax(1).numpy(), rows, batch.moves)


def for_rllib(config: Any) -> Any:
    from ray.rllib.env import PettingZooEnv

    return PettingZooEnv(Plain(env(config["scenario"], horizon=HORIZON_S)))


def train(scenario: str, iterations: int) -> Greedy:
    with local_ray(cpus=1):
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.tune import register_env

        register_env("cars", for_rllib)
        config: Any = PPOConfig()  # type: ignore[no-untyped-call]
        config.environment("cars", env_config={"scenario": scenario})
        config.multi_agent(policies={"car"}, policy_mapping_fn=lambda *_, **__: "car")
        config.training(gamma=0.95, lambda_=0.8, lr=1e-3, num_epochs=4, minibatch_size=256)
        config.rl_module(model_config={"fcnet_hiddens": [96, 96]})
        algorithm = config.env_runners(num_env_runners=0).debugging(seed=0).build_algo()
        for iteration in range(1, iterations + 1):
            mean = algorithm.train()["env_runners"]["episode_return_mean"]
            print(f"iteration {iteration}: return {mean:.1f}", flush=True)
        return Greedy(algorithm.get_module("car"))


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "crites-barto-buttons"
    trained = train(name, int(sys.argv[2]) if len(sys.argv) > 2 else ITERATIONS)
    buttons = load_scenario(name, calls="buttons")
    print(compare({"collective": "collective", "rllib": lambda: trained}, buttons))
