"""The user's own clock and calendar, and the part of an episode that a result counts."""

import datetime as dt
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utils.errors import InputError

HOUR_S, DAY_S = 3600, 86_400
_FORMS = 'such as "07:30", "2026-03-02" or "2026-03-02 07:30"'
_ROUNDING_S = 1e-4  # so that a time which is 07:59:59.999999 by rounding reads 08:00:00

Moment = str | float | dt.date | dt.time | None  # a number is seconds from time 0
Words = tuple[str, str]  # what a message calls a start and an end


@dataclass(frozen=True)
class Clock:
    """Turns an episode's seconds into readings: seconds since the midnight before time 0."""

    start_s: float = 0.0  # the reading at time 0
    date: dt.date | None = None  # at time 0, if it is known
    is_set: bool = False  # otherwise it shows the time since the start
    speed: float = 1.0  # a passenger list that is sped up keeps its own times
    day_names: tuple[tuple[int, str], ...] = ()  # by number, such as "Mon", if there is no date
    # When a list's time zone changes, as for summer time, and how far the clock is then ahead.
    shifts_s: tuple[tuple[float, float], ...] = ()

    @classmethod
    def at(cls, start: Moment) -> "Clock":
        date, time_s = parse_reading(start)
        return cls(time_s or 0.0, date, True)

    def readings_s(self, times_s: Any) -> Any:
        passed_s = self.speed * times_s
        return self.start_s + passed_s + self._ahead_s(passed_s) + _ROUNDING_S

    def time_s(self, reading_s: Any) -> Any:
        """The time in the episode at which the clock shows this reading."""
        passed_s = reading_s - self.start_s
        return np.round(passed_s - self._ahead_s(passed_s), 6) / self.speed

    def _ahead_s(self, passed_s: Any) -> Any:
        if not self.shifts_s:
            return 0
        times_s, ahead_s = zip(*self.shifts_s, strict=True)
        return np.append(0, ahead_s)[np.searchsorted(times_s, passed_s, side="right")]

    def day(self, number: int) -> str:
        """The date or the name of a day. The day of time 0 has the number 0."""
        if self.date is None:
            return dict(self.day_names).get(number, f"day {number + 1}")
        return str(
            dt.date.fromordinal(min(self.date.toordinal() + number, dt.date.max.toordinal()))
        )

    def text(self, time_s: float, seconds: bool = True) -> str:
        """A time such as 07:13:30. Its day stands before it, unless that is the first and has no
        date or name."""
        day, reading_s = divmod(int(self.readings_s(time_s)), DAY_S)
        time = time_of_day(reading_s)
        if seconds:
            time += f":{reading_s % 60:02}"
        return f"{self.day(day)} {time}" if day or self.date or self.day_names else time


