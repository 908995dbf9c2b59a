"""Checkpoints: all that a run needs to carry on as if it had never stopped.

Every random draw is seeded by a counter that is saved, and simulators keep nothing between
requests. A round of episodes under way is in the buffer before the buffer is saved.
"""

import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from training.cluster.backends import fetch
from training.loop.workers import Team
from training.plan import Job
from training.roles.messages import Sender, Snapshot, Work
from training.run_folder import RunFolder
from utils.archives import Arrays, DamagedError, read_archive, write_archive
from utils.errors import InputError, InputWarning, RunError, located

FORMAT_VERSION = 1
_KEPT = 2


class Checkpoint(NamedTuple):
    about: dict[str, Any]
    arrays: Arrays  # named "trainer/..." and "replay/..."

    def part(self, role: str) -> Arrays:
        pairs = ((name.partition("/"), array) for name, array in self.arrays.items())
        return {name: array for (owner, _, name), array in pairs if owner == role}


class Checkpoints:
    """They are written by a thread, so the roles stop only to hand over their arrays."""

    def __init__(self, folder: RunFolder, job: Job) -> None:
        self._folder, self._job = folder, job
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[float] | None = None
        self._last = time.monotonic()

    def latest(self) -> Checkpoint | None:
        """The newest that is whole, or None if the run never got as far as one."""
        self._thread.submit(int).result()  # after any that is being written
        self._writing, damaged = None, []
        for path in reversed(self._paths()):
            with located(path):
                try:
                    checkpoint = Checkpoint(*read_archive(path, FORMAT_VERSION, "checkpoint"))
                except DamagedError:
                    damaged.append(path)
                    continue
            for bad in damaged:
                warnings.warn(f"{bad} is damaged; going back to {path.name}", InputWarning, 2)
                bad.rename(bad.with_suffix(".damaged"))
            return checkpoint
        if damaged:
            raise InputError(f"{self._folder.path}: every checkpoint is damaged")
        return None

    def is_due(self, team: Team) -> bool:
        if self._writing is not None and self._writing.done():
            self.wait(team)
        every_s = self._job.settings.checkpoint_every_s
        return self._writing is None and time.monotonic() >= self._last + every_s

    def save(self, team: Team, about: dict[str, Any]) -> None:
        self.wait(team)
        self._last = time.monotonic()
        states = {
            "trainer": team.trainer.actor.state.remote(),
            "replay": team.replay.actor.state.remote(),
        }
        about = about | {"requests": team.requests}
        self._writing = self._thread.submit(self._write, team.snapshot, about, states)
        if self._job.settings.cluster.local_mode:  # where the arrays are the roles' own
            self.wait(team)

    def wait(self, team: Team) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            team.monitor.worked(Work(Sender("checkpoint"), writing.result()))
            for member in team.core:
                member.worked()

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, snapshot: Snapshot, about: dict[str, Any], states: dict[str, Any]) -> float:
        started = time.perf_counter()
        arrays = {
            f"{role}/{name}": array
            for role, state in states.items()
            for name, array in fetch(state).items()
        }
        path = self._folder.path / f"checkpoint-{snapshot.version:09}.npz"
        try:
            write_archive(path, FORMAT_VERSION, about, arrays)
            self._folder.write_policy(self._job, snapshot.weights)
        except OSError as error:
            raise RunError(
                f"cannot write {path}: {error.strerror}. What was saved before is intact: "
                f"make room, then use --resume {self._folder.path}"
            ) from None
        for old in self._paths()[:-_KEPT]:
            old.unlink()
        return time.perf_counter() - started

    def _paths(self) -> list[Path]:
        return sorted(self._folder.path.glob("checkpoint-*.npz"))
