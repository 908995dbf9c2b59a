"""The classic dispatchers for up and down buttons. Ties go to the lowest car."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.protocol import BatchController, least
from simulator.kernel.records import DOWN, NONE, Array

Choices = NDArray[np.integer]


class NearestCar(BatchController):
    """The car with the highest figure of suitability."""

    def pick_batch(self, batch: Any) -> Choices:
        return least(batch, -suitability(batch))


class ZonedCalls(BatchController):
    """A fixed band of floors per car. Any car may answer at the lobby, and the most suitable does."""

    def pick_batch(self, batch: Any) -> Choices:
        building, cars = batch.installation.building, batch.eligible.shape[1]
        zones, floor = min(cars, building.floors - 1), batch.origin[:, None]
        zone = (floor - (floor > building.lobby_index)) * zones // (building.floors - 1)
        is_outside = (np.arange(cars) * zones // cars != zone) & (floor != building.lobby_index)
        return least(batch, is_outside, -suitability(batch))


class Collective(BatchController):
    """The nearest car that is coming the call's way. Failing that it stays with its car, or goes
    to the nearest idle one, or waits."""

    def pick_batch(self, batch: Any) -> Choices:
        call, cars, distance = batch.call(), batch.cars(), floors_away(batch)
        is_here = (distance == 0) & (cars["direction"] == 0)
        passing = _nearest(batch, distance, _passes(call, cars) | is_here)
        idle = _nearest(batch, distance, cars["direction"] == 0)
        return _first_of(passing, _unless_full(call, cars), idle)


class HUFF(BatchController):
    """Highest unanswered floor first. A car with nothing to do goes to the highest call that has
    no car, and any car takes those that it meets on its way. A call keeps its car."""

    def pick_batch(self, batch: Any) -> Choices:
        call, calls, cars, distance = batch.call(), batch.calls(), batch.cars(), floors_away(batch)
        reaches = (cars["floor"] - call["origin"][:, None]) * cars["direction"] >= 0
        meeting = _nearest(batch, distance, _passes(call, cars) & reaches & (distance < REACH))
        is_open = (calls["car"] == NONE) & (calls["direction"] == DOWN)
        is_highest = call["origin"] >= np.where(is_open, calls["origin"], 0).max(axis=1)
        has_no_call = batch.assigned == cars["load"]
        is_free = (
            has_no_call
            & (cars["direction"] != DOWN)
            & (is_highest | (call["direction"] != DOWN))[:, None]
        )
        is_free &= (cars["direction"] == 0) | (cars["load"] == 0) | cars["is_coming"]
        return _first_of(_unless_full(call, cars), meeting, _nearest(batch, distance, is_free))


REACH = 99


def floors_away(batch: Any) -> NDArray[np.float64]:
    """[building, car] from the call, with fractions for a car between floors."""
    levels_m = batch.installation.levels_m
    floors = np.interp(batch.positions_m(), levels_m, np.arange(len(levels_m)))
    return np.asarray(np.abs(floors - batch.origin[:, None]).round(9))


def suitability(batch: Any) -> NDArray[np.float64]:
    """[building, car]: the usual score of nearest-car dispatch."""
    call, cars, distance = batch.call(), batch.cars(), floors_away(batch)
    score = batch.installation.building.floors - distance + _passes(call, cars)
    return np.where(cars["is_coming"] | (cars["direction"] == 0), score, 1)


def _passes(call: Array, cars: Array) -> NDArray[np.bool_]:
    """[building, car] whether it comes to the call's floor in the call's direction, with room."""
    is_going = cars["direction"] == call["direction"][:, None]
    return np.asarray(cars["is_coming"] & is_going & ~cars["is_full"])


def _unless_full(call: Array, cars: Array) -> Choices:
    """The car that has the call."""
    return np.where(cars["is_full"][np.arange(len(call)), call["car"]], NONE, call["car"])


def _nearest(batch: Any, distance: NDArray[np.float64], among: NDArray[np.bool_]) -> Choices:
    distance = np.where(among & batch.eligible, distance, np.inf)
    return np.where(distance.min(axis=1) < np.inf, distance.argmin(axis=1), NONE)


def _first_of(*choices: Choices) -> Choices:
    return np.select([each != NONE for each in choices], choices, NONE)
