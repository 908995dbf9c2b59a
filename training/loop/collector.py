"""The way of an episode: from a simulator, perhaps through an aggregator, into the buffer."""

from itertools import cycle
from typing import Any, NamedTuple

from training.cluster.supervisor import Call, Worker
from training.loop.workers import Workers
from training.metrics.counters import Counters
from training.roles.messages import BufferSize, Experience, Report


class _Delivery(NamedTuple):
    source: Worker | None  # None for outside simulators
    episodes: int
    data: Any


class Collector:
    """It reads the workers' reports, and hands their data on by reference."""

    def __init__(self, workers: Workers, counters: Counters, requests: int) -> None:
        self._workers, self._supervisor, self._counters = workers, workers.supervisor, counters
        self._aggregators = cycle(workers.aggregators)
        self.requests = requests  # made so far; each one's number seeds its riders
        self.buffer: BufferSize = workers.ask(workers.replay, "size")

    def simulators_up(self) -> list[Worker]:
        self._supervisor.check_not_stuck(self._workers.simulators)
        return list(filter(self._supervisor.is_up, self._workers.simulators))

    def request(self, simulator: Worker) -> Call:
        """Have it play with the latest weights."""
        workers, supervisor = self._workers, self._supervisor
        self.requests += 1
        if workers.inference is None:
            return supervisor.call_for_data(simulator, "collect", workers.weights, self.requests)
        greedy = supervisor.backend.function(workers.inference.actor, "greedy")
        version = workers.snapshot.version
        return supervisor.call_for_data(simulator, "collect_with", greedy, version, self.requests)

    def store(self, requests: list[Call]) -> None:
        """Wait for their episodes, and store them in this order. Lost ones are passed over."""
        deliveries = [self._delivery(call) for call in requests]
        self._store([delivery for delivery in deliveries if delivery])

    def store_outside(self, report: Report, episodes: list[Experience]) -> None:
        self._counters.worked("client", report)
        self._store([_Delivery(None, report.episodes, episodes)])

    def sample(self, iteration: int, updates: int, batch_size: int) -> Call:
        replay = self._workers.replay
        return self._supervisor.call_for_data(replay, "sample", iteration, updates, batch_size)

    def _store(self, deliveries: list[_Delivery]) -> None:
        supervisor, replay = self._supervisor, self._workers.replay
        if any(map(supervisor.is_up, self._workers.aggregators)):
            deliveries = self._aggregated(deliveries)
        calls = [supervisor.call(replay, "add", delivery.data) for delivery in deliveries]
        for call, delivery in zip(calls, deliveries, strict=True):
            if result := supervisor.result(call, delivery.source):
                self.buffer, busy_s = result
                self._counters.worked("replay", Report(busy_s, delivery.episodes))

    def _aggregated(self, deliveries: list[_Delivery]) -> list[_Delivery]:
        in_turn = filter(self._supervisor.is_up, self._aggregators)
        calls = [
            (self._supervisor.call_for_data(next(in_turn), "aggregate", data), source)
            for source, _, data in deliveries
        ]
        return [delivery for pair in calls if (delivery := self._delivery(*pair))]

    def _delivery(self, call: Call, source: Worker | None = None) -> _Delivery | None:
        report: Report | None = self._supervisor.result(call, source)
        if report is None:
            return None
        self._counters.worked(call.worker.placement.role, report)
        return _Delivery(call.worker, report.episodes, call.data)
