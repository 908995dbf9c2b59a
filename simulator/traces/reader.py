"""A passenger list from a file. Nothing is left out or interpreted without a word."""

import re
import warnings
from array import array
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.building import Building
from simulator.traces.columns import (
    Columns,
    Wanted,
    described,
    find_columns,
    too_wide,
    unknown_header,
)
from simulator.traces.counts import read_count
from simulator.traces.dates import names_a_day
from simulator.traces.floors import NUMBER, floor_indices
from simulator.traces.tables import UNSTORED_FORMULAS, Row, Table, read_tables
from simulator.traces.times import Times, looks_like_time
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, MAX_RIDERS, Arrivals
from utils.errors import InputError, InputWarning, located
from utils.files import StrPath
from utils.progress import tracked

_HEAD_ROWS = 100  # the header must be among them
_MISSING = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "\\n"})
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|totaal|totale|sum|summe|gesamt)\b.*", re.IGNORECASE)

Notify = Callable[[str], None]


class _Layout(NamedTuple):
    columns: Columns
    header: list[Any] | None
    rows: Iterable[Row]  # from the first rider on


def read_trace(
    path: StrPath, building: Building, columns: Wanted = None, date_order: str | None = None
) -> Trace:
    notices: list[str] = []
    with located(path):
        tables = read_tables(path, columns)
        riders = _read(tables, columns, date_order, f"Reading the rows of {path}", notices.append)
        arrivals = riders.arrivals(building, notices.append)
        trace = Trace(Path(path).name, building.floors, arrivals, riders.times.clock)
    for notice in notices:
        warnings.warn(f"{path}: {notice}", InputWarning, stacklevel=2)
    return trace


def _read(
    tables: list[Table], wanted: Wanted, date_order: str | None, title: str, notify: Notify
) -> "_Riders":
    """The first table, joined by the sheets that have its header and riders of other days."""
    first, *others = tables
    layout = _open(first, wanted, notify)
    for notice in layout.columns.notices:
        notify(notice)
    alike = [t for t in others if not t.is_hidden and _has_header(t, layout.header)]
    by_name = bool(alike) and all(names_a_day(table.sheet or "") for table in (first, *alike))

    def add(table: Table, rows: Iterable[Row], to: _Riders | None = None) -> _Riders:
        to = to or _Riders(layout, date_order, is_workbook=table.sheet is not None)
        to.read(tracked(rows, title), (table.sheet or "") * by_name)
        return to

    riders, read = add(first, layout.rows), [first]
    known = riders.times.dated() if alike else set()
    for table in alike if known else ():
        rows = list(_open(table, wanted, notify).rows)
        own = add(table, rows).times.dated()
        if own.isdisjoint(known) and not dict(own).keys() <= dict(known).keys():
            add(table, rows, riders)
            known |= own
            read.append(table)
    if unread := [repr(table.sheet) for table in others if table not in read]:
        names = ", ".join(repr(table.sheet) for table in read)
        said = f"sheet {names} was" if len(read) == 1 else f"the sheets {names} were"
        warnings.warn(f"{said} read, and not {', '.join(unread)}", InputWarning, stacklevel=3)
    return riders


def _open(table: Table, wanted: Wanted, notify: Notify) -> _Layout:
    rows = (row for row in table.rows() if _has_content(row[1]))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError("has no riders" + f"; {UNSTORED_FORMULAS}" * (table.sheet is not None))
    found, start = _layout([cells for _, cells in head], wanted, notify)
    header = None if found.header is None else head[found.header][1]
    return _Layout(found, header, chain(head[start:], rows))


def _has_header(table: Table, header: list[Any] | None) -> bool:
    def names(cells: list[Any]) -> list[str]:
        return [str(cell).strip().casefold() for cell in cells[: _width(cells)]]

    head = islice(table.rows(), _HEAD_ROWS)
    return header is not None and any(names(cells) == names(header) for _, cells in head)


