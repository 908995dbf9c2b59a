"""A race's riders, split by their floor, bank or kind, or by the hour or day of their call."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from evaluation.intervals import over_runs
from evaluation.results.paired import Results
from simulator.kernel.records import Array
from simulator.kernel.riders import Outcome
from simulator.parts.clock import DAY_S, HOUR_S, time_of_day
from simulator.statistics import LONG_WAIT_S, OF_DELIVERED, wait_quantiles, waits_s
from simulator.tables.installation import install
from utils.errors import InputError, suggest

By = Literal["floor", "bank", "kind", "hour", "day"]
Figures = dict[str, Any]  # by the names of `Statistics`, and the `intervals` of its means


def parse_by(by: str | Iterable[str]) -> tuple[By, ...]:
    """From one word, several, or words with commas between them."""
    words = ",".join([by] if isinstance(by, str) else by).replace(",", " ").split()
    for word in words:
        if word not in get_args(By):
            raise InputError(f"--by cannot be {word!r}; {suggest(word, get_args(By))}")
    return tuple(dict.fromkeys(words))  # type: ignore[arg-type]


def with_kinds(result: Results, by: Sequence[By]) -> tuple[By, ...]:
    """Where there are several kinds of rider, they are always shown."""
    kinds: tuple[By, ...] = ("kind",) if len(result.scenario.riders) > 1 else ()
    return tuple(dict.fromkeys((*kinds, *by)))


def breakdown(result: Results, name: str, by: By) -> dict[str, Figures]:
    """One controller's figures by label, for each part that has riders.

    A rider counts at the floor of the call. An hour is that of the clock, on all days together.
    """
    scope = result.scope
    counted = scope.rides if by == "bank" else scope.riders
    by_episode = [np.append(counted(e), scope.walkers(e)) for e in result.episodes[name]]
    riders, episodes = np.concatenate(by_episode), len(by_episode)
    episode = np.arange(episodes).repeat(list(map(len, by_episode)))
    keys, label = _keys(result, riders, by)
    order = keys.argsort(kind="stable")
    parts, starts = np.unique(keys[order], return_index=True)
    shape = (result.run_count(name), result.episode_count)
    return {
        label(int(part)): _figures(riders[rows], episode[rows], shape)
        for part, rows in zip(parts, np.split(order, starts[1:]), strict=False)
    }


def _keys(result: Results, riders: Array, by: By) -> tuple[NDArray[Any], Callable[[int], str]]:
    """A number for each rider's part, and what gives such a number's label."""
    scenario = result.scenario
    if by == "floor":
        return riders["origin"], scenario.building.labels.__getitem__
    if by == "kind":
        return riders["kind"], lambda number: scenario.rider_kinds[number].name
    if by == "bank":
        bank_of = {car: n for n, bank in enumerate(scenario.banks) for car in bank.cars}
        numbers = np.array([bank_of[car] for car in range(scenario.num_cars)])
        return numbers[
            install(scenario).cars_for(riders)
        ], lambda number: scenario.banks[number].name
    readings_s = scenario.clock.readings_s(riders["arrival_s"])
    if by == "hour":
        return readings_s % DAY_S // HOUR_S, lambda hour: time_of_day(hour * HOUR_S)
    return readings_s // DAY_S, scenario.clock.day


def _figures(riders: Array, episode: NDArray[np.int64], shape: tuple[int, int]) -> Figures:
    """`shape` is that of the episodes, [run, episode]."""

    def sums(values: Any) -> NDArray[Any]:
        return np.bincount(episode, values, shape[0] * shape[1]).reshape(shape)

    wait_s, transit_s = waits_s(riders), riders["dropoff_s"] - riders["pickup_s"]
    called, gave_up = riders["outcome"] != Outcome.STAIRS, riders["outcome"] == Outcome.GAVE_UP
    by_rider = {
        "mean_wait_s": wait_s,
        "mean_transit_s": transit_s,
        "mean_time_to_destination_s": wait_s + transit_s,
        "mean_squared_wait_s2": wait_s**2,
        "share_over_60s": wait_s > LONG_WAIT_S,
        "share_gave_up": gave_up,
    }
    means = {}
    for figure, values in by_rider.items():
        counted = called & ~gave_up if figure in OF_DELIVERED else called
        counts = sums(counted)
        means[figure] = over_runs(counts.mean(axis=0), sums(values * counted) / counts.clip(1))
    return {
        "riders": int(sums(None)[0].sum()),
        "delivered": int(sums(riders["outcome"] == Outcome.DELIVERED)[0].sum()),
        "gave_up": int(sums(gave_up)[0].sum()),
        "took_stairs": int(sums(~called)[0].sum()),
        **{figure: each.mean for figure, each in means.items()},
        **wait_quantiles(wait_s[called]),
        "intervals": {figure: each.interval for figure, each in means.items()},
    }
