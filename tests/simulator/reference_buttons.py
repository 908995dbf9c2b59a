"""A SimPy model of the rules in docs/reference/buttons.md, to check the kernel against.

Like the model of destination calls that it builds on, it shares no code with the kernel and was
written without reading it. Keep it so: where the two disagree, settle it from the rules.
"""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, permutations
from typing import NamedTuple

import simpy
from simpy.events import NORMAL, URGENT

from tests.simulator.reference_model import (
    HOMES_CHANGE,
    SERVICE_CHANGE,
    Car,
    Clock,
    Homes,
    Lift,
    Outcome,
    Park,
    Person,
    Phase,
    Process,
)

MAX_TAKEN = 16
RETRY_S = 1.0
PATIENCE_S = 3600.0
MEMORY_S = 300.0
MAX_EXPECTED = 32
QUANTILES = 32


class Button(NamedTuple):
    floor: int
    direction: int
    cars: tuple[int, ...]


@dataclass(eq=False)
class Call:
    """It stands in a car's `waiting`, where the rules of destination calls have a rider."""

    button: Button
    arrival_s: float
    number: int  # in order of lighting
    car: int | None = None
    taken: int = 0  # how often from a car
    origin: int = field(init=False)
    direction: int = field(init=False)

    def __post_init__(self) -> None:
        self.origin, self.direction = self.button.floor, self.button.direction


@dataclass
class Expected(Person):
    weight: float = 1.0


class Traffic:
    """What is known of the trips behind each button."""

    def __init__(
        self, buttons: dict[tuple[int, int], Button], lobby: int, weights: Sequence[float]
    ) -> None:
        self.lobby = lobby
        self.counts = {"from lobby": 0.0, "to lobby": 0.0, "other": 0.0}
        self.counted_s = 0.0
        sizes = {trip: math.prod(weights[f] for f in trip if f != lobby) for trip in buttons}
        totals = dict.fromkeys(self.counts, 0.0)
        for trip, size in sizes.items():
            totals[self._kind(*trip)] += size
        # Per button: the shares that it has of each kind, and its trips but the one to the lobby.
        self.shares = {button: dict.fromkeys(self.counts, 0.0) for button in buttons.values()}
        self.others: dict[Button, dict[int, float]] = {button: {} for button in self.shares}
        for trip, button in sorted(buttons.items()):
            kind = self._kind(*trip)
            self.shares[button][kind] += sizes[trip] / totals[kind]
            if kind != "to lobby":
                self.others[button][trip[1]] = sizes[trip]

    def count(self, person: Person, now: float) -> None:
        fade = math.exp((self.counted_s - now) / MEMORY_S)
        self.counts = {kind: count * fade for kind, count in self.counts.items()}
        self.counts[self._kind(person.origin, person.destination)] += 1
        self.counted_s = now

    def crowd(self, call: Call, now: float) -> float:
        """The number of riders that the call stands for."""
        return 1 + sum(self._rates(call.button, now).values()) * (now - call.arrival_s)

    def riders(
        self, button: Button, crowd: float, room: int, since_s: float, until_s: float, now: float
    ) -> list[Expected]:
        """Those who stand for a crowd that came from `since_s` to `until_s`."""
        count = min(math.floor(crowd + 0.5), room, MAX_EXPECTED)
        rates = self._rates(button, now)
        elsewhere = round((rates["from lobby"] + rates["other"]) / sum(rates.values()), 9)
        riders = []
        for i in range(count):
            u = (i + 0.5) / count
            floor = self.lobby if u >= elsewhere else self._quantile(button, u / elsewhere)
            arrival_s = since_s + i * (until_s - since_s) / count
            riders.append(Expected(arrival_s, button.floor, floor, weight=crowd / count))
        return riders

    def _kind(self, origin: int, destination: int) -> str:
        if origin == self.lobby:
            return "from lobby"
        return "to lobby" if destination == self.lobby else "other"

    def _rates(self, button: Button, now: float) -> dict[str, float]:
        fade = math.exp((self.counted_s - now) / MEMORY_S)
        span_s = MEMORY_S * (1 - math.exp(-now / MEMORY_S)) + 30
        return {
            kind: share * (self.counts[kind] * fade + 1) / span_s
            for kind, share in self.shares[button].items()
        }

    def _quantile(self, button: Button, share: float) -> int:
        level = (math.floor(QUANTILES * share) + 0.5) / QUANTILES
        sums = list(accumulate(self.others[button].values()))
        return list(self.others[button])[bisect_left(sums, level * sums[-1])]


