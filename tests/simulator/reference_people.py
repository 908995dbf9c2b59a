"""What the SimPy models of docs/reference/people.md share: riders, loads, doors and patience.

Like the models of the ideal world that they build on, they share no code with the kernel and were
written without reading it. Keep it so: where the two disagree, settle it from the rules. They have
no plans.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from simpy.events import NORMAL

from tests.simulator.reference_energy import RIDER_KG, flight_wh
from tests.simulator.reference_model import Car, Clock, Lift, Outcome, Person, Phase


class Role(IntEnum):
    CALLS = 0
    TAILGATES = 1  # follows the last row before it that does not
    FALSE_CALL = 2
    TAKES_STAIRS = 3


class Ending(IntEnum):
    DELIVERED = 0
    GAVE_UP = 1
    STAIRS = 2
    ABANDONED = 3


@dataclass(frozen=True)
class Kind:
    places: int = 1
    mass_kg: float = RIDER_KG
    transfer_s: float | None = None  # None is the car's
    banks: tuple[str, ...] | None = None

    def fits(self, lift: Lift, load: int = 0, load_kg: float = 0.0) -> bool:
        return (
            load + self.places <= lift.capacity
            and load_kg + self.mass_kg <= lift.drive.rated_load_kg
        )


@dataclass(eq=False)
class Rider(Person):
    """A row of the traffic with its draws, which may be a false call."""

    kind: Kind = Kind()
    role: Role = Role.CALLS
    factor_in: float = 1.0
    factor_out: float = 1.0
    hold_s: float = 0.0
    patience_s: float = math.inf
    ending: Ending | None = None  # from when they leave the hall

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def is_real(self) -> bool:
        """Whether there is someone behind the call."""
        return self.role is not Role.FALSE_CALL and self.ending is not Ending.GAVE_UP

    def can_use(self, lift: Lift) -> bool:
        return (
            self.origin in lift.serves
            and self.destination in lift.serves
            and self.kind.fits(lift)
            and (not self.kind.banks or lift.bank in self.kind.banks)
        )

    def stop_waiting(self, ending: Ending, time_s: float) -> None:
        self.ending = ending
        self.pickup_s = self.dropoff_s = time_s
        self.board_s = self.exit_s = math.inf


class Leg(NamedTuple):
    origin: int
    destination: int
    load: int
    load_kg: float


class RealCar(Car):
    """A car that counts places and mass, whose riders take their own time, and that can reopen.

    `aboard` holds riders, and at a panel also false calls.
    """

    def __init__(self, *arguments, **keys) -> None:
        super().__init__(*arguments, **keys)
        self.closing_s = 0.0  # when the doors last started to close
        self.reopened = 0  # how often since they opened from closed
        self.legs: list[Leg] = []
        self.openings_s: list[float] = []

    def load(self) -> tuple[int, float]:
        kinds = [rider.kind for rider in self.aboard if rider.is_real]
        return sum(kind.places for kind in kinds), sum(kind.mass_kg for kind in kinds)

    def is_full(self) -> bool:
        return self.load()[0] == self.lift.capacity

    def has_room_for(self, rider: Rider) -> bool:
        return rider.kind.fits(self.lift, *self.load())

    def stands_open(self) -> bool:
        return self.phase in (Phase.TRANSFERRING, Phase.DWELLING)

    def can_reopen(self, now: float) -> bool:
        return (
            self.phase is Phase.CLOSING
            and self.reopened < self.lift.reopenings
            and now < self.closing_s + self.lift.door_close_s
        )

    def reopen(self, now: float) -> None:
        share, reopened = (now - self.closing_s) / self.lift.door_close_s, self.reopened
        self._open(now)
        self.due_s, self.reopened = now + share * self.lift.door_open_s, reopened + 1

    def step(self) -> None:
        if self.phase is Phase.DWELLING:
            self.closing_s = self.due_s
        super().step()

    def _open(self, now: float) -> None:
        super()._open(now)
        self.reopened = 0
        self.openings_s.append(now)

    def _land(self) -> None:
        self.legs.append(Leg(self.floor, self.target, *self.load()))
        super()._land()

    def _flight_wh(self) -> float:
        rise_m = self.levels_m[self.target] - self.levels_m[self.floor]
        flight_s, riders = self.flight_s[self.floor, self.target], self.load()[1] / RIDER_KG
        return flight_wh(self.lift.drive, rise_m, riders, flight_s, self.lift.speed_m_s)

    def _transfer_s(self, rider: Rider) -> float:
        return self.lift.transfer_s if rider.kind.transfer_s is None else rider.kind.transfer_s

    def _let_in(self, rider: Rider, pickup_s: float, now: float) -> None:
        self.aboard.append(rider)
        self.phase, self.due_s = Phase.TRANSFERRING, now
        if rider.is_real:
            rider.car, rider.pickup_s, rider.ending = self.number, pickup_s, Ending.DELIVERED
            rider.board_s = now + self._transfer_s(rider) * rider.factor_in
            self.due_s = rider.board_s + rider.hold_s

    def _let_out(self, rider: Rider, now: float) -> None:
        self.aboard.remove(rider)
        if rider.is_real:
            rider.dropoff_s = self.opened_s
            rider.exit_s = self.due_s = now + self._transfer_s(rider) * rider.factor_out


class Patience:
    """Has riders give up, unless a car stands open for them. `review` follows every event."""

    def __init__(
        self,
        env: Clock,
        cars: int,
        is_open_for: Callable[[Rider], bool],
        follow_up: Callable[[Rider], None],
    ) -> None:
        self.env, self.is_open_for, self.follow_up = env, is_open_for, follow_up
        self.priority = NORMAL + cars + 1  # after the cars' events and the retry of calls
        self.riders: list[Rider] = []  # in order of arrival
        self.due_s = math.inf

    def watch(self, rider: Rider) -> None:
        if rider.is_real and rider.patience_s < math.inf:
            self.riders.append(rider)

    def review(self) -> None:
        self.riders = [rider for rider in self.riders if rider.ending is None]
        due_s = min(map(self._due_s, self.riders), default=math.inf)
        if due_s < self.due_s:
            self.due_s = due_s
            self.env.at(due_s, self.priority).callbacks.append(self._expire)

    def _due_s(self, rider: Rider) -> float:
        if self.is_open_for(rider):
            return math.inf
        return max(rider.arrival_s + rider.patience_s, self.env.now)

    def _expire(self, _: object) -> None:
        now, self.due_s = self.env.now, math.inf
        if rider := next((rider for rider in self.riders if self._due_s(rider) == now), None):
            rider.stop_waiting(Ending.GAVE_UP, now)
            self.follow_up(rider)
        self.review()


class RealOutcome(Outcome):
    """The real people who did not take the stairs, those who did, and what each car did."""

    def __init__(self, rows: Sequence[Rider], cars: Sequence[RealCar]) -> None:
        super().__init__((row for row in rows if row.role in (Role.CALLS, Role.TAILGATES)), cars)
        self.walkers = [row for row in rows if row.role is Role.TAKES_STAIRS]
        self.legs = [car.legs for car in cars]
        self.openings_s = [car.openings_s for car in cars]

    def cost(
        self, wait: float, transit: float, squared_wait: float, energy: float, give_up: float
    ) -> float:
        total = energy * (sum(self.motor_wh) + sum(self.door_wh))
        for rider in self:
            wait_s, transit_s = rider.pickup_s - rider.arrival_s, rider.dropoff_s - rider.pickup_s
            total += wait * wait_s + transit * transit_s + squared_wait * wait_s**2
            total += give_up * (rider.ending is Ending.GAVE_UP)
        return total
