"""From episodes to rows with discounted n-step returns, in the buffer or in an aggregator."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.roles.messages import Experience, Played


class Rows(NamedTuple):
    """Each array is [row, twin, ...], but for `steps`."""

    fvs: NDArray[np.float16]
    actions: NDArray[np.int8]
    returns: NDArray[np.float32]
    steps: NDArray[np.int32]  # rows to the bootstrap; 0 in a row that only serves as one
    discounts: NDArray[np.float32] | None = None  # of the bootstrap, if `steps` do not tell it
    log_chances: NDArray[np.float32] | None = None

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in self._asdict().items() if array is not None}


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


def timed_returns(
    rewards: NDArray[np.floating], times_s: NDArray[np.float64], gamma: float, span_s: float
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
    """The same with `gamma` per second, up to the first later decision that is at least `span_s`
    away. Also gives the discount of each bootstrap."""
    starts = np.arange(len(rewards))
    ends = times_s.searchsorted(times_s[:-1] + span_s).clip(starts + 1, len(rewards))
    to_the_end, discounts = (
        _to_the_end(rewards, times_s, gamma),
        gamma ** (times_s[ends] - times_s[:-1]),
    )
    return to_the_end[:-1] - discounts * to_the_end[ends], ends - starts, discounts


def _to_the_end(
    rewards: NDArray[np.floating], times_s: NDArray[np.float64], gamma: float, last: float = 0.0
) -> NDArray[np.float64]:
    """The discounted sum of all that follows each state, and then `last`."""
    steps = zip(rewards[::-1].tolist(), (gamma ** np.diff(times_s))[::-1].tolist(), strict=True)
    sums = accumulate(steps, lambda later, step: step[0] + step[1] * later, initial=last)
    return np.fromiter(sums, float)[::-1]


class Returns(NamedTuple):
    gamma: float
    steps: int
    span_s: float = 0.0  # in place of the steps, for an episode that has times

    def rows(self, episode: Experience) -> Rows:
        discounts = None
        if episode.times_s is None:
            returns, steps = n_step_returns(episode.rewards, self.gamma, self.steps)
        else:
            timed = episode.rewards[:, 0], episode.times_s, self.gamma, self.span_s
            returns, steps, discounts = timed_returns(*timed)
            returns, discounts = returns[:, None], discounts[:, None]
        steps[len(steps) - episode.carried :] = 0
        return Rows(
            episode.fvs,
            _with_last(episode.actions, np.int8),
            _with_last(returns, np.float32),
            np.append(steps, 0).astype(np.int32),
            _with_last(discounts, np.float32),
            _with_last(episode.log_chances, np.float32),
        )


def _with_last(array: NDArray[Any] | None, kind: type) -> Any:
    """With a row for the state that only serves as a bootstrap."""
    return None if array is None else np.vstack([array, np.zeros(array.shape[1])]).astype(kind)


def credited(
    episode: Experience, arrivals_s: NDArray[np.float64], credit: float, gamma: float
) -> Experience:
    """With a driver's rewards discounted to the start of their steps, and with a credit for each
    rider at the moment of arrival. A rider brings a cost whatever the driver does, and the credit
    cancels much of it. No move changes who comes or when, so the best moves stay the same."""
    times_s = episode.times_s
    assert times_s is not None
    fading = -np.diff(times_s) * np.log(max(gamma, 1e-9))
    mean_discount = np.divide(-np.expm1(-fading), fading, np.ones(len(fading)), where=fading > 0)
    arrivals_s = arrivals_s[(times_s[0] < arrivals_s) & (arrivals_s <= times_s[-1])]
    steps = times_s.searchsorted(arrivals_s) - 1
    credits = np.bincount(steps, credit * gamma ** (arrivals_s - times_s[steps]), len(fading))
    rewards = mean_discount * episode.rewards[:, 0] + credits
    return episode._replace(rewards=rewards[:, None].astype(np.float32))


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
        decisions, rewards = decisions + len(own), rewards + own.sum()
        if len(own):
            returns += _sum_of_returns(own, episode.times_s, gamma)
    cut_short = sum(len(episode.actions) < full_length for episode in episodes)
    return Played(len(episodes), cut_short, decisions, float(rewards), float(returns))


def _sum_of_returns(
    rewards: NDArray[np.float64], times_s: NDArray[np.float64] | None, gamma: float
) -> float:
    if times_s is None:
        times_s = np.arange(len(rewards) + 1.0)
    length = max(1.0, times_s[-1] - times_s[0])
    beyond = rewards.sum() / length / (1 - gamma) if gamma < 1 else 0.0
    return float(_to_the_end(rewards, times_s, gamma, beyond)[:-1].sum())