class ReversingCar(Car):
    """A car that can lose a call, and so be left facing the wrong way. A plan is one."""

    def release(self, call: Call, now: float) -> None:
        self.waiting.remove(call)
        if self.phase is Phase.IDLE and not (self.waiting or self.aboard):
            self.direction = 0
        elif self.phase is Phase.MOVING and not self.is_braking(now):
            self._head_for(self._next_stop(now))

    def step(self) -> None:
        if self.phase in (Phase.IDLE, Phase.CLOSING) and not (
            self.aboard or self._has_call_ahead() or self._next_to_enter()
        ):
            self.direction = -self.direction if self.waiting else 0
            self._open_or_leave(self.due_s)
        else:
            super().step()

    def is_braking(self, now: float) -> bool:
        return self.phase is Phase.MOVING and not self._can_stop_at(self.target, now)


class HallCar(Car):
    """A car whose riders come from the queues behind the buttons."""

    def __init__(
        self,
        lift: Lift,
        levels_m: Sequence[float],
        number: int,
        group: Halls,
        cost_per_wh: float = 0.0,
        park: Park | None = None,
    ) -> None:
        super().__init__(lift, levels_m, number, cost_per_wh=cost_per_wh, park=park)
        self.group = group
        self.is_in_service = lift.is_in_service(0.0)
        self.back_s = 0.0  # when it last came back into service

    def update_service(self, now: float) -> None:
        if not self.is_in_service:
            self.back_s = now
        self.is_in_service = self.lift.is_in_service(now)

    def answers(self, button: Button) -> bool:
        return (
            self.phase in (Phase.TRANSFERRING, Phase.DWELLING)
            and (self.floor, self.direction) == (button.floor, button.direction)
            and self.number in button.cars
            and self.is_in_service
        )

    def take_rider(self, now: float) -> bool:
        """Let in the first of those whose button it answers, if it has room."""
        queue = self.group.queues[self.floor]
        if self.is_full():
            return False
        for place, (person, button) in enumerate(queue):
            if self.answers(button):
                del queue[place]
                self.aboard.append(person)
                person.car = self.number
                person.pickup_s = max(self.opened_s, self.back_s, person.arrival_s)
                person.board_s = now + self.lift.transfer_s
                self.phase, self.due_s = Phase.TRANSFERRING, person.board_s
                return True
        return False

    def _transfer(self, now: float) -> None:
        if self._next_to_leave():
            super()._transfer(now)
        elif not self.take_rider(now):
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s


