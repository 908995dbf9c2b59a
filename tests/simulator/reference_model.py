"""A SimPy model of the rules in docs/model.md, to check the kernel against.

It shares no code with the kernel and was written without reading it. Keep it so: where the two
disagree, settle it from the rules. Floors are indices from 0, and a direction is -1, 0 or 1.
"""

from __future__ import annotations

import copy
import heapq
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import simpy
from simpy.events import NORMAL, URGENT, EventPriority


@dataclass(frozen=True)
class Lift:
    capacity: int
    speed_m_s: float
    acceleration_m_s2: float
    jerk_m_s3: float
    start_delay_s: float
    door_open_s: float
    door_close_s: float
    dwell_s: float
    transfer_s: float
    serves: tuple[int, ...]  # sorted
    start: int
    home: int | None  # None stays where the work ended
    turn_s: float = 0.0


@dataclass
class Person:
    arrival_s: float
    origin: int
    destination: int
    car: int = -1
    pickup_s: float = math.nan
    board_s: float = math.nan
    dropoff_s: float = math.nan
    exit_s: float = math.nan

    @property
    def direction(self) -> int:
        return 1 if self.destination > self.origin else -1


def flight(lift: Lift, distance_m: float) -> tuple[float, float]:
    """The rest-to-rest flight time, and the last moment in it to take or drop the stop."""
    d, v, a, j = distance_m, lift.speed_m_s, lift.acceleration_m_s2, lift.jerk_m_s3
    if v < a**2 / j:
        a = math.sqrt(v * j)
    if d >= v**2 / a + v * a / j:
        return d / v + v / a + a / j, d / v
    if d >= 2 * a**3 / j**2:
        flight_s = a / j + math.sqrt(4 * d / a + (a / j) ** 2)
        return flight_s, flight_s / 2 - a / j
    flight_s = (32 * d / j) ** (1 / 3)
    return flight_s, flight_s / 4


class Phase(Enum):
    IDLE = auto()
    MOVING = auto()  # from the beginning of the start delay
    TRANSFERRING = auto()  # the doors open, or someone leaves or enters
    DWELLING = auto()
    CLOSING = auto()


class Car:
    """A car is in `phase` until `due_s`, when `step` moves it on.

    Its state is in fields, not in a generator's frame, because a plan needs a copy of it.
    """

    def __init__(self, lift: Lift, levels_m: Sequence[float]) -> None:
        self.lift = lift
        self.flight_s: dict[tuple[int, int], float] = {}
        self.brake_s: dict[tuple[int, int], float] = {}
        for a in lift.serves:
            for b in lift.serves:
                distance_m = abs(levels_m[b] - levels_m[a])
                self.flight_s[a, b], self.brake_s[a, b] = flight(lift, distance_m)
        self.phase = Phase.IDLE
        self.due_s = 0.0  # it may have to park at once
        self.floor = lift.start  # the last one that it stood at
        self.target = lift.start
        self.direction = 0
        self.flown = 0  # the direction of the latest flight
        self.moved_s = 0.0  # the end of the latest start delay
        self.opened_s = 0.0  # when the doors last started to open
        self.waiting: list[Person] = []  # in order of arrival
        self.aboard: list[Person] = []  # in order of entering

    def assign(self, person: Person, now: float) -> None:
        self.waiting.append(person)
        if self.direction == 0:
            if person.origin == self.floor:
                self.direction = person.direction
            else:
                self.direction = 1 if person.origin > self.floor else -1
        if self.phase is Phase.IDLE:
            self.due_s = now
        elif self.phase is Phase.DWELLING and self._next_to_enter():
            self.phase, self.due_s = Phase.TRANSFERRING, now
        elif self.phase is Phase.MOVING and self._can_stop_at(self.target, now):
            self._head_for(self._next_stop(now))

    def step(self) -> None:
        now = self.due_s
        match self.phase:
            case Phase.IDLE:
                self._open_or_leave(now)
            case Phase.MOVING:
                self.floor = self.target
                self.direction = self._direction_at_rest()
                self._open_or_leave(now)
            case Phase.TRANSFERRING:
                self._transfer(now)
            case Phase.DWELLING:
                self.phase, self.due_s = Phase.CLOSING, now + self.lift.door_close_s
            case Phase.CLOSING if self.aboard or self._has_call_ahead():
                self._leave(now)
            case Phase.CLOSING:
                self._open_or_leave(now)

    def plan_cost_s(self, newcomer: Person | None = None) -> float:
        """The riders' total time to destination, if no one comes but `newcomer`."""
        plan = copy.copy(self)
        plan.waiting = [Person(p.arrival_s, p.origin, p.destination) for p in self.waiting]
        plan.aboard = [Person(p.arrival_s, p.origin, p.destination) for p in self.aboard]
        if newcomer:
            now = newcomer.arrival_s
            plan.assign(Person(now, newcomer.origin, newcomer.destination), now)
        people = plan.aboard + plan.waiting
        while plan.aboard or plan.waiting:
            plan.step()
        return sum(p.dropoff_s - p.arrival_s for p in people)

    def _is_ahead(self, floor: int) -> bool:
        return (floor - self.floor) * self.direction > 0

    def _has_call_ahead(self) -> bool:
        return any(self._is_ahead(p.origin) for p in self.waiting)

    def _can_stop_at(self, floor: int, now: float) -> bool:
        return self._is_ahead(floor) and now <= self.moved_s + self.brake_s[self.floor, floor]

    def _next_to_leave(self) -> Person | None:
        return next((p for p in self.aboard if p.destination == self.floor), None)

    def _next_to_enter(self) -> Person | None:
        if len(self.aboard) == self.lift.capacity:
            return None
        here = (p for p in self.waiting if p.origin == self.floor)
        return next((p for p in here if p.direction == self.direction), None)

    def _next_stop(self, now: float) -> int:
        nearest, farthest = (min, max) if self.direction > 0 else (max, min)
        calls = [p for p in self.waiting if self._can_stop_at(p.origin, now)]
        stops = [p.destination for p in self.aboard]
        if len(self.aboard) < self.lift.capacity:
            stops += [p.origin for p in calls if p.direction == self.direction]
        if stops:
            return nearest(stops)
        if calls:
            return farthest(p.origin for p in calls)
        # Only a parking car that is called back has nothing ahead of it.
        return nearest(floor for floor in self.lift.serves if self._can_stop_at(floor, now))

    def _direction_at_rest(self) -> int:
        ways_here = {p.direction for p in self.waiting if p.origin == self.floor}
        if any(p.destination != self.floor for p in self.aboard) or self.direction in ways_here:
            return self.direction
        if ways_here and not self._next_to_leave():
            return -self.direction
        if self._has_call_ahead():
            return self.direction
        return -self.direction if self.waiting else 0

    def _open_or_leave(self, now: float) -> None:
        home = self.lift.home
        if self._next_to_leave() or self._next_to_enter():
            self.opened_s = now
            self.phase, self.due_s = Phase.TRANSFERRING, now + self.lift.door_open_s
        elif self.aboard or self.waiting:
            self._leave(now)
        elif home is not None and home != self.floor:
            self.direction = 1 if home > self.floor else -1
            self._start(now)
            self._head_for(home)
        else:
            self.phase, self.due_s = Phase.IDLE, math.inf

    def _start(self, now: float) -> None:
        self.moved_s = now + self.lift.start_delay_s
        if self.direction == -self.flown:
            self.moved_s += self.lift.turn_s
        self.flown = self.direction

    def _leave(self, now: float) -> None:
        self._start(now)
        self._head_for(self._next_stop(now))

    def _head_for(self, floor: int) -> None:
        self.target = floor
        self.phase, self.due_s = Phase.MOVING, self.moved_s + self.flight_s[self.floor, floor]

    def _transfer(self, now: float) -> None:
        # `remove` finds the first equal person, and the first of equals is the one chosen.
        if person := self._next_to_leave():
            self.aboard.remove(person)
            person.dropoff_s = self.opened_s
            person.exit_s = self.due_s = now + self.lift.transfer_s
        elif person := self._next_to_enter():
            self.waiting.remove(person)
            self.aboard.append(person)
            person.pickup_s = max(self.opened_s, person.arrival_s)
            person.board_s = self.due_s = now + self.lift.transfer_s
        else:
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s


