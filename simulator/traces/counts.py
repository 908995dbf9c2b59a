"""The column that says how many riders a row stands for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from utils.errors import InputError

# These are matched against a column's name with no spaces or signs. "Passenger number" names one.
_SEVERAL = "passengers|persons|people|riders|pax|personen|personas|personnes|fahrgäste"
_ONE = "pass|passenger|person|rider|user|head|group|batch|party"
_NUMBER_OF = "(?:n|nb|no|nr|num|number|count|qty|total|anzahl|nombre|aantal)(?:of|de)?"
_SURE = re.compile(
    f"(?:{_NUMBER_OF})?(?:{_SEVERAL})(?:ingroup|pergroup)?"
    f"|(?:n|nb|num|number)(?:of)?(?:pass|passenger|person|rider|ingroup)"
    f"|(?:{_ONE}|{_SEVERAL})?(?:count|cnt|qty|quantity)"
    "|(?:group|batch|party)size|(?:personen)?anzahl|aantal|cantidad"
)
_POSSIBLE = ("n", "num", "size")
_LARGEST_LIKELY = 30  # riders in a row


def is_sure_name(name: str) -> bool:
    return bool(_SURE.fullmatch(name))


def holds_counts(name: str, cells: Sequence[Any]) -> bool:
    """By its name and its first cells. People's names and numbers are no counts."""
    counts = [count for cell in cells if (count := _whole(cell)) is not None]
    if is_sure_name(name):
        has_numbers = any(re.match(r"\s*[-+]?\d", str(cell)) for cell in cells)
        return has_numbers and not _are_identifiers(counts, least_rows=6)
    are_small = len(counts) == len(cells) and 0 < max(counts, default=0) <= _LARGEST_LIKELY
    return name in _POSSIBLE and are_small and not _are_identifiers(counts, least_rows=3)


def is_in_doubt(name: str, cells: Sequence[Any]) -> bool:
    """Of a column that holds counts: whether it is worth a word."""
    counts = [count for cell in cells if (count := _whole(cell)) is not None]
    is_running = len(counts) > 2 and all(b - a == 1 for a, b in pairwise(counts))
    return is_running or not is_sure_name(name) or max(counts, default=0) > 3 * _LARGEST_LIKELY


def read_count(cell: Any) -> int:
    if (count := _whole(cell)) is None:
        shown = "is missing" if cell in (None, "") else f"{cell!r} is not a whole number from 0"
        raise InputError(
            f"the count of riders {shown}; --columns with three columns reads no count"
        )
    return count


def _are_identifiers(numbers: list[int], least_rows: int) -> bool:
    """Real counts soon repeat themselves."""
    return len(set(numbers)) == len(numbers) >= least_rows


def _whole(cell: Any) -> int | None:
    """Such as 3 or 3.0, but not 3.000, which may be three thousand."""
    text = str(cell).strip().replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    is_clear = number >= 0 and number.is_integer() and not text.endswith(".000")
    return int(number) if is_clear else None
