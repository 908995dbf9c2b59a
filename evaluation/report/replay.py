"""The first episode of a race, as the replay's script reads it."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.comparison import Comparison
from evaluation.plots.races import busiest_start_s, contenders
from evaluation.plots.style import colours
from simulator.episode import Episode, ends_s
from simulator.kernel.records import Array
from simulator.kernel.riders import Outcome
from simulator.parts.clock import DAY_S, Clock

_MOST_RIDERS = 100_000  # over all controllers, which keeps the page to some megabytes
_MOST_DAYS = 31
_FIRST_SHOWN_S = 600.0
_OF_A_RIDER = (
    "arrival_s",
    "pickup_s",
    "board_s",
    "exit_s",
    "origin",
    "destination",
    "car",
    "kind",
    "outcome",
)
_OF_A_LEG = ("depart_s", "arrive_s", "origin", "destination")


def replay_data(result: Comparison) -> dict[str, Any]:
    """The data for `replay.js`: the building, the days to show, and each controller's cars and
    riders."""
    building, clock = result.scenario.building, result.scenario.clock
    first = result.episodes[result.reference][0]
    counted = result.scope.rides(first)
    days, is_whole = _days(result, counted if result.window and len(counted) else first.rides)
    spans_s = np.array([(day["start_s"], day["end_s"]) for day in days])
    pair = [result.names.index(name) for name in contenders(result)]
    banks, walkers_s = result.scenario.banks, first.walkers["arrival_s"]
    return {
        "days": days,
        "is_whole": is_whole,
        "names_days": bool(clock.date or clock.day_names or days[-1]["number"]),
        "first_s": busiest_start_s(counted, _FIRST_SHOWN_S),
        "clock_speed": clock.speed,
        "labels": building.labels,
        "levels_m": building.levels_m,
        "has_panel": building.has_panel,
        "banks": [(bank.name, bank.cars, bank.floors) for bank in banks],
        "kinds": [
            {"name": kind.name, "places": kind.places} for kind in result.scenario.rider_kinds
        ],
        "outcomes": {outcome.name: outcome.value for outcome in Outcome},
        "walkers_s": walkers_s[_is_shown(spans_s, walkers_s, walkers_s)].round(2).tolist(),
        "shown": pair,
        "controllers": [
            {"name": name, "colour": colour, **_records(result.episodes[name][0], spans_s)}
            for name, colour in colours(result.names).items()
        ],
    }


def _days(result: Comparison, riders: Array) -> tuple[list[dict[str, Any]], bool]:
    """The stretch to show of each day, and whether those stretches hold all the riders.

    Where the riders are too many for a page, only the busiest part of each day is shown.
    """
    clock, times_s = result.scenario.clock, riders["arrival_s"]
    if not len(times_s):
        return [_day(clock, 0, 0, 0)], True
    each_day = np.maximum.accumulate(clock.readings_s(times_s) // DAY_S)
    numbers, starts = np.unique(each_day, return_index=True)
    by_day = dict(zip(numbers.astype(int).tolist(), np.split(times_s, starts[1:]), strict=True))
    busiest_first = sorted(by_day, key=lambda day: -len(by_day[day]))
    kept = sorted(busiest_first[:_MOST_DAYS])
    room = _MOST_RIDERS // len(result.names)
    is_whole = len(times_s) <= room and len(kept) == len(by_day)
    days = []
    for number in kept:
        own_s = by_day[number] if is_whole else _busiest(by_day[number], max(2, room // len(kept)))
        last_s = max(_last_exit_s(each[0].rides, own_s) for each in result.episodes.values())
        days.append(_day(clock, number, own_s[0], last_s))
    return days, is_whole


def _day(clock: Clock, number: int, first_s: float, last_s: float) -> dict[str, Any]:
    start_s = math.floor(first_s)
    return {
        "name": clock.day(number),
        "number": number,
        "start_s": start_s,
        "end_s": math.ceil(last_s) + 1,
        "since_midnight_s": float(clock.readings_s(start_s)) - number * DAY_S,  # at that start
    }


def _last_exit_s(riders: Array, times_s: NDArray[np.float64]) -> float:
    """When the last rider leaves, of those who arrive from the first of these times to the last."""
    first, last = riders["arrival_s"].searchsorted([times_s[0], np.nextafter(times_s[-1], np.inf)])
    return float(ends_s(riders[first:last]).max())


def _busiest(times_s: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """That many consecutive times, from where they lie closest together."""
    if len(times_s) <= count:
        return times_s
    start = int(np.argmin(times_s[count:] - times_s[:-count]))
    return times_s[start : start + count]


def _is_shown(spans_s: NDArray[np.float64], from_s: Any, to_s: Any) -> Any:
    return ((from_s[:, None] <= spans_s[:, 1]) & (to_s[:, None] >= spans_s[:, 0])).any(axis=1)


def _records(episode: Episode, spans_s: NDArray[np.float64]) -> dict[str, Any]:
    is_shown = partial(_is_shown, spans_s)
    riders, presses, cars = episode.rides, episode.presses, []
    riders = riders[is_shown(riders["arrival_s"], ends_s(riders))]
    # JSON has no infinity. A rider whom no car took waits to the end, and then is gone.
    riders["exit_s"] = ends_s(riders)
    riders["board_s"] = np.minimum(riders["board_s"], riders["exit_s"])
    for car in range(episode.installation.num_cars):
        legs, doors_s = episode.legs[episode.legs["car"] == car], door_times_s(episode, car)
        # A leg also says where the car stands until the next one.
        legs = legs[is_shown(legs["depart_s"], np.append(legs["depart_s"], np.inf)[1:])]
        cars.append(
            {
                "floor": int(episode.installation.cars["floor"][car]),
                "decks": int(episode.installation.cars["decks"][car]),
                "legs": _columns(legs, _OF_A_LEG),
                "doors_s": doors_s[is_shown(doors_s[:, 0], doors_s[:, -1])].T.round(2).tolist(),
            }
        )
    press_rows = None
    if presses is not None:
        presses = presses[is_shown(presses["lit_s"], presses["out_s"])]
        press_rows = [[round(value, 2) for value in press] for press in presses.tolist()]
    columns = _columns(riders, _OF_A_RIDER) | {
        "deck": episode.installation.decks_of(riders).tolist()
    }
    return {"cars": cars, "riders": columns, "presses": press_rows}


def door_times_s(episode: Episode, car: int) -> NDArray[np.float64]:
    """[opening, 4]: when the doors start to open, are open, start to close, and are closed."""
    record = episode.installation.cars[car]
    own = episode.openings[episode.openings["car"] == car]
    opened_s, closing_s = own["opened_s"], own["opened_s"] + own["open_s"]
    open_s = np.minimum(opened_s + record["door_open_s"], closing_s)
    return np.column_stack([opened_s, open_s, closing_s, closing_s + record["door_close_s"]])


def _columns(records: Array, names: tuple[str, ...]) -> dict[str, list[float]]:
    return {name: records[name].round(2).tolist() for name in names}
