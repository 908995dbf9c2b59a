"""The results of races as tables for a spreadsheet, and how to know each kind of output again."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from evaluation.results.paired import Results
from simulator.kernel.records import NONE
from simulator.kernel.riders import Outcome
from utils.storage.files import Output, StrPath, spreadsheet_text, write_csv
from utils.terminal.progress import tracked

_OF_A_RIDER = ("car", "arrival_s", "pickup_s", "board_s", "dropoff_s", "exit_s")
_OF_A_LEG = ("load", "depart_s", "arrive_s")
_IN_WORDS = ("origin_name", "destination_name", "clock")
_OUTCOMES = [outcome.name.lower().replace("_", " ") for outcome in Outcome]
_FLOORS = ("origin", "destination")
RIDER_COLUMNS = (
    "controller",
    "episode",
    "rider",
    *_FLOORS,
    *_OF_A_RIDER,
    *_IN_WORDS,
    "kind",
    "outcome",
    "ride",
    "deck",
)
FLIGHT_COLUMNS = ("controller", "episode", "car", *_FLOORS, *_OF_A_LEG, "energy_wh", *_IN_WORDS)

# Each race has the values of further columns, which tell it from the others.
Races = Sequence[tuple[Results, Mapping[str, Any]]]
Rows = Iterator[tuple[Any, ...]]
Text = Callable[[str], str]  # what a name goes through


def _csv_output(name: str, first_columns: Sequence[str]) -> Output:
    header = ",".join(first_columns).encode()

    def is_one(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(header)) == header

    return Output(name, is_one)


def _is_report(path: Path) -> bool:
    start = b"<!doctype html>"
    with path.open("rb") as file:
        page = file.read() if file.read(len(start)) == start else b""
    return b'<script id="data" type="application/json">' in page and b"Hoistway" in page


REPORT = Output("report", _is_report)  # not with the report, which imports slow libraries
TABLE_CSV = _csv_output("table of results", ("scenario", "controller", "reference", "runs"))
RIDERS_CSV = _csv_output("table of riders", RIDER_COLUMNS[:7])
FLIGHTS_CSV = _csv_output("table of flights", FLIGHT_COLUMNS[:6])


def write_table_csv(
    path: StrPath, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    TABLE_CSV.check(path)
    write_csv(path, columns, ([_cell(row.get(column)) for column in columns] for row in rows))


def write_riders_csv(path: StrPath, races: Races, notices: Sequence[str]) -> None:
    RIDERS_CSV.check(path)
    total = sum(
        len(e.rides) + len(e.walkers) for result, _ in races for *_, e in result.labelled_episodes()
    )
    _write(path, RIDER_COLUMNS, rider_rows, races, total, notices)


def write_flights_csv(path: StrPath, races: Races, notices: Sequence[str]) -> None:
    FLIGHTS_CSV.check(path)
    total = sum(len(e.legs) for result, _ in races for *_, e in result.labelled_episodes())
    _write(path, FLIGHT_COLUMNS, _flight_rows, races, total, notices)


def rider_rows(result: Results, text: Text = str) -> Rows:
    for label, number, episode in result.labelled_episodes():
        riders, kinds = episode.everyone, [text(kind.name) for kind in episode.installation.riders]
        is_first = riders["before"] == NONE
        numbers, places = is_first.cumsum() - 1, np.arange(len(riders))
        columns: list[Any] = [numbers.tolist(), *_floor_numbers(result, riders)]
        columns += [_as_far_as_it_happened(riders, name) for name in _OF_A_RIDER]
        columns += _in_words(result, riders, "arrival_s", text)
        columns.append(map(kinds.__getitem__, riders["kind"].tolist()))
        columns.append(map(_OUTCOMES.__getitem__, riders["outcome"].tolist()))
        columns.append((places - np.flatnonzero(is_first)[numbers]).tolist())
        columns.append(episode.installation.decks_of(riders).tolist())
        yield from ((text(label), number, *row) for row in zip(*columns, strict=True))


def _as_far_as_it_happened(riders: Any, name: str) -> list[Any]:
    """A spreadsheet leaves empty cells out of its means. `pickup_s` ends every wait."""
    is_empty = riders["outcome"] != Outcome.DELIVERED
    if name in ("arrival_s", "car") or not is_empty.any():
        return list(riders[name].tolist())
    if name == "pickup_s":
        is_empty = riders["outcome"] == Outcome.STAIRS
    return list(np.ma.masked_array(riders[name], is_empty).tolist())


def _flight_rows(result: Results, text: Text) -> Rows:
    for label, number, episode in result.labelled_episodes():
        legs = episode.legs[np.lexsort((episode.legs["depart_s"], episode.legs["car"]))]
        columns = [legs["car"].tolist(), *_floor_numbers(result, legs)]
        columns += [legs[name].tolist() for name in _OF_A_LEG]
        columns.append((episode.installation.legs_wh(legs) + 0.0).tolist())  # with no -0.0
        columns += _in_words(result, legs, "depart_s", text)
        yield from ((text(label), number, *row) for row in zip(*columns, strict=True))


def _floor_numbers(result: Results, trips: Any) -> list[Any]:
    return [(trips[end] + result.scenario.building.lowest_floor).tolist() for end in _FLOORS]


def _in_words(result: Results, trips: Any, time: str, text: Text) -> list[Any]:
    building, clock = result.scenario.building, result.scenario.clock
    names = [text(name) for name in building.floor_names or ()] or building.labels
    floors = [map(names.__getitem__, trips[end].tolist()) for end in _FLOORS]
    return [*floors, (text(clock.text(time_s)) for time_s in trips[time].tolist())]


def _write(
    path: StrPath,
    columns: Sequence[str],
    rows_of: Callable[[Results, Text], Rows],
    races: Races,
    total: int,
    notices: Sequence[str],
) -> None:
    """Any notices have a last column, in which only the first row is filled."""

    def rows() -> Rows:
        for result, further in races:
            cells = tuple(map(_cell, further.values()))
            yield from (row + cells for row in rows_of(result, spreadsheet_text))

    header, each = [*columns, *races[0][1]], rows()
    if notices:
        header.append("notices")
        cells = chain([_cell(in_one_cell(notices))], repeat(""))
        each = ((*row, cell) for row, cell in zip(each, cells, strict=False))
    write_csv(path, header, tracked(each, f"Writing {path}", total))


def in_one_cell(texts: Sequence[str]) -> str:
    return " | ".join(texts)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return None if isinstance(value, float) and math.isnan(value) else value
