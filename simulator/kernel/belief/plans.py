"""A plan: a copy of a car, as a controller believes it to be, run to its end by the car's rules."""

import threading
from typing import NamedTuple

import numpy as np

from simulator.kernel.compiling import inner, pasted
from simulator.kernel.pointers import by_pointer
from simulator.kernel.records import (
    ABOARD,
    CAR,
    DOWN,
    LINE,
    LINES_PER_FLOOR,
    MOST_DECKS,
    NONE,
    RIDE,
    UP,
    WORDS,
    Array,
    Phase,
    Record,
    World,
    Worlds,
    record,
)
from simulator.kernel.rules.car import cost, step, wait_cost
from simulator.kernel.rules.driving import next_floor
from simulator.kernel.rules.energy import parking_wh
from simulator.kernel.rules.estimates import MOST_EXPECTED
from simulator.kernel.rules.travel import doors_open, start_delay_s

SUMMARY = record(
    # Its rides: first those that are known, and then those that are expected behind buttons.
    rides="i8",
    known="i8",
    newcomer="i8",  # the first that the decision is about
    # The car at its start.
    floor="i4",  # where it stands, or where it is flying to
    direction="i4",
    load="i4",
    # What becomes of it. When it is free and back, and what it owes, is in the car's record.
    stops="i8",  # the length of the list, with the one that it may be making
    stops_to_come="i8",
    peak_load="i4",
    last_floor="i4",
    time_left_s="f8",  # until the drop-offs of all its rides, added up
    departure_s="f8",  # its last from the lobby with riders; infinite if there is none
    departure_load="i4",
    departure_marks=("i8", (WORDS,)),  # where those riders go
)
SHARE = record(riders="f8", is_aboard="?")  # how many a ride stands for, and where they are now
ENTERED = record(rides="i8", riders="f8")
STOP = record(opened_s="f8", floor="i4", way="i4")


class Plan(NamedTuple):
    """Room for one car's plan. Running it to its end leaves the lines empty for the next."""

    car: Record
    lines: Array  # [floor, line] of LINE
    rides: Array  # of RIDE
    shares: Array  # [ride] of SHARE
    summary: Record
    stops: Array  # of STOP
    entered: Array  # [floor] of ENTERED: in a quick plan, those who have entered to ride there


# A `Plan` whose two records are arrays of one. Python passes those several times as fast.
Room = Plan
_ROOMS = threading.local()


@pasted
def plan_in(room: Room) -> Plan:
    car, lines, rides, shares, summary, stops, entered = room
    plan = Plan(car[0], lines, rides, shares, summary[0], stops, entered)
    return by_pointer(plan)  # type: ignore[no-any-return]


def room_for_plans(worlds: Worlds) -> Room:
    """Enough for any of their cars. Each thread keeps its own, for each number of floors."""
    rides = worlds.rides.shape[1] + (MOST_DECKS + len(worlds.buttons)) * MOST_EXPECTED
    rooms, floors = vars(_ROOMS), str(len(worlds.halls))
    if floors not in rooms or len(rooms[floors].rides) < rides:
        rooms[floors] = _new_room(len(worlds.halls), 2 * rides)
    room: Room = rooms[floors]
    return room


def _new_room(floors: int, rides: int) -> Room:
    lines = np.empty((floors, LINES_PER_FLOOR), LINE)
    lines["first"] = NONE
    return Room(
        np.empty(1, CAR),
        lines,
        np.empty(rides, RIDE),
        np.empty(rides, SHARE),
        np.empty(1, SUMMARY),
        np.empty(2 * rides + 1, STOP),
        np.zeros(len(lines), ENTERED),
    )


@inner
def walk(world: World, plan: Plan) -> None:
    """Run the copy until its doors close on an empty car, and fill the summary."""
    car, summary, now_s = plan.car, plan.summary, world.status.now_s
    flights, fits, way = world.flights[car.kind], world.fits[car.kind], car.direction
    begin_summary(plan, now_s)
    while car.assigned or doors_open(car):
        step(car, plan.lines, plan.rides, flights, fits)
        if car.phase == Phase.OPENING:
            way = car.direction or way
            note_stop(plan, car.floor, way, car.opened_s)
        elif car.phase == Phase.CLOSING and note_closing(plan, car.floor, car.load, car.event_s):
            for word in range(WORDS):
                summary.departure_marks[word] = car.marks[ABOARD, word]
    for index in range(summary.rides):
        summary.time_left_s += plan.rides[index].dropoff_s - now_s
    summary.stops_to_come += car.stops
    sum_up(plan, flights, now_s)


@inner
def begin_summary(plan: Plan, now_s: float) -> None:
    """`stops_to_come` is right once the car's count at the end has been added."""
    car, summary = plan.car, plan.summary
    summary.floor = next_floor(car)
    summary.direction, summary.load, summary.peak_load = car.direction, car.load, car.load
    summary.stops, summary.departure_s, summary.departure_load = 0, np.inf, 0
    summary.stops_to_come, summary.time_left_s = -car.stops, 0.0
    if doors_open(car):
        note_stop(plan, car.floor, car.direction, now_s)


@inner
def note_stop(plan: Plan, floor: int, way: int, opened_s: float) -> None:
    """The list has room for all, unless the car stops very often for riders who do not fit."""
    if plan.summary.stops < len(plan.stops):
        stop = plan.stops[plan.summary.stops]
        stop.floor, stop.way, stop.opened_s = floor, way, opened_s
        plan.summary.stops += 1


@inner
def note_closing(plan: Plan, floor: int, load: int, closed_s: float) -> bool:
    """Returns whether the car departs from the lobby with riders."""
    summary, departs = plan.summary, floor == plan.car.lobby and load > 0
    summary.peak_load = max(summary.peak_load, load)
    if departs:
        summary.departure_s, summary.departure_load = closed_s - plan.car.door_close_s, load
    return bool(departs)


@inner
def sum_up(plan: Plan, flights: Array, now_s: float) -> None:
    """Note when a copy that has done its work is free and back, and let it owe for its energy."""
    car = plan.car
    if car.energy_weight:
        car.spent += car.energy_weight * parking_wh(car, flights)
    car.owed = car.spent
    car.free_s, floor = (now_s if car.phase == Phase.IDLE else car.event_s), car.floor
    if car.phase == Phase.MOVING:
        car.free_s, floor = car.level_s, car.target
    plan.summary.last_floor, car.return_s = floor, car.free_s
    if floor != car.lobby:
        delay_s = start_delay_s(car, UP if floor < car.lobby else DOWN)
        car.return_s += delay_s + flights[floor, car.lobby].flight_s


@inner
def price(plan: Plan, now_s: float) -> None:
    """Let a finished plan owe what its riders have still to bear."""
    car = plan.car
    for index in range(plan.summary.rides):
        ride, share = plan.rides[index], plan.shares[index]
        if share.is_aboard:
            car.owed += share.riders * car.transit_weight * (ride.dropoff_s - now_s)
        else:
            waiting = wait_cost(car, ride.pickup_s - ride.arrival_s)
            borne = wait_cost(car, now_s - ride.arrival_s)
            transit = car.transit_weight * (ride.dropoff_s - ride.pickup_s)
            car.owed += share.riders * (waiting - borne + transit)


@inner
def price_whole(plan: Plan) -> None:
    """A short cut. Where plans hold, a price that includes the past stays right as time passes,
    and the past cancels when two plans are compared."""
    for index in range(plan.summary.rides):
        plan.car.owed += cost(plan.car, plan.rides[index])
