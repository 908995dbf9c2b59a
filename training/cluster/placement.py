"""Which resources each worker needs, and how they are grouped into a placement group's bundles."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from training.settings import Settings
from utils.errors import InputError, check_number

Amounts = dict[str, float]
_CPU_SHARES = (1, 0.5, 0.25, 0.125, 0.0625, 0.01)


@dataclass(frozen=True)
class Placement:
    """The resources of one worker."""

    role: str
    number: int
    resources: Amounts
    bundle: int  # workers of one bundle share a node

    @property
    def name(self) -> str:
        return (
            f"{self.role} {self.number}" if self.role in ("simulator", "aggregator") else self.role
        )


def place_workers(settings: Settings, free: Mapping[str, float] | None = None) -> list[Placement]:
    """Where no CPU is asked for, a worker gets one, or a share if a cluster has too few `free`."""
    collecting, free = settings.collecting, free or {}
    central = collecting.inference == "central"
    counts = {"trainer": 1, "inference": int(central), "aggregator": collecting.aggregators}
    counts |= {"replay": 1, "evaluator": 1, "simulator": collecting.simulators}
    asked = {role: _asked(settings, role) for role in counts}
    cpus = free.get("CPU", 0) - sum(counts[role] * asked[role].get("CPU", 0) for role in counts)
    sharing = sum(count for role, count in counts.items() if "CPU" not in asked[role])
    share = next((share for share in _CPU_SHARES if share * sharing <= cpus), 1)
    if not asked["trainer"] and free.get("GPU", 0) >= 1:
        asked["trainer"]["GPU"] = 1
    if central and (gpus := asked["trainer"].get("GPU")):
        asked["trainer"]["GPU"] = asked["inference"]["GPU"] = min(1, gpus) / 2

    placements: list[Placement] = []
    for role, count in counts.items():
        beside_trainer = role in ("trainer", "inference") or (
            role == "aggregator" and not asked[role]
        )
        for number in range(count):
            bundle = 0 if beside_trainer else placements[-1].bundle + 1
            placements.append(Placement(role, number, {"CPU": share, **asked[role]}, bundle))
    return placements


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


def shortage(
    placements: Sequence[Placement], nodes: Sequence[Amounts], free: Mapping[str, float]
) -> str:
    """Why these workers cannot be placed."""
    unfit = Counter(
        (
            next(placement.role for placement in placements if placement.bundle == index),
            describe(bundle),
        )
        for index, bundle in enumerate(bundles(placements))
        if not any(all(node.get(name, 0) >= n for name, n in bundle.items()) for node in nodes)
    )
    if unfit:
        return "; ".join(f"no node has {amounts} for the {role}" for role, amounts in unfit)
    wanted = total(placements)
    there = {name: free.get(name, 0) for name in wanted}
    return f"the run needs {describe(wanted)}, and what is free ({describe(there)}) cannot hold it"


def describe(amounts: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={amount:g}" for name, amount in amounts.items())


def _asked(settings: Settings, role: str) -> Amounts:
    text, flag, amounts = (
        getattr(settings.cluster, f"{role}_resources", ""),
        f"--{role}-resources",
        {},
    )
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
