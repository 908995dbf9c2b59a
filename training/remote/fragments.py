"""Fragments of episodes from the wire, checked and turned into features."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.episodes.outside import checked_decision
from controllers.observations import Observer
from simulator.facts import FactReader
from simulator.scenario import Scenario
from utils.errors import InputError, check_whole, located

MAX_STEPS = 4096  # in one message
_MAX_COUNT = 2**62


class Step(NamedTuple):
    time_s: float
    fv: NDArray[np.float16]
    action: int
    reward: float


class Fragment(NamedTuple):
    client_id: str
    sequence: int
    ends_episode: bool
    steps: list[Step]
    version: int | None = None  # of the weights that chose the actions
    reader: FactReader | None = None  # with the count of recent traffic after its last step


class Place(NamedTuple):
    """Where a client is: its last fragment, and what is kept of an episode that goes on."""

    sequence: int = -1
    reader: FactReader | None = None
    tail: Sequence[Step] = ()  # the steps whose returns are not complete yet


def read_client_id(value: object) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= 100):
        raise InputError("client_id must be a text of 1 to 100 characters")
    return value


def read_fragments(
    scenario: Scenario, observer: Observer, episodes: Any, stored: Mapping[str, Place]
) -> list[Fragment]:
    """Nothing in `stored` is changed, since the message may yet be refused."""
    if not isinstance(episodes, list) or not all(_is_fragment(each) for each in episodes):
        raise InputError("`episodes` must be a list of maps, each with a list of `steps`")
    if sum(len(fragment["steps"]) for fragment in episodes) > MAX_STEPS:
        raise InputError(f"a message may hold at most {MAX_STEPS} steps")
    fragments: list[Fragment] = []
    places: dict[str, Place] = {}
    for each in episodes:
        client = read_client_id(each.get("client_id"))
        place = places.get(client, stored.get(client, Place()))
        fragments.append(fragment := _fragment(scenario, observer, each, place))
        if fragment.sequence > place.sequence:
            places[client] = Place(fragment.sequence, fragment.reader)
    return fragments


def _is_fragment(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("steps"), list)


def _fragment(scenario: Scenario, observer: Observer, fragment: Any, place: Place) -> Fragment:
    sequence, ends, version = map(fragment.get, ("sequence", "ends_episode", "version"))
    check_whole("sequence", sequence, 0, _MAX_COUNT)
    if version is not None:
        check_whole("version", version, 0, _MAX_COUNT)
    if not isinstance(ends, bool):
        raise InputError("ends_episode must be true or false")
    earlier = place.reader if sequence == place.sequence + 1 else None
    reader = copy.copy(earlier) if earlier else FactReader(scenario)
    steps: list[Step] = []
    for index, step in enumerate(fragment["steps"]):
        with located(f"fragment {sequence}, step {index}"):
            steps.append(_step(reader, observer, step))
            if index and steps[-1].time_s < steps[-2].time_s:
                raise InputError("time runs backwards")
    return Fragment(fragment["client_id"], sequence, ends, steps, version, None if ends else reader)


def _step(reader: FactReader, observer: Observer, step: Any) -> Step:
    if not isinstance(step, dict) or not step.keys() <= {"facts", "action", "reward"}:
        raise InputError("a step must be a map of facts, action and perhaps reward")
    action, reward = step.get("action", -1), step.get("reward")
    batch = checked_decision(reader.state(step.get("facts", {})), action, reward)
    fv = observer.rows(batch)[0].astype(np.float16)
    reward = observer.rewards(batch)[0, action] if reward is None else reward
    return Step(float(batch.time_s[0]), fv, action, reward / observer.unit(batch))
