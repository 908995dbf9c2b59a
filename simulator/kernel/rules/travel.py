"""Where a car goes, and when it opens and closes its doors.

That depends only on its load and on its marks, which say where it has someone to fetch or to
deliver. `flights` is its [from, to] table. Conditions that the processor could not guess are joined
with `&` and `|`, which is faster than to branch on each.
"""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import ABOARD, NONE, UNASKED, Array, Phase, Record
from simulator.kernel.rules.decks import load_kg
from simulator.kernel.rules.energy import flight_wh, home_of, spend
from simulator.kernel.rules.marks import first_of, has_marks, is_marked, marked, next_word


@inner
def heed_call(car: Record, flights: Array, floor: int, way: int, now_s: float) -> None:
    """What a car does about a call that has just joined its lines."""
    car.berth = UNASKED if car.asks_to_park else NONE
    if car.direction == 0:
        car.direction = way if floor == car.floor else np.sign(floor - car.floor)
    if car.phase == Phase.IDLE:
        car.phase, car.event_s = Phase.STARTING, now_s
    elif car.phase == Phase.MOVING:
        _choose_stop_again(car, flights, now_s)


@inner
def forget_call(car: Record, flights: Array, now_s: float) -> None:
    """What a car does about a call that has just been taken from its lines."""
    if car.phase == Phase.MOVING:
        _choose_stop_again(car, flights, now_s)
    elif car.phase == Phase.STARTING and not car.assigned:
        car.direction = 0


@seldom
def _choose_stop_again(car: Record, flights: Array, now_s: float) -> None:
    if can_brake(car, flights, car.target, now_s):
        nearest = car.floor + car.direction
        while not can_brake(car, flights, nearest, now_s):
            nearest += car.direction
        stop = next_stop(car, nearest)
        fly_to(car, flights, nearest if stop == NONE else stop)


@inner
def move_on(car: Record, flights: Array) -> None:
    """The steps in which no rider leaves or enters."""
    if car.phase == Phase.DWELLING:
        begin(car, Phase.CLOSING, car.door_close_s)
    elif car.phase == Phase.CUT_SHORT:
        _start_to_open(car, car.reopen_s, car.reopened + 1)
    else:
        if car.phase == Phase.MOVING:
            end_flight(car, flights)
            car.direction = _direction_on_arrival(car)
        elif _has_lost_its_way(car):
            car.phase, car.direction = Phase.STARTING, -car.direction if car.assigned else 0
        if _must_open(car):
            open_doors(car)
        elif car.event_s < car.level_s:
            car.phase, car.event_s = Phase.STARTING, car.level_s
        else:
            depart(car, flights)


@inner
def end_flight(car: Record, flights: Array) -> None:
    if car.energy_weight:
        spend(car, flight_wh(car, flights[car.floor, car.target], load_kg(car)))
    car.floor = car.target


@inner
def open_doors(car: Record) -> None:
    _start_to_open(car, car.door_open_s, 0)


@inner
def _start_to_open(car: Record, duration_s: float, reopened: int) -> None:
    if car.energy_weight:
        spend(car, car.opening_wh)
    car.opened_s, car.reopened = car.event_s, reopened
    car.stops += 1
    begin(car, Phase.OPENING, duration_s)


@inner
def cut_short(car: Record, at_s: float) -> None:
    """Its closing doors are to reopen at that time."""
    car.reopen_s = car.door_open_s * max(0.0, 1 - (car.event_s - at_s) / car.door_close_s)
    car.phase, car.event_s = Phase.CUT_SHORT, at_s


@inner
def depart(car: Record, flights: Array) -> None:
    """With the doors closed: leave for the next stop, or for home, or rest."""
    if car.assigned:
        target = next_stop(car, car.floor + car.direction)
    elif car.berth != UNASKED and home_of(car) != NONE and home_of(car) != car.floor:
        target = home_of(car)
        car.direction = np.sign(target - car.floor)
    else:
        car.phase, car.event_s = Phase.IDLE, np.inf
        return
    start_flight(car)
    fly_to(car, flights, target)


@inner
def start_flight(car: Record) -> None:
    car.phase, car.moved_s = Phase.MOVING, car.event_s + start_delay_s(car, car.direction)
    car.last_way = car.direction


@inner
def start_delay_s(car: Record, way: int) -> float:
    return float(car.start_delay_s + (car.turn_s if way == -car.last_way else 0.0))


@inner
def next_stop(car: Record, nearest: int) -> int:
    """Where the car must stop, from floor `nearest` onwards in its direction."""
    floor, way, turn = nearest, car.direction, NONE
    while 0 <= floor < car.floors:
        stops = marked(car, ABOARD, floor, way)
        if car.load < car.capacity:
            stops |= marked(car, way, floor, way)
        if stops:
            return first_of(stops, floor, way)
        # With no other stop, it turns at the farthest rider who wants to go the other way.
        opposite = marked(car, -way, floor, way)
        if opposite:
            turn = first_of(opposite, floor, -way)
        floor = next_word(floor, way)
    return turn


@inner
def _direction_on_arrival(car: Record) -> int:
    ahead: int = car.direction
    may_turn = (car.aboard == 0) & is_marked(car, -ahead, car.floor)
    if is_marked(car, ahead, car.floor) | (_has_work_ahead(car) & (not may_turn)):
        return ahead
    if may_turn:
        return -ahead
    # With no work ahead, everyone aboard leaves here, and the rest wait here or behind.
    return -ahead if car.assigned > car.aboard else 0


@inner
def _has_lost_its_way(car: Record) -> bool:
    """Only under buttons, where the call that settled its direction can be taken away."""
    return not (car.aboard | (car.direction == 0) | _can_enter(car) | _has_work_ahead(car))


@inner
def _must_open(car: Record) -> bool:
    if car.phase == Phase.CLOSING:
        return _can_enter(car) and not _has_work_ahead(car)
    return _can_enter(car) | is_marked(car, ABOARD, car.floor)


@inner
def _has_work_ahead(car: Record) -> bool:
    return has_marks(car, car.floor + car.direction, car.direction)


@inner
def _can_enter(car: Record) -> bool:
    going = (car.direction != 0) & is_marked(car, car.direction, car.floor)
    return bool(going & (car.load < car.capacity))


@inner
def doors_open(car: Record) -> bool:
    """From when they start to open until they start to close."""
    return bool(Phase.OPENING <= car.phase <= Phase.DWELLING)


@inner
def is_transferring(car: Record) -> bool:
    """Whether a rider may start to leave or enter at the end of its present phase."""
    return bool(Phase.OPENING <= car.phase <= Phase.HOLDING)


@inner
def can_brake(car: Record, flights: Array, floor: int, now_s: float) -> bool:
    return bool(now_s <= car.moved_s + flights[car.floor, floor].brake_s)


@inner
def fly_to(car: Record, flights: Array, target: int) -> None:
    flight = flights[car.floor, target]
    car.target, car.level_s = target, car.moved_s + flight.flight_s
    car.event_s = max(car.level_s - car.advance_opening_s, car.moved_s + flight.brake_s)


@inner
def begin(car: Record, phase: Phase, duration_s: float) -> None:
    car.phase = phase
    car.event_s += duration_s
