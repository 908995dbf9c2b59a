"""Making, filling, widening and copying the arrays of the kernel's `Worlds`."""

from functools import lru_cache
from typing import Any

import numpy as np

from simulator.kernel.decision import Control, Decision
from simulator.kernel.records import (
    CALL,
    CAR,
    COMING,
    LEG,
    LINE,
    LINES_PER_FLOOR,
    NONE,
    OFFER,
    OPENING,
    PRESS,
    RIDE,
    SOMEONE,
    STATUS,
    UNASKED,
    Array,
    Doing,
    Worlds,
)
from simulator.kernel.riders import PERSON, Role
from simulator.parts.draws import kinds_of
from simulator.tables.installation import Installation, copy_records
from simulator.traffic import Arrivals

LOGS = {"rides": RIDE, "legs": LEG, "openings": OPENING, "presses": PRESS}
_CHANGING = {
    "status": STATUS,
    "cars": CAR,
    "lines": LINE,
    "offers": OFFER,
    "queues": LINE,
    "calls": CALL,
    "arrivals": COMING,
    "people": SOMEONE,
    **LOGS,
}


def present_worlds(installation: Installation, buildings: int, rides: int) -> Worlds:
    """All zeros, with room for this many rides, and for the presses that one choice can end. It has
    none yet for a future or for another log."""
    cars, buttons = installation.num_cars, len(installation.buttons)
    arrivals, people, legs, openings = _no_room(buildings)
    return Worlds(
        *installation.tables,
        np.zeros(buildings, STATUS),
        np.zeros((buildings, cars), CAR),
        np.zeros((buildings, cars, len(installation.halls), LINES_PER_FLOOR), LINE),
        np.zeros((buildings, cars), OFFER),
        np.zeros((buildings, buttons), LINE),
        np.zeros((buildings, buttons), CALL),
        arrivals,
        people,
        np.zeros((buildings, rides), RIDE),
        legs,
        openings,
        np.zeros((buildings, buttons), PRESS),
    )


@lru_cache(maxsize=4)
def _no_room(buildings: int) -> tuple[Array, ...]:
    """A `State` is made for every decision, so it shares what is empty."""
    return tuple(np.zeros((buildings, 0), kind) for kind in (COMING, SOMEONE, LEG, OPENING))


def empty_worlds(installation: Installation, buildings: int, riders: int) -> Worlds:
    """With logs that will probably do for this many riders."""
    cars, buttons = installation.num_cars, len(installation.buttons)
    return present_worlds(installation, buildings, riders + 1)._replace(
        arrivals=np.empty((buildings, riders), COMING),
        legs=np.empty((buildings, 2 * riders + cars), LEG),
        openings=np.empty((buildings, 2 * riders + cars), OPENING),
        presses=np.empty((buildings, riders + 2 * buttons if buttons else 0), PRESS),
    )


def reset(worlds: Worlds, installation: Installation, building: int, control: Control) -> None:
    """Put one building at time 0, with no riders."""
    worlds.status[building] = installation.status[0]
    worlds.cars[building].view(np.uint8)[:] = installation.cars.view(np.uint8)  # as `copy_records`
    worlds.lines["first"][building] = worlds.queues["first"][building] = NONE
    if control != Control.ASSIGN:
        status, cars = worlds.status[building], worlds.cars[building]
        status["plans_hold"], status["is_driven"] = False, control == Control.DRIVE
        if control == Control.PARK:
            cars["asks_to_park"], cars["berth"] = True, UNASKED


