"""The kinds of decision. This module needs no Numba, so a scenario can name them too."""

from enum import IntEnum


class Decision(IntEnum):
    """What a building has stopped for."""

    ENDED = 0  # nothing is left to decide
    RIDER = 1  # which car takes this rider, who has called at a panel? The choice is final
    CALL = 2  # which car, if any, is to answer this lit button? It may be asked again
    LOOK = 3  # nothing, but training takes a sample here. Any choice is ignored
    PENDING = 4  # it is still on its way to the next decision
    MOVE = 5  # what does this car do next?
    PARK = 6  # where does this car, which has no work, wait?


class Control(IntEnum):
    """What a controller decides."""

    ASSIGN = 0  # which car takes each rider or call
    PARK = 1  # that, and where idle cars wait
    DRIVE = 2  # each car's moves


class Move(IntEnum):
    """What a driver can have a car do at its next floor."""

    UP = 0
    DOWN = 1
    SERVE_UP = 2
    SERVE_DOWN = 3
    STAY = 4
