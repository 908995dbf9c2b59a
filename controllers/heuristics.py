"""The dispatchers that need no training. Ties go to the lowest car."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.protocol import BatchController, least, random_eligible
from simulator.kernel.belief.dispatching import Dispatch, Rule
from simulator.kernel.decision import Decision
from simulator.kernel.records import NONE
from simulator.tables.installation import Installation
from simulator.worlds.decisions import Decisions
from utils.errors import InputError
from utils.settings.seeds import Stream, generator

Choices = NDArray[np.integer]


class Random(BatchController):
    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(Stream.CONTROLLER, seed)

    def pick_batch(self, batch: Decisions) -> Choices:
        cars = batch.installation.ranked
        return _unless_held(batch, cars[random_eligible(self._rng, batch.eligible[:, cars])])


class RoundRobin(BatchController):
    """Each car in turn, passing over those that cannot make the trip."""

    def __init__(self) -> None:
        self._next: Choices = np.zeros(1, dtype=np.int64)  # per building, once it has picked

    def pick_batch(self, batch: Decisions) -> Choices:
        buildings, cars = batch.eligible.shape
        ranks, turns = batch.installation.ranks, np.resize(self._next, buildings)
        choices = batch.installation.ranked[turns % cars]
        if not batch.eligible.all():
            choices = least(batch, (ranks - turns[:, None]) % cars)
        self._next = np.where(batch.holder == NONE, ranks[choices] + 1, turns)
        return _unless_held(batch, choices)


class Nearest(BatchController):
    """For a rider the closest car, and for a call that with the highest figure of suitability. Of
    equal ones, the least busy."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return _by_kind(batch, self._for_rider, self._for_call)

    def _for_rider(self, batch: Decisions) -> Choices:
        level_m = batch.installation.levels_m[batch.origin]
        return least(batch, np.abs(batch.positions_m() - level_m[:, None]), batch.assigned)

    def _for_call(self, batch: Decisions) -> Choices:
        return least(batch, -_suitability(batch), batch.assigned)


class LeastLoaded(BatchController):
    """The car with the fewest riders, aboard or waiting."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return _unless_held(batch, least(batch, batch.assigned))


class Zoned(BatchController):
    """A fixed band of floors per car. Where several share one, a rider gets the least loaded. A
    call there, or at the lobby, gets the most suitable."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return _by_kind(batch, self._for_rider, self._for_call)

    def _for_rider(self, batch: Decisions) -> Choices:
        zones = min(batch.eligible.shape[1], batch.installation.building.floors - 1)
        return least(batch, _outside_zone(batch.installation, _tops(batch), zones), batch.assigned)

    def _for_call(self, batch: Decisions) -> Choices:
        building, cars = batch.installation.building, batch.eligible.shape[1]
        zones, floor = min(cars, building.floors - 1), batch.origin[:, None]
        zone = (floor - (floor > building.lobby_index)) * zones // (building.floors - 1)
        is_outside = batch.installation.ranks * zones // cars != zone
        if batch.installation.has_routes:
            is_outside = _outside_zone(batch.installation, _tops(batch), zones)
        is_outside &= ~batch.installation.halls["is_lobby"][floor]
        return least(batch, is_outside, -_suitability(batch), batch.assigned)


class ETA(BatchController):
    """The earliest pickup, and of equally early ones the least marginal cost."""

    def pick_batch(self, batch: Decisions) -> Choices:
        offers = batch.offers()
        return least(batch, offers["pickup_s"], offers["marginal_cost"])


class ETD(BatchController):
    """The least marginal cost: the newcomer's time plus the delay to everyone else."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return np.asarray(batch.offers()["marginal_cost"].argmin(axis=1))


@dataclass(frozen=True)
class TunedETD(BatchController):
    """ETD with penalties."""

    return_weight: float = 0.0  # per added second until the car is free and back at the lobby
    stop_penalty: float = 0.0  # per added stop
    zone_penalty: float = 0.0  # for a rider outside the car's zone
    zones: int = 1
    free_weight: float = 0.0  # per added second until the car is free
    move_penalty: float = 0.0  # for taking a call from the car that has it
    wait_weight: float = 0.0  # per second until the pickup

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                raise InputError(f"{name} must be a finite number, not {value!r}")
        if self.zones < 0 or self.zones % 1:
            raise InputError(f"zones must be a whole number that is not negative, not {self.zones}")

    def pick_batch(self, batch: Decisions) -> Choices:
        offers = batch.offers()
        score = (
            offers["marginal_cost"]
            + self.return_weight * offers["added_return_s"]
            + self.stop_penalty * offers["added_stops"]
            + self.zone_penalty * _outside_zone(batch.installation, _tops(batch), self.zones)
        )
        if self.free_weight:
            score += self.free_weight * offers["added_free_s"]
        if self.move_penalty:
            score += self.move_penalty * (np.arange(score.shape[1]) != batch.holder[:, None])
        if self.wait_weight:
            until_s = np.where(batch.eligible, offers["pickup_s"] - batch.time_s[:, None], 0)
            score += self.wait_weight * until_s
        return np.asarray(score.round(6).argmin(axis=1))  # rounding noise must not break a tie

    def rule(self, installation: Installation) -> Rule:
        weights, floors = dict(vars(self)), np.arange(installation.building.floors)
        outside = _outside_zone(installation, floors, weights.pop("zones"))
        return Rule.of(Dispatch.TUNED_ETD, weights.pop("zone_penalty") * outside, **weights)


class Collective(BatchController):
    """The nearest car that is coming the call's way. Failing that it stays with its car, or goes
    to the nearest idle one, or waits."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return batch.classic_choices(Dispatch.COLLECTIVE)


