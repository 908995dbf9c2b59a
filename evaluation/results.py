"""The episodes of a race, and their paired statistics."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.intervals import Estimate, estimate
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
)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    scenario: Scenario
    seed: int
    warmup_s: float
    reference: str
    episodes: dict[str, list[Episode]]  # by controller

    @property
    def names(self) -> list[str]:
        return list(self.episodes)

    @property
    def episode_count(self) -> int:
        return len(self.episodes[self.reference])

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
        return estimate(self._column(name, figure), self._column(name, "riders"))

    def difference(
        self, name: str, figure: str = "mean_time_to_destination_s", reference: str | None = None
    ) -> Estimate:
        """This controller minus the reference, paired by episode. Below zero is better."""
        theirs = self._column(reference or self.reference, figure)
        return estimate(self._column(name, figure) - theirs, self._column(name, "riders"))

    def gain(
        self, name: str, figure: str = "mean_time_to_destination_s", reference: str | None = None
    ) -> Estimate:
        """How far ahead of the reference it is, as a share of the reference's mean."""
        difference = self.difference(name, figure, reference)
        base = self.mean(reference or self.reference, figure).mean or math.nan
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
            count: int(self._column(name, count).sum()) for count in ("riders", "delivered")
        }
        figures |= {figure: self.mean(name, figure).mean for figure in MEANS}
        figures |= wait_quantiles(self.waits_s(name))
        figures["saturated"] = self.saturated_episodes(name) > 0
        return Statistics(**figures)

    def _column(self, name: str, figure: str) -> NDArray[np.float64]:
        return np.array([getattr(episode, figure) for episode in self.statistics[name]], float)
