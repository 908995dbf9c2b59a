"""Means over riders, with intervals that come from the spread between episodes."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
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

    def to_dict(self) -> dict[str, Any]:
        """Of a difference."""
        return {"mean": self.mean, "interval": self.interval, "clear_of_zero": self.clear_of_zero}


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


def mean_of(estimates: Collection[Estimate]) -> Estimate:
    """Of independent estimates that count alike. One without a margin adds nothing to it."""
    margin = math.hypot(*(each.margin or 0 for each in estimates)) / len(estimates)
    return Estimate(fmean(each.mean for each in estimates), margin)


def over_runs(riders: NDArray[Any], *terms: NDArray[np.float64]) -> Estimate:
    """Of the sum of these terms' means. Each is [run, episode], and `riders` is [episode]."""
    between_episodes = estimate(sum(term.mean(axis=0) for term in terms), riders)
    run_means = ([estimate(run, riders).mean for run in term] for term in terms)
    return with_runs(between_episodes, int(np.count_nonzero(riders)), *run_means)


def paired(*sides: tuple[NDArray[np.float64], NDArray[np.float64]]) -> Estimate:
    """The first mean minus the second, where an episode may have other riders on each side.

    A side is its means, [run, episode], and its riders, [episode]. Each episode counts by how far
    it moves its side's mean, so with the same riders this is the interval of their differences.
    """
    if not all(riders.any() for _, riders in sides):
        return Estimate(math.nan, None)
    first, second = (pulls(*side) for side in sides)
    return over_runs(np.ones(first.shape[1]), first - second)


def pulls(means: NDArray[np.float64], riders: NDArray[np.float64]) -> NDArray[np.float64]:
    """Values that count alike, and have the mean and the spread of these weighted ones."""
    mean = estimate(means.mean(axis=0), riders).mean
    return np.asarray(mean + np.where(riders > 0, means - mean, 0) * riders / (riders.mean() or 1))


def with_runs(episodes: Estimate, episode_count: int, *sides: ArrayLike) -> Estimate:
    """Widen an interval by the spread between runs. Each side holds the means of its runs.

    Runs and episodes vary independently, so their variances add, with Satterthwaite's degrees of
    freedom. What a run does in one episode only is in both, so the interval errs on the wide side.
    """
    runs = [np.asarray(means, dtype=float) for means in sides if np.size(means) > 1]
    if episodes.margin is None or not runs:
        return episodes
    freedoms = np.array([episode_count, *map(len, runs)]) - 1
    between_episodes = (episodes.margin / stdtrit(freedoms[0], 0.975)) ** 2
    variances = np.array([between_episodes, *(means.var(ddof=1) / len(means) for means in runs)])
    if not variances.sum():
        return episodes
    freedom = variances.sum() ** 2 / np.sum(variances**2 / freedoms)
    return Estimate(episodes.mean, float(stdtrit(freedom, 0.975) * math.sqrt(variances.sum())))
