"""The riders of a list's rows, with an account of the rows that were left out."""

import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from simulator.building import Building
from simulator.parts.clock import Clock
from simulator.traces.columns import NUMBER, ROLES, name_key, whole_number
from simulator.traces.intervals import interval_lengths_s, spread
from simulator.traces.layouts import ListLayout, has_content
from simulator.traces.sheets import UNSTORED_FORMULAS, Sheet
from simulator.traces.times import Times
from simulator.traffic import ARRIVAL, LISTED, MAX_RIDERS, UNLISTED, Arrivals
from utils.errors import InputError, suggest
from utils.messages.words import plural

_MISSING = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "\\n"})
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|totaal|totale|sum|summe|gesamt)\b.*", re.IGNORECASE)
_BLANK = "with a destination but an empty time or origin"
_SEVERAL = (
    "the sheets {} each hold riders: hide those that are not meant, or put all riders on one. "
    "Sheets are joined only if they have one header, and dates in their rows or as their names"
)


class ListedRiders:
    def __init__(
        self, layout: ListLayout, sheet: Sheet, date_order: str | None, kinds: Sequence[str]
    ) -> None:
        self._is_workbook, self._is_counted = bool(sheet.name), len(layout.positions) > 3
        self._times = Times(layout.time_name, sheet.is_json, date_order)
        self._time_name, self.notices = layout.time_name, layout.notices
        self._counts = array("q")  # of riders, per row
        self._names, self._numbers = kinds, {name_key(name): i for i, name in enumerate(kinds)}
        self._kinds = array("b")  # per row
        self._floors: list[str] = []  # the origin and then the destination, per row with riders
        self._floor_places: dict[str, str] = {}  # where each floor first stands
        self._sheets: dict[str, int] = {}  # where the rows of each begin
        self._events: dict[int, str] = {}  # the first value in each column of events
        self._width = 0  # of the first row that ends in a number, if there is no header
        self._left_out = defaultdict[str, list[str]](list)  # the places, by reason

    def read(self, layout: ListLayout, sheet: str, usual_date: str) -> None:
        self._sheets[sheet] = len(self._counts)
        if (self._is_counted, self._time_name) != (len(layout.positions) > 3, layout.time_name):
            raise InputError(_SEVERAL.format(", ".join(map(repr, self._sheets))))
        positions, counted = layout.positions[:3], layout.positions[3:]
        width = max(*layout.positions, *layout.date, *layout.end, *layout.events, *layout.kind) + 1
        for place, cells in layout.rows:
            if len(self._counts) == MAX_RIDERS:
                raise InputError(f"has more than {MAX_RIDERS:,} rows, which is the limit")
            row = cells if len(cells) >= width else cells + [None] * width
            texts = [str(row[position]).strip() for position in positions]
            if reason := _reason_to_leave_out(cells, texts, layout):
                self._left_out[reason].append(place)
                continue
            try:
                self._check_row(cells, row, layout)
                if (count := whole_number(row[counted[0]]) if counted else 1) is None:
                    cell = row[counted[0]]
                    fault = f"{cell!r} is not a whole number" if cell else "is missing"
                    raise InputError(f"the count of riders {fault}; --columns can leave it unread")
                self._counts.append(min(count, MAX_RIDERS + 1))
                self._kinds.append(self._kind(row[layout.kind[0]]) if layout.kind else UNLISTED)
                date, end = [row[i] for i in layout.date], [row[i] for i in layout.end]
                self._times.add(row[positions[0]], date, end, place, usual_date)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            for text in texts[1:] if count else ():
                self._floors.append(sys.intern(text))
                self._floor_places.setdefault(text, place)

    def arrivals(self, building: Building, kind: str | None) -> tuple[Arrivals, Clock | None]:
        """The riders in order of time, and the clock at time 0. `kind` is what `--counts` says."""
        index_of = _floor_indices(self._floor_places, building, self.notices)
        trips = np.fromiter(map(index_of.__getitem__, self._floors), int).reshape(-1, 2)
        counts, kinds = np.array(self._counts), np.array(self._kinds)
        rows = np.zeros(len(counts), LISTED if (kinds != UNLISTED).any() else ARRIVAL)
        if rows.dtype == LISTED:
            rows["kind"] = kinds
        rows["origin"][counts > 0], rows["destination"][counts > 0] = trips.T
        nowhere = (rows["origin"] == rows["destination"]) & (counts > 0)  # as from G to 0
        self._left_out["going nowhere"] += ["one floor, spelt in two ways"] * int(nowhere.sum())
        counts[nowhere] = 0
        self._account_for(counts)
        # A list that is sorted by floor goes back in time without a new day.
        is_by_floor = any(
            0 < np.count_nonzero(np.diff(floors)) < len(set(floors)) <= len(floors) / 2
            for floors in trips.T
        )
        times_s, given_s, clock = self._times.seconds(counts > 0, is_by_floor, self.notices)
        parts = np.split(times_s, list(self._sheets.values())[1:])
        spans = sorted((part.min(), part.max()) for part in parts if len(part))
        if any(a[1] >= b[0] or not self._times.dates for a, b in pairwise(spans)):
            raise InputError(_SEVERAL.format(", ".join(map(repr, self._sheets))))
        lengths_s = interval_lengths_s(
            times_s, given_s, clock, self._is_counted, kind, self._times.may_be_stopwatch
        )
        rows["arrival_s"] = times_s
        riders = rows.repeat(counts)
        if lengths_s is not None:
            riders = spread(riders, lengths_s.repeat(counts))
            sizes = " to ".join(dict.fromkeys(f"{s:g}" for s in (min(lengths_s), max(lengths_s))))
            self.notices.append(f"its riders were spread at random over intervals of {sizes} s")
        return np.asarray(riders[riders["arrival_s"].argsort(kind="stable")]), clock

    def _kind(self, cell: Any) -> int:
        if (key := name_key(cell)) not in self._numbers and key not in _MISSING:
            raise InputError(f"[[riders]] has no kind {cell!r}; {suggest(str(cell), self._names)}")
        return self._numbers.get(key, UNLISTED)

    def _check_row(self, cells: list[Any], row: list[Any], layout: ListLayout) -> None:
        if layout.header and has_content(cells[len(layout.header) :]):
            raise InputError("has more cells than the header; is a separator in a value?")
        if not layout.header and NUMBER.fullmatch(str(cells[-1]).strip()):
            self._width = self._width or len(cells)
            if len(cells) != self._width:
                raise InputError("differs in width from the rows above; is a separator in a value?")
        for i in layout.events:
            event = str(row[i] or "").strip().casefold()
            if event and (event != self._events.setdefault(i, event) or event.startswith("board")):
                raise InputError(
                    f"the column {[*layout.header[i:], i + 1][0]!r} has events, as {event!r}: "
                    "keep only the rows of calls, or delete that column if each row is one call"
                )

    def _account_for(self, counts: np.ndarray) -> None:
        """Say how many rows were left out and why, and refuse a list that is spoilt by it."""
        reasons = ", ".join(
            f"{len(places):,} {reason} ({'first ' * (len(places) > 1)}{places[0]})"
            for reason, places in self._left_out.items()
            if places
        )
        total = sum(map(len, self._left_out.values()))
        said = [f"{total:,} {plural('row', total)} left out: {reasons}"] if total else []
        if self._is_workbook and (" with " in reasons or not counts.any()):
            said.append(UNSTORED_FORMULAS)
        if not counts.any():
            raise InputError("; ".join(["has no riders", *said]))
        if len(self._left_out[_BLANK]) > max(1, len(counts) / 10):
            raise InputError(f"{said[0]}; fill the cells that mean 'as above', or delete the rows")
        if counts.sum() > MAX_RIDERS:
            raise InputError(f"its counts add up to over {MAX_RIDERS:,} riders, which is the limit")
        if said:
            self.notices.append("; ".join(said))


