"""A column of dates as days. The order of day and month is never guessed."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from simulator.parts.clock import DAY_S, Clock
from utils.errors import InputError

ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
_IN_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %d %b", "%d %b %y", "%b %d %y")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_PARTS = re.compile(rf"\d+|{_MONTHS}")
_WHOLE_DATE = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?(\d{{8}}|\d+\W\d+\W\d+|[\d\W]*({_MONTHS})[a-z]*[\d\W]*)"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LAST_DAY_WITH_NO_YEAR = 100_000  # such days are numbered below any real date's ordinal


def midnights_s(
    texts: list[str], first_places: dict[str, str], order: str | None
) -> tuple[NDArray[np.int64] | int, Clock | None]:
    """For each row, the seconds from the earliest date to its own, and a clock that starts then.
    Where the calendar's date is not certain, the clock shows the days as the list writes them."""
    if not texts:
        return 0, None
    readings = _readings(first_places, [order] if order else list(ORDERS))
    days = dict(zip(first_places, (day - min(readings[0]) for day in readings[0]), strict=True))
    earliest = {min(reading) for reading in readings}
    if len(earliest) == 1 and min(earliest) > _LAST_DAY_WITH_NO_YEAR:
        clock = Clock(0.0, dt.date.fromordinal(min(earliest)), True)
    else:
        names = tuple((day, f"day {t}" if t.isdecimal() else t) for t, day in days.items())
        clock = Clock(is_set=True, day_names=names)
    return DAY_S * np.fromiter(map(days.__getitem__, texts), np.int64), clock


def _readings(first_places: dict[str, str], orders: list[str]) -> list[list[int]]:
    """The days' numbers, once for each order of day, month and year that fits all the dates. It is
    an error if those orders disagree on how far apart the dates are."""
    first = next(iter(first_places))
    if len(first_places) == 1 and not any(day_number(first, order) for order in orders):
        return [[0]]  # one date changes no rider, whatever it is
    readings: dict[str, list[int]] = {order: [] for order in orders}
    for text, place in first_places.items():
        days = {order: day_number(text, order) for order in readings}
        if len(orders) > 1 and not re.fullmatch(r"\d\d-\d\d-\d\d", text):
            days.pop("year-first", None)  # with two digits, that is usual only with dashes
        readings = {o: [*readings[o], day] for o, day in days.items() if day is not None}
        if not readings:
            raise InputError(f"{place}: {text!r} is not a date that agrees with those above")
    gaps, *others = (np.array(days) - days[0] for days in readings.values())
    if others and (unclear := (gaps != others).any(axis=0)).any():
        text, place = list(first_places.items())[unclear.argmax()]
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
        _WHOLE_DATE.fullmatch(word) and any(day_number(word, order) for order in ORDERS)
        for word in words
    )


def day_number(text: str, order: str) -> int | None:
    """The number of the day, or None if the text is no date when read in this order."""
    if elapsed := re.fullmatch(r"(\d{1,5})(?: days?)?", text):
        return int(elapsed[1])
    if text.isalpha():
        return next((n for n, day in enumerate(_WEEKDAYS) if day[:3] == text[:3].lower()), None)
    parts = " ".join(_PARTS.findall(re.sub(r"\b(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3", text.lower())))
    for form in (*_IN_ANY_ORDER, *ORDERS[order]):
        with suppress(ValueError):
            return dt.datetime.strptime(parts, form).toordinal()
    for form in ("%d %m" if order == "day-first" else "%m %d", "%d %b", "%b %d"):
        with suppress(ValueError):
            return dt.datetime.strptime(f"{parts} 2001", f"{form} %Y").timetuple().tm_yday
    return None
