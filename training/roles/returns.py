"""From episodes to rows with discounted n-step returns, in the buffer or in an aggregator."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.roles.messages import Experience, Played


class Rows(NamedTuple):
    """Each array is [row, twin, ...], but for `steps`."""

    fvs: NDArray[np.float16]
    actions: NDArray[np.int8]
    returns: NDArray[np.float32]
    steps: NDArray[np.int32]  # rows to the bootstrap; 0 in a row that only serves as one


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


class Returns(NamedTuple):
    gamma: float
    steps: int

    def rows(self, episode: Experience) -> Rows:
        returns, steps = n_step_returns(episode.rewards, self.gamma, self.steps)
        steps[len(steps) - episode.carried :] = 0
        last = ((0, 1), (0, 0))
        return Rows(
            episode.fvs,
            np.pad(episode.actions, last),
            np.pad(returns, last).astype(np.float32),
            np.append(steps, 0).astype(np.int32),
        )


def centred(episode: Experience, centre: float) -> Experience:
    """With rewards whose mean is `centre`. A busy building costs more whatever is chosen, and over
    a long horizon that would drown the choices. All twins move alike, so their differences stay."""
    if not episode.rewards.size:
        return episode
    return episode._replace(rewards=episode.rewards + np.float32(centre - episode.rewards.mean()))


def played(episodes: list[Experience], gamma: float, full_length: int = 0) -> Played:
    """Beyond an episode's end, a return goes on at that episode's mean reward."""
    decisions, rewards, returns = 0, 0.0, 0.0
    for episode in episodes:
        own = episode.rewards[: len(episode.rewards) - episode.carried].mean(axis=1, dtype=float)
        # Reward k is in the returns of decisions 0 to k, with these weights in all.
        weights = np.cumsum(gamma ** np.arange(len(own)))
        decisions, rewards, returns = (
            decisions + len(own),
            rewards + own.sum(),
            returns + weights @ own,
        )
        if len(own) and gamma < 1:
            returns += gamma * weights[-1] * own.mean() / (1 - gamma)
    cut_short = sum(len(episode.actions) < full_length for episode in episodes)
    return Played(len(episodes), cut_short, decisions, float(rewards), float(returns))
