"""The figures of one episode. docs/model.md defines each."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.banks import Bank
from simulator.clock import HOUR_S, Window
from simulator.episode import Episode
from simulator.kernel.records import Array

LONG_WAIT_S = 60.0
_FIVE_MINUTES_S = 300.0


def _figure(label: str, form: str = "{:.1f} s", **default: Any) -> Any:
    return field(metadata={"label": label, "form": form}, **default)


@dataclass(frozen=True)
class Statistics:
    """A figure that the episode has no data for is NaN."""

    riders: int = _figure("riders", "{:,}")
    delivered: int = _figure("delivered", "{:,}")
    mean_wait_s: float = _figure("mean wait")
    median_wait_s: float = _figure("median wait")
    p95_wait_s: float = _figure("95th-percentile wait")
    max_wait_s: float = _figure("longest wait")
    mean_squared_wait_s2: float = _figure("mean squared wait", "{:.0f} s²")
    share_over_60s: float = _figure("waits over 60 s", "{:.1%}")
    worst_5min_wait_s: float = _figure("mean wait, worst 5 minutes")
    mean_transit_s: float = _figure("mean transit")
    mean_time_to_destination_s: float = _figure("mean time to destination")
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

    def __str__(self) -> str:
        lines = []
        for figure in fields(self):
            if figure.metadata:
                value = getattr(self, figure.name)
                values = value if isinstance(value, tuple) else (value,)
                shown = (
                    "–" if math.isnan(v) else figure.metadata["form"].format(v) for v in values
                )
                lines.append(f"{figure.metadata['label']:<32}{', '.join(shown)}")
        if self.saturated:
            lines.append("SATURATED: the queue keeps growing, so these means grow with the run")
        return "\n".join(lines)


class Scope(NamedTuple):
    """What counts: a rider by the time of arrival, and a leg or an opening by its start."""

    warmup_s: float = 0.0
    window: Window | None = None
    bank: Bank | None = None

    def select(self, records: Array, time: str) -> Array:
        if not (self.warmup_s or self.window or self.bank):
            return records
        counts = records[time] >= self.warmup_s
        if self.window is not None:
            counts &= self.window.holds(records[time])
        if self.bank is not None:
            counts &= np.isin(records["car"], self.bank.cars)
        return np.asarray(records[counts])

    def riders(self, episode: Episode) -> Array:
        return self.select(episode.riders, "arrival_s")

    def cars(self, episode: Episode) -> list[int]:
        return list(self.bank.cars if self.bank else range(episode.installation.num_cars))

    def length_s(self, episode: Episode) -> float:
        """Up to the exit of the building's last rider, so that the banks' energy adds up."""
        from_s = max(episode.start_s, self.warmup_s)
        if self.window is None:
            return max(0.0, episode.end_s - from_s)
        return self.window.length_s(from_s, episode.end_s)


def split_into_spells(riders: Array) -> list[Array]:
    """After an hour without a rider, such as a night, a new spell of traffic begins."""
    return np.split(riders, np.flatnonzero(np.diff(riders["arrival_s"]) > HOUR_S) + 1)


def waits_s(riders: Array) -> NDArray[np.float64]:
    return np.asarray(riders["pickup_s"] - riders["arrival_s"])


def wait_quantiles(wait_s: NDArray[np.float64]) -> dict[str, Any]:
    values = np.quantile(wait_s, [0.5, 0.95, 1]).tolist() if len(wait_s) else [math.nan] * 3
    return dict(zip(("median_wait_s", "p95_wait_s", "max_wait_s"), values, strict=True))


def measure(
    episode: Episode, warmup_s: float = 0.0, window: Window | None = None, bank: Bank | None = None
) -> Statistics:
    """Only what is in that `Scope` counts."""
    installation, scope = episode.installation, Scope(warmup_s, window, bank)
    riders = scope.riders(episode)
    wait_s, transit_s = waits_s(riders), riders["dropoff_s"] - riders["pickup_s"]
    legs = scope.select(episode.legs, "depart_s")
    flown_m = np.abs(
        installation.levels_m[legs["destination"]] - installation.levels_m[legs["origin"]]
    )
    cars, objective = scope.cars(episode), installation.objective
    energy = _energy_figures(episode, legs, scope, len(riders))
    spells = split_into_spells(riders)
    return Statistics(
        riders=len(riders),
        delivered=int(np.isfinite(riders["exit_s"]).sum()),
        mean_wait_s=_mean(wait_s),
        **wait_quantiles(wait_s),
        mean_squared_wait_s2=_mean(wait_s**2),
        share_over_60s=_mean(wait_s > LONG_WAIT_S),
        worst_5min_wait_s=_worst_five_minutes_s(riders),
        mean_transit_s=_mean(transit_s),
        mean_time_to_destination_s=_mean(wait_s + transit_s),
        mean_cost=_mean(objective.cost(wait_s, transit_s))
        + objective.energy * energy["motor_and_door_wh_per_rider"],
        riders_per_5min=_delivery_rate(spells),
        **_lobby_figures(episode, legs, spells, window),
        starts=tuple(_per_car(legs, cars).tolist()),
        distance_m=tuple(_per_car(legs, cars, flown_m).astype(float).tolist()),
        saturated=is_saturated(episode, window, bank),
        **energy,
    )


def _per_car(records: Array, cars: list[int], weights: Array | None = None) -> NDArray[Any]:
    return np.bincount(records["car"], weights, minlength=cars[-1] + 1)[cars]


def _energy_figures(episode: Episode, legs: Array, scope: Scope, riders: int) -> dict[str, Any]:
    installation, cars = episode.installation, scope.cars(episode)
    openings = scope.select(episode.openings, "opened_s")
    idle_w = [kind.idle_w for kind in installation.kinds for _ in range(kind.count)]
    parts_wh = {
        "motor": _per_car(legs, cars, installation.legs_wh(legs)),
        "doors": _per_car(openings, cars) * installation.cars["opening_wh"][cars],
        "standing": scope.length_s(episode) / HOUR_S * np.array(idle_w)[cars],
    }
    motor_wh, doors_wh, standing_wh = (float(wh.sum()) for wh in parts_wh.values())
    total_wh, per_rider = motor_wh + doors_wh + standing_wh, 1 / (riders or math.nan)
    return {
        "energy_kwh": total_wh / 1000,
        "energy_wh_per_rider": total_wh * per_rider,
        "motor_and_door_wh_per_rider": (motor_wh + doors_wh) * per_rider,
        **{f"{part}_kwh": float(wh.sum()) / 1000 for part, wh in parts_wh.items()},
        **{f"{part}_kwh_per_car": tuple((wh / 1000).tolist()) for part, wh in parts_wh.items()},
    }


def is_saturated(episode: Episode, window: Window | None = None, bank: Bank | None = None) -> bool:
    """Of one bank, or else whether any is."""
    banks, capacities = episode.installation.banks, episode.installation.cars["capacity"]
    if bank is None and len(banks) > 1:
        return any(is_saturated(episode, window, each) for each in banks)
    scope = Scope(0, window, bank)
    return _keeps_filling(scope.riders(episode), capacities[scope.cars(episode)].sum())


def _keeps_filling(riders: Array, room: int) -> bool:
    """Whether the halls keep filling, over the whole of the arrivals or any hour of them.

    That is: the mean number waiting rises from each quarter of the stretch to the next, and in
    all by more than the cars hold together.
    """
    arrival_s = riders["arrival_s"]
    if not len(arrival_s) or arrival_s[0] == arrival_s[-1]:
        return False
    quarters = np.linspace(0, 1, 5)
    hours_s = np.unique(arrival_s // (HOUR_S / 4)) * (HOUR_S / 4)
    hours_s = hours_s[hours_s + HOUR_S <= arrival_s[-1]]
    whole_s = arrival_s[0] + np.ptp(arrival_s) * quarters
    edges_s = np.vstack([whole_s, hours_s[:, None] + HOUR_S * quarters])  # [stretch, edge]
    pickup_s = np.sort(riders["pickup_s"])
    waited_s = _time_since(arrival_s, edges_s) - _time_since(pickup_s, edges_s)
    queue = np.diff(waited_s) / np.diff(edges_s)
    rising = (np.diff(queue) > 0).all(axis=1)
    return bool((rising & (queue[:, -1] - queue[:, 0] > room)).any())


def _time_since(events_s: NDArray[np.float64], times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """At each time, the sum of the ages of the sorted events before it."""
    count = events_s.searchsorted(times_s)
    return np.asarray(count * times_s - np.append(0, events_s.cumsum())[count])


def _worst_five_minutes_s(riders: Array) -> float:
    if not len(riders):
        return math.nan
    _, slot = np.unique(riders["arrival_s"] // _FIVE_MINUTES_S, return_inverse=True)
    return float((np.bincount(slot, waits_s(riders)) / np.bincount(slot)).max())


def _delivery_rate(spells: list[Array]) -> float:
    if not len(spells[0]):
        return math.nan
    span_s = sum(riders["exit_s"].max() - riders["arrival_s"][0] for riders in spells)
    return float(sum(map(len, spells)) * _FIVE_MINUTES_S / span_s)


def _lobby_figures(
    episode: Episode, legs: Array, spells: list[Array], window: Window | None
) -> dict[str, Any]:
    """No gap between departures reaches over a night, or over a time that does not count."""
    installation = episode.installation
    lobby, capacities = installation.building.lobby_index, installation.cars["capacity"]
    downward = legs[(legs["destination"] == lobby) & (legs["origin"] > lobby)]
    upward = legs[(legs["origin"] == lobby) & (legs["destination"] > lobby)]
    starts_s = [riders["arrival_s"][0] for riders in spells[1:]]
    spell = np.searchsorted(starts_s, upward["depart_s"], side="right")
    if len(installation.homes) > 1 and len(spells[0]):  # homes change in the night too
        first_s, last_s = np.array([(s["arrival_s"][0], s["exit_s"].max()) for s in spells]).T
        during = (first_s[spell] <= upward["depart_s"]) & (upward["depart_s"] <= last_s[spell])
        upward, spell = upward[during], spell[during]
    stretch = spell + np.searchsorted(window.edges_s if window else [], upward["depart_s"], "right")
    bank_of_car = np.zeros(installation.num_cars, int)
    for number, bank in enumerate(installation.banks):
        bank_of_car[list(bank.cars)] = number
    car_and_stretch = stretch * installation.num_cars + upward["car"]
    bank_and_stretch = stretch * installation.num_cars + bank_of_car[upward["car"]]
    return {
        "round_trip_s": _mean_gap_s(upward["depart_s"], car_and_stretch),
        "lobby_interval_s": _mean_gap_s(upward["depart_s"], bank_and_stretch),
        "load_factor": _mean(upward["load"] / capacities[upward["car"]]),
        "arrival_load_factor": _mean(downward["load"] / capacities[downward["car"]]),
    }


def _mean_gap_s(times_s: NDArray[np.float64], groups: NDArray[np.integer]) -> float:
    """From each time to the next of its own group."""
    order = np.lexsort((times_s, groups))
    return _mean(np.diff(times_s[order])[np.diff(groups[order]) == 0])


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else math.nan
