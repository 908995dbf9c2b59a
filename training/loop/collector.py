"""The way of an episode: from a simulator, perhaps through an aggregator, into the buffer,
and from there in batches to the learners."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.cluster.backends import ask_actor
from training.cluster.supervisor import Call, Worker
from training.loop.workers import Workers
from training.roles.messages import BufferSize, Experience, Report, shard_for
from utils.settings.seeds import Stream, generator


class Sampled(NamedTuple):
    """The batches of one iteration, on their way from the shards to the learners."""

    calls: list[Call]
    parts: list[list[Any]]  # for each learner, a reference from each shard that supplies it


class _Delivery(NamedTuple):
    source: Worker | None  # None for outside simulators
    episodes: int
    data: Any
    shard: int


class Collector:
    """It reads the workers' reports, and hands their data on by reference."""

    def __init__(self, workers: Workers, requests: int, riders: int = 0) -> None:
        self._workers, self._supervisor = workers, workers.supervisor
        self._counters, self._aggregators = workers.supervisor.counters, cycle(workers.aggregators)
        self.requests = requests  # made so far; each one's number seeds its riders
        self.riders = riders  # that the simulators have met
        self._sizes: list[BufferSize] = workers.supervisor.ask_all(workers.shards, "size")

    @property
    def buffer(self) -> BufferSize:
        """Of all the shards together."""
        return BufferSize(*map(sum, zip(*self._sizes, strict=True)))

    def sources_up(self) -> list[Worker]:
        self._supervisor.check_not_stuck(self._workers.sources)
        return list(filter(self._supervisor.is_up, self._workers.sources))

    def request(self, source: Worker) -> Call:
        """Have a simulator play with the latest weights, or the reader read on."""
        workers, supervisor = self._workers, self._supervisor
        self.requests += 1
        how: tuple[Any, ...] = ("collect", workers.weights)
        if workers.inference is not None:
            prefer = partial(ask_actor, workers.inference.actor, "preferences")
            how = ("collect_with", prefer, workers.snapshot.version)
        return supervisor.call_for_data(source, *how, self.requests)._replace(number=self.requests)

    def store(self, requests: list[Call]) -> None:
        """Wait for their episodes, and store them in this order. Lost ones are passed over.

        The shards take turns, by the numbers of the requests.
        """
        deliveries = [self._delivery(c, shard_for(c.number, len(self._sizes))) for c in requests]
        self._store([delivery for delivery in deliveries if delivery])

    def store_outside(self, report: Report, episodes: list[Experience]) -> None:
        self._counters.worked("client", report)
        emptiest = self._sizes.index(min(self._sizes))
        self._store([_Delivery(None, report.episodes, episodes, emptiest)])

    def sample(self, iteration: int) -> Sampled:
        setup, learners = self._workers.setup, len(self._workers.learners)
        sets = max(1, setup.hparams.batch_size // setup.hparams.twins)
        rng = generator(Stream.SHARDS, setup.hparams.seed, iteration)
        widths = share_out(sets, [size.held for size in self._sizes], learners, rng)
        batches = Sampled([], [[] for _ in range(learners)])
        for shard, own in zip(self._workers.shards, widths, strict=True):
            if len(takers := np.flatnonzero(own)):
                arguments = iteration, setup.updates_per_iteration, own[takers].tolist()
                call = self._supervisor.call_for_parts(shard, len(takers), "sample", *arguments)
                batches.calls.append(call)
                for learner, part in zip(takers, call.data, strict=True):
                    batches.parts[learner].append(part)
        return batches

    def _store(self, deliveries: list[_Delivery]) -> None:
        supervisor, shards = self._supervisor, self._workers.shards
        if any(map(supervisor.is_up, self._workers.aggregators)):
            deliveries = self._aggregated(deliveries)
        calls = [supervisor.call(shards[each.shard], "add", each.data) for each in deliveries]
        for call, delivery in zip(calls, deliveries, strict=True):
            if result := supervisor.result(call, delivery.source):
                self._sizes[delivery.shard], busy_s = result
                self._counters.worked("replay", Report(busy_s, delivery.episodes))

    def _aggregated(self, deliveries: list[_Delivery]) -> list[_Delivery]:
        in_turn = filter(self._supervisor.is_up, self._aggregators)
        calls = [
            (self._supervisor.call_for_data(next(in_turn), "aggregate", data), shard, source)
            for source, _, data, shard in deliveries
        ]
        return [delivery for each in calls if (delivery := self._delivery(*each))]

    def _delivery(self, call: Call, shard: int, source: Worker | None = None) -> _Delivery | None:
        report: Report | None = self._supervisor.result(call, source)
        if report is None:
            if self._workers.inference is not None:  # its death shows as a simulator's failure
                self._supervisor.check_alive(self._workers.inference)
            return None
        self._counters.worked(call.worker.placement.role, report)
        self.riders += report.riders
        return _Delivery(call.worker, report.episodes, call.data, shard)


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
