"""Riders' times and policies' choices, as plain values.

`tests/fixtures/format-1/behaviour.json` holds this file's output. It must not change, since stored
episodes are replayed and stored policies must choose as they were trained to.
"""

import json
import zlib

import numpy as np

from controllers.agents import DQNPureJax
from controllers.policy_files import PRETRAINED, Policy
from controllers.rl import RLAssigner
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario_files import STANDARD_SCENARIOS, shipped_scenarios

TIMES = ["arrival_s", "pickup_s", "board_s", "dropoff_s", "exit_s"]


def riders(scenario):
    """For each baseline, a checksum of its cars, and each time's mean and its last value."""
    result, recorded = compare(scenario=scenario, episodes=1), {}
    for name, frame in result.riders_dataframe().groupby("controller", sort=False):
        recorded[name] = {
            "cars": zlib.crc32(frame["car"].to_numpy(np.uint8).tobytes()),
            "mean": frame[TIMES].mean().round(8).tolist(),
            "last": frame[TIMES].iloc[-1].round(8).tolist(),
        }
    return recorded


def choices(policy_path, scenario):
    """A policy's cars for 300 riders whom ETD serves, so that no choice affects a later one."""
    policy = Policy.load(policy_path)
    controller = RLAssigner(policy.hparams, DQNPureJax.from_policy(policy))
    evolver = Evolver(EvolverConfig(scenario=scenario, seed=0, race=True))
    steps = [evolver.step() for _ in range(300)]
    return "".join(str(controller.pick(state, rider)) for rider, state, _, _ in steps)


if __name__ == "__main__":
    recorded = {
        "riders": {name: riders(name) for name in shipped_scenarios()},
        "choices": {name: choices(PRETRAINED / f"{name}.npz", name) for name in STANDARD_SCENARIOS},
    }
    print(json.dumps(recorded))
