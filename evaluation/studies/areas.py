"""How much of a floor cars take."""

from collections.abc import Sequence

from scipy.interpolate import make_interp_spline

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
_LINE = make_interp_spline(list(FLOORS_M2), list(FLOORS_M2.values()), k=1)  # it goes on at its ends
_SHAFT_PER_FLOOR = 2


def floor_m2(rated_load_kg: float) -> float:
    return float(_LINE(rated_load_kg))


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
