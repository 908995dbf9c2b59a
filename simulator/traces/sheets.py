"""Files of any supported format as sheets: numbered rows of cells. A text file is one sheet."""

import csv
import datetime as dt
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from simulator.traces.columns import Wanted, header_fit, known_names
from utils.errors import InputError, require
from utils.storage.files import StrPath, decode, read_bytes

UNSTORED_FORMULAS = (
    "if its cells are formulas, their values are not stored: open it in a spreadsheet and save it"
)
HEAD_ROWS = 100  # the header must be among them
_SEPARATORS = (";", "\t", "|", ",", " ")  # of equally good ones the first: commas can be decimal
_COMMENT = re.compile(r"\s*(#+|//|%+|;+(?!.*;)) ")
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how .xlsx and .ods begin, and how .xls does
_MOST_SPARSE_CELLS = 5_000_000  # that a sheet may span, unless it fills one in twenty
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')

Row = tuple[str, list[Any]]  # where it is in the file, and its cells


class Sheet(NamedTuple):
    rows: Iterable[Row]  # only a workbook's can be read twice
    name: str = ""  # only in a workbook
    is_hidden: bool = False
    fit: int = 0  # how many of the time, the origin and the destination it names
    is_json: bool = False


def read_sheets(path: StrPath, wanted: Wanted) -> list[Sheet]:
    """With the likeliest first. The content decides the format, because extensions are often
    wrong."""
    content = read_bytes(path)
    if content.startswith((_ZIP, _XLS)):
        if not (sheets := list(_workbook_sheets(content, wanted))):
            raise InputError(f"has no riders; {UNSTORED_FORMULAS}")
        return sorted(sheets, key=lambda sheet: (-sheet.fit, sheet.is_hidden))
    text = decode(content)
    start = text[:200].lstrip()
    if start[:1] == "{" or (start[:1] == "[" and start[1:].lstrip()[:1] in "[{]"):
        return [Sheet(_record_rows(_json_records(text, wanted)), is_json=True)]
    return [Sheet(_separated_rows(text))]


def _separated_rows(text: str) -> Iterator[Row]:
    sample = list(islice((s for s in _lines(text) if s.strip() and not _is_comment(s)), HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda candidate: _fitness(sample, candidate))
    lines = _lines(text)
    if separator == " ":
        lines = ("" if _is_comment(line) else line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    ended, has_begun = 0, False  # it has begun once a row of three cells has been seen
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if has_begun or reader.line_num > ended + 1:
                raise InputError(f"line {ended + 1}: its quotes do not pair up ({error})") from None
            cells = ["a title with quotes in it"]
        yield f"line {ended + 1}", cells
        ended, has_begun = reader.line_num, has_begun or sum(map(bool, cells[:9])) >= 3


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line)) and known_names(re.split(r"\W+", line)) < 3


def _lines(text: str) -> Iterator[str]:
    """One at a time, since a list of millions of lines would double the memory."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _fitness(sample: list[str], separator: str) -> tuple[bool, bool, int]:
    """Whether it shows a header, and how many lines it cuts into the same three or more cells."""
    try:
        rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return False, False, 0
    alike = max(Counter(len(row) for row in rows if len(row) >= 3).values(), default=0)
    # Spaces occur in titles, names and dates, so they are the last resort.
    return alike > 0 and separator != " ", any(known_names(row) == 3 for row in rows), alike


def _json_records(text: str, wanted: Wanted) -> Iterator[tuple[str, Any]]:
    """Each record with its place. If more follows the first value, the file is JSON Lines."""
    lines_above = 0  # the text that is being parsed
    try:
        document, end = json.JSONDecoder().raw_decode(text, len(text) - len(text.lstrip()))
        if end >= len(text.rstrip()):
            for number, record in enumerate(_records(document, wanted), start=1):
                yield f"record {number}", record
            return
        for lines_above, line in enumerate(_lines(text)):
            if line.strip():
                yield f"line {lines_above + 1}", json.loads(line.removesuffix("\n"))
    except RecursionError:
        raise InputError("is nested too deeply to be a passenger list") from None
    except json.JSONDecodeError as error:
        number = lines_above + error.lineno
        raise InputError(f"line {number}: is not valid JSON: {error.msg}") from None


def _records(document: Any, wanted: Wanted) -> list[Any]:
    """A list of records, also from inside a wrapper and from the layouts of data frames."""
    if isinstance(document, list):
        return document
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict | list)]
    if len(lists) > 1:
        lists = [records for records in lists if header_fit(list(records[0]), wanted) == 3]
        if len(lists) != 1:
            raise InputError("holds several lists of records: keep only that of the riders")
    if lists:
        return lists[0]
    if values and all(isinstance(value, list) for value in values):
        if len({len(value) for value in values}) > 1:
            raise InputError("its columns differ in length")
        return [list(document), *map(list, zip(*values, strict=True))]
    if len(values) == 1 and isinstance(values[0], dict):
        return _records(values[0], wanted)
    if values and all(isinstance(value, dict) for value in values):
        by_column = all(str(key).isdigit() for key in values[0]) or known_names(list(document)) > 1
        if not by_column:
            return values
        labels = dict.fromkeys(chain.from_iterable(values))
        return [list(document), *([column.get(label) for column in values] for label in labels)]
    return [document]


def _record_rows(records: Iterator[tuple[str, Any]]) -> Iterator[Row]:
    first = list(islice(records, 2 * HEAD_ROWS))
    keys = list(dict.fromkeys(key for _, r in first if isinstance(r, dict) for key in r))
    if keys:
        yield "the keys", keys
    for place, record in chain(first, records):
        if isinstance(record, dict):
            cells = [record.get(key) for key in keys]
            if record and record.keys().isdisjoint(keys):
                cells.append("other keys")  # so that it is not passed over as an empty row
            yield place, cells
        elif isinstance(record, list):
            yield place, record
        elif record is not None:
            raise InputError(f"{place}: is {record!r}, not a record")


def _workbook_sheets(content: bytes, wanted: Wanted) -> Iterator[Sheet]:
    """Those that are not empty, with their filled rows."""
    calamine = require("python_calamine", extra="xlsx")
    try:
        if content.startswith(_ZIP):
            _check_spans(zipfile.ZipFile(io.BytesIO(content)))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible, worksheet = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        for about in book.sheets_metadata:
            if about.typ == worksheet and (rows := _filled(book.get_sheet_by_name(about.name))):
                fit = max(header_fit(cells, wanted) for _, cells in rows[:HEAD_ROWS])
                yield Sheet(rows, about.name, about.visible != visible, fit)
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
        if width * height > max(_MOST_SPARSE_CELLS, 20 * filled):
            raise InputError(
                f"a sheet reaches to column {last.decode()} and row {height:,}, and the limit for "
                f"a nearly empty one is {_MOST_SPARSE_CELLS:,} cells: delete its stray cells"
            )


def _filled(sheet: Any) -> list[Row]:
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
