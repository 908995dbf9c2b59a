import datetime as dt
import re
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from simulator.building import Building
from simulator.traces import reader
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, MAX_RIDERS
from utils.errors import InputError

RIDERS = [(0, 0, 4), (2.5, 3, 1), (61, 5, 0)]
PLAIN = "time,origin,destination\n0,0,4\n2.5,3,1\n61,5,0\n"
NAMED = Building(floors=6, lowest_floor=-1, floor_names=("B1", "G", "M", "1", "2", "3"))


@pytest.fixture
def read(tmp_path):
    def read(content, building=None, **options):
        """The riders, and the notices as one text."""
        path = tmp_path / "list.dat"
        if callable(content):
            with path.open("wb") as file:
                content(file)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(record=True, action="always") as notices:
            trace = reader.read_trace(path, building or Building(floors=6), **options)
        return trace.arrivals.tolist(), " ".join(str(notice.message) for notice in notices)

    return read


def at(*times, header="time"):
    rows = (f"{time};{o};{d}" for time, (_, o, d) in zip(times, RIDERS, strict=True))
    return "\n".join([f"{header};from;to", *rows])


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        *(PLAIN.replace(",", separator) for separator in ("\t", ";", "|", "   ", " , ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n", "\n,,\n")),
        *(f"Étage 1, 2, 3\n{PLAIN}".encode(e) for e in ("cp1252", "utf-16", "utf-16-be", "utf-32")),
        PLAIN.encode("utf-8-sig"),
        "time from to\n" + "\n".join("{:e} {:e} {:e}".format(*r) for r in RIDERS),
        "sep=;\n" + at(0, "2,5", 61),
        'time,origin,destination\n"0","0","4"\n"2,5",3.0,1.00\n61,+5,00',
        "Survey; east bank\n\n# by day\nNote,TO FLOOR,fromFloor,Arrival time (s)\n"
        '"two\nlines",0,5,61\n,4,0,0\n"a, b",1,3,2.5',
        ",floor,arrival_s,origin_floor,dest,exit time\n0,2,0,0,4,9\n1,2,2.5,3,1,9\n2,2,61,5,0,9",
        at(0, 2500, 61000, header="time_ms"),
        at("7:59:00", "7:59:02,5", "08:00:01"),
        at("11:59 AM", "11:59:02.5 am", "12:00:01 PM"),
        at("2026-01-31T23:59:00Z", "2026-02-01T00:59:02.5+01:00", "2026-02-01 00:00:01 UTC"),
        at("31.01.2026 23:59", "31.01.2026 23:59:02.5", "01.02.2026 00:00:01"),
        at("1/31/26 11:59 PM", "1/31/26 11:59:02.5 PM", "2/1/26 12:00:01 AM"),
        at("Jan 31, 2026 23:59", "31-Jan-26 23:59:02.5", "Sunday 1 February 2026, 0:00:01"),
        at("01/02/2026 08:00", "01/02/2026 08:00:02.5", "01/02/2026 08:01:01"),
        at("00:00", "00:02.5", "01:01", header="Time (mm:ss)"),
        at("Mon;23:59:00", "Mon;23:59:02.5", "Tuesday;0:00:01", header="day;time"),
        at(
            "2026;3;31;23:59", "2026;3;31;23:59:02.5", "2026;4;1;0:00:01", header="year;month;day;t"
        ),
        at(*(f"2026-03-02 00:00:00;8:{t}" for t in ("00", "00:02.5", "01:01")), header="date;time"),
        '"Main" tower\nDate,2026-03-02,From,08:00,To,09:00\n' + PLAIN,
        at("0 days 23:59:00", "0 days 23:59:02.500", "1 days 00:00:01"),
        at("2026-01-31;23:59", "2026-01-31;23:59:02.5", "2026-02-01;0:00:01", header="Date;Time"),
        '{"site": "x", "calls": [{"t": 0, "from": 0, "to": 4}, {"to": "1", "from": 3, "t": 2.5},'
        '{"t": 61, "from": 5.0, "to": 0, "tags": [1]}]}',
        '{"time": [0, 2.5, 61], "origin": [0, 3, 5], "destination": [4, 1, 0]}',
    ],
)
def test_the_same_riders_however_they_are_saved(read, content):
    riders, notices = read(content)
    assert riders == RIDERS
    assert re.fullmatch("(.*columns were not read: .*('Note'|'exit time'|'tags'))?", notices)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lines"])
def test_json_from_a_data_frame(read, orient):
    frame = pd.DataFrame(RIDERS, columns=["time", "origin", "destination"])
    options = {"orient": "records", "lines": True} if orient == "lines" else {"orient": orient}
    assert read(frame.to_json(**options)) == (RIDERS, "")


