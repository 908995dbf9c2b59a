"""The decisions of a simulator that is not ours: checking one, and storing them."""

import copy
import json
import math
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from controllers.episodes.files import CHOICE, EPISODE, StoredEpisodes
from simulator.facts import FactReader, state_from_facts
from simulator.facts.cars import Facts
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import State
from simulator.stepping.view import View
from utils.errors import InputError, check_number, check_whole
from utils.settings.schema import plain
from utils.storage.files import Output, StrPath


def _holds_episodes(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {"about.npy", "choices.npy"} <= set(archive.namelist())
    return False


EPISODES_FILE = Output("file of episodes", _holds_episodes)


def decision_from_facts(scenario: Scenario, facts: Any, action: Any, reward: Any) -> View:
    """Check the facts, the chosen car and any reward, and return the building as a batch of one."""
    return checked_decision(state_from_facts(scenario, facts), action, reward)


def checked_decision(state: State, action: Any, reward: Any) -> View:
    check_whole("action", action, 0, len(state.eligible) - 1)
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
        EPISODES_FILE.check(path)
        self._path, self._scenario, self._name = path, load_scenario(scenario), str(controller)
        self._reader = FactReader(self._scenario)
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
        reader = copy.copy(self._reader)  # a decision that is refused is not counted
        checked_decision(state := reader.state(facts), action, reward)
        check_number("probability", probability, 0, 1)
        if state.time_s < self._time_s:
            raise InputError("time runs backwards: call end_episode before the next one starts")
        self._reader, self._time_s = reader, state.time_s
        whole = {**facts, "recent": reader.recent}
        self._lines += json.dumps(whole, separators=(",", ":"), default=plain).encode() + b"\n"
        self._choices.append((action, probability))
        self._rewards.append(math.nan if reward is None else reward)

    def end_episode(self) -> None:
        if len(self._choices) > self._ends[-1]:
            self._ends.append(len(self._choices))
        self._reader.end_episode()
        self._time_s = 0.0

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
