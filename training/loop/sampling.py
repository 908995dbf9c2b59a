"""Which shard supplies which learner with how much of a batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.cluster.supervisor import Call
from training.loop.workers import Workers
from training.planning.plan import Plan
from utils.settings.seeds import Stream, generator


class Sampled(NamedTuple):
    """The batches of one iteration, on their way from the shards to the learners."""

    calls: list[Call]
    parts: list[list[Any]]  # for each learner, a reference from each shard that supplies it


def sample(plan: Plan, workers: Workers, held: Sequence[int], iteration: int) -> Sampled:
    """`held` has the decisions in each shard."""
    hparams, learners = plan.hparams, len(workers.learners)
    sets = max(1, hparams.batch_size // hparams.twins)
    widths = share_out(sets, held, learners, generator(Stream.SHARDS, hparams.seed, iteration))
    batches = Sampled([], [[] for _ in range(learners)])
    for shard, own in zip(workers.shards, widths, strict=True):
        if len(takers := np.flatnonzero(own)):
            arguments = iteration, plan.updates_per_iteration, own[takers].tolist()
            call = workers.supervisor.call_for_parts(shard, len(takers), "sample", *arguments)
            batches.calls.append(call)
            for learner, part in zip(takers, call.data, strict=True):
                batches.parts[learner].append(part)
    return batches


def share_out(
    sets: int, held: Sequence[int], learners: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """[shard, learner]: the sets of twins in a batch.

    A batch is laid out by shard and cut into equal parts, so it is the same for any number of
    learners, and each has few shards to hear from. Shares are rounded at random, so that every
    decision is as likely to be drawn as any other.
    """
    ends = (sets * np.cumsum([0, *held]) + rng.integers(sum(held))) // sum(held)
    cuts = np.arange(learners + 1) * (sets // learners)
    return np.asarray(np.diff(np.diff(np.minimum.outer(ends, cuts), axis=0), axis=1))
