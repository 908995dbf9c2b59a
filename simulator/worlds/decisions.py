"""What a controller may know of the decision that is due in each of many buildings."""

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.belief import offers, shown
from simulator.kernel.belief.plans import room_for_plans
from simulator.kernel.decision import Decision
from simulator.kernel.records import Array, Worlds
from simulator.kernel.rows import flat, relative
from simulator.tables.installation import Installation, copy_records
from utils.errors import InputError


class Decisions:
    """Arrays are [building] or [building, car], with floors as indices from 0. They are copies, and
    mean nothing where a building is not `active`. The subject of a decision is a rider or a call.
    """

    installation: Installation
    _worlds: Worlds

    def __len__(self) -> int:
        return len(self._worlds.status)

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

    def positions_m(self) -> NDArray[np.float64]:
        return shown.positions_m(self._worlds)

    def stops(self, building: int, car: int) -> NDArray[np.int64]:
        """The floors at which a car plans to open its doors, in order."""
        plan = room_for_plans(self._worlds)
        shown.walk_plan(self._worlds, plan, building, car)
        end, count = plan.summary["stops"], plan.summary["stops_to_come"]
        return plan.stops["floor"][end - count : end].astype(np.int64)

    def offers(self) -> Array:
        """What the subject would add to each car's plan, as OFFER records."""
        offers.make_offers(self._worlds, room_for_plans(self._worlds))
        return copy_records(self._worlds.offers)

    def call(self) -> Array:
        """The call on offer, as SHOWN_CALL records."""
        return shown.offered_calls(self._with_calls())

    def calls(self) -> Array:
        """[building, place], from the oldest. A direction of 0 fills up the shorter lists."""
        return shown.open_calls(self._with_calls())

    def cars(self) -> Array:
        """[building, car] of SHOWN_CAR."""
        return shown.show_cars(self._with_calls())

    def features(self) -> NDArray[np.float32]:
        layout = flat.layout(self.installation.building.floors, self.installation.num_cars)
        rows = np.zeros((len(self), layout.size), np.float32)
        flat.write_rows(rows, layout, self._with_recent(), room_for_plans(self._worlds))
        return rows

    def relative_features(self) -> NDArray[np.float32]:
        """The rows of an agent for any building."""
        size = relative.BLOCKS + self.installation.num_cars * relative.BLOCK_SIZE
        rows = np.zeros((len(self), size), np.float32)
        relative.write_rows(
            rows, self.installation.profile, self._with_recent(), room_for_plans(self._worlds)
        )
        return rows

    def _status(self, field: str) -> Array:
        return np.array(self._worlds.status[field])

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
