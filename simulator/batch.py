"""Many copies of one building, each with its own riders, stepped together."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.kernel import stepping
from simulator.kernel.belief import snapshots
from simulator.kernel.belief.dispatching import Rule
from simulator.kernel.belief.plans import room_for_plans
from simulator.kernel.decision import Control, Decision, Move
from simulator.kernel.records import NONE, Array, Worlds
from simulator.kernel.rows import truth
from simulator.tables.installation import Installation
from simulator.traffic import MAX_RIDERS, Arrivals
from simulator.worlds import arrays
from simulator.worlds.decisions import WHOLE_SIGHT, Decisions, Sight
from simulator.worlds.meter import IMAGINED
from utils.errors import InputError

_NO_CHOICES = np.empty(0, np.int64)
_UNMETERED = nullcontext()
_STILL_DUE = (Decision.CALL, Decision.MOVE, Decision.PARK)  # when no one else comes


class ChoiceError(InputError):
    """A controller chose a car, a move or a floor that the rules do not allow."""


class Batch(Decisions):
    """Each building stands at its next decision, until a choice moves it on. A choice is a car, a
    move or a floor to park at. -1 is no car yet for a call, and the car's home for a floor.

    A batch knows who really waits and who will come, so a controller gets a `View` of it.
    """

    def __init__(
        self,
        installation: Installation,
        arrivals: Sequence[Arrivals],
        sampling: bool = False,
        short_cuts: bool = True,
        control: Control = Control.ASSIGN,
        sight: Sight = WHOLE_SIGHT,
    ) -> None:
        """With `sampling`, a building also stops as each rider comes to a button, as training
        needs. One call is offered again then, in place of the rounds that offer them all, and the
        cars keep no logs. Without `short_cuts` it gives the same results, more slowly."""
        installation.check_control(control)
        worlds = arrays.empty_worlds(installation, len(arrivals), max(map(len, arrivals)))
        for building, riders in enumerate(arrivals):
            arrays.reset(worlds, installation, building, control)
            worlds = arrays.with_arrivals(worlds, installation, building, riders)
        worlds.status["sampling"] = sampling
        worlds.status["is_plain"] &= short_cuts
        worlds.status["plans_hold"] &= short_cuts
        self.installation, self._worlds = installation, worlds
        self.sight, self._is_real = sight, True
        self._go_on()

    @classmethod
    def around(
        cls, installation: Installation, worlds: Worlds, sight: Sight = WHOLE_SIGHT
    ) -> "Batch":
        batch = cls.__new__(cls)
        batch.installation, batch._worlds, batch.sight = installation, worlds, sight
        return batch

    @property
    def worlds(self) -> Worlds:
        return self._worlds

    @property
    def progress(self) -> float:
        """The share of their riders that the buildings have met."""
        status = self._worlds.status
        return float(status["next_arrival"].sum() / max(1, status["arrivals"].sum()))

    @property
    def riders_met(self) -> int:
        """In all the buildings together."""
        return int(self._worlds.status["rides"].sum())

    @property
    def waiting(self) -> NDArray[np.int64]:
        """How many wait for a car in each building's halls. A false call counts as one."""
        cars = self._worlds.cars
        assigned, status = cars["assigned"] - cars["calls"] - cars["aboard"], self._worlds.status
        return np.asarray(status["queuing"] + status["following"] + assigned.sum(axis=1))

    def truth(self) -> NDArray[np.float32]:
        """A row for each building whose cars are driven, with its real queues."""
        rows = np.zeros((len(self), truth.size(self.installation.building.floors)), np.float32)
        truth.write_rows(rows, self._driven())
        return rows

    def samples(self, everyone: bool = False) -> Array:
        """What training needs to know of each building, as SAMPLE records."""
        self._check_shown("reading the books")
        samples = np.zeros(len(self), stepping.SAMPLE)
        stepping.take_samples(self._worlds, room_for_plans(self._worlds), samples, everyone)
        return samples

    def totals(self) -> NDArray[np.float64]:
        """Each building's cost so far, plus that of plans with the riders who really wait."""
        return np.asarray(self.samples(everyone=True)["total"])

    def assign(self, cars: Any, chooser: str = "the caller") -> None:
        """Make each building's choice, without running any plan."""
        self._go_on(self.as_choices(cars, chooser), False, chooser)

    def step(self, cars: Any, chooser: str = "the caller") -> NDArray[np.float64]:
        """Make the choices, and return each building's reward."""
        self._go_on(self.as_choices(cars, chooser), True, chooser)
        return self._status("reward")

    def follow(
        self,
        rule: Rule,
        building: int,
        decisions: int,
        most_under_way: int = MAX_RIDERS,
        most_waiting: int = MAX_RIDERS,
    ) -> NDArray[np.float64]:
        """Make one building's next choices by a rule, and return their marginal costs. Those are
        infinite beyond the end, and from where it had more riders than one of the limits."""
        costs, done, limits = np.full(decisions, np.inf), 0, (most_under_way, most_waiting)
        while True:
            worlds, room = self._with_plans(), room_for_plans(self._worlds)
            with self._metered():
                done += stepping.follow_rule(worlds, room, building, *rule, costs[done:], limits)
            if worlds.status["decision"][building] != Decision.PENDING.value:
                return costs
            self._go_on()

    def restart(self, building: int, arrivals: Arrivals) -> None:
        """Give one building a new episode."""
        modes = self._worlds.status[["sampling", "is_plain", "plans_hold"]]
        kept = modes[building].item()
        arrays.reset(self._worlds, self.installation, building, self.control)
        modes[building] = kept
        self.expect(building, arrivals)

    def expect(self, building: int, arrivals: Arrivals) -> None:
        """Let these riders come to one building from now on, in place of those who were to."""
        self._worlds = arrays.with_arrivals(self._worlds, self.installation, building, arrivals)
        self._go_on()

    def stop(self, buildings: NDArray[np.bool_]) -> None:
        """End these buildings' episodes here: their remaining riders never come."""
        stepping.stop(self._worlds, np.flatnonzero(buildings))

    def snapshot(self, building: int | None = None) -> "Batch":
        """One building, or else all, as a controller believes it to be, with no past or future."""
        buildings = np.arange(len(self)) if building is None else np.array([building])
        room = snapshots.room_needed(self._worlds.status, self._worlds.cars, buildings)
        worlds = arrays.present_worlds(self.installation, len(buildings), room)
        snapshots.take_snapshots(self._worlds, buildings, worlds)
        return Batch.around(self.installation, worlds, self.sight)

    def with_later_riders(self, arrivals: Arrivals) -> "Batch":
        """A copy of a batch of one with this future. It keeps its past if that hides nothing."""
        hides = self.installation.has_routes or not self._worlds.status["plans_hold"][0]
        other = self.snapshot(0) if hides else copy.copy(self)
        other.expect(0, arrivals)
        return other

    def finish(self) -> None:
        """Let no one else come, and deliver the riders who have called. A rider who has just come
        to a panel is left out, and what is still to be decided gets the usual choice."""
        status = self._worlds.status
        status["arrivals"], status["plans_hold"] = status["next_arrival"], False
        status["rides"] -= (self.decision == Decision.RIDER.value) & ~status["is_late"]
        status["decision"][~np.isin(self.decision, _STILL_DUE)] = Decision.PENDING.value
        self._go_on()
        while self.active.any():
            self.assign(np.where(self.holder == NONE, self.usual_choices(), self.holder))

    def delivered(self, building: int) -> tuple[Array, ...]:
        """The people and the logs of one building once it has been finished, in a copy if need be.
        They may be views of the batch's own."""
        worlds = self._worlds
        if self.active[building] or worlds.cars["event_s"][building].min() < np.inf:
            alone = Batch.around(self.installation, arrays.copy_of(worlds, building))
            alone.sight, alone._is_real = self.sight, self._is_real
            alone.finish()
            worlds, building = alone.worlds, 0
        status = worlds.status[building]
        logs = (getattr(worlds, log)[building, : status[log]] for log in arrays.LOGS)
        return worlds.people[building], *logs

    def picked(self, car: Any, chooser: str) -> list[Any]:
        """What `pick`, `drive` or `park` returned, as the choices of a batch of one."""
        decision, building = self._worlds.status["decision"][0], self.installation.building
        if decision == Decision.PARK.value and car is not None:
            try:
                return [building.index(car)]
            except InputError as error:
                raise ChoiceError(f"{chooser} cannot park there: {error}") from None
        if decision not in (Decision.CALL.value, Decision.PARK.value):
            return [car]
        if car is not None and self.as_choices([car], chooser)[0] == NONE:
            raise ChoiceError(f"{chooser} chose car -1; for no car yet, return None")
        return [NONE if car is None else car]

    def as_choices(self, cars: Any, chooser: str) -> NDArray[np.int64]:
        choices = np.asarray(cars)
        if choices.dtype.kind not in "iu" or choices.shape != (len(self),):
            shown = cars[0] if isinstance(cars, list) and len(cars) == 1 else cars
            wanted = "a move" if self.control == Control.DRIVE else "a car's number"
            raise ChoiceError(f"{chooser} chose {shown!r}, which is not {wanted}")
        if choices.dtype == np.uint64:  # the largest would turn into -1, which means no car
            choices = np.minimum(choices, np.iinfo(np.int64).max)
        return choices.astype(np.int64)

    def _go_on(
        self, choices: NDArray[np.int64] = _NO_CHOICES, rewards: bool = False, chooser: str = ""
    ) -> None:
        with self._metered():
            outcome = stepping.step(self._worlds, room_for_plans(self._worlds), choices, rewards)
            while outcome == stepping.LOGS_FULL:
                self._worlds = arrays.with_wider_logs(self._worlds)
                room = room_for_plans(self._worlds)
                outcome = stepping.step(self._worlds, room, _NO_CHOICES, rewards)
        if outcome != stepping.DONE:
            raise ChoiceError(f"{chooser} chose {self._fault(outcome, int(choices[outcome]))}")

    def _metered(self) -> AbstractContextManager[None]:
        """Around whatever moves the buildings on."""
        return _UNMETERED if self._is_real else self._imagining()

    @contextmanager
    def _imagining(self) -> Iterator[None]:
        self._check_shown("playing a copy of the building, which would give its plans")
        before = self.riders_met
        yield
        IMAGINED.add(self.riders_met - before)

    def _fault(self, building: int, choice: int) -> str:
        status, labels = self._worlds.status[building], self.installation.building.labels
        if status["decision"] == Decision.PARK:
            floor = labels[choice] if 0 <= choice < len(labels) else choice
            return f"to park car {status['subject']} at floor {floor}, which it does not serve"
        if status["decision"] != Decision.MOVE:
            return self._wrong_car(building, choice)
        if not 0 <= choice < len(Move):
            return f"move {choice}, but the moves are numbered 0 to {len(Move) - 1}"
        allowed = ", ".join(move.name for move in Move if status["moves"][move])
        where = f"car {status['subject']} at floor {labels[status['origin']]}"
        return f"{Move(choice).name} for {where}, whose moves are {allowed} (see state.moves)"

    def _wrong_car(self, building: int, car: int) -> str:
        count, labels = self.installation.num_cars, self.installation.building.labels
        is_call, origin = self.decision[building] == Decision.CALL, labels[self.origin[building]]
        call = f"the call at floor {origin}"
        if is_call and car == NONE:
            return f"no car for {call}, which has waited an hour, though every car is idle"
        if not 0 <= car < count:
            return f"car {car}, but the cars are numbered 0 to {count - 1}"
        if not self._worlds.cars["in_service"][building, car]:
            return f"car {car}, which is out of service (see state.eligible)"
        if is_call:
            return f"car {car}, which cannot answer {call} (see state.eligible)"
        kind = self.kind[building]
        if not self._worlds.fits["is_open"][self._worlds.cars["kind"][building, car], kind]:
            name = self.installation.riders[kind].name
            return f"car {car}, which is not open to the kind {name!r} (see state.eligible)"
        trip = f"floor {origin} and floor {labels[self.destination[building]]}"
        if self.installation.has_routes:
            return f"car {car}, which makes no rides between {trip} (see state.eligible)"
        return f"car {car}, which does not serve both {trip} (see state.eligible)"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_worlds": arrays.packed(self._worlds)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _worlds=arrays.unpacked(state["installation"], state["_worlds"]))
