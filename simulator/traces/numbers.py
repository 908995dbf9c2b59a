"""Times that are plain numbers: their decimal marks and their unit."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S
from simulator.parts.clock import DAY_S
from utils.errors import InputError

Floats = NDArray[np.float64]
SECONDS_PER = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    "days": 86_400.0,
}
_UNSURE = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
_THOUSANDS = re.compile(r"\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_SPACES = str.maketrans("−", "-", " \u00a0\u202f\u2009'’_")  # noqa: RUF001


class Numbers:
    """Reads a column's numbers one by one. What 1,234 means is settled by all of them."""

    def __init__(self) -> None:
        self.padded = 0  # the length of a number such as 0800 or 080059, if there is one
        self._marks: set[str] = set()  # the decimal marks that some value proves
        self._unsure: list[tuple[int, str, str]] = []  # values such as 1,234: index, text, place

    def read(self, text: str, is_typed: bool, index: int, place: str) -> float:
        if text[:1] == "0" and len(text) in (4, 6) and text.isdecimal():
            self.padded = len(text)
        plain = text if text.isdecimal() else text.translate(_SPACES).removesuffix("s")
        if is_typed and _UNSURE.fullmatch(plain):
            self._unsure.append((index, plain, place))
            plain = plain.replace(",", ".")
        elif is_typed and ("." in plain or "," in plain):
            mark, other = ".," if plain.rfind(".") > plain.rfind(",") else ",."
            mark, other = (other, mark) if plain.count(mark) > 1 else (mark, other)  # 1,234,567
            if other not in plain or _THOUSANDS.fullmatch(plain):
                self._marks.add(mark)
                plain = plain.replace(other, "").replace(mark, ".")
        try:
            value = float(plain)
        except ValueError:
            raise InputError(f"{text!r} is not seconds, a clock time or a date and time") from None
        if not 0 <= value < np.inf:
            raise InputError(f"the time {text!r} must be a finite number that is not negative")
        return value

    def settled(self, read: Sequence[float]) -> Floats:
        """The values that were read, with those such as 1,234 as the others show them to be."""
        values, thousands = np.array(read), np.array(read)
        thousands[[index for index, _, _ in self._unsure]] *= 1000
        would_sort = (np.diff(values) < 0).any() and (np.diff(thousands) >= 0).all()
        for index, text, place in self._unsure:
            if len(self._marks) == 1 and not self._marks & set(text):
                values[index] = round(thousands[index])
            elif ("," in text and "," not in self._marks) or (would_sort and not self._marks):
                raise InputError(
                    f"{place}: the {'comma' if ',' in text else 'point'} in {text!r} may mark "
                    "thousands or decimals; save the times with no thousands separator"
                )
        return values


def is_unix(times_s: Floats) -> bool:
    return bool(6e8 <= times_s.min() <= times_s.max() < 2.5e9)  # from 1989 to 2049


def seconds_per_unit(values: Floats, name: Sequence[str], padded: int, is_json: bool) -> float:
    """The unit that the column's name gives. Otherwise the numbers are Unix timestamps or seconds,
    and it is an error if they look like another unit."""
    if units := [SECONDS_PER[word] for word in name if word in SECONDS_PER]:
        return units[-1]
    times = np.unique(values)
    if {"interval", "period", "slot"} & {*name} and (np.diff(times) == 1).any():
        raise InputError(
            "its times are the numbers of intervals: give the time at which each starts"
        )
    first, last, are_whole = times[0], times[-1], not (times % 1).any()
    gap = np.median(np.diff(times)) if len(times) > 1 else 1
    if units := [u for u in (1, 1e-3, 1e-6, 1e-9) if is_unix(u * times) and u * gap < 8 * DAY_S]:
        return units[0]
    # pandas writes durations to JSON as whole milliseconds. Other files seldom hold those.
    is_sparse = gap >= (50 if last > DAY_S else 250) if is_json else gap >= 1000 and len(times) > 4
    are_intervals = gap in (300, 600, 900, 1800, 3600) and not (times % 300).any()
    are_dates = 40_000 < first < last < min(50_000, first + 400) and not are_whole
    if last > MAX_DURATION_S:
        doubt = "nanoseconds (time_ns), as the limit is 1e9 s; if they look like dates, add colons"
    elif are_whole and (form := _clock_form(times, padded)):
        doubt = f"clock times with no colons (time_{form})"
    elif are_whole and is_sparse and not are_intervals:
        doubt = "milliseconds (time_ms)"
    elif are_dates or 0.1 < first < last < 1 or 0 < last - first < 0.05 * (len(times) - 1):
        doubt = "a spreadsheet's day numbers (time_days) or hours (time_h)"
    else:
        return 1
    raise InputError(
        f"the unit of the times from {first:g} to {last:g} is in doubt: say it in the column's "
        f"name. They may be seconds (time_s), or they may be {doubt}"
    )


def _clock_form(times: Floats, padded: int) -> str | None:
    """080059 and 080100 are one second apart on a clock, and 41 as numbers. A few seconds since
    midnight often look like a clock time of the small hours by chance, but many do not."""
    form = "hhmm" if padded == 4 or (not padded and times[-1] < 2400) else "hhmmss"
    hours, rest = np.divmod(times, 10 ** (len(form) - 2))
    is_clock = ((hours >= 1) & (hours < 24) & (rest // 100 < 60) & (rest % 100 < 60)).all()
    is_likely = np.ptp(times // 100) and (times[0] >= 70_000 or (len(times) > 7 and hours[0] > 4))
    return form if is_clock and (padded or is_likely) else None
