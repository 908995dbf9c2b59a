"""A passenger list from a file. Where it could mean other riders, the error says how to choose."""

from collections.abc import Sequence
from pathlib import Path

from simulator.building import Building
from simulator.traces.columns import Wanted
from simulator.traces.dates import ORDERS, are_days
from simulator.traces.intervals import KINDS
from simulator.traces.layouts import ListLayout, find_layout
from simulator.traces.riders import ListedRiders
from simulator.traces.sheets import Sheet, read_sheets
from simulator.traces.times import looks_like_time
from simulator.traces.trace import Trace
from utils.errors import InputError, located
from utils.messages.notices import notify
from utils.storage.files import StrPath
from utils.terminal.progress import tracked


def read_trace(
    path: StrPath,
    building: Building,
    columns: Wanted = None,
    date_order: str | None = None,
    counts: str | None = None,
    kinds: Sequence[str] = (),
) -> Trace:
    """`kinds` are the names that a column for the kind of rider may hold."""
    for flag, value, choices in ("date-order", date_order, ORDERS), ("counts", counts, KINDS):
        if value not in (None, *choices):
            raise InputError(f"--{flag} must be {' or '.join(choices)}, not {value!r}")
    with located(path):
        sheets = read_sheets(path, columns)
        layouts, are_dated = _sheets_of_riders(sheets, columns, kinds)
        riders = ListedRiders(next(iter(layouts.values())), sheets[0], date_order, kinds)
        for name, layout in layouts.items():
            rows = tracked(layout.rows, f"Reading the rows of {path}")
            riders.read(layout._replace(rows=rows), name, name if are_dated else "")
        arrivals, clock = riders.arrivals(building, counts)
        trace = Trace(Path(path).name, building.floors, arrivals, clock)
    if unread := [repr(sheet.name) for sheet in sheets if sheet.name not in layouts]:
        said = "sheet {} was" if len(layouts) == 1 else "the sheets {} were"
        notify(f"{said.format(', '.join(map(repr, layouts)))} read, and not {', '.join(unread)}")
    for notice in riders.notices:
        notify(f"{path}: {notice}")
    return trace


def _sheets_of_riders(
    sheets: list[Sheet], wanted: Wanted, kinds: Sequence[str]
) -> tuple[dict[str, ListLayout], bool]:
    """The visible sheets that hold riders, without those that only copy rows of the others, and
    whether their names are their dates."""
    first, found, known = sheets[0], {}, set[tuple[object, ...]]()
    for sheet in (s for s in sheets if first.name and s.fit == first.fit and not s.is_hidden):
        try:
            layout = find_layout(sheet, wanted, kinds)
        except InputError:
            if sheet.fit == 3:
                raise
            continue
        rows = list(layout.rows)
        if any(looks_like_time(cells[layout.positions[0]]) for _, cells in rows):
            found[sheet.name] = layout._replace(rows=rows), {tuple(cells) for _, cells in rows}
    are_dated = len(found) > 1 and are_days(list(found))
    for name, (_, own) in sorted(found.items(), key=lambda item: -len(item[1][1])):
        if own <= known and not are_dated:
            del found[name]
        known |= own
    layouts = {name: layout for name, (layout, _) in found.items()}
    return layouts or {first.name: find_layout(first, wanted, kinds)}, are_dated
