"""When checkpoints are made. A thread writes them, so workers stop only to hand over arrays."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from controllers.policy_files import Policy
from training.cluster.supervisor import Call
from training.loop.workers import Workers
from training.roles.messages import Report
from training.storage.checkpoint_files import About, Checkpoint, CheckpointFiles
from utils.errors import RunError

Policies = dict[Path, Policy]
_LEAVING_S = 10


class Checkpoints:
    def __init__(self, folder: Path, workers: Workers) -> None:
        self._files, self._workers = CheckpointFiles(folder, workers.setup.run_id), workers
        self._supervisor = workers.supervisor
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[float] | None = None
        self._last = time.monotonic()
        self._has_had_one = False

    def latest(self, warn: bool) -> Checkpoint | None:
        """The newest that is whole, or None if the run has not got as far as one."""
        self._thread.submit(int).result()  # after any that is being written
        self._writing, search = None, self._files.newest()
        if search.checkpoint is None and self._has_had_one:
            raise RunError(f"{self._files.folder}: no checkpoint is left to go back to")
        if search.checkpoint is not None:
            self._has_had_one = True
            if warn:
                search.accept()
        return search.checkpoint

    def is_due(self) -> bool:
        if self._writing is not None and self._writing.done():
            self.wait()
        every_s = self._workers.setup.settings.checkpoint_every_s
        return self._writing is None and time.monotonic() >= self._last + every_s

    def save(self, about: About, policies: Policies) -> None:
        self.wait()
        self._last, workers = time.monotonic(), self._workers
        calls = [
            self._supervisor.call(each, "state") for each in (workers.trainer, *workers.shards)
        ]
        self._writing = self._thread.submit(self._write, calls, about, policies)
        if workers.setup.settings.cluster.local_mode:  # where the arrays are the roles' own
            self.wait()

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            self._supervisor.counters.worked("checkpoint", Report(writing.result()))
            self._supervisor.checkpoint_written()

    def leave_ray(self) -> None:
        """Ray aborts the whole process if it is shut down while the thread fetches arrays. The
        workers have ended, so that fetch soon ends too, unless Ray itself has died."""
        wait([self._thread.submit(int)], _LEAVING_S)

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, calls: list[Call], about: About, policies: Policies) -> float:
        started = time.perf_counter()
        trainer, *shards = map(self._supervisor.result, calls)
        checkpoint = Checkpoint(about, trainer, shards)
        try:
            self._files.write(checkpoint)
            self._has_had_one = True
            for path, policy in policies.items():
                policy.save(path)
        except OSError as error:
            raise RunError(
                f"cannot write {self._files.path(about.iteration)}: {error.strerror}. What was "
                f"saved before is intact: make room, then use --resume {self._files.folder}"
            ) from None
        self._files.prune(about.iteration)
        return time.perf_counter() - started
