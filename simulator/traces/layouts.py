"""Where in a sheet the header and the riders are, and what the header says about them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from simulator.traces import columns
from simulator.traces.columns import NUMBER, WAY_OUT, column, known_names, matches, words
from simulator.traces.sheets import HEAD_ROWS, Row, Sheet
from simulator.traces.times import looks_like_time
from utils.errors import InputError

_DATE = re.compile(r"\s*\d{1,4}([-./])\d\d?\1\d{1,4}\s*")
_EVENT_NAME = re.compile(r"(event|action|activity|ereignis)(type|name|kind|code)?")
_CALL = re.compile(r"call|request|regist|wait|arriv")
_LATER = re.compile(r"board|alight|pick(ed)?up|drop(ped)?off|enter|exit|riding|arrived")
_IN = "in|enter(s|ed|ing)?|entry|entries|board(ed|ings?)?|on"
_OUT = "out|exit(s|ed|ing)?|leaving|left|alight(ed|ings?)?|off"
_PEOPLE = "(people|persons|passengers|riders|pax|count|num|n|total)?"
_WHAT_SERVES = (
    "A passenger list needs a time, an origin and a destination in each row. Without those, "
    "describe the traffic in the scenario's [[traffic]], by riders_per_5min and shares or a matrix"
)


class ListLayout(NamedTuple):
    rows: Iterable[Row]  # from the first rider on
    positions: tuple[int, ...]  # of ROLES, from 0, and then of the count if there is one
    notices: list[str]
    header: list[Any]  # empty if there is none
    date: list[int]  # a column of dates, or those of the year, the month and the day
    end: list[int]  # the column of times at which the counts' intervals end, if there is one
    events: list[int]  # columns that say what happened, as in a log
    time_name: list[str]  # its words
    kind: list[int]  # the column for the kind of rider, if there is one


def find_layout(sheet: Sheet, wanted: columns.Wanted, kinds: Sequence[str]) -> ListLayout:
    rest = (row for row in sheet.rows if has_content(row[1]))
    head = list(islice(rest, HEAD_ROWS))
    if not head:
        raise InputError("has no riders")
    rows = [cells for _, cells in head]
    # A title such as "Date, 2 March, From, 08:00, To, 09:00" has values among its names.
    ranks = [(known_names(row), not any(str(c)[:1].isdigit() for c in row)) for row in rows]
    best = ranks.index(max(ranks))
    if kind := _grid(rows) or (wanted is None and _other_survey(rows[best])):
        raise InputError(f"{kind}. {_WHAT_SERVES}")
    index = best if ranks[best][0] > 1 else None
    if wanted is not None:
        used, index = columns.wanted_columns(rows, wanted, index)
    else:
        used = (0, 1, 2) if index is None else columns.known_columns(rows[best], rows[best + 1 :])
    start = _first_rider(rows, used, wanted) if index is None else index + 1
    header = _header_above(rows, start, wanted) if index is None else rows[index]
    kind_column = columns.kind_column(header, rows[start:], used, kinds)
    layout = _described(chain(head[start:], rest), used, kind_column, header, rows[start:])
    if index is None and wanted is None:
        layout.notices.append("with no header, its columns were taken as time, origin, destination")
    if index is None and start > bool(header):
        layout.notices.append(f"the {start} row(s) above its first rider were taken as titles")
    return layout


def has_content(cells: list[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _first_rider(rows: list[list[Any]], used: tuple[int, ...], wanted: columns.Wanted) -> int:
    times = used[:1] if wanted else used  # unless the user has named it, any of three will do
    for index, cells in enumerate(rows):
        if len(cells) > max(used) and any(looks_like_time(cells[i]) for i in times):
            return index
    raise InputError(f"has no rows with a time, an origin and a destination. {_WHAT_SERVES}")


def _header_above(rows: list[list[Any]], start: int, wanted: columns.Wanted) -> list[Any]:
    """A row of unknown names is the header if it is as wide as the first rider's, below it."""
    header = rows[start - 1] if start else []
    above = [str(cell).strip() for cell in header if has_content([cell])]
    if not wanted and (len(above) >= 3 or any(has_content(row[3:]) for row in rows[start:])):
        raise InputError(f"has no known names that say which column is which; {WAY_OUT}")
    are_names = len(above) >= 3 and not any(map(NUMBER.fullmatch, above))
    return header if are_names and not has_content(rows[start][len(header) :]) else []


