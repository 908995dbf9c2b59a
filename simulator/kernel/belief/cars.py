"""What a controller believes of a car and its riders. Plans and snapshots are made from this."""

import numpy as np

from simulator.kernel.belief.plans import Plan
from simulator.kernel.compiling import copy_record, inner
from simulator.kernel.decision import Decision
from simulator.kernel.records import HELD, LINES_PER_FLOOR, NOBODY, NONE, Array, Record, World
from simulator.kernel.rules.calls import stop_of
from simulator.kernel.rules.car import join, line_up, resume_entering, take_rider
from simulator.kernel.rules.decks import LOWER, UPPER, stop_for
from simulator.kernel.rules.estimates import imagine, records_for, riders_behind
from simulator.kernel.rules.marks import mark, next_marked
from simulator.kernel.rules.travel import forget_call, heed_call


@inner
def believe(world: World, plan: Plan, index: int, changed: np.bool_) -> None:
    """Begin a plan with a car, the riders who are known to be its own, and those whom it expects.

    If `changed`, the copy gets the subject of the decision or, if it has that call, loses it. With
    a plain `True` or `False` here, Numba would compile this once for each.
    """
    status, car, summary = world.status, plan.car, plan.summary
    begin_plan(world, plan, index)
    if changed and status.decision == Decision.RIDER:
        summary.newcomer = summary.known
        copy_known_ride(world, status.subject, plan.rides, summary.known)
        summary.rides = summary.known = summary.known + 1
    if not status.plans_hold:
        note_known(plan)
    add_expected(world, plan, index, changed)

    flights, fits = world.flights[car.kind], world.fits[car.kind]
    if changed and status.decision == Decision.RIDER:
        take_rider(car, plan.lines, plan.rides, flights, fits, summary.newcomer)
    elif changed and status.holder == index:
        forget_call(car, flights, status.now_s)
    elif changed:
        heed_call(car, flights, stop_for(car, flights, status.origin), status.way, status.now_s)
        queue = plan.lines[car.floor, car.direction]
        resume_entering(car, plan.lines, plan.rides, queue, fits, status.now_s)


@inner
def add_expected(world: World, plan: Plan, index: int, changed: np.bool_) -> None:
    """The riders behind the buttons that a car answers, and behind its calls."""
    status, car = world.status, plan.car
    for deck in range(car.decks):
        if car.expected[deck] > 0:
            _expect(world, plan, car.answered[deck], car.expected[deck], car.opened_s, car.opened_s)
    for place in range(status.calls):
        call = world.calls[place]
        is_subject = status.decision == Decision.CALL and place == status.subject
        if (call.car == index) != (changed and is_subject):
            if is_subject:
                plan.summary.newcomer = plan.summary.rides
            riders = riders_behind(status, world.buttons[call.button], call.lit_s)
            _expect(world, plan, call.button, riders, call.lit_s, status.now_s)


@inner
def begin_plan(world: World, plan: Plan, index: int) -> None:
    """With the known riders alone."""
    copy_car(world, index, plan.car)
    count = copy_known(world, index, plan.car, plan.lines, plan.rides, 0)
    plan.car.assigned = plan.summary.rides = plan.summary.known = count


@inner
def note_known(plan: Plan) -> None:
    """What `price` needs to know of them."""
    for ride in range(plan.summary.known):
        share = plan.shares[ride]
        share.riders = plan.rides[ride].kind != NOBODY
        share.is_aboard = not np.isnan(plan.rides[ride].board_s)


@inner
def copy_car(world: World, index: int, car: Record) -> None:
    """A controller knows a car's record, but for how long a transfer will take. The copy counts
    only the energy to come."""
    copy_record(car, world.cars[index])
    car.spent = 0.0
    if len(world.people):
        car.event_s = expected_event_s(world, car)
        for deck in range(car.decks):
            if not np.isnan(car.due_s[deck]):
                car.busy_s[deck] = max(world.status.now_s, car.due_s[deck])
                car.due_s[deck], car.last_in[deck] = np.nan, NONE


@inner
def expected_event_s(world: World, car: Record) -> float:
    due_s = car.due_s[LOWER]
    if car.decks > 1:
        due_s = np.fmin(due_s, car.due_s[UPPER])
    return float(car.event_s if np.isnan(due_s) else max(world.status.now_s, due_s))


@inner
def copy_known(
    world: World, index: int, car: Record, lines: Array, rides: Array, start: int
) -> int:
    """Put the riders who are aboard a car, or have been assigned to it, into the empty lines of its
    copy, and into `rides` from `start` on. Returns the place after them. Its calls are left out."""
    floor = next_marked(car, 0)
    while floor != NONE:
        for line in range(LINES_PER_FLOOR):
            ride = world.lines[index, floor, line].first
            if ride == HELD:
                mark(car, lines, floor, line)
                continue
            while ride != NONE:
                copy_known_ride(world, ride, rides, start)
                join(lines[floor, line], rides, start)
                ride, start = world.rides[ride].behind, start + 1
        floor = next_marked(car, floor + 1)
    return start


@inner
def copy_known_ride(world: World, index: int, rides: Array, place: int) -> None:
    """A button does not tell how long someone has waited."""
    copy_record(rides[place], world.rides[index])
    if not world.status.plans_hold:  # or else there is nothing to hide
        ride = rides[place]
        if ride.is_at_button:
            ride.arrival_s = ride.pickup_s
        if ride.board_s > world.status.now_s:  # it is not known when someone will have entered
            ride.board_s = world.status.now_s


@inner
def _expect(
    world: World, plan: Plan, button: int, riders: float, from_s: float, to_s: float
) -> None:
    """Add riders who are thought to have come to a button between these times."""
    count, stop = records_for(riders, plan.car.deck_capacity), stop_of(world, plan.car, button)
    for i in range(count):
        ride = plan.rides[plan.summary.rides]
        imagine(ride, world.status, world.buttons[button], i, count)
        ride.arrival_s = from_s + i * (to_s - from_s) / count if i else from_s
        add_waiting(plan, stop, world.buttons[button].way, riders / count)


@inner
def add_waiting(plan: Plan, stop: int, way: int, riders: float) -> None:
    """The ride after the plan's last joins it, and stands for this many riders."""
    index = plan.summary.rides
    plan.shares[index].riders, plan.shares[index].is_aboard = riders, False
    line_up(plan.car, plan.lines, stop, way, plan.rides, index)
    plan.summary.rides, plan.car.assigned = index + 1, plan.car.assigned + 1
