"""The classical up-peak calculation, which engineers expect beside a simulation.

Full cars leave the lobby, and riders get out above it in proportion to the floors' populations.
docs/reference/studies.md has the formulas.

Floors of unequal height count with their own heights. Among sky lobbies, a floor's people are all
whose ride in that bank ends there on their way in, and a shuttle, which stops only at those
lobbies, has its true flight times. With double decks, each of the N floors is a pair, and tv is
that of two storeys. The busier deck has P riders and the other fewer, in proportion to its people.
In place of 2·P transfers there are then P, and at each stop the expected number of the busier deck.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from simulator.building import Building, Cars
from simulator.kernel.flight import flight_profile
from simulator.parts.banks import Bank
from simulator.parts.outages import is_always_out
from simulator.parts.routes import incoming_rides, with_partners
from simulator.people import shares_of
from simulator.scenario import Objective, Scenario
from simulator.tables.installation import Installation
from simulator.tables.round_trip import stop_s


class UpPeakTrip(NamedTuple):
    """Of one car, from the lobby and back."""

    stops: float  # above the lobby
    highest_floor: float  # counted among the populated floors or pairs that it serves, from 1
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
    loads, trips, people = {}, {}, _people(scenario, bank)
    for cars in kinds:
        full, transfer_s = _full_load(scenario, cars)
        as_used = dataclasses.replace(cars, transfer_s=transfer_s)
        if full and (trip := up_peak_trip(scenario.building, as_used, full, people)):
            loads[cars], trips[cars] = (
                _Run.of(scenario.building, cars, full, people).riders.sum(),
                trip,
            )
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


def _people(scenario: Scenario, bank: Bank) -> NDArray[np.float64]:
    """Per floor, those whose ride in that bank ends there as they come in."""
    building, kinds = scenario.building, scenario.rider_kinds
    if not scenario.has_routes:
        return np.array(building.occupants)
    own = scenario.routes.rides_by(bank.tables)
    return np.asarray((incoming_rides(building, kinds, scenario.routes) * own).sum(axis=(0, 1)))


class _Run(NamedTuple):
    """Who is in a car as it leaves the lobby."""

    lobby: int
    floors: NDArray[np.int64]  # the stops above it at which anyone may get out
    riders: NDArray[np.float64]  # [deck]
    below: NDArray[np.float64]  # [deck, stop]: the share who get out below each, and then 1

    @classmethod
    def of(cls, building: Building, cars: Cars, full: float, people: NDArray[Any]) -> "_Run":
        """Of two decks the busier is full, and the other in proportion."""
        lobby = cars.stop_for(building, building.main_entrance(cars.served(building)))
        floors = np.array([floor for floor in cars.stops(building) if floor > lobby], int)
        by_deck = people[floors + np.arange(cars.decks)[:, None]]
        floors, by_deck = floors[by_deck.any(axis=0)], by_deck[:, by_deck.any(axis=0)]
        totals = by_deck.sum(axis=1, keepdims=True)
        below = np.pad(by_deck.cumsum(axis=1), ((0, 0), (1, 0))) / np.where(totals, totals, 1)
        riders = full * totals[:, 0] / (totals.max() or 1)
        return cls(lobby, floors, riders.round() if cars.decks > 1 else np.array([full]), below)

    def chance(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """That every rider is among such a share of their deck's, [deck, ...]."""
        return np.asarray((shares.clip(0, 1).T ** self.riders).T.prod(axis=0))

    @property
    def transfers(self) -> float:
        """In and out. At each stop, only those of the busier deck take time."""
        if len(self.riders) == 1:
            return float(2 * self.riders[0])
        counts, riders = np.arange(self.riders.max())[:, None, None], self.riders[:, None]
        at_most = bdtr(
            np.minimum(counts, riders), riders.astype(int), np.diff(self.below).clip(0, 1)
        )
        return float(self.riders.max() + (1 - at_most.prod(axis=1)).sum())

    @property
    def next_stops(self) -> NDArray[np.float64]:
        """[stop, higher stop]: the chance that the car makes both, and none between them."""
        # [i, j]: the chance that no one gets out at the stops from i to just below j
        passes = self.chance(1 - (self.below[:, None, :] - self.below[:, :, None]))
        both = passes[1:, :-1] - passes[:-1, :-1] - passes[1:, 1:] + passes[:-1, 1:]
        return np.asarray(np.triu(both, 1))


def up_peak_trip(
    building: Building, cars: Cars, riders: float | None = None, people: NDArray[Any] | None = None
) -> UpPeakTrip | None:
    """By default a deck leaves with as many riders as it holds, who go where the people are."""
    people = np.array(building.occupants) if people is None else people
    run = _Run.of(building, cars, cars.capacity if riders is None else riders, people)
    lobby, floors = run.lobby, run.floors
    if not len(floors):
        return None
    stops = float(np.sum(1 - run.chance(1 - np.diff(run.below))))
    is_highest, is_lowest = np.diff(run.chance(run.below)), -np.diff(run.chance(1 - run.below))
    stopped_s = (stops + 1) * stop_s(cars) + run.transfers * cars.transfer_s

    levels_m = np.array(building.levels_m)
    storey_m = float(np.mean(levels_m[floors] - levels_m[floors - cars.decks]))
    one_floor_s = flight_profile(storey_m, *cars.motion)[0] + cars.levelling_s
    passing_s = 2 * is_highest @ (levels_m[floors] - levels_m[lobby]) / cars.speed_m_s
    braking_s = (stops + 1) * (one_floor_s - storey_m / cars.speed_m_s)

    flights_s = _flights_s(building, cars)
    flying_s = (is_lowest + is_highest) @ flights_s[lobby, floors] + 2 * cars.turn_s
    flying_s += np.sum(run.next_stops * flights_s[np.ix_(floors, floors)])
    is_shuttle = with_partners(building, [cars], building.sky_lobby_indices)[floors].all()
    return UpPeakTrip(
        stops,
        float(is_highest @ np.arange(1, len(floors) + 1)),
        float((flying_s if is_shuttle else passing_s + braking_s) + stopped_s),
        float(flying_s + stopped_s),
    )


def _flights_s(building: Building, cars: Cars) -> NDArray[np.float64]:
    """[from, to]"""
    anywhere = dataclasses.replace(cars, serves=None, out_of_service=(), decks=1)
    shaft = Building(floors=building.floors, floor_height_m=building.floor_height_m)
    return np.asarray(Installation(shaft, (anywhere,), Objective()).flights["flight_s"][0])
