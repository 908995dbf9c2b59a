"""A batch of buildings with up and down buttons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch, ChoiceError, empty_world, load, packed, unpacked, widened
from simulator.kernel import relative
from simulator.kernel.buttons import accounts, events, features, plans, sights, snapshots
from simulator.kernel.buttons.records import BOARD, BOARDING, CALL, PRESS, Halls
from simulator.kernel.features import layout
from simulator.kernel.records import LEG, LINE, NONE, OPENING, Array, World
from simulator.tables.installation import Installation, copy_records
from simulator.traffic import Arrivals

_CHANGING = {
    "boards": BOARD,
    "queues": LINE,
    "lit": np.bool_,
    "calls": CALL,
    "boardings": BOARDING,
    "legs": LEG,
    "openings": OPENING,
    "presses": PRESS,
}
_LOGS = ("legs", "openings", "presses")


class ButtonBatch(Batch):
    """Each building stands at the offer of a call, whose floor is `origin`. A choice of -1 leaves
    the call with no car. An episode ends when all its riders are delivered.

    With `sampling`, a building also stops just before each rider arrives, as training needs.
    One call is offered again then, in place of the rounds that offer them all.
    """

    def __init__(
        self, installation: Installation, arrivals: Sequence[Arrivals], sampling: bool = False
    ) -> None:
        self.installation, most = installation, max(map(len, arrivals))
        self.world = empty_world(installation, len(arrivals), most)
        self.halls = _empty_halls(installation, len(arrivals), most)
        for building, riders in enumerate(arrivals):
            self._load(building, riders)
        self.halls.boards["sampling"] = sampling
        self._go_on(np.arange(len(arrivals)))

    def restart(self, building: int, arrivals: Arrivals) -> None:
        self.world = self.world._replace(riders=widened(self.world.riders, len(arrivals)))
        self._load(building, arrivals)
        self._go_on(np.array([building]))

    def stop(self, buildings: NDArray[np.bool_]) -> None:
        self.halls.boards["done"][buildings], self.halls.boards["offered"][buildings] = True, NONE
        self._go_on(np.flatnonzero(buildings))

    @property
    def active(self) -> NDArray[np.bool_]:
        return ~self.halls.boards["done"]

    @property
    def waiting(self) -> NDArray[np.int64]:
        return self.halls.boards["waiting"].copy()

    @property
    def assigned(self) -> NDArray[np.int32]:
        """How many riders each car has aboard, plus its calls other than the one on offer."""
        holds = self.call()["car"][:, None] == np.arange(self.installation.num_cars)
        return np.asarray(self.world.cars["assigned"] - holds)

    def call(self) -> Array:
        """The call on offer in each building, as OPEN_CALL records."""
        return sights.offered_calls(self.halls)

    def calls(self) -> Array:
        """[building, place], from the oldest. A direction of 0 fills up the shorter lists."""
        return sights.open_calls(self.halls)

    def cars(self) -> Array:
        """[building, car] of SIGHT."""
        return sights.see_cars(self.world)

    def stops(self, building: int, car: int) -> NDArray[np.int64]:
        return plans.list_stops(self.world, self.halls, building, car)

    def offers(self) -> Array:
        plans.make_offers(self.world, self.halls)
        return copy_records(self.world.offers)

    def features(self) -> NDArray[np.float32]:
        at = layout(self.installation.building.floors, self.installation.num_cars)
        rows = np.zeros((len(self), at.size), np.float32)
        features.write_features(rows, at, self.world, self.halls)
        return rows

    def relative_features(self) -> NDArray[np.float32]:
        size = relative.BLOCKS + self.installation.num_cars * relative.BLOCK_SIZE
        rows = np.zeros((len(self), size), np.float32)
        features.write_relative(rows, self.installation.profile, self.world, self.halls)
        return rows

    def picked(self, car: Any, chooser: str) -> list[Any]:
        if car is not None and self.as_choices([car], chooser)[0] == NONE:
            raise ChoiceError(f"{chooser} chose car -1; for no car yet, return None")
        return [NONE if car is None else car]

    def assign(self, cars: Any, chooser: str = "the caller") -> None:
        self._choose(cars, chooser)
        self._go_on(np.arange(len(self)))

    def step(self, cars: Any, chooser: str = "the caller") -> NDArray[np.float64]:
        charged, everyone = self.halls.boards["charged"], np.arange(len(self))
        if np.isnan(charged).any():  # a snapshot's books start where it stands
            charged[:] = self.totals(everyone)
        self._choose(cars, chooser)
        totals = self.totals(everyone)
        self._go_on(everyone)
        if len(ended := np.flatnonzero(~self.active)):
            totals[ended] = self.totals(ended)
        rewards, charged[:] = charged - totals, totals
        return np.asarray(rewards)

    def totals(self, buildings: NDArray[np.intp], informed: bool = False) -> NDArray[np.float64]:
        """The cost so far plus the plans'. Informed plans hold the riders who really wait."""
        add_up = accounts.informed_totals if informed else accounts.expected_totals
        return add_up(self.world, self.halls, buildings)

    def delivered(self, building: int) -> tuple[Array, dict[str, Array]]:
        """The riders who have come so far, and the logs of what delivers them.

        If some are under way, a copy goes on in which each new call gets the cheapest car."""
        alone, place = self, building
        if self.active[building] or self.waiting[building] or self.assigned[building].any():
            alone, place = self._finished_copy(building), 0
        board = alone.halls.boards[place]
        logs = {log: copy_records(getattr(alone.halls, log)[place, : board[log]]) for log in _LOGS}
        return alone.assigned_riders(place), logs

    def snapshot(self, building: int) -> "ButtonBatch":
        """A batch of one, whose halls hold the riders that a controller would expect."""
        return self._snapshots([building])

    def present(self) -> "ButtonBatch":
        return self._snapshots(range(len(self)))

    def with_later_riders(self, arrivals: Arrivals) -> "ButtonBatch":
        return self._followed_by(int(self.world.groups["next_rider"][0]), arrivals)

    def _load(self, building: int, arrivals: Arrivals) -> None:
        load(self.world, self.installation, building, arrivals)
        halls = self.halls
        halls.boards[building] = halls.boardings[building] = halls.lit[building] = 0
        halls.queues["first"][building] = NONE
        board = halls.boards[building]
        board["reassign"] = self.installation.building.reassign
        board["retry_s"], board["sampled"] = np.inf, NONE

    def _choose(self, cars: Any, chooser: str) -> None:
        choices = self.as_choices(cars, chooser)
        refused = events.first_refusal(self.world, self.halls, choices)
        if refused != NONE:
            raise ChoiceError(f"{chooser} chose {self._fault(refused, int(choices[refused]))}")
        events.choose(self.world, self.halls, choices)

    def _fault(self, building: int, car: int) -> str:
        call = f"the call at floor {self.installation.building.labels[self.origin[building]]}"
        if car == NONE:
            return f"no car for {call}, which has waited an hour, though every car is idle"
        if not (
            0 <= car < self.installation.num_cars and self.world.cars[building, car]["in_service"]
        ):
            return super()._fault(building, car)
        return f"car {car}, which cannot answer {call} (see state.eligible)"

    def _go_on(self, buildings: NDArray[np.intp]) -> None:
        """The kernel stops at a building whose logs are full, and goes on once they are wider."""
        while True:
            buildings = buildings[events.go_on(self.world, self.halls, buildings) :]
            if not len(buildings):
                return
            room = 2 * self.halls.legs.shape[1]
            wider = {log: widened(getattr(self.halls, log), room) for log in _LOGS}
            self.halls = self.halls._replace(**wider)

    def _finished_copy(self, building: int) -> "ButtonBatch":
        def own(parts: Any, shared: int) -> list[Array]:
            changing = (copy_records(array[building : building + 1]) for array in parts[shared:])
            return [*parts[:shared], *changing]

        alone = self._around(World(*own(self.world, 4)), Halls(*own(self.halls, 4)))
        alone.world.groups["riders"] = alone.world.groups["next_rider"]
        alone.halls.boards["done"] = False
        while alone.active[0]:
            holder, cheapest = alone.call()["car"], alone.offers()["marginal_cost"].argmin(axis=1)
            alone.assign(np.where(holder == NONE, cheapest, holder))
        return alone

    def _snapshots(self, buildings: Sequence[int]) -> "ButtonBatch":
        world, halls = self.world, self.halls
        room = max(snapshots.room_needed(world, halls, building) for building in buildings)
        other = self._around(
            empty_world(self.installation, len(buildings), room),
            _empty_halls(self.installation, len(buildings), 0),
        )
        other.world.riders.view(np.uint8).fill(0)
        other.world.lines.view(np.uint8).fill(0)
        for place, building in enumerate(buildings):
            snapshots.extract(world, halls, building, other.world, other.halls, place)
        return other

    def _around(self, world: World, halls: Halls) -> "ButtonBatch":
        other = ButtonBatch.__new__(ButtonBatch)
        other.installation, other.world, other.halls = self.installation, world, halls
        return other

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | packed(self.halls, _CHANGING)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.halls = Halls(*self.installation.panel, **unpacked(state, _CHANGING))


def new_batch(installation: Installation, arrivals: Sequence[Arrivals]) -> Batch:
    """A batch for the building's kind of call."""
    return (ButtonBatch if installation.building.has_buttons else Batch)(installation, arrivals)


def _empty_halls(installation: Installation, buildings: int, riders: int) -> Halls:
    buttons = len(installation.panel.buttons)
    logged = riders + 2 * buttons + 1  # the logs grow when they need to
    return Halls(
        *installation.panel,
        np.zeros(buildings, BOARD),
        np.zeros((buildings, buttons), LINE),
        np.zeros((buildings, buttons), np.bool_),
        np.zeros((buildings, buttons), CALL),
        np.zeros((buildings, installation.num_cars), BOARDING),
        np.zeros((buildings, logged), LEG),
        np.zeros((buildings, logged), OPENING),
        np.zeros((buildings, logged), PRESS),
    )
