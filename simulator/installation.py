"""A scenario's building and cars as the kernel's arrays."""

import dataclasses
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from simulator.building import Building, Cars
from simulator.buttons import Panel, make_panel
from simulator.kernel import motion
from simulator.kernel.records import CAR, FLIGHT, NONE, Array, Phase
from simulator.kernel.relative import Profile
from simulator.profile import make_profile
from simulator.scenario import Objective, Scenario


class Installation:
    """What never changes during an episode. Every copy of a building shares one, so
    its arrays are handed out as copies, or cannot be written to."""

    def __init__(
        self,
        building: Building,
        kinds: tuple[Cars, ...],
        objective: Objective,
    ) -> None:
        self.building, self.kinds, self.objective = building, kinds, objective
        self._levels_m = np.array(building.levels_m)
        self.flights = np.empty((len(kinds), building.floors, building.floors), FLIGHT)
        cars = np.zeros(len(kinds), CAR)
        for index, kind in enumerate(kinds):
            served = kind.served(building)
            car = cars[index : index + 1]
            for name, value in dataclasses.asdict(kind).items():
                if name in CAR.names:  # type: ignore[operator]
                    car[name] = value
            car["kind"], car["mean_served_floor"] = index, np.mean(served)
            car["floor"] = kind.start_floor(building)
            serves = np.isin(np.arange(building.floors), served)
            motion.fill_flights(self.flights[index], self._levels_m, serves, car)
        self.flights.flags.writeable = False
        self._cars = cars.repeat([kind.count for kind in kinds])
        self._cars["phase"], self._cars["lobby"] = Phase.STARTING, building.lobby_index
        self._cars["home"] = self._homes()
        for name in ("wait", "transit", "squared_wait"):
            self._cars[f"{name}_weight"] = getattr(objective, name)
        self.num_cars = len(self._cars)

    @property
    def levels_m(self) -> Array:
        return self._levels_m.copy()

    @property
    def cars(self) -> Array:
        """As they are at time 0."""
        return copy_records(self._cars)

    @cached_property
    def profile(self) -> Profile:
        return make_profile(self.building, self.kinds, self.objective, self.flights, self._cars)

    @cached_property
    def panel(self) -> Panel:
        serves = self.flights["brake_s"][self._cars["kind"], 0] > -np.inf
        return make_panel(self.building, serves)

    def _homes(self) -> Any:
        parking = self.building.parking
        if isinstance(parking, tuple):
            return [self.building.index(floor) for floor in parking]
        return self._cars["floor"] if parking == "lobby" else NONE

    def __reduce__(self) -> tuple[Any, ...]:
        """The tables are large and quickly made again, so only the description travels."""
        return _shared, (self.building, self.kinds, self.objective)


def copy_records(records: Array) -> Array:
    """By their bytes, which is several times as fast as field by field."""
    return records.view(np.uint8).copy().view(records.dtype)


@lru_cache(maxsize=16)
def _shared(building: Building, kinds: tuple[Cars, ...], objective: Objective) -> Installation:
    return Installation(building, kinds, objective)


def install(scenario: Scenario) -> Installation:
    return _shared(scenario.building, scenario.cars, scenario.objective)
