"""A run's folder: writing it as the run goes, and reading it afterwards."""

import dataclasses
import json
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from controllers.policy_files import Policy, Weights
from simulator.scenario_files import scenario_to_dict
from training.job import Job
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

    @classmethod
    def create(cls, job: Job) -> "RunFolder":
        """Claim a new or empty folder."""
        wanted = job.settings.run_dir
        try:
            path = _new_folder(job.training.name) if wanted is None else Path(wanted)
            path.mkdir(parents=True, exist_ok=True)
            if any(path.iterdir()):
                raise FileExistsError
            (path / "metrics.jsonl").touch(exist_ok=False)  # of two runs at once, one fails here
        except FileExistsError:
            raise InputError(f"{wanted}: exists already; a run never overwrites it") from None
        except OSError as error:
            raise InputError(f"{wanted or 'runs'}: cannot be created: {error.strerror}") from None
        return cls(path)

    @property
    def policy_path(self) -> Path:
        return self.path / "policy.npz"

    def write_config(self, job: Job) -> None:
        settings = dataclasses.replace(job.settings, learner=job.hparams)
        config = {"scenario": scenario_to_dict(job.training), **dataclasses.asdict(settings)}
        write_json(self.path / "config.json", {"format_version": FORMAT_VERSION, **config})

    def append(self, line: Line) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(to_json({"format_version": FORMAT_VERSION, **line}) + "\n")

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


def _new_folder(scenario: str) -> Path:
    stem = f"{scenario}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        if not path.exists():
            break
    return path
