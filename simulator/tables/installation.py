"""A scenario's building and cars as the kernel's arrays."""

import dataclasses
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from simulator.building import Building, Cars
from simulator.kernel.decision import Control, Decision
from simulator.kernel.records import (
    CAR,
    EXPECTED,
    FIT,
    FLIGHT,
    LEG,
    NOBODY,
    NONE,
    STATUS,
    Array,
    Phase,
)
from simulator.kernel.rows.relative import Profile
from simulator.kernel.rules import energy, motion
from simulator.parts.banks import Bank
from simulator.parts.routes import NOWHERE, find_routes, has_routes
from simulator.parts.timetable import Homes, fixed_homes, home_table, service_table
from simulator.people import ANYONE, IDEAL, Behaviour, Riders
from simulator.scenario import Objective, Scenario
from simulator.tables.halls import make_halls
from simulator.tables.profile import bank_profiles, make_profile
from utils.errors import InputError

_TRIP = ("kind", "origin", "destination")


class Installation:
    """What never changes during an episode. Every copy of a building shares one, so
    its arrays are handed out as copies, or cannot be written to."""

    def __init__(
        self,
        building: Building,
        kinds: tuple[Cars, ...],
        objective: Objective,
        homes: tuple[Homes, ...] | None = None,
        banks: tuple[Bank, ...] = (),
        has_list: bool = False,
        riders: tuple[Riders, ...] = (ANYONE,),
        behaviour: Behaviour = IDEAL,
    ) -> None:
        """The outages of `kinds` are in seconds. `homes` are needed where they follow the traffic,
        and `banks` if there are several. With a passenger list, time counts from the first call."""
        self.banks, self.has_list, self.riders, self.behaviour = banks, has_list, riders, behaviour
        self.building, self.kinds, self.objective = building, kinds, objective
        self._homes = homes or fixed_homes(building, kinds)
        self.homes, self.service = home_table(self._homes), service_table(kinds)
        self._levels_m = np.array(building.levels_m)
        self.flights = np.empty((len(kinds), building.floors, building.floors), FLIGHT)
        cars = np.zeros(len(kinds), CAR)
        for index, kind in enumerate(kinds):
            served = kind.stops(building)
            car = cars[index : index + 1]
            _describe(car, kind)
            car["kind"], car["mean_served_floor"] = index, np.mean(served)
            car["floor"] = start = kind.start_floor(building)
            has_own_lobby = building.sky_lobbies or building.lobby_index in kind.served(building)
            car["lobby"] = start if has_own_lobby else building.lobby_index
            serves = np.isin(np.arange(building.floors), served)
            motion.fill_flights(self.flights[index], self._levels_m, serves, car)
        self._cars = cars.repeat([kind.count for kind in kinds])
        self._cars["phase"], self._cars["floors"] = Phase.STARTING, building.floors
        for name in ("berth", "move", "opening", "last_in"):
            self._cars[name] = NONE
        self._cars["due_s"], self._cars["give_up_cost"] = np.nan, objective.give_up
        self._cars["home"] = self.homes["floor"][0]
        self._cars["in_service"] = self.service["in_service"][0]
        self._cars["walk_s"] = building.walk_s * any(building.has_panel)
        for name in ("wait", "transit", "squared_wait", "energy"):
            self._cars[f"{name}_weight"] = getattr(objective, name)
        self.num_cars = len(self._cars)
        self.routes, self.has_routes = (
            find_routes(building, kinds, riders),
            has_routes(building, kinds),
        )
        self.fits = _fits(kinds, riders)
        self.halls, self.trips, self.buttons = halls = make_halls(
            building, kinds, riders, self.routes
        )
        for table in (*halls, self.flights, self.fits):
            table.flags.writeable = False

    @cached_property
    def tables(self) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
        """The parts of a `World` that never change."""
        return (
            self.halls,
            self.trips,
            self.buttons,
            self.flights,
            self.fits,
            self.homes,
            self.service,
        )

    @cached_property
    def is_ideal(self) -> bool:
        """Whether all riders are alike, and all happens as a controller expects."""
        has_reopenings = any(kind.reopenings for kind in self.kinds)
        return self.behaviour.is_ideal and self.riders == (ANYONE,) and not has_reopenings

    @cached_property
    def decisions(self) -> frozenset[Decision]:
        """The kinds that a controller of this building must make."""
        return frozenset(self.building.decisions)

    def check_control(self, control: Control, chooser: str = "the agent") -> None:
        if control != Control.DRIVE:
            return
        if self.building.has_mixed_calls:
            raise InputError(f"{chooser} drives the cars, which cannot go with destination_floors")
        if Decision.RIDER in self.decisions:
            raise InputError(
                f"{chooser} drives the cars, which needs up and down buttons: add --calls buttons, "
                'or calls = "buttons"'
            )
        if not (self.objective.wait or self.objective.squared_wait):
            raise InputError(
                f"{chooser} drives the cars, so the objective needs a price on waiting: without "
                "one, it is cheapest to fetch no one"
            )

    def cars_for(self, rides: Array) -> Array:
        """Each ride's car or, if none ever came, the first that could have."""
        cars, is_left = rides["car"].copy(), rides["car"] == NONE
        if is_left.any():
            cars[is_left] = self._first_cars[*(rides[key][is_left] for key in _TRIP)]
        return cars

    @cached_property
    def _first_cars(self) -> Array:
        """[kind of rider, origin, destination]: the first that can make the trip's first ride or,
        for a trip that needs none, that serves its origin."""
        can_go = np.array([self.routes.rides_by([table]) for table in range(len(self.kinds))])
        kinds, origins, goals = np.indices(self.routes.via.shape)
        starts = np.where(self.routes.start == NOWHERE, origins, self.routes.start)
        ends = np.where(self.routes.is_walked, origins, self.routes.via[kinds, starts, goals])
        tables = can_go[:, kinds, starts, ends].argmax(axis=0)
        return np.asarray(self._cars["kind"].searchsorted(tables))

    def decks_of(self, rides: Array) -> Array:
        """Each ride's deck: 0 for the lower or the only one, and 1 for the upper."""
        flights = self.flights[self._cars["kind"][self.cars_for(rides)], 0, rides["origin"]]
        return np.asarray(np.isinf(flights["brake_s"]).astype(int))

    @property
    def levels_m(self) -> Array:
        return self._levels_m.copy()

    @property
    def cars(self) -> Array:
        """As they are at time 0."""
        return copy_records(self._cars)

    @cached_property
    def ranked(self) -> Array:
        """The cars' numbers, with the banks put in order from the lowest. A rule that goes by this
        order, and not by the numbers, acts alike in whatever order the banks were written."""
        banks = sorted(self.banks, key=lambda bank: bank.floors[::-1])
        cars = np.array([car for bank in banks for car in bank.cars] or range(self.num_cars))
        cars.flags.writeable = False
        return cars

    @cached_property
    def ranks(self) -> Array:
        """Each car's place in that order."""
        ranks = self.ranked.argsort()
        ranks.flags.writeable = False
        return ranks

    @cached_property
    def profile(self) -> Profile:
        return make_profile(self.building, self.kinds, self.objective, self.flights, self._cars)

    @cached_property
    def profiles(self) -> list[Profile]:
        """What an agent for any building is shown: the building, or else each of its banks."""
        if not self.has_routes:
            return [self.profile]
        people = self.objective, self.riders, self.routes
        return bank_profiles(
            self.building, self.kinds, self.banks, *people, self.flights, self._cars
        )

    @cached_property
    def status(self) -> Array:
        """One STATUS record at time 0, with no riders."""
        status = np.zeros(1, STATUS)
        # A squared wait is of a whole journey, so it is no sum over the plans of its rides.
        adds_up = not (self.building.sky_lobbies and self.objective.squared_wait)
        status["is_plain"] = len(set(self.halls["has_panel"])) == 1 and self.is_ideal
        status["plans_hold"] = status["is_plain"] & self.halls["has_panel"].all() & adds_up
        status["has_routes"], status["on_foot_s"] = self.has_routes, self.building.change_s
        status["next_to_change"] = NONE
        status["reassign"], status["sampled"] = self.building.reassign, NONE
        status["retry_s"] = status["abandon_s"] = np.inf
        status["change_s"] = min(self.homes["until_s"][0, 0], self.service["until_s"][0, 0])
        if self.objective.energy:
            status["unbilled"] = self.objective.energy * self.legs_wh(self._first_parking()).sum()
        status.flags.writeable = False
        return status

    def legs_wh(self, legs: Array) -> Array:
        """What the motors draw for these legs."""
        return energy.legs_wh(legs, self._cars, self.flights)

    def _first_parking(self) -> Array:
        legs = np.zeros(self.num_cars, LEG)
        legs["car"] = np.arange(self.num_cars)
        legs["origin"], legs["destination"] = self._cars["floor"], self._cars["home"]
        return np.asarray(legs[legs["destination"] != NONE])

    def __reduce__(self) -> tuple[Any, ...]:
        """The tables are large and quickly made again, so only the description travels."""
        cars = (self.building, self.kinds, self.objective, self._homes)
        return _shared, (*cars, self.banks, self.has_list, self.riders, self.behaviour)


