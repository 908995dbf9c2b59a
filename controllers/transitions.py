"""What the agent learns from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Transitions(NamedTuple):
    """Each array is [decision, twin, ...]. Twins are buildings that met the same riders."""

    fvs: Any  # [..., feature]
    actions: Any
    returns: Any  # the discounted sum of the raw rewards from this decision up to the next one
    next_fvs: Any  # [..., feature]
    discounts: Any  # the weight of the bootstrap from `next_fvs`
    log_chances: Any = None  # for an algorithm that is on-policy, how likely each action was

    def each(self, change: Callable[[Any], Any]) -> "Transitions":
        return Transitions(*(None if array is None else change(array) for array in self))

    @classmethod
    def joined(cls, parts: Sequence["Transitions"], axis: int) -> "Transitions":
        arrays = (each for each in zip(*parts, strict=True) if each[0] is not None)
        return cls(*(np.concatenate(each, axis) for each in arrays))

    def flat(self) -> "Transitions":
        """With one axis for decisions and twins."""
        return self.each(lambda array: array.reshape(-1, *array.shape[2:]))

    def in_single_precision(self) -> "Transitions":
        """Replay holds features as 16-bit floats."""
        return self._replace(fvs=self.fvs.astype("f4"), next_fvs=self.next_fvs.astype("f4"))
