"""A building as its controller knows it: expected riders stand in the halls for the real ones."""

import numpy as np

from simulator.kernel.buttons.expecting import MOST_EXPECTED, imagine, records_for, riders_behind
from simulator.kernel.buttons.records import Halls
from simulator.kernel.car import join
from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import ABOARD, NONE, Array, World


@entry
def room_needed(world: World, halls: Halls, building: int) -> int:
    riders: int = halls.boards[building].calls * MOST_EXPECTED
    for index, car in enumerate(world.cars[building]):
        riders += car.load + records_for(halls.boardings[building, index].expected, MOST_EXPECTED)
    return riders


@entry
def extract(
    world: World, halls: Halls, building: int, to: World, to_halls: Halls, place: int
) -> None:
    """Copy a building to a place whose arrays are zeros. Its logs and its books start anew."""
    to.groups[place], to_halls.boards[place] = world.groups[building], halls.boards[building]
    group, board = to.groups[place], to_halls.boards[place]
    group.next_rider = board.legs = board.presses = board.settled = board.sampled = 0
    board.waiting = board.openings = 0
    board.logged_from_s = group.now_s
    board.settled_cost, board.charged, board.sampling = 0.0, np.nan, False
    for queue in to_halls.queues[place]:
        queue.first = NONE

    for index in range(world.cars.shape[1]):
        to.cars[place, index] = world.cars[building, index]
        to.offers[place, index] = world.offers[building, index]
        to_halls.boardings[place, index] = halls.boardings[building, index]
        _copy_lines(world.lines[building, index], world.riders[building], to, place, index)
    for index, boarding in enumerate(halls.boardings[building]):
        opened_s = world.cars[building, index].opened_s
        _fill_queue(to, to_halls, place, boarding.button, boarding.expected, opened_s, opened_s)
    for i, call in enumerate(halls.calls[building, : board.calls]):
        to_halls.calls[place, i] = call
        to_halls.lit[place, call.button] = True
        riders = riders_behind(board, halls.buttons[call.button], group.now_s - call.lit_s)
        _fill_queue(to, to_halls, place, call.button, riders, call.lit_s, group.now_s)
    group.riders = group.next_rider


@inner
def _copy_lines(lines: Array, riders: Array, to: World, place: int, car: int) -> None:
    group, to_riders, to_lines = to.groups[place], to.riders[place], to.lines[place, car]
    for floor in range(len(lines)):
        for line in range(lines.shape[1]):
            to_lines[floor, line].first = NONE if line == ABOARD else lines[floor, line].first
        index = lines[floor, ABOARD].first
        while index != NONE:
            rider, real = to_riders[group.next_rider], riders[index]
            rider.origin, rider.destination, rider.car = real.origin, real.destination, car
            rider.arrival_s = rider.pickup_s = real.pickup_s  # how long they waited is not known
            rider.board_s, rider.exit_s = real.board_s, np.nan
            join(to_lines[floor, ABOARD], to_riders, group.next_rider)
            group.next_rider += 1
            index = real.behind


@inner
def _fill_queue(
    world: World, halls: Halls, place: int, button: int, riders: float, from_s: float, to_s: float
) -> None:
    group, count = world.groups[place], records_for(riders, MOST_EXPECTED)
    for i in range(count):
        rider, lobby = world.riders[place, group.next_rider], world.cars[place, 0].lobby
        imagine(rider, halls.boards[place], halls.buttons[button], lobby, i, count)
        rider.arrival_s = from_s + i * (to_s - from_s) / count
        rider.car, rider.exit_s = NONE, np.nan
        join(halls.queues[place, button], world.riders[place], group.next_rider)
        halls.boards[place].waiting += 1
        group.next_rider += 1
