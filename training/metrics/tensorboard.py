"""The lines of `metrics.jsonl` as TensorBoard events."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from training.metrics.counters import BATCH_TIME_BOUNDS_S

# These tell of the machinery and not of learning. They go to a TensorBoard run of their own.
_PLUMBING = (
    "roles/",
    "elapsed_s",
    "decisions_per_s",
    "replay_decisions",
    "samples_per_decision",
    "weights_age",
    "evaluation/busy_s",
)
_UNSHOWN = ("format_version", "iteration", "evaluation/version")


class Events:
    """Written in the caller's thread: tensorboardX's own would hang the run on a full disk."""

    def __init__(self, folder: Path, first_iteration: int) -> None:
        from tensorboardX.event_file_writer import EventsWriter  # slow to import
        from tensorboardX.proto import event_pb2

        (folder / "plumbing").mkdir(exist_ok=True)
        self._event = event_pb2.Event
        self._learning, self._plumbing = (
            EventsWriter(str(each / "events"), f".{time.time_ns()}")
            for each in (folder, folder / "plumbing")
        )
        for file in (self._learning, self._plumbing):
            # This makes TensorBoard forget what an earlier try wrote from here on.
            self._write(file, first_iteration, session_log={"status": event_pb2.SessionLog.START})

    def add(self, line: Mapping[str, Any]) -> None:
        values = [value for value in _values(line, "") if value["tag"] not in _UNSHOWN]
        learning = [value for value in values if not value["tag"].startswith(_PLUMBING)]
        plumbing = [value for value in values if value["tag"].startswith(_PLUMBING)]
        self._write(self._learning, line["iteration"], summary={"value": learning})
        self._write(self._plumbing, line["iteration"], summary={"value": plumbing})

    def close(self) -> None:
        self._learning.close()
        self._plumbing.close()

    def _write(self, file: Any, step: int, **content: Any) -> None:
        file.write_event(self._event(wall_time=time.time(), step=step, **content))
        file.flush()


def _values(figures: Mapping[str, Any], prefix: str) -> Iterator[dict[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            yield from _values(value, f"{prefix}{name}/")
        elif name == "batch_time_s":
            limits = [*BATCH_TIME_BOUNDS_S, 3 * BATCH_TIME_BOUNDS_S[-1]]
            counts = {"bucket_limit": limits, "bucket": value, "num": sum(value)}
            yield {"tag": prefix + name, "histo": {"min": 0, "max": limits[-1], **counts}}
        elif isinstance(value, int | float):
            yield {"tag": prefix + name, "simple_value": value}
