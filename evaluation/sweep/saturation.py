"""The search for the demand at which a controller saturates."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evaluation.comparison import draw_episodes, play_all
from evaluation.intervals import Estimate
from simulator.parts.banks import Bank
from simulator.parts.clock import HOUR_S
from simulator.parts.draws import kinds_of
from simulator.parts.outages import kept_out
from simulator.parts.routes import NOWHERE
from simulator.scenario import Scenario
from simulator.traffic import Arrivals
from utils.errors import InputError
from utils.messages.words import plural
from utils.settings.effort import QUICK, is_quick

_TRACE_RIDERS = 5000
_STEADY_S = 4 * HOUR_S  # a queue that grows slowly does not show in one hour
_PRECISION = 1.03  # of a handling capacity, as a factor
_STEP = 8  # of those factors, while the search has not yet passed the limit


class Point(NamedTuple):
    demand: float
    time_to_destination_s: Estimate
    saturated_share: float  # of the episodes

    @property
    def saturated(self) -> bool:
        return self.saturated_share >= 0.5


class Rate(NamedTuple):
    """A demand in the trade's units, at the traffic's busiest time."""

    riders_per_5min: float
    population_percent_per_5min: float | None

    def times(self, demand: float) -> "Rate":
        riders, percent = self
        return Rate(demand * riders, percent and demand * percent)

    def __str__(self) -> str:
        riders, percent = self
        return f"{riders:.{int(riders < 10)}f}" + (f" ({percent:.1f}%)" if percent else "")


class Capacity(NamedTuple):
    """The most that is carried without saturation. None where no such limit was found."""

    building: Rate | None  # when its first bank is at its limit
    banks: dict[str, Rate | None]

    def to_dict(self) -> dict[str, Any] | None:
        banks = {name: rate and rate._asdict() for name, rate in self.banks.items()}
        return self.building and self.building._asdict() | {"banks": banks}


class DemandSearch:
    """Plays one controller at a time, at any demand."""

    def __init__(self, scenario: Scenario, episodes: int, seed: int) -> None:
        """A queue that riders leave never grows, so here they all wait for a lift."""
        given = scenario.behaviour
        patient = dataclasses.replace(given, stairs=0, patience_s=None)
        scenario = dataclasses.replace(scenario, behaviour=patient)
        self._episodes, self._seed, self._scenario = episodes, seed, scenario
        self._short, self.subject = _shortened(scenario, episodes)
        if patient != given:
            self.subject += "; no one gives up or takes the stairs"
        self._long = _steady(scenario, HOUR_S if is_quick() else _STEADY_S)
        if is_quick():
            self.subject += f"; rough, as {QUICK} asks"
        self.notes: dict[float, str] = {}  # by the demand that was left out

    def rate(self, bank: Bank | None = None) -> Rate:
        building, peak = self._scenario.building, self._scenario.peak_riders_per_5min
        riders = float((self._scenario.rides_of(peak)[self._rides(bank)] if bank else peak).sum())
        people = bank.population(building) if bank else building.total_population
        return Rate(riders, 100 * riders / people if people else None)

    def points(self, maker: Mapping[str, Any], demands: Sequence[float]) -> list[Point]:
        """Up to the first that is saturated. The highest that seem not to be are then played for
        longer, until one holds."""
        points: list[Point] = []
        for demand in demands:
            try:
                points.append(self._point(maker, self._short, demand))
            except _NotPlayableError as error:
                self.notes[demand] = f"the sweep leaves out ×{demand:g}: {error}"
            if points and points[-1].saturated:
                break
        for index, point in reversed(list(enumerate(points))):
            if point.saturated or not _is_steady(self._scenario):
                continue
            with suppress(_NotPlayableError):
                share = self._point(maker, self._long, point.demand).saturated_share
                points[index] = point._replace(saturated_share=max(share, point.saturated_share))
            if not points[index].saturated:
                break
            del points[index + 1 :]
        return points

    def capacity(self, maker: Mapping[str, Any], points: list[Point]) -> Capacity:
        """Banks share no ride, so each meets only its own while its limit is looked for."""
        banks, carried = self._scenario.banks, [p.demand for p in points if not p.saturated]
        guess = max(carried, default=points[0].demand if points else 1)
        is_carried = bool(carried) and _is_steady(self._scenario)
        limits = {
            bank: _limit(partial(self._saturates, maker, bank), guess, is_carried) for bank in banks
        }
        least = min(filter(None, limits.values()), default=None)
        return Capacity(
            self.rate().times(least) if least else None,
            {b.name: self.rate(b).times(limit) if limit else None for b, limit in limits.items()},
        )

    def _saturates(self, maker: Mapping[str, Any], bank: Bank, demand: float) -> bool:
        return self._point(maker, self._long, demand, bank).saturated

    def _point(
        self, maker: Mapping[str, Any], stage: Scenario, demand: float, bank: Bank | None = None
    ) -> Point:
        try:
            scenario = stage.scaled(demand)
            drawn = draw_episodes(scenario, self._episodes, self._seed)
        except InputError as error:
            raise _NotPlayableError(error) from None
        arrivals = self._own_rides(drawn, bank) if bank else drawn
        result = play_all(maker, scenario, arrivals, self._seed, expects_saturation=True)
        (name,) = result.names
        if math.isnan((mean := result.mean(name)).mean):
            raise _NotPlayableError("no rider arrives")
        return Point(demand, mean, result.saturated_episodes(name) / len(result.episodes[name]))

    def _own_rides(self, drawn: Sequence[Arrivals], bank: Bank) -> list[Arrivals]:
        """Each journey is cut down to its ride in that bank, so no other bank can starve it."""
        origins, destinations = self._scenario.routes.part_among(self._rides(bank))
        arrivals = []
        for each in drawn:
            trips, own = (kinds_of(each), each["origin"], each["destination"]), each.copy()
            own["origin"], own["destination"] = origins[trips], destinations[trips]
            arrivals.append(own[own["origin"] != NOWHERE])
        return arrivals

    def _rides(self, bank: Bank) -> Any:
        return self._scenario.routes.rides_by(bank.tables)


class _NotPlayableError(Exception):
    """A demand is beyond what a scenario allows, or brings no rider."""


def _limit(saturates: Callable[[float], bool], guess: float, is_carried: bool) -> float | None:
    """The highest demand that is carried, among the powers of `_PRECISION`. It steps until it has
    one on each side, and then halves the gap between them."""
    precision, step = (1.5, 1) if is_quick() else (_PRECISION, _STEP)
    start = math.floor(math.log(guess, precision))
    carried = start if is_carried else None
    failed: int | None = None
    while carried is None or failed is None or failed - carried > 1:
        if carried is None:
            power = start if failed is None else failed - step
        else:
            power = carried + step if failed is None else (carried + failed) // 2
        try:
            carried, failed = (carried, power) if saturates(precision**power) else (power, failed)
        except _NotPlayableError:
            return None
    return max(precision**carried, guess if is_carried else 0)


def _steady(scenario: Scenario, duration_s: float) -> Scenario:
    """With the traffic of its busiest time alone. Cars that are never in service stay out."""
    traffic = tuple(
        dataclasses.replace(period, duration_s=duration_s, alongside=place > 0)
        for place, period in enumerate(scenario.busiest_periods)
    )
    cars = kept_out(scenario.timed_cars, scenario.timed_cars, scenario.duration_s)
    return dataclasses.replace(scenario, cars=cars, traffic=traffic, trace=None)


def _shortened(scenario: Scenario, episodes: int) -> tuple[Scenario, str]:
    """What gives the means, and that in words."""
    trace, each = scenario.trace, f"{episodes} {plural('episode', episodes)}"
    if _is_steady(scenario):
        length_s = min(scenario.source.duration_s, HOUR_S)
        longer = "" if is_quick() else f"; saturation is judged on {_STEADY_S // HOUR_S} hours"
        return _steady(scenario, length_s), f"{each} of {length_s / 60:.3g} minutes{longer}"
    if trace is None:
        return scenario, f"{each} at each demand"
    if len(trace) <= _TRACE_RIDERS:
        return scenario, "the passenger list, sped up"
    times_s = trace.arrivals["arrival_s"]
    start = int(np.argmin(times_s[_TRACE_RIDERS:] - times_s[:-_TRACE_RIDERS]))
    busiest = dataclasses.replace(scenario, trace=trace.part(start, start + _TRACE_RIDERS))
    return busiest, f"the list's busiest {_TRACE_RIDERS:,} consecutive riders, sped up"


def _is_steady(scenario: Scenario) -> bool:
    return scenario.trace is None and len(scenario.stretches) == 1
