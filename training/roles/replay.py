"""The replay buffer: n-step transitions in preallocated arrays."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.transitions import OnPolicyTransitions, Transitions
from training.roles.messages import BufferSize, Experience, Report
from training.roles.returns import Returns, Rows
from utils.settings.seeds import Stream, generator
from utils.storage.archives import Arrays


class ReplayShape(NamedTuple):
    """A row is one decision in each twin."""

    rows: int
    twins: int
    features: int
    further: tuple[str, ...] = ()  # the optional arrays of `Rows` that it has

    @classmethod
    def within(cls, megabytes: float, *row: Any) -> "ReplayShape":
        return cls(int(megabytes * 1e6 / cls(1, *row).bytes), *row)

    @property
    def bytes(self) -> int:
        return self.rows * (self.twins * (2 * self.features + 5 + 4 * len(self.further)) + 4)

    def can_restore(self, state: Arrays) -> bool:
        """Whether a buffer of this shape would have each row of `state` in the same place."""
        written = int(state["counts"][0])
        return bool(state["fvs"].shape == (min(written, self.rows), self.twins, self.features))


class ReplayBuffer:
    """A ring of rows. A row's bootstrap is a later row, so it is never overwritten first."""

    def __init__(self, shape: ReplayShape, returns: Returns, seed: int, shard: int = 0) -> None:
        self._shard = shard
        self._twins, self._returns, self._seed = shape.twins, returns, seed
        self._ring = Rows(
            np.zeros((shape.rows, shape.twins, shape.features), np.float16),
            np.zeros((shape.rows, shape.twins), np.int8),
            np.zeros((shape.rows, shape.twins), np.float32),
            np.zeros(shape.rows, np.int32),
            **{name: np.zeros((shape.rows, shape.twins), np.float32) for name in shape.further},
        )
        self._written = self._timesteps = 0  # rows and decisions, ever

    def add(self, experience: list[Experience] | Rows) -> tuple[BufferSize, float]:
        """Store episodes, or an aggregator's rows. Also returns the seconds that it took."""
        started = time.perf_counter()
        if isinstance(experience, Rows):
            self._store(experience)
        else:
            for episode in experience:
                self._store(self._returns.rows(episode))
        return self.size(), time.perf_counter() - started

    def size(self) -> BufferSize:
        return BufferSize(self._timesteps, self._decisions(self._ring))

    def sample(self, iteration: int, updates: int, widths: Sequence[int]) -> tuple[Any, ...]:
        """A report, and then for each width a part of every batch, with that many sets of twins."""
        started = time.perf_counter()
        keys = (iteration, self._shard) if self._shard else (iteration,)
        rng = generator(Stream.REPLAY, self._seed, *keys)
        held, shape = np.flatnonzero(self._ring.steps), (updates, sum(widths))
        if self._ring.log_chances is None:
            rows = rng.choice(held, shape)
        else:  # on-policy rows are soon replaced, so none is used twice before all have been used
            rows = np.resize(rng.permutation(held), shape)
        parts = [self._gathered(own) for own in np.split(rows, np.cumsum(widths)[:-1], axis=1)]
        return Report(time.perf_counter() - started), *parts

    def _gathered(self, rows: NDArray[np.integer]) -> Transitions:
        ring = self._ring
        steps = ring.steps[rows]
        if ring.discounts is None:
            discounts = (self._returns.gamma**steps).astype(np.float32)
            discounts = discounts[..., None].repeat(self._twins, axis=-1)
        else:
            discounts = ring.discounts[rows]
        batch = Transitions(
            fvs=ring.fvs[rows],
            actions=ring.actions[rows],
            returns=ring.returns[rows],
            next_fvs=ring.fvs[(rows + steps) % len(ring.steps)],
            discounts=discounts,
        )
        if ring.log_chances is None:
            return batch
        return OnPolicyTransitions(*batch, log_chances=ring.log_chances[rows])

    def state(self) -> Arrays:
        filled = {name: array[: self._written] for name, array in self._ring.arrays().items()}
        return filled | {"counts": np.array([self._written, self._timesteps])}

    def restore(self, state: Arrays) -> None:
        self._written, self._timesteps = state["counts"].tolist()
        for name, array in self._ring.arrays().items():
            array[: self._written] = state[name]

    def _store(self, rows: Rows) -> None:
        room, count = len(self._ring.steps), len(rows.steps)
        kept = min(room, count)
        places = (self._written + np.arange(count - kept, count)) % room
        for name, array in self._ring.arrays().items():
            array[places] = getattr(rows, name)[count - kept :]
        self._written += count
        self._timesteps += self._decisions(rows)

    def _decisions(self, rows: Rows) -> int:
        return int(np.count_nonzero(rows.steps)) * self._twins
