"""A scenario: a building, its cars, its traffic, and what counts as good service."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import NDArray

from simulator.building import ENERGY_KEYS, MAX_CARS, Building, Calls, Cars
from simulator.kernel.riders import RIDER_KG
from simulator.parts import peak
from simulator.parts.banks import Bank, find_banks
from simulator.parts.clock import Clock
from simulator.parts.draws import Draws
from simulator.parts.kinds import check_trips
from simulator.parts.outages import check_reached, in_seconds
from simulator.parts.routes import Routes, find_routes, has_routes, open_routes
from simulator.parts.service import (
    check_halls,
    check_homes,
    check_outages,
    check_routes,
    fitting_notices,
    lost_trips,
)
from simulator.parts.timetable import Homes, fixed_homes, spread_homes
from simulator.people import (
    ANYONE,
    IDEAL,
    TYPICAL,
    TYPICAL_GROUP,
    Behaviour,
    BehaviourName,
    Riders,
    check_kinds,
    kind_chances,
)
from simulator.traces.trace import Trace
from simulator.traffic import (
    LISTED,
    UNLISTED,
    Draw,
    Period,
    RandomTraffic,
    Stretch,
    Traffic,
    Trips,
    as_they_are,
    rates,
    stretches,
    trips_made,
)
from utils.errors import InputError, check_number, located, suggest
from utils.messages.notices import notify
from utils.settings.schema import Between, validate

Weight = Annotated[float, Between(0, 1000)]
Demand = Annotated[float, Between(0.001, 1000)]

_MOST_CHANGES = 100_000  # of the homes, during a passenger list
_MOST_PERIODS = 100_000
_MOST_TRIP_SHARES = 25_000_000  # 200 MB. Each period has one for every pair of floors


@dataclass(frozen=True)
class Objective:
    """A rider's cost per second of wait, per second of transit, and per squared second of wait,
    the cost of one Wh for motors and doors, and that of a rider who gives up, beside their wait."""

    wait: Weight = 1.0
    transit: Weight = 1.0
    squared_wait: Weight = 0.0
    energy: Weight = 0.0
    give_up: Annotated[float, Between(0, 1e6)] = 300.0

    def __post_init__(self) -> None:
        validate(self)
        if not (self.wait or self.transit or self.squared_wait):
            raise InputError("at least one weight must be above 0, other than that of energy")

    def cost(self, wait_s: Any, transit_s: Any) -> Any:
        return self.wait * wait_s + self.transit * transit_s + self.squared_wait * wait_s**2


@dataclass(frozen=True)
class Scenario:
    building: Building = field(default_factory=Building)
    cars: tuple[Cars, ...] = (Cars(),)
    traffic: tuple[Period, ...] = (Period(),)  # it has no demand, so it cannot be played yet
    objective: Objective = Objective()
    demand: Demand = 1.0  # multiplies the rate of arrivals
    trace: Trace | None = None  # replaces `traffic`
    name: str = field(default="custom", compare=False)
    start: str | None = None  # the clock at time 0, such as "07:00" or "2026-03-02 07:00"
    behaviour: Behaviour = field(default=IDEAL, kw_only=True)
    riders: tuple[Riders, ...] = field(default=(), kw_only=True)  # their kinds, if they differ
    # The notices that were given while its files were read.
    remarks: tuple[str, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    # Whether it comes from a run or from episodes, whose cars must stay exactly as they were.
    is_stored: bool = field(default=False, compare=False, repr=False, kw_only=True)
    # The keys that its file has, such as "cars.0.count", even where they hold the default.
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.start is not None:
            with located("start"):
                Clock.at(self.start)
        for name in ("cars", "traffic"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if not getattr(self, name):
                raise InputError(f"{name} must be a list that is not empty")
        object.__setattr__(self, "riders", tuple(self.riders))
        validate(self)
        if self.num_cars > MAX_CARS:
            raise InputError(f"there are {self.num_cars} cars; the limit is {MAX_CARS}")
        if self.trace is not None and self.trace.floors != self.building.floors:
            raise InputError(f"the passenger list is of a building of {self.trace.floors} floors")
        periods, floors = len(self.traffic), self.building.floors
        if periods > (most := min(_MOST_PERIODS, _MOST_TRIP_SHARES // floors**2)):
            raise InputError(
                f"there are {periods:,} [[traffic]] periods; with {floors} floors the limit is "
                f"{most:,}"
            )
        if not self.is_stored:
            self._keep_to_rated_loads()
        _ = self.serves, self.stretches  # which check the cars' floors and the periods' order
        self._check_service()

    @property
    def num_cars(self) -> int:
        return sum(cars.count for cars in self.cars)

    def was_given(self, table: str, key: str, index: int = 0) -> bool:
        """Whether the user chose that value. A key of the scenario itself has no `table`."""
        part: Any = getattr(self, table) if table else self
        part = part[index] if isinstance(part, tuple) else part
        default = getattr(type(part), key, None)
        if key == "capacity":
            default = dataclasses.replace(part, capacity=default).capacity
        if key == "floors" and table == "building" and part.floor_names:
            return False
        return f"{table}.{index}.{key}" in self.given or getattr(part, key) != default

    @property
    def has_riders(self) -> bool:
        """A scenario with no demand loads, but needs a passenger list or a test to be played."""
        return self.trace is not None or all(period.has_demand for period in self.traffic)

    def check_playable(self, duration_s: float | None = None) -> None:
        """Refuse a scenario that has no riders, or an outage that its traffic does not reach.
        `duration_s` is for an episode that runs on past the traffic's end."""
        with located(self.name):
            duration_s = max(self.source.duration_s, duration_s or 0)
            if not self.is_stored:
                check_reached(self.cars, self.clock, duration_s)

    @property
    def duration_s(self) -> float:
        if self.trace is not None:
            return self.source.duration_s
        return float(sum(stretch.duration_s for stretch in self.stretches))

    @cached_property
    def timed_cars(self) -> tuple[Cars, ...]:
        """The cars, with their outages in seconds."""
        return in_seconds(self.cars, self.clock, self.duration_s)

    @cached_property
    def trips(self) -> Trips:
        """[origin, destination]: whether anyone can make that trip."""
        if self.trace is not None:
            return self.trace.trips()
        return trips_made(self.traffic, self.building, self.served_trips)

    @property
    def has_timetable(self) -> bool:
        """Whether the cars' homes or their service change with the time of day."""
        return len(self.homes) > 1 or any(cars.out_of_service for cars in self.cars)

    @cached_property
    def source(self) -> Traffic:
        """Where this scenario's riders come from."""
        if self.trace is not None:
            trace = self.trace.faster(self.demand)
            is_ready = trace.people is self.people
            return trace if is_ready else dataclasses.replace(trace, people=self.people)
        own = self.has_timetable, self.served_trips, self.people
        return RandomTraffic(self.traffic, self.building, self.demand, *own)

    @property
    def rider_kinds(self) -> tuple[Riders, ...]:
        return self.riders or (ANYONE,)

    @cached_property
    def people(self) -> Draw:
        """What draws each rider's kind and behaviour."""
        is_walked = self.routes.is_walked
        if self.behaviour.is_ideal and not self.riders and not (is_walked & self.trips).any():
            return as_they_are
        behaviour, kinds = self.behaviour, self.rider_kinds
        if not any(self.building.has_panel):
            behaviour = dataclasses.replace(behaviour, tailgating=0)
        can_walk = np.array([kind.places == 1 for kind in kinds])
        return Draws(behaviour, kind_chances(kinds, self.trips_by_kind), can_walk, is_walked)

    @property
    def is_random(self) -> bool:
        """Whether its episodes differ. Those of a passenger list do if something is drawn."""
        if self.trace is None or not self.behaviour.is_ideal:
            return True
        listed = self.trace.arrivals
        is_drawn = listed["kind"] == UNLISTED if listed.dtype == LISTED else True
        choices = self.trips_by_kind.sum(axis=0)[listed["origin"], listed["destination"]]
        return bool((is_drawn & (choices > 1)).any())

    @cached_property
    def routes(self) -> Routes:
        return find_routes(self.building, self.cars, self.rider_kinds)

    @property
    def has_routes(self) -> bool:
        """Whether riders may change cars, or walk from one deck's floor to the other's."""
        return has_routes(self.building, self.cars)

    def rides_of(self, trips: NDArray[Any]) -> NDArray[np.float64]:
        """[kind, origin, destination]: the rides that this many journeys make."""
        return self.routes.rides_of(trips * kind_chances(self.rider_kinds, self.trips_by_kind))

    @property
    def trips_by_kind(self) -> NDArray[np.bool_]:
        """[kind, origin, destination]: whether that kind can make that trip."""
        return self.routes.is_possible

    @property
    def safe_trips(self) -> Trips:
        """[origin, destination]: whether at all times there is a car for whoever makes it."""
        spells = lost_trips(self.timed_cars, self.routes)
        is_lost = np.any([lost.any(axis=0) for _, lost in spells], axis=0)
        return np.asarray(~is_lost & (self.trips_by_kind & ~self.routes.is_walked).any(axis=0))

    @cached_property
    def clock(self) -> Clock:
        """The clock of the passenger list if that has one, and otherwise the one that `start`
        sets."""
        clock = Clock() if self.start is None else Clock.at(self.start)
        if self.trace is None or not (self.trace.clock or self.start):
            return clock
        own = self.trace.clock or clock
        date = own.date or (None if own.day_names else clock.date)
        return dataclasses.replace(own, date=date, speed=self.demand)

    @cached_property
    def banks(self) -> tuple[Bank, ...]:
        rides = self.routes.rides_of(self.trips) > 0
        return find_banks(self.building, self.cars, rides, self.rider_kinds, self.routes)

    @cached_property
    def served_trips(self) -> Trips:
        """[origin, destination]: whether there is a route."""
        return np.asarray(open_routes(self.building, self.cars).is_possible[0])

    @property
    def notices(self) -> tuple[str, ...]:
        """What the reader of its results must know about how its inputs were taken."""
        return tuple(dict.fromkeys((*self.remarks, *self.fitting, *self._doubts())))

    def _doubts(self) -> Iterator[str]:
        if self.building.floor_names and self.building.is_lobby_assumed:
            lobby = self.building.labels[self.building.lobby_index]
            yield f"the lobby is taken to be floor {lobby}, since the scenario names none"
        has_groups = self.trace or any(period.group_size > 1 for period in self.traffic)
        if self.behaviour.tailgating and not has_groups:
            yield "no one tailgates, since [[traffic]] has no group_size"
        if self.building.destination_floors and self.building.calls == "destination":
            yield 'every floor has a panel, since destination_floors needs calls = "buttons"'
        first_s = self.trace.arrivals["arrival_s"][0] / self.demand if self.trace else 0
        for number, cars in enumerate(self.timed_cars, start=1):
            if cars.out_of_service and all(float(end) <= first_s for _, end in cars.out_of_service):
                yield f"[[cars]] {number}: the outages end before the first call, at {first_s:g} s"

    @cached_property
    def fitting(self) -> tuple[str, ...]:
        """How the traffic was fitted to the cars."""
        if self.trace is not None or self.served_trips.all():
            return ()
        return tuple(fitting_notices(self.building, self.traffic, self.served_trips))

    @cached_property
    def homes(self) -> tuple[Homes, ...]:
        if self.building.parking != "spread":
            return fixed_homes(self.building, self.cars)
        routes = open_routes(self.building, self.cars)
        can_make = np.array([routes.rides_by([table])[0] for table in range(len(self.cars))])
        spread = partial(spread_homes, self.building, self.cars, can_make)
        if self.trace is not None and self.traffic == (Period(),):  # no traffic but the list
            return spread([np.inf], [self.rides_of(self.trace.trip_counts()).sum(axis=0)])
        # The homes of a single period follow its trips alone, whatever its demand.
        is_steady = len(self.traffic) == 1 and not self.traffic[0].has_demand
        each = [1.0] if is_steady else rates(self.traffic, self.building)
        if not any(each):
            raise InputError('parking = "spread" follows [[traffic]], which has no riders')
        by_period = [
            rate * period.trip_shares(self.building, self.served_trips)
            for period, rate in zip(self.traffic, each, strict=True)
        ]
        trips = (np.sum([by_period[index] for index in own], axis=0) for _, own in self.stretches)
        rides = [self.rides_of(own).sum(axis=0) if self.has_routes else own for own in trips]
        return spread([stretch.duration_s for stretch in self.stretches], rides)

    @cached_property
    def serves(self) -> NDArray[np.bool_]:
        """[car, floor]: whether a deck of the car stops at the floor."""
        rows = np.zeros((len(self.cars), self.building.floors), dtype=bool)
        for index, cars in enumerate(self.cars):
            with located(f"[[cars]] {index + 1}"):
                rows[index, cars.served(self.building)] = True
                check_halls(self.building, cars)
        return rows.repeat([cars.count for cars in self.cars], axis=0)

    @cached_property
    def stretches(self) -> list[Stretch]:
        return stretches(self.traffic)

    @cached_property
    def busiest_periods(self) -> tuple[Period, ...]:
        """Those of the busiest time or, for a passenger list, one like its busiest hour."""
        if self.trace is not None:
            return (self.trace.busiest_period(),)
        return peak.busiest(self.traffic, self.building)

    @property
    def group_size(self) -> float:
        """The mean at the busiest time. If no demand tells when that is, it is the largest."""
        if not self.has_riders:
            return max(period.group_size for period in self.traffic)
        return peak.mean_group(self.busiest_periods, self.building)

    @property
    def peak_riders_per_5min(self) -> NDArray[np.float64]:
        """[origin, destination]: the demand at the busiest time."""
        rate = peak.riders_per_s(self.busiest_periods, self.building, self.served_trips)
        return 300 * self.demand * rate

    def scaled(self, demand: float) -> "Scenario":
        """The same scenario with `demand` times as many riders a minute."""
        check_number("demand", demand, 0.001, 1000)
        return dataclasses.replace(self, demand=self.demand * demand)

    def with_calls(self, calls: Calls | None) -> "Scenario":
        """The same scenario with this kind of call. None keeps its own."""
        if calls is None:
            return self
        panels = self.building.destination_floors if calls == "buttons" else None
        building = dataclasses.replace(self.building, calls=calls, destination_floors=panels)
        return dataclasses.replace(self, building=building, given=self.given | {"building.0.calls"})

    def with_behaviour(self, name: BehaviourName | None) -> "Scenario":
        """The same scenario in the ideal or the typical world. None keeps its own behaviour."""
        if name is None:
            return self
        if name not in (names := get_args(BehaviourName)):
            raise InputError(f"behaviour cannot be {name!r}; {suggest(str(name), names)}")
        if name == "ideal":
            return dataclasses.replace(self, behaviour=IDEAL)
        traffic = tuple(
            dataclasses.replace(period, group_size=TYPICAL_GROUP)
            if period.group_size == 1 and self.trace is None
            else period
            for period in self.traffic
        )
        return dataclasses.replace(self, behaviour=TYPICAL, traffic=traffic)

    def _keep_to_rated_loads(self) -> None:
        kinds, remarks = list(self.cars), list(self.remarks)
        for index, cars in enumerate(self.cars):
            if cars.rated_load_kg and (most := int(cars.rated_load_kg // RIDER_KG)) < cars.capacity:
                kinds[index] = dataclasses.replace(cars, capacity=most)
                remarks.append(
                    f"{self.name}: [[cars]] {index + 1} take {most} riders and not "
                    f"{cars.capacity}, since their rated load is {cars.rated_load_kg:g} kg"
                )
                notify(remarks[-1])
        object.__setattr__(self, "cars", tuple(kinds))
        object.__setattr__(self, "remarks", tuple(remarks))

    def _check_service(self) -> None:
        building, kinds = self.building, self.rider_kinds
        check_routes(building, self.trips, self.served_trips)
        check_kinds(self.riders, self.cars)
        listed = (None, None) if self.trace is None else (self.trace.arrivals, self.trace.clock)
        check_trips(building, kinds, self.trips_by_kind, self.trips, *listed)
        if self.has_riders:
            _ = self.source  # which checks the number of riders
        check_homes(building, self.serves)
        if building.parking == "spread" and self.trace is not None:
            rounds = self.source.duration_s / self.homes[-1].until_s
            if rounds * len(self.homes) > _MOST_CHANGES:
                raise InputError(
                    f'parking = "spread" would change the homes over {_MOST_CHANGES:,} times '
                    "during this passenger list: lengthen the periods of [[traffic]]"
                )
        if any(cars.out_of_service for cars in self.cars):
            check_outages(building, self.timed_cars, kinds, self.routes, self.trips)
        _ = self.banks  # finding the banks checks their names


def as_dispatched(
    cars: tuple[Cars, ...], objective: Objective, riders: tuple[Riders, ...]
) -> tuple[Cars, ...]:
    """The cars, with the default for each key that cannot change a controller's choice.

    A policy or tuned weights then match a scenario that differs only in such keys.
    """
    keys = ("bank", "idle_w") if objective.energy else ("bank", *ENERGY_KEYS)
    defaults = {key: getattr(Cars, key) for key in ("shaft_m2", *(("idle_w",) if riders else keys))}
    return tuple(dataclasses.replace(kind, **defaults) for kind in cars)
