"""Which resources each worker needs, and which of them share a bundle of Ray's."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from training.settings import Settings
from utils.errors import InputError, check_number

Amounts = dict[str, float]
_CPU_SHARES = (1, 0.5, 0.25, 0.125, 0.0625, 0.01)
_BUSY_ROLES = ("simulator", "trainer")  # more of these are of use only with more CPUs


@dataclass(frozen=True)
class Placement:
    """The resources of one worker."""

    role: str
    number: int
    resources: Amounts
    bundle: int  # workers of one bundle share a node
    count: int = 1  # of workers in its role

    @property
    def name(self) -> str:
        is_numbered = self.count > 1 or self.role in ("simulator", "aggregator")
        return f"{self.role} {self.number}" if is_numbered else self.role


def place_workers(
    settings: Settings,
    free: Mapping[str, float] | None = None,
    nodes: Sequence[Amounts] = (),
    may_grow: bool = True,
) -> list[Placement]:
    """The resources and the bundle of each worker.

    A worker for which no CPU was asked gets one, or a share of one if the cluster has too few
    `free`. But several simulators or learners keep a whole one each if the cluster `may_grow`,
    since it adds nodes only for what is asked of it.

    Each learner has a bundle of its own. The aggregators join those in turn, and central inference
    joins the first.
    """
    collecting, free = settings.collecting, free or {}
    central = collecting.inference == "central"
    # In one process, one learner makes the same updates from whole batches.
    learners = 1 if settings.cluster.local_mode else settings.cluster.learners
    counts = {
        "trainer": learners,
        "inference": 1 if central else 0,
        "aggregator": collecting.aggregators,
        "replay": collecting.replay_shards,
        "evaluator": 1,
        "simulator": collecting.simulators,
        "reader": 0 if collecting.offline is None else 1,
    }
    asked = {role: _asked(settings, role) for role in counts}
    whole = [role for role in _BUSY_ROLES if may_grow and counts[role] > 1]
    own_cpus = {role: asked[role].get("CPU", 1 if role in whole else 0) for role in counts}
    cpus = free.get("CPU", 0) - sum(counts[role] * own_cpus[role] for role in counts)
    sharing = sum(count for role, count in counts.items() if not own_cpus[role])
    share = next((share for share in _CPU_SHARES if share * sharing <= cpus), 1)
    if "GPU" not in asked["trainer"] and _gpus_for(asked["trainer"], free, nodes) >= learners:
        asked["trainer"]["GPU"] = 1
    if central and (gpus := asked["trainer"].get("GPU")):
        asked["inference"]["GPU"] = min(1, gpus) / 2

    placements: list[Placement] = []
    further_bundles = itertools.count(learners)
    for role, count in counts.items():
        beside_learner = role in ("trainer", "inference") or (
            role == "aggregator" and not asked[role]
        )
        for number in range(count):
            bundle = number % learners if beside_learner else next(further_bundles)
            resources = {"CPU": own_cpus[role] or share, **asked[role]}
            placements.append(Placement(role, number, resources, bundle, count))
    placements[0].resources.update(asked["inference"])  # the two share the first learner's GPU
    return placements


def _gpus_for(asked: Amounts, free: Mapping[str, float], nodes: Sequence[Amounts]) -> float:
    """How many GPUs are free on the nodes that have everything else that a learner asks for."""
    fitting = sum(node.get("GPU", 0) for node in nodes or [dict(free)] if _holds(node, asked))
    return min(free.get("GPU", 0), fitting)


def _holds(node: Amounts, amounts: Amounts) -> bool:
    return all(node.get(name, 0) >= amount for name, amount in amounts.items())


def bundles(placements: Sequence[Placement]) -> list[Amounts]:
    count = placements[-1].bundle + 1
    return [
        total([placement for placement in placements if placement.bundle == index])
        for index in range(count)
    ]


def total(placements: Sequence[Placement]) -> Amounts:
    amounts: Amounts = {}
    for placement in placements:
        amounts |= {name: amounts.get(name, 0) + n for name, n in placement.resources.items() if n}
    return amounts


def lacking_nodes(placements: Sequence[Placement], nodes: Sequence[Amounts]) -> str:
    """What none of these nodes could hold even if it were idle. It is empty if there is nothing."""
    reasons = []
    for index, bundle in enumerate(bundles(placements)):
        if not any(_holds(node, bundle) for node in nodes):
            role = next(placement.role for placement in placements if placement.bundle == index)
            reasons.append(f"no node has {describe(bundle)} for the {role}")
    return "; ".join(dict.fromkeys(reasons))


def shortage(
    placements: Sequence[Placement], nodes: Sequence[Amounts], free: Mapping[str, float]
) -> str:
    """Why these workers cannot be placed."""
    if reasons := lacking_nodes(placements, nodes):
        return reasons
    wanted = total(placements)
    there = {name: free.get(name, 0) for name in wanted}
    why = f"the run needs {describe(wanted)}, and what is free ({describe(there)}) cannot hold it"
    several = {p.role: None for p in placements if p.role in _BUSY_ROLES and p.count > 1}
    if several and wanted["CPU"] > there["CPU"]:
        flags = " and ".join(f"--{role}-resources" for role in several)
        return f"{why}: to share CPUs, give {flags} a part of one, such as CPU=0.25"
    return why


def describe(amounts: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={amount:g}" for name, amount in amounts.items())


def _asked(settings: Settings, role: str) -> Amounts:
    """The resources that a role's flag asks for. Not every role has such a flag."""
    text = getattr(settings.cluster, f"{role}_resources", "")
    flag = f"--{role}-resources"
    amounts = {}
    for part in filter(None, text.split(",")):
        name, _, amount = (word.strip() for word in part.partition("="))
        try:
            number = float(amount)
        except ValueError:
            raise InputError(f"{flag} must look like CPU=2,GPU=1, not {text!r}") from None
        check_number(f"{name} in {flag}", number, 0 if name.upper() == "GPU" else 0.001, 1e15)
        if not name or (number > 1 and number % 1):
            raise InputError(f"{flag}: {part!r} needs a name, and above 1 a whole amount")
        amounts[name.upper() if name.upper() in ("CPU", "GPU") else name] = number
    return amounts
