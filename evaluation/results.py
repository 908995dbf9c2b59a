"""The episodes of a race, and their paired statistics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.intervals import Estimate, estimate, with_runs
from simulator.episode import Episode
from simulator.scenario import Scenario
from simulator.statistics import Statistics, counted_riders, measure, wait_quantiles, waits_s
from utils.progress import tracked

# The figures that are means over riders, and so have intervals and paired differences.
MEANS = (
    "mean_wait_s",
    "mean_transit_s",
    "mean_time_to_destination_s",
    "mean_squared_wait_s2",
    "share_over_60s",
    "mean_cost",
    "energy_wh_per_rider",
    "motor_and_door_wh_per_rider",
)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    scenario: Scenario
    seed: int
    warmup_s: float
    reference: str
    episodes: dict[str, list[Episode]]  # by controller. A group has its runs' one after another
    runs: dict[str, list[str]] = field(default_factory=dict)  # the names of each group's runs

    @property
    def names(self) -> list[str]:
        return list(self.episodes)

    @property
    def episode_count(self) -> int:
        return len(self.episodes[self.reference]) // self.run_count(self.reference)

    def run_count(self, name: str) -> int:
        return len(self.runs.get(name, [name]))

    def labelled_episodes(self) -> Iterator[tuple[str, int, Episode]]:
        """Each with its controller, which for a group is NAME=RUN, and its number."""
        for name, episodes in self.episodes.items():
            for place, episode in enumerate(episodes):
                run, number = divmod(place, self.episode_count)
                label = f"{name}={self.runs[name][run]}" if name in self.runs else name
                yield label, number, episode

    @cached_property
    def statistics(self) -> dict[str, list[Statistics]]:
        """By controller, then by episode."""
        return {
            name: [
                measure(episode, self.warmup_s)
                for episode in tracked(episodes, f"Measuring {name}", len(episodes))
            ]
            for name, episodes in self.episodes.items()
        }

    def mean(self, name: str, figure: str = "mean_time_to_destination_s") -> Estimate:
        return self._estimate(self._by_run(name, figure))

    def difference(
        self, name: str, figure: str = "mean_time_to_destination_s", reference: str | None = None
    ) -> Estimate:
        """This controller minus the reference, paired by episode. Below zero is better."""
        ours, other = self._by_run(name, figure), reference or self.reference
        if other == name:
            return self._estimate(ours - ours)
        return self._estimate(ours, -self._by_run(other, figure))

    def gain(
        self, name: str, figure: str = "mean_time_to_destination_s", reference: str | None = None
    ) -> Estimate:
        """How far ahead of the reference it is, as a share of the reference's mean."""
        difference = self.difference(name, figure, reference)
        base = abs(self.mean(reference or self.reference, figure).mean) or math.nan
        margin = None if difference.margin is None else difference.margin / base
        return Estimate(0 - difference.mean / base, margin)

    def saturated_episodes(self, name: str) -> int:
        return int(self._column(name, "saturated").sum())

    def waits_s(self, name: str) -> NDArray[np.float64]:
        episodes = self.episodes[name]
        return np.concatenate([waits_s(counted_riders(e, self.warmup_s)) for e in episodes])

    def overall(self, name: str) -> Statistics:
        """Counts, means and quantiles are over all riders. The rest is the mean over episodes."""
        figures: dict[str, Any] = {}
        for figure in fields(Statistics):
            mean = np.ma.masked_invalid(self._column(name, figure.name)).mean(axis=0)
            value = np.ma.filled(mean, np.nan).tolist()
            figures[figure.name] = tuple(value) if isinstance(value, list) else value
        figures |= {
            count: int(self._by_run(name, count)[0].sum()) for count in ("riders", "delivered")
        }
        figures |= {figure: self.mean(name, figure).mean for figure in MEANS}
        figures |= wait_quantiles(self.waits_s(name))
        figures["saturated"] = self.saturated_episodes(name) > 0
        return Statistics(**figures)

    def _estimate(self, *terms: NDArray[np.float64]) -> Estimate:
        """Of the sum of these terms' means. Each is [run, episode]."""
        riders = self._by_run(self.reference, "riders")[0]
        between_episodes = estimate(sum(term.mean(axis=0) for term in terms), riders)
        run_means = ([estimate(run, riders).mean for run in term] for term in terms)
        return with_runs(between_episodes, int(np.count_nonzero(riders)), *run_means)

    def _by_run(self, name: str, figure: str) -> NDArray[np.float64]:
        return self._column(name, figure).reshape(self.run_count(name), -1)

    def _column(self, name: str, figure: str) -> NDArray[np.float64]:
        return np.array([getattr(episode, figure) for episode in self.statistics[name]], float)
