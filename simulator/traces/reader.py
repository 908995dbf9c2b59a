"""A passenger list from a file. Nothing is left out or interpreted without a word."""

from pathlib import Path

from simulator.building import Building
from simulator.traces.columns import Wanted
from simulator.traces.dates import are_days
from simulator.traces.layouts import Layout, find_layout, has_header
from simulator.traces.riders import Riders
from simulator.traces.tables import Table, read_tables
from simulator.traces.trace import Trace
from utils.errors import InputError, located
from utils.files import StrPath
from utils.notices import notify
from utils.progress import tracked

Dated = set[tuple[str, float]]  # times, each with its date


def read_trace(
    path: StrPath,
    building: Building,
    columns: Wanted = None,
    date_order: str | None = None,
    counts: str | None = None,
) -> Trace:
    reader = _Reader(path, columns, date_order)
    with located(path):
        riders = reader.read(*read_tables(path, columns))
        arrivals = riders.arrivals(building, reader.notices.append)
        trace = Trace(Path(path).name, building.floors, arrivals, riders.times.clock)
    for notice in dict.fromkeys(reader.notices):
        notify(f"{path}: {notice}")
    return trace


class _Reader:
    def __init__(self, path: StrPath, wanted: Wanted, date_order: str | None) -> None:
        self._title = f"Reading the rows of {path}"
        self._wanted, self._date_order = wanted, date_order
        self._names_are_dates = False
        self.notices: list[str] = []

    def read(self, first: Table, *others: Table) -> Riders:
        """Read the first table, and any other sheet that has its header and riders of other
        days."""
        layout = self._layout(first)
        self.notices += layout.columns.notices
        alike = [each for each in others if not each.is_hidden and has_header(each, layout.header)]
        self._names_are_dates = bool(alike) and are_days([t.sheet or "" for t in (first, *alike)])
        riders = Riders(layout, self._date_order, is_workbook=first.sheet is not None)
        self._add(riders, first, layout)
        taken = [first]
        if alike and (known := riders.times.dated()):
            for table in alike:
                if _is_of_other_days(own := self._dated_times(table), known):
                    self._add(riders, table, self._layout(table))
                    known |= own
                    taken.append(table)
        if unread := [table for table in others if table not in taken]:
            said = "sheet {} was" if len(taken) == 1 else "the sheets {} were"
            message = f"{said.format(_names(taken))} read, and not {_names(unread)}"
            notify(message)
        return riders

    def _layout(self, table: Table) -> Layout:
        return find_layout(table, self._wanted, self.notices.append)

    def _add(self, riders: Riders, table: Table, layout: Layout) -> None:
        date = table.sheet if self._names_are_dates else None
        riders.read(tracked(layout.rows, self._title), date or "")

    def _dated_times(self, table: Table) -> Dated:
        """The times of one sheet, each with its date. A sheet that fails before its first rider is
        taken as a blank form."""
        layout = self._layout(table)
        riders = Riders(layout, self._date_order, is_workbook=True)
        try:
            self._add(riders, table, layout)
        except InputError:
            if len(riders):
                raise
        return riders.times.dated()


def _is_of_other_days(own: Dated, known: Dated) -> bool:
    """A copy or a summary of other sheets has no new date, or repeats their times."""
    new_dates = {date for date, _ in own} - {date for date, _ in known}
    return bool(new_dates) and own.isdisjoint(known)


def _names(tables: list[Table]) -> str:
    return ", ".join(repr(table.sheet) for table in tables)
