"""The routes of docs/reference/towers.md, by trying every way, for the model of tall buildings.

It shares no code with the product's routes and was written without reading them. Keep it so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tests.simulator.reference_model import Lift, flight

Trip = tuple[int, int]


@dataclass(frozen=True)
class DeckedLift(Lift):
    decks: int = 1

    def deck_at(self, floor: int) -> int:
        """The deck that serves a floor, where 0 is the lower."""
        return self.serves.index(floor) % self.decks

    def stop_for(self, floor: int) -> int:
        """Where the lower deck stands while the car serves a floor."""
        return floor - self.deck_at(floor)

    def can_make(self, a: int, b: int) -> bool:
        return a != b and {a, b} <= set(self.serves) and self.deck_at(a) == self.deck_at(b)


class Route(NamedTuple):
    rides: tuple[Trip, ...]  # none for someone who takes the stairs all the way
    walks_first: bool = False
    walks_last: bool = False  # at a pair of hubs, or by the stairs


@dataclass(frozen=True)
class Tower:
    levels_m: Sequence[float]
    lifts: Sequence[DeckedLift]
    entrances: Sequence[int] = (0,)
    sky_lobbies: Sequence[int] = ()
    change_s: float = 0.0

    @cached_property
    def partners(self) -> dict[int, int]:
        """For each floor of a pair, the other one."""
        lowers = {floor for lift in self.lifts if lift.decks == 2 for floor in lift.serves[::2]}
        return {floor: floor + 1 for floor in lowers} | {floor + 1: floor for floor in lowers}

    @cached_property
    def hubs(self) -> set[int]:
        named = {*self.entrances, *self.sky_lobbies}
        return named | {self.partners.get(floor, floor) for floor in named}

    def cars_for(self, a: int, b: int) -> tuple[int, ...]:
        """The cars that take the riders of a ride. Between hubs, only the best bank does."""
        able = {number: lift for number, lift in enumerate(self.lifts) if lift.can_make(a, b)}
        if not (self.sky_lobbies and {a, b} <= self.hubs):
            return tuple(able)

        def rank(bank: str | None) -> tuple[float, int]:
            flight_s = min(self._flight_s(x, a, b) for x in able.values() if x.bank == bank)
            return flight_s, len({f for x in self.lifts if x.bank == bank for f in x.serves})

        ranks = {number: rank(lift.bank) for number, lift in able.items()}
        return tuple(number for number in able if ranks[number] == min(ranks.values()))

    def route(self, origin: int, destination: int) -> Route | None:
        """The best route, if there is any."""
        if self.partners.get(origin) == destination:
            rides = origin not in self.hubs and self.cars_for(origin, destination)
            return Route(((origin, destination),) if rides else ())
        for count in range(1, 2 + (len(self.hubs) if self.sky_lobbies else 0)):
            if ways := list(self._ways(origin, destination, count, {origin})):
                rides = min(ways, key=lambda way: self._rank(origin, destination, way))
                return Route(rides, rides[0][0] != origin, rides[-1][1] != destination)
        return None

    def _ways(
        self, floor: int, destination: int, count: int, seen: set[int]
    ) -> Iterator[tuple[Trip, ...]]:
        """Every way of `count` rides from a floor to the destination or to its partner."""
        starts = {floor, self.partners.get(floor, floor)} if floor in self.hubs else {floor}
        last = {destination, self.partners.get(destination, destination)}
        for start in starts:
            for end in last if count == 1 else self.hubs - seen:
                if not self.cars_for(start, end):
                    continue
                if count == 1:
                    yield ((start, end),)
                else:
                    for rest in self._ways(end, destination, count - 1, seen | starts | {end}):
                        yield (start, end), *rest

    def _flight_s(self, lift: Lift, a: int, b: int) -> float:
        return flight(lift, abs(self.levels_m[b] - self.levels_m[a]))[0] + lift.levelling_s

    def _ride_s(self, a: int, b: int) -> float:
        return min(self._flight_s(self.lifts[number], a, b) for number in self.cars_for(a, b))

    def _rank(self, origin: int, destination: int, rides: tuple[Trip, ...]) -> tuple:
        """Among ways with equally many rides, the least is the best."""
        walks = (rides[0][0] != origin) + (rides[-1][1] != destination)
        has_stairs = rides[-1][1] != destination and destination not in self.hubs
        time_s = sum(self._ride_s(*ride) for ride in rides)
        time_s += (len(rides) - 1 + walks) * self.change_s
        levels = walks + sum(before[1] != after[0] for before, after in pairwise(rides))
        # Rounded, so that the order of a sum cannot break a tie.
        return has_stairs, round(time_s, 9), levels, rides
