"""Finding the header, and the columns of time, origin, destination and count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simulator.traces.counts import holds_counts, is_in_doubt
from utils.errors import InputError, suggest

ROLES = ("time", "origin", "destination")
_WAY_OUT = "name them with --columns TIME,ORIGIN,DESTINATION[,COUNT] (names, or positions from 1)"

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
_FORMS = ("hhmmss", "hhmm")  # of clock times with no colons
_FILLERS = {"floor", "level", "storey", "story", "no", "number", "id", "passenger", "rider"}

Wanted = str | Sequence[str | int] | None  # as --columns gives them


@dataclass(frozen=True)
class Columns:
    positions: tuple[int, ...]  # of ROLES, from 0, and then of the count if there is one
    header: int | None = None  # its index among the rows
    date: tuple[int, ...] = ()  # a column of dates, or those of the year, the month and the day
    seconds_per_unit: float | None = None  # if the header says
    form: str | None = None  # of clock times, such as "hh:mm" or "mm:ss", if the header says
    notices: tuple[str, ...] = ()


def known_names(cells: Sequence[Any]) -> int:
    """How many of the three roles a row names."""
    return sum(bool(_matches(cells, role)) for role in ROLES)


def header_fit(cells: Sequence[Any], wanted: Wanted) -> int:
    """How many of the three roles a row names, by the known names or by those that are wanted."""
    texts = {str(cell).strip().casefold() for cell in cells}
    named = [part for part in _parts(wanted or ())[: len(ROLES)] if part.casefold() in texts]
    return max(known_names(cells), sum(not part.isdecimal() for part in named))


def find_columns(rows: list[list[Any]], wanted: Wanted) -> Columns | None:
    """Find the columns in a file's first rows. Returns None if those rows name no columns and none
    are `wanted`."""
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
    counts = _count_columns(rows, best, positions)
    if any(_below(rows, best, i) != _below(rows, best, counts[0]) for i in counts):
        names = ", ".join(str(header[i]) for i in counts)
        raise InputError(f"the columns {names} could each be the count of riders; {_WAY_OUT}")
    return described(rows, best, (*positions, *counts[:1]), is_guessed=True)


def described(
    rows: list[list[Any]], header: int | None, positions: tuple[int, ...], is_guessed: bool = False
) -> Columns:
    """These columns, with what else the first rows tell: the time's unit, where its dates are, and
    what the user should be told."""
    time = positions[0]
    if header is None or time >= len(rows[header]):
        dates = [i for i, cell in enumerate(rows[-1]) if _DATE.fullmatch(str(cell).strip())]
        return Columns(positions, header, tuple(i for i in dates if i not in positions)[:1])
    cells, words = rows[header], _words(rows[header][time])
    unused = {_joined(cell): i for i, cell in enumerate(cells) if i not in positions}
    date = [i for i in unused.values() if {"date", "datum"} & set(_words(cells[i]))][:1]
    if not date and "day" in unused:
        date = [unused[name] for name in ("year", "month", "day") if name in unused]
    notices = _notices(rows, header, positions, date, is_guessed)
    form = "hh:mm" if "hh" in words else "mm:ss" if "mm" in words else None
    form = next((word for word in words if word in _FORMS), form)
    units = [_SECONDS_PER[word] for word in words if word in _SECONDS_PER]
    return Columns(positions, header, tuple(date), units[-1] if units else None, form, notices)


def _notices(
    rows: list[list[Any]], header: int, used: tuple[int, ...], date: list[int], is_guessed: bool
) -> tuple[str, ...]:
    cells, notices = rows[header], []
    unread = [
        i
        for i, cell in enumerate(cells)
        if cell not in (None, "", "index") and i not in (*used, *date)
    ]
    if names := [repr(cells[i]) for i in unread if str(cells[i]).strip()]:
        notices.append(f"these columns were not read: {', '.join(names)}")
    for name in (cells[i] for i in unread):
        if is_guessed and _matches([name], "time"):
            notices.append(f"{cells[used[0]]!r} was taken as the time, not {name!r}; see --columns")
    if len(used) == len(ROLES):
        for count in (cells[i] for i in _count_columns(rows, header, used)):
            notices.append(f"each row is one rider: to read {count!r}, name it last in --columns")
    elif is_guessed and is_in_doubt(_joined(cells[used[-1]]), _below(rows, header, used[-1])):
        notices.append(f"{cells[used[-1]]!r} was taken as the count of riders; see --columns")
    return tuple(notices)


def _count_columns(rows: list[list[Any]], header: int, used: Sequence[int]) -> list[int]:
    return [
        i
        for i, name in enumerate(rows[header])
        if i not in used and holds_counts(_joined(name), _below(rows, header, i))
    ]


def _below(rows: list[list[Any]], header: int, column: int) -> list[Any]:
    return [row[column] for row in rows[header + 1 :] if column < len(row)]


def too_wide(width: int) -> InputError:
    return InputError(f"has {width} columns and no header that says which is which; {_WAY_OUT}")


def unknown_header(cells: Sequence[Any]) -> InputError:
    return InputError(f"the columns {', '.join(map(str, cells))} are not known; {_WAY_OUT}")


def _wanted_columns(
    rows: list[list[Any]], wanted: str | Sequence[str | int], header: int | None
) -> Columns:
    parts = _parts(wanted)
    if len(parts) not in (len(ROLES), len(ROLES) + 1) or not all(parts):
        raise InputError(
            f"--columns needs three columns (time, origin, destination), or a count too: {wanted!r}"
        )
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
    if len(set(positions)) < len(positions):
        raise InputError("--columns names the same column twice")
    return described(rows, header, tuple(positions))


def _parts(wanted: str | Sequence[str | int]) -> list[str]:
    return [
        str(part).strip() for part in (wanted.split(",") if isinstance(wanted, str) else wanted)
    ]


def _matches(cells: Sequence[Any], role: str) -> list[int]:
    keys = [_keys(cell, role) for cell in cells]
    for tier in _TIERS[role]:
        if found := [index for index, key in enumerate(keys) if key & tier]:
            return found
    return []


def _keys(cell: Any, role: str) -> set[str]:
    """A name as written, and without the words that add nothing, such as `floor` or a unit."""
    words = _words(cell)
    extras = (
        {*_SECONDS_PER, *_FORMS, "hh", "mm", "ss", "utc", "local"} if role == "time" else _FILLERS
    )
    whole, bare = "".join(words), "".join(word for word in words if word not in extras)
    return {whole, bare, whole.removesuffix("floor") if role != "time" else whole}


def _joined(cell: Any) -> str:
    return "".join(_words(cell))


def _words(cell: Any) -> list[str]:
    if not isinstance(cell, str):
        return []
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:100]).casefold())
