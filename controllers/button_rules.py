"""The classic dispatchers for up and down buttons. Ties go to the lowest car."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.protocol import BatchController, least
from simulator.kernel.records import DOWN, NONE, UP, Array

Choices = NDArray[np.integer]


class NearestCar(BatchController):
    """The car with the highest figure of suitability, and of those the least busy."""

    def pick_batch(self, batch: Any) -> Choices:
        return least(batch, -suitability(batch), batch.assigned)


class ZonedCalls(BatchController):
    """A fixed band of floors per car. At the lobby, the most suitable of all cars answers."""

    def pick_batch(self, batch: Any) -> Choices:
        building, cars = batch.installation.building, batch.eligible.shape[1]
        zones, floor = min(cars, building.floors - 1), batch.origin[:, None]
        zone = (floor - (floor > building.lobby_index)) * zones // (building.floors - 1)
        own = batch.installation.ranks * zones // cars
        is_outside = (own != zone) & (floor != building.lobby_index)
        return least(batch, is_outside, -suitability(batch), batch.assigned)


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
    """Highest unanswered floor first. An empty car rises to the highest down call that has no car,
    and gives up a lower one for it. Any car takes the calls that it meets on its way."""

    def pick_batch(self, batch: Any) -> Choices:
        call, calls, cars, distance = batch.call(), batch.calls(), batch.cars(), floors_away(batch)
        is_down, floor = call["direction"] == DOWN, call["origin"][:, None]
        reaches = (cars["floor"] - floor) * cars["direction"] >= 0
        meeting = _nearest(batch, distance, _passes(call, cars) & reaches)

        is_higher = (calls["direction"] == DOWN) & (calls["origin"] > floor) & is_down[:, None]
        is_highest = ~(is_higher & (calls["car"] == NONE)).any(axis=1, keepdims=True)
        numbers = np.arange(cars.shape[1])[:, None]
        goes_higher = ((calls["car"][:, None] == numbers) & is_higher[:, None]).any(axis=2)
        is_rising = (cars["direction"] == UP) & cars["is_coming"] & is_down[:, None]
        is_free = (cars["direction"] == 0) | (is_rising & ~goes_higher & (cars["load"] == 0))
        sent = _nearest(batch, distance, is_free & is_highest)

        holder = _unless_full(call, cars)
        is_given_up = (goes_higher & is_rising)[np.arange(len(call)), holder]
        kept = np.where(is_given_up, NONE, holder)
        return _first_of(meeting, kept, sent)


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
