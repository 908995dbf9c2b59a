"""A `State` from plain facts, for a simulator or a test rig that is not ours.

docs/protocol.md lists the facts. The kernel checks no bounds, so nothing reaches it from here
that its own rules could not have produced.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simulator.batch import Batch, empty_world, load
from simulator.building import Building
from simulator.installation import Installation, install
from simulator.kernel import group, motion
from simulator.kernel.records import ABOARD, NONE, RECENT_S, TRIP_KINDS, Phase
from simulator.scenario import Scenario
from simulator.state import State
from simulator.traffic import ARRIVAL, MAX_DURATION_S
from utils.errors import InputError, check_number, check_whole, located, suggest

MAX_RIDERS_PER_CAR = 2000
_LEVEL_M = 0.01  # a car this close to a floor stands at it
_LONGEST_STEP_S = 1e5
# Per state of the doors: the phase, and the setting that says how long it lasts.
_DOORS = {
    "opening": (Phase.OPENING, "door_open_s"),
    "open": (Phase.ENTERING, "transfer_s"),
    "dwelling": (Phase.DWELLING, "dwell_s"),
    "closing": (Phase.CLOSING, "door_close_s"),
}

Facts = Mapping[str, Any]


class _Trip(NamedTuple):
    arrival_s: float
    origin: int
    destination: int
    aboard: bool

    @property
    def way(self) -> int:
        return 1 if self.destination > self.origin else -1


class RecentTraffic:
    """Keeps the optional fact `recent`, which a policy for changing traffic needs."""

    def __init__(self, building: Building) -> None:
        self._lobby = building.lobby_index + building.lowest_floor
        self._counts, self._time_s = np.zeros((len(RECENT_S), TRIP_KINDS)), -math.inf

    def add(self, time_s: float, origin: int, destination: int) -> list[list[float]]:
        """Count an arrival, and return the fact for its decision."""
        self._counts *= np.exp((self._time_s - time_s) / np.array(RECENT_S))[:, None]
        self._counts[:, 0 if origin == self._lobby else 1 if destination == self._lobby else 2] += 1
        self._time_s = time_s
        return list(self._counts.tolist())


def state_from_facts(scenario: Scenario, facts: Facts) -> State:
    """The scenario describes the building. Facts that cannot be true raise `InputError`."""
    installation, building = install(scenario), scenario.building
    check_facts_apply(building)
    _check_keys(facts, ("time_s", "rider", "cars"), ("recent",))
    now_s, cars = facts["time_s"], facts["cars"]
    check_number("time_s", now_s, 0, MAX_DURATION_S)
    _check_list("cars", cars, scenario.num_cars, scenario.num_cars)
    with located("rider"):
        _check_keys(facts["rider"], ("origin", "destination"), ("arrival_s",))
        newcomer = _trip(building, facts["rider"], now_s, False)
        if not scenario.serves[:, newcomer[1:3]].all(axis=1).any():
            raise InputError("no car serves both floors")

    records, trips = installation.cars, []
    for index, car in enumerate(cars):
        with located(f"car {index}"):
            trips.append(_Car(installation, records[index : index + 1], car, now_s).read())
    arrivals = np.array([t[:3] for own in (*trips, [newcomer]) for t in own], ARRIVAL)
    world = empty_world(installation, 1, len(arrivals))
    load(world, installation, 0, arrivals)
    world.cars[0], world.groups["next_rider"] = records, len(arrivals) - 1
    _form_lines(world, trips)
    group.start(world, np.arange(1))
    world.groups["recent"] = _recent(facts.get("recent"))
    return State.alone(Batch.around(installation, world))


def check_facts_apply(building: Building) -> None:
    if building.has_buttons:
        raise InputError("outside simulators and their facts work only with destination calls")


def with_recent(state: State, recent: Any) -> State:
    """The same state with another fact `recent`."""
    alone = state.as_batch(state.rider).snapshot(0)
    alone.world.groups["recent"] = _recent(recent)
    return State.alone(alone)


def facts_of(state: State) -> dict[str, Any]:
    """The facts of one of our own states, in full."""
    check_facts_apply(state.building)
    world, lowest = state.as_batch(state.rider).world, state.building.lowest_floor
    names = {phase: name for name, (phase, _) in _DOORS.items()} | {Phase.LEAVING: "open"}
    cars = []
    for car, record in zip(state.cars, world.cars[0], strict=True):
        phase = Phase(record["phase"])
        riders = [r._asdict() | {"aboard": i < car.load} for i, r in enumerate(car.riders)]
        facts = {"position_m": car.position_m, "direction": car.direction, "floor": car.floor}
        facts |= {"doors": names.get(phase, "closed"), "riders": riders}  # type: ignore[dict-item]
        if phase == Phase.MOVING:
            facts["next_floor"] = int(record["target"]) + lowest
        if phase >= Phase.MOVING:
            facts |= {"until_s": float(record["event_s"]), "opened_s": float(record["opened_s"])}
        if record["turn_s"]:
            facts["last_direction"] = int(record["last_way"])
        cars.append(facts)
    rider = {"origin": state.rider.origin, "destination": state.rider.destination}
    recent = world.groups["recent"][0].tolist()
    return {"time_s": state.time_s, "rider": rider, "cars": cars, "recent": recent}


class _Car:
    """Reads one car's facts into its record."""

    def __init__(self, installation: Installation, record: Any, facts: Facts, now_s: float) -> None:
        optional = ("floor", "next_floor", "until_s", "opened_s", "last_direction")
        _check_keys(facts, ("position_m", "direction", "doors", "riders"), optional)
        self._installation, self._record, self._now_s = installation, record, now_s
        self._facts = {key: value for key, value in facts.items() if value is not None}
        self._flights = installation.flights[record["kind"][0]]
        self._served = np.flatnonzero(self._flights["brake_s"][0] > -np.inf).tolist()

    def read(self) -> list[_Trip]:
        facts, levels_m, record = self._facts, self._installation.levels_m, self._record
        check_number("position_m", facts["position_m"], -_LEVEL_M, levels_m[-1] + _LEVEL_M)
        check_whole("direction", facts["direction"], -1, 1)
        if facts["doors"] not in ("closed", *_DOORS):
            raise InputError(f"doors must be closed, {', '.join(_DOORS)}, not {facts['doors']!r}")
        if "until_s" in facts:
            check_number("until_s", facts["until_s"], 0, self._now_s + _LONGEST_STEP_S)
        if "opened_s" in facts:
            check_number("opened_s", facts["opened_s"], 0, self._now_s)
        check_whole("last_direction", facts.get("last_direction", 0), -1, 1)
        record["last_way"], trips = facts.get("last_direction", 0), self._trips()
        self._aboard = [trip.destination for trip in trips if trip.aboard]
        self._waiting = [trip for trip in trips if not trip.aboard]
        if len(self._aboard) > record["capacity"][0]:
            raise InputError(f"{len(self._aboard)} riders are aboard, more than it holds")
        record["load"], record["assigned"], record["owed"] = len(self._aboard), len(trips), np.nan
        at = min(self._served, key=lambda floor: abs(levels_m[floor] - facts["position_m"]))
        if "next_floor" not in facts and abs(levels_m[at] - facts["position_m"]) <= _LEVEL_M:
            self._stand(at)
        else:
            self._move()
        return trips

    def _trips(self) -> list[_Trip]:
        _check_list("riders", self._facts["riders"], 0, MAX_RIDERS_PER_CAR)
        trips = []
        for rider in self._facts["riders"]:
            _check_keys(rider, ("origin", "destination", "arrival_s", "aboard"), ())
            check_number("arrival_s", rider["arrival_s"], 0, self._now_s)
            if rider["aboard"] not in (True, False):
                raise InputError(f"aboard must be true or false, not {rider['aboard']!r}")
            trip = _trip(self._installation.building, rider, rider["arrival_s"], rider["aboard"])
            if trip.origin not in self._served or trip.destination not in self._served:
                raise InputError("it has a rider whose floors it does not serve")
            trips.append(trip)
        return sorted(trips, key=lambda trip: trip.arrival_s)

    def _stand(self, floor: int) -> None:
        facts, record, now_s = self._facts, self._record, self._now_s
        way = self._way_from(floor)
        record["floor"], record["direction"], record["event_s"] = floor, way, now_s
        if facts["doors"] == "closed":
            return
        if facts["doors"] == "closing" and floor in self._aboard:
            raise InputError("its doors close on a rider who is to leave here")
        phase, lasts = _DOORS[facts["doors"]]
        until_s = max(now_s, facts.get("until_s", now_s + record[lasts][0] / 2))
        opened_s = (until_s if phase == Phase.OPENING else now_s) - record["door_open_s"][0]
        enters = self._calls(floor, way) and len(self._aboard) < record["capacity"][0]
        if phase == Phase.DWELLING and (enters or floor in self._aboard):
            phase, until_s = Phase.ENTERING, now_s
        record["phase"], record["event_s"] = phase, until_s
        record["opened_s"] = facts.get("opened_s", opened_s)

    def _way_from(self, floor: int) -> int:
        """Its direction if that leads to any work, and otherwise the one that does."""
        way: int = self._facts["direction"]
        sides = {1 if to > floor else -1 for to in self._aboard if to != floor}
        if len(sides) > 1 or -way in sides:
            raise InputError("it would have to reverse with riders aboard")
        if sides or not self._waiting:
            return sides.pop() if sides else 0
        leads = [
            t.way if t.origin == floor else 1 if t.origin > floor else -1 for t in self._waiting
        ]
        return way if way in leads else leads[0]

    def _move(self) -> None:
        facts, record, levels_m = self._facts, self._record, self._installation.levels_m
        way, position_m = facts["direction"], facts["position_m"]
        if facts["doors"] != "closed" or way == 0:
            raise InputError(
                "away from the floors that it serves, it needs closed doors and a direction"
            )
        floors = self._served[::way]
        ahead = [floor for floor in floors if way * (levels_m[floor] - position_m) > 0]
        behind = [floor for floor in floors if floor not in ahead]
        start = self._floor("floor") if "floor" in facts else behind[-1] if behind else NONE
        target = self._floor("next_floor") if "next_floor" in facts else self._next_stop(ahead)
        flown_m, rise_m = (
            way * (position_m - levels_m[start]),
            way * (levels_m[target] - levels_m[start]),
        )
        if NONE in (start, target) or rise_m <= 0 or not -_LEVEL_M <= flown_m <= rise_m + _LEVEL_M:
            raise InputError("it is not on its way from one served floor to another")
        if any(way * (to - target) < 0 for to in self._aboard):
            raise InputError("it would have to reverse with riders aboard")
        flight_s = self._flights["flight_s"][start, target]
        if "until_s" in facts:
            until_s = max(self._now_s, facts["until_s"])
        else:
            times_s, path_m = np.linspace(0, flight_s, 100), np.empty(100)
            motion.fill_path(path_m, np.full(100, rise_m), times_s, record)
            until_s = self._now_s + flight_s - np.interp(flown_m, path_m, times_s)
        record["phase"], record["direction"], record["last_way"] = Phase.MOVING, way, way
        record["floor"], record["target"] = start, target
        record["moved_s"], record["event_s"] = until_s - flight_s, until_s

    def _next_stop(self, ahead: list[int]) -> int:
        way, has_room = self._facts["direction"], len(self._aboard) < self._record["capacity"][0]
        stops = [f for f in ahead if f in self._aboard or (has_room and self._calls(f, way))]
        turns = [floor for floor in ahead if self._calls(floor, -way)]
        homes = [floor for floor in ahead if floor == self._record["home"][0] and not self._waiting]
        return [*stops, *turns[::-1], *homes, *ahead, NONE][0]

    def _calls(self, floor: int, way: int) -> bool:
        return any(trip.origin == floor and trip.way == way for trip in self._waiting)

    def _floor(self, key: str) -> int:
        floor = self._installation.building.index(self._facts[key], key)
        if floor not in self._served:
            raise InputError(f"it does not serve its {key}")
        return floor


