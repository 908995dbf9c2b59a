"""Experience under buttons, where twins get different calls and so make different decisions.

Each building is sampled just before each rider arrives, which keeps twins in step. A sample is a
real decision, since one open call is offered again then. The choices between two samples count
only through the reward. docs/buttons.md says why the rewards read the true queues.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from controllers.parts.spec import AgentSpec
from controllers.protocol import explore
from simulator.kernel.features import to_half
from training.roles.batches import Batches
from training.roles.messages import Experience

RANDOM_START = 4  # riders whose cars are random; without them, twins would stay the same building

Greedy = Callable[[NDArray[np.float32]], NDArray[np.integer]]


def play_sampled(
    batches: Batches, agent: AgentSpec, greedy: Greedy, rng: np.random.Generator
) -> list[Experience]:
    hparams, count = agent.hparams, len(batches.units)
    length, twins = hparams.episode_riders, hparams.twins
    fvs = np.empty((count, length + 1, agent.row_size), np.float16)
    actions = np.empty((count, length + 1), np.int8)
    earned = np.zeros((count, length + 1))  # from the start up to each sample
    own_rewards, taken = np.zeros(count), np.zeros(count, np.int64)
    ends = np.full(count, length)  # each building's last sample
    while (taken <= ends).any():
        rows = batches.rows()
        epsilon = np.where(taken <= RANDOM_START, 1, hparams.epsilon)
        cars = explore(rng, greedy(rows), batches.eligible(), epsilon)
        at = np.flatnonzero(is_sample := batches.is_sample() & (taken <= ends))
        fvs[at, taken[at]], actions[at, taken[at]] = as_halves(rows[at]), cars[at]
        if hparams.own_reward:
            earned[at, taken[at]] = own_rewards[at]
            own_rewards += batches.own_rewards(cars)
        else:
            earned[at, taken[at]] = -batches.informed_totals(is_sample)
        # A jammed building has little left to teach, and its twins end with it.
        for jammed in at[batches.waiting_per_car()[at] > hparams.queue_limit]:
            own_set = slice(jammed - jammed % twins, jammed - jammed % twins + twins)
            ends[own_set] = np.minimum(ends[own_set], taken[jammed])
        taken[at] += 1
        batches.assign(cars)
        if (is_over := taken > ends).any():
            batches.stop(is_over)

    rewards = np.diff(earned / batches.units[:, None]).astype(np.float32)
    return [
        Experience(
            fvs[first : first + twins, : end + 1].swapaxes(0, 1).copy(),
            actions[first : first + twins, :end].T.copy(),
            rewards[first : first + twins, :end].T.copy(),
        )
        for first, end in zip(range(0, count, twins), ends[::twins], strict=True)
    ]


def as_halves(rows: NDArray[np.float32]) -> NDArray[np.float16]:
    halves = np.empty(rows.shape, np.float16)
    to_half(halves.view(np.uint16).ravel(), rows.view(np.int32).ravel())
    return halves
