"""A run's folder: writing it as the run goes, and reading it afterwards."""

import datetime as dt
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import filelock

from simulator.parts.clock import Clock
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, LISTED
from training.storage import checkpoint_files
from utils.errors import InputError, check_whole, located
from utils.settings.schema import annotations, build, validate
from utils.storage.archives import read_archive, write_archive
from utils.storage.files import (
    StrPath,
    atomic_write,
    check_format_version,
    decode,
    read_bytes,
    to_json,
    write_json,
)

FORMAT_VERSION = 1
_CONFIG_VERSION = 3
_OWN_FILES = (
    "config.json",
    "trace.npz",
    "episodes.npz",
    "metrics.jsonl",
    "policy.npz",
    "best-policy.npz",
    "first-policy.npz",
    "summary.json",
    "learning_curve.png",
)

Line = dict[str, Any]


@dataclass(frozen=True)
class _TraceAbout:
    name: str
    floors: int
    clock: dict[str, Any] | None = None
    keeps_time: bool = False

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def policy_path(self) -> Path:
        return self.path / "policy.npz"

    @property
    def best_policy_path(self) -> Path:
        """The weights with the best evaluation."""
        return self.path / "best-policy.npz"

    @property
    def first_policy_path(self) -> Path:
        """The weights of --init-from."""
        return self.path / "first-policy.npz"

    @property
    def episodes_path(self) -> Path:
        """A copy of the file of --offline."""
        return self.path / "episodes.npz"

    @property
    def config_path(self) -> Path:
        return self.path / "config.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of the lock when the process ends, however it does."""
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another run is using this folder") from None
        with lock:
            yield

    def remove_partial_files(self) -> None:
        """Delete the unfinished files that a run was writing when it was killed."""
        for leftover in self.path.glob(".*.partial"):
            if _is_own_name(leftover.name[1:].rsplit(".", 2)[0]):
                leftover.unlink()

    def keep_results(self, name: str) -> None:
        """Copy the policy and its record into a new folder within this one."""
        copy = _new_folder(self.path / name)
        for file in ("policy.npz", "best-policy.npz", "metrics.jsonl", "summary.json"):
            if (self.path / file).exists():
                shutil.copy2(self.path / file, copy)

    def write_config(self, config: dict[str, Any]) -> None:
        write_json(self.config_path, {"format_version": _CONFIG_VERSION, **config})

    def write_trace(self, trace: Trace) -> None:
        about: dict[str, Any] = {key: getattr(trace, key) for key in annotations(_TraceAbout)}
        if clock := trace.clock:
            about["clock"] = asdict(clock) | {"date": clock.date and clock.date.toordinal()}
        write_archive(self.path / "trace.npz", FORMAT_VERSION, about, {"riders": trace.arrivals})

    def append(self, line: Line) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(to_json({"format_version": FORMAT_VERSION, **line}) + "\n")

    def cut_metrics(self, iteration: int) -> None:
        """Keep only the lines of the iterations before this one. Damaged lines are dropped too."""
        path = self.path / "metrics.jsonl"
        lines = decode(path.read_bytes().replace(b"\0", b"")).split("\n") if path.exists() else []
        with atomic_write(path) as file:
            for line in lines:
                with suppress(ValueError, TypeError, KeyError):
                    if json.loads(line)["iteration"] < iteration:
                        file.write(f"{line}\n".encode())

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_json(self.path / "summary.json", {"format_version": FORMAT_VERSION, **summary})

    def write_curve(self) -> None:
        from evaluation.plots import learning_curves  # matplotlib is slow to import

        with atomic_write(self.path / "learning_curve.png") as file:
            learning_curves({self.path.name: self.metrics()}).savefig(file, format="png")

    def config(self) -> dict[str, Any]:
        return self._read("config.json")[0]

    def summary(self) -> dict[str, Any]:
        return self._read("summary.json")[0]

    def metrics(self) -> list[Line]:
        return self._read("metrics.jsonl")

    def trace(self) -> Trace:
        with located(self.path / "trace.npz"):
            about, arrays = read_archive(self.path / "trace.npz", FORMAT_VERSION, "trace")
            about.pop("format_version")
            types = {each.names: each for each in (ARRIVAL, LISTED)}
            if "riders" not in arrays or arrays["riders"].dtype.names not in types:
                raise InputError("is not a Hoistway trace")
            stored = build(_TraceAbout, about)
            clock = _clock(stored.clock) if stored.clock else None
            riders = arrays["riders"].astype(types[arrays["riders"].dtype.names])
            return Trace(stored.name, stored.floors, riders, clock, keeps_time=stored.keeps_time)

    def _read(self, name: str) -> list[dict[str, Any]]:
        with located(self.path / name):
            text = decode(read_bytes(self.path / name))
            # A run that is under way, or was killed, may end in half a line.
            parts = text.split("\n")[:-1] if name.endswith(".jsonl") else [text]
            try:
                documents = [dict(json.loads(part)) for part in parts]
            except (ValueError, TypeError):
                raise InputError("is damaged") from None
            newest = _CONFIG_VERSION if name == "config.json" else FORMAT_VERSION
            for document in documents:
                check_format_version(document.get("format_version"), newest)
            return documents


def open_run(path: StrPath) -> RunFolder:
    folder = RunFolder(Path(path))
    folder.config()
    return folder


def belongs_to_a_run(path: Path) -> bool:
    is_in_one = any(path.with_name(name).exists() for name in ("config.json", "policy.npz"))
    return is_in_one and _is_own_name(path.name)


def _clock(table: dict[str, Any]) -> Clock:
    """Its date is stored as an ordinal."""
    if (ordinal := table.get("date")) is not None:
        check_whole("date", ordinal, 1, dt.date.max.toordinal())
    clock = build(Clock, table | {"date": ordinal and dt.date.fromordinal(ordinal)})
    validate(clock)
    return clock


def _is_own_name(name: str) -> bool:
    """Whether a run gives this name to a file in its folder."""
    is_checkpoint = checkpoint_files.NAME.fullmatch(name) is not None
    return name in _OWN_FILES or is_checkpoint or name.startswith("events.out.tfevents.")


def claim_folder(wanted: str | None, name: str, first_file: str) -> Path:
    """A new or empty folder: the one that is wanted, or else one under runs/."""
    try:
        dated = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
        path = _new_folder(dated) if wanted is None else Path(wanted)
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise FileExistsError
        (path / first_file).touch(exist_ok=False)  # of two runs at once, one fails here
    except FileExistsError:
        raise InputError(f"{path}: exists already; a run never overwrites it") from None
    except OSError as error:
        raise InputError(f"{wanted or 'runs'}: cannot be created: {error.strerror}") from None
    return path


def _new_folder(wanted: Path) -> Path:
    """Make a folder of this name or, if that is taken, of this name with a number after it."""
    for number in count(1):
        path = wanted if number == 1 else wanted.with_name(f"{wanted.name}-{number}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path