def _describe(car: Array, kind: Cars) -> None:
    for name, value in dataclasses.asdict(kind).items():
        if name in CAR.names:  # type: ignore[operator]
            car[name] = value
    rated_kg, empty_kg = np.multiply(kind.decks, kind.masses_kg)
    car["deck_capacity"], car["capacity"] = kind.capacity, kind.decks * kind.capacity
    car["most_g"] = _grams(kind.most_kg)
    car["excess_kg"] = kind.balance * rated_kg
    car["moving_kg"] = 2 * empty_kg + car["excess_kg"]
    doors_j = kind.decks * kind.door_w * (kind.door_open_s + kind.door_close_s)
    car["opening_wh"] = doors_j / energy.JOULES_PER_WH


def _fits(kinds: tuple[Cars, ...], riders: tuple[Riders, ...]) -> Array:
    fits = np.zeros((len(kinds), len(riders) + 2), FIT)
    for own, cars in zip(fits, kinds, strict=True):
        for index, rider in [*enumerate(riders), (EXPECTED, ANYONE)]:
            size = rider.places, _grams(rider.mass_kg)
            own[index] = rider.seconds_in(cars), *size, rider.may_use(cars)
    fits["is_open"][:, NOBODY] = True
    return fits


def _grams(mass_kg: float) -> int:
    return round(1000 * mass_kg)


def copy_records(records: Array) -> Array:
    """By their bytes, which is several times as fast as field by field."""
    return records.view(np.uint8).copy().view(records.dtype)


@lru_cache(maxsize=16)
def _shared(*description: Any) -> Installation:
    return Installation(*description)


def install(scenario: Scenario) -> Installation:
    cars = (scenario.building, scenario.timed_cars, scenario.objective, scenario.homes)
    people = scenario.rider_kinds, scenario.behaviour
    return _shared(*cars, scenario.banks, scenario.trace is not None, *people)
