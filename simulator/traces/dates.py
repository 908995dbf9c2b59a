"""A column of dates as days. The order of day and month is never guessed."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simulator.clock import DAY_S, Clock
from simulator.traces.spellings import Spellings
from utils.errors import InputError

_BY_ORDER = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
_IN_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %d %b", "%d %b %y", "%b %d %y")
_WITH_NO_YEAR = ("%m %d", "%d %b", "%b %d")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_PARTS = re.compile(rf"\d+|{_MONTHS}")
_WHOLE_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?(\d{{8}}|\d+\W\d+\W\d+|[\d\W]*({_MONTHS})[a-z]*[\d\W]*)"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LAST_DAY_WITH_NO_YEAR = 100_000  # such days are numbered below any real date's ordinal


class Dates(Spellings):
    def __init__(self, order: str | None) -> None:
        super().__init__()
        if order not in (None, *_BY_ORDER):
            raise InputError(f"--date-order must be {' or '.join(_BY_ORDER)}, not {order!r}")
        self._orders = [order] if order else list(_BY_ORDER)

    def midnights_s(self) -> tuple[NDArray[np.int64], Clock]:
        """For each row, the seconds from the earliest date to its own, and a clock that starts
        then.

        Where the calendar's date is not certain, the clock shows the days as the list writes them.
        """
        readings = self._readings()
        days = np.array(readings[0]) - min(readings[0])
        earliest = {min(reading) for reading in readings}
        if len(earliest) == 1 and min(earliest) > _LAST_DAY_WITH_NO_YEAR:
            clock = Clock(0.0, dt.date.fromordinal(min(earliest)), True)
        else:
            written = zip(days.tolist(), self.first_places, strict=True)
            names = tuple((day, f"day {t}" if t.isdecimal() else t) for day, t in written)
            clock = Clock(is_set=True, day_names=names)
        return DAY_S * days[np.array(self.indices)], clock

    def _readings(self) -> list[list[int]]:
        """The days' numbers, once for each order of day, month and year that fits all the dates.

        Raises `InputError` if those orders disagree on how far apart the dates are.
        """
        first = next(iter(self.first_places))
        if len(self.first_places) == 1 and not any(map(str.isdigit, first)):
            return [[0]]
        readings: dict[str, list[int]] = {order: [] for order in self._orders}
        for text, place in self.first_places.items():
            days = {order: day_number(text, order) for order in readings}
            if len(self._orders) > 1 and not re.fullmatch(r"\d\d-\d\d-\d\d", text):
                days.pop("year-first", None)  # with two digits, that is usual only with dashes
            readings = {o: [*readings[o], day] for o, day in days.items() if day is not None}
            if not readings:
                raise InputError(f"{place}: {text!r} is not a date that agrees with those above")
        gaps, *others = (np.array(days) - days[0] for days in readings.values())
        if others and (unclear := (gaps != others).any(axis=0)).any():
            text, place = list(self.first_places.items())[unclear.argmax()]
            raise InputError(
                f"{place}: between {first!r} and {text!r} it is unclear which "
                f"part comes first; give --date-order {' or '.join(readings)}"
            )
        return list(readings.values())


def are_days(names: list[str]) -> bool:
    """Whether sheets are named by weekdays in their order, or by dates that have a year or a
    month's name. "Run 1.2" and "02.03" could be anything."""
    words = [name.strip().lower() for name in names]
    if all(len(word) > 2 and any(day.startswith(word) for day in _WEEKDAYS) for word in words):
        numbers = [day_number(word, "day-first") or 0 for word in words]
        return numbers == sorted(numbers)
    return all(
        _WHOLE_DATE.fullmatch(word) and any(day_number(word, order) for order in _BY_ORDER)
        for word in words
    )


@lru_cache(maxsize=4096)
def day_number(text: str, order: str) -> int | None:
    """The number of the day, or None if the text is no date when read in this order."""
    if elapsed := re.fullmatch(r"(\d{1,5})(?: days?)?", text):
        return int(elapsed[1])
    if text.isalpha():
        return next((n for n, day in enumerate(_WEEKDAYS) if day[:3] == text[:3].lower()), None)
    parts = " ".join(_PARTS.findall(re.sub(r"\b(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3", text.lower())))
    for form in (*_IN_ANY_ORDER, *_BY_ORDER[order]):
        with suppress(ValueError):
            return dt.datetime.strptime(parts, form).toordinal()
    for form in _WITH_NO_YEAR:
        with suppress(ValueError):
            return dt.datetime.strptime(f"{parts} 2001", f"{form} %Y").timetuple().tm_yday
    return None