def time_of_day(reading_s: float) -> str:
    hours, minutes = divmod(int(reading_s) % DAY_S // 60, 60)
    return f"{hours:02}:{minutes:02}"


def parse_reading(moment: object) -> tuple[dt.date | None, float | None]:
    """The date and the seconds since midnight, of which a user may leave out one. Dates are year
    first, since any other order would be ambiguous."""
    text = moment.isoformat() if isinstance(moment, dt.date | dt.time) else moment
    match = isinstance(text, str) and re.fullmatch(
        r"(\d{4}-\d\d-\d\d)?[ T]*(\d\d?)?((?(2):.+))", text.strip()
    )
    try:
        if not (match and match[0]):
            raise ValueError(text)
        date = dt.date.fromisoformat(match[1]) if match[1] else None
        if match[2] is None:
            return date, None
        if match[2] + match[3] in ("24:00", "24:00:00"):
            return date, DAY_S
        time = dt.time.fromisoformat(match[2].zfill(2) + match[3])
    except ValueError:
        raise InputError(f"must be a clock time or a date, {_FORMS}, not {moment!r}") from None
    return date, HOUR_S * time.hour + 60 * time.minute + time.second


@dataclass(frozen=True)
class Window:
    """Stretches of an episode. Each includes its start, but not its end."""

    edges_s: tuple[float, ...]  # a start, an end, the next start, and so on
    start: str | None = None  # as the clock shows them
    end: str | None = None

    def holds(self, times_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray(np.searchsorted(self.edges_s, times_s, side="right") % 2 == 1)

    def length_s(self, from_s: float, to_s: float) -> float:
        """How much of this time it holds."""
        edges_s = np.clip(self.edges_s, from_s, max(from_s, to_s))
        return float(np.sum(edges_s[1::2] - edges_s[::2]))

    def not_before(self, time_s: float, text: str) -> "Window":
        """Without what comes before this time, which the clock shows as `text`."""
        edges_s = tuple(max(edge_s, time_s) for edge_s in self.edges_s)
        is_moved = len(edges_s) == 2 and edges_s != self.edges_s
        return Window(edges_s, text if is_moved else self.start, self.end)

    def __str__(self) -> str:
        ends = (("from", self.start), ("to", self.end))
        return " ".join(f"{word} {text}" for word, text in ends if text)


ALWAYS = Window((-math.inf, math.inf))


def window_between(
    start: Moment, end: Moment, clock: Clock, duration_s: float, words: Words = ("--from", "--to")
) -> Window | None:
    """The window from one moment to another, or None if neither is given.

    Clock times with no date hold for every day. An end that is only a date includes that day.
    """
    if start is None and end is None:
        return None
    from_s, from_is_daily = _reading_s(start, words[0], clock, 0)
    to_s, to_is_daily = _reading_s(end, words[1], clock, DAY_S)
    if from_is_daily and to_is_daily:
        return _daily(from_s, to_s, clock, duration_s, words)
    if start is not None and from_is_daily:  # the last such time before the end
        from_s += DAY_S * (math.ceil((to_s - from_s) / DAY_S) - 1)
    if end is not None and to_is_daily:  # the first such time after the start
        to_s += DAY_S * (math.floor((from_s - to_s) / DAY_S) + 1)
    first_s = -math.inf if start is None else float(clock.time_s(from_s))
    last_s = math.inf if end is None else float(clock.time_s(to_s))
    if last_s <= first_s:
        raise InputError(f"{words[1]} {end} must be later than {words[0]} {start}")
    texts = (clock.text(time_s) if math.isfinite(time_s) else None for time_s in (first_s, last_s))
    return Window((first_s, last_s), *texts)


def _daily(from_s: float, to_s: float, clock: Clock, duration_s: float, words: Words) -> Window:
    last_day = int(clock.readings_s(duration_s) // DAY_S)
    start, end = time_of_day(from_s), "24:00" if to_s == DAY_S else time_of_day(to_s)
    if to_s == from_s or (to_s < from_s and not last_day):
        raise InputError(f"{words[1]} {end} must be later than {words[0]} {start}")
    midnights_s = DAY_S * np.arange(-1, last_day + 2)
    if to_s < from_s:  # the window runs over midnight
        to_s += DAY_S
    readings_s = midnights_s[:, None] + np.array([from_s, to_s])
    return Window(tuple(clock.time_s(readings_s).ravel().tolist()), start, end)


def _reading_s(moment: Moment, flag: str, clock: Clock, unsaid_s: float) -> tuple[float, bool]:
    """The clock's reading at a moment, and whether that moment comes back every day.

    `unsaid_s` is the time of day to take if the user gave none.
    """
    if moment is None:
        return unsaid_s, True
    if re.fullmatch(r"\d{1,9}(\.\d*)?", str(moment)):
        if clock.is_set and isinstance(moment, str) and (moment[0] == "0" or float(moment) <= 24):
            raise InputError(f"{flag} {moment} could be seconds or a clock time: write it as 08:00")
        return float(clock.readings_s(float(str(moment)))) - _ROUNDING_S, False
    try:
        date, time_s = parse_reading(moment)
    except InputError as error:
        raise InputError(f"{flag} {error}") from None
    time_s = unsaid_s if time_s is None else time_s
    if date is None:
        return time_s, True
    if clock.date is None:
        raise InputError(
            f"{flag} has a date, but the traffic has none: give the scenario's start one or, "
            "if a passenger list's dates are unclear, give --date-order"
        )
    return DAY_S * (date - clock.date).days + time_s, False
