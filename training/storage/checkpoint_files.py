"""`checkpoint-N.npz`: all that a run needs to carry on as if it had never stopped.

Every random draw is seeded by a counter that is saved, and simulators keep nothing between
requests. A round of episodes under way is in the buffer before the buffer is saved.
"""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from utils.errors import InputError, located
from utils.messages.notices import notify
from utils.settings.schema import build, validate
from utils.storage.archives import Arrays, DamagedError, read_archive, write_archive

FORMAT_VERSION = 2  # format 1 is the same, but never has several shards or a smoothed policy
NAME = re.compile(r"checkpoint-([0-9]{9})\.npz")
_OF_A_SHARD = {"counts", "fvs", "actions", "returns", "steps"}


@dataclass(frozen=True)
class SavedLog:
    unwritten: Sequence[dict[str, Any]]  # lines of metrics; the last is the checkpoint's own
    score: dict[str, Any] | None  # of the latest evaluation
    best_reward: float | None
    roles: dict[str, dict[str, Any]]
    best_score: dict[str, Any] | None = None  # of `best-policy.npz`

    def __post_init__(self) -> None:
        validate(self)
        counters = {"iteration", "timesteps", "elapsed_s"}
        if not self.unwritten or not all(line.keys() >= counters for line in self.unwritten):
            raise InputError("has no counters")


@dataclass(frozen=True)
class About:
    """The JSON in a checkpoint's file."""

    log: SavedLog
    clients: dict[str, int]  # the last sequence number stored of each outside simulator
    requests: int
    run_id: str | None = None
    riders: int | None = None  # that were simulated. An earlier version did not count them

    def __post_init__(self) -> None:
        validate(self)

    @property
    def iteration(self) -> int:
        return int(self.log.unwritten[-1]["iteration"])


class Checkpoint(NamedTuple):
    about: About
    trainer: Arrays
    shards: list[Arrays]  # of the replay buffer


class Search(NamedTuple):
    """The newest checkpoint that can be used, and the newer files that cannot."""

    checkpoint: Checkpoint | None
    damaged: list[Path]
    foreign: list[Path]  # saved by another run, or renamed since

    def accept(self) -> None:
        """Warn of what was passed over. Damaged files are renamed, and none is deleted."""
        assert self.checkpoint is not None
        name = _name(self.checkpoint.about.iteration)
        for path in self.damaged:
            notify(f"{path} is damaged; going back to {name}")
            path.rename(path.with_suffix(".damaged"))
        for path in self.foreign:
            notify(f"{path} was not saved by this run under that name; using {name}")


@dataclass(frozen=True)
class CheckpointFiles:
    """The checkpoints in a run's folder. Any file with another kind of name is left alone."""

    folder: Path
    run_id: str | None

    def path(self, iteration: int) -> Path:
        return self.folder / _name(iteration)

    def write(self, checkpoint: Checkpoint) -> None:
        arrays = {f"trainer/{name}": array for name, array in checkpoint.trainer.items()}
        for number, shard in enumerate(checkpoint.shards):
            arrays |= {_shard_prefix(number) + name: array for name, array in shard.items()}
        about = checkpoint.about
        write_archive(self.path(about.iteration), FORMAT_VERSION, asdict(about), arrays)

    def prune(self, newest: int) -> None:
        """Delete this run's checkpoints from before `newest`, except for the last of them."""
        own = [number for number in self._numbers() if number < newest and self._is_own(number)]
        for number in own[1:]:
            self.path(number).unlink()

    def newest(self) -> Search:
        damaged: list[Path] = []
        foreign: list[Path] = []
        for number in self._numbers():
            try:
                checkpoint = self._read(number)
            except DamagedError:
                damaged.append(self.path(number))
                continue
            if self._fits(checkpoint.about, number):
                return Search(checkpoint, damaged, foreign)
            foreign.append(self.path(number))
        return Search(None, damaged, foreign)

    def _numbers(self) -> list[int]:
        """The iterations in the files' names, with the newest first."""
        found = (NAME.fullmatch(path.name) for path in self.folder.iterdir() if path.is_file())
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def _is_own(self, number: int) -> bool:
        try:
            return self._fits(self._open(number, with_arrays=False)[0], number)
        except InputError:
            return False

    def _fits(self, about: About, number: int) -> bool:
        return (about.iteration, about.run_id) == (number, self.run_id)

    def _read(self, number: int) -> Checkpoint:
        about, arrays = self._open(number, with_arrays=True)
        trainer = _part(arrays, "trainer/")
        shards: list[Arrays] = []
        while shard := _part(arrays, _shard_prefix(len(shards))):
            shards.append(shard)
        has_buffer = bool(shards) and all(shard.keys() >= _OF_A_SHARD for shard in shards)
        if "version" not in trainer or not has_buffer:
            raise DamagedError("lacks some of its arrays")
        return Checkpoint(about, trainer, shards)

    def _open(self, number: int, with_arrays: bool) -> tuple[About, Arrays]:
        with located(self.path(number)):
            document, arrays = read_archive(
                self.path(number), FORMAT_VERSION, "checkpoint", with_arrays
            )
        del document["format_version"]
        try:
            return build(About, document), arrays
        except InputError as error:
            raise DamagedError(str(error)) from None


def _name(iteration: int) -> str:
    return f"checkpoint-{iteration:09}.npz"


def _shard_prefix(number: int) -> str:
    return f"replay-{number}/" if number else "replay/"


def _part(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
