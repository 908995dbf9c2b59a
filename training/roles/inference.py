"""Central inference: one network beside the trainer picks for every simulator, as in SEED RL."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from controllers.parts.spec import AgentSpec
from training.roles.messages import Snapshot

_PATIENCE_S = 0.002  # for the other simulators, so that a slow or lost one holds up no one


class Inference:
    def __init__(self, agent: AgentSpec, simulators: int) -> None:
        from controllers.neural.acting import QFunction

        self._q, self._simulators = QFunction(agent), simulators
        self._waiting: list[tuple[NDArray[np.float32], asyncio.Future[NDArray[np.float32]]]] = []

    async def load(self, snapshot: Snapshot) -> None:
        self._q.set_weights(snapshot.weights)

    async def preferences(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Every simulator sends the same number of rows."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((rows, answer))
        if len(self._waiting) < self._simulators:
            await asyncio.wait([answer], timeout=_PATIENCE_S)
        if not answer.done():
            self._answer_all()
        return np.asarray(answer.result())

    def _answer_all(self) -> None:
        waiting, self._waiting = self._waiting, []
        # Padded to a power of two, since each size of batch is compiled anew.
        padded = min(self._simulators, 1 << (len(waiting) - 1).bit_length())
        rows = [waiting[index % len(waiting)][0] for index in range(padded)]
        answers = np.split(self._q.preferences(np.concatenate(rows)), padded)
        for (_, answer), own in zip(waiting, answers, strict=False):
            answer.set_result(own)
