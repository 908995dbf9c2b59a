"""The column that says how many riders a row stands for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from utils.errors import InputError

# These are matched against a column's name with no spaces or signs. "Passenger number" names one.
_SEVERAL = "passengers|persons|people|riders|pax|users|personen|personas|personnes|fahrgäste"
_ONE = "pass|passenger|person|rider|user|head|group|batch|party"
_NUMBER_OF = "(?:n|nb|no|nr|num|number|count|qty|total|anzahl|nombre|aantal)(?:of|de)?"
_SURE = re.compile(
    f"(?:{_NUMBER_OF})?(?:{_SEVERAL})(?:ingroup|pergroup)?"
    f"|(?:n|nb|num|number)(?:of)?(?:pass|passenger|person|rider|ingroup)"
    f"|(?:{_ONE}|{_SEVERAL})?(?:count|cnt|qty|quantity)"
    "|(?:group|batch|party)size|(?:personen)?anzahl|aantal|cantidad"
)
_POSSIBLE = ("n", "num", "size")


def is_sure_name(name: str) -> bool:
    return bool(_SURE.fullmatch(name))


def holds_counts(name: str, cells: Sequence[Any]) -> bool:
    """By its name and its first cells. Running numbers and people's names are no counts."""
    is_sure = is_sure_name(name)
    if not (is_sure or name in _POSSIBLE):
        return False
    counts = [count for cell in cells if (count := _whole(cell)) is not None]
    is_running = len(counts) > (3 if is_sure else 1) and all(
        b - a == 1 for a, b in pairwise(counts)
    )
    if not is_sure:
        return len(counts) == len(cells) and 0 < max(counts, default=0) <= 100 and not is_running
    return not is_running and any(re.match(r"\s*[-+]?\d", str(cell)) for cell in cells)


def read_count(cell: Any) -> int:
    if (count := _whole(cell)) is None:
        shown = "is missing" if cell in (None, "") else f"{cell!r} is not a whole number from 0"
        raise InputError(f"the count of riders {shown}")
    return count


def _whole(cell: Any) -> int | None:
    """Such as 3 or 3.0, but not 3.000, which may be three thousand."""
    text = str(cell).strip().replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    is_clear = number >= 0 and number.is_integer() and not text.endswith(".000")
    return int(number) if is_clear else None
