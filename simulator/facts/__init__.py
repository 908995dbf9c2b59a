"""A `State` from plain facts, for a simulator or a test rig that is not ours.

docs/reference/protocol.md lists the facts. The kernel checks no bounds, so nothing reaches it from
here that its own rules could not have produced.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simulator.batch import Batch
from simulator.building import MAX_DURATION_S, Building, Cars, Floor
from simulator.evolver import state_of
from simulator.facts.cars import DOORS, CarFacts, Facts, Trip, check_facts, check_list, read_trip
from simulator.kernel import rebuilding
from simulator.kernel.decision import Control
from simulator.kernel.records import EXPECTED, NOBODY, NONE, RECENT_S, TRIP_KINDS, Phase, Worlds
from simulator.scenario import Scenario
from simulator.state import State
from simulator.tables.halls import kinds_of_trips
from simulator.tables.installation import Installation, install
from simulator.traffic import LISTED
from simulator.worlds.arrays import empty_worlds, reset
from utils.errors import InputError, check_number, located


class RecentTraffic:
    """Keeps the fact `recent`, from which a policy tells what traffic it is in."""

    def __init__(self, building: Building) -> None:
        lobbies = building.lobby_index, *building.sky_lobby_indices
        self._building = building
        self._kinds = kinds_of_trips(np.isin(np.arange(building.floors), lobbies))
        self.counts, self.time_s = np.zeros((len(RECENT_S), TRIP_KINDS)), -math.inf

    def add(self, time_s: float, origin: Floor, destination: Floor) -> list[list[float]]:
        """Count an arrival, and return the fact for its decision."""
        if time_s < self.time_s:
            raise InputError("time runs backwards: each episode needs a RecentTraffic of its own")
        ends = [self._building.index(origin), self._building.index(destination)]
        counts = self.counts * np.exp((self.time_s - time_s) / np.array(RECENT_S))[:, None]
        counts[:, self._kinds[*ends]] += 1
        self.counts, self.time_s = counts, time_s
        return list(counts.tolist())


class FactReader:
    """Makes the states of one building from its facts, rider after rider, and keeps the count of
    recent traffic for facts that lack it. A `copy.copy` counts on by itself."""

    def __init__(self, scenario: Scenario) -> None:
        check_facts_apply(scenario.building, scenario.cars)
        self._scenario, self._traffic = scenario, RecentTraffic(scenario.building)

    @property
    def recent(self) -> list[list[float]]:
        """That fact for the latest state."""
        return list(self._traffic.counts.tolist())

    def state(self, facts: Facts) -> State:
        """Call it once for each rider. Facts that are refused are not counted."""
        alone, traffic = _batch_from_facts(self._scenario, facts), copy.copy(self._traffic)
        time_s, rider, recent = float(facts["time_s"]), facts["rider"], facts.get("recent")
        if recent is None:
            if not -math.inf < traffic.time_s <= time_s:
                traffic = self._first_count(_with_recent(alone, None))
            recent = traffic.add(time_s, rider["origin"], rider["destination"])
        state = _with_recent(alone, recent)
        traffic.counts, traffic.time_s = np.array(recent, float), time_s
        self._traffic = traffic
        return state

    def end_episode(self) -> None:
        self._traffic = RecentTraffic(self._scenario.building)

    def _first_count(self, state: State) -> RecentTraffic:
        """In an episode that began earlier, the riders under way are all that is known of it."""
        riders = [rider for car in state.cars for rider in car.riders]
        if riders and state.time_s < self._traffic.time_s:
            raise InputError(
                "time runs backwards with riders under way, so `recent` cannot be counted: keep "
                "the facts of different episodes and buildings apart"
            )
        traffic = RecentTraffic(self._scenario.building)
        for rider in sorted(riders, key=lambda rider: rider.arrival_s):
            traffic.add(rider.arrival_s, rider.origin, rider.destination)
        return traffic


def state_from_facts(scenario: Scenario, facts: Facts) -> State:
    """The scenario describes the building. Facts that cannot be true raise `InputError`.

    Without `recent`, the state serves the rules but refuses to give an agent's inputs.
    `FactReader` keeps that count.
    """
    return _with_recent(_batch_from_facts(scenario, facts), facts.get("recent"))


def _batch_from_facts(scenario: Scenario, facts: Facts) -> Batch:
    installation, building = install(scenario), scenario.building
    check_facts_apply(building, scenario.cars)
    check_facts(facts, ("time_s", "rider", "cars"), ("recent",))
    now_s, cars = facts["time_s"], facts["cars"]
    check_number("time_s", now_s, 0, MAX_DURATION_S)
    check_list("cars", cars, scenario.num_cars, scenario.num_cars)
    with located("rider"):
        check_facts(facts["rider"], ("origin", "destination"), ("arrival_s", "kind"))
        if facts["rider"].get("arrival_s") not in (None, now_s):
            raise InputError("arrival_s differs from time_s, though facts are of the rider's call")
        newcomer = read_trip(installation, facts["rider"], now_s, False)
        if newcomer.kind == EXPECTED:
            raise InputError("the fact 'kind' is missing, and a panel tells it")
        if not scenario.routes.tables[newcomer.kind, newcomer.origin, newcomer.destination]:
            raise InputError("no car serves both floors" + " for that kind" * bool(scenario.riders))

    read = []
    for index, car in enumerate(cars):
        with located(f"car {index}"):
            read.append(CarFacts(installation, index, car, now_s))
    worlds = _world_with(installation, [car.trips for car in read], now_s)
    for index, each in enumerate(read):
        with located(f"car {index}"):
            each.place(worlds)
    alone = Batch.around(installation, worlds)
    alone.expect(0, np.array([(*newcomer[:3], newcomer.kind)], LISTED))
    if not alone.eligible.any():
        raise InputError("rider: every car that serves both floors is out of service")
    return alone


def _world_with(installation: Installation, trips: list[list[Trip]], now_s: float) -> Worlds:
    """Each car's riders are in its lines."""
    under_way = [trip for own in trips for trip in own]
    worlds = empty_worlds(installation, 1, len(under_way))
    reset(worlds, installation, 0, Control.ASSIGN)
    rebuilding.skip_to(worlds, float(now_s))
    worlds.status["rides"], worlds.status["unbilled"] = len(under_way), 0
    rides = worlds.rides[0, : len(under_way)]
    rides[["arrival_s", "origin", "destination"]] = [trip[:3] for trip in under_way]
    rides["rider"], rides["before"] = np.arange(len(rides)), NONE
    rides["source"], rides["goal"] = rides["origin"], rides["destination"]
    rides["kind"] = [trip.kind for trip in under_way]
    if any(trip.kind < 0 for trip in under_way):
        worlds.status["plans_hold"] = worlds.status["is_plain"] = False
    rides["car"] = np.arange(len(trips)).repeat([len(own) for own in trips])
    # The wait of those aboard is past, so when it ended changes no marginal cost.
    rides["pickup_s"], rides["exit_s"] = rides["arrival_s"], np.nan
    rides["board_s"] = [trip.arrival_s if trip.aboard else np.nan for trip in under_way]
    rebuilding.form_lines(worlds)
    return worlds


