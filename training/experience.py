"""Episodes as simulators report them, and their discounted returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Experience(NamedTuple):
    """One episode's riders, as met by a set of twin buildings."""

    fvs: NDArray[np.float16]  # [decision + 1, twin, feature]; the last is there to bootstrap from
    actions: NDArray[np.int8]  # [decision, twin]
    rewards: NDArray[np.float32]  # [decision, twin]


def n_step_returns(
    rewards: NDArray[np.floating], gamma: float, steps: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Per decision, the discounted sum of up to `steps` rewards, and how many there were.

    An episode's end is a cut, never a terminal state: the bootstrap is due after every return.
    """
    length = len(rewards)
    returns = np.zeros(rewards.shape)
    for ahead in range(min(steps, length)):
        returns[: length - ahead] += gamma**ahead * rewards[ahead:]
    return returns, np.minimum(steps, length - np.arange(length))