def _reason_to_leave_out(cells: list[Any], texts: list[str], layout: ListLayout) -> str | None:
    if cells == layout.header:
        return "repeating the header"
    if texts[0][:1].isalpha() and _TOTAL.fullmatch(texts[0]):
        return "holding a total"
    if texts[2] and not (texts[0] and (texts[1] or len(layout.positions) == 3)):
        return _BLANK  # as under a merged cell
    for role, text in zip(ROLES, texts, strict=True):
        if text.lower() in _MISSING:
            return f"with no {role}"
    return "going nowhere" if texts[1] == texts[2] else None


def _floor_indices(
    places: dict[str, str], building: Building, notices: list[str]
) -> dict[str, int]:
    """The index of each floor in `places`, which says where each first stands in the file.

    A file gives floors by name or by number. It may mix them only where that is unambiguous.
    """
    names = {_floor_key(label): index for index, label in enumerate(building.labels)}
    numbers = {str(building.lowest_floor + index): index for index in range(building.floors)}
    keys = [_floor_key(text) for text in places]
    for key, (text, place) in zip(keys, places.items(), strict=True):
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
        notices.append(f"its floors were taken as {'names' if all_names else 'numbers'}")
    meaning = numbers | names if all_names else names | numbers
    return {text: meaning[key] for text, key in zip(places, keys, strict=True)}


def _floor_key(text: str) -> str:
    key = name_key(text).replace("−", "-").replace("–", "-").removeprefix("'")
    if NUMBER.fullmatch(key) and (number := float(key.replace(",", "."))).is_integer():
        return str(int(number))
    return key
