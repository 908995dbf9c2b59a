"""A column of seconds, clock times or dates, as seconds."""

import datetime as dt
import re
import sys
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.parts.clock import DAY_S, HOUR_S, Clock
from simulator.traces.dates import midnights_s
from simulator.traces.numbers import Floats, Numbers, is_unix, seconds_per_unit
from utils.errors import InputError

_MINUTES_AND_SECONDS = re.compile(r"\d+:\d\d([.,]\d+)?")
_CLOCK = re.compile(
    r"(?P<date>.*?)[\sT,]*(?<![\d:])(?P<h>\d+):(?P<m>\d\d?)(?::(?P<s>\d\d?(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*"
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[+-])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?",
    re.IGNORECASE,
)
# Both ends have the same form, so 08:00:00-05:00 and 2026-03-02T08:00-05:00 have a time zone.
_INTERVAL = re.compile(
    r"((?:.{1,40}\s)?\d\d?:\d\d(:\d\d)?(?:\s?[ap]m)?)\s*(?:[-\u2013\u2014]|to)\s*"
    r"(\d\d?:\d\d(?(2):\d\d)(?:\s?[ap]m)?)",
    re.IGNORECASE,
)
_ISO_DURATION = re.compile(r"P(\d+)DT(\d+)H(\d+)M([\d.]+)S")
_DAY_OF_1970 = 25_569  # in a spreadsheet
_MOST_ZONE_CHANGES = 64  # twice a year for as long as a list can last


class Times:
    """Takes a file's times one by one. What they mean may depend on all of them, so `seconds`
    gives the result at the end."""

    def __init__(self, name: Sequence[str], is_json: bool, date_order: str | None) -> None:
        """The words of the column's name may give its unit, or the form of its clock times."""
        self._name, self._form = name, next((f for f in ("hhmmss", "hhmm") if f in name), None)
        self._is_stopwatch, self._is_json = "mm" in name and "hh" not in name, is_json
        self.dates: list[str] = []  # per row, if the list has them
        self._places: dict[str, str] = {}  # where each first stands
        self._kind, self._numbers, self._order = "", Numbers(), date_order
        self._values = array("d")  # numbers, or seconds since midnight
        self._offsets_s = array("i")  # of their time zones from UTC, if they have any
        self.may_be_stopwatch = True  # while every clock time could be mm:ss
        self._ends: Times | None = None  # of their intervals

    def add(self, cell: Any, day: list[Any], end: list[Any], place: str, usual_day: str) -> None:
        text = cell.strip() if isinstance(cell, str) else _as_text(cell)
        if ":" in text and (interval := _INTERVAL.fullmatch(text)):
            text, end = interval[1], [interval[3]]
        elif text[:1] == "P":
            text = _ISO_DURATION.sub(r"\1 days \2:\3:\4", text)
        if self._form and text.isdecimal():
            text = ":".join(re.findall("..?", text.zfill(len(self._form))))
        date = re.split("[T ]0?0:00", "-".join(_as_text(part or "").strip() for part in day))[0]
        short = None if date else _MINUTES_AND_SECONDS.fullmatch(text)
        if short and (short[1] or self._is_stopwatch):
            minutes, seconds = text.replace(",", ".").split(":")
            kind, value = "minutes and seconds", 60 * int(minutes) + float(seconds)
        elif ":" in text:
            own_date, value, offset_s = _clock(text)
            self.may_be_stopwatch &= bool(short)
            kind, date = "clock times", own_date or date or usual_day
            if offset_s is not None:
                kind += " with a time zone"
                self._offsets_s.append(offset_s)
        else:
            kind, date = "numbers", date or usual_day
            value = self._numbers.read(text, isinstance(cell, str), len(self._values), place)
        if date:
            kind += " with dates"
            self.dates.append(sys.intern(date))
            self._places.setdefault(date, place)
        if end:
            kind += " with ends"
            self._ends = self._ends or Times(self._name, False, None)
            self._ends.add(end[0], [], [], place, "any day" * (":" in _as_text(end[0])))
        if self._kind and kind != self._kind:
            raise InputError(f"the time {text!r} is not like those above, which are {self._kind}")
        self._kind = kind
        self._values.append(value)

    def seconds(
        self, has_riders: NDArray[np.bool_], is_by_floor: bool, notices: list[str]
    ) -> tuple[Floats, Floats | None, Clock | None]:
        """Each row's time, the length of its interval if the list gives ends, and the clock at time
        0. Plain numbers are kept, and other times run from the first row that has riders."""
        values, unit, lengths_s = self._numbers.settled(self._values), 1.0, None
        if are_numbers := self._kind.startswith("numbers"):
            unit = seconds_per_unit(values, self._name, self._numbers.padded, self._is_json)
        if self._ends and self._ends._kind.startswith("numbers") == are_numbers:
            lengths_s = ((self._ends._numbers.settled(self._ends._values) - values) * unit).round(3)
            lengths_s = lengths_s if are_numbers else lengths_s % DAY_S
        if unit == DAY_S:
            days = values - _DAY_OF_1970 * (values.min() > _DAY_OF_1970)
            values, unit = (days * DAY_S).round(3), 1.0
        days_s, clock = midnights_s(self.dates, self._places, self._order)
        if are_numbers and not is_unix(values * unit):
            times_s = (values * unit).round(9) if unit < 1 else values * unit
            times_s, clock = _with_days(times_s, days_s, clock)
            return times_s, lengths_s, clock
        if are_numbers:
            notices.append("the times were taken as Unix timestamps, and are shown in UTC")
            day, start_s = divmod(float(values[has_riders].min()) * unit, DAY_S)
            clock = Clock(start_s, dt.date(1970, 1, 1) + dt.timedelta(day), True)
        elif self._kind.startswith("clock"):
            values += days_s if clock else _days_past_midnight_s(values, is_by_floor, notices)
            clock = replace(clock or Clock(is_set=True), start_s=float(values[has_riders].min()))
        times_s = ((values - values[has_riders].min()) * unit).round(6)
        clock = self._in_local_time(clock, times_s) if clock and self._offsets_s else clock
        return times_s, lengths_s, clock

    def _in_local_time(self, clock: Clock, times_s: Floats) -> Clock:
        """Where the time zone changes, the clock does so halfway between two riders."""
        order = times_s.argsort(kind="stable")
        times_s, offsets_s = times_s[order], np.array(self._offsets_s)[order]
        shifts_s = tuple(
            (float(times_s[i : i + 2].mean()), float(offsets_s[i + 1] - offsets_s[0]))
            for i in np.flatnonzero(np.diff(offsets_s))[:_MOST_ZONE_CHANGES]
        )
        return replace(clock, start_s=float(clock.start_s + offsets_s[0]), shifts_s=shifts_s)


