"""Riders who might come next, for a controller that looks ahead."""

import math

import numpy as np

from simulator.scenario import Scenario
from simulator.traffic import Arrivals
from utils.errors import check_whole
from utils.seeds import MAX_SEED, Stream, generator

_RECENT_S, _LEAST_RECENT_S = 900.0, 60.0  # of a passenger list, the past that is taken as typical
_AHEAD_S = 3600.0  # how far that is carried on


def imagined_riders(scenario: Scenario, now_s: float, horizon_s: float, seed: int) -> Arrivals:
    """Those after `now_s`. They have a stream of their own, so no seed gives the real ones."""
    check_whole("seed", seed, 0, MAX_SEED)
    rng = generator(Stream.IMAGINED, seed)
    if scenario.trace is None:
        arrivals = scenario.source.episode(rng, horizon_s)
        return arrivals[arrivals["arrival_s"] > now_s]

    # A passenger list is the real future, so only those of its riders who have come are used.
    past = scenario.source.episode(rng, now_s) if now_s else scenario.trace.arrivals[:0]
    recent = past[past["arrival_s"] >= now_s - _RECENT_S]
    if not len(recent):
        return recent
    seen_s = np.clip(now_s - past["arrival_s"][0], _LEAST_RECENT_S, _RECENT_S)
    ahead_s = min(_AHEAD_S, horizon_s - now_s)
    arrivals = rng.choice(recent, rng.poisson(len(recent) * ahead_s / seen_s))
    arrivals["arrival_s"] = now_s + ahead_s * np.sort(rng.random(len(arrivals)))
    return np.asarray(arrivals)


def usual_horizon_s(scenario: Scenario, now_s: float) -> float:
    """The end of the scenario or, since its traffic repeats, of the round that is under way."""
    if scenario.trace is not None:  # where a list ends is part of its future too
        return now_s + _AHEAD_S
    duration_s = scenario.source.duration_s
    return (math.floor(now_s / duration_s) + 1) * duration_s
