"""One car and its riders, from event to event. `travel` has the rules of its way.

`lines` is that car's [floor, line], `rides` the records that its lines point into, `flights` its
[from, to] table, and `fits` its row for each kind of rider. Where a car goes depends only on which
of its lines are empty, so a line may hold a call while the riders queue behind a button.

Plans follow these rules too, so every time here is a nominal one. `people` has what really happens.
"""

import numpy as np

from simulator.kernel.compiling import inner, seldom
from simulator.kernel.records import ABOARD, DOWN, NONE, UP, Array, Phase, Record
from simulator.kernel.rules.decks import (
    LOWER,
    carry,
    deck_at,
    has_room,
    is_free,
    occupy,
    stop_for,
    wait_for_both_decks,
)
from simulator.kernel.rules.marks import mark
from simulator.kernel.rules.travel import begin, cut_short, heed_call, is_transferring, move_on


@inner
def take_rider(
    car: Record, lines: Array, rides: Array, flights: Array, fits: Array, index: int
) -> int:
    """Give the car a rider who calls at this moment. Returns as `transfer` does."""
    ride = rides[index]
    stop = stop_for(car, flights, ride.origin)
    line_up(car, lines, stop, way_of(ride), rides, index)
    car.assigned += 1
    heed_call(car, flights, stop, way_of(ride), ride.arrival_s)
    heed_latecomer(car, lines, rides, fits)
    return resume_entering(car, lines, rides, lines[car.floor, car.direction], fits, ride.arrival_s)


@inner
def way_of(ride: Record) -> int:
    return UP if ride.destination > ride.origin else DOWN


@seldom
def resume_entering(
    car: Record, lines: Array, rides: Array, queue: Record, fits: Array, now_s: float
) -> int:
    """A dwelling car turns at once to the queue, if someone gets in. Returns as `transfer` does."""
    if car.phase != Phase.DWELLING or next_in(car, rides, queue, fits, car.event_s) == NONE:
        return NONE
    car.event_s = now_s
    return transfer(car, lines, rides, queue, fits)


@inner
def heed_latecomer(car: Record, lines: Array, rides: Array, fits: Array) -> None:
    """Closing doors will reopen if one of the car's own riders reaches them in time."""
    if car.reopened < car.reopenings and car.phase == Phase.CLOSING and car.direction:
        index = first_to_fit(car, rides, lines[car.floor, car.direction], fits)
        if index != NONE and reaches_s(car, rides[index]) < car.event_s:
            cut_short(car, reaches_s(car, rides[index]))


@inner
def next_in(car: Record, rides: Array, queue: Record, fits: Array, closing_s: float) -> int:
    """Who of the queue enters an open car that would start to close then, or NONE."""
    index = first_to_fit(car, rides, queue, fits)
    if index == NONE:
        return NONE
    is_in_time = rides[index].arrival_s <= car.opened_s or reaches_s(car, rides[index]) <= closing_s
    return index if is_in_time else NONE


@inner
def first_to_fit(car: Record, rides: Array, queue: Record, fits: Array) -> int:
    index: int = queue.first if car.load < car.capacity else NONE
    while index >= 0 and not may_enter(car, rides[index], fits):
        index = rides[index].behind
    return max(index, NONE)  # a line may hold a call


@inner
def may_enter(car: Record, ride: Record, fits: Array) -> bool:
    if car.decks == 1:
        return has_room(car, LOWER, fits[ride.kind])
    deck = deck_at(car, ride.origin)
    return is_free(car, deck) and has_room(car, deck, fits[ride.kind])


@inner
def reaches_s(car: Record, ride: Record) -> float:
    return float(ride.arrival_s + (0.0 if ride.is_at_button else car.walk_s))


@inner
def step(car: Record, lines: Array, rides: Array, flights: Array, fits: Array) -> None:
    """End the car's present phase and begin its next."""
    if is_transferring(car):
        transfer(car, lines, rides, lines[car.floor, car.direction], fits)
    else:
        move_on(car, flights)
        heed_latecomer(car, lines, rides, fits)


