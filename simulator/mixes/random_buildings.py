"""The random buildings of `--scenario any`. docs/reference/scenarios.md describes them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.building import Building, Calls, Cars
from simulator.mixes.random_traffic import with_riders
from simulator.mixes.ranges import Ranges, happens
from simulator.people import BehaviourName
from simulator.scenario import Objective, Scenario

_CAR_TIMES = {
    "acceleration_m_s2": (0.7, 1.3),
    "jerk_m_s3": (0.8, 1.8),
    "start_delay_s": (0.2, 1.0),
    "door_open_s": (1.4, 2.6),
    "door_close_s": (2.2, 3.6),
    "dwell_s": (0.0, 3.0),
    "transfer_s": (0.8, 1.6),
}
_TRAVEL_S = (10, 35)  # from the bottom to the top, at the rated speed


@dataclass(frozen=True)
class RandomBuildings:
    ranges: Ranges = dataclasses.field(default_factory=Ranges)
    objective: Objective = dataclasses.field(default_factory=Objective)
    demand: float = 1.0  # multiplies the rate of arrivals that was drawn
    name: str = dataclasses.field(default="any", compare=False)
    calls: Calls = "destination"

    def draw(self, rng: Generator) -> Scenario:
        ranges = _of_flats(self.ranges) if happens(self.ranges.flats, rng) else self.ranges
        height = rng.random()  # from 0 for the lowest building to 1 for the tallest
        building = _building(ranges, _floor_count(ranges, height), rng)
        kinds = _cars(ranges, building, _car_count(ranges, height, rng), rng)
        parking = _parking(ranges, building, kinds, rng)
        walk_s = rng.uniform(2, 10) if happens(ranges.walks, rng) else 0.0
        building = dataclasses.replace(building, parking=parking, calls=self.calls, walk_s=walk_s)
        scenario = with_riders(ranges, Scenario(building, kinds, name=self.name), rng)
        return dataclasses.replace(scenario, objective=self.objective, demand=self.demand)

    def with_behaviour(self, name: BehaviourName | None) -> "RandomBuildings":
        """With this behaviour in all the buildings. None keeps the share that is typical."""
        if name is None:
            return self
        ranges = dataclasses.replace(self.ranges, typical=float(name == "typical"))
        return dataclasses.replace(self, ranges=ranges)


def _of_flats(ranges: Ranges) -> Ranges:
    """The fewest cars, which are small and slow, and traffic that goes both ways."""

    def at_most(name: str, most: float) -> tuple[Any, Any]:
        low, high = ranges.span(name)
        return low, min(high, max(low, most))

    return dataclasses.replace(
        ranges,
        floors=at_most("floors", 25),
        cars=at_most("cars", 2),
        capacity=at_most("capacity", 13),
        speed_m_s=at_most("speed_m_s", 2.5),
        floor_height_m=at_most("floor_height_m", 3.2),
        patterns=tuple(each for each in ranges.patterns if each != "up-peak") or ranges.patterns,
        express=0.0,
    )


def _floor_count(ranges: Ranges, height: float) -> int:
    """The square root of the count is spread evenly, so low buildings are the more common."""
    low, high = np.sqrt(np.add(ranges.span("floors"), (0, 0.999)))
    return int((low + height * (high - low) + 1e-9) ** 2)


def _car_count(ranges: Ranges, height: float, rng: Generator) -> int:
    """Taller buildings tend to have more cars."""
    low, high = ranges.span("cars")
    share = min(0.999, 0.4 * height + 0.7 * rng.random())
    return int(low + share * (high + 1 - low))


def _building(ranges: Ranges, floors: int, rng: Generator) -> Building:
    basements, entrances, shares = 0, [0], np.ones(1)
    if happens(ranges.several_entrances, rng):
        basements = int(rng.integers(0, min(3, floors // 4) + 1))
        entrances = [0, *range(-basements, 0)] if basements else [0, 1]
        main = rng.uniform(0.5, 0.9)
        shares = np.append(main, (1 - main) * rng.dirichlet([3] * (len(entrances) - 1)))
    if happens(ranges.people_below_lobby, rng):
        basements += int(rng.integers(1, max(1, floors // 4), endpoint=True))
    heights_m = np.full(floors - 1, rng.uniform(*ranges.span("floor_height_m")))
    people = np.full(floors, 50.0)
    if happens(ranges.unequal_floors, rng):
        heights_m *= rng.uniform(0.85, 1.15, floors - 1)
        heights_m[basements] *= rng.uniform(1, 2)
        slope = rng.uniform(-1, 1) * np.linspace(-0.5, 0.5, floors)
        people *= np.exp(slope + rng.normal(0, rng.uniform(0.1, 0.7), floors))
    first_upper = basements + max(entrances) + 1
    if happens(ranges.express, rng):
        heights_m[first_upper - 1] = rng.uniform(*ranges.span("express_m"))
    if happens(ranges.popular_floor, rng):
        people[rng.integers(first_upper, floors)] += people.sum() * rng.uniform(0.1, 0.4)
    people[np.add(entrances, basements)] = 0
    return Building(
        floors=floors,
        lowest_floor=-basements,
        floor_height_m=tuple(heights_m.tolist()),
        population=tuple(people.tolist()),
        entrances=tuple(entrances),
        entrance_shares=tuple(shares.tolist()),
    )


def _cars(ranges: Ranges, building: Building, count: int, rng: Generator) -> tuple[Cars, ...]:
    def sized(speed_m_s: float) -> dict[str, Any]:
        capacity = int(rng.integers(*ranges.span("capacity"), endpoint=True))
        return {"capacity": capacity, "speed_m_s": np.clip(speed_m_s, *ranges.span("speed_m_s"))}

    times: dict[str, Any] = {name: rng.uniform(*span) for name, span in _CAR_TIMES.items()}
    usual = Cars(count, **sized(building.levels_m[-1] / rng.uniform(*_TRAVEL_S)), **times)
    # There may be two kinds of car. These say how each differs from the usual one.
    first: dict[str, Any] = {}
    second: dict[str, Any] = {}
    if happens(ranges.unequal_cars, rng):
        second = sized(usual.speed_m_s * rng.uniform(0.5, 1))
    others = int(rng.integers(1, count // 2, endpoint=True))
    if happens(ranges.partial_service, rng):
        floors = list(range(building.lowest_floor, building.lowest_floor + building.floors))
        first_upper = np.flatnonzero(building.entrance_weights)[-1] + 1
        bottom, upper = floors[:first_upper], floors[first_upper:]
        lower_part = upper[: max(1, round(len(upper) * rng.uniform(0.45, 0.7)))]
        if count >= 4 and len(upper) >= 8 and rng.random() < 0.5:  # a low-rise and a high-rise bank
            others, first = count // 2, {"serves": bottom + upper[len(lower_part) :]}
            second["serves"] = bottom + lower_part
        else:  # some cars leave out the basements, or the top
            second["serves"] = [0, *upper] if len(bottom) > 1 else bottom + lower_part
    if not second:
        return (usual,)
    return (
        dataclasses.replace(usual, count=count - others, **first),
        dataclasses.replace(usual, count=others, **second),
    )


def _parking(ranges: Ranges, building: Building, kinds: tuple[Cars, ...], rng: Generator) -> Any:
    parking = ranges.parking[rng.integers(len(ranges.parking))]
    if parking != "homes":
        return parking
    homes = []
    for kind in kinds:  # evenly spread over the floors that each kind serves
        served = np.add(kind.served(building), building.lowest_floor)
        homes += served[np.arange(kind.count) * len(served) // kind.count].tolist()
    return tuple(homes)
