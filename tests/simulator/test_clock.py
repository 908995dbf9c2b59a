"""A scenario's start, and the times that count."""

import datetime as dt

import numpy as np
import pytest

from controllers.catalogue.tuning import tuned_etd
from simulator.parts.clock import DAY_S, HOUR_S, Clock, window_between
from simulator.scenario_files import load_scenario
from utils.errors import InputError

MONDAY = Clock.at("2026-03-02 07:00")


def started(tmp_path, start):
    (tmp_path / "s.toml").write_text(f"start = {start}\nextends = 'lunch'")
    return load_scenario(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("start", "later"),
    [
        ('"7:30"', "07:31:01"),
        ("07:30:00", "07:31:01"),
        ('"23:59"', "day 2 00:00:01"),
        ('"2026-03-02 07:30"', "2026-03-02 07:31:01"),
        ("2026-12-31T23:59:00+01:00", "2027-01-01 00:00:01"),
        ("2026-03-02", "2026-03-02 00:01:01"),
    ],
)
def test_a_start_sets_the_clock_and_needs_no_new_tuning(tmp_path, start, later):
    scenario = started(tmp_path, start)
    assert scenario.clock.text(61) == later
    assert tuned_etd(scenario) == tuned_etd(load_scenario("lunch"))


@pytest.mark.parametrize("start", ["730", '"730"', '"25:00"', '"02/03/2026 07:00"', '""', "[1]"])
def test_a_bad_start_is_named(tmp_path, start):
    with pytest.raises(InputError, match=r"s\.toml: start: must be a clock time"):
        started(tmp_path, start)


def test_a_start_that_lacks_its_quotes_is_placed(tmp_path):
    with pytest.raises(InputError, match=r"not valid TOML.*line 1"):
        started(tmp_path, "07:30")


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("08:00", "10:00", [1, 2, 25, 26]),
        ("23:00", "1:00", [16, 17, 40, 41]),
        (None, "08:00", [0, *range(17, 25), *range(41, 48)]),
        ("2026-03-03 08:00", "10:00", [25, 26]),
        ("08:00", "2026-03-03T10:00", [25, 26]),
        (dt.date(2026, 3, 3), "2026-03-03", list(range(17, 41))),
        ("3600", 7200, [1]),
        ("2026-03-04 06:00", None, [47]),
    ],
)
def test_the_hours_that_a_window_holds(start, end, hours):
    window = window_between(start, end, MONDAY, 2 * DAY_S)
    assert np.flatnonzero(window.holds(HOUR_S * np.arange(48.0))).tolist() == hours
    assert window.length_s(0, 2 * DAY_S) == HOUR_S * len(hours)


@pytest.mark.parametrize(
    ("start", "end", "clock", "cause"),
    [
        ("10:00", "09:00", MONDAY, "must be later than"),
        ("2026-03-04", "2026-03-02", MONDAY, "must be later than"),
        ("8", None, MONDAY, "could be seconds or a clock time"),
        ("noon", None, MONDAY, "--from must be a clock time"),
        (None, "2026-03-02", Clock(), "the traffic has none"),
    ],
)
def test_a_bad_window(start, end, clock, cause):
    with pytest.raises(InputError, match=cause):
        window_between(start, end, clock, 5 * HOUR_S)
