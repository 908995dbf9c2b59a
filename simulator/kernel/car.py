"""One car's life, from event to event.

`lines` is that car's [floor, line], `riders` the records that its lines point into, and `flights`
its [from, to] table. Where a car goes depends only on which of its lines are empty, so under
buttons a line may be marked with a call while the riders queue in the hall.
"""

import numpy as np

from simulator.kernel.compiling import inner
from simulator.kernel.energy import flight_wh, spend
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record


@inner
def take_rider(car: Record, lines: Array, riders: Array, flights: Array, index: int) -> None:
    """Give the car a rider. It must have been advanced to that rider's arrival."""
    rider = riders[index]
    way = UP if rider.destination > rider.origin else DOWN
    join(lines[rider.origin, way], riders, index)
    car.assigned += 1
    heed_call(car, lines, flights, rider.origin, way, rider.arrival_s)
    resume_entering(car, lines, riders, lines[car.floor, car.direction], rider.arrival_s)


@inner
def heed_call(
    car: Record, lines: Array, flights: Array, floor: int, way: int, now_s: float
) -> None:
    """What a car does about a call that has just joined its lines."""
    if car.direction == 0:
        car.direction = way if floor == car.floor else np.sign(floor - car.floor)
    if car.phase == Phase.IDLE:
        car.phase, car.event_s = Phase.STARTING, now_s
    elif car.phase == Phase.MOVING:
        _choose_stop_again(car, lines, flights, now_s)


@inner
def forget_call(car: Record, lines: Array, flights: Array, now_s: float) -> None:
    """What a car does about a call that has just been taken from its lines."""
    if car.phase == Phase.MOVING:
        _choose_stop_again(car, lines, flights, now_s)
    elif car.phase == Phase.STARTING and not car.assigned:
        car.direction = 0


@inner
def resume_entering(car: Record, lines: Array, riders: Array, queue: Record, now_s: float) -> None:
    """A dwelling car turns at once to the first rider of the queue, if that rider gets in."""
    if car.phase == Phase.DWELLING and gets_in(car, riders, queue, car.event_s):
        car.event_s = now_s
        transfer(car, lines, riders, queue)


@inner
def gets_in(car: Record, riders: Array, queue: Record, closing_s: float) -> bool:
    """Whether the first rider of the queue enters an open car that would start to close then."""
    if queue.first == NONE or car.load == car.capacity:
        return False
    rider = riders[queue.first]
    return bool(rider.arrival_s <= car.opened_s or reaches_s(car, rider) <= closing_s)


@inner
def reaches_s(car: Record, rider: Record) -> float:
    return float(rider.arrival_s + car.walk_s)


@inner
def _choose_stop_again(car: Record, lines: Array, flights: Array, now_s: float) -> None:
    if can_brake(car, flights, car.target, now_s):
        nearest = car.floor + car.direction
        while not can_brake(car, flights, nearest, now_s):
            nearest += car.direction
        stop = next_stop(car, lines, nearest)
        fly_to(car, flights, nearest if stop == NONE else stop)


@inner
def advance(car: Record, lines: Array, riders: Array, flights: Array, until_s: float) -> None:
    while car.event_s < until_s:
        step(car, lines, riders, flights)


@inner
def step(car: Record, lines: Array, riders: Array, flights: Array) -> None:
    """End the car's present phase and begin its next."""
    if is_transferring(car):
        transfer(car, lines, riders, lines[car.floor, car.direction])
    else:
        move_on(car, lines, flights)


@inner
def move_on(car: Record, lines: Array, flights: Array) -> None:
    """The steps in which no rider leaves or enters."""
    if car.phase == Phase.DWELLING:
        _begin(car, Phase.CLOSING, car.door_close_s)
    else:
        if car.phase == Phase.MOVING:
            _arrive(car, lines, flights)
        elif _has_lost_its_way(car, lines):
            car.phase, car.direction = Phase.STARTING, -car.direction if car.assigned else 0
        if _must_open(car, lines):
            _open(car)
        elif car.event_s < car.level_s:
            car.phase, car.event_s = Phase.STARTING, car.level_s
        else:
            _depart(car, lines, flights)


@inner
def _arrive(car: Record, lines: Array, flights: Array) -> None:
    if car.energy_weight:
        spend(car, flight_wh(car, flights[car.floor, car.target], car.load))
    car.floor = car.target
    car.direction = _direction_on_arrival(car, lines)


@inner
def _open(car: Record) -> None:
    if car.energy_weight:
        spend(car, car.opening_wh)
    car.opened_s = car.event_s
    car.stops += 1
    _begin(car, Phase.OPENING, car.door_open_s)


@inner
def doors_open(car: Record) -> bool:
    """From when they start to open until they start to close."""
    return bool(Phase.OPENING <= car.phase <= Phase.DWELLING)


@inner
def is_transferring(car: Record) -> bool:
    """Whether a rider may start to leave or enter at the end of its present phase."""
    return bool(Phase.OPENING <= car.phase <= Phase.HOLDING)


@inner
def _has_lost_its_way(car: Record, lines: Array) -> bool:
    """Only under buttons, where the call that settled its direction can be taken away."""
    if car.load or not car.direction or _can_enter(car, lines):
        return False
    return not _has_work_ahead(car, lines)


