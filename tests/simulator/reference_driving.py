"""A SimPy model of the drivers of docs/reference/driving.md, to check the kernel against.

Like the model of buttons whose halls it uses, it shares no code with the kernel and was written
without reading it. Keep it so: where the two disagree, settle it from the rules.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from simpy.events import NORMAL

from tests.simulator.reference_buttons import PATIENCE_S, Call, HallCar, Halls
from tests.simulator.reference_model import Clock, Lift, Outcome, Person, Phase, Process

REMINDER_S = 3.0


class Move(IntEnum):
    UP = 0
    DOWN = 1
    SERVE_UP = 2
    SERVE_DOWN = 3
    STAY = 4

    @property
    def direction(self) -> int:
        return (1, -1, 1, -1, 0)[self]


IDLEST_FIRST = (Move.STAY, Move.UP, Move.DOWN, Move.SERVE_UP, Move.SERVE_DOWN)

Mask = tuple[bool, bool, bool, bool, bool]  # by move


class Question(NamedTuple):
    time_s: float
    car: int
    next_floor: int
    moves: Mask


Driver = Callable[[Question], int]


class DrivenCar(HallCar):
    """It has no calls of its own, and its `target` is its next floor."""

    group: DrivenGroup

    def __init__(
        self, lift: Lift, levels_m: Sequence[float], number: int, group: DrivenGroup
    ) -> None:
        super().__init__(lift, levels_m, number, group)
        self.braking_for: Move | None = None  # what it is to do at its next floor
        self.is_staying = False  # from its choice to stay until a new call or its next decision

    def hear_call(self, now: float) -> None:
        if self.is_staying:
            self.is_staying, self.due_s = False, now

    def take_rider(self, now: float) -> bool:
        if has_taken := super().take_rider(now):
            self.group.transferred_s = now
        return has_taken

    def step(self) -> None:
        now = self.due_s
        if self.phase in (Phase.TRANSFERRING, Phase.DWELLING):
            super().step()
        elif self.braking_for is not None:
            self._arrive(now)
        elif self.is_staying and not self.group.calls:  # there is nothing left to remind it of
            self.due_s = math.inf
        else:
            move = self.group.decide(Question(now, self.number, self.target, self._mask()))
            if self.phase is Phase.MOVING:
                self._move_in_flight(move)
            else:
                self._move_standing(move, now)

    def _serves_beyond(self, direction: int) -> bool:
        return self.target != self.lift.serves[-1 if direction > 0 else 0]

    def _can_fetch(self, direction: int) -> bool:
        return (
            self.is_in_service
            and not self.is_full()
            and any(
                (button.floor, button.direction) == (self.target, direction)
                and self.number in button.cars
                for button in self.group.calls
            )
        )

    def _mask(self) -> Mask:
        leaving = sum(p.destination == self.target for p in self.aboard)
        can_turn = self.phase is not Phase.MOVING and not self.aboard

        def can_go(direction: int) -> bool:
            return (
                self._serves_beyond(direction)
                and not leaving
                and (can_turn or direction == self.direction)
            )

        def can_serve(direction: int) -> bool:
            return (
                self._serves_beyond(direction)
                and (leaving == len(self.aboard) or direction == self.direction)
                and (leaving > 0 or self._can_fetch(direction))
            )

        return can_go(1), can_go(-1), can_serve(1), can_serve(-1), not self.aboard

    def _move_in_flight(self, move: Move) -> None:
        if move in (Move.UP, Move.DOWN):
            self._approach_next_floor()
        else:
            self.braking_for = move
            self._head_for(self.target)

    def _move_standing(self, move: Move, now: float) -> None:
        self.direction, self.is_staying = move.direction, move is Move.STAY
        if move in (Move.UP, Move.DOWN):
            self._start(now)
            self._approach_next_floor()
        elif move is Move.STAY:
            self.phase, self.due_s = Phase.IDLE, now + REMINDER_S if self.group.calls else math.inf
        else:
            # The opening is the next event, since a decision makes no lower car due.
            self._open(now)

    def _approach_next_floor(self) -> None:
        serves = self.lift.serves
        self.target = serves[serves.index(self.target) + self.direction]
        self.phase, self.due_s = Phase.MOVING, self.moved_s + self.brake_s[self.floor, self.target]

    def _arrive(self, now: float) -> None:
        self._land()
        self.direction, self.braking_for = self.braking_for.direction, None
        if self._next_to_leave() or self._can_fetch(self.direction):
            self._open(now)
        else:
            self.phase, self.due_s = Phase.IDLE, self.landed_s

    def _transfer(self, now: float) -> None:
        if self._next_to_leave():
            self.group.transferred_s = now
            self.group.undelivered -= 1
        super()._transfer(now)


class DrivenGroup(Halls):
    """The halls, the questions to the driver, and the end of the episode."""

    cars: Sequence[DrivenCar]
    car_class = DrivenCar

    def __init__(
        self,
        env: Clock,
        levels_m: Sequence[float],
        lifts: Sequence[Lift],
        drive: Driver,
        riders: int,
    ) -> None:
        cars = [self.car_class(lift, levels_m, n, self) for n, lift in enumerate(lifts)]
        super().__init__(env, len(levels_m), cars)
        self.drive = drive
        self.undelivered = riders  # those who have not started to leave a car
        self.transferred_s = 0.0  # when someone last started to enter or leave
        self.is_abandoned = False

    def decide(self, question: Question) -> Move:
        allowed = [move for move in IDLEST_FIRST if question.moves[move]]
        if len(allowed) == 1 or self._have_all_left() or self.is_abandoned:
            return allowed[0]
        move = Move(self.drive(question))
        if move not in allowed:
            raise ValueError(f"{move.name} is not allowed in {question}")
        return move

    def watch(self, people: Sequence[Person]) -> Process:
        """Abandon the episode if the earliest rider who has not entered runs out of patience."""
        for person in people:
            while person.car < 0:
                due_s = max(person.arrival_s, self.transferred_s) + PATIENCE_S
                if due_s <= self.now:
                    self._abandon(people)
                    return
                yield self.env.at(due_s, NORMAL + len(self.cars))  # after the cars' events

    def _have_all_left(self) -> bool:
        return not self.undelivered

    def _abandon(self, people: Sequence[Person]) -> None:
        self.is_abandoned = True
        self.queues.clear()
        self.calls.clear()
        for person in people:
            if person.car < 0:
                end_s = self.now if person.arrival_s <= self.now else person.arrival_s + PATIENCE_S
                person.pickup_s = person.dropoff_s = end_s
                person.board_s = person.exit_s = math.inf

    def _announce(self, new: list[Call]) -> None:
        if new:
            for car in self.cars:
                car.hear_call(self.now)

    def _step(self, car: DrivenCar) -> None:
        self._announce(self._advance(car))

    def _queue(self, person: Person) -> None:
        if not self.is_abandoned:
            super()._queue(person)


def simulate(
    levels_m: Sequence[float],
    lifts: Sequence[Lift],
    arrivals: Sequence[tuple[float, int, int]],
    drive: Driver,
) -> Outcome:
    """Play `arrivals`, a time-sorted list of (arrival_s, origin, destination).

    `drive` is asked only where the mask allows more than one move.
    """
    env = Clock()
    people = [Person(*arrival) for arrival in arrivals]
    group = DrivenGroup(env, levels_m, lifts, drive, len(people))
    env.process(group.follow_outages(people))
    env.process(group.admit(people))
    env.process(group.watch(people))
    env.run()
    return Outcome(people, group.cars)
