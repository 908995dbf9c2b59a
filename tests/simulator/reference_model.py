"""A SimPy model of the rules in docs/reference/model.md, to check the kernel against.

It shares no code with the kernel and was written without reading it. Keep it so: where the two
disagree, settle it from the rules. Floors are indices from 0, and a direction is -1, 0 or 1.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import simpy
from simpy.events import NORMAL, URGENT, EventPriority

from tests.simulator.reference_energy import J_PER_WH, Drive, flight_wh

# At one instant these changes come before the arrivals, which are URGENT.
HOMES_CHANGE = EventPriority(URGENT - 2)
SERVICE_CHANGE = EventPriority(URGENT - 1)

# From the time, a car's number and its floor to where it is to wait. None follows the building.
Park = Callable[[float, int, int], int | None]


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
    advance_opening_s: float = 0.0
    levelling_s: float = 0.0
    out_of_service: tuple[tuple[float, float], ...] = ()
    drive: Drive = field(default_factory=Drive)
    reopenings: int = 0  # only the models of real people read these two
    bank: str | None = None

    def is_in_service(self, now: float) -> bool:
        return not self.out_of_service or not any(a <= now < b for a, b in self.out_of_service)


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
    IDLE = auto()  # also from arriving with closed doors until the flight ends
    MOVING = auto()  # from the beginning of the start delay
    TRANSFERRING = auto()  # the doors open or are held, or someone leaves or enters
    DWELLING = auto()
    CLOSING = auto()


class Car:
    """A car is in `phase` until `due_s`, when `step` moves it on.

    Its state is in fields, not in a generator's frame, because a plan needs a copy of it.
    """

    def __init__(
        self,
        lift: Lift,
        levels_m: Sequence[float],
        number: int,
        walk_s: float = 0.0,
        cost_per_wh: float = 0.0,
        park: Park | None = None,
    ) -> None:
        self.lift, self.levels_m, self.number = lift, levels_m, number
        self.walk_s, self.cost_per_wh = walk_s, cost_per_wh
        # These count from the end of the start delay, and the first leaves out the levelling.
        self.flight_s: dict[tuple[int, int], float] = {}
        self.brake_s: dict[tuple[int, int], float] = {}
        self.arrive_s: dict[tuple[int, int], float] = {}
        for a in lift.serves:
            for b in lift.serves:
                distance_m = abs(levels_m[b] - levels_m[a])
                self.flight_s[a, b], self.brake_s[a, b] = flight(lift, distance_m)
                early_s = self.flight_s[a, b] + lift.levelling_s - lift.advance_opening_s
                self.arrive_s[a, b] = max(early_s, self.brake_s[a, b])
        self.known_wh: dict[tuple[int, int, int], float] = {}  # by flight and riders aboard
        self.home = lift.home  # the building's
        self.park = park
        self.has_asked = False  # where to park, since it last got work
        self.chosen_home: int | None = None  # the answer
        self.phase = Phase.IDLE
        self.due_s = 0.0  # it may have to park at once
        self.floor = lift.start  # the last one that it stood at
        self.target = lift.start
        self.direction = 0
        self.flown = 0  # the direction of the latest flight
        self.moved_s = 0.0  # the end of the latest start delay
        self.landed_s = 0.0  # the end of the latest flight on which it has arrived
        self.opened_s = 0.0  # when the doors last started to open
        self.waiting: list[Person] = []  # in order of arrival
        self.aboard: list[Person] = []  # in order of entering
        self.is_metered = True
        self.motor_wh = 0.0  # a flight counts when the car arrives
        self.door_wh = 0.0  # an opening counts, with its closing, when it starts

    def assign(self, person: Person, now: float) -> None:
        self.waiting.append(person)
        self.has_asked, self.chosen_home = False, None
        if self.direction == 0:
            if person.origin == self.floor:
                self.direction = person.direction
            else:
                self.direction = 1 if person.origin > self.floor else -1
        if self.phase is Phase.IDLE:
            self.due_s = max(now, self.landed_s)
        elif self.phase is Phase.DWELLING:
            self._cut_dwell_short(now)
        elif self.phase is Phase.MOVING and self._can_stop_at(self.target, now):
            self._head_for(self._next_stop(now))

    def move_home(self, floor: int, now: float) -> None:
        self.home = floor
        if self.phase is Phase.IDLE:
            self.due_s = max(now, self.landed_s)

    def step(self) -> None:
        now = self.due_s
        match self.phase:
            case Phase.IDLE:
                self._open_or_leave(now)
            case Phase.MOVING:
                self._arrive(now)
            case Phase.TRANSFERRING:
                self._transfer(now)
            case Phase.DWELLING:
                self.phase, self.due_s = Phase.CLOSING, now + self.lift.door_close_s
            case Phase.CLOSING if self.aboard or self._has_call_ahead():
                self._leave(now)
            case Phase.CLOSING:
                self._open_or_leave(now)

    def plan_cost_s(self, newcomer: Person | None = None) -> float:
        """The riders' time to destination and the energy's price, if only `newcomer` comes."""
        plan = Car.__new__(Car)
        plan.__dict__ = vars(self).copy()
        plan.waiting = [Person(p.arrival_s, p.origin, p.destination) for p in self.waiting]
        plan.aboard = [Person(p.arrival_s, p.origin, p.destination) for p in self.aboard]
        if newcomer:
            now = newcomer.arrival_s
            plan.assign(Person(now, newcomer.origin, newcomer.destination), now)
        people = plan.aboard + plan.waiting
        energy_cost_s = plan.play_out()
        return sum(p.dropoff_s - p.arrival_s for p in people) + energy_cost_s

    def play_out(self) -> float:
        """Run this copy of a car as a plan, and give the price of the energy that it draws."""
        self.is_metered, self.motor_wh, self.door_wh = self.cost_per_wh > 0, 0.0, 0.0
        self.park = None  # a plan foresees no answer
        while self.aboard or self.waiting:
            self.step()
        while self.is_metered and self.due_s < math.inf:  # the way home
            self.step()
        return self.cost_per_wh * (self.motor_wh + self.door_wh)

    def is_full(self) -> bool:
        return len(self.aboard) == self.lift.capacity

    def _cut_dwell_short(self, now: float) -> None:
        if (first := self._next_to_enter()) and self._holds_for(first, self.due_s):
            self.phase, self.due_s = Phase.TRANSFERRING, max(now, first.arrival_s + self.walk_s)

    def _is_ahead(self, floor: int) -> bool:
        return (floor - self.floor) * self.direction > 0

    def _has_call_ahead(self) -> bool:
        return any(self._is_ahead(p.origin) for p in self.waiting)

    def _can_stop_at(self, floor: int, now: float) -> bool:
        return self._is_ahead(floor) and now <= self.moved_s + self.brake_s[self.floor, floor]

    def _next_to_leave(self) -> Person | None:
        return next((p for p in self.aboard if p.destination == self.floor), None)

    def _next_to_enter(self) -> Person | None:
        if self.is_full():
            return None
        here = (p for p in self.waiting if p.origin == self.floor)
        return next((p for p in here if p.direction == self.direction), None)

    def _holds_for(self, person: Person, closing_s: float) -> bool:
        return person.arrival_s <= self.opened_s or person.arrival_s + self.walk_s <= closing_s

    def _next_stop(self, now: float) -> int:
        nearest, farthest = (min, max) if self.direction > 0 else (max, min)
        calls = [p for p in self.waiting if self._can_stop_at(p.origin, now)]
        stops = [p.destination for p in self.aboard]
        if not self.is_full():
            stops += [p.origin for p in calls if p.direction == self.direction]
        if stops:
            return nearest(stops)
        if calls:
            return farthest(p.origin for p in calls)
        # Only a parking car that is called back has nothing ahead of it.
        return nearest(floor for floor in self.lift.serves if self._can_stop_at(floor, now))

    def _direction_on_arrival(self) -> int:
        ways_here = {p.direction for p in self.waiting if p.origin == self.floor}
        if any(p.destination != self.floor for p in self.aboard) or self.direction in ways_here:
            return self.direction
        if ways_here and not self._next_to_leave():
            return -self.direction
        if self._has_call_ahead():
            return self.direction
        return -self.direction if self.waiting else 0

    def _flight_wh(self) -> float:
        a, b, riders = key = self.floor, self.target, len(self.aboard)
        if key not in self.known_wh:
            rise_m, flight_s = self.levels_m[b] - self.levels_m[a], self.flight_s[a, b]
            self.known_wh[key] = flight_wh(
                self.lift.drive, rise_m, riders, flight_s, self.lift.speed_m_s
            )
        return self.known_wh[key]

    def _land(self) -> None:
        if self.is_metered:
            self.motor_wh += self._flight_wh()
        flight_s = self.flight_s[self.floor, self.target] + self.lift.levelling_s
        self.landed_s = self.moved_s + flight_s
        self.floor = self.target

    def _arrive(self, now: float) -> None:
        self._land()
        self.direction = self._direction_on_arrival()
        if now < self.landed_s and not (self._next_to_leave() or self._next_to_enter()):
            self.phase, self.due_s = Phase.IDLE, self.landed_s
        else:
            self._open_or_leave(now)

    def _open(self, now: float) -> None:
        lift = self.lift
        self.opened_s = now
        self.phase, self.due_s = Phase.TRANSFERRING, now + lift.door_open_s
        if self.is_metered:
            self.door_wh += lift.drive.door_w * (lift.door_open_s + lift.door_close_s) / J_PER_WH

    def _open_or_leave(self, now: float) -> None:
        if self._next_to_leave() or self._next_to_enter():
            self._open(now)
        elif self.aboard or self.waiting:
            self._leave(now)
        else:
            self._go_home(now)

    def _go_home(self, now: float) -> None:
        if self.park and not self.has_asked:
            self.has_asked, self.chosen_home = True, self.park(now, self.number, self.floor)
            if self.chosen_home not in (None, *self.lift.serves):
                raise ValueError(f"car {self.number} does not serve floor {self.chosen_home}")
        home = self.home if self.chosen_home is None else self.chosen_home
        if home is not None and home != self.floor:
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
        self.phase, self.due_s = Phase.MOVING, self.moved_s + self.arrive_s[self.floor, floor]

    def _transfer(self, now: float) -> None:
        # `remove` finds the first equal person, and the first of equals is the one chosen.
        if person := self._next_to_leave():
            self.aboard.remove(person)
            person.dropoff_s = self.opened_s
            person.exit_s = self.due_s = now + self.lift.transfer_s
        elif (person := self._next_to_enter()) and person.arrival_s + self.walk_s <= now:
            self.waiting.remove(person)
            self.aboard.append(person)
            person.pickup_s = max(self.opened_s, person.arrival_s + self.walk_s)
            person.board_s = self.due_s = now + self.lift.transfer_s
        elif person and self._holds_for(person, now + self.lift.dwell_s):
            self.due_s = person.arrival_s + self.walk_s
        else:
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s


class Outcome(list[Person]):
    """The people of an episode, and the energy that each car drew until it rested."""

    def __init__(self, people: Iterable[Person], cars: Sequence[Car]) -> None:
        super().__init__(people)
        self.motor_wh = [car.motor_wh for car in cars]
        self.door_wh = [car.door_wh for car in cars]


Homes = Iterable[tuple[float, Sequence[int]]]  # in order of time: from when, and each car's home
Choose = Callable[[int, Person, Sequence[Car]], int]
Process = Generator[simpy.Event, None, None]


def eligible(person: Person, cars: Sequence[Car]) -> list[int]:
    return [
        number
        for number, car in enumerate(cars)
        if person.origin in car.lift.serves
        and person.destination in car.lift.serves
        and car.lift.is_in_service(person.arrival_s)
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
    priority = NORMAL + car.number  # at one instant the lowest car asks first where to park
    while True:
        try:
            yield env.at(car.due_s, priority) if car.due_s < math.inf else env.event()
        except simpy.Interrupt:
            continue
        car.step()


def move_homes(
    env: Clock,
    cars: Sequence[Car],
    processes: Sequence[simpy.Process],
    homes: Homes,
    last_call_s: float,
) -> Process:
    for time_s, floors in homes:
        if time_s > last_call_s:
            return
        yield env.at(time_s, HOMES_CHANGE)
        for car, process, floor in zip(cars, processes, floors, strict=True):
            was_due_s = car.due_s
            car.move_home(floor, time_s)
            if car.due_s != was_due_s:
                process.interrupt()


def dispatch(
    env: Clock,
    cars: Sequence[Car],
    processes: Sequence[simpy.Process],
    people: Sequence[Person],
    choose: Choose,
) -> Process:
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
    *,
    walk_s: float = 0.0,
    homes: Homes = (),
    cost_per_wh: float = 0.0,
    park: Park | None = None,
) -> Outcome:
    """Deliver `arrivals`, a time-sorted list of (arrival_s, origin, destination)."""
    env = Clock()
    people = [Person(*arrival) for arrival in arrivals]
    cars = [Car(lift, levels_m, n, walk_s, cost_per_wh, park) for n, lift in enumerate(lifts)]
    processes = [env.process(operate(env, car)) for car in cars]
    env.process(move_homes(env, cars, processes, homes, people[-1].arrival_s if people else 0.0))
    env.process(dispatch(env, cars, processes, people, choose))
    env.run()
    return Outcome(people, cars)
