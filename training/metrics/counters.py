"""Counters and timing histograms per role, for `metrics.jsonl` and for Ray's own metrics."""

import bisect
from typing import Any

from training.roles.messages import Played, Report
from utils.ray_startup import ray_is_running

BATCH_TIME_BOUNDS_S = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
COUNTERS = ("episodes_in", "batches_out", "references_lost", "restarts")

Totals = dict[str, dict[str, Any]]  # by role


class Counters:
    """Roles report their work in their results, so the counts outlive a worker that is lost."""

    def __init__(self) -> None:
        self.roles: Totals = {}
        self._versions: list[int] = []  # of the weights behind the episodes since the last line
        self._oldest_version: int | None = None
        self._played: list[Played] = []  # since the last line
        self._exported: dict[str, Any] = {}

    def worked(self, role: str, report: Report) -> None:
        self.count(role, "episodes_in", report.episodes)
        self.count(role, "batches_out")
        totals = self.roles[role]
        totals["busy_s"] += report.busy_s
        totals["batch_time_s"][bisect.bisect_left(BATCH_TIME_BOUNDS_S, report.busy_s)] += 1
        if histogram := self._ray_metrics().get("batch_time_s"):
            histogram.observe(report.busy_s, {"role": role})
        if report.version is not None:
            self._versions.append(report.version)
        if report.played is not None:
            self._played.append(report.played)

    def take_oldest_version(self) -> int | None:
        """The oldest version of the weights that played the episodes since the last line. If there
        were none, it is the same as last time."""
        self._oldest_version = min(self._versions, default=self._oldest_version)
        self._versions = []
        return self._oldest_version

    def take_played(self) -> dict[str, float]:
        """The figures of the episodes since the last line, if there were any."""
        reports, self._played = self._played, []
        if not any(each.decisions for each in reports):
            return {}
        sums = Played(*map(sum, zip(*reports, strict=True)))
        return {
            "training_reward": sums.rewards / sums.decisions,
            "realised_return": sums.returns / sums.decisions,
            "cut_short_share": sums.cut_short / sums.episodes,
        }

    def count(self, role: str, name: str, amount: int = 1) -> None:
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