def _width(cells: list[Any]) -> int:
    """Up to the last cell that holds something."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1] not in (None, "")), 0)


def _has_content(cells: list[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _layout(head: list[list[Any]], wanted: Wanted, notify: Notify) -> tuple[Columns, int]:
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
        width = max(map(_width, head[start:]))
        if width > 3:
            raise too_wide(width)
        notify("it has no header, so its columns were taken as time, origin, destination")
    is_header = len(above) >= 3 and not any(NUMBER.fullmatch(str(cell).strip()) for cell in above)
    if start > is_header:
        notify(f"the {start} row(s) above its first rider were taken as titles")
    return described(head, start - 1 if is_header else None, positions), start


class _Riders:
    def __init__(self, layout: _Layout, date_order: str | None, is_workbook: bool) -> None:
        self._columns, self._header, self._is_workbook = layout.columns, layout.header, is_workbook
        self.times = Times(date_order, layout.columns.seconds_per_unit, layout.columns.form)
        self._counts = array("q")  # per row, if the list has a column of them
        self._widths: dict[int, str] = {}  # of rows that no header describes, each with its place
        self._floors = array("i")  # origin and destination in turn, as indices into `_spellings`
        self._spellings: dict[str, tuple[int, str]] = {}  # each with its index and its first place
        self._left_out: dict[str, tuple[int, str]] = {}  # by reason: how many, and the first place

    def read(self, rows: Iterable[Row], usual_date: str) -> None:
        positions, date = self._columns.positions[:3], self._columns.date
        counted = self._columns.positions[3:]
        width = max(*positions, *counted, *date) + 1
        for number, (place, cells) in enumerate(rows):
            if number == MAX_RIDERS:
                raise InputError(f"has more than {MAX_RIDERS:,} rows, which is the limit")
            padded = cells if len(cells) >= width else cells + [None] * width
            texts = [str(padded[position]).strip() for position in positions]
            if reason := self._reason_to_leave_out(cells, texts):
                self._leave_out(reason, place)
                continue
            try:
                if self._header and _has_content(cells[len(self._header) :]):
                    raise InputError("has more cells than the header; is a separator in a value?")
                if counted:
                    if not (count := read_count(padded[counted[0]])):
                        continue
                    self._counts.append(min(count, MAX_RIDERS + 1))
                self.times.add(padded[positions[0]], [padded[i] for i in date], place, usual_date)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if not self._header:
                self._widths.setdefault(_width(cells), place)
            for text in texts[1:]:
                self._floors.append(
                    self._spellings.setdefault(text, (len(self._spellings), place))[0]
                )

    def arrivals(self, building: Building, notify: Notify) -> Arrivals:
        if not self._floors:
            cause = self._account() or UNSTORED_FORMULAS * self._is_workbook
            raise InputError("has no riders" + f"; {cause}" * bool(cause))
        arrivals = np.empty(len(self._floors) // 2, ARRIVAL)
        indices = np.array(floor_indices(self._spellings, building, notify))
        arrivals["origin"], arrivals["destination"] = indices[self._floors].reshape(-1, 2).T
        arrivals["arrival_s"] = self.times.seconds(notify)
        if (
            len(self._widths) > 1
            and (widest := max(self._widths)) > max(self._columns.positions) + 1
        ):
            notify(
                f"its rows differ in width, and cells were not read: {self._widths[widest]} has "
                f"{widest} cells, and {self._widths[min(self._widths)]} has {min(self._widths)}"
            )
        if (nowhere := arrivals["origin"] == arrivals["destination"]).any():  # as in G to 0
            self._leave_out("going nowhere", "one floor, spelt in two ways", int(nowhere.sum()))
        if nowhere.all():
            raise InputError(f"has no riders; {self._account()}")
        if self._left_out:
            notify(self._account())
        counts = np.where(nowhere, 0, self._counts or 1)
        if counts.sum() > MAX_RIDERS:
            raise InputError(f"its counts add up to over {MAX_RIDERS:,} riders, which is the limit")
        arrivals = arrivals.repeat(counts)
        return np.asarray(arrivals[arrivals["arrival_s"].argsort(kind="stable")])

    def _reason_to_leave_out(self, cells: list[Any], texts: list[str]) -> str | None:
        if cells == self._header:
            return "repeating the header"
        if texts[0][:1].isalpha() and _TOTAL.fullmatch(texts[0]):
            return "holding a total"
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
        if self._is_workbook and any(reason.startswith("with no") for reason in self._left_out):
            reasons[-1] += f"; {UNSTORED_FORMULAS}"
        return f"{total:,} row{'s' * (total > 1)} left out: {', '.join(reasons)}" if total else ""
