"""A SimPy model of real people behind buttons, by docs/reference/people.md, also for drivers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tests.simulator.reference_buttons import (
    PATIENCE_S,
    Button,
    ButtonCar,
    Choose,
    Group,
    HallCar,
    Halls,
)
from tests.simulator.reference_driving import DrivenCar, DrivenGroup, Driver
from tests.simulator.reference_model import Clock, Homes, Lift, Phase, Process
from tests.simulator.reference_people import Ending, Patience, RealCar, RealOutcome, Rider, Role


class RealHallCar(RealCar, HallCar):
    group: RealHalls

    def take_rider(self, now: float) -> bool:
        queue = self.group.queues[self.floor]
        for rider, button in queue:
            if self.answers(button) and self.has_room_for(rider):
                queue.remove((rider, button))
                self._let_in(rider, max(self.opened_s, self.back_s, rider.arrival_s), now)
                self.group.transferred_s = now
                return True
        return False

    def reopens_for(self, rider: Rider, button: Button, now: float) -> bool:
        return (
            self.can_reopen(now)
            and (self.floor, self.direction) == (button.floor, button.direction)
            and self.number in button.cars
            and self.is_in_service
            and self.has_room_for(rider)
        )

    def _cut_dwell_short(self, now: float) -> None:
        """A call does not, since there may be no one behind it. Taking a rider does."""

    def _transfer(self, now: float) -> None:
        if rider := self._next_to_leave():
            self._let_out(rider, now)
            self.group.transferred_s = now
        elif not self.take_rider(now):
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s


class RealHalls(Halls):
    """The queues hold false calls too, and keep the calls of those who have given up."""

    cars: Sequence[RealHallCar]

    def __init__(self, rows: Sequence[Rider], *arguments) -> None:
        super().__init__(*arguments)
        self.to_come = len(rows)
        self.transferred_s = 0.0  # when someone last started to enter or leave
        self.patience = Patience(self.env, len(self.cars), self._is_open_for, lambda _: None)
        self.pressed: dict[Rider, Button] = {}

    def _is_anyone_queuing(self) -> bool:
        return any(self.queues.values())

    def _have_all_entered(self, people: Sequence[Rider] = ()) -> bool:
        return not (self.to_come or self._is_anyone_queuing())

    def _is_open_for(self, rider: Rider) -> bool:
        return any(car.answers(self.pressed[rider]) for car in self.cars)

    def _queue(self, person: Rider) -> None:
        self.to_come -= 1
        if person.role is Role.TAKES_STAIRS:
            return
        numbers = tuple(car.number for car in self.cars if person.can_use(car.lift))
        button = self.pressed[person] = Button(person.origin, person.direction, numbers)
        self.queues[person.origin].append((person, button))
        self.patience.watch(person)
        if not self._is_open_for(person):
            closing = (car for car in self.cars if car.reopens_for(person, button, self.now))
            if car := next(closing, None):
                car.reopen(self.now)
        for car in self.cars:
            if car.answers(button):
                self._answer(car)
                if car.phase is Phase.DWELLING and car.take_rider(self.now):
                    break
        if new := self._light(person.origin):
            self._announce(new)

    def _answer(self, car: RealHallCar) -> None:
        queue = self.queues[car.floor]
        queue[:] = [(p, button) for p, button in queue if p.is_real or not car.answers(button)]
        super()._answer(car)

    def _wake_cars(self) -> None:
        super()._wake_cars()
        self.patience.review()


class RealButtonCar(RealHallCar, ButtonCar):
    """Its calls decide where it goes and when it opens."""


class RealGroup(RealHalls, Group):
    car_class = RealButtonCar

    def _put_out(self, button: Button, car: RealButtonCar) -> None:
        call = self.calls.pop(button)
        if call.car is not None:
            self.cars[call.car].release(call, self.now)


class RealDrivenCar(RealHallCar, DrivenCar):
    has_shut_out = False  # someone, since it last started a flight or opened its doors

    def step(self) -> None:
        if self.phase is Phase.DWELLING:
            self.has_shut_out = any(self.answers(b) for _, b in self.group.queues[self.floor])
        super().step()

    def _can_fetch(self, direction: int) -> bool:
        return not self.has_shut_out and super()._can_fetch(direction)

    def _start(self, now: float) -> None:
        self.has_shut_out = False
        super()._start(now)

    def _open(self, now: float) -> None:
        self.has_shut_out = False
        super()._open(now)


class RealDrivenGroup(RealHalls, DrivenGroup):
    car_class = RealDrivenCar
    queued_s = math.inf  # when the halls last ceased to be empty

    def watch(self, people: Sequence[Rider]) -> Process:
        """Abandon the episode after an hour with a queue and no transfer."""
        while not self._have_all_entered():
            if self._is_anyone_queuing():
                due_s = max(self.queued_s, self.transferred_s) + PATIENCE_S
                if due_s <= self.now:
                    self._abandon(people)
                    return
            else:
                due_s = people[-self.to_come].arrival_s
            yield self.env.at(due_s, self.patience.priority + 1)

    def _have_all_left(self) -> bool:
        return self._have_all_entered() and not any(car.aboard for car in self.cars)

    def _abandon(self, people: Sequence[Rider]) -> None:
        self.is_abandoned = True
        self.queues.clear()
        self.calls.clear()
        for rider in people:
            if rider.ending is None:
                end_s = self.now if rider.arrival_s <= self.now else rider.arrival_s + PATIENCE_S
                rider.stop_waiting(Ending.ABANDONED, end_s)
        self.patience.review()

    def _queue(self, person: Rider) -> None:
        if not self._is_anyone_queuing():
            self.queued_s = self.now
        if not self.is_abandoned:
            super()._queue(person)


def simulate(
    levels_m: Sequence[float],
    lifts: Sequence[Lift],
    rows: Sequence[Rider],
    choose: Choose,
    reassign: bool = True,
    *,
    homes: Homes = (),
) -> RealOutcome:
    """Play `rows`, which are in order of arrival, and fill in their times."""
    env = Clock()
    for_plans = 0, [1.0] * len(levels_m), 0.0  # the lobby, the floors' weights and energy's price
    group = RealGroup(rows, env, levels_m, lifts, choose, reassign, *for_plans, None)
    env.process(group.move_homes(homes, rows))
    env.process(group.follow_outages(rows))
    env.process(group.admit(rows))
    env.run()
    return RealOutcome(rows, group.cars)


def simulate_driving(
    levels_m: Sequence[float], lifts: Sequence[Lift], rows: Sequence[Rider], drive: Driver
) -> RealOutcome:
    """The same for a driver, who is asked only where the mask allows more than one move."""
    env = Clock()
    group = RealDrivenGroup(rows, env, levels_m, lifts, drive, len(rows))
    env.process(group.follow_outages(rows))
    env.process(group.admit(rows))
    env.process(group.watch(rows))
    env.run()
    return RealOutcome(rows, group.cars)
