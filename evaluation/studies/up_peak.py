"""The classical up-peak calculation, which engineers expect beside a simulation.

Full cars leave the lobby, and riders get out above it in proportion to the floors' populations.
docs/reference/studies.md has the formulas.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars
from simulator.parts.banks import Bank
from simulator.parts.outages import is_always_out
from simulator.people import shares_of
from simulator.scenario import Objective, Scenario
from simulator.tables.installation import Installation
from simulator.tables.round_trip import expected_stops, stop_s


class UpPeakTrip(NamedTuple):
    """Of one car, from the lobby and back."""

    stops: float  # above the lobby
    highest_floor: float  # counted among the populated floors that it serves, from 1
    round_trip_s: float  # by the formula, which takes every floor after the first at top speed
    true_round_trip_s: float  # with the real time of each flight


class Calculation(NamedTuple):
    """Of a bank. Where its cars differ, the figures of a trip are the means over the cars."""

    riders_per_car: float
    stops: float
    highest_floor: float
    round_trip_s: float
    true_round_trip_s: float
    interval_s: float
    riders_per_5min: float  # the handling capacity
    population_percent_per_5min: float | None


def calculate(scenario: Scenario, bank: Bank) -> Calculation | None:
    """None for a bank that takes no one up to a populated floor, such as that of a car park.
    Cars that are out of service for the whole of the traffic do not count."""
    kinds = [scenario.timed_cars[table] for table in bank.tables]
    kinds = [cars for cars in kinds if not is_always_out(cars, scenario.duration_s)]
    loads, trips = {}, {}
    for cars in kinds:
        loads[cars], transfer_s = _full_load(scenario, cars)
        as_used = dataclasses.replace(cars, transfer_s=transfer_s)
        if loads[cars] and (trip := up_peak_trip(scenario.building, as_used, loads[cars])):
            trips[cars] = trip
    if not (kinds := [cars for cars in kinds if cars in trips]):
        return None
    figures = [(loads[cars], *trips[cars]) for cars in kinds]
    means = np.average(figures, axis=0, weights=[cars.count for cars in kinds]).tolist()
    departures_per_s = np.array([cars.count / trips[cars].round_trip_s for cars in kinds])
    riders = float(300 * departures_per_s @ [loads[cars] for cars in kinds])
    population = bank.population(scenario.building)
    percent = 100 * riders / population if population else None
    return Calculation._make([*means, float(1 / departures_per_s.sum()), riders, percent])


def _full_load(scenario: Scenario, cars: Cars) -> tuple[float, float]:
    """How many mean riders of the kinds that may use these cars fit them, and such a rider's time
    to transfer."""
    users = [index for index, kind in enumerate(scenario.rider_kinds) if kind.may_use(cars)]
    if not users:
        return 0, cars.transfer_s
    kinds, shares = [scenario.rider_kinds[i] for i in users], shares_of(scenario.rider_kinds)[users]
    sizes = [(kind.places, kind.mass_kg, kind.seconds_in(cars)) for kind in kinds]
    places, mass_kg, transfer_s = np.average(sizes, 0, shares if shares.any() else None).tolist()
    riders = min(cars.capacity / places, cars.most_kg / mass_kg)
    return math.floor(round(riders, 9)), transfer_s


def up_peak_trip(building: Building, cars: Cars, riders: float | None = None) -> UpPeakTrip | None:
    """By default the car leaves with as many riders as it holds."""
    riders = cars.capacity if riders is None else riders
    lobby, people = building.main_entrance(cars.served(building)), np.array(building.occupants)
    floors = np.array([f for f in cars.served(building) if f > lobby and people[f]], int)
    if not len(floors):
        return None
    below = np.append(0, people[floors].cumsum() / people[floors].sum())  # by floor, from none
    stops = expected_stops(np.diff(below), riders)
    is_highest = np.diff(below**riders)  # per floor, the chance of that
    stopped_s = (stops + 1) * stop_s(cars) + 2 * riders * cars.transfer_s

    levels_m = np.array(building.levels_m)
    storey_m = float(np.mean(levels_m[floors] - levels_m[floors - 1]))
    one_floor_s = _flights_s(Building(floors=2, floor_height_m=storey_m), cars)[0, 1]
    passing_s = 2 * is_highest @ (levels_m[floors] - levels_m[lobby]) / cars.speed_m_s
    braking_s = (stops + 1) * (one_floor_s - storey_m / cars.speed_m_s)

    flights_s = _flights_s(building, cars)
    is_lowest = -np.diff((1 - below).clip(0) ** riders)
    flying_s = (is_lowest + is_highest) @ flights_s[lobby, floors] + 2 * cars.turn_s
    flying_s += np.sum(_next_stops(below, riders) * flights_s[np.ix_(floors, floors)])
    return UpPeakTrip(
        stops,
        float(is_highest @ np.arange(1, len(floors) + 1)),
        float(passing_s + braking_s + stopped_s),
        float(flying_s + stopped_s),
    )


def _next_stops(below: NDArray[np.float64], riders: float) -> NDArray[np.float64]:
    """[floor, higher floor]: the chance that the car stops at both, and nowhere between them."""
    # [i, j]: the chance that no one gets out at the floors from i to just below j
    passes = (1 - (below[None, :] - below[:, None])).clip(0, 1) ** riders
    both = passes[1:, :-1] - passes[:-1, :-1] - passes[1:, 1:] + passes[:-1, 1:]
    return np.asarray(np.triu(both, 1))


def _flights_s(building: Building, cars: Cars) -> NDArray[np.float64]:
    """[from, to]"""
    anywhere = dataclasses.replace(cars, serves=None, out_of_service=())
    shaft = Building(floors=building.floors, floor_height_m=building.floor_height_m)
    return np.asarray(Installation(shaft, (anywhere,), Objective()).flights["flight_s"][0])