@inner
def _must_open(car: Record, lines: Array) -> bool:
    if car.phase == Phase.CLOSING:
        return _can_enter(car, lines) and not _has_work_ahead(car, lines)
    return _can_enter(car, lines) or lines[car.floor, ABOARD].first != NONE


@inner
def transfer(car: Record, lines: Array, riders: Array, queue: Record) -> None:
    """With the doors open: the next rider leaves, or else enters, or else the doors dwell."""
    if lines[car.floor, ABOARD].first != NONE:
        rider = riders[_pop(lines[car.floor, ABOARD], riders)]
        _begin(car, Phase.LEAVING, car.transfer_s)
        rider.dropoff_s, rider.exit_s = car.opened_s, car.event_s
        car.load -= 1
        car.assigned -= 1
        car.owed = car.owed - cost(car, rider) if car.assigned else 0.0
    elif not gets_in(car, riders, queue, car.event_s + car.dwell_s):
        _begin(car, Phase.DWELLING, car.dwell_s)
    elif reaches_s(car, riders[queue.first]) > car.event_s:
        car.phase, car.event_s = Phase.HOLDING, reaches_s(car, riders[queue.first])
    else:
        index = _pop(queue, riders)
        rider = riders[index]
        _begin(car, Phase.ENTERING, car.transfer_s)
        rider.pickup_s = max(car.opened_s, car.returned_s, reaches_s(car, rider))
        rider.board_s = car.event_s
        join(lines[rider.destination, ABOARD], riders, index)
        car.load += 1


@inner
def cost(car: Record, rider: Record) -> float:
    wait_s, transit_s = rider.pickup_s - rider.arrival_s, rider.dropoff_s - rider.pickup_s
    return float(wait_cost(car, wait_s) + car.transit_weight * transit_s)


@inner
def wait_cost(car: Record, wait_s: float) -> float:
    return float((car.wait_weight + car.squared_wait_weight * wait_s) * wait_s)


@inner
def start_delay_s(car: Record, way: int) -> float:
    return float(car.start_delay_s + (car.turn_s if way == -car.last_way else 0.0))


@inner
def _depart(car: Record, lines: Array, flights: Array) -> None:
    """With the doors closed: leave for the next stop, or for home, or rest."""
    if car.assigned:
        target = next_stop(car, lines, car.floor + car.direction)
    elif car.home != NONE and car.home != car.floor:
        target = car.home
        car.direction = np.sign(target - car.floor)
    else:
        car.phase, car.event_s = Phase.IDLE, np.inf
        return
    car.phase, car.moved_s = Phase.MOVING, car.event_s + start_delay_s(car, car.direction)
    car.last_way = car.direction
    fly_to(car, flights, target)


@inner
def next_stop(car: Record, lines: Array, nearest: int) -> int:
    """Where the car must stop, from floor `nearest` onwards in its direction."""
    has_room = car.load < car.capacity
    turn = NONE
    floor = nearest
    while 0 <= floor < len(lines):
        if lines[floor, ABOARD].first != NONE:
            return floor
        if has_room and lines[floor, car.direction].first != NONE:
            return floor
        if lines[floor, -car.direction].first != NONE:
            turn = floor
        floor += car.direction
    return turn


@inner
def _direction_on_arrival(car: Record, lines: Array) -> int:
    ahead: int = car.direction
    if lines[car.floor, ahead].first != NONE:
        return ahead
    if car.load == 0 and lines[car.floor, -ahead].first != NONE:
        return -ahead
    if _has_work_ahead(car, lines):
        return ahead
    # With no work ahead, everyone aboard leaves here, and the rest wait here or behind.
    return -ahead if car.assigned > car.load else 0


@inner
def _has_work_ahead(car: Record, lines: Array) -> bool:
    floor = car.floor + car.direction
    while 0 <= floor < len(lines):
        if (
            max(lines[floor, ABOARD].first, lines[floor, UP].first, lines[floor, DOWN].first)
            != NONE
        ):
            return True
        floor += car.direction
    return False


@inner
def _can_enter(car: Record, lines: Array) -> bool:
    going = car.direction != 0 and lines[car.floor, car.direction].first != NONE
    return bool(going and car.load < car.capacity)


@inner
def can_brake(car: Record, flights: Array, floor: int, now_s: float) -> bool:
    return bool(now_s <= car.moved_s + flights[car.floor, floor].brake_s)


@inner
def fly_to(car: Record, flights: Array, target: int) -> None:
    flight = flights[car.floor, target]
    car.target, car.level_s = target, car.moved_s + flight.flight_s
    car.event_s = max(car.level_s - car.advance_opening_s, car.moved_s + flight.brake_s)


@inner
def _begin(car: Record, phase: Phase, duration_s: float) -> None:
    car.phase = phase
    car.event_s += duration_s


@inner
def join(line: Record, riders: Array, index: int) -> None:
    riders[index].behind = NONE
    if line.first == NONE:
        line.first = index
    else:
        riders[line.last].behind = index
    line.last = index


@inner
def _pop(line: Record, riders: Array) -> int:
    index: int = line.first
    line.first = riders[index].behind
    return index
