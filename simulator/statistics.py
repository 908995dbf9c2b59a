"""The figures of one episode. docs/reference/figures.md defines each."""

import math
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.episode import Episode, last_end_s
from simulator.kernel import tallies
from simulator.kernel.records import RIDE, Array
from simulator.parts.banks import Bank
from simulator.parts.clock import HOUR_S, Window
from simulator.tables.installation import Installation

LONG_WAIT_S = 60.0
_FIVE_MINUTES_S = 300.0
_QUANTILES = {"median_wait_s": 0.5, "p95_wait_s": 0.95, "max_wait_s": 1.0}
COUNTS = ("riders", "delivered", "gave_up", "took_stairs")
OF_A_KIND = (
    *COUNTS,
    "mean_wait_s",
    *_QUANTILES,
    "share_over_60s",
    "mean_transit_s",
    "mean_time_to_destination_s",
    "share_gave_up",
)
OF_DELIVERED = (  # and not of those who gave up
    "mean_transit_s",
    "mean_time_to_destination_s",
    "energy_wh_per_rider",
    "motor_and_door_wh_per_rider",
)
_OF_LOSSES = ("gave_up", "took_stairs", "share_gave_up")


def _figure(label: str, form: str = "{:.1f} s", **default: Any) -> Any:
    return field(metadata={"label": label, "form": form}, **default)


@dataclass(frozen=True)
class Statistics:
    """A figure that the episode has no data for is NaN."""

    riders: int = _figure("riders", "{:,}")
    delivered: int = _figure("delivered", "{:,}")
    gave_up: int = _figure("gave up", "{:,}", default=0, kw_only=True)
    took_stairs: int = _figure("took the stairs", "{:,}", default=0, kw_only=True)
    rides: int = _figure("rides", "{:,}", default=0, kw_only=True)
    mean_wait_s: float = _figure("mean wait")
    median_wait_s: float = _figure("median wait")
    p95_wait_s: float = _figure("95th-percentile wait")
    max_wait_s: float = _figure("longest wait")
    mean_squared_wait_s2: float = _figure("mean squared wait", "{:.0f} s²")
    share_over_60s: float = _figure("waits over 60 s", "{:.1%}")
    worst_5min_wait_s: float = _figure("mean wait, worst 5 minutes")
    mean_transit_s: float = _figure("mean transit")
    mean_time_to_destination_s: float = _figure("mean time to destination")
    share_gave_up: float = _figure("share who gave up", "{:.1%}", default=0.0, kw_only=True)
    mean_cost: float = _figure("mean cost", "{:.1f}")
    riders_per_5min: float = _figure("riders delivered per 5 minutes", "{:.1f}")
    round_trip_s: float = _figure("round-trip time")
    lobby_interval_s: float = _figure("lobby interval")
    load_factor: float = _figure("load factor, up from the lobby", "{:.0%}")
    arrival_load_factor: float = _figure(
        "load factor, down to the lobby", "{:.0%}", default=math.nan, kw_only=True
    )
    starts: tuple[int, ...] = _figure("starts per car", "{:,.0f}")
    distance_m: tuple[float, ...] = _figure("distance per car", "{:.0f} m")
    saturated: bool = False
    energy_kwh: float = _figure("energy", "{:.2f} kWh", default=math.nan)
    energy_wh_per_rider: float = _figure("energy per rider", "{:.1f} Wh", default=math.nan)
    motor_and_door_wh_per_rider: float = _figure(
        "  for motors and doors", "{:.1f} Wh", default=math.nan
    )
    motor_kwh: float = _figure("motors", "{:.2f} kWh", default=math.nan)
    doors_kwh: float = _figure("doors", "{:.2f} kWh", default=math.nan)
    standing_kwh: float = _figure("standing", "{:.2f} kWh", default=math.nan)
    motor_kwh_per_car: tuple[float, ...] = _figure("motor per car", "{:.2f} kWh", default=())
    doors_kwh_per_car: tuple[float, ...] = _figure("doors per car", "{:.2f} kWh", default=())
    standing_kwh_per_car: tuple[float, ...] = _figure("standing per car", "{:.2f} kWh", default=())
    # The figures of `OF_A_KIND` by the name of each kind of rider, if there are several.
    kinds: dict[str, dict[str, Any]] = field(default_factory=dict, hash=False, kw_only=True)

    def __str__(self) -> str:
        lines, needless = [], set(_OF_LOSSES if self.delivered == self.riders else ())
        if self.rides <= self.riders - self.took_stairs:
            needless.add("rides")
        for figure in fields(self):
            if figure.metadata and figure.name not in needless:
                value = getattr(self, figure.name)
                values = value if isinstance(value, tuple) else (value,)
                shown = (
                    "–" if math.isnan(v) else figure.metadata["form"].format(v) for v in values
                )
                lines.append(f"{figure.metadata['label']:<32}{', '.join(shown)}")
        for name, own in self.kinds.items():
            wait = "–" if math.isnan(own["mean_wait_s"]) else f"{own['mean_wait_s']:.1f} s"
            lines.append(f"{f'mean wait, {name} ':<32}{wait} of {own['riders']:,}")
        if self.saturated:
            lines.append("SATURATED: the queue keeps growing, so these means grow with the run")
        return "\n".join(lines)


