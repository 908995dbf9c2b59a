"""A SimPy model of the rules in docs/reference/towers.md, to check the kernel against.

Like the models that it builds on, it shares no code with the kernel and was written without
reading it. Keep it so: where the two disagree, settle it from the rules. It has no plans or costs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, permutations
from typing import NamedTuple

from simpy.events import URGENT

from tests.simulator.reference_buttons import Button, ButtonCar, Call, Choose, Group
from tests.simulator.reference_homes import NOISE, Shares
from tests.simulator.reference_model import Clock, Homes, Person, Phase, Process
from tests.simulator.reference_routes import DeckedLift, Route, Tower


@dataclass
class Ride(Person):
    rider: int = -1  # in order of coming
    number: int = -1  # in order of calling


@dataclass
class Journey:
    arrival_s: float
    route: Route
    rides: list[Ride] = field(default_factory=list)


class Outcome(NamedTuple):
    rides: list[Ride]  # in order of calling
    journeys: list[Journey]  # in order of coming, with those who took the stairs
    seen: Counter[str]  # how often some things of interest happened


# From a rider at a panel and the eligible cars to the one that is to take them.
Assign = Callable[[Ride, tuple[int, ...]], int]


@dataclass(eq=False)
class Errand:
    """A ride or a call as its car sees it, with each pair as one floor."""

    subject: Ride | Call
    deck: int
    origin: int
    direction: int
    destination: int | None


class TowerCar(ButtonCar):
    """Its `waiting` and `aboard` hold errands, and its floor is that of its lower deck."""

    group: TowerGroup

    def __init__(
        self, lift: DeckedLift, levels_m: Sequence[float], number: int, group: TowerGroup
    ) -> None:
        self.shaft = lift
        stops = replace(
            lift,
            serves=lift.serves[:: lift.decks],
            start=lift.stop_for(lift.start),
            home=None if lift.home is None else lift.stop_for(lift.home),
            capacity=lift.capacity * lift.decks,
        )
        super().__init__(stops, levels_m, number, group)
        self.is_metered = False
        self.decks = range(lift.decks)
        self.busy_until_s = [0.0] * lift.decks

    @property
    def floors(self) -> range:
        return range(self.floor, self.floor + len(self.decks))

    def assign(self, subject: Ride | Call, now: float) -> None:
        super().assign(self._errand(subject), now)

    def release(self, call: Call, now: float) -> None:
        super().release(next(each for each in self.waiting if each.subject is call), now)

    def move_home(self, floor: int, now: float) -> None:
        super().move_home(self.shaft.stop_for(floor), now)

    def answers(self, button: Button) -> bool:
        return button.floor in self.floors and super().answers(button._replace(floor=self.floor))

    def take_rider(self, now: float) -> bool:
        """End the dwell if someone behind a button can enter either deck."""
        return any(self._first_in_queue(deck) and self._take_next(deck, now) for deck in self.decks)

    def _errand(self, subject: Ride | Call) -> Errand:
        shaft, origin = self.shaft, subject.origin
        end = shaft.stop_for(subject.destination) if isinstance(subject, Ride) else None
        return Errand(
            subject, shaft.deck_at(origin), shaft.stop_for(origin), subject.direction, end
        )

    def _has_room(self, deck: int) -> bool:
        return sum(each.deck == deck for each in self.aboard) < self.shaft.capacity

    def _going_its_way(self) -> list[Errand]:
        here = self.floor, self.direction
        return [each for each in self.waiting if (each.origin, each.direction) == here]

    def _first_from_panel(self, deck: int) -> Errand | None:
        here = (e for e in self._going_its_way() if e.deck == deck and isinstance(e.subject, Ride))
        return next(here, None) if self._has_room(deck) else None

    def _first_in_queue(self, deck: int) -> tuple[Ride, Button] | None:
        here = (each for each in self.group.queues[self.floor + deck] if self.answers(each[1]))
        return next(here, None) if self._has_room(deck) else None

    def _arrive(self, now: float) -> None:
        super()._arrive(now)
        if any(not self._has_room(each.deck) for each in self._going_its_way()):
            self.group.seen["a stop for a full deck"] += not self.is_full()

    def _cut_dwell_short(self, now: float) -> None:
        for deck in self.decks:
            first = self._first_from_panel(deck)
            if first and self._holds_for(first.subject, self.due_s):
                self.busy_until_s[deck] = max(now, first.subject.arrival_s + self.group.walk_s)
                self.phase, self.due_s = Phase.TRANSFERRING, self.busy_until_s[deck]
                return

    def _holds_for(self, ride: Ride, closing_s: float) -> bool:
        return ride.arrival_s <= self.opened_s or ride.arrival_s + self.group.walk_s <= closing_s

    def _transfer(self, now: float) -> None:
        busy = [deck for deck in self.decks if self.busy_until_s[deck] > now]
        if any(self._take_next(deck, now) for deck in self.decks if deck not in busy):
            return
        self.group.seen["both decks busy"] += len(busy) == 2
        if busy:
            self.due_s = min(self.busy_until_s[deck] for deck in busy)
        else:
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s

    def _take_next(self, deck: int, now: float) -> bool:
        """Make a free deck busy with its next rider, if it has one."""
        done_s = now + self.lift.transfer_s
        leaving = (e for e in self.aboard if (e.deck, e.destination) == (deck, self.floor))
        if errand := next(leaving, None):
            self.aboard.remove(errand)
            errand.subject.dropoff_s, errand.subject.exit_s = self.opened_s, done_s
            self.group.go_on(errand.subject)
        elif queuing := self._first_in_queue(deck):
            ride = queuing[0]
            self.group.queues[ride.origin].remove(queuing)
            self._enter(ride, max(self.back_s, ride.arrival_s), done_s)
        elif errand := self._first_from_panel(deck):
            reached_s = errand.subject.arrival_s + self.group.walk_s
            if reached_s <= now:
                self.waiting.remove(errand)
                self._enter(errand.subject, reached_s, done_s)
            elif self._holds_for(errand.subject, now + self.lift.dwell_s):
                done_s = reached_s
            else:
                return False
        else:
            return False
        self.busy_until_s[deck] = done_s
        self.phase, self.due_s = Phase.TRANSFERRING, now  # the other deck's turn is a new event
        return True

    def _enter(self, ride: Ride, ready_s: float, done_s: float) -> None:
        self.aboard.append(self._errand(ride))
        ride.car, ride.pickup_s, ride.board_s = self.number, max(self.opened_s, ready_s), done_s


class TowerGroup(Group):
    """Halls with panels or with buttons, and the riders on their journeys through them."""

    cars: Sequence[TowerCar]
    car_class = TowerCar

    def __init__(
        self,
        env: Clock,
        tower: Tower,
        journeys: Sequence[Journey],
        panels: Collection[int],
        walk_s: float,
        assign: Assign,
        choose: Choose,
        reassign: bool,
    ) -> None:
        floors = len(tower.levels_m)
        super().__init__(
            env, tower.levels_m, tower.lifts, choose, reassign, 0, [1] * floors, 0, None
        )
        self.tower, self.journeys = tower, journeys
        self.panels, self.walk_s, self.assign = panels, walk_s, assign
        self.buttons = {
            (a, b): Button(a, 1 if b > a else -1, tower.cars_for(a, b))
            for a, b in permutations(range(floors), 2)
        }
        self.rides: list[Ride] = []
        self.seen: Counter[str] = Counter()

    def call(self, rider: int, time_s: float, priority: float = URGENT) -> Process:
        """A rider calls for their next ride."""
        yield self.env.at(time_s, priority)
        journey = self.journeys[rider]
        trip = journey.route.rides[len(journey.rides)]
        ride = Ride(time_s, *trip, rider=rider, number=len(self.rides))
        journey.rides.append(ride)
        self.rides.append(ride)
        if ride.origin in self.panels:
            able = self.tower.cars_for(*trip)
            number = self.assign(ride, tuple(n for n in able if self.cars[n].is_in_service))
            self._hand_to(self.cars[number], ride)
        else:
            self._queue(ride)
        self._wake_cars()

    def go_on(self, ride: Ride) -> None:
        """Follow up a ride whose rider has started to leave the car."""
        journey = self.journeys[ride.rider]
        if len(journey.rides) < len(journey.route.rides):
            # After those who begin a journey and before the cars, in the order of the last calls.
            priority = URGENT + 1 - 1 / (2 + ride.number)
            self.env.process(self.call(ride.rider, ride.exit_s + self.tower.change_s, priority))

    def _hand_to(self, car: TowerCar, ride: Ride) -> None:
        car.assign(ride, self.now)
        # If it stands open and had no direction, it now has one, and answers.
        self._answer(car)
        if car.phase is Phase.DWELLING:
            car.take_rider(self.now)

    def _have_all_entered(self, people: Sequence[Person]) -> bool:
        """Whether no one has a call to make or queues behind a button."""
        have_called = all(len(each.rides) == len(each.route.rides) for each in self.journeys)
        return have_called and not any(self.queues.values())

    def _step(self, car: TowerCar) -> None:
        arrives = car.phase is Phase.MOVING
        new = self._advance(car)
        if car.phase is Phase.CLOSING:
            new += [call for floor in car.floors[1:] for call in self._light(floor)]
        departs = car.phase is Phase.MOVING
        if new or departs or arrives:
            passed = car.waiting if departs and car.is_full() else ()
            self._round(new, [errand.subject for errand in passed])

    def _settle_floors(self) -> list[Call]:
        for call in self.calls.values():
            if call.car is not None and not self.cars[call.car].is_in_service:
                self.cars[call.car].release(call, self.now)
                call.car = None
        new = []
        for floor in range(len(self.tower.levels_m)):
            here = [car for car in self.cars if floor in car.floors]
            for car in here:
                self._answer(car)
            for car in here:
                if car.phase is Phase.DWELLING:
                    car.take_rider(self.now)
            new += self._light(floor)
        return new

    def _put_out(self, button: Button, car: TowerCar) -> None:
        call = self.calls.pop(button)
        if call.car is not None:
            self.cars[call.car].release(call, self.now)

    def _is_settled(self, call: Call) -> bool:
        if call.car is None:
            return False
        stop = self.cars[call.car].shaft.stop_for(call.origin)
        return super()._is_settled(replace(call, button=call.button._replace(floor=stop)))


def spread(tower: Tower, shares: Shares) -> list[int]:
    """Each car's home under these trips, each of which counts for all the rides of its route."""
    floors, lifts = range(len(shares)), tower.lifts
    makes = [
        frozenset(ride for ride in permutations(floors, 2) if number in tower.cars_for(*ride))
        for number in range(len(lifts))
    ]
    weights = {rides: [0.0] * len(floors) for rides in makes}  # per team and floor
    for a, b in permutations(floors, 2):
        for ride in tower.route(a, b).rides if shares[a][b] else ():
            able = tower.cars_for(*ride)
            for number in able:
                weights[makes[number]][ride[0]] += shares[a][b] / len(able)
    homes = []
    for number, lift in enumerate(lifts):
        team = [n for n, other in enumerate(makes) if other == makes[number]]
        sums = list(accumulate(weights[makes[number]]))
        level = (team.index(number) + 0.5) / len(team) * sums[-1] * (1 - NOISE)
        homes.append(next(f for f in floors if sums[f] >= level) if level else lift.start)
    return homes


def simulate(
    tower: Tower,
    arrivals: Sequence[tuple[float, int, int]],
    assign: Assign,
    choose: Choose,
    *,
    panels: Collection[int],
    walk_s: float = 0.0,
    reassign: bool = True,
    homes: Homes = (),
) -> Outcome:
    """Deliver `arrivals`, a time-sorted list of (arrival_s, origin, destination).

    The floors in `panels` ask `assign`, and the others have buttons and ask `choose`.
    """
    env = Clock()
    journeys = [Journey(arrival_s, tower.route(*trip)) for arrival_s, *trip in arrivals]
    group = TowerGroup(env, tower, journeys, panels, walk_s, assign, choose, reassign)
    env.process(group.move_homes(homes, ()))
    env.process(group.follow_outages(()))
    for rider, journey in enumerate(journeys):
        if journey.route.rides:
            walked_s = tower.change_s if journey.route.walks_first else 0.0
            env.process(group.call(rider, journey.arrival_s + walked_s))
    env.run()
    assert not any(math.isnan(ride.exit_s) for ride in group.rides)
    return Outcome(group.rides, journeys, group.seen)
