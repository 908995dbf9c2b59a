"""Passenger lists that could mean other riders are read rightly, or the error says what to do."""

import datetime as dt
import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from simulator.building import Building
from simulator.traces.reader import read_trace
from utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")

RIDERS = [(0, 1, 4), (6.5, 3, 1), (20, 1, 7), (47, 5, 2), (61, 2, 1)]
# The interval from 08:10 is empty, and so are the hours before noon.
SURVEY = [(0, 1, 4, 60), (0, 5, 1, 40), (5, 1, 4, 80), (15, 1, 7, 70), (240, 5, 1, 50)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "list.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(path, Building(floors=8), **options).arrivals.tolist()

    return read


def clock(minutes, hour=8):
    return f"{(hour + minutes // 60) % 24:02}:{minutes % 60:02}"


def survey(header="time", cell=clock, rows=SURVEY):
    lines = (f"{cell(minutes)},{o},{d},{count}" for minutes, o, d, count in rows)
    return "\n".join([f"{header},origin,destination,count", *lines])


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_counts_on_whole_minutes_are_groups_or_intervals_as_the_user_says(read):
    with pytest.raises(InputError, match=r"--counts groups.*--counts intervals"):
        read(survey())
    groups = [(60 * minutes, o, d) for minutes, o, d, count in SURVEY for _ in range(count)]
    assert read(survey(), counts="groups") == groups
    riders = read(survey(), counts="intervals")
    assert sorted((t // 300 * 300, o, d) for t, o, d in riders) == sorted(groups)
    for start_s in (0, 300, 900, 14_400):
        offsets_s = [t - start_s for t, _, _ in riders if 0 <= t - start_s < 300]
        assert np.histogram(offsets_s, 5, (0, 300))[0].min() >= 4


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("time,end_time", lambda m: f"{clock(m)},{clock(m + 5)}"),
        ("start,end", lambda m: f"{clock(m)}:00,{clock(m + 5)}:00"),
        ("From,To", lambda m: f"{clock(m)},{clock(m + 4)}"),
        ("start_s,end_s", lambda m: f"{60 * m},{60 * m + 300}"),
        ("start_min,end_min", lambda m: f"{m},{m + 5}"),
        ("date,interval start,interval end", lambda m: f"2026-03-02,{clock(m)},{clock(m + 5)}"),
        ("time,until", lambda m: f"2026-03-02 {clock(m)},2026-03-02 {clock(m + 5)}"),
        ("interval", lambda m: f"{clock(m)}-{clock(m + 5)}"),
        ("time", lambda m: f"{clock(m, 23)} \u2013 {clock(m + 5, 23)}"),
    ],
)
def test_counts_with_end_times_are_spread_unasked(read, header, cell):
    assert read(survey(header, cell)) == read(survey(), counts="intervals")
    with pytest.raises(InputError, match="--counts groups contradicts"):
        read(survey(header, cell), counts="groups")


def test_the_spread_depends_only_on_the_riders(read):
    riders = read(survey(), counts="intervals")
    singles = [f"{clock(m)},{o},{d}" for m, o, d, count in SURVEY for _ in range(count)]
    random.Random(0).shuffle(singles)
    rounded = "\n".join(["time,from,to", *singles])
    for content in (
        survey(rows=SURVEY[::-1]),
        survey(cell=lambda m: clock(m, 22)),
        survey().encode("utf-16"),
        rounded,
    ):
        assert read(content, counts="intervals") == riders
    with pytest.raises(InputError, match="whole minutes"):
        read(rounded)


def test_a_count_of_zero_shows_how_long_an_interval_is(read):
    rows = [(0, 1, 4, 50), (5, 1, 4, 0), (10, 1, 4, 50)]
    assert {t // 300 for t, _, _ in read(survey(rows=rows), counts="intervals")} == {0, 2}


def test_a_survey_that_is_sorted_by_floor_is_of_one_day(read):
    rows = [(minutes, origin, 7, 1) for origin in (1, 2) for minutes in range(0, 840, 60)]
    assert read(survey(rows=rows), counts="groups")[-1] == (13 * 3600, 2, 7)


@pytest.mark.parametrize(
    ("content", "counts", "cause"),
    [
        ("time,from,to\n0,1,2\n7,1,2", "groups", "--counts has no effect"),
        (survey(), "both", "must be groups or intervals"),
        (survey(rows=SURVEY[:2]), "intervals", "add a column end_time"),
        (survey(rows=[SURVEY[0], SURVEY[-1]]), "intervals", "add a column end_time"),
        (survey(rows=[(m, 1, 2, 3) for m in (0, 5, 10, 16)]), "intervals", "how long"),
        (survey("time,end", lambda m: f"{clock(m + 5)},{clock(m)}"), None, "after its start"),
        ("time,from,to,people,end_time\n3,1,2,2,41\n9,1,3,1,58", None, "may be those of trips"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else repr(value)[-30:],
)
def test_counts_that_cannot_be_spread(read, content, counts, cause):
    with pytest.raises(InputError, match=cause):
        read(content, counts=counts)


def counted(name, counts):
    rows = (f"{7 * i},1,4,{count}" for i, count in enumerate(counts))
    return "\n".join([f"time,from,to,{name}", *rows])


def test_counts_that_all_differ_are_still_counts(read):
    assert len(read(counted("people", [3, 1, 4, 2, 6, 5]))) == 21


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("count", [1, 2, 3, 5, 6, 7]),
        ("passengers", [1007, 1002, 1007, 1003]),
        ("n", [2, 1, 3]),
        ("size", [2, 1, 2]),
        ("people per row", [2, 1, 2]),
    ],
)
def test_a_column_that_may_be_counts_is_asked_about(read, name, counts):
    with pytest.raises(InputError, match=f"'{name}' may or may not count riders: give --columns"):
        read(counted(name, counts))
    assert len(read(counted(name, counts), columns="1,2,3")) == len(counts)
    assert len(read(counted(name, counts), columns="1,2,3,4")) == sum(counts)


@pytest.mark.parametrize(
    ("name", "events"), [("event", "1 2"), ("what", "Call Boarded"), ("type", "board board")]
)
@pytest.mark.parametrize("columns", [None, "1,3,4"])
def test_a_log_of_events_is_not_a_list_of_riders(read, name, events, columns):
    log = "time,{},floor,destination\n0,{},1,5\n2,{},1,5".format(name, *events.split())
    with pytest.raises(InputError, match=f"the column '{name}' has events"):
        read(log, columns=columns)


@pytest.mark.parametrize(
    "cells",
    ["status waiting riding arrived", "what CALL_REGISTERED PASSENGER_BOARDED CALL_REGISTERED"],
)
def test_events_are_known_by_their_words(read, cells):
    with pytest.raises(InputError, match="has events"):
        read("time,origin,destination,{}\n0,1,5,{}\n2,1,5,{}\n9,1,5,{}".format(*cells.split()))


@pytest.mark.parametrize(
    "cells", ["activity work lunch work", "event 1 2 3", "department Sales Board IT"]
)
def test_other_columns_are_no_events(read, cells):
    text = "time,origin,destination,{}\n0,1,5,{}\n2,1,5,{}\n9,1,5,{}".format(*cells.split())
    assert len(read(text)) == 3


def test_days_of_one_hour_are_not_laid_on_each_other(read):
    rows = [(day, f"08:{minute:02}:07,1,4") for day in ("Mon", "Tue") for minute in range(0, 60, 9)]
    named = read("\n".join(["weekday,time,origin,destination", *map(",".join, rows)]))
    assert named[7][0] == 86_400
    with pytest.raises(InputError, match="several days"):
        read("\n".join(["time,origin,destination", *(row for _, row in rows)]))
    with pytest.raises(InputError, match="or noon"):
        read("time,origin,destination\n11:58:05,1,5\n12:59:16,1,4\n1:00:20,3,1\n1:05:20,3,1")


@pytest.mark.parametrize(
    ("header", "times", "cause"),
    [
        ("time,origin,destination,count", "08:02:17 08:07:17 08:12:17", "--counts"),
        ("interval,origin,destination,count", "1 2 3", "numbers of intervals"),
        ("time,origin,destination,Number", "08:00 08:05 08:10", "may or may not count"),
        ("time,origin,destination,Passenger count (5 min)", "0 7 9", "may or may not count"),
    ],
)
def test_surveys_in_other_forms_are_asked_about(read, header, times, cause):
    with pytest.raises(InputError, match=cause):
        read("\n".join([header, *(f"{time},1,4,6" for time in times.split())]))


def test_lists_with_one_meaning_need_no_flag(read):
    assert len(read("time,origin,destination\n00:00:00,1,5\n00:01:00,1,4\n00:03:00,1,4")) == 3
    assert len(read("time,origin,destination,count\n0,1,5,1\n9,1,4,2\n20,1,4,4\n33,2,4,7")) == 14
    ends = read("period start,period ending,origin,destination,count\n08:00,08:05,1,4,20")
    assert len({time_s for time_s, *_ in ends}) == 20


def test_a_log_in_which_only_calls_have_two_floors_is_read(read):
    assert read("time,event,floor,destination\n0,call,1,5\n2,board,1,") == [(0, 1, 5)]


def from_pandas(writer, name="time", **options):
    frame = pd.DataFrame(RIDERS, columns=[name, "origin", "destination"])
    frame[name] = pd.to_timedelta(frame[name], unit="s")
    getattr(frame, writer)(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize(
    ("writer", "options", "name"),
    [
        ("to_json", {"date_format": "epoch"}, "time_ms"),
        ("to_json", {"date_format": "epoch", "orient": "records", "lines": True}, "time_ms"),
        ("to_json", {"date_format": "epoch", "date_unit": "ns"}, "time_ns"),
        ("to_excel", {}, "time_days"),
    ],
)
def test_durations_with_no_unit_need_one(read, writer, options, name):
    with pytest.raises(InputError, match=rf"unit .* is in doubt.*\({name}\)"):
        read(from_pandas(writer, **options))
    assert read(from_pandas(writer, name, **options)) == RIDERS


def test_times_that_carry_their_unit(read):
    assert read("time,from,to\n(min),,\n0.5,1,2") == [(30, 1, 2)]
    assert read(from_pandas("to_csv")) == read(from_pandas("to_json", orient="table")) == RIDERS
    for name, cell in (
        ("time", lambda s: 1_772_438_400 + s),
        ("time", lambda s: round(1000 * (1_772_438_400 + s))),
        ("time (days)", lambda s: 46_083.25 + s / 86_400),
        ("time_arrived", lambda s: s),
    ):
        rows = (f"{cell(s)},{o},{d}" for s, o, d in RIDERS)
        assert read("\n".join([f"{name},from,to", *rows])) == RIDERS


@pytest.mark.parametrize(
    "comment", ["; a quiet day", "# trips from G to 7, by hand, twice", "a b c"]
)
def test_a_comment_is_no_header(read, comment):
    rows = (f"{s}s {o} FRONT {d} REAR" for s, o, d in RIDERS)
    assert read("\n".join([comment, *rows]), columns="1,2,4") == RIDERS


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("Time,Lift,Direction,Floor\n08:00:05,A,Up,1", "log of hall calls"),
        ("from \\ to,1,2,3,total\n1,,5,8,13\n2,3,,,3\n3,4,1,,5", "grid of trips"),
        ("Survey\n;G;1;2\nG;0;5;8\n1;3;0;0\n2;4;1;0", "grid of trips"),
        ("time,people in,people out\n08:00,5,1", "go in and out"),
        ("time,floor,boarding,alighting\n8,1,5,2", "go in and out"),
    ],
)
def test_other_surveys_are_named_with_what_would_serve(read, content, kind):
    with pytest.raises(InputError, match=rf"{kind}.*\[\[traffic\]\]") as caught:
        read(content)
    assert "--columns" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("8:00:01,1,2 ,1,3 ,1,4", "fill the cells that mean 'as above'"),
        ("8:00:01,1,2 12:00:00,1,2 17:00:00,1,2 8:00:09,1,2 17:00:05,1,2", "of several days"),
    ],
)
def test_rows_whose_time_is_in_doubt(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read("\n".join(["time,from,to", *rows.split()]))


def test_a_decimal_comma_does_not_shift_the_columns(read):
    with pytest.raises(InputError, match="line 2: differs in width"):
        read("0,1,2\n4,5,1,2", columns="1,2,3")


def test_a_workbook_of_1904_passes_midnight(read):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["time", "from", "to"])
    for row, hours in enumerate((23, 24, 25.5), start=2):
        book.active.append([hours / 24, 1, 2])
        book.active.cell(row, 1).number_format = "h:mm:ss"
    assert [rider[0] for rider in read(saved(book))] == [0, 3600, 9000]


def test_a_stray_cell_is_passed_over_or_refused_by_the_limit(read):
    book = openpyxl.Workbook()
    for row in (["time", "from", "to"], [dt.time(8), 1, 2]):
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"  # formatted, but empty
    book.active["B1048576"] = "x"
    assert read(saved(book)) == [(0, 1, 2)]
    book.active["Z1048576"] = "x"
    with pytest.raises(InputError, match=r"column Z and row 1,048,576, and the limit .* 5,000,000"):
        read(saved(book))
