"""Feeds, the evaluation schedule and the supervisor, with real roles in this process."""

import dataclasses

import numpy as np
import pytest

from training.cluster.backends import LocalBackend, LostError, WorkerError
from training.cluster.placement import place_workers
from training.cluster.supervisor import Supervisor
from training.loop.collector import Collector
from training.loop.evaluations import Evaluations
from training.loop.feeds import make_feed
from training.loop.workers import Workers
from training.metrics.counters import Counters
from training.settings import Collecting, Settings
from training.setup.run_setup import RunSetup
from utils.errors import RunError
from utils.hyper_params import HyperParams

ROUND = 64  # decisions
LEARNER = HyperParams(
    episode_riders=16, twins=2, batch_size=16, min_replay_decisions=100, replay_megabytes=2
)


@dataclasses.dataclass
class Pending:
    method: str
    value: object


class Scripted(LocalBackend):
    """It notes each call. Those in `slow` never finish, and those in `faults` fail once each."""

    def __init__(self, placements):
        super().__init__(placements)
        self.calls, self.slow, self.faults = [], set(), []

    def call(self, actor, method, *arguments, results=1):
        self.calls.append(method)
        value = super().call(actor, method, *arguments)
        if self.faults and self.faults[0][0] == method:
            error = self.faults.pop(0)[1]
            value = (error, None) if results > 1 else error
        return (Pending(method, value[0]), *value[1:]) if results > 1 else Pending(method, value)

    def get(self, reference):
        value = getattr(reference, "value", reference)
        if isinstance(value, WorkerError):
            raise value
        return value

    def ready(self, references, timeout_s=0):
        methods = [getattr(reference, "method", None) for reference in references]
        return [index for index, method in enumerate(methods) if method not in self.slow]


class Loop:
    """Its trainer only counts: each iteration gives the same weights the next version."""

    def __init__(self, **collecting):
        collecting = Collecting(evolvers=4, **collecting)
        settings = Settings(learner=LEARNER, collecting=collecting, eval_episodes=1, eval_riders=20)
        self.setup, self.counters, self.said = RunSetup.new(settings), Counters(), []
        self.backend = Scripted(place_workers(settings))
        self.supervisor = Supervisor(self.backend, 60, self.counters, self.said.append)
        self.workers = Workers(self.setup, self.supervisor)
        self.workers.broadcast(self.workers.supervisor.ask(self.workers.trainer, "snapshot"))
        self.collector = Collector(self.workers, requests=0)
        self.feed = make_feed(self.workers, self.collector, inbox=None)

    def iterate(self):
        while not (batches := self.feed.next_batches()):
            pass
        self.feed.collect_during([self.supervisor.call(self.workers.trainer, "snapshot")])
        self.next_version()
        return batches.parts[0][0]

    def next_version(self):
        snapshot = self.workers.snapshot
        self.workers.broadcast(snapshot._replace(version=snapshot.version + 1))


def test_lockstep_fills_the_buffer_and_then_stays_one_round_ahead_of_the_trainer():
    loop = Loop()
    stored, versions = [], []
    for _ in range(4):
        loop.backend.calls.clear()
        assert loop.iterate().actions.shape == (5, 8, 2)
        stored.append(loop.collector.buffer.timesteps / ROUND)
        versions.append(loop.counters.take_oldest_version())
    assert (stored, versions) == ([2, 3, 4, 5], [0, 0, 1, 2])
    assert loop.backend.calls[:3] == ["collect", "add", "sample"]  # no simulator waits


def test_settling_for_a_checkpoint_or_using_aggregators_changes_no_batch():
    plain, settled, aggregated = (
        Loop(simulators=3),
        Loop(simulators=3),
        Loop(simulators=3, aggregators=2),
    )
    for _ in range(3):
        expected = plain.iterate()
        np.testing.assert_equal(settled.iterate(), expected)
        np.testing.assert_equal(aggregated.iterate(), expected)
        settled.feed.settle()
        assert settled.collector.buffer.timesteps == ROUND * settled.collector.requests
    assert aggregated.counters.roles["aggregator"]["batches_out"] == 9


