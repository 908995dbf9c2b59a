"""The sheets of a workbook, with their cells as a person would read them."""

import datetime as dt
import io
import re
import zipfile
import zlib
from typing import Any

from utils.errors import InputError, require

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of .xlsx and .ods, and of .xls
MOST_SPARSE_CELLS = 5_000_000  # that a sheet may span, unless it fills one in twenty
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')

Row = tuple[str, list[Any]]  # where it is in the file, and its cells


def read_sheets(content: bytes) -> list[tuple[str, bool, list[Row]]]:
    """The name of each sheet that is not empty, whether it is hidden, and its filled rows."""
    calamine = require("python_calamine", extra="xlsx")
    try:
        if content.startswith(SIGNATURES[0]):
            _check_spans(zipfile.ZipFile(io.BytesIO(content)))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible, worksheet = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        return [
            (about.name, about.visible != visible, rows)
            for about in book.sheets_metadata
            if about.typ == worksheet and (rows := _rows(book.get_sheet_by_name(about.name)))
        ]
    except calamine.PasswordError:
        raise InputError("is a workbook with a password: save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(
            f"is not an xlsx workbook, nor .xls or .ods, or is damaged or too large ({error}): "
            "save it as .xlsx or CSV"
        ) from None


def _check_spans(archive: zipfile.ZipFile) -> None:
    """Calamine takes memory for every cell up to the farthest, so look for that one first."""
    for name in (name for name in archive.namelist() if "worksheets/" in name):
        letters, height, filled = {b"A"}, 0, 0
        for cell in _FILLED_CELL.finditer(archive.read(name)):
            letters.add(cell[1])
            height, filled = max(height, int(cell[2])), filled + 1
        last = max(letters, key=lambda each: (len(each), each))
        width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last)))
        if width * height > max(MOST_SPARSE_CELLS, 20 * filled):
            raise InputError(
                f"a sheet reaches to column {last.decode()} and row {height:,}, and the limit for "
                f"a nearly empty one is {MOST_SPARSE_CELLS:,} cells: delete its stray cells"
            )


def _rows(sheet: Any) -> list[Row]:
    margin = [""] * (sheet.start or (0, 0))[1]
    return [
        (f"sheet {sheet.name!r}, row {number}", [*margin, *map(_plain_cell, cells)])
        for number, cells in enumerate(sheet.iter_rows(), start=1)
        if cells.count("") < len(cells)
    ]


def _plain_cell(cell: Any) -> Any:
    """A workbook has no whole numbers, and keeps a clock time past 24:00 as a date at the start of
    its calendar, in 1900 or 1904."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if type(cell) is dt.date:
        cell = dt.datetime.combine(cell, dt.time())
    if isinstance(cell, dt.datetime) and cell.year <= 1904:
        return cell - (dt.datetime(1904, 1, 1) if cell.year == 1904 else dt.datetime(1899, 12, 31))
    return cell
