"""One car and its riders, from event to event. `travel` has the rules of its way.

`lines` is that car's [floor, line], `rides` the records that its lines point into, and `flights`
its [from, to] table. Where a car goes depends only on which of its lines are empty, so a line may
hold a call while the riders queue behind a button.
"""

from simulator.kernel.compiling import inner
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record
from simulator.kernel.rules.marks import mark
from simulator.kernel.rules.travel import begin, heed_call, is_transferring, move_on


@inner
def take_rider(car: Record, lines: Array, rides: Array, flights: Array, index: int) -> None:
    """Give the car a rider who calls at this moment."""
    ride = rides[index]
    line_up(car, lines, ride.origin, way_of(ride), rides, index)
    car.assigned += 1
    heed_call(car, flights, ride.origin, way_of(ride), ride.arrival_s)
    resume_entering(car, lines, rides, lines[car.floor, car.direction], ride.arrival_s)


@inner
def way_of(ride: Record) -> int:
    return UP if ride.destination > ride.origin else DOWN


@inner
def resume_entering(car: Record, lines: Array, rides: Array, queue: Record, now_s: float) -> None:
    """A dwelling car turns at once to the first rider of the queue, if that rider gets in."""
    if car.phase == Phase.DWELLING and gets_in(car, rides, queue, car.event_s):
        car.event_s = now_s
        transfer(car, lines, rides, queue)


@inner
def gets_in(car: Record, rides: Array, queue: Record, closing_s: float) -> bool:
    """Whether the first rider of the queue enters an open car that would start to close then."""
    if queue.first == NONE or car.load == car.capacity:
        return False
    ride = rides[queue.first]
    return bool(ride.arrival_s <= car.opened_s or reaches_s(car, ride) <= closing_s)


@inner
def reaches_s(car: Record, ride: Record) -> float:
    return float(ride.arrival_s + car.walk_s)


@inner
def step(car: Record, lines: Array, rides: Array, flights: Array) -> None:
    """End the car's present phase and begin its next."""
    if is_transferring(car):
        transfer(car, lines, rides, lines[car.floor, car.direction])
    else:
        move_on(car, flights)


@inner
def transfer(car: Record, lines: Array, rides: Array, queue: Record) -> None:
    """With the doors open: the next rider leaves, or else enters, or else the doors dwell."""
    if lines[car.floor, ABOARD].first != NONE:
        ride = rides[pop(lines[car.floor, ABOARD], rides)]
        mark(car, lines, car.floor, ABOARD)
        begin(car, Phase.LEAVING, car.transfer_s)
        ride.dropoff_s, ride.exit_s = car.opened_s, car.event_s
        car.load -= 1
        car.assigned -= 1
    elif not gets_in(car, rides, queue, car.event_s + car.dwell_s):
        begin(car, Phase.DWELLING, car.dwell_s)
    elif reaches_s(car, rides[queue.first]) > car.event_s:
        car.phase, car.event_s = Phase.HOLDING, reaches_s(car, rides[queue.first])
    else:
        index = pop(queue, rides)
        mark(car, lines, car.floor, car.direction)
        ride = rides[index]
        begin(car, Phase.ENTERING, car.transfer_s)
        ride.pickup_s = max(car.opened_s, car.returned_s, reaches_s(car, ride))
        ride.board_s = car.event_s
        line_up(car, lines, ride.destination, ABOARD, rides, index)
        car.load += 1


@inner
def cost(car: Record, ride: Record) -> float:
    wait_s, transit_s = ride.pickup_s - ride.arrival_s, ride.dropoff_s - ride.pickup_s
    return float(wait_cost(car, wait_s) + car.transit_weight * transit_s)


@inner
def wait_cost(car: Record, wait_s: float) -> float:
    return float((car.wait_weight + car.squared_wait_weight * wait_s) * wait_s)


@inner
def line_up(car: Record, lines: Array, floor: int, line: int, rides: Array, index: int) -> None:
    """Put a rider at the end of one of the car's own lines."""
    join(lines[floor, line], rides, index)
    mark(car, lines, floor, line)


@inner
def join(line: Record, rides: Array, index: int) -> None:
    rides[index].behind = NONE
    if line.first == NONE:
        line.first = index
    else:
        rides[line.last].behind = index
    line.last = index


@inner
def pop(line: Record, rides: Array) -> int:
    index: int = line.first
    line.first = rides[index].behind
    return index
