"""The bounds of each column of the environments' observations.

Shares, places and flags have bounds by nature. Times, counts and costs grow with the queues, so an
environment clips them, far beyond the values of a building that copes with its traffic. The bounds
do not depend on the demand, so an agent that is saved with its spaces loads for any traffic.
"""

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.records import RECENT_S, TRIP_KINDS
from simulator.kernel.rows import driver, raw, relative
from simulator.kernel.rows.flat import COST_UNIT, LARGEST, CallColumn, PlanColumn, layout
from simulator.scenario import Scenario

_MOST = 100.0  # of a column whose usual size is 1
_MOST_SUM = 1000.0  # of a sum of riders' times, which grows with the square of the queue
_MOST_RIDERS_PER_S = 10.0
_MOST_PER_CAR = 2.5  # that it adds to a column of a driver's planes
_LONG_S, _MUCH_WH = 300.0, 300.0  # a cost is clipped at ten such waits, transits and energies

# The columns of a plan that do not lie from 0 to 1. A time is negative if it has just passed, as
# the opening of doors through which riders still leave.
_PLAN = {
    PlanColumn.UNTIL_FREE: (0, _MOST),
    PlanColumn.UNTIL_RETURN: (0, _MOST),
    PlanColumn.STOPS: (0, _MOST),
    PlanColumn.RIDERS: (0, _MOST),
    PlanColumn.UNTIL_DEPARTURE: (0, _MOST),
    PlanColumn.DIRECTION: (-1, 1),
    PlanColumn.RIDER_TIME_LEFT: (-_MOST_SUM, _MOST_SUM),
    PlanColumn.CAPACITY: (0, _MOST),
    PlanColumn.SPEED: (0, _MOST),
}
_CALLS = dict.fromkeys(CallColumn, (-_MOST, _MOST)) | {
    CallColumn.RIDER_WAIT_LEFT: (-_MOST_SUM, _MOST_SUM)
}


def observation_bounds(scenario: Scenario) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The least and the greatest row."""
    floors, cars, objective = scenario.building.floors, scenario.num_cars, scenario.objective
    at = layout(floors, cars)
    bounds = np.tile(np.array([0, 1], np.float32), (at.size, 1))

    cost = 10 * (objective.cost(_LONG_S, _LONG_S) + objective.energy * _MUCH_WH) / COST_UNIT
    bounds[at.cost : at.rider] = -min(cost, LARGEST), min(cost, LARGEST)
    _bound_traffic(bounds[at.traffic : at.plans])

    plans = bounds[at.plans :].reshape(2 * cars, at.plan_size, 2)
    for column, ends in _PLAN.items():
        plans[:, column] = ends
    if scenario.building.has_buttons:
        for place in list(CallColumn)[:floors]:
            plans[:, at.plan_size - floors + place] = _CALLS[place]
    return bounds[:, 0].copy(), bounds[:, 1].copy()


def driver_bounds(scenario: Scenario) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    floors = scenario.building.floors
    bounds = np.tile(np.array([0, 1], np.float32), (driver.size(floors), 1))
    bounds[driver.OWN + driver.Own.DIRECTION] = -1, 1
    _bound_traffic(bounds[driver.TRAFFIC : driver.FLOOR])
    planes = bounds[driver.FLOOR + floors :].reshape(len(driver.Plane), -1, 2)
    planes[[driver.Plane.UP_AGE, driver.Plane.DOWN_AGE], :, 1] = driver.MOST_MINUTES
    planes[driver.Plane.OWN_STOP :, :, 1] = _MOST_PER_CAR * scenario.num_cars
    return bounds[:, 0].copy(), bounds[:, 1].copy()


def raw_bounds(scenario: Scenario) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    at = raw.layout(scenario.building.floors, scenario.num_cars)
    bounds = np.tile(np.array([0, 1], np.float32), (at.size, 1))
    _bound_traffic(bounds[at.traffic : at.blocks])
    blocks = bounds[at.blocks :].reshape(scenario.num_cars, at.block_size, 2)
    blocks[:, raw.Column.DIRECTION] = -1, 1
    blocks[:, [raw.Column.UNTIL_EVENT, raw.Column.ASSIGNED], 1] = _MOST
    blocks[:, len(raw.Column) :, 1] = _MOST
    return bounds[:, 0].copy(), bounds[:, 1].copy()


def any_building_bounds(cars: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    most = np.full(relative.BLOCKS + cars * relative.BLOCK_SIZE, _MOST_SUM, np.float32)
    return -most, most


def _bound_traffic(bounds: NDArray[np.float32]) -> None:
    bounds.reshape(len(RECENT_S), -1, 2)[:, :TRIP_KINDS] = 0, _MOST_RIDERS_PER_S
