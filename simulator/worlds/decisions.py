"""What a controller may know of the decision that is due in each of many buildings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.belief import dispatching, offers, shown, sweeping
from simulator.kernel.belief.dispatching import Dispatch
from simulator.kernel.belief.plans import room_for_plans
from simulator.kernel.decision import Control, Decision, Move
from simulator.kernel.records import ABOARD, NOBODY, NONE, Array, Worlds
from simulator.kernel.rows import driver, flat, raw, relative
from simulator.tables.installation import Installation, copy_records
from utils.errors import InputError


class Sight(NamedTuple):
    """What a controller is shown. A task may show it less than there is to know."""

    is_raw: bool = False  # it sees no plan and no offer, and cannot play a copy to find them
    most_cars: int = 0  # unless 0, its observation is that for any building, of this many cars


WHOLE_SIGHT = Sight()


class HiddenError(InputError):
    """A controller has asked for what its task does not show."""


class Decisions:
    """Arrays are [building] or [building, car], with floors as indices from 0. They are copies, and
    mean nothing where a building is not `active`. A decision is of a rider, a call or a car.
    """

    installation: Installation
    sight = WHOLE_SIGHT
    _worlds: Worlds
    _is_real = False  # and not a controller's view or copy, to which `sight` applies

    def __len__(self) -> int:
        return len(self._worlds.status)

    @property
    def control(self) -> Control:
        if self._worlds.status["is_driven"][0]:
            return Control.DRIVE
        return Control.PARK if self._worlds.cars["asks_to_park"][0, 0] else Control.ASSIGN

    @property
    def decision(self) -> NDArray[np.int32]:
        """Its kind, as a `Decision`."""
        return self._status("decision")

    @property
    def active(self) -> NDArray[np.bool_]:
        return np.asarray(self._worlds.status["decision"] != Decision.ENDED.value)

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self._status("now_s")

    @property
    def origin(self) -> NDArray[np.int32]:
        return self._status("origin")

    @property
    def destination(self) -> NDArray[np.int32]:
        """-1 for a call."""
        return self._status("destination")

    @property
    def kind(self) -> NDArray[np.int32]:
        """Of a rider, as a place among the scenario's `riders`. It is -1 for a call."""
        return self._status("kind")

    @property
    def holder(self) -> NDArray[np.int32]:
        """The car that has the subject now, or -1. Only a call can have one."""
        return self._status("holder")

    @property
    def eligible(self) -> NDArray[np.bool_]:
        return self._worlds.offers["eligible"].copy()

    @property
    def assigned(self) -> NDArray[np.int32]:
        """How many riders and calls each car has, but for the subject."""
        assigned = self._worlds.cars["assigned"].copy()
        if Decision.CALL in self.installation.decisions:
            assigned -= self.holder[:, None] == np.arange(self.installation.num_cars)
        return assigned

    @property
    def car(self) -> NDArray[np.int32]:
        """The car that is to move."""
        return np.asarray(self._driven().status["subject"].clip(0))

    @property
    def moves(self) -> NDArray[np.bool_]:
        """[building, move]: which of them that car may make."""
        return np.array(self._driven().status["moves"], bool)

    @property
    def next_floor(self) -> NDArray[np.int32]:
        return np.array(self._driven().status["origin"])

    @property
    def mask(self) -> NDArray[np.bool_]:
        """[building, choice]: a driver's moves, or else the eligible cars."""
        return self.moves if self.control == Control.DRIVE else self.eligible

    def usual_choices(self) -> NDArray[np.int64]:
        """Those of ETD or, where the cars are driven, of the collective rule."""
        if self.control == Control.DRIVE:
            moves = np.empty(len(self), np.int64)
            sweeping.sweeping_moves(self._worlds, moves)
            return moves
        cheapest = self.offers()["marginal_cost"].argmin(axis=1)
        return np.where(self.decision == Decision.PARK.value, NONE, cheapest)

    def leaving(self) -> NDArray[np.bool_]:
        """[building, car, floor]: whether someone aboard leaves there."""
        return np.asarray(self._worlds.lines["first"][..., ABOARD] != NONE)

    def can_answer(self) -> NDArray[np.bool_]:
        """[building, place, car] for each of `calls`."""
        calls, cars = self.calls(), np.arange(self.installation.num_cars)
        is_in_set = self._worlds.buttons["cars"][calls["button"], None] >> cars & 1 > 0
        is_lit = calls["direction"][..., None] != 0
        return np.asarray(is_in_set & is_lit & self._worlds.cars["in_service"][:, None])

    def positions_m(self) -> NDArray[np.float64]:
        """Each car's height above the lowest floor."""
        heights_m = np.empty(self._worlds.cars.shape)
        shown.show_heights(self._worlds, heights_m)
        return heights_m

    def stops(self, building: int, car: int) -> NDArray[np.int64]:
        """The floors at which a car plans to open its doors, in order."""
        if self.control != Control.DRIVE:  # a driven car's are only its riders' floors
            self._check_shown("a car's planned stops")
        room = room_for_plans(self._worlds)
        shown.walk_plan(self._worlds, room, building, car, np.False_)
        end, count = room.summary["stops"][0], room.summary["stops_to_come"][0]
        floors, own = (
            room.stops["floor"][max(0, end - count) : end],
            self._worlds.cars[building, car],
        )
        if own["move"] in (Move.SERVE_UP, Move.SERVE_DOWN) and own["target"] not in floors:
            floors = np.append(own["target"], floors)  # a plan knows nothing of a driver's choice
        return floors.astype(np.int64)

    def planned_dropoffs_s(self, building: int, car: int, with_subject: bool) -> Array:
        """When a car plans to deliver its riders. The rider of the decision comes last."""
        room = room_for_plans(self._worlds)
        shown.walk_plan(self._with_plans(), room, building, car, np.bool_(with_subject))
        rides = room.rides[: room.summary["known"][0]]
        return np.asarray(rides["dropoff_s"][rides["kind"] != NOBODY])

    def offers(self) -> Array:
        """What the subject would add to each car's plan, as OFFER records."""
        offers.make_offers(self._with_plans(), room_for_plans(self._worlds))
        return copy_records(self._worlds.offers)

    def call(self) -> Array:
        """The call on offer, as SHOWN_CALL records."""
        return shown.offered_calls(self._with_calls())

    def calls(self) -> Array:
        """[building, place], from the oldest. A direction of 0 fills up the shorter lists."""
        return shown.open_calls(self._with_calls())

    def cars(self) -> Array:
        """[building, car] of SHOWN_CAR."""
        cars = np.empty(self._worlds.cars.shape, shown.SHOWN_CAR)
        shown.show_cars(self._with_calls(), cars)
        return cars

    def classic_choices(self, dispatch: Dispatch) -> NDArray[np.int64]:
        """Those of the collective rule or of HUFF."""
        choices, eligible = np.empty(len(self), np.int64), np.array(self.eligible, bool)
        dispatching.classic_choices(self._with_calls(), dispatch.value, eligible, choices)
        return choices

    def observation(self) -> NDArray[np.float32]:
        """The rows that an environment gives, but for its clipping."""
        if self.sight.most_cars:
            spare = max(0, self.sight.most_cars - self.installation.num_cars)
            return np.pad(self.relative_features(), ((0, 0), (0, spare * relative.BLOCK_SIZE)))
        is_raw = self.sight.is_raw or self.control == Control.DRIVE
        return self.raw_features() if is_raw else self.features()

    def raw_features(self) -> NDArray[np.float32]:
        """Rows with no plan and no cost in them."""
        if self.control == Control.DRIVE:
            return self.seen_by(self.car)
        layout = raw.layout(self.installation.building.floors, self.installation.num_cars)
        rows = self._zero_rows(layout.size)
        raw.write_rows(rows, layout, self._with_recent())
        return rows

    def seen_by(self, cars: NDArray[np.integer]) -> NDArray[np.float32]:
        """The row of one driven car in each building, whether or not it is its turn."""
        rows = self._zero_rows(driver.size(self.installation.building.floors))
        checked = np.arange(self.installation.num_cars)[np.broadcast_to(cars, len(self))]
        driver.write_rows(rows, self._driven(), checked)
        return rows

    def features(self) -> NDArray[np.float32]:
        self._with_plans()
        layout = flat.layout(self.installation.building.floors, self.installation.num_cars)
        rows = self._zero_rows(layout.size)
        flat.write_rows(rows, layout, self._with_recent(), room_for_plans(self._worlds))
        return rows

    def relative_features(self) -> NDArray[np.float32]:
        """The rows of an agent for any building."""
        self._with_plans()
        size = relative.BLOCKS + self.installation.num_cars * relative.BLOCK_SIZE
        rows = self._zero_rows(size)
        worlds, room = self._with_recent(), room_for_plans(self._worlds)
        for profile in self.installation.profiles:
            relative.write_rows(rows, profile, worlds, room)
        return rows

    def _zero_rows(self, size: int) -> NDArray[np.float32]:
        """They start at a multiple of 64 bytes, so JAX reads them with no copy."""
        numbers = np.zeros(len(self) * size + 16, np.float32)
        first = -numbers.ctypes.data % 64 // 4
        return numbers[first : first + len(self) * size].reshape(-1, size)

    def _status(self, field: str) -> Array:
        return np.array(self._worlds.status[field])

    def _driven(self) -> Worlds:
        if not self._worlds.status["is_driven"][0]:
            raise InputError("only a controller that drives has a car to move")
        return self._worlds

    def _check_shown(self, what: str) -> None:
        if self.sight.is_raw and not self._is_real:
            raise HiddenError(f"a task with raw observations does not allow {what}")

    def _with_plans(self) -> Worlds:
        self._check_shown("reading a plan or an offer")
        if self._worlds.status["is_driven"][0]:
            raise InputError("a driver has no plans and no offers, since no call belongs to a car")
        return self._worlds

    def _with_calls(self) -> Worlds:
        if Decision.CALL not in self.installation.decisions:
            raise InputError('this controller needs calls = "buttons"')
        return self._worlds

    def _with_recent(self) -> Worlds:
        """A building from one moment's facts has no past, and NaN in place of its counts."""
        if np.isnan(self._worlds.status["seen"][0, 0, 0]):
            raise InputError(
                "an agent's inputs need the recent traffic, but these facts lack `recent`: make "
                "the states with simulator.facts.FactReader, which keeps that count"
            )
        return self._worlds
