"""An episode under ETD with destination calls, which needs no call of Python for each rider."""

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch, empty_world, load
from simulator.episode import Episode
from simulator.kernel import least_cost, logs
from simulator.tables.installation import Installation
from simulator.traffic import MAX_RIDERS, Arrivals


class LeastCostPlay:
    """It makes the choices of `controllers.heuristics.ETD`. `batch` is only for watching it."""

    def __init__(self, installation: Installation, arrivals: Arrivals) -> None:
        self._world, self._riders = empty_world(installation, 1, len(arrivals)), len(arrivals)
        load(self._world, installation, 0, arrivals)
        self._log = logs.new_log(self._world)
        self.batch = Batch.around(installation, self._world)

    def assign(self, riders: int, most_under_way: int = MAX_RIDERS) -> NDArray[np.float64]:
        """Assign the next riders, and return what each has added to the cost. That is infinite
        beyond the last rider, and from where more than this many were under way."""
        costs = np.full(riders, np.inf)
        least_cost.play(self._world, self._log, most_under_way, costs)
        return costs

    def finish(self) -> Episode:
        """Once every rider is assigned, deliver those who are still under way."""
        legs, openings = logs.play_back(self._world, self._log)
        return Episode(
            self.batch.installation, self._world.riders[0, : self._riders], legs, openings
        )
