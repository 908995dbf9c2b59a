"""A run's folder: writing it as the run goes, and reading it afterwards."""

import dataclasses
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import filelock

from controllers.policy_files import Policy, Weights
from simulator.scenario_files import scenario_to_dict
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL
from training.plan import Job
from utils.archives import read_archive, write_archive
from utils.errors import InputError, located
from utils.files import (
    StrPath,
    atomic_write,
    check_format_version,
    decode,
    read_bytes,
    to_json,
    write_json,
)

FORMAT_VERSION = 1
Line = dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def policy_path(self) -> Path:
        return self.path / "policy.npz"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of the lock when the process ends, however it does."""
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another run is using this folder") from None
        with lock:
            for leftover in self.path.glob(".*.partial"):
                leftover.unlink()
            yield

    def write_config(self, job: Job) -> None:
        """With the scenario and its trace, so that the run does not depend on the user's files."""
        trace, settings = job.whole.trace, dataclasses.replace(job.settings, learner=job.hparams)
        if trace and not (self.path / "trace.npz").exists():
            about = {"name": trace.name, "floors": trace.floors}
            write_archive(
                self.path / "trace.npz", FORMAT_VERSION, about, {"riders": trace.arrivals}
            )
        config = {
            "format_version": FORMAT_VERSION,
            "scenario_name": job.whole.name,
            "scenario": scenario_to_dict(job.whole),
            "trace": trace and trace.name,
            "schedule": dataclasses.asdict(job.schedule.stop),
        }
        write_json(self.path / "config.json", config | dataclasses.asdict(settings))

    def append(self, line: Line) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(to_json({"format_version": FORMAT_VERSION, **line}) + "\n")

    def cut_metrics(self, lines: int) -> None:
        """Keep that many whole lines: those of the iterations before that number."""
        with (self.path / "metrics.jsonl").open("a+b") as file:
            file.seek(0)
            file.truncate(sum(len(line) for line in islice(file, lines) if line.endswith(b"\n")))

    def write_policy(self, job: Job, weights: Weights) -> None:
        Policy(job.hparams, weights, scenario_to_dict(job.training)).save(self.policy_path)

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
        return Trace(about["name"], about["floors"], arrays["riders"].astype(ARRIVAL))

    def _read(self, name: str) -> list[dict[str, Any]]:
        with located(self.path / name):
            text = decode(read_bytes(self.path / name))
            # A run that is under way, or was killed, may end in half a line.
            parts = text.split("\n")[:-1] if name.endswith(".jsonl") else [text]
            try:
                documents = [dict(json.loads(part)) for part in parts]
            except (ValueError, TypeError):
                raise InputError("is damaged") from None
            for document in documents:
                check_format_version(document.get("format_version"), FORMAT_VERSION)
            return documents


def open_run(path: StrPath) -> RunFolder:
    folder = RunFolder(Path(path))
    folder.config()
    return folder


def claim_folder(wanted: str | None, name: str, first_file: str) -> Path:
    """A new or empty folder: the one that is wanted, or else one under runs/."""
    try:
        path = _new_folder(name) if wanted is None else Path(wanted)
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise FileExistsError
        (path / first_file).touch(exist_ok=False)  # of two runs at once, one fails here
    except FileExistsError:
        raise InputError(f"{path}: exists already; a run never overwrites it") from None
    except OSError as error:
        raise InputError(f"{wanted or 'runs'}: cannot be created: {error.strerror}") from None
    return path


def _new_folder(scenario: str) -> Path:
    stem = f"{scenario}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path
