"""Where in a table the header and the riders are."""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any, NamedTuple

from simulator.traces.columns import (
    Columns,
    Wanted,
    described,
    find_columns,
    too_wide,
    unknown_header,
)
from simulator.traces.floors import NUMBER
from simulator.traces.tables import Row, Table
from simulator.traces.times import looks_like_time
from utils.errors import InputError

_HEAD_ROWS = 100  # the header must be among them

Notify = Callable[[str], None]


class Layout(NamedTuple):
    columns: Columns
    header: list[Any] | None
    rows: Iterable[Row]  # from the first rider on


def find_layout(table: Table, wanted: Wanted, notify: Notify) -> Layout:
    rows = (row for row in table.rows() if has_content(row[1]))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError("has no riders")
    found, start = _columns_and_start([cells for _, cells in head], wanted, notify)
    header = None if found.header is None else head[found.header][1]
    return Layout(found, header, chain(head[start:], rows))


def has_header(table: Table, header: list[Any] | None) -> bool:
    def names(cells: list[Any]) -> list[str]:
        return [str(cell).strip().casefold() for cell in cells[: filled_width(cells)]]

    head = islice(table.rows(), _HEAD_ROWS)
    return header is not None and any(names(cells) == names(header) for _, cells in head)


def filled_width(cells: list[Any]) -> int:
    """The number of cells up to the last that holds something."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1] not in (None, "")), 0)


def has_content(cells: list[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _columns_and_start(
    head: list[list[Any]], wanted: Wanted, notify: Notify
) -> tuple[Columns, int]:
    """The columns, and the index of the first row of riders."""
    found = find_columns(head, wanted)
    if found is not None and found.header is not None:
        return found, found.header + 1
    positions = found.positions if found else (0, 1, 2)
    # Where the user has not named the time's column, a time in any of the first three will do.
    start = _first_rider(head, positions[:1] if found else positions, max(positions) + 1)
    above = [cell for cell in head[start - 1] if cell not in (None, "")] if start else []
    if found is None:
        if len(above) >= 3:
            raise unknown_header(above)
        width = max(map(filled_width, head[start:]))
        if width > 3:
            raise too_wide(width)
        notify("it has no header, so its columns were taken as time, origin, destination")
    is_header = len(above) >= 3 and not any(NUMBER.fullmatch(str(cell).strip()) for cell in above)
    title_rows = start - 1 if is_header else start
    if title_rows:
        notify(f"the {start} row(s) above its first rider were taken as titles")
    return described(head, start - 1 if is_header else None, positions), start


def _first_rider(head: list[list[Any]], time_columns: tuple[int, ...], width: int) -> int:
    """The index of the first row that is wide enough, and has a time in one of those columns."""
    for index, cells in enumerate(head):
        if len(cells) >= width and any(looks_like_time(cells[i]) for i in time_columns):
            return index
    raise InputError("has no rows with a time, an origin and a destination")
