"""The inputs of an agent for any building. Floors become bands, and times shares of a round trip.

A row describes the building and its traffic, and then has a block for each car. A block of zeros
is no car, so rows of different buildings can be filled up to one length.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.kernel.belief.offers import extra_cost, sum_up_plan
from simulator.kernel.belief.plans import Plan, Room, plan_in
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.records import (
    DOWN,
    NONE,
    RECENT_S,
    TRIP_KINDS,
    Array,
    Record,
    World,
    Worlds,
    world_of,
)
from simulator.kernel.rows.flat import bounded, has_no_row
from simulator.kernel.rules.estimates import fading
from simulator.kernel.rules.marks import has_floor

BANDS = 16
UNIT_TRIPS = 0.4  # the unit of time, in round trips: about as long as a journey
_BUILDING_COLUMNS, _CAR_COLUMNS = 12, 8
_PRIOR_S = 15.0  # keeps the first few riders of an episode from looking like a rush


class Profile(NamedTuple):
    """What the rows say of a building that never changes, from `simulator.tables.profile`. Among
    sky lobbies each bank has its own, as if it were a building."""

    unit_s: float
    unit_cost: float  # of a journey that takes `unit_s`
    handled_per_s: float  # the riders that full cars would carry in an up-peak
    stops: float  # in a round trip
    members: int  # a bit for each of its cars
    shares: Array  # [kind of trip] its share of the building's rides
    building: Array  # [input]; the first is the room in its cars
    cars: Array  # [car, input]
    bands: Array  # [floor, band]
    places: Array  # [floor] the share of the population below it


class RelativeColumn(IntEnum):
    """The first columns of a plan's description. The car's own follow, and then three blocks of
    bands: how soon it stops going up, how soon going down, and where its departure goes."""

    IS_A_CAR = 0
    UNTIL_FREE = 1
    LAST_PLACE = 2
    UNTIL_RETURN = 3
    STOPS = 4
    RIDERS = 5
    LOAD = 6
    PEAK_LOAD = 7
    UNTIL_DEPARTURE = 8  # from the lobby with riders: the last one planned, else the return
    DEPARTURE_LOAD = 9
    DEPARTURE_SOON = 10
    PLACE = 11
    DIRECTION = 12
    RIDER_TIME_LEFT = 13
    IS_IDLE = 14
    ENDS_AT_ENTRANCE = 15


_OWN = len(RelativeColumn)
_UP, _DOWN, _DEPARTURE = (_OWN + _CAR_COLUMNS + block * BANDS for block in range(3))
PLAN_SIZE = _DEPARTURE + BANDS

# Where the parts of a row start. The rider's two places come first.
BUILDING = 2
_TRAFFIC = BUILDING + _BUILDING_COLUMNS
_MIX = _TRAFFIC + len(RECENT_S) * TRIP_KINDS
BLOCKS = _MIX + TRIP_KINDS
# And of a car's block. Its plans are without the rider, then with.
ELIGIBLE, COST, REWARD, PLANS = range(4)
BLOCK_SIZE = PLANS + 2 * PLAN_SIZE


@lean_entry
def write_rows(rows: Array, profile: Profile, worlds: Worlds, room: Room) -> None:
    """Fill a row of zeros for each building whose decision is among the profile's cars. The offers
    come with it, from the same plans."""
    plan = plan_in(room)
    for building, row in enumerate(rows):
        world = world_of(worlds, building)
        if has_no_row(world) or not profile.members >> _first_eligible(world) & 1:
            continue
        _describe_building(row, profile, world.status)
        for index, offer in enumerate(world.offers):
            for with_subject in range((profile.members >> index & 1) + offer.eligible):
                sum_up_plan(world, plan, index, np.bool_(with_subject))
                out = row[BLOCKS + index * BLOCK_SIZE + PLANS + with_subject * PLAN_SIZE :]
                _add(out[_OWN:], profile.cars[index], 1.0)
                _describe_plan(out, profile, plan, world.status.now_s)
        for index, offer in enumerate(world.offers):
            if offer.eligible:
                block = row[BLOCKS + index * BLOCK_SIZE :]
                cost = bounded(extra_cost(world, index) / profile.unit_cost)
                block[ELIGIBLE], block[COST], block[REWARD] = 1, cost, -cost


@inner
def _first_eligible(world: World) -> int:
    for index, offer in enumerate(world.offers):
        if offer.eligible:
            return index
    return 0


@inner
def _describe_building(row: Array, profile: Profile, status: Record) -> None:
    """A destination that is not known is taken to be the far end of the building."""
    row[0], row[1] = profile.places[status.origin], (1 + status.way) / 2
    if status.destination != NONE:
        row[1] = profile.places[status.destination]
    _add(row[BUILDING:], profile.building, 1.0)
    for span, span_s in enumerate(RECENT_S):
        watched_s = min(span_s, span_s * (1 - np.exp(-status.now_s / span_s)) + _PRIOR_S)
        share = fading(status, span)
        for kind in range(TRIP_KINDS):
            riders = share * status.seen[span, kind] * profile.shares[kind]
            load = riders / watched_s / profile.handled_per_s
            row[_TRAFFIC + span * TRIP_KINDS + kind] = 4 * load / (2 + load)
    seen, share = status.seen[len(RECENT_S) - 1], fading(status, len(RECENT_S) - 1)
    total = 0.0
    for kind in range(TRIP_KINDS):
        total += share * seen[kind] * profile.shares[kind]
    for kind in range(TRIP_KINDS):
        row[_MIX + kind] = 2 * (share * seen[kind] * profile.shares[kind]) / (total + 1)


@inner
def _describe_plan(out: Array, profile: Profile, plan: Plan, now_s: float) -> None:
    car, summary, unit_s = plan.car, plan.summary, profile.unit_s
    until_departure_s = min(summary.departure_s, car.return_s) - now_s
    out[RelativeColumn.IS_A_CAR.value] = 1
    out[RelativeColumn.UNTIL_FREE.value] = bounded((car.free_s - now_s) / (2 * unit_s))
    out[RelativeColumn.LAST_PLACE.value] = profile.places[summary.last_floor]
    out[RelativeColumn.UNTIL_RETURN.value] = bounded((car.return_s - now_s) / (2 * unit_s))
    out[RelativeColumn.STOPS.value] = bounded(summary.stops_to_come / profile.stops)
    out[RelativeColumn.RIDERS.value] = bounded(summary.rides / car.capacity)
    out[RelativeColumn.LOAD.value] = summary.load / car.capacity
    out[RelativeColumn.PEAK_LOAD.value] = summary.peak_load / car.capacity
    out[RelativeColumn.UNTIL_DEPARTURE.value] = bounded(until_departure_s / (2 * unit_s))
    out[RelativeColumn.DEPARTURE_LOAD.value] = summary.departure_load / car.capacity
    out[RelativeColumn.DEPARTURE_SOON.value] = np.exp(3 * (now_s - summary.departure_s) / unit_s)
    out[RelativeColumn.PLACE.value] = profile.places[summary.floor]
    out[RelativeColumn.DIRECTION.value] = summary.direction
    out[RelativeColumn.RIDER_TIME_LEFT.value] = bounded(summary.time_left_s / car.capacity / unit_s)
    out[RelativeColumn.IS_IDLE.value] = summary.rides == 0
    out[RelativeColumn.ENDS_AT_ENTRANCE.value] = profile.bands[summary.last_floor, 0]
    for stop in plan.stops[: summary.stops]:
        soon = np.exp((now_s - stop.opened_s) / unit_s)
        _add(out[_DOWN if stop.way == DOWN else _UP :], profile.bands[stop.floor], soon)
    for floor in range(len(plan.lines) if summary.departure_load else 0):
        if has_floor(summary.departure_marks, floor):
            _add(out[_DEPARTURE:], profile.bands[floor], 1.0)


@inner
def _add(out: Array, values: Array, weight: float) -> None:
    for i in range(len(values)):
        out[i] += np.float32(weight) * values[i]
