"""The role that takes work off the replay buffer."""

import time

import numpy as np

from training.roles.messages import Experience, Report
from training.roles.returns import Returns, Rows


class Aggregator:
    """Makes one block of rows of some episodes, which the buffer then only has to copy."""

    def __init__(self, returns: Returns) -> None:
        self._returns = returns

    def aggregate(self, episodes: list[Experience]) -> tuple[Report, Rows]:
        started = time.perf_counter()
        parts = [self._returns.rows(episode) for episode in episodes]
        arrays = [part.arrays() for part in parts]
        block = Rows(**{name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]})
        return Report(time.perf_counter() - started, len(episodes)), block
