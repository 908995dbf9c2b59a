"""Passenger lists in the shapes that surveys and workbooks really have."""

import datetime as dt
import io
import warnings
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

from simulator.building import Building
from simulator.traces.reader import read_trace
from utils.errors import InputError
from utils.storage.files import decode

HEADER = ["time", "origin", "destination"]
ONE = (0, 0, 5)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        """The riders, the notices as one text, and the clock at the last rider."""
        path = tmp_path / "list.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(record=True, action="always") as notices:
            trace = read_trace(path, Building(floors=6), **options)
        last = trace.clock and trace.clock.text(trace.arrivals["arrival_s"][-1])
        return trace.arrivals.tolist(), " ".join(str(each.message) for each in notices), last

    return read


def workbook(sheets, hidden=(), time_format=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in (HEADER, *rows):
            sheet.append(row)
            sheet.cell(sheet.max_row, 1).number_format = (
                time_format or sheet.cell(sheet.max_row, 1).number_format
            )
    book.active = len(sheets) - 1
    book.save(file)
    return file.getvalue()


def edited(content, *pairs):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        parts = {name: old.read(name) for name in old.namelist()}
        for before, after in pairs:
            assert any(before in part for part in parts.values())
            parts = {name: part.replace(before, after) for name, part in parts.items()}
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


@pytest.mark.parametrize(
    "name",
    ["NumPass", "count", "People", "No. of passengers", "group_size", "passenger count", "Anzahl"],
)
def test_a_column_of_counts(read, name):
    assert read(f"time,from,to,{name}\n0,0,5,3.0\n40,2,0,0")[:2] == ([ONE] * 3, "")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("passenger", "2 2 2 2"),
        ("passenger number", "2 2 2 2"),
        ("passengers", "Ann Bo Cy Di"),
        ("n", "1 2 3 4"),
        ("size", "75 82"),
        ("size", "S M L 2"),
    ],
)
def test_names_and_running_numbers_are_no_counts(read, name, cells):
    rows = (f"0,0,5,{cell}" for cell in cells.split())
    riders, notices, _ = read("\n".join([f"time,from,to,{name}", *rows]))
    assert (riders, notices.endswith(f"were not read: {name!r}")) == (
        [ONE] * len(cells.split()),
        True,
    )


def test_columns_says_whether_there_is_a_count(read):
    assert read("0,0,5,2", columns="1,2,3,4")[:2] == ([ONE] * 2, "")
    riders, notices, _ = read("time,from,to,people\n0,0,5,2", columns="time,from,to")
    assert (riders, "to read 'people', name it last" in notices) == ([ONE], True)


@pytest.mark.parametrize(
    ("content", "columns", "riders", "notice"),
    [
        ("0,0,5,late\n9,5,0", "1,2,3", [ONE, (9, 5, 0)], ""),
        ("\n\ufefftime,origin,destination\n0,0,5", "time,origin,destination", [ONE], ""),
        ('{"cars": [{"id": 1}], "riders": [{"t": 0, "from": 0, "to": 5}]}', None, [ONE], ""),
        ('{"x": [{"id": 1}], "y": [{"a": 0, "b": 0, "c": 5}]}', "a,b,c", [ONE], ""),
        ("time,from,to\n0,0,5\nTotal,0,5", None, [ONE], "1 row left out: 1 holding a total"),
        ("time,from,to,places,x\n0,0,5,8,2", None, [ONE], "were not read: 'places', 'x'"),
        ("time,from,to\n0,0,5\n\x1a", None, [ONE], "1 row left out"),
        ("time,from,to,n\n0,0,5,2", None, [ONE] * 2, ""),
        ("time_hhmmss,from,to\n080059,0,5\n80100,0,5", None, [ONE, (1, 0, 5)], ""),
        ("t,from,to\n000000,0,5\n000100,0,5", None, [ONE, (100, 0, 5)], ""),
    ],
)
def test_an_untidy_list(read, content, columns, riders, notice):
    found, notices, _ = read(content, columns=columns)
    assert found == riders
    assert notice in notices and bool(notice) == bool(notices)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,from,to\n080059,0,5\n080100,0,5", "may be clock times with no colons"),
        ("t,from,to\n120059,0,5\n120100,0,5", "may be clock times with no colons"),
        ("time,from,to,count\n0,0,5,2.5", "line 2: the count of riders '2.5' is not"),
        ("time,from,to,count\n0,0,5,-1", "is not a whole number"),
        ("time,from,to,count\n0,0,5,1\n1,0,5,", "line 3: the count of riders is missing"),
        ("time,from,to,count\n0,0,5,999999999999", "which is the limit"),
        ("time,from,to,count\n0,0,5,0", "has no riders"),
        ("time,from,to,count,people\n0,0,5,1,2", "could each be the count"),
        ('{"a": [{"t": 0, "from": 0, "to": 5}], "b": [{"t": 0, "from": 0, "to": 5}]}', "several"),
        (workbook({"a": [["=1+1", "=0", "=5"]]}), "formulas, their values are not stored"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else repr(value)[-30:],
)
def test_a_doubt_is_an_error(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("first", "last", "clock"),
    [
        ("7:13:30", "7:14:00", "07:14:00"),
        ("2026-03-02 07:13:30", "2026-03-06 18:00:00", "2026-03-06 18:00:00"),
        ("2026-03-02T00:13+02:00", "2026-03-02T07:14+02:00", "2026-03-02 07:14:00"),
        ("2026-03-28T08:00+01:00", "2026-03-29T08:00+02:00", "2026-03-29 08:00:00"),
        ("13/03/2026 07:00", "14/03/2026 07:00", "2026-03-14 07:00:00"),
        ("01/02/2026 07:00", "01/02/2026 08:00", "01/02/2026 08:00:00"),  # as it was written
        ("Tue 07:00", "Wed 08:00", "Wed 08:00:00"),
        ("1767225600", "1767312001", "2026-01-02 00:00:01"),
        ("5", "7", None),
    ],
)
def test_a_list_keeps_its_clock(read, first, last, clock):
    assert read(f"time,from,to\n{first},0,5\n{last},0,5")[2] == clock


