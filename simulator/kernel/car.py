"""One car and its riders, from event to event. `travel` has the rules of its way.

`lines` is that car's [floor, line], `riders` the records that its lines point into, and `flights`
its [from, to] table. Where a car goes depends only on which of its lines are empty, so under
buttons a line may hold a call while the riders queue in the hall.
"""

from simulator.kernel.compiling import inner
from simulator.kernel.marks import mark
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record
from simulator.kernel.travel import begin, heed_call, is_transferring, move_on


@inner
def take_rider(car: Record, lines: Array, riders: Array, flights: Array, index: int) -> None:
    """Give the car a rider. It must have been advanced to that rider's arrival."""
    rider = riders[index]
    way = UP if rider.destination > rider.origin else DOWN
    line_up(car, lines, rider.origin, way, riders, index)
    car.assigned += 1
    heed_call(car, flights, rider.origin, way, rider.arrival_s)
    resume_entering(car, lines, riders, lines[car.floor, car.direction], rider.arrival_s)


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
def advance(car: Record, lines: Array, riders: Array, flights: Array, until_s: float) -> None:
    while car.event_s < until_s:
        step(car, lines, riders, flights)


@inner
def step(car: Record, lines: Array, riders: Array, flights: Array) -> None:
    """End the car's present phase and begin its next."""
    if is_transferring(car):
        transfer(car, lines, riders, lines[car.floor, car.direction])
    else:
        move_on(car, flights)


@inner
def transfer(car: Record, lines: Array, riders: Array, queue: Record) -> None:
    """With the doors open: the next rider leaves, or else enters, or else the doors dwell."""
    if lines[car.floor, ABOARD].first != NONE:
        rider = riders[pop(lines[car.floor, ABOARD], riders)]
        mark(car, lines, car.floor, ABOARD)
        begin(car, Phase.LEAVING, car.transfer_s)
        rider.dropoff_s, rider.exit_s = car.opened_s, car.event_s
        car.load -= 1
        car.assigned -= 1
        car.owed = car.owed - cost(car, rider) if car.assigned else 0.0
    elif not gets_in(car, riders, queue, car.event_s + car.dwell_s):
        begin(car, Phase.DWELLING, car.dwell_s)
    elif reaches_s(car, riders[queue.first]) > car.event_s:
        car.phase, car.event_s = Phase.HOLDING, reaches_s(car, riders[queue.first])
    else:
        index = pop(queue, riders)
        mark(car, lines, car.floor, car.direction)
        rider = riders[index]
        begin(car, Phase.ENTERING, car.transfer_s)
        rider.pickup_s = max(car.opened_s, car.returned_s, reaches_s(car, rider))
        rider.board_s = car.event_s
        line_up(car, lines, rider.destination, ABOARD, riders, index)
        car.load += 1


@inner
def cost(car: Record, rider: Record) -> float:
    wait_s, transit_s = rider.pickup_s - rider.arrival_s, rider.dropoff_s - rider.pickup_s
    return float(wait_cost(car, wait_s) + car.transit_weight * transit_s)


@inner
def wait_cost(car: Record, wait_s: float) -> float:
    return float((car.wait_weight + car.squared_wait_weight * wait_s) * wait_s)


@inner
def line_up(car: Record, lines: Array, floor: int, line: int, riders: Array, index: int) -> None:
    """Put a rider at the end of one of the car's own lines."""
    join(lines[floor, line], riders, index)
    mark(car, lines, floor, line)


@inner
def join(line: Record, riders: Array, index: int) -> None:
    riders[index].behind = NONE
    if line.first == NONE:
        line.first = index
    else:
        riders[line.last].behind = index
    line.last = index


@inner
def pop(line: Record, riders: Array) -> int:
    index: int = line.first
    line.first = riders[index].behind
    return index
