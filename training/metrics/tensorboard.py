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
    def __init__(self, folder: Path, first_iteration: int) -> None:
        (folder / "plumbing").mkdir(exist_ok=True)
        self._learning = _EventFile(folder, first_iteration)
        self._plumbing = _EventFile(folder / "plumbing", first_iteration)

    def add(self, line: Mapping[str, Any]) -> None:
        values = [value for value in _values(line, "") if value["tag"] not in _UNSHOWN]
        learning = [value for value in values if not value["tag"].startswith(_PLUMBING)]
        plumbing = [value for value in values if value["tag"].startswith(_PLUMBING)]
        self._learning.write(line["iteration"], summary={"value": learning})
        self._plumbing.write(line["iteration"], summary={"value": plumbing})

    def close(self) -> None:
        self._learning.close()
        self._plumbing.close()


class _EventFile:
    """Written in the caller's thread: tensorboardX's own would hang the run on a full disk."""

    def __init__(self, folder: Path, first_iteration: int) -> None:
        from tensorboardX.event_file_writer import EventsWriter  # slow to import
        from tensorboardX.proto import event_pb2

        self._event = event_pb2.Event
        self._writer = EventsWriter(str(folder / "events"), f".{time.time_ns()}")
        # This makes TensorBoard forget what an earlier try wrote from here on.
        self.write(first_iteration, session_log={"status": event_pb2.SessionLog.START})

    def write(self, step: int, **content: Any) -> None:
        self._writer.write_event(self._event(wall_time=time.time(), step=step, **content))
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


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
