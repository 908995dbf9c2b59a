"""The collecting loop. Each building is sampled as each rider arrives, which keeps twins in step.

A rider at a panel is a decision. Behind buttons, one open call is offered again at that moment, and
the choices between two samples count only through the reward. docs/reference/agent.md says why the
rewards read the true queues. A driver has no twin, and each of its moves is a sample.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from controllers.parts.spec import AgentSpec
from controllers.protocol import explore
from simulator.kernel.rows.floats import store_halves
from training.roles.batches import Batches
from training.roles.messages import Experience

RANDOM_START = 4  # riders whose cars are random; without them, twins would stay the same building
_NEVER = -1e9  # a logit

Prefer = Callable[[NDArray[np.float32]], NDArray[np.float32]]  # from rows to preferences


def play_sampled(
    batches: Batches, agent: AgentSpec, prefer: Prefer, rng: np.random.Generator
) -> list[Experience]:
    hparams, count = agent.hparams, len(batches.units)
    length, twins = hparams.episode_riders, hparams.twins
    shape = (count // twins, length + 1, twins)
    fvs, actions = np.empty((*shape, agent.row_size), np.float16), np.empty(shape, np.int8)
    earned = np.zeros(shape)  # from the start up to each sample
    times_s, log_chances = np.zeros(shape), np.zeros(shape, np.float32)
    own_rewards, taken = np.zeros(count), np.zeros(count, np.int64)
    ends = np.full(count, length)  # each building's last sample
    halves = fvs.view(np.uint16).reshape(-1, agent.row_size)
    firsts = np.ravel_multi_index((np.arange(count) // twins, 0, np.arange(count) % twins), shape)
    while (is_wanted := taken <= ends).any():
        rows, samples = batches.rows(), batches.samples()
        (at,) = (samples["is_due"] & is_wanted).nonzero()
        places = (firsts + twins * taken)[at]
        if hparams.on_policy:
            cars, drawn = _draw(prefer(rows), rng)
            log_chances.put(places, drawn[at])
        else:
            epsilon = np.where(samples["rides"] <= RANDOM_START, 1, hparams.epsilon)
            cars = explore(rng, prefer(rows).argmax(axis=1), batches.eligible(), epsilon)
        store_halves(halves, places, rows.view(np.int32), at)
        actions.put(places, cars[at])
        earned.put(places, (own_rewards if hparams.own_reward else -samples["total"])[at])
        if hparams.own_reward:
            own_rewards += batches.own_rewards(cars)
        # Plans cost more as queues grow, and a jammed building has little left to teach.
        for jammed in at[samples["queue"][at] > hparams.queue_limit]:
            own_set = slice(jammed - jammed % twins, jammed - jammed % twins + twins)
            ends[own_set] = np.minimum(ends[own_set], taken[jammed])
        taken[at] += 1
        batches.assign(cars)
        if hparams.drives:  # its riders may run out before its decisions do
            times_s.put(places, samples["now_s"][at])
            ends = np.where(batches.active(), ends, np.minimum(ends, taken - 1))
        if (is_over := is_wanted & (taken > ends)).any():
            batches.stop(is_over)

    rewards = np.diff(earned / batches.units[::twins, None, None], axis=1).astype(np.float32)
    return [
        Experience(
            fvs[i, : end + 1],
            actions[i, :end],
            rewards[i, :end],
            times_s=times_s[i, : end + 1, 0] if hparams.drives else None,
            log_chances=log_chances[i, :end] if hparams.on_policy else None,
        )
        for i, end in enumerate(ends[::twins])
    ]


def _draw(
    logits: NDArray[np.float32], rng: np.random.Generator
) -> tuple[NDArray[np.integer], NDArray[np.float32]]:
    """A choice for each row, and the log of its chance."""
    logits = logits.clip(_NEVER)  # a building that has ended may have no choice left
    choices = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return choices, logits[np.arange(len(logits)), choices] - np.logaddexp.reduce(logits, axis=1)
