"""The time of a flight from rest to rest (Peters' ideal lift kinematics). It needs no Numba."""

import math


def flight_profile(distance_m: float, v: float, a: float, j: float) -> tuple[float, float, float]:
    """The flight time, the last moment to take or drop the stop, and how long one jerk lasts."""
    a = min(a, math.sqrt(v * j))
    if distance_m >= v * v / a + v * a / j:
        return distance_m / v + v / a + a / j, distance_m / v, a / j
    if distance_m >= 2 * a**3 / j**2:
        flight_s = a / j + math.sqrt(4 * distance_m / a + (a / j) ** 2)
        return flight_s, flight_s / 2 - a / j, a / j
    flight_s = (32 * distance_m / j) ** (1 / 3)
    return flight_s, flight_s / 4, flight_s / 4
