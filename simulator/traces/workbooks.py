"""The sheets of a workbook, with their cells as a person would read them."""

import datetime as dt
import io
from typing import Any, NamedTuple

from utils.errors import InputError, require

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of .xlsx and .ods, and of .xls
_DAY_ZERO = dt.datetime(1899, 12, 31)


class Sheet(NamedTuple):
    name: str
    is_hidden: bool
    rows: list[list[Any]]


def read_sheets(content: bytes) -> list[Sheet]:
    calamine = require("python_calamine", extra="xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        return [
            Sheet(
                about.name,
                about.visible != calamine.SheetVisibleEnum.Visible,
                book.get_sheet_by_name(about.name).to_python(skip_empty_area=False),
            )
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
    except calamine.PasswordError:
        raise InputError("is a workbook with a password: save a copy without one") from None
    except calamine.CalamineError:
        raise InputError(
            "is not an xlsx workbook, nor .xls or .ods, or is damaged: save it as .xlsx or CSV"
        ) from None


def plain_cell(cell: Any) -> Any:
    """A workbook has no whole numbers, and keeps a clock time past 24:00 as a date in 1900."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if type(cell) is dt.date:
        cell = dt.datetime.combine(cell, dt.time())
    if isinstance(cell, dt.datetime) and cell.year <= 1900:
        return cell - _DAY_ZERO
    return cell
