"""What is drawn for a rider, and how their journey ends. This module needs no Numba."""

from enum import IntEnum

import numpy as np

RIDER_KG = 75.0


class Role(IntEnum):
    """What someone does on coming to a hall."""

    CALLS = 0
    TAILGATES = 1  # stands right after their leader, or after another of that leader's tailgaters
    FALSE_CALL = 2  # there is no one, but only a call
    TAKES_STAIRS = 3


class Outcome(IntEnum):
    DELIVERED = 0
    GAVE_UP = 1
    STAIRS = 2
    ABANDONED = 3  # by a driver


# An arrival with its draws. Zeros stand for a rider who does just what the controller expects.
PERSON = np.dtype(
    [
        ("arrival_s", "f8"),
        ("origin", "i4"),
        ("destination", "i4"),
        ("kind", "i4"),
        ("role", "i4"),
        ("slower_in", "f8"),  # the factor on the time to enter, less 1
        ("slower_out", "f8"),
        ("hold_s", "f8"),
        ("patience_s", "f8"),  # 0 for someone who never gives up
    ],
    align=True,
)
