"""The riders that a controller is tuned or evaluated on."""

import numpy as np

from simulator.scenario import Scenario
from simulator.traces.trace import Trace
from simulator.traffic import Arrivals

_FEWEST_TO_TUNE = 100


def longest_window(scenario: Scenario, riders: int) -> int:
    """That many riders, or those of a shorter passenger list whose cars follow a timetable. To
    repeat that list would move its riders into or out of an outage, or to other homes."""
    has_timetable = len(scenario.homes) > 1 or any(cars.out_of_service for cars in scenario.cars)
    return min(riders, len(scenario.trace)) if scenario.trace and has_timetable else riders


def tuning_length(scenario: Scenario, riders: int) -> int:
    """A search would take too long on very short windows, so a tiny list is still repeated."""
    return max(longest_window(scenario, riders), min(riders, _FEWEST_TO_TUNE))


def tuning_window(scenario: Scenario, rng: np.random.Generator, riders: int) -> Arrivals:
    """Never the riders of a passenger list, since those are the ones that count in a race."""
    source, riders = scenario.source, tuning_length(scenario, riders)
    if isinstance(source, Trace):
        return source.window_anew(rng, riders)
    return source.window(rng, riders)