@inner
def transfer(car: Record, lines: Array, rides: Array, queue: Record, fits: Array) -> int:
    """With the doors open: the next rider leaves, or else enters, or else the doors wait. Returns
    that rider's ride, or NONE."""
    if car.decks > 1:
        return _transfer_on_a_free_deck(car, lines, rides, queue, fits)
    index: int = lines[car.floor, ABOARD].first
    if index != NONE:
        return _let_out(car, lines, rides, index, fits, LOWER)
    index = next_in(car, rides, queue, fits, car.event_s + car.dwell_s)
    if index != NONE:
        return _admit(car, lines, rides, queue, index, fits, LOWER)
    begin(car, Phase.DWELLING, car.dwell_s)
    return NONE


@seldom
def _transfer_on_a_free_deck(
    car: Record, lines: Array, rides: Array, queue: Record, fits: Array
) -> int:
    now_s, leaving, entering = car.event_s, lines[car.floor, ABOARD].first, NONE
    while leaving != NONE and not is_free(car, deck_at(car, rides[leaving].destination)):
        leaving = rides[leaving].behind
    if leaving == NONE and car.direction:  # with none, the queue would be those aboard
        entering = next_in(car, rides, queue, fits, now_s + car.dwell_s)
    if leaving != NONE:
        deck = deck_at(car, rides[leaving].destination)
        index = _let_out(car, lines, rides, leaving, fits, deck)
    elif entering != NONE:
        deck = deck_at(car, rides[entering].origin)
        index = _admit(car, lines, rides, queue, entering, fits, deck)
    else:
        wait_for_both_decks(car)
        return NONE
    occupy(car, deck, now_s, car.event_s)
    return index


@inner
def _let_out(car: Record, lines: Array, rides: Array, index: int, fits: Array, deck: int) -> int:
    ride = rides[index]
    remove(lines[car.floor, ABOARD], rides, index)
    mark(car, lines, car.floor, ABOARD)
    begin(car, Phase.LEAVING, fits[ride.kind].transfer_s)
    ride.dropoff_s, ride.exit_s = car.opened_s, car.event_s
    carry(car, deck, fits[ride.kind], -1)
    car.assigned -= 1
    return index


@inner
def _admit(
    car: Record, lines: Array, rides: Array, queue: Record, index: int, fits: Array, deck: int
) -> int:
    """The doors are held for one who is still walking to the car."""
    if reaches_s(car, rides[index]) > car.event_s:
        car.phase, car.event_s = Phase.HOLDING, reaches_s(car, rides[index])
        return NONE
    remove(queue, rides, index)
    mark(car, lines, car.floor, car.direction)
    let_in(car, lines, rides, index, fits, deck)
    return index


@inner
def let_in(car: Record, lines: Array, rides: Array, index: int, fits: Array, deck: int) -> None:
    ride = rides[index]
    begin(car, Phase.ENTERING, fits[ride.kind].transfer_s)
    ride.pickup_s = max(car.opened_s, car.returned_s * ride.is_at_button, reaches_s(car, ride))
    ride.board_s = car.event_s
    line_up(car, lines, ride.destination - deck, ABOARD, rides, index)
    carry(car, deck, fits[ride.kind], 1)


@inner
def strand(ride: Record, until_s: float) -> None:
    """End a ride that no car has made."""
    ride.pickup_s = ride.dropoff_s = until_s
    ride.board_s = ride.exit_s = np.inf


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


@inner
def remove(line: Record, rides: Array, index: int) -> None:
    if line.first == index:
        pop(line, rides)
        return
    ahead = line.first
    while rides[ahead].behind != index:
        ahead = rides[ahead].behind
    rides[ahead].behind = rides[index].behind
    if line.last == index:
        line.last = ahead
