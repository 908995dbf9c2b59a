"""What the agent learns from."""

from typing import Any, NamedTuple


class Transitions(NamedTuple):
    """Each array is [decision, twin, ...]. Twins are buildings that met the same riders."""

    fvs: Any  # [..., feature]
    actions: Any
    returns: Any  # the discounted sum of the raw rewards from this decision up to the next one
    next_fvs: Any  # [..., feature]
    discounts: Any  # the weight of the bootstrap from `next_fvs`
