"""The riders that users' own training loops meet, which leave others to test on."""

import math

import numpy as np

from simulator.parts.draws import calls_among
from simulator.scenario import Scenario
from simulator.statistics import warmup_end_s
from simulator.traces.trace import JUST_BEFORE_S, LEAST_TO_SPLIT, Trace
from simulator.traffic import Arrivals, Traffic

_SPARE = 1.1


def training_traffic(scenario: Scenario) -> Traffic:
    """Random traffic as it is, or the training part of a passenger list."""
    source = scenario.source
    if isinstance(source, Trace) and len(source) >= LEAST_TO_SPLIT:
        return source.split()[0]
    return source


def other_traffic(scenario: Scenario, rng: np.random.Generator) -> Traffic:
    """For a passenger list, riders drawn anew like those of its training part. No race has them."""
    source = training_traffic(scenario)
    return source.anew(rng) if isinstance(source, Trace) else source


def window_of_calls(source: Traffic, rng: np.random.Generator, calls: int) -> Arrivals:
    """A window in which at least that many make a call as they come."""
    riders = calls
    while (found := calls_among(window := source.window(rng, riders))) < calls:
        riders = math.ceil(_SPARE * riders * calls / max(1, found))
    return window


def held_out_warmup_s(scenario: Scenario) -> float:
    """The warmup after which only the test part of a passenger list counts."""
    source = scenario.source
    if not isinstance(source, Trace) or len(source) < LEAST_TO_SPLIT:
        return 0.0
    first_s, test_s = source.arrivals["arrival_s"][[0, source.test_start]].tolist()
    return max(0.0, float(test_s) - JUST_BEFORE_S - warmup_end_s(0, first_s))
