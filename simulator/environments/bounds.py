"""The bounds of each column of the environments' observations.

Shares, places and flags have bounds by nature. Times, counts and costs grow with the queues, so an
environment clips them, far beyond the values of a building that copes with its traffic. The bounds
do not depend on the demand, so an agent that is saved with its spaces loads for any traffic.
"""

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.buttons.features import Calls
from simulator.kernel.features import COST_UNIT, LARGEST, Plan, layout
from simulator.kernel.records import RECENT_S, TRIP_KINDS
from simulator.scenario import Scenario

_MOST = 100.0  # of a column whose usual size is 1
_MOST_SUM = 1000.0  # of a sum of riders' times, which grows with the square of the queue
_MOST_RIDERS_PER_S = 10.0
_LONG_S, _MUCH_WH = 300.0, 300.0  # a cost is clipped at ten such waits, transits and energies

# The columns of a plan that do not lie from 0 to 1. A time is negative if it has just passed, as
# the opening of doors through which riders still leave.
_PLAN = {
    Plan.UNTIL_FREE: (0, _MOST),
    Plan.UNTIL_RETURN: (0, _MOST),
    Plan.STOPS: (0, _MOST),
    Plan.RIDERS: (0, _MOST),
    Plan.UNTIL_DEPARTURE: (0, _MOST),
    Plan.DIRECTION: (-1, 1),
    Plan.RIDER_TIME_LEFT: (-_MOST_SUM, _MOST_SUM),
    Plan.CAPACITY: (0, _MOST),
    Plan.SPEED: (0, _MOST),
}
_CALLS = dict.fromkeys(Calls, (-_MOST, _MOST)) | {Calls.RIDER_WAIT_LEFT: (-_MOST_SUM, _MOST_SUM)}


def observation_bounds(scenario: Scenario) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The least and the greatest row."""
    floors, cars, objective = scenario.building.floors, scenario.num_cars, scenario.objective
    at = layout(floors, cars)
    bounds = np.tile(np.array([0, 1], np.float32), (at.size, 1))

    cost = 10 * (objective.cost(_LONG_S, _LONG_S) + objective.energy * _MUCH_WH) / COST_UNIT
    bounds[at.cost : at.rider] = -min(cost, LARGEST), min(cost, LARGEST)
    traffic = bounds[at.traffic : at.plans].reshape(len(RECENT_S), -1, 2)
    traffic[:, :TRIP_KINDS] = 0, _MOST_RIDERS_PER_S

    plans = bounds[at.plans :].reshape(2 * cars, at.plan_size, 2)
    for column, ends in _PLAN.items():
        plans[:, column] = ends
    if scenario.building.has_buttons:
        for place in list(Calls)[:floors]:
            plans[:, at.plan_size - floors + place] = _CALLS[place]
    return bounds[:, 0].copy(), bounds[:, 1].copy()
