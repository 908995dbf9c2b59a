"""The homes of `parking = "spread"` by docs/reference/model.md, for the reference models."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, permutations
from typing import NamedTuple

from tests.simulator.reference_model import Lift

NOISE = 1e-9  # the share by which rounding may leave a sum short of an exact tie

Shares = Sequence[Sequence[float]]  # [origin][destination]


class Period(NamedTuple):
    duration_s: float
    shares: Shares | None  # None if it has no riders


def spread(lifts: Sequence[Lift], shares: Shares) -> list[int]:
    """Each car's home under these trips."""
    floors = range(len(shares))
    weights = {lift.serves: [0.0] * len(floors) for lift in lifts}  # per group and floor
    for origin, destination in permutations(floors, 2):
        able = [lift for lift in lifts if origin in lift.serves and destination in lift.serves]
        for lift in able:
            weights[lift.serves][origin] += shares[origin][destination] / len(able)
    homes = [lift.start for lift in lifts]
    for serves, group_weights in weights.items():
        numbers = [number for number, lift in enumerate(lifts) if lift.serves == serves]
        sums = list(accumulate(group_weights))
        if sums[-1] > 0:
            for i, number in enumerate(numbers):
                level = (i + 0.5) / len(numbers) * sums[-1] * (1 - NOISE)
                homes[number] = next(floor for floor in floors if sums[floor] >= level)
    return homes


def schedule(lifts: Sequence[Lift], periods: Sequence[Period]) -> Iterator[tuple[float, list[int]]]:
    """The start of each period and the cars' homes in it, from time 0 and without end."""
    homes = []
    for index in range(len(periods)):
        coming = [*periods[index:], *periods[:index]]
        shares = next((period.shares for period in coming if period.shares is not None), None)
        homes.append([lift.start for lift in lifts] if shares is None else spread(lifts, shares))
    starts_s = accumulate(cycle(period.duration_s for period in periods), initial=0.0)
    return zip(starts_s, cycle(homes))
