"""The episodes of a race, and their paired statistics."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evaluation.intervals import Estimate, over_runs, paired, pulls
from simulator.episode import Episode
from simulator.kernel.decision import Control
from simulator.kernel.records import Array
from simulator.parts.banks import Bank
from simulator.parts.clock import Window
from simulator.scenario import Objective, Scenario
from simulator.statistics import (
    COUNTS,
    OF_DELIVERED,
    Scope,
    Statistics,
    figures_by_kind,
    measure,
    wait_quantiles,
    waits_s,
)
from simulator.tables.installation import install
from utils.terminal.progress import tracked

# The figures that are means over riders, and so have intervals and paired differences.
MEANS = (
    "mean_wait_s",
    "mean_transit_s",
    "mean_time_to_destination_s",
    "mean_squared_wait_s2",
    "share_over_60s",
    "share_gave_up",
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
    episodes: Mapping[str, Sequence[Episode]]  # by controller. Several runs have theirs in turn
    runs: dict[str, list[str]] = field(default_factory=dict)  # their names, by entrant
    window: Window | None = None  # the times that count, if not all do
    bank: Bank | None = None  # the one that counts, if not all do
    epsilon: float = 0.0  # the share of each controller's choices that was random
    # By controller, the file of the policy that raced. Several runs have one each.
    policies: Mapping[str, str | list[str]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # the notices that were given during the race

    @property
    def notices(self) -> list[str]:
        """What a reader must know beside the figures. Every output has them."""
        notices = [*self.scenario.notices, *self.remarks]
        if self.epsilon:
            notices.append(f"{100 * self.epsilon:g}% of each controller's choices were random")
        for name, file in self.policies.items():
            if name.partition(" #")[0] in ("pretrained", "pretrained-driver"):
                notices.append(f"{name} is {file} on {self.scenario.name}")
        for name, episodes in self.episodes.items():
            if episodes and episodes[0].control == Control.DRIVE and self.abandoned_riders(name):
                notices.append(
                    f"{name} has left riders waiting for an hour on {self.scenario.name}. Those "
                    "who were never fetched count only with their waits, so its real cost is higher"
                )
        return list(dict.fromkeys(notices))

    @property
    def scope(self) -> Scope:
        return Scope(self.warmup_s, self.window, self.bank)

    @property
    def banks(self) -> dict[str, Self]:
        """By name, the same results with only that bank's riders and cars."""
        return self.several_banks or {self.scenario.banks[0].name: self}

    @cached_property
    def several_banks(self) -> dict[str, Self]:
        """The same, but empty if one bank's rides are the building's journeys."""
        banks = self.scenario.banks
        differ = len(banks) > 1 or self.scenario.has_routes
        return {bank.name: replace(self, bank=bank) for bank in banks} if differ else {}

    @property
    def names(self) -> list[str]:
        return list(self.episodes)

    @property
    def episode_count(self) -> int:
        return len(self.episodes[self.reference]) // self.run_count(self.reference)

    def run_count(self, name: str) -> int:
        return len(self.runs.get(name, [name]))

    def labelled_episodes(self) -> Iterator[tuple[str, int, Episode]]:
        """Each with its controller, which for one of several runs is NAME=RUN, and its number."""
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
                measure(episode, *self.scope)
                for episode in tracked(episodes, f"Measuring {name}", len(episodes))
            ]
            for name, episodes in self.episodes.items()
        }

    def mean(self, name: str, figure: str = "mean_time_to_destination_s") -> Estimate:
        return over_runs(self._weights(name, figure), self._by_run(name, figure))

    def margin(self, name: str, figure: str) -> float | None:
        """Half the 95% interval of any figure. Episodes that do not have it are left out."""
        if figure in MEANS:
            return self.mean(name, figure).margin
        values = self._by_run(name, figure)
        return over_runs(np.asarray(np.isfinite(values).all(axis=0)), values).margin

    def difference(
        self, name: str, figure: str = "mean_time_to_destination_s", reference: str | None = None
    ) -> Estimate:
        """This controller minus the reference, paired by episode. Below zero is better.

        It is NaN if it would favour a driver that has abandoned riders, whose waits were cut off.
        """
        ours, other = self._by_run(name, figure), reference or self.reference
        weights, their_weights = (self._weights(each, figure) for each in (name, other))
        if other == name:
            return over_runs(weights, ours - ours)
        theirs = self._by_run(other, figure)
        if not np.array_equal(weights, their_weights):  # as where different riders gave up
            ours, theirs = pulls(ours, weights), pulls(theirs, their_weights)
            weights = np.ones(len(weights))
        difference = over_runs(weights, ours, -theirs)
        better = name if difference.mean < 0 else other
        return Estimate(math.nan, None) if self.abandoned_riders(better) else difference

    def difference_from(
        self, other: "Results", name: str, figure: str = "mean_time_to_destination_s"
    ) -> Estimate:
        """This race minus another of the same seed, for one controller, paired by episode."""
        sides = ((r._by_run(name, figure), r._weights(name, figure)) for r in (self, other))
        return paired(*sides)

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

    def abandoned_riders(self, name: str) -> int:
        """Of those who count."""
        riders, *ended = (self._column(name, count).sum() for count in COUNTS)
        return int(riders - sum(ended))

    @property
    def loses_riders(self) -> bool:
        """Whether anyone who counts has given up, under any controller."""
        return any(self._column(name, "gave_up").any() for name in self.names)

    @property
    def headline(self) -> str:
        """The figure to rank by. The time to destination would flatter whoever loses riders."""
        is_time = self.scenario.objective == Objective() and not self.loses_riders
        return "mean_time_to_destination_s" if is_time else "mean_cost"

    def waits_s(self, name: str) -> NDArray[np.float64]:
        pooled_s, end = np.empty(int(self._column(name, "riders").sum())), 0
        for episode in self.episodes[name]:
            own_s = waits_s(self.scope.riders(episode))
            pooled_s[end : end + len(own_s)], end = own_s, end + len(own_s)
        return pooled_s[:end]

    def overall(self, name: str) -> Statistics:
        """Counts, means and quantiles are over all riders. The rest is the mean over episodes."""
        return self._overall[name]

    @cached_property
    def _overall(self) -> dict[str, Statistics]:
        return {name: self._pooled(name) for name in self.names}

    def _pooled(self, name: str) -> Statistics:
        figures: dict[str, Any] = {}
        for figure in (each for each in fields(Statistics) if each.name != "kinds"):
            mean = np.ma.masked_invalid(self._column(name, figure.name)).mean(axis=0)
            value = np.ma.filled(mean, np.nan).tolist()
            figures[figure.name] = tuple(value) if isinstance(value, list) else value
        figures |= {count: int(self._by_run(name, count)[0].sum()) for count in (*COUNTS, "rides")}
        if len(self.scenario.riders) > 1:
            figures["kinds"] = self._kinds(name)
        figures |= {figure: self.mean(name, figure).mean for figure in MEANS}
        figures |= wait_quantiles(self.waits_s(name))
        figures["saturated"] = self.saturated_episodes(name) > 0
        return Statistics(**figures)

    def _kinds(self, name: str) -> dict[str, dict[str, Any]]:
        """As for all the riders, the counts of several runs are those of the first."""
        walkers = np.concatenate(list(map(self.scope.walkers, self.episodes[name])))
        kinds = figures_by_kind(install(self.scenario), self.counted_riders(name), walkers)
        first = self.statistics[name][: self.episode_count]
        for kind, figures in kinds.items():
            figures |= {count: sum(each.kinds[kind][count] for each in first) for count in COUNTS}
        return kinds

    def counted_riders(self, name: str) -> Array:
        """Those of all the episodes."""
        return np.concatenate([self.scope.riders(episode) for episode in self.episodes[name]])

    @cached_property
    def counted_times(self) -> tuple[str, str]:
        """The clock at the first and at the last call that counts."""
        each_s = (self.scope.riders(each)["arrival_s"] for each in self.episodes[self.reference])
        ends_s = np.array([times_s[[0, -1]] for times_s in each_s if len(times_s)])
        return self.scenario.clock.text(ends_s.min()), self.scenario.clock.text(ends_s.max())

    def _weights(self, name: str, figure: str) -> NDArray[np.float64]:
        """In each episode, the riders over whom that figure is a mean."""
        riders = self._by_run(name, "riders") - self._by_run(name, "took_stairs")
        if figure in OF_DELIVERED:
            riders = riders - self._by_run(name, "gave_up")
        return np.asarray(riders.mean(axis=0))

    def _by_run(self, name: str, figure: str) -> NDArray[np.float64]:
        return self._column(name, figure).reshape(self.run_count(name), -1)

    def _column(self, name: str, figure: str) -> NDArray[np.float64]:
        if (name, figure) not in self._columns:
            values = list(map(attrgetter(figure), self.statistics[name]))
            self._columns[name, figure] = np.array(values, float)
        return self._columns[name, figure]

    @cached_property
    def _columns(self) -> dict[tuple[str, str], NDArray[np.float64]]:
        return {}