class ButtonCar(HallCar, ReversingCar):
    """Its calls decide where it goes and when it opens."""

    group: Group

    def __init__(self, lift: Lift, levels_m: Sequence[float], number: int, group: Group) -> None:
        super().__init__(lift, levels_m, number, group, group.cost_per_wh, group.park)
        self.expects: dict[Button, float] = {}  # riders yet to enter, of the calls it answered

    def take_rider(self, now: float) -> bool:
        if not super().take_rider(now):
            return False
        self.group.traffic.count(self.aboard[-1], now)
        self.expects = {b: max(0, crowd - 1) for b, crowd in self.expects.items()}
        return True

    def marginal_cost_s(self, call: Call, now: float) -> float:
        """What the call adds to the time to destination and the energy's price still to come."""
        with_call, without = self._copy(), self._copy()
        if call.car == self.number:
            without.release(call, now)
        else:
            with_call.assign(call, now)
        return self._plan_cost_s(with_call, now) - self._plan_cost_s(without, now)

    def _copy(self) -> ReversingCar:
        plan = ReversingCar.__new__(ReversingCar)
        vars(plan).update(vars(self), waiting=list(self.waiting))
        return plan

    def _plan_cost_s(self, plan: ReversingCar, now: float) -> float:
        traffic, room, expected = self.group.traffic, self.lift.capacity, []
        for button, crowd in self.expects.items():
            expected += traffic.riders(button, crowd, room, self.opened_s, self.opened_s, now)
        for call in sorted(plan.waiting, key=lambda call: call.number):
            crowd = traffic.crowd(call, now)
            expected += traffic.riders(call.button, crowd, room, call.arrival_s, now, now)
        plan.waiting = expected
        plan.aboard = [Expected(p.arrival_s, p.origin, p.destination) for p in self.aboard]
        people = plan.aboard + plan.waiting
        energy_cost_s = plan.play_out()
        return sum(p.weight * max(p.dropoff_s - now, 0) for p in people) + energy_cost_s

    def _transfer(self, now: float) -> None:
        super()._transfer(now)
        if self.phase is Phase.DWELLING:
            self.expects.clear()


class Halls(ABC):
    """The cars, and the buttons with their queues, whoever decides where the cars go."""

    def __init__(self, env: Clock, floors: int, cars: Sequence[HallCar]) -> None:
        self.env, self.cars = env, cars
        self.buttons: dict[tuple[int, int], Button] = {}  # by trip
        for a, b in permutations(range(floors), 2):
            able = tuple(c.number for c in cars if a in c.lift.serves and b in c.lift.serves)
            if able:
                self.buttons[a, b] = Button(a, 1 if b > a else -1, able)
        self.queues: dict[int, list[tuple[Person, Button]]] = defaultdict(list)  # by floor
        self.calls: dict[Button, Call] = {}  # from the oldest
        self.numbers = itertools.count()
        self.awaited_s = [car.due_s for car in cars]  # by each car's process
        self.processes = [env.process(self._operate(car)) for car in cars]

    @property
    def now(self) -> float:
        return self.env.now

    def admit(self, people: Sequence[Person]) -> Process:
        for person in people:
            yield self.env.at(person.arrival_s, URGENT)
            self._queue(person)
            self._wake_cars()

    def follow_outages(self, people: Sequence[Person]) -> Process:
        times_s = {s for car in self.cars for outage in car.lift.out_of_service for s in outage}
        for time_s in sorted(times_s):
            yield self.env.at(time_s, SERVICE_CHANGE)
            if self._have_all_entered(people):
                return
            # Where a car's outages touch or overlap, nothing changes.
            if any(car.is_in_service != car.lift.is_in_service(time_s) for car in self.cars):
                self._change_service()
                self._wake_cars()

    @abstractmethod
    def _announce(self, new: list[Call]) -> None:
        """Follow up a rider's new call, or a change of service with its new calls, if any."""

    @abstractmethod
    def _step(self, car: HallCar) -> None:
        """Advance a car that is due, and follow that up."""

    def _have_all_entered(self, people: Sequence[Person]) -> bool:
        return all(person.car >= 0 for person in reversed(people))

    def _queue(self, person: Person) -> None:
        button = self.buttons[person.origin, person.destination]
        self.queues[person.origin].append((person, button))
        for car in self.cars:
            if car.phase is Phase.DWELLING and car.answers(button) and car.take_rider(self.now):
                break
        if new := self._light(person.origin):
            self._announce(new)

    def _change_service(self) -> None:
        for car in self.cars:
            car.update_service(self.now)
        self._announce(self._settle_floors())

    def _settle_floors(self) -> list[Call]:
        """The new calls, after the buttons and the queues have followed a change of service."""
        new = []
        for floor in sorted(self.queues):
            here = [car for car in self.cars if car.floor == floor]
            for car in here:
                self._answer(car)
            for car in here:
                if car.phase is Phase.DWELLING:
                    car.take_rider(self.now)
            new += self._light(floor)
        return new

    def _operate(self, car: HallCar) -> Process:
        priority = NORMAL + car.number  # at one instant the lowest car goes first
        while True:
            due_s = self.awaited_s[car.number] = car.due_s
            try:
                yield self.env.at(due_s, priority) if due_s < math.inf else self.env.event()
            except simpy.Interrupt:
                continue
            self._step(car)
            self._wake_cars()

    def _wake_cars(self) -> None:
        for car, process in zip(self.cars, self.processes, strict=True):
            if car.due_s != self.awaited_s[car.number] and process is not self.env.active_process:
                self.awaited_s[car.number] = car.due_s
                process.interrupt()

    def _advance(self, car: HallCar) -> list[Call]:
        """Move a car on, and give the new calls of those whom it leaves behind."""
        was = car.phase
        car.step()
        if car.phase is Phase.TRANSFERRING and was is not Phase.TRANSFERRING:
            self._answer(car)
        return self._light(car.floor) if car.phase is Phase.CLOSING else []

    def _light(self, floor: int) -> list[Call]:
        """The new calls of a floor."""
        new = []
        dark = {button for _, button in self.queues[floor] if button not in self.calls}
        for button in sorted(dark, key=lambda button: (-button.direction, button.cars)):
            if not any(car.answers(button) for car in self.cars):
                self.calls[button] = Call(button, self.now, next(self.numbers))
                new.append(self.calls[button])
        return new

    def _answer(self, car: HallCar) -> None:
        for button in sorted(filter(car.answers, self.calls)):
            self._put_out(button, car)

    def _put_out(self, button: Button, car: HallCar) -> None:
        del self.calls[button]