class Scope(NamedTuple):
    """What counts: a rider by the time of arrival, and a leg or an opening by its start."""

    warmup_s: float = 0.0
    window: Window | None = None
    bank: Bank | None = None

    def select(self, episode: Episode, records: Array, time: str) -> Array:
        if not (self.warmup_s or self.window or self.bank):
            return records
        counts = records[time] >= (self.from_s(episode) if self.warmup_s else 0)
        if self.window is not None:
            counts &= self.window.holds(records[time])
        if self.bank is not None:
            are_riders = records.dtype == RIDE
            cars = episode.installation.cars_for(records) if are_riders else records["car"]
            counts &= np.isin(cars, self.bank.cars)
        return records.compress(counts)  # indexing would copy them field by field

    def riders(self, episode: Episode) -> Array:
        """Whole journeys or, for a bank, its own rides."""
        return self.select(episode, episode.rides if self.bank else episode.riders, "arrival_s")

    def rides(self, episode: Episode) -> Array:
        return self.select(episode, episode.rides, "arrival_s")

    def walkers(self, episode: Episode) -> Array:
        """They count in the bank that could have taken them."""
        return self.select(episode, episode.walkers, "arrival_s")

    def cars(self, episode: Episode) -> list[int]:
        return list(self.bank.cars if self.bank else range(episode.installation.num_cars))

    def from_s(self, episode: Episode) -> float:
        """When the warmup ends. A passenger list begins with its first call, whatever time it
        gives that, and its warmup with that call's minute."""
        if not (episode.installation.has_list and len(episode.rides)):
            return self.warmup_s
        first_s = float(min([*episode.riders["arrival_s"][:1], *episode.walkers["arrival_s"][:1]]))
        return max(first_s, warmup_end_s(self.warmup_s, first_s))

    def length_s(self, episode: Episode) -> float:
        """Up to the exit of the building's last rider, so that the banks' energy adds up."""
        from_s = max(episode.start_s, self.from_s(episode))
        if self.window is None:
            return max(0.0, episode.end_s - from_s)
        return self.window.length_s(from_s, episode.end_s)


def warmup_end_s(warmup_s: float, first_call_s: float) -> float:
    """Of a passenger list."""
    return first_call_s // 60 * 60 + warmup_s


def split_into_spells(riders: Array) -> list[Array]:
    """After an hour without a rider, such as a night, a new spell of traffic begins."""
    arrival_s = riders["arrival_s"]
    if not len(riders) or arrival_s[-1] - arrival_s[0] <= HOUR_S:
        return [riders]
    starts = np.flatnonzero(arrival_s[1:] - arrival_s[:-1] > HOUR_S) + 1
    return np.split(riders, starts)


def waits_s(riders: Array) -> NDArray[np.float64]:
    return np.asarray(riders["pickup_s"] - riders["arrival_s"])


def wait_quantiles(wait_s: NDArray[np.float64]) -> dict[str, Any]:
    """As `np.quantile` gives them, which takes several times as long for one episode. It sorts
    the array in place."""
    if not len(wait_s):
        return dict.fromkeys(_QUANTILES, math.nan)
    ranks = [share * (len(wait_s) - 1) for share in _QUANTILES.values()]
    near = sorted({*map(math.floor, ranks), *map(math.ceil, ranks)})
    wait_s.sort()
    found_s = np.interp(ranks, near, wait_s[near])
    return dict(zip(_QUANTILES, found_s.tolist(), strict=True))