def _described(
    rows: Iterable[Row],
    used: tuple[int, ...],
    kind: list[int],
    header: list[Any],
    head: list[list[Any]],
) -> ListLayout:
    names = {i: words(cell) for i, cell in enumerate(header) if i not in (*used, *kind)}
    by_name = {"".join(name): i for i, name in names.items()}
    date = [i for i, name in names.items() if {"date", "datum"} & set(name)][:1]
    if not date and "day" in by_name:
        date = [by_name[name] for name in ("year", "month", "day") if name in by_name]
    date = date or [by_name[name] for name in ("weekday", "dayofweek") if name in by_name][:1]
    if not header:
        date = [i for i, c in enumerate(head[-1]) if i not in used and _DATE.fullmatch(str(c))][:1]
    end = [i for i in matches(header, "end") if any(map(looks_like_time, column(head, i)))]
    end = [i for i in end if i not in used and len(used) > 3][:1]
    events = [
        i
        for i in range(max(map(len, head), default=0))
        if i not in (*used, *kind) and _has_events(i, names, head)
    ]
    unread = [header[i] for i in names if i not in (*date, *end) and header[i] != "index"]
    shown = ", ".join(repr(cell) for cell in unread if has_content([cell]))
    notices = [f"these columns were not read: {shown}"] if shown else []
    left = [name for name in by_name if len(used) == 3 and columns.SURE_COUNT.fullmatch(name)]
    if left and any(map(columns.whole_number, column(head, by_name[left[0]]))):
        notices.append(f"each row is one rider: to read {left[0]!r}, name it last in --columns")
    labels = column([header, *head[:1]], used[0])  # the unit may stand in a row of its own
    time = [word for cell in labels if not looks_like_time(cell) for word in words(cell)]
    return ListLayout(rows, used, notices, header, date, end, events, time, kind)


def _has_events(position: int, names: dict[int, list[str]], head: list[list[Any]]) -> bool:
    """Whether a column tells calls from what follows them, by words or by codes that come back."""
    cells = ["".join(words(str(cell))) for cell in column(head, position) if has_content([cell])]
    later = [bool(_LATER.search(cell)) for cell in cells]
    has_calls = any(_CALL.search(cell) for cell in cells)
    if not _EVENT_NAME.fullmatch("".join(names.get(position, ()))):
        return any(later) and (has_calls or all(later))
    are_codes = all(map(str.isdecimal, cells)) and (len(set(cells)) < len(cells) or len(cells) < 3)
    return has_calls or any(later) or are_codes


def _grid(rows: list[list[Any]]) -> str | None:
    """A grid has the same floors along a row as down the column below its corner."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    for index, row in enumerate(texts[:10]):
        for corner in (i for i in range(3) if not any(map(looks_like_time, row[: i + 1]))):
            across, down = row[corner + 1 :][:3], column(texts[index + 1 :], corner)[:3]
            if across == down and len(set(across) - {""}) == 3:
                return "is a grid of trips from each floor to each other, and not a list of riders"
    return None


def _other_survey(header: list[Any]) -> str | None:
    names = ["".join(words(cell)) for cell in header]
    ways = [f"{_PEOPLE}({way}){_PEOPLE}" for way in (_IN, _OUT)]
    rest = [name for name in names if not any(re.fullmatch(way, name) for way in ways)]
    is_trip = known_names(header) == 3 and bool(matches(rest, "destination") or "floor" not in rest)
    if not is_trip and all(any(re.fullmatch(way, name) for name in names) for way in ways):
        return "counts the people who go in and out, and does not say who goes where"
    has_direction = {"direction", "dir", "button", "up", "updown", "richtung"} & set(names)
    if has_direction and matches(header, "origin") and not matches(header, "destination"):
        return "is a log of hall calls, with a direction but no destination or number of riders"
    return None
