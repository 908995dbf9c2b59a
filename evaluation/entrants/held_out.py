"""Which of a scenario's riders a policy may be tested on.

A policy's file has marks of the riders that it has met. Where one of format 1 or 2 lacks them, they
are made from the files of its run, whose layout in those formats is fixed.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from controllers.episodes.files import StoredEpisodes, load_episodes
from controllers.episodes.replaying import riders_by_decision, whole_spans
from controllers.parts.seen_riders import Learned, Marks, joined
from controllers.policy_files import Policy, policy_file
from simulator.parts.draws import without_false_calls
from simulator.scenario import Scenario
from simulator.scenario_files import scenario_from_dict
from simulator.traces.trace import JUST_BEFORE_S, SPLIT, Trace
from simulator.traffic import Arrivals
from utils.errors import InputError, located
from utils.settings.seeds import Stream, generator
from utils.storage.archives import read_archive
from utils.storage.files import read_bytes


def first_unseen_seed(learned: Learned, scenarios: Sequence[Scenario], seed: int = 0) -> int:
    """This seed, or else the next whose riders in these scenarios have not been learned from."""
    met = {each for scenario in scenarios for each in seeds_met(learned, scenario)}
    return next(other for other in count(seed) if other not in met)


def first_unseen_s(learned: Learned, scenario: Scenario) -> float | None:
    """The time in a race on a passenger list from which no rider served to train, evaluate or
    choose the policy. None if it has met no rider of a list here, and infinity if none is left."""
    if scenario.trace is None:
        return None
    riders, met = scenario.trace.arrivals, riders_met(learned, scenario.trace)
    if not met:
        return None
    if met == len(riders):
        return math.inf
    return float(riders["arrival_s"][met] - JUST_BEFORE_S) / scenario.demand


def riders_met(learned: Learned, trace: Trace) -> int:
    """How many of the list's riders come no later than the last that was met."""
    return max((marks.count_in(trace.arrivals) for marks in learned), default=0)


def seeds_met(learned: Learned, scenario: Scenario) -> frozenset[int]:
    """The seeds of the races on this scenario whose riders have been learned from. A first episode
    that had no riders left no marks, so its seed counts for any scenario with random riders."""
    return frozenset(
        marks.seed
        for marks in learned
        if marks.seed is not None
        and scenario.trace is None
        and (not marks.checksums or marks.count_in(_first_episode(scenario, marks.seed)))
    )


def from_list(trace: Trace, at_least: int = 0) -> Learned:
    """What a run learns from a passenger list: its parts for training and for evaluation."""
    return (Marks.of(trace.arrivals[: max(at_least, trace.test_start)]),)


def from_episodes(stored: StoredEpisodes) -> Learned:
    """What a run learns from stored episodes."""
    if stored.scenario.trace is not None:
        return from_list(stored.scenario.trace)
    if stored.seed is None or stored.riders is None:
        return ()
    episodes = int(np.bincount(stored.episodes["controller"]).max())
    return (
        replace(Marks.of(without_false_calls(stored.arrivals(0)), stored.seed), episodes=episodes),
    )


def learned_by(policy: Policy, path: Path | None) -> Learned:
    """For a policy whose file has no marks, they are made from its seed and its run's folder.
    `path` is that file, if it has one."""
    if policy.learned:
        return policy.learned
    learned: Learned = ()
    if (seed := policy.stored_seed) is not None and policy.scenario:
        learned = (Marks.of(_first_episode(scenario_from_dict(policy.scenario), seed), seed),)
    if path is None:
        return learned
    folder = path if path.is_dir() else path.parent
    if folder.name.startswith("superseded-"):
        folder = folder.parent
    return joined(learned, _from_run(folder.resolve(), ()))


def inherited_by_run(first: Policy, folder: Path, init_from: str | None) -> Learned:
    """What the `first` policy of the run in this folder had learned from."""
    return first.learned or _from_start(folder.resolve(), init_from, ())


def _from_run(folder: Path, later: tuple[Path, ...]) -> Learned:
    """`later` has the runs that were started from this one, one after another."""
    if folder in later or not (folder / "config.json").is_file():
        return ()
    try:
        config = dict(json.loads(read_bytes(folder / "config.json")))
        is_offline, has_list = config["collecting"].get("offline"), config["trace"]
    except (ValueError, TypeError, KeyError, AttributeError):  # another program's file
        return ()
    learned: Learned = ()
    with located("cannot tell which riders the policy has learned from"):
        if is_offline and (has_list or (folder / "episodes.npz").exists()):
            learned = _from_unmarked_episodes(load_episodes(folder / "episodes.npz"))
        elif has_list:
            learned = from_list(_stored_list(folder / "trace.npz"))
    return joined(learned, _from_start(folder, config.get("init_from"), later))


def _from_unmarked_episodes(stored: StoredEpisodes) -> Learned:
    """Such a run went up to a share of a list's decisions, which under buttons is not that share of
    its riders."""
    if stored.scenario.trace is None:
        return from_episodes(stored)
    spans = whole_spans(stored)
    met = (riders_by_decision(stored, span.episode)[int(SPLIT[1] * span.size)] for span in spans)
    return from_list(stored.scenario.trace, int(max(met, default=0)))


def _from_start(folder: Path, init_from: object, later: tuple[Path, ...]) -> Learned:
    if (start := _start_of(folder, init_from)) is None:
        return ()
    policy = Policy.load(start)
    earlier = () if policy.learned else _from_run(start.parent, (*later, folder))
    return joined(learned_by(policy, None), earlier)


def _start_of(folder: Path, init_from: object) -> Path | None:
    """The file that --init-from named, if it is still there and has the run's first weights."""
    if not isinstance(init_from, str):
        return None
    for base in folder.parents:  # the name was relative to a working folder that was not stored
        path = policy_file(base / init_from)
        try:
            first, found = Policy.load(folder / "first-policy.npz"), Policy.load(path)
        except InputError:
            continue
        if all(np.array_equal(w, found.weights.get(name, ())) for name, w in first.weights.items()):
            return path.resolve()
    return None


def _stored_list(path: Path) -> Trace:
    with located(path):
        about, arrays = read_archive(path, 1, "trace", required="riders")
        return Trace(about["name"], about["floors"], arrays["riders"])


def _first_episode(scenario: Scenario, seed: int) -> Arrivals:
    return without_false_calls(scenario.source.episode(generator(Stream.TEST, seed, 0)))