def _trip(building: Building, rider: Facts, arrival_s: float, aboard: bool) -> _Trip:
    origin, destination = (building.index(rider[key], key) for key in ("origin", "destination"))
    if origin == destination:
        raise InputError("a rider's origin and destination are the same")
    return _Trip(arrival_s, origin, destination, aboard)


def _form_lines(world: Any, trips: list[list[_Trip]]) -> None:
    first, last, behind = world.lines["first"][0], world.lines["last"][0], world.riders["behind"][0]
    # The wait of those aboard is past, so when it ended changes no marginal cost.
    behind[:], world.riders["pickup_s"] = NONE, world.riders["arrival_s"]
    for index, (car, trip) in enumerate((c, t) for c, own in enumerate(trips) for t in own):
        line = (car, trip.destination, ABOARD) if trip.aboard else (car, trip.origin, trip.way)
        if first[line] == NONE:
            first[line] = index
        else:
            behind[last[line]] = index
        last[line] = index


def _recent(rows: Any) -> Any:
    if rows is None:
        return 0
    _check_list("recent", rows, len(RECENT_S), len(RECENT_S))
    for row in rows:
        _check_list("each row of recent", row, TRIP_KINDS, TRIP_KINDS)
        for count in row:
            check_number("each count in recent", count, 0, 1e6)
    return rows


def _check_keys(facts: object, required: Sequence[str], optional: Sequence[str]) -> None:
    if not isinstance(facts, dict):
        raise InputError(f"expected a map with {', '.join(required)}")
    for key in facts:
        if key not in required and key not in optional:
            raise InputError(f"unknown fact {key!r}; {suggest(str(key), [*required, *optional])}")
    for key in required:
        if facts.get(key) is None:
            raise InputError(f"the fact {key!r} is missing")


def _check_list(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, list | tuple) and least <= len(value) <= most):
        raise InputError(f"{name} must be a list of {'up to ' * (least < most)}{most}")
