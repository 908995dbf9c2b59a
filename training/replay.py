"""The replay buffer: n-step transitions in preallocated arrays."""

import numpy as np
from numpy.typing import NDArray

from controllers.transitions import Transitions
from simulator.kernel.features import layout
from training.messages import Collection, Experience, Receipt
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator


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


def replay_rows(hparams: HyperParams) -> int:
    """How many rows fit in the buffer's megabytes. A row is one decision in each twin."""
    features = layout(hparams.num_floors, hparams.num_elevators).size
    rows = int(hparams.replay_megabytes * 1e6 / (hparams.twins * (2 * features + 5) + 4))
    if rows <= hparams.episode_riders or rows * hparams.twins < 2 * hparams.min_replay_decisions:
        raise InputError(
            f"replay_megabytes = {hparams.replay_megabytes:g} holds {rows * hparams.twins:,} "
            "decisions of this building, and must hold an episode and twice min_replay_decisions"
        )
    return rows


class ReplayBuffer:
    """A ring of rows. A row's bootstrap is a later row, so it is never overwritten first."""

    def __init__(self, hparams: HyperParams) -> None:
        self._hparams = hparams
        shape = (replay_rows(hparams), hparams.twins)
        features = layout(hparams.num_floors, hparams.num_elevators).size
        self._fvs = np.zeros((*shape, features), np.float16)
        self._actions = np.zeros(shape, np.int8)
        self._returns = np.zeros(shape, np.float32)
        self._steps = np.zeros(shape[0], np.int32)  # to the bootstrap; 0 where no decision is
        self._next = self._timesteps = 0

    def add(self, *collections: Collection) -> Receipt:
        episodes = [episode for collection in collections for episode in collection.episodes]
        for episode in episodes:
            self._store(episode)
        return Receipt(
            timesteps=self._timesteps,
            held=int(np.count_nonzero(self._steps)) * self._hparams.twins,
            version=min(collection.version for collection in collections),
            simulator_busy_s=max(collection.busy_s for collection in collections),
        )

    def sample(self, iteration: int, updates: int) -> Transitions:
        """A batch for each update, along the first axis."""
        hparams = self._hparams
        rng = generator(Stream.REPLAY, hparams.seed, iteration)
        shape = (updates, max(1, hparams.batch_size // hparams.twins))
        rows = rng.choice(np.flatnonzero(self._steps), shape)
        steps = self._steps[rows]
        discounts = (hparams.gamma**steps).astype(np.float32)
        return Transitions(
            fvs=self._fvs[rows],
            actions=self._actions[rows],
            returns=self._returns[rows],
            next_fvs=self._fvs[(rows + steps) % len(self._steps)],
            discounts=discounts[..., None].repeat(hparams.twins, axis=-1),
        )

    def _store(self, episode: Experience) -> None:
        hparams = self._hparams
        returns, steps = n_step_returns(episode.rewards, hparams.gamma, hparams.return_steps)
        rows = (self._next + np.arange(len(episode.fvs))) % len(self._steps)
        self._fvs[rows] = episode.fvs
        self._actions[rows[:-1]], self._returns[rows[:-1]] = episode.actions, returns
        self._steps[rows] = np.append(steps, 0)
        self._next = rows[-1] + 1
        self._timesteps += episode.actions.size
