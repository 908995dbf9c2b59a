"""Files of any supported format as numbered rows of cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from simulator.traces.columns import Wanted, header_fit, known_names
from simulator.traces.workbooks import SIGNATURES, Row, read_sheets
from utils.errors import InputError
from utils.storage.files import StrPath, decode, read_bytes

UNSTORED_FORMULAS = (
    "if its cells are formulas, their values are not stored: open it in a spreadsheet and save it"
)
_SEPARATORS = (";", "\t", "|", ",", " ")  # of equally good ones the first: commas can be decimal
HEAD_ROWS = 100  # the header must be among them
_COMMENT = re.compile(r"\s*(#+|//|%+|;+(?!.*;)) ")


class Table(NamedTuple):
    rows: Callable[[], Iterator[Row]]
    sheet: str = ""
    is_hidden: bool = False
    fit: int = 0  # how many of the time, the origin and the destination a sheet names
    is_json: bool = False


def read_tables(path: StrPath, wanted: Wanted) -> list[Table]:
    """The file's one table, or a workbook's sheets with the likeliest first. The content decides
    the format, because extensions are often wrong."""
    content = read_bytes(path)
    if content.startswith(SIGNATURES):
        tables = []
        for name, is_hidden, rows in read_sheets(content):
            fit = max(header_fit(cells, wanted) for _, cells in rows[:HEAD_ROWS])
            tables.append(Table(rows.__iter__, name, is_hidden, fit))
        if not tables:
            raise InputError(f"has no riders; {UNSTORED_FORMULAS}")
        return sorted(tables, key=lambda table: (-table.fit, table.is_hidden))
    text = decode(content)
    start = text[:200].lstrip()
    if start[:1] == "{" or (start[:1] == "[" and start[1:].lstrip()[:1] in "[{]"):
        return [Table(partial(_json_rows, text, wanted), is_json=True)]
    return [Table(partial(_separated_rows, text))]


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


def _json_rows(text: str, wanted: Wanted) -> Iterator[Row]:
    try:
        records = _records(json.loads(text), wanted)
    except RecursionError:
        raise InputError("is nested too deeply to be a passenger list") from None
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"line {error.lineno}: is not valid JSON: {error.msg}") from None
        return _record_rows(_json_lines(text))
    return _record_rows((f"record {number}", r) for number, r in enumerate(records, start=1))


def _json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(_lines(text), start=1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"line {number}: is not valid JSON: {error.args[0]}") from None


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
