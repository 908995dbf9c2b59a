"""A car's marks: which of its lines hold someone, as a bit for each floor.

A car looks for its next stop all through every plan, and with these bits it looks at a word of 64
floors at once. Whatever changes one of its lines must then call `mark`.
"""

from typing import Any

from numba.cpython.unsafe import numbers

from simulator.kernel.compiling import inner
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, WORDS, Array, Record

_LAST_BIT = 63
_trailing_zeros: Any = numbers.trailing_zeros
_leading_zeros: Any = numbers.leading_zeros


@inner
def mark(car: Record, lines: Array, floor: int, line: int) -> None:
    """Make a line's mark say whether someone is in it."""
    is_taken = lines[floor, line].first != NONE
    others = car.marks[line, _word(floor)] & ~(1 << bit_of(floor))
    car.marks[line, _word(floor)] = others | is_taken << bit_of(floor)


@inner
def has_floor(words: Array, floor: int) -> bool:
    """In a copy of the marks of one kind of line."""
    return bool(words[_word(floor)] >> bit_of(floor) & 1)


@inner
def is_marked(car: Record, line: int, floor: int) -> bool:
    return bool(car.marks[line, _word(floor)] >> bit_of(floor) & 1)


@inner
def marked(car: Record, line: int, floor: int, way: int) -> int:
    """The bits of one kind of line, from this floor onwards to the end of its word."""
    bits: int = car.marks[line, _word(floor)]
    return bits & (-1 << bit_of(floor) if way == UP else ~(-2 << bit_of(floor)))


@inner
def first_of(bits: int, floor: int, way: int) -> int:
    """The first floor that one meets going this way, among bits from the word of `floor`."""
    return floor - bit_of(floor) + first_bit(bits, way)


@inner
def first_bit(bits: int, way: int) -> int:
    bit: int = _trailing_zeros(bits) if way == UP else _LAST_BIT - _leading_zeros(bits)
    return bit


@inner
def next_word(floor: int, way: int) -> int:
    """The first floor beyond this floor's word."""
    return floor - bit_of(floor) + (_LAST_BIT + 1 if way == UP else -1)


@inner
def has_marks(car: Record, floor: int, way: int) -> bool:
    """Whether any line holds someone, from this floor onwards."""
    bits = 0
    while 0 <= floor < car.floors:
        bits |= _any_marked(car, floor, way)
        floor = next_word(floor, way)
    return bits != 0


@inner
def next_marked(car: Record, floor: int) -> int:
    """The lowest floor from this one up at which any line holds someone, or NONE."""
    while floor < car.floors:
        bits = _any_marked(car, floor, UP)
        if bits:
            return first_of(bits, floor, UP)
        floor = next_word(floor, UP)
    return NONE


@inner
def _any_marked(car: Record, floor: int, way: int) -> int:
    waiting = marked(car, UP, floor, way) | marked(car, DOWN, floor, way)
    return waiting | marked(car, ABOARD, floor, way)


@inner
def _word(floor: int) -> int:
    """floor // 64, in a form that tells the compiler that it is not negative."""
    return floor >> 6 & (WORDS - 1)


@inner
def bit_of(floor: int) -> int:
    """floor % 64, likewise. An index that is known not to be negative needs no check."""
    return floor & _LAST_BIT