class Group(Halls):
    """The halls, and the offers of their calls to the controller."""

    cars: Sequence[ButtonCar]
    car_class = ButtonCar

    def __init__(
        self,
        env: Clock,
        levels_m: Sequence[float],
        lifts: Sequence[Lift],
        choose: Choose,
        reassign: bool,
        lobby: int,
        weights: Sequence[float],
        cost_per_wh: float,
        park: Park | None,
    ) -> None:
        self.choose, self.reassign = choose, reassign
        self.cost_per_wh, self.park = cost_per_wh, park
        cars = [self.car_class(lift, levels_m, n, self) for n, lift in enumerate(lifts)]
        super().__init__(env, len(levels_m), cars)
        self.traffic = Traffic(self.buttons, lobby, weights)
        self.retry_s = math.inf

    def eligible(self, call: Call) -> tuple[int, ...]:
        """The cars that may be given the call now."""
        return tuple(number for number in call.button.cars if self.cars[number].is_in_service)

    def move_homes(self, homes: Homes, people: Sequence[Person]) -> Process:
        for time_s, floors in homes:
            yield self.env.at(time_s, HOMES_CHANGE)
            if time_s > 0 and self._have_all_entered(people):
                return
            for car, floor in zip(self.cars, floors, strict=True):
                car.move_home(floor, time_s)
            self._wake_cars()

    def _announce(self, new: list[Call]) -> None:
        self._round(new)

    def _step(self, car: ButtonCar) -> None:
        arrives = car.phase is Phase.MOVING
        new = self._advance(car)
        departs = car.phase is Phase.MOVING
        if new or departs or arrives:
            self._round(new, car.waiting if departs and car.is_full() else ())

    def _settle_floors(self) -> list[Call]:
        for car in self.cars:
            if not car.is_in_service:
                car.expects.clear()
        for call in self.calls.values():
            if call.car is not None and not self.cars[call.car].is_in_service:
                self.cars[call.car].release(call, self.now)
                call.car = None
        new = super()._settle_floors()
        for car in self.cars:
            if car.phase is Phase.DWELLING:
                car.expects.clear()
        return new

    def _put_out(self, button: Button, car: ButtonCar) -> None:
        call = self.calls.pop(button)
        car.expects = {button: sum(car.expects.values()) + self.traffic.crowd(call, self.now)}
        if call.car is not None:
            self.cars[call.car].release(call, self.now)

    def _retry(self, due_s: float) -> Process:
        yield self.env.at(due_s, NORMAL + len(self.cars))
        if self.retry_s == due_s:
            self._offer([call for call in self.calls.values() if call.car is None])
            self._wake_cars()

    def _round(self, new: list[Call], passed: Sequence[Call] = ()) -> None:
        others = [
            call
            for call in self.calls.values()
            if call not in new and (self.reassign or call.car is None or call in passed)
        ]
        self._offer(new + others)

    def _offer(self, calls: list[Call]) -> None:
        for call in calls:
            if call.button in self.calls and not self._is_settled(call):
                self._give(call, self.choose(call, self))

    def _is_settled(self, call: Call) -> bool:
        if call.car is None:
            return False
        car = self.cars[call.car]
        return call.taken >= MAX_TAKEN or (car.is_braking(self.now) and car.target == call.origin)

    def _give(self, call: Call, number: int | None) -> None:
        if call.car is not None:
            if call.car == number:
                return
            call.taken += 1
            self.cars[call.car].release(call, self.now)
        call.car = number
        if number is None:
            self._put_off(call)
            return
        car = self.cars[number]
        was_dwelling = car.phase is Phase.DWELLING
        car.assign(call, self.now)
        # If it stands open and had no direction, it now has one, and answers.
        self._answer(car)
        if was_dwelling:
            car.take_rider(self.now)

    def _put_off(self, call: Call) -> None:
        is_old = self.now - call.arrival_s > PATIENCE_S
        if is_old and not any(car.aboard or car.waiting for car in self.cars):
            raise RuntimeError(f"{call} was left for over an hour")
        if self.retry_s != self.now + RETRY_S:
            self.retry_s = self.now + RETRY_S
            self.env.process(self._retry(self.retry_s))


