"""The role that makes experience from stored episodes, in a simulator's place."""

import time
from collections.abc import Sequence

import numpy as np

from controllers.episodes.files import StoredEpisodes
from controllers.episodes.replaying import Chunk, Piece, Replayer
from controllers.observations import Observer
from controllers.parts.spec import AgentSpec
from simulator.kernel.records import NONE
from simulator.tables.installation import install
from training.roles.messages import Experience, Report, Snapshot
from training.roles.returns import played


class Reader:
    """A request's number says which chunk it gets, and after the last the first comes again. So
    the reader needs no checkpoint."""

    def __init__(self, stored: StoredEpisodes, agent: AgentSpec, chunks: Sequence[Chunk]) -> None:
        observer = agent.observer()
        self._replayer, self._chunks = Replayer(stored, observer), chunks
        self._unit, self._gamma = reward_unit(stored, observer), agent.hparams.gamma

    def collect(self, _: Snapshot | None, request: int) -> tuple[Report, list[Experience]]:
        started = time.perf_counter()
        pieces = self._replayer.pieces(self._chunks[(request - 1) % len(self._chunks)])
        episodes = [_experience(piece, self._unit) for piece in pieces]
        sums = played(episodes, self._gamma)
        return Report(time.perf_counter() - started, len(episodes), None, sums), episodes


def reward_unit(stored: StoredEpisodes, observer: Observer) -> float:
    """What the agent divides this building's rewards by, as in `Observer.unit`."""
    return install(stored.scenario).profile.unit_cost if observer.any_building else 1.0


def _experience(piece: Piece, unit: float) -> Experience:
    """An offer that got no car is no choice to learn from. Its reward goes to the one before."""
    chosen = np.flatnonzero(piece.choices["car"] != NONE)
    return Experience(
        piece.rows[np.append(chosen, -1), None].astype(np.float16),
        piece.choices["car"][chosen, None].astype(np.int8),
        (np.add.reduceat(piece.rewards, chosen)[:, None] / unit).astype(np.float32),
    )
