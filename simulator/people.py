"""Kinds of rider, and how people behave, as a scenario file describes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S, Cars, Delay, check_shares
from simulator.kernel.riders import RIDER_KG
from utils.errors import InputError, located, suggest
from utils.settings.schema import NOT_EMPTY, Between, Share, validate

MAX_KINDS = 16
BehaviourName = Literal["ideal", "typical"]

_LEAST_SHARE = 1e-9  # so that a kind with no share still makes the trips that no other can


@dataclass(frozen=True)
class Behaviour:
    """What a controller cannot foresee. docs/reference/people.md has the rules."""

    transfer_spread: Annotated[float, Between(0, 3)] = 0.0  # standard deviation over mean
    door_holds: Share = 0.0  # of the riders
    door_hold_s: Delay = 4.0  # the mean
    tailgating: Share = 0.0  # of those who are not the first of their group
    false_calls: Share = 0.0  # for each true call
    stairs: Annotated[float, Between(0, 0.95)] = 0.0  # x, where a share xⁿ walks n floors
    patience_s: Annotated[float | None, Between(1, MAX_DURATION_S)] = None  # the mean

    def __post_init__(self) -> None:
        validate(self)

    @property
    def is_ideal(self) -> bool:
        return self == replace(IDEAL, door_hold_s=self.door_hold_s)


IDEAL = Behaviour()
TYPICAL = Behaviour(transfer_spread=0.5, door_holds=0.03, tailgating=0.8, false_calls=0.02)
TYPICAL_GROUP = 1.3


@dataclass(frozen=True)
class Riders:
    """A kind of rider."""

    name: str
    share: Annotated[float | None, Between(0, 1000)] = None  # an equal part of what is left of 1
    places: Annotated[int, Between(1, 1000)] = 1
    mass_kg: Annotated[float, Between(1, 100_000)] = RIDER_KG
    transfer_s: Annotated[float | None, Between(0, 300)] = None  # the car's
    banks: Annotated[tuple[str, ...], NOT_EMPTY] | None = None  # any

    def __post_init__(self) -> None:
        validate(self)
        if not self.name.strip():
            raise InputError("name must not be empty")

    def fits(self, cars: Cars) -> bool:
        """When they are empty."""
        return self.places <= cars.capacity and self.mass_kg <= cars.most_kg

    def seconds_in(self, cars: Cars) -> float:
        """To enter them, or to leave."""
        return cars.transfer_s if self.transfer_s is None else self.transfer_s

    def may_use(self, cars: Cars) -> bool:
        return self.fits(cars) and (self.banks is None or cars.bank in self.banks)


ANYONE = Riders("rider")  # the one kind of a scenario that has no others


def check_kinds(riders: Sequence[Riders], cars: Sequence[Cars]) -> None:
    if len(riders) > MAX_KINDS:
        raise InputError(f"there are {len(riders)} [[riders]] tables; the limit is {MAX_KINDS}")
    names = [kind.name.strip().casefold() for kind in riders]
    banks = list(dict.fromkeys(each.bank for each in cars if each.bank))
    for kind in riders:
        with located(f"[[riders]] {kind.name!r}"):
            if names.count(kind.name.strip().casefold()) > 1:
                raise InputError("another kind has the same name")
            for bank in kind.banks or ():
                if bank not in banks:
                    hint = suggest(bank, banks) if banks else "name it with bank in [[cars]]"
                    raise InputError(f"no [[cars]] have the bank {bank!r}; {hint}")
            if not any(map(kind.may_use, cars)):
                own = " of its banks" * bool(kind.banks)
                raise InputError(
                    f"can make no trip, since no car{own} has room for {kind.places} place(s) "
                    f"and {kind.mass_kg:g} kg"
                )
    shares = shares_of(riders).tolist()
    if riders and not math.isclose(sum(shares), 100) and not all(map(float.is_integer, shares)):
        check_shares("the shares of [[riders]]", tuple(shares), "; a kind with none gets the rest")


def shares_of(riders: Sequence[Riders]) -> NDArray[np.float64]:
    """Only their proportions matter."""
    unset = [kind.name for kind in riders if kind.share is None]
    left = round(1 - sum(kind.share or 0 for kind in riders), 9)
    if unset and left <= 0:
        raise InputError(f"[[riders]] {unset[0]!r} needs a share: the others leave nothing of 1")
    shares = [left / len(unset) if kind.share is None else kind.share for kind in riders]
    return np.array(shares, float)


def kind_chances(riders: Sequence[Riders], possible: NDArray[np.bool_]) -> NDArray[np.float64]:
    """[kind, origin, destination]: the share of that trip's riders who are of that kind."""
    weights = np.maximum(shares_of(riders), _LEAST_SHARE)[:, None, None] * possible
    return np.asarray(weights / np.where(possible.any(axis=0), weights.sum(axis=0), 1))
