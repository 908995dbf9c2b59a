"""The way of an episode: from a simulator, perhaps through an aggregator, into the buffer."""

from itertools import cycle
from typing import Any, NamedTuple

from training.cluster.supervisor import Call, Worker
from training.loop.sampling import Sampled, sample
from training.loop.workers import Workers
from training.metrics.counters import Counters
from training.planning.plan import Plan
from training.roles.messages import BufferSize, Experience, Report, shard_for


class _Delivery(NamedTuple):
    source: Worker | None  # None for outside simulators
    episodes: int
    data: Any
    shard: int


class Collector:
    """It reads the workers' reports, and hands their data on by reference."""

    def __init__(self, workers: Workers, counters: Counters, requests: int) -> None:
        self._workers, self._supervisor, self._counters = workers, workers.supervisor, counters
        self._aggregators = cycle(workers.aggregators)
        self.requests = requests  # made so far; each one's number seeds its riders
        self._sizes: list[BufferSize] = workers.ask_all(workers.shards, "size")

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
            greedy = supervisor.backend.function(workers.inference.actor, "greedy")
            how = ("collect_with", greedy, workers.snapshot.version)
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

    def sample(self, plan: Plan, iteration: int) -> Sampled:
        return sample(plan, self._workers, [size.held for size in self._sizes], iteration)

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
            return None
        self._counters.worked(call.worker.placement.role, report)
        return _Delivery(call.worker, report.episodes, call.data, shard)