def with_arrivals(
    worlds: Worlds, installation: Installation, building: int, arrivals: Arrivals
) -> Worlds:
    """These take the place of a building's future, which goes on if it had ended."""
    if len(arrivals) > worlds.arrivals.shape[1]:
        worlds = worlds._replace(arrivals=_widened(worlds.arrivals, len(arrivals)))
    status, coming = worlds.status[building], worlds.arrivals[building, : len(arrivals)]
    for name in ("arrival_s", "origin", "destination"):
        coming[name] = arrivals[name]
    coming["rider"] = status["rides"] + np.arange(len(arrivals))
    coming["kind"], coming["source"] = kinds_of(arrivals), arrivals["origin"]
    if installation.has_routes:
        arrivals = _after_first_walks(installation, arrivals, coming)
    status["next_arrival"], status["arrivals"] = 0, len(arrivals)
    if status["decision"] == Decision.ENDED:
        status["decision"] = Decision.PENDING
    if arrivals.dtype == PERSON or worlds.people.size:
        return _with_people(worlds, building, arrivals)
    return worlds


def _after_first_walks(installation: Installation, arrivals: Arrivals, coming: Array) -> Arrivals:
    """Those who first walk to the other level of a pair call there, and later. It changes `coming`,
    and returns the arrivals with those times."""
    starts = installation.routes.start[coming["kind"], coming["origin"], coming["destination"]]
    walks = starts != coming["origin"]
    if arrivals.dtype == PERSON:
        walks &= arrivals["role"] != Role.TAKES_STAIRS
    coming["origin"][walks] = starts[walks]
    coming["arrival_s"][walks] += installation.building.change_s
    later = arrivals.copy()
    later["arrival_s"] = coming["arrival_s"]
    coming[:] = coming.take(coming["arrival_s"].argsort(kind="stable"))
    return later


def _with_people(worlds: Worlds, building: int, arrivals: Arrivals) -> Worlds:
    status = worlds.status[building]
    first = int(status["rides"])
    # The other buildings' riders need records too, and zeros are ordinary ones.
    most = int((worlds.status["rides"] + worlds.status["arrivals"]).max())
    worlds = worlds._replace(people=_widened(worlds.people, most))
    people = worlds.people[building, first : first + len(arrivals)]
    people.view(np.uint8)[:] = 0
    for name in arrivals.dtype.names or ():
        people[name] = arrivals[name]
    is_gone = (people["role"] == Role.FALSE_CALL) | (people["role"] == Role.TAKES_STAIRS)
    people["doing"][is_gone] = Doing.IS_GONE
    status["has_patience"] |= people["patience_s"].any()
    status["is_plain"] = status["plans_hold"] = False
    return worlds


def with_wider_logs(worlds: Worlds) -> Worlds:
    """Each has room for twice what it holds, and for whatever the next event adds."""
    spare = 2 * len(worlds.buttons) + 64
    rooms = {log: 2 * int(worlds.status[log].max()) + spare for log in LOGS}
    return worlds._replace(**{log: _widened(getattr(worlds, log), rooms[log]) for log in LOGS})


def copy_of(worlds: Worlds, building: int) -> Worlds:
    """One building by itself, with its past and its future."""
    parts = {name: getattr(worlds, name)[building : building + 1] for name in _CHANGING}
    return worlds._replace(**{name: copy_records(part) for name, part in parts.items()})


def packed(worlds: Worlds) -> dict[str, Any]:
    """What changes, as bytes."""
    arrays = {name: getattr(worlds, name) for name in _CHANGING}
    return {name: (array.shape, array.tobytes()) for name, array in arrays.items()}


def unpacked(installation: Installation, parts: dict[str, Any]) -> Worlds:
    """Arrays from Ray are read-only, and unpickled record types are new objects. Either would
    send Numba down a slow path, so the arrays are made anew."""
    arrays = (
        np.frombuffer(bytearray(parts[name][1]), kind).reshape(parts[name][0])
        for name, kind in _CHANGING.items()
    )
    return Worlds(*installation.tables, *arrays)


def _widened(records: Array, room: int) -> Array:
    """Records, [building, index], with room for at least this many in each building."""
    if room <= records.shape[1]:
        return records
    wider = np.zeros((len(records), room), records.dtype)
    wider.view(np.uint8)[:, : records.shape[1] * records.itemsize] = records.view(np.uint8)
    return wider
