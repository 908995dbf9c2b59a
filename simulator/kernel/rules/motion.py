"""Jerk-limited motion from rest to rest."""

import numpy as np

from simulator.kernel.compiling import entry, inner
from simulator.kernel.flight import flight_profile
from simulator.kernel.records import Array, Record

_profile = inner(flight_profile)


@inner
def _speed_up_s(car: Record, flight_s: float, jerk_s: float) -> float:
    return float(min(flight_s / 2, car.speed_m_s / (car.jerk_m_s3 * jerk_s) + jerk_s))


@inner
def covered_m(car: Record, distance_m: float, elapsed_s: float) -> float:
    """How far a car has come, `elapsed_s` into a flight."""
    j = car.jerk_m_s3
    flight_s, _, jerk_s = _profile(distance_m, car.speed_m_s, car.acceleration_m_s2, j)
    speed_up_s = _speed_up_s(car, flight_s, jerk_s)
    # Slowing down mirrors speeding up, which is the sum of four steps in jerk.
    t = max(0.0, min(elapsed_s, flight_s - elapsed_s))
    from_end_m = 0.0
    for step_s, sign in ((0.0, 1), (jerk_s, -1), (speed_up_s - jerk_s, -1), (speed_up_s, 1)):
        from_end_m += sign * j * max(0.0, t - step_s) ** 3 / 6
    return from_end_m if elapsed_s < flight_s / 2 else distance_m - from_end_m


@entry
def fill_flights(flights: Array, levels_m: Array, serves: Array, car: Array) -> None:
    """Fill one kind of car's table, [from, to]. `car` holds one record of that kind."""
    v, a, j = car[0].speed_m_s, car[0].acceleration_m_s2, car[0].jerk_m_s3
    for origin in range(len(levels_m)):
        for target in range(len(levels_m)):
            flight = flights[origin, target]
            flight.rise_m = levels_m[target] - levels_m[origin]
            flight_s, brake_s, jerk_s = _profile(abs(flight.rise_m), v, a, j)
            flight.flight_s = flight_s + (car[0].levelling_s if target != origin else 0.0)
            flight.brake_s = brake_s if serves[target] else -np.inf
            speed_up_s = _speed_up_s(car[0], flight_s, jerk_s)
            flight.peak_m_s = j * jerk_s * (speed_up_s - jerk_s)
            flight.speed_up_m = flight.peak_m_s * speed_up_s / 2


@entry
def fill_path(path_m: Array, distance_m: Array, elapsed_s: Array, car: Array) -> None:
    for i in range(len(path_m)):
        path_m[i] = covered_m(car[0], distance_m[i], elapsed_s[i])
