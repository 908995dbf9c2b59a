"""The replay buffer: n-step transitions in preallocated arrays."""

import time

import numpy as np

from controllers.transitions import Transitions
from simulator.kernel.features import layout
from training.roles.messages import Parcels, Receipt, Sender, Work
from training.roles.returns import Rows, episodes_in, prepare
from utils.archives import Arrays
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator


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
        self._ring = Rows(
            np.zeros((*shape, features), np.float16),
            np.zeros(shape, np.int8),
            np.zeros(shape, np.float32),
            np.zeros(shape[0], np.int32),
        )
        self._written = self._timesteps = 0  # rows and decisions, ever
        self._sampled: list[Work] = []  # since the last receipt

    def add(self, parcels: Parcels) -> Receipt:
        started = time.perf_counter()
        (blocks, account), waited_s = prepare(parcels, self._hparams)
        for rows in blocks:
            self._store(rows)
        if parcels:
            busy_s = time.perf_counter() - started - waited_s
            account.done.append(Work(Sender("replay"), busy_s, episodes_in(account)))
        account.done.extend(self._sampled)
        self._sampled = []
        return Receipt(self._timesteps, self._decisions(self._ring), account)

    def sample(self, iteration: int, updates: int) -> Transitions:
        """A batch for each update, along the first axis."""
        started, hparams, ring = time.perf_counter(), self._hparams, self._ring
        rng = generator(Stream.REPLAY, hparams.seed, iteration)
        shape = (updates, max(1, hparams.batch_size // hparams.twins))
        rows = rng.choice(np.flatnonzero(ring.steps), shape)
        steps = ring.steps[rows]
        discounts = (hparams.gamma**steps).astype(np.float32)
        batches = Transitions(
            fvs=ring.fvs[rows],
            actions=ring.actions[rows],
            returns=ring.returns[rows],
            next_fvs=ring.fvs[(rows + steps) % len(ring.steps)],
            discounts=discounts[..., None].repeat(hparams.twins, axis=-1),
        )
        self._sampled.append(Work(Sender("replay"), time.perf_counter() - started))
        return batches

    def state(self) -> Arrays:
        filled = {name: array[: self._written] for name, array in self._ring._asdict().items()}
        return filled | {"counts": np.array([self._written, self._timesteps])}

    def restore(self, state: Arrays) -> None:
        self._written, self._timesteps = state["counts"].tolist()
        for name, array in self._ring._asdict().items():
            array[: self._written] = state[name]

    def _store(self, rows: Rows) -> None:
        room, count = len(self._ring.steps), len(rows.steps)
        kept = min(room, count)
        places = (self._written + np.arange(count - kept, count)) % room
        for name, array in self._ring._asdict().items():
            array[places] = getattr(rows, name)[count - kept :]
        self._written += count
        self._timesteps += self._decisions(rows)

    def _decisions(self, rows: Rows) -> int:
        return int(np.count_nonzero(rows.steps)) * self._hparams.twins
