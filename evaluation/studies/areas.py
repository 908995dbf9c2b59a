"""How much of a floor cars take."""

from collections.abc import Sequence

import numpy as np

from simulator.building import Cars

# The usual rated loads in kg, and their cars' floors in m². These are Elevate's.
FLOORS_M2 = {
    630: 1.66,
    800: 2.0,
    1000: 2.4,
    1275: 2.95,
    1350: 3.1,
    1600: 3.56,
    1800: 3.88,
    2000: 4.2,
}
_LOADS_KG = list(FLOORS_M2)
_SHAFT_PER_FLOOR = 2


def floor_m2(rated_load_kg: float) -> float:
    """On the line between two usual loads. The first and the last line go on beyond them."""
    place = np.searchsorted(_LOADS_KG[1:-1], rated_load_kg)
    lower, upper = _LOADS_KG[place : place + 2]
    share = (rated_load_kg - lower) / (upper - lower)
    return (1 - share) * FLOORS_M2[lower] + share * FLOORS_M2[upper]


def growth(cars: Cars, rated_load_kg: float) -> float:
    """The factor on these cars' floor, if they had that rated load."""
    return floor_m2(rated_load_kg) / floor_m2(cars.masses_kg[0])


def shaft_m2(cars: Cars) -> float:
    """Of one of them, whatever its decks."""
    return cars.shaft_m2 or _SHAFT_PER_FLOOR * floor_m2(cars.masses_kg[0])


def bulk(kinds: Sequence[Cars]) -> tuple[float, int, float]:
    """What designs are ordered by: their shaft area, then their cars, then those cars' speeds."""
    area_m2 = round(sum(cars.count * shaft_m2(cars) for cars in kinds), 6)
    speeds = sum(cars.count * cars.speed_m_s for cars in kinds)
    return area_m2, sum(cars.count for cars in kinds), speeds
