"""Which columns are the time, the origin, the destination and the count, by their names."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from simulator.traces.numbers import SECONDS_PER
from utils.errors import InputError, suggest

ROLES = ("time", "origin", "destination")
WAY_OUT = "name them with --columns TIME,ORIGIN,DESTINATION[,COUNT] (names, or positions from 1)"
_CALL = "(arrival|arrived?|call(ed)?|request(ed)?|start|from)"
_INTERVAL = "(time|interval|period|slot|bin|window|t)"
# Per role, the names that mean it, in tiers. A tier counts only if no earlier one matches.
_NAMES = {
    "time": (
        f"time|timestamp|datetime|arrival|arrived|{_CALL}(time|at)|time(of)?{_CALL}|timeofday"
        "|zeit|uhrzeit|heure|hora|tijd",
        f"t|ts|seconds|when|clock|createdat|elapsed|{_INTERVAL}(start|starting|begin|beginning)",
        "interval|period|slot|time(interval|period|slot)",
        "date",
    ),
    "origin": (
        "origin|from|source|src|pickup|start|arrivalfloor|callfloor|boarding|entry|von|origine"
        "|origen|van",
        "floor|level|o|current|orig",
    ),
    "destination": (
        "destination|to|dest|dst|target|dropoff|alighting|nach|ziel|destino|naar",
        "d|end|exit|goal",
    ),
    "end": (f"{_INTERVAL}?(end|ending|ende|to|until|till|bis|stop|finish)(time)?",),
}
_TIME_FILLERS = {*SECONDS_PER, "hhmmss", "hhmm", "hh", "mm", "ss", "utc", "local"}
_FLOOR_FILLERS = {"floor", "level", "storey", "story", "no", "number", "id", "passenger", "rider"}
# "Passenger number" is no name of a count, since it identifies one rider.
_SEVERAL = "passengers|persons|people|riders|pax|personen|personas|personnes|fahrgäste"
_ONE = "pass|passenger|person|rider|user|head|group|batch|party|trip"
_NUMBER_OF = "(?:n|nb|no|nr|num|number|count|qty|total|anzahl|nombre|aantal)(?:of|de)?"
SURE_COUNT = re.compile(
    f"(?:{_NUMBER_OF})?(?:{_SEVERAL})(?:ingroup|pergroup)?"
    f"|(?:n|nb|num|number)(?:of)?(?:pass|passenger|person|rider|ingroup)"
    f"|(?:{_ONE}|{_SEVERAL})?(?:counts?|cnt|qty|quantity)"
    "|(?:group|batch|party)size|(?:personen)?anzahl|aantal|cantidad"
)
_POSSIBLE_COUNT = (
    r"n|num|number|size|total|volume|flow|demand|amount|boardings|(freq|count ).*"
    rf"|.*\b({_SEVERAL}|trips|journeys|visitors|guests|users|({_ONE}) count)\b.*"
)
_KIND = "kind(of(rider|passenger))?|(rider|passenger)(kind|type)"
NUMBER = re.compile(r"[+-]?\d{1,9}(?:[.,]\d*)?(?:e[+-]\d\d?)?")

Wanted = str | Sequence[str | int] | None  # as --columns gives them


def known_names(cells: Sequence[Any]) -> int:
    """How many of the three roles a row names."""
    return sum(bool(matches(_with_interval_as_times(cells), role)) for role in ROLES)


def header_fit(cells: Sequence[Any], wanted: Wanted) -> int:
    """How many of the three roles a row names, by the known names or by those that are wanted."""
    texts = {str(cell).strip().casefold() for cell in cells}
    named = [part for part in _parts(wanted or ())[: len(ROLES)] if part.casefold() in texts]
    return max(known_names(cells), sum(not part.isdecimal() for part in named))


def known_columns(header: list[Any], rows: list[list[Any]]) -> tuple[int, ...]:
    """The positions of the three roles, and then of the count if there is one."""
    used = []
    for role in ROLES:
        found = matches(_with_interval_as_times(header), role)
        if len(found) != 1:
            shown = [str(header[i]) for i in found] or [str(cell) for cell in header if cell]
            fault = "could each be" if found else "include none that is known as"
            raise InputError(f"the columns {', '.join(shown)} {fault} the {role}; {WAY_OUT}")
        used += found
    others = {i: column(rows, i) for i in range(len(header)) if i not in used}
    counts = [i for i, cells in others.items() if _holds_counts(words(header[i]), cells)]
    if any(others[i] != others[counts[0]] for i in counts):
        names = ", ".join(str(header[i]) for i in counts)
        raise InputError(f"the columns {names} could each be the count of riders; {WAY_OUT}")
    return (*used, *counts[:1])


def kind_column(
    header: list[Any], rows: list[list[Any]], used: Sequence[int], kinds: Sequence[str]
) -> list[int]:
    """The position of the kind of rider, if there is one. A column whose name does not settle that
    must hold the name of a kind."""
    keys, found = set(map(name_key, kinds)), []
    for position, cell in enumerate(header if kinds else ()):
        has_one = not keys.isdisjoint(map(name_key, column(rows, position)))
        if position not in used and (has_one or re.fullmatch(_KIND, "".join(words(cell)))):
            found.append(position)
    sure = [i for i in found if re.fullmatch(_KIND, "".join(words(header[i])))] or found
    if len(sure) > 1:
        names = ", ".join(str(header[i]) for i in sure)
        raise InputError(f"the columns {names} could each be the kind of rider: name one `kind`")
    return sure


def name_key(cell: Any) -> str:
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell))
    return " ".join(text.split()).casefold()


def wanted_columns(
    rows: list[list[Any]], wanted: str | Sequence[str | int], header: int | None
) -> tuple[tuple[int, ...], int | None]:
    """The positions that `--columns` asks for, and the index of the header."""
    parts = _parts(wanted)
    if len(parts) not in (len(ROLES), len(ROLES) + 1) or not all(parts):
        raise InputError(f"--columns needs three columns, or four with a count, not {wanted!r}")
    texts = [[str(cell).strip().casefold() for cell in row] for row in rows]
    if names := [part.casefold() for part in parts if not part.isdecimal()]:
        header = max(range(len(rows)), key=lambda index: sum(n in texts[index] for n in names))
    labels = texts[header] if header is not None else []
    for part in parts:
        if part.isdecimal():
            if not 1 <= int(part) <= (width := max(map(len, rows))):
                raise InputError(f"--columns: positions run from 1 to {width}, not {part}")
        elif part.casefold() not in labels:
            raise InputError(f"--columns: there is no column {part!r}; {suggest(part, labels)}")
        elif labels.count(part.casefold()) > 1:
            raise InputError(f"--columns: several columns are named {part!r}; give its position")
    positions = tuple(int(p) - 1 if p.isdecimal() else labels.index(p.casefold()) for p in parts)
    if len(set(positions)) < len(positions):
        raise InputError("--columns names the same column twice")
    return positions, header


def matches(cells: Sequence[Any], role: str, tiers: int | None = None) -> list[int]:
    """The cells that name a role, as written or without words such as `floor` or a unit."""
    fillers = _FLOOR_FILLERS if role in ROLES[1:] else _TIME_FILLERS
    keys = [("".join(ws), "".join(w for w in ws if w not in fillers)) for ws in map(words, cells)]
    for tier in _NAMES[role][:tiers]:
        name = re.compile(f"({tier})(floor)?" if role in ROLES[1:] else tier)
        if found := [index for index, pair in enumerate(keys) if any(map(name.fullmatch, pair))]:
            return found
    return []


def column(rows: list[list[Any]], position: int) -> list[Any]:
    return [row[position] for row in rows if position < len(row)]


def words(cell: Any) -> list[str]:
    text = cell[:100] if isinstance(cell, str) else ""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def whole_number(cell: Any) -> int | None:
    """The cell as a whole number from 0, or None. 3.0 is 3, but 3.000 may be three thousand."""
    text = str(cell).strip().replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    is_clear = number >= 0 and number.is_integer() and not text.endswith(".000")
    return int(number) if is_clear else None


def _holds_counts(name: list[str], cells: list[Any]) -> bool:
    """Whether a column holds counts, by the words of its name and its first cells. It is an error
    if it may as well hold something else, such as identity numbers."""
    numbers = np.array([number for number in map(whole_number, cells) if number is not None], float)
    steps, all_differ = np.diff(numbers), len(set(numbers)) == len(numbers) > 1
    if SURE_COUNT.fullmatch("".join(name)) or (name == ["n"] and len(numbers) and not all_differ):
        is_rising = (steps == 1).all() or (len(steps) > 3 and (steps > 0).all())
        may_identify = (
            is_rising or numbers.min(initial=101) > 100 or (all_differ and len(steps) > 8)
        )
        if len(numbers) < 4 or not may_identify:
            return any(re.match(r"\s*[-+]?\d", str(cell)) for cell in cells)
    else:
        are_row_numbers = len(steps) > 2 and (steps == 1).all()
        are_small = 2 * (numbers <= 30).sum() > len(cells) and (numbers != 1).any()
        if are_row_numbers or not (are_small and re.fullmatch(_POSSIBLE_COUNT, " ".join(name))):
            return False
    raise InputError(
        f"the column {' '.join(name)!r} may or may not count riders: give --columns "
        "TIME,ORIGIN,DESTINATION,COUNT if it does, and only the first three if a row is one rider"
    )


def _with_interval_as_times(cells: Sequence[Any]) -> Sequence[Any]:
    """`start` and `end`, or `from` and `to`, are times if other columns are the floors."""
    bare = ["".join(word for word in words(cell) if word not in SECONDS_PER) for cell in cells]
    for pair in ({"start": "time", "end": ""}, {"from": "time", "to": ""}):
        renamed = [pair.get(name, cell) for name, cell in zip(bare, cells, strict=True)]
        if set(pair) <= set(bare) and all(len(matches(renamed, r, tiers=1)) == 1 for r in ROLES):
            return renamed
    return cells


def _parts(wanted: str | Sequence[str | int]) -> list[str]:
    return [str(p).strip() for p in (wanted.split(",") if isinstance(wanted, str) else wanted)]