def check_facts_apply(building: Building, kinds: Sequence[Cars]) -> None:
    if any(cars.decks > 1 for cars in kinds):
        raise InputError("facts describe only cars of one deck, and this has double decks")
    if building.has_buttons:
        raise InputError("facts work only with destination calls, and this has buttons")


def _with_recent(alone: Batch, recent: Any) -> State:
    alone.worlds.status["seen"] = _recent(recent)
    return state_of(alone, 0)


def facts_of(state: State) -> dict[str, Any]:
    """The facts of one of our own states, in full."""
    check_facts_apply(state.building, state.as_batch().installation.kinds)
    if state.rider is None:
        raise InputError("facts describe a rider's call, and this state is of parking a car")
    worlds, lowest = state.as_batch(state.rider).snapshot(0).worlds, state.building.lowest_floor
    names = {phase: name for name, (phase, _) in DOORS.items()}
    names |= {Phase.LEAVING: "open", Phase.HOLDING: "open", Phase.CUT_SHORT: "closing"}
    cars = []
    for index, (car, record) in enumerate(zip(state.cars, worlds.cars[0], strict=True)):
        phase = Phase(record["phase"])
        riders = _riders_of(worlds, state, index)
        facts = {"position_m": car.position_m, "direction": car.direction, "floor": car.floor}
        facts |= {"doors": names.get(phase, "closed"), "riders": riders}  # type: ignore[dict-item]
        if phase == Phase.MOVING:
            facts["next_floor"] = int(record["target"]) + lowest
        if phase >= Phase.MOVING or record["level_s"] > state.time_s:
            until_s = record["level_s" if phase <= Phase.MOVING else "event_s"]
            if phase == Phase.CUT_SHORT:  # when they would have been closed
                share = record["reopen_s"] / (record["door_open_s"] or 1)
                until_s += (1 - share) * record["door_close_s"]
            facts |= {"until_s": float(until_s), "opened_s": float(record["opened_s"])}
        if record["reopened"]:
            facts["reopened"] = int(record["reopened"])
        if record["turn_s"]:
            facts["last_direction"] = int(record["last_way"])
        cars.append(facts)
    rider = {"origin": state.rider.origin, "destination": state.rider.destination}
    rider |= _kind_of(state, int(worlds.status["kind"][0]))
    recent = worlds.status["seen"][0]
    known = {} if np.isnan(recent).any() else {"recent": recent.tolist()}
    return {"time_s": state.time_s, "rider": rider, "cars": cars, **known}


def _riders_of(worlds: Worlds, state: State, car: int) -> list[dict[str, Any]]:
    """A snapshot's rides are in order of their cars, with that of the decision last."""
    rides, lowest = worlds.rides[0, : worlds.status["rides"][0] - 1], state.building.lowest_floor
    return [
        {
            "origin": int(ride["origin"]) + lowest,
            "destination": int(ride["destination"]) + lowest,
            "arrival_s": float(ride["arrival_s"]),
            "aboard": not np.isnan(ride["board_s"]),
            **_kind_of(state, int(ride["kind"])),
        }
        for ride in rides[rides["car"] == car]
    ]


def _kind_of(state: State, kind: int) -> dict[str, Any]:
    kinds = state.as_batch().installation.riders
    if kind == NOBODY:
        return {"is_false": True}
    return {"kind": kinds[kind].name} if len(kinds) > 1 and kind != EXPECTED else {}


def _recent(rows: Any) -> Any:
    if rows is None:
        return np.nan
    check_list("recent", rows, len(RECENT_S), len(RECENT_S))
    for row in rows:
        check_list("each row of recent", row, TRIP_KINDS, TRIP_KINDS)
        for count in row:
            check_number("each count in recent", count, 0, 1e6)
    return rows
