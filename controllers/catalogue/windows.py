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


def tuning_window(scenario: Scenario, rng: np.random.Generator, riders: int) -> Arrivals:
    """Never the riders of a passenger list, since those are the ones that count in a race.

    With a timetable it is no longer than the list, for the reason of `longest_window`. A search
    would take too long on very short windows, so a tiny list is still repeated."""
    source = scenario.source
    if not isinstance(source, Trace):
        return source.window(rng, riders)
    if scenario.has_timetable:
        riders = min(riders, max(len(source), _FEWEST_TO_TUNE))
    return source.window_anew(rng, riders)
