"""Batches of different buildings, stepped as if they were one."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.observations import Observer, num_choices, row_size
from controllers.parts.history import History
from utils.hyper_params import HyperParams


class Batches:
    """Rows are filled up with zeros to those of the building with the most cars, so one call of the
    network serves them all, and one buffer holds them."""

    def __init__(self, batches: Sequence[Any], observer: Observer, hparams: HyperParams) -> None:
        self._observer, self._hparams = observer, hparams
        self._history = History(hparams)
        ends = pairwise(accumulate(map(len, batches), initial=0))
        self._places = [(batch, slice(*span)) for batch, span in zip(batches, ends, strict=True)]
        self.units = np.repeat([observer.unit(batch) for batch in batches], list(map(len, batches)))

    def rows(self) -> NDArray[np.float32]:
        """Call it once for each step."""
        parts = [self._observer.rows(batch) for batch, _ in self._places]
        rows = self._filled(parts, row_size(self._hparams))
        if not self._observer.history_size:
            return rows
        return self._history.fill(rows, np.concatenate([b.time_s for b, _ in self._places]))

    def eligible(self) -> NDArray[np.bool_]:
        return self._filled([batch.mask for batch, _ in self._places], num_choices(self._hparams))

    def active(self) -> NDArray[np.bool_]:
        return np.concatenate([batch.active for batch, _ in self._places])

    def assign(self, cars: NDArray[np.integer]) -> None:
        for batch, place in self._places:
            batch.assign(cars[place])

    def own_rewards(self, cars: NDArray[np.integer]) -> NDArray[np.float64]:
        each = [self._observer.rewards(batch) for batch, _ in self._places]
        filled = self._filled(each, self._hparams.num_elevators)
        return np.asarray(filled[np.arange(len(cars)), cars])

    def samples(self) -> NDArray[Any]:
        """As bytes, since NumPy is slow to join records."""
        parts = [batch.samples() for batch, _ in self._places]
        if len(parts) == 1:
            return np.asarray(parts[0])
        return np.frombuffer(b"".join(part.tobytes() for part in parts), parts[0].dtype)

    def stop(self, buildings: NDArray[np.bool_]) -> None:
        for batch, place in self._places:
            batch.stop(buildings[place])

    def _filled(self, parts: list[NDArray[Any]], width: int) -> NDArray[Any]:
        if len(parts) == 1 and parts[0].shape[1] == width:
            return parts[0]
        filled = np.zeros((len(self.units), width), parts[0].dtype)
        for part, (_, place) in zip(parts, self._places, strict=True):
            filled[place, : part.shape[1]] = part
        return filled
