"""The kinds of decision. This module needs no Numba, so a scenario can name them too."""

from enum import IntEnum


class Decision(IntEnum):
    """What a building has stopped for."""

    ENDED = 0  # nothing is left to decide
    RIDER = 1  # which car takes this rider, who has called at a panel? The choice is final
    CALL = 2  # which car, if any, is to answer this lit button? It may be asked again
    LOOK = 3  # nothing, but training takes a sample here. Any choice is ignored
    PENDING = 4  # it is still on its way to the next decision