class HUFF(BatchController):
    """Highest unanswered floor first. An empty car rises to the highest down call that has no car,
    and gives up a lower one for it. Any car takes the calls that it meets on its way."""

    def pick_batch(self, batch: Decisions) -> Choices:
        return batch.classic_choices(Dispatch.HUFF)


def kernel_rule(controller: Any, installation: Installation) -> Rule | None:
    """A short cut: the same choices with no call of Python for each, if the kernel has its rule."""
    if type(controller) is TunedETD:
        return controller.rule(installation)
    rules: dict[type, Dispatch] = {ETD: Dispatch.ETD}
    if Decision.RIDER not in installation.decisions:
        rules |= {Collective: Dispatch.COLLECTIVE, HUFF: Dispatch.HUFF}
    return Rule.of(rules[type(controller)]) if type(controller) in rules else None


def _by_kind(
    batch: Decisions,
    for_rider: Callable[[Decisions], Choices],
    for_call: Callable[[Decisions], Choices],
) -> Choices:
    """Each building's choice by the rule for its kind of decision."""
    is_call = batch.decision == Decision.CALL.value
    if not is_call.any():
        return for_rider(batch)
    if Decision.RIDER.value not in batch.decision:
        return for_call(batch)
    return np.where(is_call, for_call(batch), for_rider(batch))


def _tops(batch: Decisions) -> Choices:
    """A rider's zone is that of the higher end of the trip."""
    return np.maximum(batch.origin, batch.destination)


def _outside_zone(installation: Installation, tops: Choices, zones: int) -> NDArray[np.bool_]:
    """[trip, car], for trips with these higher ends."""
    cars, floors = installation.num_cars, installation.building.floors
    if not installation.has_routes:
        zone = (tops[:, None] - 1) * zones // (floors - 1)
        return np.asarray(installation.ranks * zones // cars != zone)
    # In a tower, each bank has zones of its own, among its stops.
    ranks, sizes, places = _within_banks(installation)
    own = np.minimum(zones, np.minimum(sizes, places[-1]))
    return np.asarray(ranks * own // sizes != (places[tops] - 1).clip(0) * own // places[-1])


@lru_cache(maxsize=16)
def _within_banks(installation: Installation) -> tuple[Choices, Choices, Choices]:
    """Each car's place in its bank, that bank's size, and as [floor, car] its stop's place."""
    building = installation.building
    ranks, sizes = np.zeros((2, installation.num_cars), int)
    places = np.zeros((building.floors, installation.num_cars), int)
    for bank in installation.banks:
        cars, kinds = list(bank.cars), [installation.kinds[table] for table in bank.tables]
        stops = np.unique(np.concatenate([kind.stops(building) for kind in kinds]))
        ranks[cars], sizes[cars] = range(len(cars)), len(cars)
        places[:, cars] = stops[1:].searchsorted(range(building.floors), "right")[:, None]
    return ranks, sizes, places


def _unless_held(batch: Decisions, choices: Choices) -> Choices:
    """A rule that does not look at the cars' places has no reason to move a call."""
    return np.where(batch.holder == NONE, choices, batch.holder)


def _floors_away(batch: Decisions) -> NDArray[np.float64]:
    """[building, car] from the call, with fractions for a car between floors."""
    levels_m = batch.installation.levels_m
    floors = np.interp(batch.positions_m(), levels_m, np.arange(len(levels_m)))
    return np.asarray(np.abs(floors - batch.origin[:, None]).round(9))


def _suitability(batch: Decisions) -> NDArray[np.float64]:
    """[building, car]: the usual score of nearest-car dispatch."""
    call, cars = batch.call(), batch.cars()
    passes = (cars["direction"] == call["direction"][:, None]) & ~cars["is_full"]
    score = batch.installation.building.floors - _floors_away(batch) + (passes & cars["is_coming"])
    return np.where(cars["is_coming"] | (cars["direction"] == 0), score, 1)
