"""The median, the 95th percentile and the longest of many waits."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Waits = NDArray[np.float64]

_SHARES = {"median_wait_s": 0.5, "p95_wait_s": 0.95, "max_wait_s": 1.0}
_BIN_BITS = 16


def wait_quantiles(wait_s: Waits) -> dict[str, Any]:
    return _quantiles(len(wait_s), np.sort(wait_s).item)


def pooled_wait_quantiles(parts: Callable[[], Iterable[Waits]]) -> dict[str, Any]:
    """Exactly the same for all these parts together, without holding them all.

    It goes through them twice: to count the waits in narrow bins, and to fetch the few bins that
    hold a quantile.
    """
    counts = np.zeros(1 << _BIN_BITS, np.int64)
    for wait_s in parts():
        np.add.at(counts, _bins(wait_s), 1)
    total, ends = int(counts.sum()), counts.cumsum()
    if not total:
        return wait_quantiles(np.empty(0))
    ranks = [rank for share in _SHARES.values() for rank in _neighbours(share, total)]
    is_wanted = np.zeros(len(counts), bool)
    is_wanted[ends.searchsorted(ranks, side="right")] = True
    kept_s = np.sort(np.concatenate([wait_s[is_wanted[_bins(wait_s)]] for wait_s in parts()]))
    left_out = np.where(is_wanted, 0, counts).cumsum()  # up to each bin
    return _quantiles(total, lambda rank: kept_s[rank - left_out[ends.searchsorted(rank, "right")]])


def _quantiles(count: int, ranked: Callable[[int], float]) -> dict[str, Any]:
    """`ranked` gives the wait of a rank. Between two ranks a quantile is interpolated."""
    if not count:
        return dict.fromkeys(_SHARES, math.nan)
    quantiles = {}
    for name, share in _SHARES.items():
        below_s, above_s = map(ranked, _neighbours(share, count))
        quantiles[name] = float(below_s + (above_s - below_s) * (share * (count - 1) % 1))
    return quantiles


def _neighbours(share: float, count: int) -> tuple[int, int]:
    return math.floor(share * (count - 1)), math.ceil(share * (count - 1))


def _bins(wait_s: Waits) -> NDArray[np.int64]:
    """The leading bits of a float that is not negative rise with it, in steps of under 1%."""
    return (wait_s.astype(np.float32).view(np.uint32) >> (32 - _BIN_BITS)).astype(np.int64)
