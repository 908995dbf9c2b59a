"""Two loops over many floats, which NumPy makes too slowly."""

import numpy as np

from simulator.kernel.compiling import entry, lean_entry
from simulator.kernel.records import Array


@lean_entry
def store_halves(halves: Array, places: Array, singles: Array, chosen: Array) -> None:
    """`halves[places] = singles[chosen]`, from the bits of 32-bit rows to those of 16-bit ones.

    NumPy's general conversion takes a third as long as making the rows. Values below 2^-14 become
    zero, ties are rounded away from zero, and every value must be a number within `flat.LARGEST`.
    """
    for number in range(len(places)):
        out, row = halves[places[number]], singles[chosen[number]]
        for i in range(len(row)):
            bits = np.int32(row[i])
            size = np.int32((((bits & 0x7FFFFFFF) + 0x1000) >> 13) - (112 << 10))
            out[i] = ((bits >> 16) & 0x8000) | size if size >= 1 << 10 else 0


@entry
def hard_silu(values: Array) -> Array:
    """The networks' activation, for 32-bit floats."""
    out, zero, one = np.empty_like(values), np.float32(0), np.float32(1)
    for i, x in enumerate(values):
        out[i] = x * min(max(x * np.float32(1 / 6) + np.float32(0.5), zero), one)
    return out
