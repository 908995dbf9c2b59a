"""What the agent learns from."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class Transitions(NamedTuple):
    """Each array is [decision, twin, ...]. Twins are buildings that met the same riders."""

    fvs: Any  # [..., feature]
    actions: Any
    returns: Any  # the discounted sum of the raw rewards from this decision up to the next one
    next_fvs: Any  # [..., feature]
    discounts: Any  # the weight of the bootstrap from `next_fvs`

    def each(self, change: Callable[[Any], Any]) -> Self:
        return type(self)(*map(change, self))

    @staticmethod
    def joined(parts: Sequence["Transitions"], axis: int) -> "Transitions":
        return type(parts[0])(*(np.concatenate(each, axis) for each in zip(*parts, strict=True)))

    def flat(self) -> Self:
        """With one axis for decisions and twins."""
        return self.each(lambda array: array.reshape(-1, *array.shape[2:]))

    def in_single_precision(self) -> Self:
        """Replay holds features as 16-bit floats."""
        return self._replace(fvs=self.fvs.astype("f4"), next_fvs=self.next_fvs.astype("f4"))


class OnPolicyTransitions(  # type: ignore[misc]
    namedtuple("Arrays", "fvs actions returns next_fvs discounts log_chances"), Transitions
):
    """With one more array: the log of the chance with which each action was drawn."""
