"""Where riders come from: random arrivals in periods, one after another or side by side."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S, Building, Floors, check_length, check_shares
from utils.errors import InputError, check_number, located
from utils.settings.schema import Between, Share, validate

MAX_RIDERS = 10_000_000  # in one episode
MOST_RIDERS_PER_5MIN = 100_000
DEMANDS = ("riders_per_5min", "population_percent_per_5min")
LARGEST_GROUP = 1000
DEFAULT_MIX = {"incoming": 0.85, "outgoing": 0.10, "interfloor": 0.05}

ARRIVAL = np.dtype([("arrival_s", "f8"), ("origin", "i4"), ("destination", "i4")], align=True)
LISTED = np.dtype([*ARRIVAL.descr, ("kind", "i4")], align=True)  # where a list has the kinds
UNLISTED = -1  # a kind that is still to be drawn
# In order of time, with floors as indices. An episode's are of ARRIVAL if its riders are all alike
# and behave ideally, and otherwise of PERSON.
Arrivals = NDArray[Any]
Draw = Callable[[np.random.Generator, Arrivals], Arrivals]  # which turns arrivals into people
Trips = NDArray[np.bool_]  # [origin, destination]
TripWeight = Annotated[float, Between(0, 1e9)]


def as_they_are(rng: np.random.Generator, arrivals: Arrivals) -> Arrivals:
    return arrivals


class Traffic(Protocol):
    @property
    def duration_s(self) -> float: ...

    def episode(self, rng: np.random.Generator, horizon_s: float | None = None) -> Arrivals:
        """The riders up to the horizon. Past its own end the traffic repeats."""

    def window(self, rng: np.random.Generator, riders: int) -> Arrivals:
        """That many consecutive riders from a random busy moment, to train or tune on."""


@dataclass(frozen=True)
class Period:
    """Steady traffic for a time. Groups arrive as a Poisson process."""

    duration_s: Annotated[float, Between(1, MAX_DURATION_S)] = 3600
    riders_per_5min: Annotated[float | None, Between(0, MOST_RIDERS_PER_5MIN)] = None
    population_percent_per_5min: Annotated[float | None, Between(0, 1000)] = None
    incoming: Share | None = None
    outgoing: Share | None = None
    interfloor: Share | None = None
    matrix: tuple[tuple[TripWeight, ...], ...] | None = None  # [origin][destination]
    # The mean. A group shares its instant and its trip.
    group_size: Annotated[float, Between(1, LARGEST_GROUP)] = 1.0
    entrance_shares: tuple[Share, ...] | None = None  # the building's
    floors: Floors | None = None  # whose people make these trips. An item may be a range
    alongside: bool = False  # whether it starts with the period before it, and not after it

    def __post_init__(self) -> None:
        validate(self)
        if self.population_percent_per_5min is not None and self.riders_per_5min is not None:
            raise InputError("give riders_per_5min or population_percent_per_5min, not both")
        if self.matrix is not None and self._given_mix:
            raise InputError("give a matrix or incoming, outgoing and interfloor, not both")
        for key in ("entrance_shares", "floors"):
            if self.matrix is not None and getattr(self, key) is not None:
                raise InputError(f"give a matrix or {key}, not both")

    @property
    def has_demand(self) -> bool:
        return (self.riders_per_5min, self.population_percent_per_5min) != (None, None)

    def riders_per_s(self, building: Building) -> float:
        if self.riders_per_5min is not None:
            return self.riders_per_5min / 300
        if self.population_percent_per_5min is None:
            raise InputError(
                f"has no demand: give it {' or '.join(DEMANDS)}, or take the riders from a "
                "passenger list (--trace) or from the tests of --criteria"
            )
        if building.population is None:
            raise InputError("population_percent_per_5min needs a population in [building]")
        return self.population_percent_per_5min / 100 * self.population(building) / 300

    def population(self, building: Building) -> float:
        """The people of its floors who need a lift."""
        return sum(self._own(building, building.lift_users(self.entrance_shares)))

    def _own(self, building: Building, people: tuple[float, ...]) -> tuple[float, ...]:
        if self.floors is None:
            return people
        floors = building.indices(self.floors, "floor")
        if not any(people[floor] for floor in floors):
            raise InputError(f"no one is on its floors, {building.describe(floors)}")
        return tuple(each * (floor in floors) for floor, each in enumerate(people))

    def trip_shares(self, building: Building, served: Trips | None = None) -> NDArray[np.float64]:
        """[origin, destination]: the share of riders who make each trip. Unless a matrix gives
        them, trips are drawn among those that are `served`."""
        if self.matrix is None:
            weights = self._mixed(building, served)
        else:
            weights = self._checked_matrix(building)
        return np.asarray(weights / weights.sum())

    def mix(self) -> dict[str, float]:
        """The shares of incoming, outgoing and interfloor riders."""
        mix = self._given_mix
        if not any(mix.values()) and len(mix) < len(DEFAULT_MIX):  # the rest share what is freed
            rest = sum(share for name, share in DEFAULT_MIX.items() if name not in mix)
            mix = {name: share / rest for name, share in DEFAULT_MIX.items()} | mix
        elif not math.isclose(sum(mix.values()), 1):
            mix = DEFAULT_MIX | mix
        shown = ", ".join(f"{name} = {share:g}" for name, share in mix.items())
        check_shares(f"the shares ({shown})", tuple(mix.values()))
        return mix

    @property
    def _given_mix(self) -> dict[str, float]:
        shares = {name: getattr(self, name) for name in DEFAULT_MIX}
        return {name: share for name, share in shares.items() if share is not None}

    def _mixed(self, building: Building, served: Trips | None) -> NDArray[np.float64]:
        doors = building.spread_over_floors(self.entrance_shares or building.entrance_shares)
        people = self._own(building, building.occupants)
        incoming, interfloor = np.outer(doors, people), np.outer(people, people)
        for weights in (incoming, interfloor):
            np.fill_diagonal(weights, 0)
        if served is not None:
            incoming = _by_served_entrances(incoming, served, self.floors is None)
            is_reached = served.any(axis=0)  # a floor that no car serves is a mistake to report
            interfloor *= served | ~np.outer(is_reached, is_reached)
        kinds = {"incoming": incoming, "outgoing": incoming.T.copy(), "interfloor": interfloor}
        total = np.zeros((building.floors, building.floors))
        for name, share in self.mix().items():
            if kinds[name].any():
                total += share * kinds[name] / kinds[name].sum()
            elif share and (name in self._given_mix or name != "interfloor"):
                raise InputError(
                    f"{name} = {share:g} needs more populated floors than there are"
                    + " within one car's reach" * (served is not None and not served.all())
                )
        return total

    def _checked_matrix(self, building: Building) -> NDArray[np.float64]:
        check_length("matrix", self.matrix or (), building.floors, "a row per origin floor")
        for origin, row in enumerate(self.matrix or ()):
            name = f"the matrix row of floor {building.labels[origin]}"
            check_length(name, row, building.floors, "one per destination floor")
            if row[origin]:
                raise InputError(f"{name} has a trip to that same floor")
        weights = np.array(self.matrix, dtype=float)
        if not weights.any():
            raise InputError("matrix is all zeros")
        return weights


def entrance_use(building: Building, served: Trips) -> NDArray[np.float64]:
    """Per floor, its share of the incoming riders. That is the building's own share unless an
    entrance reaches only some of the floors."""
    incoming = np.outer(building.entrance_weights, building.occupants)
    np.fill_diagonal(incoming, 0)
    riders = _by_served_entrances(incoming, served).sum(axis=1)
    return np.asarray(riders / (riders.sum() or 1))


def _by_served_entrances(
    incoming: NDArray[np.float64], served: Trips, is_all: bool = True
) -> NDArray[np.float64]:
    """Each floor keeps its riders, who use the entrances from which a car goes there.

    If that leaves a floor with no entrance, or an entrance with no floor of all the building's, the
    trips stay as they are, and the scenario reports one that no car serves.
    """
    kept = incoming * served
    if any((incoming.any(axis) & ~kept.any(axis)).any() for axis in range(1 + is_all)):
        return incoming
    totals = kept.sum(axis=0)
    return np.asarray(kept * (incoming.sum(axis=0) / np.where(totals, totals, 1)))


class Stretch(NamedTuple):
    """A time in which no period starts or ends."""

    duration_s: float
    periods: tuple[int, ...]  # the places of those that run


def starts_s(periods: tuple[Period, ...]) -> list[float]:
    """When each begins."""
    each, start_s, end_s = [], 0.0, 0.0
    for period in periods:
        start_s = start_s if period.alongside else end_s
        end_s = max(end_s, start_s + period.duration_s)
        each.append(start_s)
    return each


def stretches(periods: tuple[Period, ...]) -> list[Stretch]:
    if periods[0].alongside:
        raise InputError("[[traffic]] 1 is alongside, but there is no table before it")
    firsts = [index for index, period in enumerate(periods) if not period.alongside]
    found = []
    for first, end in pairwise([*firsts, len(periods)]):
        ends_s = sorted({period.duration_s for period in periods[first:end]})
        for from_s, to_s in pairwise([0, *ends_s]):
            running = (index for index in range(first, end) if periods[index].duration_s >= to_s)
            found.append(Stretch(to_s - from_s, tuple(running)))
    return found


class RandomTraffic:
    """The arrivals that periods describe, with their demand multiplied.

    A window starts at time 0, unless `keeps_time` leaves it at its place in a timetable.
    """

    def __init__(
        self,
        periods: tuple[Period, ...],
        building: Building,
        demand: float,
        keeps_time: bool = False,
        served: Trips | None = None,
        people: Draw = as_they_are,
    ) -> None:
        self._periods, self._keeps_time, self._people = periods, keeps_time, people
        self._building, self._served = building, served
        self._riders_per_s = demand * np.array(rates(periods, building))
        self._cumulative_shares: dict[int, NDArray[np.float64]] = {}  # of the periods drawn so far
        self._stretches = stretches(periods)
        self._lengths_s = [stretch.duration_s for stretch in self._stretches]
        self._rates = [sum(self._riders_per_s[i] for i in each.periods) for each in self._stretches]
        self._by_stretch = np.multiply(self._rates, self._lengths_s)
        self.mean_riders = float(self._by_stretch.sum())  # in an episode
        self.duration_s = float(sum(self._lengths_s))
        if self.mean_riders < 0.01:
            raise InputError("the traffic has no riders")
        check_size(self.mean_riders, self.duration_s)

    def episode(self, rng: np.random.Generator, horizon_s: float | None = None) -> Arrivals:
        horizon_s = self.duration_s if horizon_s is None else horizon_s
        check_size(self.mean_riders * horizon_s / self.duration_s, horizon_s)
        parts, start_s = [], 0.0
        for index, length_s in cycle(enumerate(self._lengths_s)):
            if start_s >= horizon_s:
                break
            # Whole stretches are drawn, so that a longer horizon only adds riders at the end.
            parts.append(self._draw(rng, index, start_s, length_s))
            start_s += length_s
        arrivals = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, ARRIVAL), *parts])
        return self._people(rng, arrivals.compress(arrivals["arrival_s"] < horizon_s))

    def window(self, rng: np.random.Generator, riders: int) -> Arrivals:
        index = rng.choice(len(self._stretches), p=self._by_stretch / self.mean_riders)
        left_s = self._lengths_s[index] * rng.random()
        parts, start_s, missing = [], 0.0, riders
        if self._keeps_time:
            start_s = sum(self._lengths_s[: index + 1]) - left_s
        while missing > 0:
            rate = self._rates[index]
            span_s = min(left_s, 1.2 * riders / rate) if rate else left_s
            parts.append(self._draw(rng, index, start_s, span_s))
            start_s, left_s, missing = start_s + span_s, left_s - span_s, missing - len(parts[-1])
            if left_s <= 0:
                index = (index + 1) % len(self._stretches)
                left_s = self._lengths_s[index]
        return self._people(rng, np.concatenate(parts)[:riders])

    def _draw(
        self, rng: np.random.Generator, stretch: int, start_s: float, span_s: float
    ) -> Arrivals:
        parts = [self._draw_of(rng, i, start_s, span_s) for i in self._stretches[stretch].periods]
        if len(parts) == 1:
            return parts[0]
        arrivals = np.concatenate(parts)
        return arrivals.take(arrivals["arrival_s"].argsort(kind="stable"))

    def _draw_of(
        self, rng: np.random.Generator, index: int, start_s: float, span_s: float
    ) -> Arrivals:
        if index not in self._cumulative_shares:
            shares = self._periods[index].trip_shares(self._building, self._served)
            self._cumulative_shares[index] = shares.cumsum()
        mean_size, cumulative = self._periods[index].group_size, self._cumulative_shares[index]
        count = rng.poisson(self._riders_per_s[index] * span_s / mean_size)
        groups = np.empty(count, ARRIVAL)
        groups["arrival_s"] = start_s + span_s * np.sort(rng.random(count))
        trips = cumulative.searchsorted(cumulative[-1] * rng.random(count), side="right")
        groups["origin"], groups["destination"] = np.divmod(trips, self._building.floors)
        return groups if mean_size == 1 else groups.repeat(1 + rng.poisson(mean_size - 1, count))


def rates(periods: tuple[Period, ...], building: Building) -> list[float]:
    """Each period's riders a second."""
    each = []
    for number, period in enumerate(periods, start=1):
        with located(f"[[traffic]] {number}"):
            each.append(period.riders_per_s(building))
    return each


def trips_made(
    periods: tuple[Period, ...], building: Building, served: Trips | None = None
) -> Trips:
    """Whether anyone can make each trip. A period that has no demand yet may be given one."""
    made = np.zeros((building.floors, building.floors), bool)
    for number, period in enumerate(periods, start=1):
        with located(f"[[traffic]] {number}"):
            has_riders = not period.has_demand or period.riders_per_s(building) > 0
            made |= (period.trip_shares(building, served) > 0) & has_riders
    return made


def check_size(riders: float, duration_s: float) -> None:
    check_number("the duration in seconds", duration_s, 0, MAX_DURATION_S)
    if riders > MAX_RIDERS:
        raise InputError(f"an episode would have {riders:,.0f} riders; the limit is {MAX_RIDERS:,}")
