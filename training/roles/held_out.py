"""The role that scores weights on stored episodes which training never sees."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.episodes.files import StoredEpisodes
from controllers.episodes.replaying import Chunk
from controllers.observations import marginal_costs, split_features
from controllers.parts.spec import AgentSpec
from training.roles.fitted_q import FittedQ
from training.roles.messages import HeldOutScore, Snapshot
from training.roles.reader import Reader, reward_unit

_ROWS_AT_ONCE = 4096


class HeldOutEvaluator:
    """It reads the episodes only at its first call. A fault in them is then reported as bad input,
    and not as a worker that failed to start."""

    def __init__(self, stored: StoredEpisodes, agent: AgentSpec, chunks: Sequence[Chunk]) -> None:
        from controllers.neural.acting import QFunction

        self._q, self._stored, self._chunks = QFunction(agent), stored, chunks
        self._agent, self._has_read = agent, False

    def _read(self) -> None:
        stored, chunks, hparams = self._stored, self._chunks, self._agent.hparams
        reader, episodes = Reader(stored, self._agent, chunks), []
        for request in range(1, len(chunks) + 1):
            _, collected = reader.collect(None, request)
            episodes += collected
        self._rows = np.concatenate([episode.fvs[:, 0] for episode in episodes]).astype(np.float32)
        # Each episode has one row more than it has choices, in which any car will do.
        self._cars = np.concatenate([np.append(episode.actions, 0) for episode in episodes])
        lasts = np.cumsum([len(episode.fvs) for episode in episodes]) - 1
        self._now = np.delete(np.arange(len(self._rows)), lasts)  # the rows that have a choice
        rewards = np.concatenate([episode.rewards[:, 0] for episode in episodes])
        self._rewards = hparams.scaled(rewards, hparams.gamma)
        choices = np.count_nonzero(stored.choices["car"] >= 0)
        choices_per_rider = choices / stored.episodes["riders"].sum()
        self._per_rider = choices_per_rider * reward_unit(stored, self._q.observer)

        self._inputs = split_features(self._rows, hparams)
        costs = marginal_costs(self._rows, hparams)
        taken_costs = costs[self._now, self._cars[self._now]]
        self._fitted = FittedQ(self._inputs, self._cars, self._now, self._rewards, taken_costs)
        self._etd_reward = self._in_own_units(self._fitted.mean_reward(self._best(-costs)))
        self._has_read = True

    def evaluate(self, snapshot: Snapshot) -> HeldOutScore:
        if not self._has_read:
            self._read()
        started, hparams, now = time.perf_counter(), self._q.hparams, self._now
        self._q.set_weights(snapshot.policy)
        parts = np.split(self._rows, range(_ROWS_AT_ONCE, len(self._rows), _ROWS_AT_ONCE))
        values = np.concatenate([self._q.scaled_values(rows) for rows in parts])
        cars = self._best(values)
        targets = self._rewards + hparams.gamma * values[now + 1, cars[now + 1]]
        reward, etd_reward = self._in_own_units(self._fitted.mean_reward(cars)), self._etd_reward
        return HeldOutScore(
            version=snapshot.version,
            mean_reward=reward,
            etd_mean_reward=etd_reward,
            gain_over_etd=(reward - etd_reward) / abs(etd_reward) if etd_reward else 0.0,
            stored_mean_reward=self._in_own_units(self._rewards.mean()),
            td_error=float(hparams.scale * np.abs(targets - values[now, self._cars[now]]).mean()),
            agreement=float(np.mean(cars[now] == self._cars[now])),
            busy_s=time.perf_counter() - started,
        )

    def _best(self, values: NDArray[Any]) -> NDArray[np.integer]:
        return np.asarray(np.where(self._inputs.eligible, values, -np.inf).argmax(axis=1))

    def _in_own_units(self, scaled_reward: float) -> float:
        """From a reward per decision as the network sees it, to the agent's reward per rider."""
        hparams = self._q.hparams
        reward = hparams.scale * (scaled_reward - hparams.scaled(0, hparams.gamma))
        return float(reward * self._per_rider)
