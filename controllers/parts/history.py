"""The observations before the present one, for an agent that is given them."""

import numpy as np
from numpy.typing import NDArray

from controllers.observations import history_columns, observation_size
from utils.hyper_params import HyperParams


class History:
    """Of one batch of buildings, which it must see once at each of their decisions."""

    def __init__(self, hparams: HyperParams) -> None:
        self._size, self._columns = observation_size(hparams), history_columns(hparams)
        self._earlier = np.zeros((0, self._columns.stop - self._columns.start), np.float32)
        self._times_s = np.zeros(0)

    def fill(self, rows: NDArray[np.float32], times_s: NDArray[np.float64]) -> NDArray[np.float32]:
        """Write the earlier observations into these rows, from the latest. They are zeros before
        the start of an episode, which is wherever the time has gone back."""
        if not (width := self._earlier.shape[1]):
            return rows
        if len(rows) != len(self._earlier):
            self._earlier, self._times_s = np.zeros((len(rows), width), np.float32), times_s
        self._earlier[times_s < self._times_s] = 0
        rows[:, self._columns] = self._earlier
        self._earlier = np.hstack([rows[:, : self._size], self._earlier[:, : -self._size]])
        self._times_s = times_s
        return rows
