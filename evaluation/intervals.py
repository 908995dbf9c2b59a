"""Means over riders, with intervals that come from the spread between episodes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None  # half the width of the 95% interval; None from a single episode

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def clear_of_zero(self) -> bool | None:
        """For a difference: whether it can be told from noise."""
        return None if self.margin is None else abs(self.mean) > self.margin


def estimate(episode_means: ArrayLike, episode_riders: ArrayLike) -> Estimate:
    """The mean over all riders, with Student's interval for a ratio of sums.

    Riders of one episode share queues, so only whole episodes count as independent. For a paired
    difference, pass the differences of the episodes' means.
    """
    riders = np.asarray(episode_riders, dtype=float)
    means, riders = np.asarray(episode_means, dtype=float)[riders > 0], riders[riders > 0]
    if len(means) == 0:
        return Estimate(math.nan, None)
    mean = float(np.average(means, weights=riders))
    if len(means) == 1:
        return Estimate(mean, None)
    error = np.std((means - mean) * riders / riders.mean(), ddof=1) / math.sqrt(len(means))
    return Estimate(mean, float(stdtrit(len(means) - 1, 0.975) * error))


def with_runs(episodes: Estimate, episode_count: int, *groups: ArrayLike) -> Estimate:
    """Widen an interval by the spread between runs. Each group holds the means of its runs.

    Runs and episodes vary independently, so their variances add, with Satterthwaite's degrees of
    freedom. What a run does in one episode only is in both, so the interval errs on the wide side.
    """
    runs = [np.asarray(means, dtype=float) for means in groups if np.size(means) > 1]
    if episodes.margin is None or not runs:
        return episodes
    freedoms = np.array([episode_count, *map(len, runs)]) - 1
    between_episodes = (episodes.margin / stdtrit(freedoms[0], 0.975)) ** 2
    variances = np.array([between_episodes, *(means.var(ddof=1) / len(means) for means in runs)])
    if not variances.sum():
        return episodes
    freedom = variances.sum() ** 2 / np.sum(variances**2 / freedoms)
    return Estimate(episodes.mean, float(stdtrit(freedom, 0.975) * math.sqrt(variances.sum())))
