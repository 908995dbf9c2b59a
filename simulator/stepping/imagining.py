"""Riders who might come next, for a controller that looks ahead."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.decision import Decision
from simulator.scenario import Scenario
from simulator.tables.halls import expected_trips
from simulator.traffic import ARRIVAL, Arrivals, as_they_are
from utils.errors import check_whole
from utils.settings.seeds import MAX_SEED, Stream, generator

_RECENT_S, _LEAST_RECENT_S = 900.0, 60.0  # of a passenger list, the past that is taken as typical
_AHEAD_S = 3600.0  # how far that is carried on


def imagined_riders(scenario: Scenario, present: Batch, horizon_s: float, seed: int) -> Arrivals:
    """Those who come later to a batch of one. They have a stream of their own, so no seed gives
    the real ones."""
    check_whole("seed", seed, 0, MAX_SEED)
    rng, now_s = generator(Stream.IMAGINED, seed), float(present.time_s[0])
    if scenario.trace is None:
        arrivals = scenario.source.episode(rng, horizon_s)
        return arrivals[arrivals["arrival_s"] > now_s]

    ahead_s = np.clip(horizon_s - now_s, 0, _AHEAD_S)
    hides = scenario.behaviour.tailgating or scenario.behaviour.stairs
    if hides or Decision.CALL in present.installation.decisions:  # the list would tell who came
        rates = present.worlds.status["rates"][0]
        trips = (
            expected_trips(scenario.building, scenario.served_trips, rates) * scenario.safe_trips
        )
        if scenario.has_routes:  # the rates are of rides
            trips *= trips.sum() / (scenario.rides_of(trips).sum() or 1)
        arrivals = _drawn(trips * ahead_s, rng)
    else:
        arrivals = _like_the_past(scenario, now_s, ahead_s, rng)
    arrivals["arrival_s"] = now_s + ahead_s * np.sort(rng.random(len(arrivals)))
    return scenario.people(rng, arrivals)


def _drawn(expected: NDArray[np.float64], rng: np.random.Generator) -> Arrivals:
    """With no times yet. `expected` is the mean number of riders, [origin, destination]."""
    trips = rng.permutation(np.arange(expected.size).repeat(rng.poisson(expected).ravel()))
    arrivals = np.zeros(len(trips), ARRIVAL)
    arrivals["origin"], arrivals["destination"] = np.divmod(trips, len(expected))
    return arrivals


def _like_the_past(
    scenario: Scenario, now_s: float, ahead_s: float, rng: np.random.Generator
) -> Arrivals:
    """A passenger list is the real future, so only those of its riders who have come are used."""
    assert scenario.trace is not None
    listed = dataclasses.replace(scenario.trace.faster(scenario.demand), people=as_they_are)
    past = listed.episode(rng, now_s) if now_s else np.empty(0, ARRIVAL)
    recent = past[past["arrival_s"] >= now_s - _RECENT_S]
    if not len(recent):
        return recent
    seen_s = np.clip(now_s - past["arrival_s"][0], _LEAST_RECENT_S, _RECENT_S)
    return np.asarray(rng.choice(recent, rng.poisson(len(recent) * ahead_s / seen_s)))


def usual_horizon_s(scenario: Scenario, now_s: float) -> float:
    """The end of the scenario or, since its traffic repeats, of the round that is under way."""
    if scenario.trace is not None:  # where a list ends is part of its future too
        return now_s + _AHEAD_S
    duration_s = scenario.source.duration_s
    return (math.floor(now_s / duration_s) + 1) * duration_s
