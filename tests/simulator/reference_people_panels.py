"""A SimPy model of real people at destination panels, by docs/reference/people.md."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import simpy
from simpy.events import NORMAL, URGENT

from tests.simulator.reference_model import HOMES_CHANGE, Clock, Homes, Lift, Phase, Process
from tests.simulator.reference_people import Patience, RealCar, RealOutcome, Rider, Role

# From the time, the caller and the cars that they can be given to one of those cars.
Choose = Callable[[float, Rider, tuple[int, ...]], int]


class PanelCar(RealCar):
    """`waiting` is in order of calling, and keeps the calls of those who have given up."""

    def __init__(
        self, lift: Lift, levels_m: Sequence[float], number: int, walk_s: float, panels: Panels
    ) -> None:
        super().__init__(lift, levels_m, number, walk_s)
        self.panels = panels
        self.called_s: dict[Rider, float] = {}

    def assign(self, person: Rider, now: float) -> None:
        self.called_s[person] = now
        super().assign(person, now)
        self._watch_doors()

    def step(self) -> None:
        if self.can_reopen(self.due_s) and self._reopening_s() == self.due_s:
            self.reopen(self.due_s)
        else:
            super().step()
            self._watch_doors()

    def tailgaters(self) -> list[Rider]:
        """Those in the hall whose leader has entered, in order of arrival."""
        return [rider for rider, leader in self.panels.leaders.items() if leader in self.aboard]

    def _first_to_fit(self) -> Rider | None:
        here = (p for p in self.waiting if (p.origin, p.direction) == (self.floor, self.direction))
        return next(filter(self.has_room_for, here), None)

    def _reach_s(self, rider: Rider) -> float:
        return self.called_s[rider] + self.walk_s

    def _holds_for(self, person: Rider, closing_s: float) -> bool:
        return self.called_s[person] <= self.opened_s or self._reach_s(person) <= closing_s

    def _reopening_s(self) -> float:
        return self._reach_s(first) if (first := self._first_to_fit()) else math.inf

    def _watch_doors(self) -> None:
        if self.phase is Phase.CLOSING and self.can_reopen(self._reopening_s()):
            self.due_s = self._reopening_s()

    def _cut_dwell_short(self, now: float) -> None:
        if (first := self._first_to_fit()) and self._holds_for(first, self.due_s):
            self.phase, self.due_s = Phase.TRANSFERRING, max(now, self._reach_s(first))

    def _transfer(self, now: float) -> None:
        if rider := self._next_to_leave():
            self._let_out(rider, now)
        elif rider := next(filter(self.has_room_for, self.tailgaters()), None):
            self._let_in(rider, self.panels.leaders.pop(rider).pickup_s, now)
        elif (rider := self._first_to_fit()) and self._reach_s(rider) <= now:
            self.waiting.remove(rider)
            self._let_in(rider, max(self.opened_s, self._reach_s(rider)), now)
        elif rider and self._holds_for(rider, now + self.lift.dwell_s):
            self.due_s = self._reach_s(rider)
        else:
            self.phase, self.due_s = Phase.DWELLING, now + self.lift.dwell_s


class Panels:
    """The cars, and those in the halls who have not called."""

    def __init__(
        self,
        env: Clock,
        levels_m: Sequence[float],
        lifts: Sequence[Lift],
        choose: Choose,
        walk_s: float,
        rows: Sequence[Rider],
    ) -> None:
        self.env, self.choose, self.rows = env, choose, rows
        self.to_come = len(rows)
        self.cars = [PanelCar(lift, levels_m, n, walk_s, self) for n, lift in enumerate(lifts)]
        self.leaders: dict[Rider, Rider] = {}  # of the tailgaters who wait and have not called
        self.patience = Patience(env, len(lifts), self._is_open_for, self._follow_giving_up)
        self.awaited_s = [car.due_s for car in self.cars]  # by each car's process
        self.processes = [env.process(self._operate(car)) for car in self.cars]

    def admit(self) -> Process:
        for row in self.rows:
            yield self.env.at(row.arrival_s, URGENT)
            self.to_come -= 1
            if row.role is Role.TAKES_STAIRS:
                continue
            if row.role is not Role.TAILGATES:
                leader = row
                self._call(row)
            else:
                self.leaders[row] = leader
            self.patience.watch(row)
            self._wake()

    def move_homes(self, homes: Homes) -> Process:
        for time_s, floors in homes:
            yield self.env.at(time_s, HOMES_CHANGE)
            if time_s > 0 and not (self.to_come or self.leaders):
                return
            for car, floor in zip(self.cars, floors, strict=True):
                car.move_home(floor, time_s)
            self._wake()

    def _call(self, rider: Rider) -> None:
        now = self.env.now
        self.leaders.pop(rider, None)
        cars = (c for c in self.cars if rider.can_use(c.lift) and c.lift.is_in_service(now))
        rider.car = self.choose(now, rider, tuple(car.number for car in cars))
        self.cars[rider.car].assign(rider, now)

    def _is_open_for(self, rider: Rider) -> bool:
        car = self.cars[self.leaders.get(rider, rider).car]
        return car.stands_open() and (car.floor, car.direction) == (rider.origin, rider.direction)

    def _follow_giving_up(self, rider: Rider) -> None:
        self.leaders.pop(rider, None)
        for tailgater in [each for each, leader in self.leaders.items() if leader is rider]:
            self._call(tailgater)
        self._wake()

    def _operate(self, car: PanelCar) -> Process:
        while True:
            due_s = self.awaited_s[car.number] = car.due_s
            priority = NORMAL + car.number
            try:
                yield self.env.at(due_s, priority) if due_s < math.inf else self.env.event()
            except simpy.Interrupt:
                continue
            car.step()
            if car.phase is Phase.CLOSING:
                for left_behind in car.tailgaters():
                    self._call(left_behind)
            self._wake()

    def _wake(self) -> None:
        for car, process in zip(self.cars, self.processes, strict=True):
            if car.due_s != self.awaited_s[car.number] and process is not self.env.active_process:
                self.awaited_s[car.number] = car.due_s
                process.interrupt()
        self.patience.review()


def simulate(
    levels_m: Sequence[float],
    lifts: Sequence[Lift],
    rows: Sequence[Rider],
    choose: Choose,
    *,
    walk_s: float = 0.0,
    homes: Homes = (),
) -> RealOutcome:
    """Play `rows`, which are in order of arrival, and fill in their times."""
    env = Clock()
    panels = Panels(env, levels_m, lifts, choose, walk_s, rows)
    env.process(panels.move_homes(homes))
    env.process(panels.admit())
    env.run()
    return RealOutcome(rows, panels.cars)