@pytest.mark.parametrize(
    "cell",
    [
        lambda s: s,
        lambda s: dt.timedelta(hours=30, seconds=s),
        lambda s: dt.datetime(2026, 1, 31, 23, 59) + dt.timedelta(seconds=s),
        lambda s: (dt.datetime(2026, 1, 1, 8) + dt.timedelta(seconds=s)).time(),
    ],
)
def test_a_workbook_with_a_cover_sheet(read, cell):
    book = openpyxl.Workbook()
    book.active.append(["About this survey"])
    sheet = book.create_sheet("Calls")
    for row in (["Title"], [], [None, "Time", "From", "To"]):
        sheet.append(row)
    for time_s, origin, destination in RIDERS:
        sheet.append([None, cell(time_s), float(origin), str(destination)])
    assert read(book.save) == (RIDERS, "sheet 'Calls' was read, and not 'Sheet'")


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (PLAIN.partition("\n")[2], "taken as time, origin, destination"),
        ("[[0, 0, 4], [2.5, 3, 1], [61, 5, 0]]", "taken as time, origin, destination"),
        (at("23:59:00", "23:59:02.5", "00:00:01"), "taken as a new day"),
        (at(1767225600000, 1767225602500, 1767225661000), "Unix timestamps"),
        (
            PLAIN + "70,2,\n80,2,2\n90,1,1\n,1,2",
            "4 rows left out: 1 with no destination (line 5), 2 g",
        ),
        (PLAIN + "time,origin,destination", "1 repeating the header"),
    ],
)
def test_what_is_interpreted_or_left_out_is_said(read, content, notice):
    riders, notices = read(content)
    assert riders == RIDERS
    assert notice in notices


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("x,4,0,0\nx,1,3,2.5\nx,0,5,61", "4,3,2"),
        ("2026-01-31,23:59,0,4\n2026-01-31,23:59:02.5,3,1\n2026-02-01,0:00:01,5,0", "2,3,4"),
        ("a,b,c\n0,0,4\n2.5,3,1\n61,5,0", "1,2,3"),
        ("Title\nb,Wann,c\n0,0,4\n3,2.5,1\n5,61,0", "wann, B, 3"),
    ],
)
def test_columns_by_name_or_position(read, content, columns):
    with pytest.raises(InputError, match="--columns"):
        read(content)
    assert read(content, columns=columns) == (RIDERS, "")


def test_riders_of_one_instant_keep_the_order_of_the_file(read):
    rows = [(5 * (i % 2), 0, 1 + i % 5) for i in range(60)]
    riders, _ = read("time,from,to\n" + "\n".join("{},{},{}".format(*row) for row in rows))
    assert riders == rows[::2] + rows[1::2]


def test_seconds_that_start_again_each_day_and_short_clock_times(read):
    def times(*cells, header="date;t"):
        return [rider[0] for rider in read(at(*cells, header=header))[0]]

    assert times("2026-03-02;500", "2026-03-03;20", "2026-03-03;600") == [500, 86_420, 87_000]
    assert times("2026-03-02;500", "2026-03-03;86420", "2026-03-03;87000") == [500, 86_420, 87_000]
    assert times("08:00", "08:01", "08:15", header="time") == [0, 60, 900]
    assert times("01.02.;8:00", "02.02.;8:00", "13.02.;8:00") == [0, 86_400, 12 * 86_400]


def test_ambiguous_dates_need_the_order(read):
    content = at("01/02/2026 08:00", "01/02/2026 08:00:02.5", "02/02/2026 08:00")
    with pytest.raises(
        InputError, match=r"line 4: between '01/02/2026' and '02/02/2026'.*--date-order day-first"
    ):
        read(content)
    assert read(content, date_order="day-first")[0][-1][0] == 86_400
    assert read(content, date_order="month-first")[0][-1][0] == 31 * 86_400


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (("1,234", "2,5", "7"), [1.234, 2.5, 7]),
        (("1.5", "1,234", "1,234,567.5"), [1.5, 1234, 1_234_567.5]),
        (("1,5", "1.234", "2 000,5"), [1.5, 1234, 2000.5]),
        (("1.234", "2.345", "1e3"), [1.234, 2.345, 1000]),
    ],
)
def test_the_whole_column_settles_what_a_comma_means(read, times, expected):
    assert [rider[0] for rider in read(at(*times))[0]] == expected


