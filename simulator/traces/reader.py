"""A passenger list from a file. Nothing is left out or interpreted without a word."""

import re
import warnings
from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from simulator.building import Building
from simulator.traces.columns import Columns, described, find_columns, too_wide, unknown_header
from simulator.traces.tables import Row, read_rows
from simulator.traces.times import Times, looks_like_time
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, MAX_RIDERS, Arrivals
from utils.errors import InputError, InputWarning, located
from utils.files import StrPath
from utils.progress import tracked

_HEAD_ROWS = 100  # the header must be among them
_MISSING = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "\\n"})
_NUMBER = re.compile(r"[+-]?\d{1,9}(?:[.,]\d*)?(?:e[+-]\d\d?)?")

Notify = Callable[[str], None]


def read_trace(
    path: StrPath,
    building: Building,
    columns: str | Sequence[str | int] | None = None,
    date_order: str | None = None,
) -> Trace:
    notices: list[str] = []
    with located(path):
        rows = (row for row in read_rows(path) if _has_content(row[1]))
        head = list(islice(rows, _HEAD_ROWS))
        if not head:
            raise InputError("has no riders")
        found, start = _layout([cells for _, cells in head], columns, notices.append)
        header = head[found.header][1] if found.header is not None else None
        riders = _Riders(found, header, Times(date_order, found.seconds_per_unit, found.clock))
        notices += found.notices
        riders.read(tracked(chain(head[start:], rows), f"Reading the rows of {path}"))
        trace = Trace(Path(path).name, building.floors, riders.arrivals(building, notices.append))
    for notice in notices:
        warnings.warn(f"{path}: {notice}", InputWarning, stacklevel=2)
    return trace


def _has_content(cells: list[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _layout(
    head: list[list[Any]], wanted: str | Sequence[str | int] | None, notify: Notify
) -> tuple[Columns, int]:
    """The columns, and the index of the first row of riders."""
    found = find_columns(head, wanted)
    if found is not None and found.header is not None:
        return found, found.header + 1
    positions = found.positions if found else (0, 1, 2)
    for start, cells in enumerate(head):  # noqa: B007
        times = [cells[positions[0]]] if found and len(cells) > positions[0] else cells[:3]
        if len(cells) > max(positions) and any(map(looks_like_time, times)):
            break
    else:
        raise InputError("has no rows with a time, an origin and a destination")
    above = [cell for cell in head[start - 1] if cell not in (None, "")] if start else []
    if found is None:
        if len(above) >= 3:
            raise unknown_header(above)
        width = max(i + 1 for row in head[start:] for i, c in enumerate(row) if c not in (None, ""))
        if width > 3:
            raise too_wide(width)
        notify("it has no header, so its columns were taken as time, origin, destination")
    is_header = len(above) >= 3 and not any(_NUMBER.fullmatch(str(cell).strip()) for cell in above)
    if start > is_header:
        notify(f"the {start} row(s) above its first rider were taken as titles")
    return described(head, start - 1 if is_header else None, positions), start


class _Riders:
    def __init__(self, columns: Columns, header: list[Any] | None, times: Times) -> None:
        self._columns, self._header, self._times = columns, header, times
        self._floors = array("i")  # origin and destination in turn, as indices into `_spellings`
        self._spellings: dict[str, tuple[int, str]] = {}  # each with its index and its first place
        self._left_out: dict[str, tuple[int, str]] = {}  # by reason: how many, and the first place

    def read(self, rows: Iterable[Row]) -> None:
        positions, date = self._columns.positions, self._columns.date
        width = max(*positions, *date) + 1
        for count, (place, cells) in enumerate(rows):
            if count == MAX_RIDERS:
                raise InputError(f"has more than {MAX_RIDERS:,} rows, which is the limit")
            padded = cells if len(cells) >= width else cells + [None] * width
            texts = [str(padded[position]).strip() for position in positions]
            if reason := self._reason_to_leave_out(cells, texts):
                self._leave_out(reason, place)
                continue
            try:
                if self._header and _has_content(cells[len(self._header) :]):
                    raise InputError("has more cells than the header; is a separator in a value?")
                self._times.add(padded[positions[0]], [padded[i] for i in date], place)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            for text in texts[1:]:
                self._floors.append(
                    self._spellings.setdefault(text, (len(self._spellings), place))[0]
                )

    def arrivals(self, building: Building, notify: Notify) -> Arrivals:
        if not self._floors:
            raise InputError(f"has no riders{'; ' * bool(self._left_out)}{self._account()}")
        arrivals = np.empty(len(self._floors) // 2, ARRIVAL)
        indices = np.array(_floor_indices(self._spellings, building, notify))
        arrivals["origin"], arrivals["destination"] = indices[self._floors].reshape(-1, 2).T
        arrivals["arrival_s"] = self._times.seconds(notify)
        if (nowhere := arrivals["origin"] == arrivals["destination"]).any():  # as in G to 0
            self._leave_out("going nowhere", "one floor, spelt in two ways", int(nowhere.sum()))
        if nowhere.all():
            raise InputError(f"has no riders; {self._account()}")
        if self._left_out:
            notify(self._account())
        arrivals = arrivals[~nowhere]
        return np.asarray(arrivals[arrivals["arrival_s"].argsort(kind="stable")])

    def _reason_to_leave_out(self, cells: list[Any], texts: list[str]) -> str | None:
        if cells == self._header:
            return "repeating the header"
        for role, text in zip(("time", "origin", "destination"), texts, strict=True):
            if text.lower() in _MISSING:
                return f"with no {role}"
        return "going nowhere" if texts[1] == texts[2] else None

    def _leave_out(self, reason: str, place: str, count: int = 1) -> None:
        before, first = self._left_out.get(reason, (0, place))
        self._left_out[reason] = (before + count, first)

    def _account(self) -> str:
        total = sum(count for count, _ in self._left_out.values())
        reasons = [
            f"{count:,} {reason} ({'first ' * (count > 1)}{place})"
            for reason, (count, place) in self._left_out.items()
        ]
        return f"{total:,} row{'s' * (total > 1)} left out: {', '.join(reasons)}" if total else ""


def _floor_indices(
    spellings: dict[str, tuple[int, str]], building: Building, notify: Notify
) -> list[int]:
    """A file gives floors by name or by number. It may mix them only where that is unambiguous."""
    names = {_floor_key(label): index for index, label in enumerate(building.labels)}
    numbers = {str(building.lowest_floor + index): index for index in range(building.floors)}
    keys = [_floor_key(text) for text in spellings]
    for key, (text, (_, place)) in zip(keys, spellings.items(), strict=True):
        if key not in names and key not in numbers:
            raise InputError(
                f"{place}: floor {text} is not in the building, whose floors are {building.span}; "
                "--scenario chooses the building"
            )
    clashes = [key for key in keys if key in names and numbers.get(key, names[key]) != names[key]]
    all_names, all_numbers = set(keys) <= set(names), set(keys) <= set(numbers)
    if clashes and not (all_names or all_numbers):
        raise InputError(
            f"it mixes floor names and numbers, and {clashes[0]} is a different floor as each; "
            f"use one kind. The floors are {building.span}"
        )
    if clashes and all_numbers:
        notify(f"floors such as {clashes[0]} were taken as {'names' if all_names else 'numbers'}")
    meaning = numbers | names if all_names else names | numbers
    return [meaning[key] for key in keys]


def _floor_key(text: str) -> str:
    key = text.strip().casefold().replace("−", "-").replace("–", "-").removeprefix("'")
    if _NUMBER.fullmatch(key) and (number := float(key.replace(",", "."))).is_integer():
        return str(int(number))
    return key
