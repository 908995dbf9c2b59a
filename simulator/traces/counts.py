"""The column that says how many riders a row stands for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from utils.errors import InputError

# These are matched against a column's name with its spaces and signs taken out. "Passenger number"
# must not match, since it identifies one rider.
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


def _is_sure_name(name: str) -> bool:
    return bool(_SURE.fullmatch(name))


def holds_counts(name: str, cells: Sequence[Any]) -> bool:
    """Whether a column holds counts of riders, judging by its name and its first cells. A column of
    people's names or identity numbers does not."""
    counts = _whole_numbers(cells)
    if _is_sure_name(name):
        has_numbers = any(re.match(r"\s*[-+]?\d", str(cell)) for cell in cells)
        return has_numbers and not _are_identifiers(counts, least_rows=6)
    are_small = len(counts) == len(cells) and 0 < max(counts, default=0) <= _LARGEST_LIKELY
    return name in _POSSIBLE and are_small and not _are_identifiers(counts, least_rows=3)


def is_in_doubt(name: str, cells: Sequence[Any]) -> bool:
    """Whether a column that was taken as the counts might be something else, and needs a notice."""
    counts = _whole_numbers(cells)
    is_running = len(counts) > 2 and all(b - a == 1 for a, b in pairwise(counts))
    return is_running or not _is_sure_name(name) or max(counts, default=0) > 3 * _LARGEST_LIKELY


def read_count(cell: Any) -> int:
    if (count := _whole(cell)) is None:
        shown = "is missing" if cell in (None, "") else f"{cell!r} is not a whole number from 0"
        raise InputError(
            f"the count of riders {shown}; --columns with three columns reads no count"
        )
    return count


def _are_identifiers(numbers: list[int], least_rows: int) -> bool:
    """Whether there are that many numbers and all differ. Real counts soon repeat themselves."""
    return len(set(numbers)) == len(numbers) >= least_rows


def _whole_numbers(cells: Sequence[Any]) -> list[int]:
    return [number for number in map(_whole, cells) if number is not None]


def _whole(cell: Any) -> int | None:
    """The cell as a whole number from 0, or None. 3.0 is 3, but 3.000 may be three thousand."""
    text = str(cell).strip().replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    is_clear = number >= 0 and number.is_integer() and not text.endswith(".000")
    return int(number) if is_clear else None
