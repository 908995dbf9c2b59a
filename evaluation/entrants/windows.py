"""The riders that a controller is tuned or evaluated on."""

import numpy as np

from simulator.scenario import Scenario
from simulator.traces.trace import Trace
from simulator.traffic import Arrivals

_FEWEST_TO_TUNE = 100


def longest_window(scenario: Scenario, riders: int) -> int:
    """That many riders, or those of a shorter passenger list that keeps its time of day. To
    repeat that list would move its riders into or out of an outage, or to other homes."""
    trace = scenario.trace
    return min(riders, len(trace)) if trace and trace.keeps_time else riders


def tuning_length(scenario: Scenario, riders: int) -> int:
    """The same for a search. That would take too long on very short windows, so a tiny list is
    still repeated."""
    if scenario.trace is None or not scenario.has_timetable:
        return riders
    return min(riders, max(len(scenario.trace), _FEWEST_TO_TUNE))


def tuning_window(scenario: Scenario, rng: np.random.Generator, riders: int) -> Arrivals:
    """Never the riders of a passenger list, since those are the ones that count in a race."""
    source, riders = scenario.source, tuning_length(scenario, riders)
    if isinstance(source, Trace):
        return source.window_anew(rng, riders)
    return source.window(rng, riders)