def _with_days(times_s: Floats, days_s: Any, clock: Clock | None) -> tuple[Floats, Clock | None]:
    """Seconds beside several dates may start again on each, or run on."""
    if not np.any(days_s) or (np.diff(times_s[np.lexsort((times_s, days_s))]) < 0).any():
        return times_s + days_s, clock
    if times_s.max() < DAY_S:
        raise InputError("its seconds may start again each day: write clock times, or no dates")
    return times_s, None


def looks_like_time(cell: Any) -> bool:
    try:
        Times((), False, None).add(cell, [], [], "", "")
    except InputError:
        return bool(re.match(r"\s*[-+]?[\d.]", str(cell)))  # a bad time is still not a title
    return True


def _as_text(cell: Any) -> str:
    """Workbooks and JSON hold times as objects."""
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)


def _clock(text: str) -> tuple[str, float, int | None]:
    """Read a clock time. Returns its date, if it has one, the seconds since midnight, and the
    offset of its time zone, if it has one. With a zone, the seconds are in UTC."""
    match = _CLOCK.fullmatch(text) if len(text) < 100 else None
    if match:
        hours, minutes = int(match["h"]), int(match["m"])
        seconds = float((match["s"] or "0").replace(",", "."))
        most_hours = 12 if match["half"] else 24 if match["date"] else 99_999
    if not match or minutes > 59 or seconds >= 61 or hours > most_hours:
        raise InputError(f"{text!r} is not a valid time")
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "p")
    offset_s = 3600 * int(match["zone_h"] or 0) + 60 * int(match["zone_m"] or 0)
    offset_s *= -1 if match["sign"] == "-" else 1
    seconds += 3600 * hours + 60 * minutes - offset_s
    return match["date"].strip(), seconds, offset_s if match["zone"] else None


def _days_past_midnight_s(values: Floats, is_by_floor: bool, notices: list[str]) -> Any:
    """Clock times have no day. In a list that is in order, a step from night to morning is one."""
    steps = np.diff(values, prepend=values[0])
    if values.max() >= DAY_S or not (steps < 0).any():
        return 0
    wraps = steps < -18 * HOUR_S
    if wraps.any() and not (is_by_floor or (steps[~wraps] < -600).any()):
        notices.append(f"midnight is passed {wraps.sum()} time(s), each taken as a new day")
        return DAY_S * wraps.cumsum()
    far_s = min(HOUR_S, max(600, np.ptp(values) / 2))
    starts_again = steps.min() < -far_s and 2 * (steps < 0).sum() <= (steps > 0).sum()
    passes_noon = values.max() < 13 * HOUR_S and steps.min() < -10 * HOUR_S  # as from 12:59 to 1:00
    has_night = np.diff(np.sort(values)).max() > DAY_S / 2
    if (starts_again and not is_by_floor) or passes_noon or has_night:
        raise InputError(
            "the clock times are not in order, and may run over midnight or noon, or be of several "
            "days: add dates, write 24 hours, or sort them if they are of one day"
        )
    return 0
