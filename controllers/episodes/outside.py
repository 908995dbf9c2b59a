"""The decisions of a simulator that is not ours: checking one, and storing them."""

import json
import math
from typing import Any

import numpy as np

from controllers.episodes.files import CHOICE, EPISODE, StoredEpisodes
from simulator.batch import Batch
from simulator.car_facts import Facts
from simulator.facts import RecentTraffic, check_facts_apply, state_from_facts
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.errors import InputError, check_number, check_whole
from utils.files import StrPath, check_writable
from utils.schema import plain


def decision_from_facts(scenario: Scenario, facts: Any, action: Any, reward: Any) -> Batch:
    """Check the facts, the chosen car and any reward, and return the building as a batch of one."""
    state = state_from_facts(scenario, facts)
    check_whole("action", action, 0, scenario.num_cars - 1)
    if not state.eligible[action]:
        raise InputError(f"the action is car {action}, which cannot make the trip")
    if reward is not None:
        check_number("reward", reward, -1e12, 1e12)
    return state.as_batch(state.rider)


class Recorder:
    """Call `add` for each decision, and `end_episode` after the last. The file is written at the
    end of the `with` block, even after an error, or by `close`."""

    def __init__(
        self, path: StrPath, scenario: Scenario | StrPath, controller: str = "outside"
    ) -> None:
        check_writable(path)
        self._path, self._scenario, self._name = path, load_scenario(scenario), str(controller)
        check_facts_apply(self._scenario.building)
        self._lines = bytearray()
        self._rewards: list[float] = []
        self._choices: list[tuple[int, float]] = []
        self._ends = [0]  # how many choices there were at the end of each episode
        self._time_s: float
        self.end_episode()

    def add(
        self, facts: Facts, action: int, probability: float = 1.0, reward: float | None = None
    ) -> None:
        """Without a `reward`, the choice earns what it would in Hoistway's model."""
        batch = decision_from_facts(self._scenario, facts, action, reward)
        check_number("probability", probability, 0, 1)
        if (time_s := float(batch.time_s[0])) < self._time_s:
            raise InputError("time runs backwards: call end_episode before the next one starts")
        self._time_s, lowest = time_s, self._scenario.building.lowest_floor
        recent = self._recent.add(time_s, batch.origin[0] + lowest, batch.destination[0] + lowest)
        whole = {**facts, "recent": recent} if facts.get("recent") is None else facts
        self._lines += json.dumps(whole, separators=(",", ":"), default=plain).encode() + b"\n"
        self._choices.append((action, probability))
        self._rewards.append(math.nan if reward is None else reward)

    def end_episode(self) -> None:
        if len(self._choices) > self._ends[-1]:
            self._ends.append(len(self._choices))
        self._recent, self._time_s = RecentTraffic(self._scenario.building), 0.0

    def close(self) -> None:
        """With no decision to store, no file is written."""
        self.end_episode()
        if not self._choices:
            return
        StoredEpisodes(
            self._scenario,
            [self._name],
            np.array([(0, count, count) for count in np.diff(self._ends)], EPISODE),
            np.array(self._choices, CHOICE),
            facts=np.frombuffer(bytes(self._lines), np.uint8),
            rewards=np.array(self._rewards, float),
        ).save(self._path)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