Choose = Callable[[Call, Group], int | None]


def etd(call: Call, group: Group) -> int | None:
    def marginal_cost_s(number: int) -> float:
        # Rounded, so that the order of a sum cannot break a tie.
        return round(group.cars[number].marginal_cost_s(call, group.now), 9)

    return min(group.eligible(call), key=marginal_cost_s, default=None)


def simulate(
    levels_m: Sequence[float],
    lifts: Sequence[Lift],
    arrivals: Sequence[tuple[float, int, int]],
    choose: Choose,
    reassign: bool = True,
    *,
    homes: Homes = (),
    park: Park | None = None,
    cost_per_wh: float = 0.0,
    lobby: int = 0,
    population: Sequence[float] | None = None,
    entrances: Sequence[float] | None = None,
) -> Outcome:
    """Deliver `arrivals`, a time-sorted list of (arrival_s, origin, destination).

    Only plans depend on the last four. `population` and `entrances` have a weight per floor. By
    default the lobby is the one entrance, and the other floors are alike.
    """
    floors = range(len(levels_m))
    entrances = entrances or [float(floor == lobby) for floor in floors]
    population = population or [float(not share) for share in entrances]
    weights = [
        population[f] / (sum(population) or 1) + entrances[f] / sum(entrances) + 0.001
        for f in floors
    ]
    env = Clock()
    people = [Person(*arrival) for arrival in arrivals]
    group = Group(env, levels_m, lifts, choose, reassign, lobby, weights, cost_per_wh, park)
    env.process(group.move_homes(homes, people))
    env.process(group.follow_outages(people))
    env.process(group.admit(people))
    env.run()
    return Outcome(people, group.cars)
