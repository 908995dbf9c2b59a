"""One car's facts, checked and written into a world of one.

Where the facts leave something to a rule of the building, the kernel is asked.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from simulator.kernel import rebuilding
from simulator.kernel.records import EXPECTED, NOBODY, NONE, Phase, Worlds
from simulator.kernel.rules import motion
from simulator.tables.installation import Installation
from utils.errors import InputError, check_number, check_whole, suggest

MAX_RIDERS_PER_CAR = 2000
_LEVEL_M = 0.01  # a car this close to a floor stands at it
_LONGEST_STEP_S = 1e5
# Per state of the doors: the phase, and the setting that says how long it lasts.
DOORS = {
    "opening": (Phase.OPENING, "door_open_s"),
    "open": (Phase.ENTERING, "transfer_s"),
    "dwelling": (Phase.DWELLING, "dwell_s"),
    "closing": (Phase.CLOSING, "door_close_s"),
}

Facts = Mapping[str, Any]


class Trip(NamedTuple):
    arrival_s: float
    origin: int
    destination: int
    aboard: bool
    kind: int  # NOBODY for a call that has turned out to be false

    @property
    def way(self) -> int:
        return 1 if self.destination > self.origin else -1


class CarFacts:
    """First its `trips` are read. When those riders are in the world, the car can be placed."""

    def __init__(self, installation: Installation, index: int, facts: Facts, now_s: float) -> None:
        optional = (
            "floor",
            "next_floor",
            "until_s",
            "opened_s",
            "last_direction",
            "load",
            "reopened",
        )
        check_facts(facts, ("position_m", "direction", "doors", "riders"), optional)
        self._installation, self._index, self._now_s = installation, index, now_s
        record = installation.cars[index]
        self._facts = {key: value for key, value in facts.items() if value is not None}
        self._flights = installation.flights[record["kind"]]
        self._served = np.flatnonzero(self._flights["brake_s"][0] > -np.inf).tolist()
        self._check()
        self._fits = installation.fits[record["kind"]]
        self.trips = self._weighed(self._trips(), int(record["capacity"]))
        self._aboard = [trip.destination for trip in self.trips if trip.aboard]
        self._waiting = [trip for trip in self.trips if not trip.aboard]
        if self._load(self.trips) > record["capacity"]:
            raise InputError(f"{len(self._aboard)} riders are aboard, more than it holds")

    def place(self, worlds: Worlds) -> None:
        facts, levels_m, record = (
            self._facts,
            self._installation.levels_m,
            worlds.cars[0, self._index],
        )
        record["last_way"], record["owed"] = facts.get("last_direction", 0), np.nan
        record["reopened"] = facts.get("reopened", 0)
        at = min(self._served, key=lambda floor: abs(levels_m[floor] - facts["position_m"]))
        if "next_floor" not in facts and abs(levels_m[at] - facts["position_m"]) <= _LEVEL_M:
            self._stand(worlds, at)
        else:
            self._move(worlds)

    def _check(self) -> None:
        facts, levels_m = self._facts, self._installation.levels_m
        check_number("position_m", facts["position_m"], -_LEVEL_M, levels_m[-1] + _LEVEL_M)
        check_whole("direction", facts["direction"], -1, 1)
        if facts["doors"] not in ("closed", *DOORS):
            raise InputError(f"doors must be closed, {', '.join(DOORS)}, not {facts['doors']!r}")
        if "until_s" in facts:
            check_number("until_s", facts["until_s"], 0, self._now_s + _LONGEST_STEP_S)
        if "opened_s" in facts:
            check_number("opened_s", facts["opened_s"], 0, self._now_s)
        check_whole("last_direction", facts.get("last_direction", 0), -1, 1)
        check_whole("reopened", facts.get("reopened", 0), 0, 1000)
        check_whole("load", facts.get("load", 0), 0, MAX_RIDERS_PER_CAR)

    def _trips(self) -> list[Trip]:
        check_list("riders", self._facts["riders"], 0, MAX_RIDERS_PER_CAR)
        trips = []
        for rider in self._facts["riders"]:
            check_facts(
                rider, ("origin", "destination", "arrival_s", "aboard"), ("kind", "is_false")
            )
            check_number("arrival_s", rider["arrival_s"], 0, self._now_s)
            if rider["aboard"] not in (True, False):
                raise InputError(f"aboard must be true or false, not {rider['aboard']!r}")
            if rider.get("is_false") not in (None, False, rider["aboard"]):
                raise InputError("is_false can be true only of a call that counts as aboard")
            trip = read_trip(self._installation, rider, rider["arrival_s"], rider["aboard"])
            if not self._fits["is_open"][trip.kind]:
                raise InputError("it has a rider of a kind to which it is not open")
            if trip.origin not in self._served or trip.destination not in self._served:
                raise InputError("it has a rider whose floors it does not serve")
            trips.append(trip)
        return sorted(trips, key=lambda trip: trip.arrival_s)

    def _load(self, trips: list[Trip]) -> int:
        return sum(int(self._fits["places"][trip.kind]) for trip in trips if trip.aboard)

    def _weighed(self, trips: list[Trip], capacity: int) -> list[Trip]:
        """Where the load and the calls disagree, the last of those aboard were false, or someone
        has followed them in."""
        if "load" not in self._facts:
            return trips
        excess = self._load(trips) - min(self._facts["load"], capacity)
        for index, trip in reversed(list(enumerate(trips))):
            if 0 < (places := self._load([trip])) <= excess:
                trips[index], excess = trip._replace(kind=NOBODY), excess - places
        aboard = [trip._replace(kind=EXPECTED) for trip in reversed(trips) if trip.aboard]
        return trips + list(islice(cycle(aboard), max(0, -excess)))

    def _stand(self, worlds: Worlds, floor: int) -> None:
        facts, record, now_s = self._facts, worlds.cars[0, self._index], self._now_s
        record["floor"], record["direction"] = floor, self._way_from(floor)
        if facts["doors"] == "closed":  # it may have arrived before the end of its flight
            latest_s = now_s + record["advance_opening_s"]
            record["event_s"] = np.clip(facts.get("until_s", now_s), now_s, latest_s)
            return
        if facts["doors"] == "closing" and floor in self._aboard:
            raise InputError("its doors close on a rider who is to leave here")
        phase, lasts = DOORS[facts["doors"]]
        until_s = max(now_s, facts.get("until_s", now_s + record[lasts] / 2))
        opened_s = (until_s if phase == Phase.OPENING else now_s) - record["door_open_s"]
        record["phase"], record["event_s"] = phase, until_s
        record["opened_s"] = facts.get("opened_s", opened_s)
        if phase == Phase.DWELLING and rebuilding.has_transfer_left(worlds, self._index):
            record["phase"], record["event_s"] = Phase.ENTERING, now_s
        if phase == Phase.CLOSING and record["reopenings"]:
            rebuilding.heed_latecomers(worlds, self._index, now_s)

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

    def _move(self, worlds: Worlds) -> None:
        facts, record, levels_m = (
            self._facts,
            worlds.cars[0, self._index],
            self._installation.levels_m,
        )
        way, position_m = facts["direction"], facts["position_m"]
        if facts["doors"] != "closed" or way == 0:
            raise InputError(
                "away from the floors that it serves, it needs closed doors and a direction"
            )
        record["phase"], record["direction"], record["last_way"] = Phase.MOVING, way, way
        floors = self._served[::way]
        ahead = [floor for floor in floors if way * (levels_m[floor] - position_m) > 0]
        behind = [floor for floor in floors if floor not in ahead]
        start = self._floor("floor") if "floor" in facts else behind[-1] if behind else NONE
        target = self._floor("next_floor") if "next_floor" in facts else self._target(worlds, ahead)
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
            until_s = float(facts["until_s"])
        else:
            times_s, path_m = np.linspace(0, flight_s - record["levelling_s"], 100), np.empty(100)
            motion.fill_path(path_m, np.full(100, rise_m), times_s, worlds.cars[0, self._index :])
            until_s = self._now_s + flight_s - np.interp(flown_m, path_m, times_s)
        record["floor"] = start
        rebuilding.end_flight_at(worlds, self._index, target, max(self._now_s, until_s))
        record["event_s"] = max(self._now_s, record["event_s"])

    def _target(self, worlds: Worlds, ahead: list[int]) -> int:
        """Its next stop, or else its home if it is on the way there, or else the next floor."""
        if not ahead:
            return NONE
        if (stop := rebuilding.first_stop(worlds, self._index, ahead[0])) != NONE:
            return stop
        home = int(worlds.cars["home"][0, self._index])
        return home if home in ahead and not self._waiting else ahead[0]

    def _floor(self, key: str) -> int:
        floor = self._installation.building.index(self._facts[key], key)
        if floor not in self._served:
            raise InputError(f"it does not serve its {key}")
        return floor


def read_trip(installation: Installation, rider: Facts, arrival_s: float, aboard: bool) -> Trip:
    building, names = installation.building, [kind.name for kind in installation.riders]
    origin, destination = (building.index(rider[key], key) for key in ("origin", "destination"))
    if origin == destination:
        raise InputError("a rider's origin and destination are the same")
    if (name := rider.get("kind")) is None:
        kind = EXPECTED if len(names) > 1 else 0
    elif name in names:
        kind = names.index(name)
    else:
        raise InputError(f"[[riders]] has no kind {name!r}; {suggest(str(name), names)}")
    return Trip(arrival_s, origin, destination, aboard, NOBODY if rider.get("is_false") else kind)


def check_facts(facts: object, required: Sequence[str], optional: Sequence[str]) -> None:
    if not isinstance(facts, dict):
        raise InputError(f"expected a map with {', '.join(required)}")
    for key in facts:
        if key not in required and key not in optional:
            raise InputError(f"unknown fact {key!r}; {suggest(str(key), [*required, *optional])}")
    for key in required:
        if facts.get(key) is None:
            raise InputError(f"the fact {key!r} is missing")


def check_list(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, list | tuple) and least <= len(value) <= most):
        length = f"up to {most}" if least < most else most
        raise InputError(f"{name} must be a list of {length}")
