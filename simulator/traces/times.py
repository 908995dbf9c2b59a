"""A column of seconds, clock times or dates, as seconds."""

import datetime as dt
import math
import re
from array import array
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S
from utils.errors import InputError

DAY_S = 86_400
_ORDERS = ("day-first", "month-first", "year-first")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MINUTES_AND_SECONDS = re.compile(r"\d+:\d\d([.,]\d+)?")
_CLOCK = re.compile(
    r"(?P<date>.*?)[\sT,]*(?<![\d:])(?P<h>\d+):(?P<m>\d\d?)(?::(?P<s>\d\d?(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
_SPACES = str.maketrans("", "", " \u00a0\u202f\u2009'’_")  # noqa: RUF001
_UNIX_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3), (1e9, 1.0))  # from this size, this unit


class Times:
    """Takes a file's times one by one. What they mean may depend on all of them, so `seconds`
    gives the result at the end."""

    def __init__(
        self, date_order: str | None, seconds_per_unit: float | None, clock: str | None = None
    ) -> None:
        if date_order not in (None, *_ORDERS):
            raise InputError(f"--date-order must be {' or '.join(_ORDERS)}, not {date_order!r}")
        self._orders = [date_order] if date_order else list(_ORDERS)
        self._unit, self._clock = seconds_per_unit, clock
        self._is_short = clock is None  # whether all are like 08:15, which the header leaves open
        self._kind: str | None = None
        self._values = array("d")  # numbers, or seconds since midnight
        self._date_of = array("i")  # per value, an index into `_dates`
        self._dates: dict[str, tuple[int, str]] = {}  # each with its index and its first place
        self._marks: dict[str, str] = {}  # decimal marks, each with a value that proves it
        self._unsure: list[tuple[int, str, str]] = []  # values such as 1,234: index, text, place

    def add(self, cell: Any, date_cells: list[Any], place: str) -> None:
        text = cell.strip() if isinstance(cell, str) else _as_text(cell)
        date = "-".join(_as_text(cell or "").strip() for cell in date_cells)
        date = re.split("[T ]0?0:00", date)[0]
        short = None if date else _MINUTES_AND_SECONDS.fullmatch(text)
        self._is_short &= short is not None and not short[1]
        if short and (short[1] or self._clock == "mm:ss"):
            minutes, seconds = text.replace(",", ".").split(":")
            kind, value = "minutes and seconds", 60 * int(minutes) + float(seconds)
        elif ":" in text:
            own_date, value, has_zone = _clock(text)
            date = own_date or date
            kind = "dates and times" if date else "clock times"
            kind += " with a time zone" * has_zone
        else:
            kind, value = "numbers", self._number(text, isinstance(cell, str), place)
            kind += " with dates" * bool(date)
        if date:
            self._date_of.append(self._dates.setdefault(date, (len(self._dates), place))[0])
        if kind != (self._kind or kind):
            raise InputError(f"the time {text!r} is not like those above, which are {self._kind}")
        self._kind = kind
        self._values.append(value)

    def seconds(self, notify: Callable[[str], None]) -> NDArray[np.float64]:
        """Plain numbers are kept. Other times run from the first arrival."""
        values = np.array(self._values)
        if str(self._kind).startswith("numbers"):
            return self._with_days(self._from_numbers(values, notify), notify)
        if self._is_short:
            notify(
                "times such as 08:15 were taken as hh:mm; if they are mm:ss, say so in the header"
            )
        if self._dates:
            values += self._days_s()
        elif self._kind != "minutes and seconds":
            values = _past_midnight(values, notify)
        return np.asarray((values - values.min()).round(6))

    def _number(self, text: str, typed: bool, place: str) -> float:
        plain = text if text.isdecimal() else self._with_point(text, typed, place)
        try:
            value = float(plain)
        except ValueError:
            raise InputError(f"{text!r} is not seconds, a clock time or a date and time") from None
        if not (math.isfinite(value) and value >= 0):
            raise InputError(f"the time {text!r} must be a finite number that is not negative")
        return value

    def _with_point(self, text: str, typed: bool, place: str) -> str:
        plain = text.translate(_SPACES).removesuffix("s").replace("−", "-")
        mark = max(".,", key=plain.rfind)
        other = "," if mark == "." else "."
        if not typed or mark not in plain:
            return plain
        if plain.count(mark) > 1:  # 1,234,567
            mark, other = other, mark
        if other in plain and not re.fullmatch(rf"\d{{1,3}}(\{other}\d{{3}})+(\{mark}\d*)?", plain):
            return text
        if _GROUPED.fullmatch(plain):
            self._unsure.append((len(self._values), plain, place))
        else:
            self._marks.setdefault(mark, text)
        return plain.replace(other, "").replace(mark, ".")

    def _from_numbers(
        self, values: NDArray[np.float64], notify: Callable[[str], None]
    ) -> NDArray[np.float64]:
        for index, text, place in self._unsure:
            if len(self._marks) == 1 and next(iter(self._marks)) not in text:
                values[index] = round(values[index] * 1000)
            elif "," in text and "," not in self._marks:
                raise InputError(
                    f"{place}: the comma in {text!r} may mark decimals or thousands; "
                    "save the times with a decimal point and no thousands separator"
                )
        if self._unsure and not self._marks and (np.diff(values) < 0).any():
            grouped = values.copy()
            grouped[[index for index, _, _ in self._unsure]] *= 1000
            if (np.diff(grouped) >= 0).all():
                _, text, place = self._unsure[0]
                raise InputError(
                    f"{place}: the point in {text!r} may mark thousands; save it without"
                )
        if 1.9e13 < values.min() < 2.2e13:
            raise InputError("the times look like dates: write them as 2026-03-02 08:00:59")
        unix = next((unit for size, unit in _UNIX_UNITS if values.min() >= size), None)
        if unix is not None:
            notify(f"the times were taken as Unix timestamps, in units of {unix:g} s")
            return np.asarray(((values - values.min()) * unix).round(6))
        if values.max() * (self._unit or 1) > MAX_DURATION_S:
            raise InputError(f"a time is {values.max():g}; the limit is {MAX_DURATION_S:g} s")
        days = 40_000 < values.min() < values.max() < 50_000 and np.ptp(values) < 400
        days = (days and (values % 1).any()) or 0.1 < values.min() < values.max() < 1
        if self._unit is None and days:
            raise InputError(
                "the times look like a spreadsheet's day numbers: format them as dates, "
                "or name the column time_s if they are seconds"
            )
        return np.asarray(values * (self._unit or 1))

    def _with_days(
        self, values: NDArray[np.float64], notify: Callable[[str], None]
    ) -> NDArray[np.float64]:
        """Seconds beside dates may start again each day, or run on."""
        if len(self._dates) < 2:
            return values
        days_s = self._days_s()
        if (np.diff(values[np.lexsort((values, days_s))]) >= 0).all():
            notify("its seconds never start again, so its dates were not used")
            return values
        notify("its seconds were taken to start again on each date")
        return values + days_s

    def _days_s(self) -> NDArray[np.int64]:
        """Per value, the seconds from the earliest date to its own."""
        if len(self._dates) == 1 and not any(map(str.isdigit, next(iter(self._dates)))):
            return np.zeros(len(self._values), np.int64)
        readings: dict[str, list[int]] = {order: [] for order in self._orders}
        for text, (_, place) in self._dates.items():
            days = {order: _day(text, order) for order in readings}
            if len(self._orders) > 1 and not re.fullmatch(r"\d\d-\d\d-\d\d", text):
                days.pop("year-first", None)  # with two digits, that is usual only with dashes
            readings = {o: [*readings[o], day] for o, day in days.items() if day is not None}
            if not readings:
                raise InputError(f"{place}: {text!r} is not a date that agrees with those above")
        first, *others = (np.array(days) - days[0] for days in readings.values())
        # Only the gaps between dates matter, so one date alone is never ambiguous.
        if others and (unclear := (first != others).any(axis=0)).any():
            text, (_, place) = list(self._dates.items())[unclear.argmax()]
            raise InputError(
                f"{place}: between {next(iter(self._dates))!r} and {text!r} it is unclear which "
                f"part comes first; give --date-order {' or '.join(readings)}"
            )
        return np.asarray(DAY_S * (first - first.min())[np.array(self._date_of)])


