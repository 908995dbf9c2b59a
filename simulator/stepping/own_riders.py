"""The riders that users' own training loops meet, which leave others to test on."""

import dataclasses

import numpy as np

from simulator.scenario import Scenario
from simulator.statistics import warmup_end_s
from simulator.traces.trace import JUST_BEFORE_S, LEAST_TO_SPLIT, Trace
from simulator.traffic import Traffic


def training_traffic(scenario: Scenario) -> Traffic:
    """Random traffic as it is, or the training part of a passenger list."""
    source = scenario.source
    if isinstance(source, Trace) and len(source) >= LEAST_TO_SPLIT:
        return source.split()[0]
    return source


def other_traffic(scenario: Scenario, rng: np.random.Generator) -> Traffic:
    """For a passenger list, riders drawn anew like those of its training part. No race has them."""
    source = training_traffic(scenario)
    if isinstance(source, Trace):
        return dataclasses.replace(source, arrivals=source.window_anew(rng, len(source)))
    return source


def held_out_warmup_s(scenario: Scenario) -> float:
    """The warmup after which only the test part of a passenger list counts."""
    source = scenario.source
    if not isinstance(source, Trace) or len(source) < LEAST_TO_SPLIT:
        return 0.0
    first_s, test_s = source.arrivals["arrival_s"][[0, source.test_start]].tolist()
    return max(0.0, float(test_s) - JUST_BEFORE_S - warmup_end_s(0, first_s))
