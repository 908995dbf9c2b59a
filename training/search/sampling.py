"""Values that a random search draws.

Both ends of a range are included, and a setting of whole numbers gets whole ones.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from utils.errors import InputError
from utils.settings.seeds import Stream, generator

_DRAWN = re.compile(r"\s*(\w+)\s*\((.*)\)\s*")
_DIGITS = 4  # so that a value can be typed again


class Drawn(NamedTuple):
    low: float
    high: float
    is_logarithmic: bool
    is_whole: bool

    def at(self, share: float) -> float | int:
        """The value below which that share of the draws lie."""
        high = self.high + self.is_whole  # so that the last whole number has its turn too
        if self.is_logarithmic:
            value = self.low * (high / self.low) ** share
        else:
            value = self.low + share * (high - self.low)
        if self.is_whole:
            return min(math.floor(value), int(self.high))
        # Near 1, as with a discount, the digits that matter come after the nines.
        scale = value if self.is_logarithmic else self.high - self.low
        return min(max(round(value, _DIGITS - math.ceil(math.log10(scale))), self.low), self.high)


def parse_drawn(text: str, read: Callable[[str], Any]) -> Drawn | None:
    """None unless the text is such as uniform(0.9,0.99). `read` reads a value of that setting."""
    if (match := _DRAWN.fullmatch(text)) is None:
        return None
    kind, words = match[1].lower(), match[2].split(",")
    if kind not in ("uniform", "loguniform") or len(words) != 2:
        raise InputError("values are drawn as uniform(A,B) or loguniform(A,B)")
    low, high = (read(word.strip()) for word in words)
    if not all(type(end) in (int, float) for end in (low, high)):
        raise InputError("only a number can be drawn")
    if not low < high or (kind == "loguniform" and low <= 0):
        raise InputError(f"{kind} needs {'0 < ' * (kind == 'loguniform')}A < B")
    return Drawn(low, high, kind == "loguniform", isinstance(low, int))


def draw(settings: Mapping[str, Drawn], samples: int, seed: int) -> list[dict[str, Any]]:
    """The same seed gives the same values, and more samples only add to them. Whole numbers may
    repeat, and such a sample is kept once."""
    shares = generator(Stream.SEARCH, seed).random((samples, len(settings))).tolist()
    rows = (tuple(map(Drawn.at, settings.values(), own)) for own in shares)
    return [dict(zip(settings, row, strict=True)) for row in dict.fromkeys(rows)]