def test_floor_names_and_numbers(read):
    assert read("t,from,to\n0,b1,2\n1,G,1.0", NAMED) == ([(0, 0, 4), (1, 1, 3)], "")
    riders, notice = read("t,from,to\n0,-1,2", NAMED)
    assert (riders, "taken as numbers" in notice) == ([(0, 0, 3)], True)
    riders, notice = read("t,from,to\n0,1,2", NAMED)
    assert (riders, "taken as names" in notice) == ([(0, 3, 4)], True)
    with pytest.raises(InputError, match="mixes floor names and numbers"):
        read("t,from,to\n0,G,2\n1,0,1", NAMED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no riders"),
        ("time,origin,destination\n", "has no riders"),
        (PLAIN + "70,0,12", "line 5: floor 12 is not in the building, whose floors are 0 to 5"),
        (PLAIN + "70,0,2.5", "line 5: floor 2.5"),
        (PLAIN + "-1,0,2", "line 5: the time '-1' must be"),
        (PLAIN + "inf,0,2", "line 5: the time 'inf' must be"),
        (PLAIN + "1e30,0,2", "the limit is"),
        (PLAIN + "soon,0,2", "line 5: 'soon' is not seconds"),
        (PLAIN + "08:00,0,2", "line 5: the time '08:00' is not like those above"),
        (PLAIN + "4,5,0,2", "line 5: has more cells than the header"),
        (PLAIN + '70,"0,2\n80,0,2', "line 5: its quotes do not pair up"),
        (at("1,234", "2,000", "7"), "line 2: the comma in '1,234' may mark"),
        (at("08:61", "09:00", "10:00"), "not a valid time"),
        (at("00:00:05", "23:59:00", "23:30:00"), "may run over midnight"),
        (at("2026-02-30 08:00", "2026-03-01 08:00", "2026-03-01 09:00"), "line 2: '2026-02-30'"),
        (at(46053.33, 46054.34, 46059.35), "day numbers"),
        (at(0.333, 0.334, 0.35), "day numbers"),
        (at(0, 950, "1.200"), "may mark thousands"),
        (at(*range(20260302080058, 20260302080061)), "look like dates"),
        (at("26-03-13 23:59", "26-03-14 0:00", "26-03-14 0:01"), "day-first or year-first"),
        (at("2026-03-02T08:00+01:00", "2026-03-02T08:01", "2026-03-02T08:02"), "with a time zone"),
        (at(46053.33, 46053.34, 46053.35), "day numbers"),
        (at("0;9", "2.5;9", "61;9", header="arrival;start_time"), "could each be the time"),
        (at("1;0", "1;2.5", "2;61", header="day;time"), "may start again each day"),
        (at("00:05", "00:19", "01:10"), "name the column time_mm_ss"),
        ("time,from,origin,to\n0,0,0,1", "from, origin could each be the origin"),
        ("time,from,where\n0,0,1", "none that is known as the destination"),
        ('[{"time": 0,\n "from": }]', "line 2: is not valid JSON"),
        ('{"t": 0, "from": 0, "to": 1}\n\n{"t": 1, "from": 0\n{}', "line 3: is not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        (b"PK\x03\x04 broken", "not an xlsx workbook"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        (bytes(300), "not a text file"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else repr(value)[-30:],
)
def test_a_bad_list_names_the_file_the_place_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=r"list\.dat") as caught:
        read(content)
    assert message in str(caught.value)


def test_too_many_rows_are_refused(read, monkeypatch):
    assert MAX_RIDERS >= 5_000_000
    monkeypatch.setattr("simulator.traces.riders.MAX_RIDERS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(PLAIN)


def three_days():
    """An hour of riders each day. The destination tells the share of the list that is past."""
    rows = [(86_400 * (i // 400) + 9 * (i % 400), 0, 1 + i // 60) for i in range(1200)]
    return Trace("days", 21, np.array(rows, ARRIVAL))


def test_training_windows_vary_keep_the_nights_and_never_see_the_later_parts():
    training, evaluation, test = three_days().split()
    rng = np.random.default_rng(0)
    windows = [training.window(rng, 300) for _ in range(50)]
    assert len({window.tobytes() for window in windows}) == 50
    gaps_s = np.concatenate([np.diff(window["arrival_s"]) for window in windows])
    assert gaps_s.min() >= 0
    assert gaps_s.max() == pytest.approx(86_400 - 9 * 399, abs=35)
    assert gaps_s[gaps_s < 100].mean() == pytest.approx(9, rel=0.02)
    assert set(np.concatenate(windows)["destination"]) == set(range(1, 15))
    assert set(evaluation.window(rng, 1000)["destination"]) == {15, 16, 17}
    assert set(test.arrivals["destination"]) == {18, 19, 20}


def test_a_trace_repeats_past_its_end_and_demand_speeds_it_up():
    trace = Trace("few", 6, np.array(RIDERS, ARRIVAL))
    times_s = trace.episode(None, trace.duration_s + 3)["arrival_s"]
    assert times_s.tolist() == [0, 2.5, 61, trace.duration_s, trace.duration_s + 2.5]
    assert trace.faster(2).arrivals["arrival_s"].tolist() == [0, 1.25, 30.5]
