"""A column of seconds, clock times or dates, as seconds."""

import datetime as dt
import math
import re
from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S
from simulator.clock import DAY_S, Clock
from simulator.traces.dates import Dates
from utils.errors import InputError

_MINUTES_AND_SECONDS = re.compile(r"\d+:\d\d([.,]\d+)?")
_CLOCK = re.compile(
    r"(?P<date>.*?)[\sT,]*(?<![\d:])(?P<h>\d+):(?P<m>\d\d?)(?::(?P<s>\d\d?(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
_SPACES = str.maketrans("", "", " \u00a0\u202f\u2009'’_")  # noqa: RUF001
_UNIX_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3), (1e9, 1.0))  # from this size, this unit
_LAST_UNIX_DAY = 100_000
_MOST_ZONE_CHANGES = 64  # twice a year for as long as a list can last


class Times:
    """Takes a file's times one by one. What they mean may depend on all of them, so `seconds`
    gives the result at the end."""

    def __init__(
        self, date_order: str | None, seconds_per_unit: float | None, form: str | None = None
    ) -> None:
        self._unit, self._form, self._dates = seconds_per_unit, form, Dates(date_order)
        self.clock: Clock | None = None  # at time 0, once `seconds` has found one
        # Whether every time is like 08:15, and the header does not say if that is hh:mm or mm:ss.
        self._is_short = form is None
        self._kind: str | None = None
        self._values = array("d")  # numbers, or seconds since midnight
        self._offsets_s = array("i")  # of their time zones from UTC, if they have any
        self._padded: str | None = None  # a number such as 080059
        self._marks: dict[str, str] = {}  # decimal marks, each with a value that proves it
        self._unsure: list[tuple[int, str, str]] = []  # values such as 1,234: index, text, place

    def add(self, cell: Any, date_cells: list[Any], place: str, usual_date: str = "") -> None:
        text = cell.strip() if isinstance(cell, str) else _as_text(cell)
        if self._form in ("hhmm", "hhmmss") and text.isdecimal():
            text = ":".join(re.findall("..?", text.zfill(len(self._form))))
        date = "-".join(_as_text(cell or "").strip() for cell in date_cells)
        date = re.split("[T ]0?0:00", date)[0]
        short = None if date else _MINUTES_AND_SECONDS.fullmatch(text)
        self._is_short &= short is not None and not short[1]
        if short and (short[1] or self._form == "mm:ss"):
            minutes, seconds = text.replace(",", ".").split(":")
            kind, value = "minutes and seconds", 60 * int(minutes) + float(seconds)
        elif ":" in text:
            own_date, value, offset_s = _clock(text)
            date = own_date or date or usual_date
            kind = "dates and times" if date else "clock times"
            if offset_s is not None:
                kind += " with a time zone"
                self._offsets_s.append(offset_s)
        else:
            kind, value = "numbers", self._number(text, isinstance(cell, str), place)
            date = date or usual_date
            if date:
                kind += " with dates"
        if date:
            self._dates.add(date, place)
        if self._kind is not None and kind != self._kind:
            raise InputError(f"the time {text!r} is not like those above, which are {self._kind}")
        self._kind = kind
        self._values.append(value)

    def dated(self) -> set[tuple[str, float]]:
        """Each time with its date, as that is written. Empty if there are no dates."""
        spellings = list(self._dates.first_places)
        return {(spellings[i], v) for i, v in zip(self._dates.indices, self._values, strict=False)}

    def seconds(self, notify: Callable[[str], None]) -> NDArray[np.float64]:
        """Plain numbers are kept. Other times run from the first arrival."""
        values = np.array(self._values)
        if str(self._kind).startswith("numbers"):
            return self._with_days(self._from_numbers(values, notify), notify)
        if self._is_short:
            notify(
                "times such as 08:15 were taken as hh:mm; if they are mm:ss, say so in the header"
            )
        if self._dates.first_places:
            midnights_s, clock = self._dates.midnights_s()
            values += midnights_s
            self._set_clock(clock, values)
        elif self._kind != "minutes and seconds":
            values = _past_midnight(values, notify)
            self._set_clock(Clock(is_set=True), values)
        return np.asarray((values - values.min()).round(6))

    def _set_clock(self, midnight: Clock, values: NDArray[np.float64]) -> None:
        """Where the time zone changes, the clock does so halfway between two riders."""
        self.clock = replace(midnight, start_s=float(values.min()))
        if self._offsets_s:
            order = values.argsort(kind="stable")
            times_s, offsets_s = values[order] - values.min(), np.array(self._offsets_s)[order]
            shifts_s = tuple(
                (float(times_s[i : i + 2].mean()), float(offsets_s[i + 1] - offsets_s[0]))
                for i in np.flatnonzero(np.diff(offsets_s))[:_MOST_ZONE_CHANGES]
            )
            start_s = float(values.min() + offsets_s[0])
            self.clock = replace(midnight, start_s=start_s, shifts_s=shifts_s)

    def _number(self, text: str, typed: bool, place: str) -> float:
        if text[:1] == "0" and len(text) in (4, 6) and text.isdecimal():
            self._padded = self._padded or text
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
            notify(f"the times were taken as Unix timestamps, in UTC and in units of {unix:g} s")
            days, start_s = divmod(values.min() * unix, DAY_S)
            if days < _LAST_UNIX_DAY:
                self.clock = Clock(start_s, dt.date(1970, 1, 1) + dt.timedelta(days), True)
            return np.asarray(((values - values.min()) * unix).round(6))
        if values.max() * (self._unit or 1) > MAX_DURATION_S:
            raise InputError(f"a time is {values.max():g}; the limit is {MAX_DURATION_S:g} s")
        if self._unit is None and _look_like_day_numbers(values):
            raise InputError(
                "the times look like a spreadsheet's day numbers: format them as dates, "
                "or name the column time_s if they are seconds"
            )
        if self._unit is None:
            self._doubt_missing_colons(values, notify)
        return np.asarray(values * (self._unit or 1))

    def _doubt_missing_colons(
        self, values: NDArray[np.float64], notify: Callable[[str], None]
    ) -> None:
        """080059 and 080100 are one second apart on a clock, and 41 as numbers."""
        form = "hhmm" if len(self._padded or "") == 4 else "hhmmss"
        hours, rest = np.divmod(values, 10 ** (len(form) - 2))
        is_clock = (hours >= 1) & (hours < 24) & (rest // 100 < 60) & (rest % 100 < 60)
        if (values % 1).any() or not is_clock.all():
            return
        advice = f"name the column time_{form} if they are, and time_s if they are seconds"
        if self._padded:
            raise InputError(
                f"times such as {self._padded} may be clock times with no colons: {advice}"
            )
        if np.ptp(values // 100):
            notify(
                f"the times were taken as seconds, but may be clock times with no colons: {advice}"
            )

    def _with_days(
        self, values: NDArray[np.float64], notify: Callable[[str], None]
    ) -> NDArray[np.float64]:
        """Seconds beside dates may start again each day, or run on."""
        if len(self._dates.first_places) < 2:
            if self._dates.first_places and self.clock is None:
                with suppress(InputError):  # one date changes no rider
                    self.clock = self._dates.midnights_s()[1]
            return values
        days_s, clock = self._dates.midnights_s()
        if (np.diff(values[np.lexsort((values, days_s))]) >= 0).all():
            notify("its seconds never start again, so its dates were not used")
            return values
        notify("its seconds were taken to start again on each date")
        self.clock = clock
        return values + days_s


def looks_like_time(cell: Any) -> bool:
    try:
        Times(None, None).add(cell, [], "")
    except InputError:
        return bool(re.match(r"\s*[-+]?[\d.]", str(cell)))  # a bad time is still not a title
    return True


def _look_like_day_numbers(values: NDArray[np.float64]) -> bool:
    """A spreadsheet keeps a date as the days since 1900, and a clock time as a share of a day."""
    are_recent_days = 40_000 < values.min() < values.max() < 50_000 and np.ptp(values) < 400
    are_shares_of_a_day = 0.1 < values.min() < values.max() < 1
    return bool((are_recent_days and (values % 1).any()) or are_shares_of_a_day)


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
    offset_s = 0 if match["zone"] else None
    if zone := re.search(r"([+-])(\d\d):?(\d\d)?", match["zone"] or ""):
        sign = -1 if zone[1] == "-" else 1
        offset_s = sign * (3600 * int(zone[2]) + 60 * int(zone[3] or 0))
    return match["date"].strip(), 3600 * hours + 60 * minutes - (offset_s or 0) + seconds, offset_s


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