def measure(
    episode: Episode, warmup_s: float = 0.0, window: Window | None = None, bank: Bank | None = None
) -> Statistics:
    """Only what is in that `Scope` counts."""
    scope = Scope(warmup_s, window, bank)
    riders, legs = scope.riders(episode), scope.select(episode, episode.legs, "depart_s")
    walkers, spells = scope.walkers(episode), split_into_spells(riders)
    figures = _rider_figures(riders, walkers)
    figures |= _car_figures(episode, legs, scope, len(riders) - figures["gave_up"])
    moving_wh = 1000 * (figures["motor_kwh"] + figures["doors_kwh"])
    objective, lost = episode.installation.objective, figures["share_gave_up"]
    return Statistics(
        **figures,
        mean_cost=objective.wait * figures["mean_wait_s"]
        + objective.transit * (0 if lost == 1 else (1 - lost) * figures["mean_transit_s"])
        + objective.give_up * lost
        + objective.squared_wait * figures["mean_squared_wait_s2"]
        + objective.energy * moving_wh / (len(riders) or math.nan),
        rides=_count_rides(episode, riders, scope),
        riders_per_5min=_delivery_rate(spells, figures["delivered"]),
        **_lobby_figures(episode, legs, spells, scope),
        saturated=is_saturated(episode, window, bank),
        kinds=figures_by_kind(episode.installation, riders, walkers),
    )


def _count_rides(episode: Episode, riders: Array, scope: Scope) -> int:
    if scope.bank or not episode.installation.building.sky_lobbies:
        return len(riders)
    return int(np.isin(episode.rides["rider"], riders["rider"]).sum())


def figures_by_kind(
    installation: Installation, riders: Array, walkers: Array
) -> dict[str, dict[str, Any]]:
    by_kind = {}
    for index, kind in enumerate(installation.riders if len(installation.riders) > 1 else ()):
        own = _rider_figures(*(each.compress(each["kind"] == index) for each in (riders, walkers)))
        by_kind[kind.name] = {figure: own[figure] for figure in OF_A_KIND}
    return by_kind


def _rider_figures(riders: Array, walkers: Array) -> dict[str, Any]:
    sums = tallies.sum_riders(riders, LONG_WAIT_S)
    delivered, gave_up, long_waits, wait_s, squared_s2, transit_s, lost_s = sums
    count, stayed = len(riders) or math.nan, len(riders) - gave_up or math.nan
    worst_s = tallies.worst_mean_wait_s(riders, _FIVE_MINUTES_S) if len(riders) else math.nan
    return {
        "riders": len(riders) + len(walkers),
        "delivered": delivered,
        "gave_up": gave_up,
        "took_stairs": len(walkers),
        "mean_wait_s": wait_s / count,
        **wait_quantiles(waits_s(riders)),
        "mean_squared_wait_s2": squared_s2 / count,
        "share_over_60s": long_waits / count,
        "worst_5min_wait_s": worst_s,
        "mean_transit_s": transit_s / stayed,
        "mean_time_to_destination_s": (wait_s - lost_s + transit_s) / stayed,
        "share_gave_up": gave_up / count,
    }


def _car_figures(episode: Episode, legs: Array, scope: Scope, riders: int) -> dict[str, Any]:
    installation, cars = episode.installation, scope.cars(episode)
    openings = scope.select(episode, episode.openings, "opened_s")
    sums = tallies.sum_cars(legs, openings, installation.cars, installation.flights)
    starts, distance_m, motors_wh, doors_wh = sums.take(cars, axis=1).tolist()
    idle_w = [kind.idle_w for kind in installation.kinds for _ in range(kind.count)]
    hours = scope.length_s(episode) / HOUR_S
    standing_wh = [hours * idle_w[car] for car in cars]
    moving_wh, count = sum(motors_wh) + sum(doors_wh), riders or math.nan
    return {
        "starts": tuple(map(int, starts)),
        "distance_m": tuple(distance_m),
        "energy_kwh": (moving_wh + sum(standing_wh)) / 1000,
        "energy_wh_per_rider": (moving_wh + sum(standing_wh)) / count,
        "motor_and_door_wh_per_rider": moving_wh / count,
        "motor_kwh": sum(motors_wh) / 1000,
        "doors_kwh": sum(doors_wh) / 1000,
        "standing_kwh": sum(standing_wh) / 1000,
        "motor_kwh_per_car": tuple(wh / 1000 for wh in motors_wh),
        "doors_kwh_per_car": tuple(wh / 1000 for wh in doors_wh),
        "standing_kwh_per_car": tuple(wh / 1000 for wh in standing_wh),
    }


