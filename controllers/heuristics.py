"""The dispatchers that need no training. Ties go to the lowest car."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.protocol import BatchController, random_eligible
from simulator.batch import Batch
from utils.errors import InputError
from utils.seeds import Stream, generator

Choices = NDArray[np.integer]


class Random(BatchController):
    def __init__(self, seed: int | None = None) -> None:
        self._rng = generator(Stream.CONTROLLER, seed)

    def pick_batch(self, batch: Batch) -> Choices:
        return random_eligible(self._rng, batch.eligible)


class RoundRobin(BatchController):
    """Each car in turn, passing over those that cannot make the trip."""

    def __init__(self) -> None:
        self._next: Choices = np.zeros(1, dtype=np.int64)  # per building, once it has picked

    def pick_batch(self, batch: Batch) -> Choices:
        buildings, cars = batch.eligible.shape
        choices: Choices = np.resize(self._next, buildings) % cars
        if not batch.eligible.all():
            choices = _least(batch, (np.arange(cars) - choices[:, None]) % cars)
        self._next = choices + 1
        return choices


class Nearest(BatchController):
    """The car closest to the rider's floor, and of equally close ones that with fewest riders."""

    def pick_batch(self, batch: Batch) -> Choices:
        level_m = batch.installation.levels_m[batch.origin]
        return _least(batch, np.abs(batch.positions_m() - level_m[:, None]), batch.assigned)


class LeastLoaded(BatchController):
    """The car with the fewest riders, aboard or waiting."""

    def pick_batch(self, batch: Batch) -> Choices:
        return _least(batch, batch.assigned)


class Zoned(BatchController):
    """A fixed band of floors per car. Where several share one, the least loaded goes."""

    def pick_batch(self, batch: Batch) -> Choices:
        zones = min(batch.eligible.shape[1], batch.installation.building.floors - 1)
        return _least(batch, _outside_zone(batch, zones), batch.assigned)


class ETA(BatchController):
    """The earliest pickup, and of equally early ones the least marginal cost."""

    def pick_batch(self, batch: Batch) -> Choices:
        offers = batch.offers()
        return _least(batch, offers["pickup_s"], offers["marginal_cost"])


class ETD(BatchController):
    """The least marginal cost: the newcomer's time plus the delay to everyone else."""

    def pick_batch(self, batch: Batch) -> Choices:
        return np.asarray(batch.offers()["marginal_cost"].argmin(axis=1))


@dataclass(frozen=True)
class TunedETD(BatchController):
    """ETD with three penalties. To race many settings at once, each may be [building, 1]."""

    return_weight: Any = 0.0  # per added second until the car is free and back at the lobby
    stop_penalty: Any = 0.0  # per added stop
    zone_penalty: Any = 0.0  # for a rider outside the car's zone
    zones: Any = 1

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
        return np.asarray(score.round(6).argmin(axis=1))  # rounding noise must not break a tie


def _outside_zone(batch: Batch, zones: Any) -> NDArray[np.bool_]:
    """[building, car]. A rider's zone is that of the higher end of the trip."""
    cars, floors = batch.eligible.shape[1], batch.installation.building.floors
    top = np.maximum(batch.origin, batch.destination)[:, None]
    return np.asarray(np.arange(cars) * zones // cars != (top - 1) * zones // (floors - 1))


def _least(batch: Batch, *keys: NDArray[Any]) -> Choices:
    """The eligible car that is least by the first key, then by the next."""
    return np.lexsort((*keys[::-1], ~batch.eligible))[:, 0]
