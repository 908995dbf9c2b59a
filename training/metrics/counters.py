"""Counters and timing histograms per role, for `metrics.jsonl` and for Ray's own metrics."""

import bisect
import copy
from collections.abc import Callable
from typing import Any

from training.cluster.placement import Seat
from training.roles.messages import Sender, Work
from utils.ray_startup import ray_is_running

BATCH_TIME_BOUNDS_S = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
COUNTERS = ("episodes_in", "batches_out", "references_lost", "restarts")


class Monitor:
    """Roles report their work in their messages, so the counts outlive a role that is lost."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self.roles: dict[str, dict[str, Any]] = {}
        self.oldest_version: int | None = None  # of the weights behind the latest episodes
        self._events: list[str] = []
        self._fresh = True
        self._exported: dict[str, Any] = {}

    def say(self, event: str) -> None:
        self._events.append(event)
        self._tell(event)

    def worked(self, work: Work) -> None:
        role = work.sender.role
        self._count(role, "episodes_in", work.episodes)
        self._count(role, "batches_out", 1)
        self.roles[role]["busy_s"] += work.busy_s
        self.roles[role]["batch_time_s"][bisect.bisect_left(BATCH_TIME_BOUNDS_S, work.busy_s)] += 1
        if histogram := self._ray_metrics().get("batch_time_s"):
            histogram.observe(work.busy_s, {"role": role})
        if work.version is not None:
            earlier = work.version if self._fresh else self.oldest_version or 0
            self.oldest_version, self._fresh = min(earlier, work.version), False

    def lost(self, sender: Sender) -> None:
        self._count(sender.role, "references_lost", 1)

    def restarted(self, seat: Seat, cause: str) -> None:
        self._count(seat.role, "restarts", 1)
        lines = cause.strip().splitlines() or [""]
        gist = lines[-1] if "File " in cause else lines[0]  # of a traceback, its end
        self.say(f"the {seat.name} failed, and is replaced as soon as there is room: {gist[:200]}")

    def report(self) -> dict[str, Any]:
        """The totals so far, and what has happened since the last report."""
        events, self._events, self._fresh = self._events, [], True
        return {"roles": copy.deepcopy(self.roles)} | ({"events": events} if events else {})

    def _count(self, role: str, name: str, amount: int) -> None:
        if role not in self.roles:
            times = {"busy_s": 0.0, "batch_time_s": [0] * (len(BATCH_TIME_BOUNDS_S) + 1)}
            self.roles[role] = dict.fromkeys(COUNTERS, 0) | times
        self.roles[role][name] += amount
        if amount and (counter := self._ray_metrics().get(name)):
            counter.inc(amount, {"role": role})

    def _ray_metrics(self) -> dict[str, Any]:
        if not self._exported and ray_is_running():
            from ray.util.metrics import Counter, Histogram

            self._exported = {n: Counter(f"hoistway_{n}", tag_keys=("role",)) for n in COUNTERS}
            self._exported["batch_time_s"] = Histogram(
                "hoistway_batch_time_s", boundaries=list(BATCH_TIME_BOUNDS_S), tag_keys=("role",)
            )
        return self._exported
