"""What follows when stored policies race: which files they are, and which riders may count."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from controllers.catalogue.names import stored_policy
from controllers.catalogue.policies import shown
from controllers.parts.seen_riders import Learned
from controllers.policy_files import Policy
from evaluation.entrants.held_out import first_unseen_s, first_unseen_seed, learned_by
from simulator.mixes.mix import training_from_dict
from simulator.scenario import Scenario
from utils.errors import InputError
from utils.messages.notices import notify, remark

# A run works these out from its own riders, so they differ between the seeds of one agent.
_BY_SEED = ("seed", "reward_scale", "reward_centre")


class Stored(NamedTuple):
    name: str  # of its entrant
    path: Path
    policy: Policy
    learned: Learned


def stored_entrants(entrants: Mapping[str, Any], scenario: Scenario) -> list[Stored]:
    """Those of the entrants, and of their runs, that are stored policies."""
    stored = []
    for name, entrant in entrants.items():
        runs = entrant.values() if isinstance(entrant, Mapping) else [entrant]
        paths = (path for run in runs if (path := stored_policy(run, scenario)))
        policies = ((path, Policy.load(path)) for path in paths)
        own = [Stored(name, path, policy, learned_by(policy, path)) for path, policy in policies]
        for other in own[1:]:
            _check_one_agent(own[0], other)
        stored += own
    return stored


def files_of(entrants: Mapping[str, Any], stored: Sequence[Stored]) -> dict[str, str | list[str]]:
    """By entrant. Several runs have a list."""
    files: dict[str, str | list[str]] = {}
    for name, entrant in entrants.items():
        if own := [shown(each.path) for each in stored if each.name == name]:
            files[name] = own if isinstance(entrant, Mapping) else own[0]
    return files


def unlearned_seed(stored: Sequence[Stored], scenarios: Sequence[Scenario], seed: int) -> int:
    """This seed, or else the next whose riders no policy has learned from."""
    free = first_unseen_seed(sum((each.learned for each in stored), ()), scenarios, seed)
    if free != seed:
        name = next(s.name for s in stored if first_unseen_seed(s.learned, scenarios, seed) != seed)
        notify(
            f"{name} has learned from the riders of seed {seed}, so every controller "
            f"meets those of seed {free}"
        )
    return free


def held_out_from_s(stored: Sequence[Stored], scenario: Scenario) -> float | None:
    """The time from which no policy has met the list's riders. None if none has met any."""
    if scenario.trace is None:
        return None
    times_s = ((first_unseen_s(each.learned, scenario), each.name) for each in stored)
    from_s, name = max(((s, name) for s, name in times_s if s is not None), default=(None, ""))
    if from_s is None:
        return None
    if math.isinf(from_s):
        raise InputError(
            f"{name} has learned from all of {scenario.trace.name}, so no rider is left to test it "
            "on: race it on another list"
        )
    notify(
        f"{name} has learned from {scenario.trace.name} up to {scenario.clock.text(from_s)}, so "
        "only the later calls count, for every controller"
    )
    return from_s


def _check_one_agent(first: Stored, other: Stored) -> None:
    """The interval of several runs covers the luck of training, so they must be of one agent."""
    if difference := next(_differences(first.policy, other.policy), None):
        raise InputError(
            f"the runs of {first.name} would be averaged as seeds of one agent, but "
            f"{shown(first.path)} and {shown(other.path)} differ in {difference}: "
            "give each agent a name and a pattern of its own"
        )
    if _trained_on(first.policy) != _trained_on(other.policy):
        remark(f"the runs of {first.name} were trained on different scenarios")


def _trained_on(policy: Policy) -> object:
    """Parsed, so that a key that is left out equals one at its default."""
    try:
        return training_from_dict(policy.scenario or {})
    except InputError:  # a program may have stored its own notes there
        return policy.scenario


def _differences(one: Policy, other: Policy) -> Iterator[str]:
    for part in one.spec.parts_table():
        ours, theirs = (getattr(policy.spec, part) for policy in (one, other))
        if str(ours) != str(theirs):
            yield f"their {part}: {ours} and {theirs}"
        elif getattr(ours, "digest", None) != getattr(theirs, "digest", None):
            yield f"the code of their {part}, {ours}"
    for field in dataclasses.fields(one.hparams):
        ours, theirs = (getattr(policy.hparams, field.name) for policy in (one, other))
        if field.name not in _BY_SEED and ours != theirs:
            yield f"{field.name}: {ours} and {theirs}"
