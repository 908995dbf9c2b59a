"""The dispatchers that need no training. Ties go to the lowest car."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.button_rules import HUFF, Collective, NearestCar, ZonedCalls
from controllers.protocol import BatchController, least, random_eligible
from simulator.batch import Batch
from simulator.kernel.records import NONE
from utils.errors import InputError
from utils.settings.seeds import Stream, generator

__all__ = [
    "ETA",
    "ETD",
    "HUFF",
    "Collective",
    "LeastLoaded",
    "Nearest",
    "Random",
    "RoundRobin",
    "TunedETD",
    "Zoned",
]

Choices = NDArray[np.integer]


class Random(BatchController):
    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(Stream.CONTROLLER, seed)

    def pick_batch(self, batch: Batch) -> Choices:
        cars = batch.installation.ranked
        return _unless_held(batch, cars[random_eligible(self._rng, batch.eligible[:, cars])])


class RoundRobin(BatchController):
    """Each car in turn, passing over those that cannot make the trip."""

    def __init__(self) -> None:
        self._next: Choices = np.zeros(1, dtype=np.int64)  # per building, once it has picked

    def pick_batch(self, batch: Batch) -> Choices:
        buildings, cars = batch.eligible.shape
        ranks, turns = batch.installation.ranks, np.resize(self._next, buildings)
        choices = batch.installation.ranked[turns % cars]
        if not batch.eligible.all():
            choices = least(batch, (ranks - turns[:, None]) % cars)
        self._next = np.where(_holders(batch) == NONE, ranks[choices] + 1, turns)
        return _unless_held(batch, choices)


class Nearest(BatchController):
    """The car closest to the rider's floor, and of equally close ones that with fewest riders."""

    def pick_batch(self, batch: Batch) -> Choices:
        if batch.installation.building.has_buttons:
            return NearestCar().pick_batch(batch)
        level_m = batch.installation.levels_m[batch.origin]
        return least(batch, np.abs(batch.positions_m() - level_m[:, None]), batch.assigned)


class LeastLoaded(BatchController):
    """The car with the fewest riders, aboard or waiting."""

    def pick_batch(self, batch: Batch) -> Choices:
        return _unless_held(batch, least(batch, batch.assigned))


class Zoned(BatchController):
    """A fixed band of floors per car. Where several share one, the least loaded goes."""

    def pick_batch(self, batch: Batch) -> Choices:
        if batch.installation.building.has_buttons:
            return ZonedCalls().pick_batch(batch)
        zones = min(batch.eligible.shape[1], batch.installation.building.floors - 1)
        return least(batch, _outside_zone(batch, zones), batch.assigned)


class ETA(BatchController):
    """The earliest pickup, and of equally early ones the least marginal cost."""

    def pick_batch(self, batch: Batch) -> Choices:
        offers = batch.offers()
        return least(batch, offers["pickup_s"], offers["marginal_cost"])


class ETD(BatchController):
    """The least marginal cost: the newcomer's time plus the delay to everyone else."""

    def pick_batch(self, batch: Batch) -> Choices:
        return np.asarray(batch.offers()["marginal_cost"].argmin(axis=1))


@dataclass(frozen=True)
class TunedETD(BatchController):
    """ETD with penalties. To race many settings at once, each may be [building, 1]."""

    return_weight: Any = 0.0  # per added second until the car is free and back at the lobby
    stop_penalty: Any = 0.0  # per added stop
    zone_penalty: Any = 0.0  # for a rider outside the car's zone
    zones: Any = 1
    free_weight: Any = 0.0  # per added second until the car is free
    move_penalty: Any = 0.0  # for taking a call from the car that has it
    wait_weight: Any = 0.0  # per second until the pickup

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if np.asarray(value).dtype.kind not in "biuf" or not np.isfinite(value).all():
                raise InputError(f"{name} must be a finite number, not {value!r}")
        if np.any(np.asarray(self.zones) < 0) or np.any(np.asarray(self.zones) % 1):
            raise InputError(f"zones must be a whole number that is not negative, not {self.zones}")

    def pick_batch(self, batch: Batch) -> Choices:
        offers = batch.offers()
        score = (
            offers["marginal_cost"]
            + self.return_weight * offers["added_return_s"]
            + self.stop_penalty * offers["added_stops"]
            + self.zone_penalty * _outside_zone(batch, self.zones)
        )
        if np.any(self.free_weight):
            score += self.free_weight * offers["added_free_s"]
        if np.any(self.move_penalty):
            score += self.move_penalty * (np.arange(score.shape[1]) != _holders(batch)[:, None])
        if np.any(self.wait_weight):
            until_s = np.where(batch.eligible, offers["pickup_s"] - batch.time_s[:, None], 0)
            score += self.wait_weight * until_s
        return np.asarray(score.round(6).argmin(axis=1))  # rounding noise must not break a tie


def _outside_zone(batch: Batch, zones: Any) -> NDArray[np.bool_]:
    """[building, car]. A rider's zone is that of the higher end of the trip."""
    cars, floors = batch.eligible.shape[1], batch.installation.building.floors
    top = np.maximum(batch.origin, batch.destination)[:, None]
    ranks = batch.installation.ranks
    return np.asarray(ranks * zones // cars != (top - 1) * zones // (floors - 1))


def _holders(batch: Any) -> Choices:
    """The car that has each building's call, or NONE."""
    if batch.installation.building.has_buttons:
        return np.asarray(batch.call()["car"])
    return np.full(len(batch), NONE)


def _unless_held(batch: Batch, choices: Choices) -> Choices:
    """A rule that does not look at the cars' places has no reason to move a call."""
    if not batch.installation.building.has_buttons:
        return choices
    return np.where((holders := _holders(batch)) == NONE, choices, holders)