def test_free_running_holds_the_trainer_back_for_slow_simulators():
    loop = Loop(asynchronous=True, simulators=2)
    loop.iterate()
    loop.backend.slow = {"collect"}
    iterations = 1 + sum(loop.feed.next_batches() is not None for _ in range(20))
    assert iterations * loop.setup.samples_per_iteration <= 1.25 * loop.collector.buffer.timesteps
    assert iterations < 5


def test_free_running_holds_simulators_back_for_a_slow_trainer():
    loop = Loop(asynchronous=True, simulators=2)
    loop.iterate()
    for _ in range(20):
        loop.feed.collect_during([loop.supervisor.call(loop.workers.trainer, "snapshot")])
    # One iteration is trained, one is sampled and one is stored. Collection is two beyond those.
    assert loop.collector.buffer.timesteps == 5 * loop.setup.decisions_per_iteration


def test_a_failed_simulator_costs_its_round_and_never_troubles_the_buffer():
    loop = Loop(simulators=2)
    loop.backend.faults = [("collect", WorkerError("it died"))]
    loop.iterate()
    loop.feed.settle()
    assert loop.collector.buffer.timesteps == ROUND * (loop.collector.requests - 1)
    assert loop.backend.calls.count("add") == loop.collector.requests - 1
    totals = loop.counters.roles["simulator"]
    assert (totals["restarts"], totals["references_lost"]) == (1, 1)
    assert loop.said == [
        "the simulator 0 failed, and is replaced as soon as there is room: it died"
    ]


def test_lost_episodes_are_counted_but_a_failed_buffer_is_raised():
    loop = Loop()
    loop.backend.faults = [("add", LostError("its node has gone"))]
    loop.iterate()
    assert (loop.counters.roles["simulator"]["references_lost"], loop.said) == (1, [])
    loop.backend.faults = [("add", WorkerError("it died"))]
    with pytest.raises(WorkerError):
        loop.iterate()


def test_only_failures_in_a_row_end_the_run():
    loop = Loop()
    for _ in range(3):
        loop.backend.faults = [("collect", WorkerError("now and then"))]
        for _ in range(4):
            loop.iterate()
    assert loop.counters.roles["simulator"]["restarts"] == 3
    loop.backend.faults = [("collect", WorkerError("always"))] * 9
    with pytest.raises(RunError, match="simulator 0 failed 3 times in a row: always"):
        for _ in range(9):
            loop.iterate()


def scored_versions(loop, evaluations, iterations):
    scores = evaluations.offer()
    for _ in range(iterations):
        loop.next_version()
        scores += evaluations.offer()
    return [score.version for score, _ in scores]


def test_evaluations_come_at_doubling_gaps_and_then_regularly_and_last_of_all():
    loop = Loop()
    evaluations = Evaluations(loop.workers, every_iterations=5, scored=None)
    assert scored_versions(loop, evaluations, 20) == [0, 1, 2, 4, 8, 13, 18]
    assert [score.version for score, _ in evaluations.finish()] == [20]
    assert evaluations.finish() == []
    resumed = Evaluations(loop.workers, every_iterations=5, scored=18)
    assert scored_versions(loop, resumed, 4) == [23]


def test_with_no_interval_only_the_first_weights_and_the_last_are_evaluated():
    loop = Loop()
    evaluations = Evaluations(loop.workers, every_iterations=0, scored=None)
    assert scored_versions(loop, evaluations, 5) == [0]
    ((score, snapshot),) = evaluations.finish()
    assert score.version == snapshot.version == 5


def test_training_never_waits_for_an_evaluation_and_only_one_runs():
    loop = Loop()
    evaluations, loop.backend.slow = Evaluations(loop.workers, 1, None), {"evaluate"}
    assert scored_versions(loop, evaluations, 6) == []
    assert (loop.backend.calls.count("evaluate"), evaluations.awaited) == (1, 0)
    loop.backend.slow = set()
    assert scored_versions(loop, evaluations, 0) == [0, 6]


def test_the_final_weights_are_scored_by_a_replacement_if_the_evaluator_fails():
    loop = Loop()
    loop.backend.faults = [("evaluate", WorkerError("it died"))]
    assert [score.version for score, _ in Evaluations(loop.workers, 1, None).finish()] == [0]
    assert loop.counters.roles["evaluator"]["restarts"] == 1