def looks_like_time(cell: Any) -> bool:
    try:
        Times(None, None).add(cell, [], "")
    except InputError:
        return bool(re.match(r"\s*[-+]?[\d.]", str(cell)))  # a bad time is still not a title
    return True


def _as_text(cell: Any) -> str:
    """Workbooks and JSON hold times as objects."""
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)


def _clock(text: str) -> tuple[str, float, bool]:
    """The date, if any, the seconds since its midnight, and whether a zone made those UTC."""
    match = _CLOCK.fullmatch(text) if len(text) < 100 else None
    if match:
        hours, minutes = int(match["h"]), int(match["m"])
        seconds = float((match["s"] or "0").replace(",", "."))
        most_hours = 12 if match["half"] else 24 if match["date"] else 99_999
    if not match or minutes > 59 or seconds >= 61 or hours > most_hours:
        raise InputError(f"{text!r} is not a valid time")
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "p")
    if zone := re.search(r"([+-])(\d\d):?(\d\d)?", match["zone"] or ""):
        minutes -= int(f"{zone[1]}1") * (60 * int(zone[2]) + int(zone[3] or 0))
    return match["date"].strip(), 3600 * hours + 60 * minutes + seconds, bool(match["zone"])


@lru_cache(maxsize=4096)
def _day(text: str, order: str) -> int | None:
    """The number of the day, or None if the text is no date when read in this order."""
    if elapsed := re.fullmatch(r"(\d{1,5})(?: days?)?", text):
        return int(elapsed[1])
    if text.isalpha() and text[:3].lower() in _WEEKDAYS:
        return _WEEKDAYS.index(text[:3].lower())
    months = [n for n, name in enumerate(_MONTHS, start=1) if name in text.lower()]
    parts = re.findall(r"\d+", text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    try:
        if months:
            (month,), (day, year) = months, sorted(parts, key=lambda part: len(part) > 2)
        elif len(parts) == 2:  # from columns of months and days
            year, (month, day) = "2001", parts
        elif len(parts[0]) == 4 or order == "year-first":
            year, month, day = parts
        else:
            day, month, year = parts if order == "day-first" else (parts[1], parts[0], *parts[2:])
        return dt.date(int(year) + 2000 * (len(year) <= 2), int(month), int(day)).toordinal()
    except (ValueError, IndexError, OverflowError):
        return None


def _past_midnight(
    values: NDArray[np.float64], notify: Callable[[str], None]
) -> NDArray[np.float64]:
    """Clock times have no day. In a list that is in order, a long step back is a new one."""
    steps = np.diff(values, prepend=values[0])
    if values.max() >= DAY_S or not (steps < 0).any():
        return values
    wraps = steps < -DAY_S / 2
    if wraps.any() and not (steps[~wraps] < -600).any():
        notify(f"the clock times go back {wraps.sum()} time(s), which was taken as a new day")
        return np.asarray(values + DAY_S * wraps.cumsum())
    if np.diff(np.sort(values)).max() > DAY_S / 2:
        raise InputError(
            "the clock times are not in order and may run over midnight: sort them, or add dates"
        )
    if steps.min() < -3600:
        notify("the clock times are not in order and have no dates, so were taken as one day")
    return values
