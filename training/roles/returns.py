"""From episodes to rows with discounted n-step returns, in the buffer or in an aggregator."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.cluster.backends import ActorError, fetch
from training.roles.messages import Account, Experience, Parcels, Sender, Work
from utils.hyper_params import HyperParams


class Rows(NamedTuple):
    """Each array is [row, twin, ...], but for `steps`."""

    fvs: NDArray[np.float16]
    actions: NDArray[np.int8]
    returns: NDArray[np.float32]
    steps: NDArray[np.int32]  # rows to the bootstrap; 0 in a row that only serves as one


class Prepared(NamedTuple):
    rows: list[Rows]
    account: Account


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


def to_rows(episode: Experience, hparams: HyperParams) -> Rows:
    returns, steps = n_step_returns(episode.rewards, hparams.gamma, hparams.return_steps)
    steps[len(steps) - episode.carried :] = 0
    last = ((0, 1), (0, 0))
    return Rows(
        episode.fvs,
        np.pad(episode.actions, last),
        np.pad(returns, last).astype(np.float32),
        np.append(steps, 0).astype(np.int32),
    )


def prepare(parcels: Parcels, hparams: HyperParams) -> tuple[Prepared, float]:
    """A parcel that is lost is counted, and the rest are kept. Also gives the seconds waited."""
    rows, account, waited_s = [], Account([], []), 0.0
    for sender, reference in parcels:
        asked = time.perf_counter()
        try:
            parcel = fetch(reference)
        except ActorError as error:
            account.lost.append((sender, str(error)))
            continue
        finally:
            waited_s += time.perf_counter() - asked
        if isinstance(parcel, Prepared):
            rows += parcel.rows
            account.done.extend(parcel.account.done)
            account.lost.extend(parcel.account.lost)
        else:
            rows += [to_rows(episode, hparams) for episode in parcel.episodes]
            account.done.append(Work(sender, parcel.busy_s, len(parcel.episodes), parcel.version))
    return Prepared(rows, account), waited_s


def episodes_in(account: Account) -> int:
    return sum(work.episodes for work in account.done if work.version is not None)


class Aggregator:
    """Fetches episodes and makes one block of rows of them, which the buffer only has to copy."""

    def __init__(self, hparams: HyperParams) -> None:
        self._hparams = hparams

    def aggregate(self, parcels: Parcels, me: Sender) -> Prepared:
        started = time.perf_counter()
        (rows, account), waited_s = prepare(parcels, self._hparams)
        block = [Rows(*map(np.concatenate, zip(*rows, strict=True)))] if rows else []
        busy_s = time.perf_counter() - started - waited_s
        account.done.append(Work(me, busy_s, episodes_in(account)))
        return Prepared(block, account)
