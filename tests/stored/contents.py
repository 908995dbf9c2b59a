"""What each file in tests/fixtures/format-2 and format-3 holds, as plain values.

`values.json` in each holds this file's output, with 2 or 3 as its argument. The values of a new
fixture may be added to it, but those that it has must not change.
"""

import dataclasses
import json
import sys
import zlib

import numpy as np
import pytest

from controllers.agents import DQNPureJax
from controllers.episodes import load_episodes, read_transitions
from controllers.policy_files import Policy
from evaluation.comparison import compare
from evaluation.studies import load_criteria
from simulator.flags import ScenarioFlags
from simulator.scenario_files import load_scenario
from tests.support.helpers import FORMAT_2, FORMAT_3
from training.run_folder import open_run
from training.storage.checkpoint_files import CheckpointFiles
from training.storage.run_config import parse_config
from utils.settings.flags import flag_values

# The stored episodes whose decisions each policy is asked to value.
POLICIES = {
    "any-building-policy.npz": "list-episodes.npz",
    "buttons-run/policy.npz": "buttons-episodes.npz",
    "duelling-run/policy.npz": "episodes.npz",
    "notebook-run/policy.npz": "episodes.npz",
    "offline-run/policy.npz": "episodes.npz",
    "own-loop-policy.npz": "episodes.npz",
    "own-run/policy.npz": "episodes.npz",
}
EPISODES = ["episodes.npz", "outside-episodes.npz", "buttons-episodes.npz", "list-episodes.npz"]
EPISODES += ["doubtful-episodes.npz"]
RUNS = ["buttons-run", "duelling-run", "mix-run", "offline-run", "own-run"]
RUNS += ["doubtful-run", "list-run", "notebook-run"]


def checksum(arrays):
    """Of the names and the bytes of these arrays."""
    parts = (name.encode() + arrays[name].tobytes() for name in sorted(arrays))
    return zlib.crc32(b"".join(parts))


def scenario(path):
    loaded = load_scenario(path)
    figures = compare(["etd"], loaded, episodes=1).overall("etd")
    kept = {key: getattr(figures, key) for key in ("riders", "mean_cost", "energy_kwh")}
    return dataclasses.asdict(loaded) | {"etd": kept}


def ranges(path):
    (part,) = ScenarioFlags(str(path)).load_for_training().parts
    return dataclasses.asdict(part)


def criteria(path):
    return dataclasses.asdict(load_criteria(path))


def policy(path):
    loaded = Policy.load(path)
    parts = loaded.spec.parts_table()
    return {
        "hparams": dataclasses.asdict(loaded.hparams),
        "parts": {part: str(getattr(loaded.spec, part)) for part in parts},
        "trained_on": sorted(loaded.scenario),
        "stored_seed": loaded.stored_seed,
        "weights": checksum(loaded.weights),
    }


def q_values(name):
    """The last eight values of eligible cars in the first ten decisions of its episodes."""
    loaded = Policy.load(FORMAT_2 / name)
    data = read_transitions(FORMAT_2 / POLICIES[name], loaded, trust_code=True)
    values = DQNPureJax.from_policy(loaded, trust_code=True).q_values(data["observations"][:10])
    return values[data["eligible"][:10]][-8:].tolist()


def episodes(path):
    stored, data = load_episodes(path), read_transitions(path)
    return {
        **{key: getattr(stored, key) for key in ("controllers", "epsilon", "seed")},
        "scenario": [stored.scenario.name, stored.scenario.building.calls],
        "list": stored.scenario.trace and len(stored.scenario.trace),
        "episodes": stored.episodes.tolist(),
        "sums": {name: array.sum(dtype=float) for name, array in data.items()},
    }


def run(path):
    folder = open_run(path)
    header, settings = parse_config(folder.config())
    checkpoint = CheckpointFiles(path, header.run_id).newest().checkpoint
    return {
        "settings": flag_values(settings),
        "timesteps": [line["timesteps"] for line in folder.metrics()],
        "iterations": [folder.summary()["iterations"], checkpoint.about.iteration],
        "trainer": checksum(checkpoint.trainer),
        "shards": [checksum(shard) for shard in checkpoint.shards],
        "policies": {p.name: checksum(Policy.load(p).weights) for p in path.glob("*policy.npz")},
    }


READERS = {
    "office.toml": scenario,
    "buttons.toml": scenario,
    "ranges.toml": ranges,
    "criteria.toml": criteria,
    **dict.fromkeys(POLICIES, policy),
    **dict.fromkeys(EPISODES, episodes),
    **dict.fromkeys(RUNS, run),
}
READERS_3 = {
    "tower.toml": scenario,
    "criteria.toml": criteria,
    **dict.fromkeys(["driver-run/policy.npz", "raw-run/policy.npz"], policy),
    **dict.fromkeys(["tower-episodes.npz", "driver-episodes.npz"], episodes),
    **dict.fromkeys(["driver-run", "raw-run"], run),
}


def plain(value):
    return sorted(value) if isinstance(value, frozenset) else np.asarray(value).tolist()


def values(name, folder=FORMAT_2, readers=READERS):
    return json.loads(json.dumps(readers[name](folder / name), default=plain))


def assert_holds(now, then, place):
    """A table may have gained keys, and a computed number may differ by rounding."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for key in then:
            assert_holds(now[key], then[key], f"{place}: {key}")
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other, place)
    else:
        assert now == (pytest.approx(then, rel=1e-5) if isinstance(then, float) else then), place


if __name__ == "__main__":
    if sys.argv[1] == "3":
        found = {name: values(name, FORMAT_3, READERS_3) for name in READERS_3}
    else:
        found = {name: values(name) for name in READERS}
        found["q_values"] = {name: q_values(name) for name in POLICIES}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items())
    print("{\n" + ",\n".join(lines) + "\n}")