def test_a_visible_sheet_comes_before_a_hidden_one(read):
    content = workbook({"old": [[0, 1, 2]], "new": [ONE]}, hidden=["old"])
    assert read(content)[0] == [ONE]


def test_sheets_of_other_days_are_joined_and_a_copy_is_not(read):
    monday, tuesday = ([dt.datetime(2026, 3, day, 8), 0, 5] for day in (2, 3))
    riders, notices, _ = read(workbook({"a": [monday], "all": [monday, tuesday], "b": [tuesday]}))
    assert riders == [ONE, (86_400, 0, 5)]
    assert "sheet 'all' was read, and not 'a', 'b'" in notices
    assert read(workbook({"a": [monday], "b": [tuesday]}))[:2] == (riders, "")
    eight = [[dt.time(8), 0, 5]]
    assert read(workbook({"2026-03-02": eight, "2026-03-03": eight}))[:2] == (riders, "")
    for names in (("east", "west"), ("Run 1.1", "Run 1.2"), ("02.03", "03.03"), ("Sun", "Mon")):
        sheets = dict(zip(names, (eight, [[dt.time(9), 0, 5]]), strict=True))
        with pytest.raises(InputError, match="each hold riders: hide those"):
            read(workbook(sheets))
        assert read(workbook(sheets, hidden=names[1:]))[0] == [ONE]
    with pytest.raises(InputError, match="'east', 'west' each hold riders"):
        read(workbook({"east": [monday], "west": [[monday[0], 1, 2]]}))


def test_a_blank_form_is_passed_over_but_a_slip_in_a_later_day_is_not(read):
    monday, tuesday = ([dt.datetime(2026, 3, day, 8), 0, 5] for day in (2, 3))
    assert read(workbook({"a": [monday], "form": [["hh:mm", 0, 1]]}))[0] == [ONE]
    with pytest.raises(InputError, match="sheet 'b', row 3"):
        read(workbook({"a": [monday], "b": [tuesday, ["8:61", 0, 1]]}))


def test_clock_cells_that_pass_midnight(read):
    rows = [[hours / 24, 0, 5] for hours in (23, 24, 25.5)]
    riders, _, last = read(workbook({"a": rows}, time_format="h:mm:ss"))
    assert ([rider[0] for rider in riders], last) == ([0, 3600, 9000], "day 2 01:30:00")


def test_workbooks_from_other_programs(read):
    plain, (xls, ods) = workbook({"a": [ONE]}), (io.BytesIO(), io.BytesIO())
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for column, cells in enumerate(zip(HEADER, ONE, strict=True)):
        for row, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(xls)
    pd.DataFrame([ONE], columns=HEADER).to_excel(ods, engine="odf", index=False)
    usual, strict = b"schemas.openxmlformats.org/", b"purl.oclc.org/ooxml/"
    parts = ((b"spreadsheetml", b"main"), (b"officeDocument", b"relationships"))
    contents = (
        xls.getvalue(),
        ods.getvalue(),
        edited(plain, *((usual + a + b"/2006/" + b, strict + a + b"/" + b) for a, b in parts)),
        edited(plain, (b'<family val="2"', b'<family val="34"')),
        edited(plain, (b"</fills>", b"<fill/></fills>")),
    )
    assert [read(content)[:2] for content in contents] == [([ONE], "")] * 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("word", ["€", "é", "m²", "一階", "Этаж"])
def test_a_tiny_file_with_one_odd_letter(encoding, word):
    text = f"{word}\ntime;from;to\n0;0;5\n"
    assert decode(text.encode(encoding)) == text
    assert decode(text.encode("gb18030")).endswith("time;from;to\n0;0;5\n")


def test_an_accent_may_be_stored_apart_from_its_letter(tmp_path):
    (tmp_path / "mac.csv").write_text("t,from,to,count\n0,G,Cafe\u0301,2E+00", encoding="utf-8")
    trace = read_trace(tmp_path / "mac.csv", Building(floors=2, floor_names=("G", "Caf\u00e9")))
    assert trace.arrivals.tolist() == [(0, 0, 1)] * 2