def is_saturated(episode: Episode, window: Window | None = None, bank: Bank | None = None) -> bool:
    """Whether the halls of this bank, or else of any, keep filling: over the whole of the arrivals
    or any hour of them, the mean number waiting rises from each quarter of the stretch to the next,
    and in all by more than the cars that stay in service hold together. An episode that a driver
    has abandoned is saturated in every bank."""
    if episode.is_abandoned:
        return True
    banks, capacities = episode.installation.banks, episode.installation.cars["capacity"]
    if bank is None and len(banks) > 1:
        return any(is_saturated(episode, window, each) for each in banks)
    scope = Scope(0, window, bank)
    riders, service, cars = scope.rides(episode), episode.installation.service, scope.cars(episode)
    arrival_s, until_s = riders["arrival_s"].copy(), service["until_s"][:, 0].copy()
    if not len(arrival_s) or arrival_s[0] == arrival_s[-1]:
        return False
    room = (service["in_service"] * capacities).take(cars, axis=1).sum(axis=1, dtype=float)
    if not episode.installation.is_ideal:
        room /= episode.installation.fits["places"][0, riders["kind"]].mean()
    pickup_s = np.sort(riders["pickup_s"])
    arrivals, pickups = (arrival_s, arrival_s.cumsum()), (pickup_s, pickup_s.cumsum())
    return tallies.keeps_filling(arrivals, pickups, until_s, room, float(HOUR_S))


def _delivery_rate(spells: list[Array], delivered: int) -> float:
    if not len(spells[0]):
        return math.nan
    span_s = sum(last_end_s(riders) - riders["arrival_s"][0] for riders in spells)
    return float(delivered * _FIVE_MINUTES_S / span_s)


def _lobby_figures(
    episode: Episode, legs: Array, spells: list[Array], scope: Scope
) -> dict[str, Any]:
    """No gap between departures reaches over a night, or over a time that does not count. A car
    that leaves to park after the last rider of a spell makes no departure."""
    cars, bank_of_car, way = _at_their_lobbies(episode.installation)
    own = Scope(bank=scope.bank)
    whole = list(filter(len, spells if own == scope else split_into_spells(own.riders(episode))))
    firsts_s = np.array([riders["arrival_s"][0] for riders in whole])
    lasts_s = np.maximum.accumulate([last_end_s(riders) for riders in whole])
    counts = tallies.departures(legs, cars, way, firsts_s, lasts_s)
    starts_s = [riders["arrival_s"][0] for riders in spells[1:]]
    edges_s = np.array(sorted([*starts_s, *(scope.window.edges_s if scope.window else [])]), float)
    load_factor, arrival_load_factor = tallies.mean_loads(legs, cars, counts)
    return {
        "round_trip_s": tallies.mean_gap_s(legs, counts, edges_s, np.arange(len(cars))),
        "lobby_interval_s": tallies.mean_gap_s(legs, counts, edges_s, bank_of_car),
        "load_factor": load_factor,
        "arrival_load_factor": arrival_load_factor,
    }


@lru_cache(maxsize=16)
def _at_their_lobbies(installation: Installation) -> tuple[Array, Array, Array]:
    """The cars, their banks, and their ways. Each bank's lobby is its own main entrance, which it
    leaves upwards unless it only goes down."""
    cars = installation.cars
    bank_of_car, way = np.zeros(len(cars), int), np.ones(len(cars), int)
    for number, bank in enumerate(installation.banks):
        its, entrance = list(bank.cars), installation.building.main_entrance(bank.floors)
        stop = installation.kinds[bank.tables[0]].stop_for(installation.building, entrance)
        bank_of_car[its], cars["lobby"][its] = number, stop
        way[its] = 1 if stop + cars["decks"][its].max() <= bank.floors[-1] else -1
    return cars, bank_of_car, way
