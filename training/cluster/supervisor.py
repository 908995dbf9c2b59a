"""The supervisor starts the workers, makes the calls on them, and replaces those that fail."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from training.cluster.backends import Backend, LostError, WorkerError
from training.cluster.placement import Placement, describe
from training.cluster.waiting import Wait
from training.metrics.counters import Counters
from utils.errors import RunError

MAX_FAILURES = 3  # in a row, with no work done between them
POLL_S = 0.1
_ANSWER_S = 5.0
_LONGEST_START_S = 3600.0  # on a node that is there: beyond this it is not slow, but stuck


@dataclass(eq=False)
class Worker:
    """A role in its place. An `essential` one holds state, or the run cannot go on without it."""

    placement: Placement
    recipe: tuple[Any, ...]  # the role's class and its arguments
    essential: bool
    actor: Any = None
    starting: Any = None  # the reference of its first ping, until that is answered
    wait: Wait = field(init=False)  # for its latest start
    had_node_s: float = 0.0  # how far into that wait it was last seen to have a node
    life: int = 0  # how often it has been started
    failures: int = 0


class Call(NamedTuple):
    worker: Worker
    life: int
    result: Any  # a reference to something small, which the loop reads
    data: Any = None  # a reference to episodes or batches, which the loop only hands on
    number: int = 0  # of a request for episodes


class Supervisor:
    def __init__(
        self, backend: Backend, patience_s: float, counters: Counters, say: Callable[[str], None]
    ) -> None:
        """`patience_s` is how long a worker may be without a node. With one, it may be slow."""
        self.backend, self._patience_s = backend, patience_s
        self.counters, self._say = counters, say
        self.workers: list[Worker] = []

    def start(self, placement: Placement, recipe: tuple[Any, ...], essential: bool) -> Worker:
        worker = Worker(placement, recipe, essential)
        self._start(worker)
        self.workers.append(worker)
        return worker

    def stop(self) -> None:
        for worker in reversed(self.workers):  # other learners would complain of losing the first
            self.backend.kill(worker.actor)

    def call(self, worker: Worker, method: str, *arguments: Any) -> Call:
        return Call(worker, worker.life, self.backend.call(worker.actor, method, *arguments))

    def call_for_parts(self, worker: Worker, parts: int, method: str, *arguments: Any) -> Call:
        """Call a method that returns a report and that many parts. The call's `data` lists them."""
        report, *data = self.backend.call(worker.actor, method, *arguments, results=1 + parts)
        return Call(worker, worker.life, report, data)

    def call_for_data(self, worker: Worker, method: str, *arguments: Any) -> Call:
        """Call a method that returns a report and one part, which is the call's `data`."""
        call = self.call_for_parts(worker, 1, method, *arguments)
        return call._replace(data=call.data[0])

    def finished(self, calls: Sequence[Call], timeout_s: float = 0) -> list[int]:
        """The indices of those that have finished, once there is one or the time is up."""
        return self.backend.ready([call.result for call in calls], timeout_s)

    def ask(self, worker: Worker, method: str, *arguments: Any) -> Any:
        """Make a call, and wait for its result."""
        return self.result(self.call(worker, method, *arguments))

    def ask_all(self, workers: list[Worker], method: str, *arguments: Any) -> list[Any]:
        return self.results([self.call(worker, method, *arguments) for worker in workers])

    def result(self, call: Call, source: Worker | None = None) -> Any:
        """Wait for a call's result. The failure of an essential worker is raised.

        The result is None if another worker has failed, and is being replaced. It is also None if
        the data that the call was given from `source` is lost.
        """
        worker = call.worker
        try:
            result = self.backend.get(call.result)
        except WorkerError as error:
            if source is not None and not source.essential and isinstance(error, LostError):
                self.counters.count(source.placement.role, "references_lost")
                return None
            if worker.essential:
                raise
            self.counters.count(worker.placement.role, "references_lost")
            if call.life == worker.life:  # otherwise it has been replaced already
                self._replace(worker, str(error))
            return None
        if not worker.essential and call.life == worker.life:
            worker.failures = 0
        return result

    def results(self, calls: Sequence[Call]) -> list[Any]:
        """Wait for calls on essential workers. The first failure is raised at once, since the other
        workers may be waiting for the one that failed."""
        waiting = list(calls)
        while len(waiting) > 1:
            for index in reversed(self.finished(waiting, POLL_S)):
                self.result(waiting.pop(index))
        return [self.result(call) for call in calls]

    def check_alive(self, worker: Worker) -> None:
        """Wait for an essential worker to answer. Raises `WorkerError` if it has died."""
        self.backend.get(self.backend.ping(worker.actor))

    def is_up(self, worker: Worker, timeout_s: float = 0) -> bool:
        """False while it is starting, or waiting for a node to start on."""
        if worker.starting is not None and self.backend.ready([worker.starting], timeout_s):
            self.backend.admit(worker.placement)  # its node may have joined since the run began
            try:
                self.backend.get(worker.starting)
                worker.starting = None
            except WorkerError as error:
                self._replace(worker, str(error))
        return worker.starting is None

    def is_overdue(self, worker: Worker) -> bool:
        """For a worker that the run is waiting for: whether there is no hope of its start."""
        if self.is_up(worker):
            return False
        worker.wait.mention(lambda: self._awaited(worker.placement))
        return self._why_stuck(worker) is not None

    def check_not_stuck(self, workers: list[Worker]) -> None:
        """The run needs one of these. Give up once there is no hope of any."""
        if not workers or any(map(self.is_up, workers)) or not self.is_overdue(workers[0]):
            return
        if all(reasons := [self._why_stuck(worker) for worker in workers]):
            role = workers[0].placement.role
            raise RunError(f"no {role} has started {reasons[0]}. The run can be resumed")

    def wait_until_up(self, workers: list[Worker]) -> None:
        for worker in workers:
            while not self.is_up(worker, POLL_S):
                self.check_not_stuck([worker])

    @property
    def essential(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.essential]

    def restart_essential(self, error: WorkerError) -> None:
        """Start every essential worker again, since their states belong together."""
        until = time.monotonic() + _ANSWER_S
        failed = {each: cause for each in self.essential if (cause := self._death(each, until))}
        failed = failed or {self.essential[0]: str(error)}  # all are alive, so a call raised
        for worker in reversed(self.essential):
            if worker in failed:
                self._replace(worker, failed[worker])
            else:
                self._start(worker)

    def checkpoint_written(self) -> None:
        """Forgive the essential workers' failures. Only saved work does that, or a worker could
        fail for ever between two checkpoints."""
        for worker in self.essential:
            worker.failures = 0

    def _awaited(self, placement: Placement) -> str:
        if self.backend.has_node(placement):
            return f"the {placement.name} to start, which is slow on a busy machine"
        return f"a node with {describe(placement.resources)} for the {placement.name}"

    def _why_stuck(self, worker: Worker) -> str | None:
        waited_s = worker.wait.so_far_s
        if waited_s > worker.had_node_s + self._patience_s:
            if not self.backend.has_node(worker.placement):
                needs = describe(worker.placement.resources)
                return f"in {waited_s:.0f} s: it needs a node with {needs}"
            if waited_s > self._patience_s + _LONGEST_START_S:
                return f"in {waited_s:.0f} s, though it has a node"
            worker.had_node_s = waited_s
        return None

    def _death(self, worker: Worker, until: float) -> str | None:
        """The cause, if the worker has died. Silence is no proof of that, since a learner may be
        waiting for another that has died."""
        if worker.starting is not None:
            return None
        try:
            answer = self.backend.ping(worker.actor)
            if self.backend.ready([answer], max(1, until - time.monotonic())):
                self.backend.get(answer)
        except WorkerError as error:
            return str(error)
        return None

    def _replace(self, worker: Worker, cause: str) -> None:
        name = worker.placement.name
        worker.failures += 1
        if worker.failures == MAX_FAILURES:
            raise RunError(f"the {name} failed {MAX_FAILURES} times in a row: {cause}")
        gist = cause.strip().partition("\n")[0]
        self.counters.count(worker.placement.role, "restarts")
        self._say(f"the {name} failed, and is replaced as soon as there is room: {gist[:200]}")
        self._start(worker)

    def _start(self, worker: Worker) -> None:
        if worker.life:
            self.backend.kill(worker.actor)
        worker.actor = self.backend.start(worker.placement, *worker.recipe)
        worker.starting = self.backend.ping(worker.actor)
        worker.wait, worker.had_node_s = Wait(self._say), 0.0
        worker.life += 1
