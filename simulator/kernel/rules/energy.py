"""What a flight draws from the mains. docs/reference/energy.md has the model."""

import numpy as np

from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import NONE, Array, Phase, Record

JOULES_PER_WH = 3600.0
_GRAVITY_M_S2 = 9.81
_INERTIA = 1.15  # times the moving masses, for the ropes and the rotating parts


@inner
def flight_wh(car: Record, flight: Record, riders_kg: float) -> float:
    force_n = np.sign(flight.rise_m) * (riders_kg - car.excess_kg) * _GRAVITY_M_S2 + car.friction_n
    kinetic_j = _INERTIA * (car.moving_kg + riders_kg) * flight.peak_m_s**2 / 2
    speeding_up_j = force_n * flight.speed_up_m + kinetic_j
    cruising_j = force_n * (abs(flight.rise_m) - 2 * flight.speed_up_m)
    braking_j = force_n * flight.speed_up_m - kinetic_j
    return _drawn_wh(car, speeding_up_j) + _drawn_wh(car, cruising_j) + _drawn_wh(car, braking_j)


@inner
def _drawn_wh(car: Record, work_j: float) -> float:
    drawn_j = work_j / car.efficiency if work_j > 0 else work_j * car.regeneration
    return float(drawn_j / JOULES_PER_WH)


@inner
def spend(car: Record, wh: float) -> None:
    """Move the cost of some energy from what the car's plan owes to what it has spent."""
    car.spent += car.energy_weight * wh
    car.owed -= car.energy_weight * wh


@inner
def parking_wh(car: Record, flights: Array) -> float:
    """What a car with no work left will draw until it rests."""
    floor, wh = car.floor, 0.0
    if car.phase == Phase.MOVING:
        floor, wh = car.target, flight_wh(car, flights[car.floor, car.target], 0.0)
    if home_of(car) != NONE:
        wh += flight_wh(car, flights[floor, home_of(car)], 0.0)
    return wh


@inner
def home_of(car: Record) -> int:
    """Where it is to park, as far as that is known."""
    return int(car.berth if car.berth >= 0 else car.home)


@entry
def legs_wh(legs: Array, cars: Array, flights: Array) -> Array:
    wh = np.empty(len(legs))
    for index, leg in enumerate(legs):
        car = cars[leg.car]
        wh[index] = flight_wh(car, flights[car.kind, leg.origin, leg.destination], leg.load_kg)
    return wh
