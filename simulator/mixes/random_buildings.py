"""The random buildings of `--scenario any`. docs/reference/scenarios.md describes them."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.random import Generator

from simulator.batch import Batch
from simulator.building import MAX_CARS, MAX_FLOORS, Building, Cars
from simulator.kernel.rows.relative import UNIT_TRIPS
from simulator.people import BehaviourName
from simulator.scenario import Objective, Scenario
from simulator.tables.installation import Installation
from simulator.traffic import Period, RandomTraffic
from utils.errors import InputError
from utils.settings.schema import NOT_EMPTY, Between, Share, validate

Pattern = Literal["up-peak", "down-peak", "lunch", "interfloor"]
Parking = Literal["stay", "lobby", "homes"]
Floors = Annotated[int, Between(4, MAX_FLOORS)]
Count = Annotated[int, Between(2, MAX_CARS)]
Capacity = Annotated[int, Between(2, 100)]
Speed = Annotated[float, Between(0.1, 20)]
Storey = Annotated[float, Between(2, 20)]
Load = Annotated[float, Between(0.01, 3)]

# The Dirichlet weights of incoming, outgoing and interfloor trips.
_PATTERNS = {
    "up-peak": (9, 0.4, 0.3),
    "down-peak": (0.6, 9, 0.6),
    "lunch": (4, 4, 1.2),
    "interfloor": (1, 1, 4),
}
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
_PROBE_LOADS = 10  # ETD is tried on this many times the riders that the cars hold
_COPING_TRIPS = 0.8  # it copes if a journey then takes less than this share of a round trip


@dataclass(frozen=True)
class Ranges:
    """The keys of an `[any]` table. A range is [least, most], or one value."""

    floors: Floors | tuple[Floors, ...] = (4, 45)
    cars: Count | tuple[Count, ...] = (2, 8)
    capacity: Capacity | tuple[Capacity, ...] = (6, 24)
    speed_m_s: Speed | tuple[Speed, ...] = (1.0, 8.0)
    floor_height_m: Storey | tuple[Storey, ...] = (3.0, 4.8)
    load: Load | tuple[Load, ...] = (0.2, 1.5)  # as a share of the calculated handling capacity
    # One entry of each list is drawn, so an entry that is listed twice is twice as likely.
    patterns: Annotated[tuple[Pattern, ...], NOT_EMPTY] = ("up-peak", *get_args(Pattern))
    parking: Annotated[tuple[Parking, ...], NOT_EMPTY] = ("stay", "lobby", *get_args(Parking))
    # The share of the buildings that have each of these.
    several_entrances: Share = 0.3
    people_below_lobby: Share = 0.08
    unequal_floors: Share = 0.4
    unequal_cars: Share = 0.2
    partial_service: Share = 0.2
    groups: Share = 0.2
    changing_traffic: Share = 0.2

    def __post_init__(self) -> None:
        validate(self)
        for name in ("floors", "cars", "capacity", "speed_m_s", "floor_height_m", "load"):
            ends = np.atleast_1d(getattr(self, name)).tolist()
            if len(ends) not in (1, 2) or ends[0] > ends[-1]:
                raise InputError(f"{name} must be one value or [least, most], not {ends}")

    def span(self, name: str) -> tuple[Any, Any]:
        """The least and the most of a range. They are equal if it was given as one value."""
        ends = np.atleast_1d(getattr(self, name)).tolist()
        return ends[0], ends[-1]


@dataclass(frozen=True)
class RandomBuildings:
    ranges: Ranges = Ranges()
    objective: Objective = dataclasses.field(default_factory=Objective)
    demand: float = 1.0  # multiplies the rate of arrivals that was drawn
    name: str = dataclasses.field(default="any", compare=False)
    behaviour: BehaviourName = "ideal"

    def draw(self, rng: Generator) -> Scenario:
        ranges = self.ranges
        height = rng.random()  # from 0 for the lowest building to 1 for the tallest
        building = _building(ranges, _floor_count(ranges, height), rng)
        kinds = _cars(ranges, building, _car_count(ranges, height, rng), rng)
        building = dataclasses.replace(building, parking=_parking(ranges, building, kinds, rng))
        installation = Installation(building, kinds, Objective())
        periods = int(rng.integers(2, 5)) if rng.random() < ranges.changing_traffic else 1
        group_size = rng.uniform(1.2, 2.5) if rng.random() < ranges.groups else 1.0
        plain = Period(duration_s=3600 / periods, group_size=group_size)
        traffic = tuple(_period(ranges, installation, plain, rng) for _ in range(periods))
        ideal = Scenario(building, kinds, traffic, self.objective, self.demand, name=self.name)
        return ideal if self.behaviour == "ideal" else ideal.with_behaviour(self.behaviour)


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
    if rng.random() < ranges.several_entrances:
        basements = int(rng.integers(0, min(3, floors // 4) + 1))
        entrances = [0, *range(-basements, 0)] if basements else [0, 1]
        main = rng.uniform(0.5, 0.9)
        shares = np.append(main, (1 - main) * rng.dirichlet([3] * (len(entrances) - 1)))
    if rng.random() < ranges.people_below_lobby:
        basements += int(rng.integers(1, max(1, floors // 4), endpoint=True))
    heights_m = np.full(floors - 1, rng.uniform(*ranges.span("floor_height_m")))
    people = np.full(floors, 50.0)
    if rng.random() < ranges.unequal_floors:
        heights_m *= rng.uniform(0.85, 1.15, floors - 1)
        heights_m[basements] *= rng.uniform(1, 2)
        slope = rng.uniform(-1, 1) * np.linspace(-0.5, 0.5, floors)
        people *= np.exp(slope + rng.normal(0, rng.uniform(0.1, 0.7), floors))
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
    if rng.random() < ranges.unequal_cars:
        second = sized(usual.speed_m_s * rng.uniform(0.5, 1))
    others = int(rng.integers(1, count // 2, endpoint=True))
    if rng.random() < ranges.partial_service:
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


def _period(ranges: Ranges, installation: Installation, plain: Period, rng: Generator) -> Period:
    """A period with a random pattern and load. The load is lowered until ETD copes with it."""
    building, pattern = installation.building, ranges.patterns[rng.integers(len(ranges.patterns))]
    incoming, outgoing, interfloor = rng.dirichlet(_PATTERNS[pattern]).tolist()
    period = dataclasses.replace(plain, incoming=incoming, outgoing=outgoing, interfloor=interfloor)
    serves = np.isfinite(installation.flights["brake_s"]).any(axis=1)  # [kind, floor]
    if not (possible := serves.T @ serves).all():  # nobody travels between two banks
        matrix = (period.trip_shares(building) * possible).tolist()
        period = dataclasses.replace(plain, matrix=matrix)
    riders_per_5min = 300 * installation.profile.handled_per_s * rng.uniform(*ranges.span("load"))
    for _ in range(20):
        period = dataclasses.replace(period, riders_per_5min=riders_per_5min)
        if _etd_copes(installation, period, rng):
            break
        riders_per_5min *= rng.uniform(0.6, 0.9)
    return period


def _etd_copes(installation: Installation, period: Period, rng: Generator) -> bool:
    room = int(installation.cars["capacity"].sum())
    traffic = RandomTraffic((period,), installation.building, 1.0)
    arrivals = traffic.window(rng, max(400, _PROBE_LOADS * room))
    journeys_s = Batch(installation, [arrivals]).assign_cheapest(0, len(arrivals), 3 * room + 10)
    trip_s = installation.profile.unit_s / UNIT_TRIPS
    return bool(journeys_s[len(journeys_s) // 2 :].mean() < _COPING_TRIPS * trip_s)
