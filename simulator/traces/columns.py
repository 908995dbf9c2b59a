"""Finding the header, and the columns of time, origin and destination."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from utils.errors import InputError, suggest

ROLES = ("time", "origin", "destination")
_WAY_OUT = "name them with --columns TIME,ORIGIN,DESTINATION (names, or positions from 1)"

# Per role, the names that mean it, in tiers. A tier counts only if no earlier one matches.
_NAMES = {
    "time": (
        "time timestamp datetime arrival arrivaltime timeofarrival arrived arrivedat calltime "
        "requesttime timeofday zeit uhrzeit heure hora tijd",
        "t ts seconds when clock starttime createdat elapsed",
        "date",
    ),
    "origin": (
        "origin from source src pickup start arrivalfloor callfloor boarding entry von origine "
        "origen van",
        "floor level o current orig",
    ),
    "destination": (
        "destination to dest dst target dropoff alighting nach ziel destino naar",
        "d end exit goal",
    ),
}
_TIERS = {role: [set(tier.split()) for tier in tiers] for role, tiers in _NAMES.items()}
_SECONDS_PER = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
_DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}")
_COUNTS = ("count", "passengers", "persons", "people", "riders", "groupsize", "pax")
_FILLERS = {"floor", "level", "storey", "story", "no", "number", "id", "passenger", "rider"}


@dataclass(frozen=True)
class Columns:
    positions: tuple[int, ...]  # of ROLES, from 0
    header: int | None = None  # its index among the rows
    date: tuple[int, ...] = ()  # a column of dates, or those of the year, the month and the day
    seconds_per_unit: float | None = None  # if the header says
    clock: str | None = None  # "hh:mm" or "mm:ss", if the header says
    notices: tuple[str, ...] = ()


def known_names(cells: Sequence[Any]) -> int:
    """How many of the three roles a row names."""
    return sum(bool(_matches(cells, role)) for role in ROLES)


def find_columns(rows: list[list[Any]], wanted: str | Sequence[str | int] | None) -> Columns | None:
    """From the first rows of a file. None if they name no columns and none are `wanted`."""
    # A title such as "Date, 2 March, From, 08:00, To, 09:00" has values among its names.
    ranks = [(known_names(row), not any(str(c)[:1].isdigit() for c in row)) for row in rows]
    best = ranks.index(max(ranks))
    if wanted is not None:
        return _wanted_columns(rows, wanted, best if known_names(rows[best]) > 1 else None)
    header = rows[best]
    if known_names(header) < 2:
        return None
    positions = []
    for role in ROLES:
        matches = _matches(header, role)
        if len(matches) != 1:
            shown = [str(header[i]) for i in matches] or [str(cell) for cell in header if cell]
            fault = "could each be" if matches else "include none that is known as"
            raise InputError(f"the columns {', '.join(shown)} {fault} the {role}; {_WAY_OUT}")
        positions += matches
    return described(rows, best, tuple(positions))


def described(rows: list[list[Any]], header: int | None, positions: tuple[int, ...]) -> Columns:
    """Add what else the first rows tell: the time's unit, its dates, and columns worth a word."""
    time = positions[0]
    if header is None or time >= len(rows[header]):
        dates = [i for i, cell in enumerate(rows[-1]) if _DATE.fullmatch(str(cell).strip())]
        return Columns(positions, header, tuple(i for i in dates if i not in positions)[:1])
    cells, words = rows[header], _words(rows[header][time])
    if "hhmmss" in words or "hhmm" in words:
        raise InputError(f"the times in {cells[time]!r} need colons, as in 08:00:59")
    unused = {"".join(_words(cell)): i for i, cell in enumerate(cells) if i not in positions}
    date = [i for i in unused.values() if {"date", "datum"} & set(_words(cells[i]))][:1]
    if not date and "day" in unused:
        date = [unused[name] for name in ("year", "month", "day") if name in unused]
    rivals = [i for i in unused.values() if i not in date and _matches([cells[i]], "time")]
    notices = [
        f"{cells[time]!r} was taken as the time, not {cells[i]!r}; see --columns" for i in rivals
    ]
    notices += [
        f"each row is one rider: {cells[unused[n]]!r} was not read" for n in _COUNTS if n in unused
    ]
    clock = "hh:mm" if "hh" in words else "mm:ss" if "mm" in words else None
    units = [_SECONDS_PER[word] for word in words if word in _SECONDS_PER]
    return Columns(
        positions, header, tuple(date), units[-1] if units else None, clock, tuple(notices)
    )


def too_wide(width: int) -> InputError:
    return InputError(f"has {width} columns and no header that says which is which; {_WAY_OUT}")


def unknown_header(cells: Sequence[Any]) -> InputError:
    return InputError(f"the columns {', '.join(map(str, cells))} are not known; {_WAY_OUT}")


def _wanted_columns(
    rows: list[list[Any]], wanted: str | Sequence[str | int], header: int | None
) -> Columns:
    parts = [
        str(part).strip() for part in (wanted.split(",") if isinstance(wanted, str) else wanted)
    ]
    if len(parts) != len(ROLES) or not all(parts):
        raise InputError(f"--columns needs three columns (time, origin, destination): {wanted!r}")
    names = [part.casefold() for part in parts if not part.isdecimal()]
    texts = [[str(cell).strip().casefold() for cell in row] for row in rows]
    if names:
        header = max(range(len(rows)), key=lambda index: sum(n in texts[index] for n in names))
    labels = texts[header] if header is not None else []
    positions = []
    for part in parts:
        if part.isdecimal():
            if not 1 <= int(part) <= (width := max(map(len, rows))):
                raise InputError(f"--columns: positions run from 1 to {width}, not {part}")
            positions.append(int(part) - 1)
        elif labels.count(part.casefold()) == 1:
            positions.append(labels.index(part.casefold()))
        elif part.casefold() in labels:
            raise InputError(f"--columns: several columns are named {part!r}; give its position")
        else:
            raise InputError(f"--columns: there is no column {part!r}; {suggest(part, labels)}")
    if len(set(positions)) < len(ROLES):
        raise InputError("--columns names the same column twice")
    columns = described(rows, header, tuple(positions))
    return replace(columns, notices=tuple(n for n in columns.notices if "--columns" not in n))


def _matches(cells: Sequence[Any], role: str) -> list[int]:
    keys = [_keys(cell, role) for cell in cells]
    for tier in _TIERS[role]:
        if found := [index for index, key in enumerate(keys) if key & tier]:
            return found
    return []


def _keys(cell: Any, role: str) -> set[str]:
    """A name as written, and without the words that add nothing, such as `floor` or a unit."""
    words = _words(cell)
    extras = {*_SECONDS_PER, "hh", "mm", "ss", "utc", "local"} if role == "time" else _FILLERS
    whole, bare = "".join(words), "".join(word for word in words if word not in extras)
    return {whole, bare, whole.removesuffix("floor") if role != "time" else whole}


def _words(cell: Any) -> list[str]:
    if not isinstance(cell, str):
        return []
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:100]).casefold())
