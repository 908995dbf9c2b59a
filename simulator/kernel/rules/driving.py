"""Cars that a driver moves: when they decide, which moves they have, and what each move does.

No call belongs to such a car, so its marks say only where its riders leave.
docs/reference/driving.md has the rules.
"""

import numpy as np

from simulator.kernel.compiling import inner
from simulator.kernel.decision import Move
from simulator.kernel.records import (
    ABOARD,
    DOWN,
    NONE,
    UP,
    Array,
    Phase,
    Record,
    World,
)
from simulator.kernel.riders import Outcome
from simulator.kernel.rules.calls import is_in_set, put_out
from simulator.kernel.rules.car import pop, strand
from simulator.kernel.rules.marks import has_marks, is_marked
from simulator.kernel.rules.travel import (
    doors_open,
    end_flight,
    fly_to,
    open_doors,
    start_flight,
)

STAY_S = 3.0  # until a car that stays is asked again, while a button is lit
STAY = Move.STAY.value


@inner
def going(way: int) -> int:
    return Move.UP.value if way == UP else Move.DOWN.value


@inner
def serving(way: int) -> int:
    return Move.SERVE_UP.value if way == UP else Move.SERVE_DOWN.value


@inner
def way_of_move(move: int) -> int:
    return 0 if move == STAY else UP if move in (going(UP), serving(UP)) else DOWN


@inner
def is_to_decide(car: Record) -> bool:
    """Whether its next event is a decision."""
    return bool(car.move == NONE and not doors_open(car))


@inner
def next_floor(car: Record) -> int:
    return int(car.target if car.phase == Phase.MOVING else car.floor)


@inner
def find_moves(world: World, index: int, moves: Array) -> int:
    """Fill in a car's mask, and return the number of its moves."""
    car = world.cars[index]
    floor, count = next_floor(car), 0
    someone_leaves = is_marked(car, ABOARD, floor)
    someone_stays = car.load > 0 and has_marks(car, floor + car.direction, car.direction)
    is_bound = car.load > 0 or car.phase == Phase.MOVING
    for way in (UP, DOWN):
        leads_on = _floor_beyond(car, world.flights[car.kind], floor, way) != NONE
        turns = way != car.direction
        has_reason = someone_leaves or can_fetch(world, index, floor, way)
        moves[going(way)] = leads_on and not someone_leaves and not (turns and is_bound)
        moves[serving(way)] = leads_on and has_reason and not (turns and someone_stays)
    moves[STAY] = car.load == 0
    for is_allowed in moves:
        count += is_allowed
    return count


@inner
def idlest_move(moves: Array) -> int:
    return STAY if moves[STAY] else int(moves.argmax())


@inner
def can_fetch(world: World, index: int, floor: int, way: int) -> bool:
    car = world.cars[index]
    for call in world.calls[: world.status.calls]:
        button = world.buttons[call.button]
        if 0 <= button.floor - floor < car.decks and button.way == way and is_in_set(button, index):
            return bool(car.in_service and car.load < car.capacity and not car.has_left_someone)
    return False


@inner
def _floor_beyond(car: Record, flights: Array, floor: int, way: int) -> int:
    """The nearest that it serves, or NONE."""
    floor += way
    while 0 <= floor < car.floors:
        if flights[0, floor].brake_s > -np.inf:
            return floor
        floor += way
    return NONE


@inner
def make_move(world: World, index: int, move: int) -> None:
    car, way, now_s = world.cars[index], way_of_move(move), world.status.now_s
    flights, floor = world.flights[car.kind], next_floor(car)
    if move == going(way) and way:
        if car.phase != Phase.MOVING:
            car.direction, car.has_left_someone = way, False
            start_flight(car)
        fly_to(car, flights, _floor_beyond(car, flights, floor, way))
        car.event_s = car.moved_s + flights[car.floor, car.target].brake_s
    elif car.phase == Phase.MOVING:
        car.move = move
        fly_to(car, flights, floor)
    elif move == STAY:
        car.phase, car.direction = Phase.IDLE, 0
        car.event_s = now_s + STAY_S if world.status.calls else np.inf
    else:
        car.phase, car.move = Phase.STARTING, move


@inner
def reach_floor(world: World, index: int) -> None:
    """The event of a car that has chosen to serve, or to halt."""
    car = world.cars[index]
    if car.phase == Phase.MOVING:
        end_flight(car, world.flights[car.kind])
    car.direction, car.move = way_of_move(car.move), NONE
    if is_marked(car, ABOARD, car.floor) or can_fetch(world, index, car.floor, car.direction):
        open_doors(car)
        car.has_left_someone = False
    else:
        car.phase, car.event_s = Phase.STARTING, car.level_s


@inner
def abandon(world: World) -> None:
    status = world.status
    status.is_abandoned, status.abandon_s, status.queuing = True, np.inf, 0
    while status.calls:
        put_out(world, 0)
    for queue in world.queues:
        while queue.first != NONE:
            leave_in_hall(status, world.rides[pop(queue, world.rides)], status.now_s)


@inner
def leave_in_hall(status: Record, ride: Record, until_s: float) -> None:
    strand(ride, until_s)
    status.changing -= ride.goes_on
    ride.outcome = Outcome.ABANDONED
