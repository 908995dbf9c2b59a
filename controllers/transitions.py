"""What the agent learns from."""

from typing import Any, NamedTuple


class Transitions(NamedTuple):
    """Each array is [decision, twin, ...]. Twins are buildings that met the same riders."""

    fvs: Any  # [..., feature]
    actions: Any
    returns: Any  # the discounted sum of the raw rewards from this decision up to the next one
    next_fvs: Any  # [..., feature]
    discounts: Any  # the weight of the bootstrap from `next_fvs`

    def flat(self) -> "Transitions":
        """With one axis for decisions and twins."""
        return Transitions(*(array.reshape(-1, *array.shape[2:]) for array in self))

    def in_single_precision(self) -> "Transitions":
        """Replay holds features as 16-bit floats."""
        return self._replace(fvs=self.fvs.astype("f4"), next_fvs=self.next_fvs.astype("f4"))
