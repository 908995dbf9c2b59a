"""Up-peak round trips of a simulated full car, beside the calculations."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from evaluation.studies.up_peak import calculate
from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.episode import Episode
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.tables.installation import Installation, install
from simulator.traffic import ARRIVAL, Arrivals, Period
from utils.settings.seeds import Stream, generator

_TRIPS = 5000
_UP_PEAK = (Period(riders_per_5min=126, incoming=1),)
CIBSE = Scenario(
    Building(floors=15, floor_height_m=3.89),
    (Cars(acceleration_m_s2=0.8, jerk_m_s3=0.5, door_close_s=2.8, dwell_s=0, transfer_s=1),),
    _UP_PEAK,
)
KHALEEL = Scenario(
    Building(
        floors=15,
        floor_height_m=(5.0, *[4.5] * 10, *[4.0] * 3),
        population=(0, 150, 150, *[100] * 10, 50, 50),
    ),
    (Cars(speed_m_s=4, jerk_m_s3=1, door_open_s=2, door_close_s=3, dwell_s=0),),
    _UP_PEAK,
)
DOUBLE_DECKS = Scenario(
    Building(floors=18, entrances=(0, 1), calls="buttons"), (Cars(6, decks=2),), _UP_PEAK
)
SHUTTLE = Scenario(
    Building(floors=61, population=(*[0] * 51, *[100] * 10), sky_lobbies=(50,), calls="buttons"),
    (Cars(1, 21, 8, 1.1, 1.4, transfer_s=1, serves=(0, 50)), Cars(4, serves=("50..60",))),
    _UP_PEAK,
)


class RoundTrip(NamedTuple):
    stops: float
    highest_floor: float
    round_trip_s: float


def flight_s(cars: Cars, distance_m: float) -> float:
    scenario = Scenario(Building(floors=2, floor_height_m=distance_m), (cars,))
    return float(install(scenario).flights["flight_s"][0, 0, 1])


def calculated_cibse_s() -> float:
    """The classic formula, with the kernel's time for a flight of one floor."""
    (cars,), floors, rise_m, riders = CIBSE.cars, 14, 3.89, 8.064
    stops = floors * (1 - (1 - 1 / floors) ** riders)
    highest = floors - sum((i / floors) ** riders for i in range(1, floors))
    passing_s = rise_m / cars.speed_m_s
    doors_s = cars.start_delay_s + cars.door_open_s + cars.door_close_s
    stop_s = flight_s(cars, rise_m) + doors_s - passing_s
    return float(2 * highest * passing_s + (stops + 1) * stop_s + 2 * riders * cars.transfer_s)


def simulated(scenario: Scenario, riders: float) -> RoundTrip:
    """Interpolated between the two nearest whole loads."""
    below, above = (np.array(_full_car(scenario, math.floor(riders) + i)) for i in (0, 1))
    return RoundTrip(*(below + riders % 1 * (above - below)).tolist())


def _full_car(scenario: Scenario, capacity: int) -> RoundTrip:
    cars = (dataclasses.replace(scenario.cars[0], capacity=capacity),)
    riders = np.zeros(_TRIPS * capacity, ARRIVAL)  # all at the lobby at time 0
    drawn = scenario.source.window(generator(Stream.TEST, 0, capacity), len(riders))
    riders["destination"] = drawn["destination"]
    episode = _played(install(dataclasses.replace(scenario, cars=cars)), riders)
    legs = episode.legs
    return RoundTrip(
        stops=np.count_nonzero(legs["destination"]) / _TRIPS,
        highest_floor=legs["origin"][legs["destination"] == 0].mean(),
        round_trip_s=measure(episode).round_trip_s,
    )


def with_full_decks(scenario: Scenario, trips: int = _TRIPS) -> float:
    """The round trip of one car of the first bank. Each deck's riders wait at its floor."""
    first, *others = scenario.cars
    scenario = dataclasses.replace(scenario, cars=(dataclasses.replace(first, count=1), *others))
    count = trips * first.capacity
    drawn = scenario.source.window(generator(Stream.TEST, 0), 3 * first.decks * count)
    drawn["arrival_s"], drawn["origin"] = 0, drawn["destination"] % first.decks
    riders = np.concatenate([drawn[drawn["origin"] == d][:count] for d in range(first.decks)])
    return measure(_played(install(scenario), riders), bank=scenario.banks[0]).round_trip_s


def _played(installation: Installation, riders: Arrivals) -> Episode:
    batch = Batch(installation, [riders])
    while batch.active[0]:
        batch.assign(batch.eligible.argmax(axis=1))
    return Episode.of(batch, 0)


if __name__ == "__main__":
    print(f"CIBSE, by the formula: {calculated_cibse_s():.2f} s")
    for calls in ("destination", "buttons"):
        print(f"CIBSE, {calls}:", simulated(CIBSE.with_calls(calls), 8.064))
        print(f"Khaleel, {calls}:", simulated(KHALEEL.with_calls(calls), 16.8))
    for name, scenario in {"Double decks": DOUBLE_DECKS, "Shuttle": SHUTTLE}.items():
        print(f"{name}: {with_full_decks(scenario):.2f} s,", calculate(scenario, scenario.banks[0]))
