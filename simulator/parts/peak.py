"""Random traffic at its busiest time."""

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building
from simulator.traffic import Period, Trips, rates, stretches


def busiest(periods: tuple[Period, ...], building: Building) -> tuple[Period, ...]:
    """Those that run then."""
    each = rates(periods, building)
    peak = max(stretches(periods), key=lambda stretch: sum(each[i] for i in stretch.periods))
    return tuple(periods[index] for index in peak.periods)


def mean_group(periods: tuple[Period, ...], building: Building) -> float:
    """Of periods that run side by side."""
    sizes, riders = [period.group_size for period in periods], np.array(rates(periods, building))
    return sizes[0] if len(set(sizes)) == 1 else float(riders.sum() / (riders / sizes).sum())


def riders_per_s(
    periods: tuple[Period, ...], building: Building, served: Trips
) -> NDArray[np.float64]:
    """[origin, destination], of periods that run side by side."""
    each = [one.riders_per_s(building) * one.trip_shares(building, served) for one in periods]
    return np.asarray(np.sum(each, axis=0))