Choose = Callable[[int, Person, Sequence[Car]], int]
Process = Generator[simpy.Event, None, None]


def eligible(person: Person, cars: Sequence[Car]) -> list[int]:
    return [
        number
        for number, car in enumerate(cars)
        if person.origin in car.lift.serves and person.destination in car.lift.serves
    ]


def round_robin(index: int, person: Person, cars: Sequence[Car]) -> int:
    numbers = eligible(person, cars)
    return numbers[index % len(numbers)]


def etd(index: int, person: Person, cars: Sequence[Car]) -> int:
    def marginal_cost_s(number: int) -> float:
        # Rounded, so that the order of a sum cannot break a tie.
        return round(cars[number].plan_cost_s(person) - cars[number].plan_cost_s(), 9)

    return min(eligible(person, cars), key=marginal_cost_s)


class Clock(simpy.Environment):
    def at(self, time_s: float, priority: EventPriority = NORMAL) -> simpy.Event:
        """An event at exactly `time_s`.

        A timeout would fire at `now + (time_s - now)`, which can be off by one bit and so reorder
        a tie. SimPy has no public way to schedule at an absolute time.
        """
        event = self.event()
        event._ok, event._value = True, None
        heapq.heappush(self._queue, (time_s, priority, next(self._eid), event))
        return event


def operate(env: Clock, car: Car) -> Process:
    while True:
        try:
            yield env.at(car.due_s) if car.due_s < math.inf else env.event()
        except simpy.Interrupt:
            continue
        car.step()


def dispatch(env: Clock, cars: Sequence[Car], people: Sequence[Person], choose: Choose) -> Process:
    processes = [env.process(operate(env, car)) for car in cars]
    for index, person in enumerate(people):
        # Urgent, because arrivals come before any car event at their instant.
        yield env.at(person.arrival_s, URGENT)
        person.car = choose(index, person, cars)
        car = cars[person.car]
        was_due_s = car.due_s
        car.assign(person, person.arrival_s)
        if car.due_s != was_due_s:
            processes[person.car].interrupt()


def simulate(
    levels_m: Sequence[float],
    lifts: Sequence[Lift],
    arrivals: Sequence[tuple[float, int, int]],
    choose: Choose,
) -> list[Person]:
    """Deliver `arrivals`, a time-sorted list of (arrival_s, origin, destination)."""
    env = Clock()
    people = [Person(*arrival) for arrival in arrivals]
    env.process(dispatch(env, [Car(lift, levels_m) for lift in lifts], people, choose))
    env.run()
    return people
