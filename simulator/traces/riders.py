"""The riders of a table's rows, with an account of the rows that were left out."""

import re
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from simulator.building import Building
from simulator.traces.columns import ROLES
from simulator.traces.counts import read_count
from simulator.traces.floors import floor_indices
from simulator.traces.layouts import Layout, Notify, filled_width, has_content
from simulator.traces.spellings import Spellings
from simulator.traces.tables import UNSTORED_FORMULAS, Row
from simulator.traces.times import Times
from simulator.traffic import ARRIVAL, MAX_RIDERS, Arrivals
from utils.errors import InputError
from utils.words import plural

_MISSING = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "\\n"})
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|totaal|totale|sum|summe|gesamt)\b.*", re.IGNORECASE)


class Riders:
    def __init__(self, layout: Layout, date_order: str | None, is_workbook: bool) -> None:
        self._columns, self._header, self._is_workbook = layout.columns, layout.header, is_workbook
        self.times = Times(date_order, layout.columns.seconds_per_unit, layout.columns.form)
        self._counts = array("q")  # per row, if the list has a column of them
        self._widths: dict[int, str] = {}  # without a header, where each width of row first stands
        self._floors = Spellings()  # each row's origin, and then its destination
        self._left_out: dict[str, tuple[int, str]] = {}  # by reason: how many, and the first place

    def read(self, rows: Iterable[Row], usual_date: str) -> None:
        positions, date = self._columns.positions[:3], self._columns.date
        counted = self._columns.positions[3:]
        width = max(*positions, *counted, *date) + 1
        for number, (place, cells) in enumerate(rows, start=len(self)):
            if number == MAX_RIDERS:
                raise InputError(f"has more than {MAX_RIDERS:,} rows, which is the limit")
            padded = cells if len(cells) >= width else cells + [None] * width
            texts = [str(padded[position]).strip() for position in positions]
            if reason := self._reason_to_leave_out(cells, texts):
                self._leave_out(reason, place)
                continue
            try:
                if self._header and has_content(cells[len(self._header) :]):
                    raise InputError("has more cells than the header; is a separator in a value?")
                if counted:
                    if not (count := read_count(padded[counted[0]])):
                        continue
                    self._counts.append(min(count, MAX_RIDERS + 1))
                self.times.add(padded[positions[0]], [padded[i] for i in date], place, usual_date)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if not self._header:
                self._widths.setdefault(filled_width(cells), place)
            for text in texts[1:]:
                self._floors.add(text, place)

    def arrivals(self, building: Building, notify: Notify) -> Arrivals:
        if not len(self):
            cause = self._account() or (UNSTORED_FORMULAS if self._is_workbook else "")
            raise InputError(f"has no riders; {cause}" if cause else "has no riders")
        arrivals = np.empty(len(self), ARRIVAL)
        indices = np.array(floor_indices(self._floors.first_places, building, notify))
        trips = indices[self._floors.indices].reshape(-1, 2)
        arrivals["origin"], arrivals["destination"] = trips.T
        arrivals["arrival_s"] = self.times.seconds(notify)
        self._note_ragged_rows(notify)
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

    def __len__(self) -> int:
        """The rows that were taken so far."""
        return len(self._floors.indices) // 2

    def _note_ragged_rows(self, notify: Notify) -> None:
        least, most = min(self._widths, default=0), max(self._widths, default=0)
        if least < most and most > max(self._columns.positions) + 1:
            notify(
                f"its rows differ in width, and cells were not read: {self._widths[most]} has "
                f"{most} cells, and {self._widths[least]} has {least}"
            )

    def _reason_to_leave_out(self, cells: list[Any], texts: list[str]) -> str | None:
        if cells == self._header:
            return "repeating the header"
        if texts[0][:1].isalpha() and _TOTAL.fullmatch(texts[0]):
            return "holding a total"
        for role, text in zip(ROLES, texts, strict=True):
            if text.lower() in _MISSING:
                return f"with no {role}"
        return "going nowhere" if texts[1] == texts[2] else None

    def _leave_out(self, reason: str, place: str, count: int = 1) -> None:
        before, first = self._left_out.get(reason, (0, place))
        self._left_out[reason] = (before + count, first)

    def _account(self) -> str:
        """How many rows were left out, and why. It is empty if none was."""
        total = sum(count for count, _ in self._left_out.values())
        if not total:
            return ""
        reasons = []
        for reason, (count, place) in self._left_out.items():
            where = f"first {place}" if count > 1 else place
            reasons.append(f"{count:,} {reason} ({where})")
        if self._is_workbook and any(reason.startswith("with no") for reason in self._left_out):
            reasons[-1] += f"; {UNSTORED_FORMULAS}"
        return f"{total:,} {plural('row', total)} left out: {', '.join(reasons)}"
