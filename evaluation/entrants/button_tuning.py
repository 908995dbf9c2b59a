"""The search for tuned ETD's weights under buttons.

An episode takes ten times as long here, so there are too few to race a grid. Each round plays
random weights on the same riders, and one quadratic through all the results averages their noise.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from controllers.heuristics import TunedETD
from evaluation.entrants.windows import tuning_window
from simulator.scenario import Scenario
from simulator.stepping.button_batch import ButtonBatch
from simulator.tables.installation import install
from simulator.traffic import Arrivals
from utils.settings.seeds import Stream, generator

# Each weight's first guess and its spread, in the cost of one second.
_WEIGHTS = {
    "return_weight": (0.4, 0.5),
    "stop_penalty": (4, 10),
    "free_weight": (0.5, 0.5),
    "move_penalty": (-3, 3),
    "wait_weight": (0.3, 0.4),
}
_SPREADS = (1, 1, 1, 0.8, 0.7, 0.5)  # of each round's weights
_CANDIDATES, _RIDERS = 48, 500
_WORK = 60e6  # plans in a search: about a minute on one core
_JAM_LOADS = 5  # a building whose halls hold this many times what its cars do has lost

Points = NDArray[np.float64]  # [candidate, weight], in spreads from the first guess


def search(scenario: Scenario, effort: float, report: Callable[[float], None]) -> TunedETD:
    rng = generator(Stream.TUNING, 0)
    first, spread = np.array(list(_WEIGHTS.values())).T * _cost_per_s(scenario)
    _, plans = _play(scenario, [tuning_window(scenario, rng, _RIDERS)], np.zeros((1, len(first))))
    count = max(1, round(effort * _WORK / (plans * _CANDIDATES * len(_SPREADS))))

    best, points, costs = np.zeros(len(first)), [], []
    for number, width in enumerate(_SPREADS):
        for window in range(count):
            tried = best + width * rng.standard_normal((_CANDIDATES, len(first)))
            arrivals = [tuning_window(scenario, rng, _RIDERS)] * _CANDIDATES
            points.append(tried)
            costs.append(_play(scenario, arrivals, first + spread * tried)[0])
            report((number + (window + 1) / count) / len(_SPREADS))
        near = best + width * rng.uniform(-1.5, 1.5, (20_000, len(first)))
        best = near[(_terms(near) @ _fit(points, costs)).argmin()]
    return TunedETD(**dict(zip(_WEIGHTS, (first + spread * best).round(4).tolist(), strict=True)))


def _cost_per_s(scenario: Scenario) -> float:
    """Of a usual journey."""
    profile = install(scenario).profile
    return profile.unit_cost / profile.unit_s


def _play(
    scenario: Scenario, arrivals: list[Arrivals], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], int]:
    """Each building's cost, and about how many plans one of them ran."""
    batch, plans = ButtonBatch(install(scenario), arrivals), 0
    controller = TunedETD(**dict(zip(_WEIGHTS, weights.T[..., None], strict=True)))
    jam, jammed = _JAM_LOADS * batch.installation.cars["capacity"].sum(), np.zeros(len(batch), bool)
    while batch.active.any():
        batch.assign(controller.pick_batch(batch))
        plans += scenario.num_cars + 2
        if (full := batch.active & (batch.waiting > jam)).any():
            jammed |= full
            batch.stop(full)
    costs = batch.totals(np.arange(len(batch)))
    return (costs if jammed.all() else np.where(jammed, np.inf, costs)), plans


def _fit(points: list[Points], costs: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The quadratic's coefficients. It goes through the ranks of those that met the same riders,
    since a few very bad weights would otherwise decide its shape."""
    terms = [_terms(each) - _terms(each).mean(axis=0) for each in points]
    ranks = [rankdata(each) - (len(each) + 1) / 2 for each in costs]
    return np.asarray(np.linalg.lstsq(np.concatenate(terms), np.concatenate(ranks))[0])


def _terms(points: Points) -> NDArray[np.float64]:
    one, other = np.triu_indices(points.shape[1])
    return np.hstack([points, points[:, one] * points[:, other]])
