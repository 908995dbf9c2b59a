"""The one loop. It takes a building's events in order of time, until a decision is due."""

import numpy as np

from simulator.kernel.belief.offers import planned_cost
from simulator.kernel.belief.plans import Plan
from simulator.kernel.compiling import inner, seldom
from simulator.kernel.decision import Decision
from simulator.kernel.records import MOVES, NONE, UNASKED, Phase, Record, World
from simulator.kernel.rules import driving, events, people
from simulator.kernel.rules.calls import can_move, is_in_set, next_due
from simulator.kernel.rules.car import cost, transfer, way_of
from simulator.kernel.rules.estimates import update_rates
from simulator.kernel.rules.journeys import leave_car, next_arrival_s, next_hall
from simulator.kernel.rules.logs import move_and_log
from simulator.kernel.rules.travel import is_transferring

# A training episode may keep its time of day. If its first rider comes later than this, the cars
# wait for them, so that a driver does not spend the episode's decisions in an empty building.
_LATE_S = 600.0


@inner
def go_on(world: World, plan: Plan) -> None:
    """The building stays PENDING if its logs are full. Events of one instant come in the order of
    the branches below."""
    status = world.status
    while status.decision == Decision.PENDING:
        arrival_s, changes = next_arrival_s(world)
        needs_cars = bool(arrival_s < np.inf or status.queuing + status.changing + status.following)
        change_s = status.change_s if needs_cars else np.inf
        if status.plans_hold and needs_cars:
            _run_cars(world, min(change_s, arrival_s))
            arrival_s, changes = next_arrival_s(world)
        if not _has_room(world):
            return

        place = next_due(world) if status.calls and not status.is_driven else NONE
        index = _next_car(world)
        car_s = world.cars[index].event_s
        late = people.next_to_call(world) if status.left_behind else NONE
        tired, tired_s = people.next_to_give_up(world) if status.has_patience else (NONE, np.inf)
        now_s = min(change_s, arrival_s, car_s, status.retry_s, tired_s, status.abandon_s)
        if late != NONE:
            events.call_late(world, late)
            ask(world, Decision.RIDER, late)
            status.is_late = True
        elif place != NONE:
            ask(world, Decision.CALL, place)
        elif now_s == np.inf or (status.plans_hold and not needs_cars):
            ask(world, Decision.ENDED, NONE)
        else:
            status.now_s = now_s
            if not status.plans_hold:
                events.drop_plans(world)
            if now_s == change_s:
                _follow_timetable(world, plan)
            elif now_s == arrival_s:
                _meet_rider(world, changes)
            elif now_s == car_s:
                _meet_car(world, index, needs_cars)
            elif now_s == status.retry_s:
                events.retry(world)
            elif now_s == tired_s:
                people.give_up(world, tired)
            else:
                driving.abandon(world)


@inner
def _has_room(world: World) -> bool:
    """An event logs one of each at most, and it or a choice one press for each button."""
    status = world.status
    return bool(
        (status.rides < len(world.rides))
        & (status.legs < len(world.legs))
        & (status.openings < len(world.openings))
        & (status.presses + 2 * len(world.buttons) <= len(world.presses))
    )


@inner
def _next_car(world: World) -> int:
    first = 0
    for index in range(1, len(world.cars)):
        if world.cars[index].event_s < world.cars[first].event_s:
            first = index
    return first


@inner
def _run_cars(world: World, until_s: float) -> None:
    """A short cut. Where plans hold, each car can run on by itself, and keeps its plan. But none
    may pass the moment at which a rider who is still aboard another could call again."""
    if world.status.changing:
        until_s = min(until_s, world.cars[_next_car(world)].event_s + world.status.on_foot_s)
    for index, car in enumerate(world.cars):
        lines = world.lines[index]
        while car.event_s < until_s:
            if is_transferring(car):
                queue = lines[car.floor, car.direction]
                moving = transfer(car, lines, world.rides, queue, world.fits[car.kind])
                if car.phase == Phase.LEAVING:
                    car.owed -= cost(car, world.rides[moving])
                    leave_car(world, moving)
            elif _has_room(world):
                move_and_log(world, index)
            else:
                return
        if not car.assigned:  # it may park or stand, so its return is not fixed
            car.owed = np.nan


@seldom
def _follow_timetable(world: World, plan: Plan) -> None:
    """Where plans hold, only choices and such changes move the books."""
    before = planned_cost(world, plan) if world.status.plans_hold else 0.0
    events.follow_timetable(world)
    if world.status.plans_hold:
        events.drop_plans(world)
        world.status.unbilled += planned_cost(world, plan) - before


@inner
def _meet_rider(world: World, changes: bool) -> None:
    status = world.status
    has_panel = world.halls[next_hall(world, changes)].has_panel
    calls = changes or people.will_call(world, world.arrivals[status.next_arrival])
    if calls and status.sampling and status.sampled < status.rides and not status.is_driven:
        status.is_sample, status.sampled = True, status.rides
        if not has_panel:
            _offer_in_turn(world)
            return
    events.arrive(world, changes, calls)
    if calls and has_panel:
        ask(world, Decision.RIDER, status.rides - 1)


@inner
def _meet_car(world: World, index: int, needs_cars: bool) -> None:
    status, car = world.status, world.cars[index]
    if not (status.is_driven and driving.is_to_decide(car)):
        events.step_car(world, index)
        if car.phase == Phase.IDLE and car.berth == UNASKED:
            ask(world, Decision.PARK, index)
    elif car.phase == Phase.IDLE and not status.calls:
        car.event_s = np.inf
    elif driving.find_moves(world, index, status.moves) > 1 and _needs_driver(world, needs_cars):
        ask(world, Decision.MOVE, index)
        status.is_sample = status.sampling
    else:
        driving.make_move(world, index, driving.idlest_move(status.moves))


@inner
def _needs_driver(world: World, needs_cars: bool) -> bool:
    status = world.status
    if status.sampling and needs_cars and not status.rides:
        return bool(world.arrivals[0].arrival_s < _LATE_S)
    for car in world.cars:
        needs_cars |= car.load > 0
    return needs_cars and not status.is_abandoned


@seldom
def _offer_in_turn(world: World) -> None:
    """One call is offered again before each rider comes, so that a sample is a real decision."""
    status = world.status
    for turn in range(status.calls if status.reassign else 0):
        place = (status.rides + turn) % status.calls
        if can_move(world, world.calls[place]):
            ask(world, Decision.CALL, place)
            return
    ask(world, Decision.LOOK, NONE)


@inner
def ask(world: World, decision: Decision, subject: int) -> None:
    """Stop for a decision, and work out its mask of cars. That has them all, unless the subject is
    a rider or a call."""
    status = world.status
    status.decision, status.subject, status.holder = decision, subject, NONE
    status.origin, status.destination, status.way = world.cars[0].lobby, NONE, 0
    status.kind, status.is_late = NONE, False
    if not status.plans_hold:
        update_rates(status)
    if decision == Decision.RIDER:
        ride = world.rides[subject]
        status.origin, status.destination, status.way = ride.origin, ride.destination, way_of(ride)
        status.kind = ride.kind
        trip = world.trips[ride.kind, ride.origin, ride.destination]
        for index, car in enumerate(world.cars):
            _open_offer(world.offers[index], car.in_service and is_in_set(trip, index))
    elif decision == Decision.CALL:
        call = world.calls[subject]
        button = world.buttons[call.button]
        status.origin, status.way, status.holder = button.floor, button.way, call.car
        for index, car in enumerate(world.cars):
            _open_offer(world.offers[index], car.in_service and is_in_set(button, index))
    else:
        if subject != NONE:
            status.origin = driving.next_floor(world.cars[subject])
        else:  # so that a driver still has a move to give, which is ignored
            for move in range(MOVES):
                status.moves[move] = move == driving.STAY
        for offer in world.offers:
            _open_offer(offer, True)
            offer.owed = offer.marginal_cost = offer.pickup_s = 0.0


@inner
def _open_offer(offer: Record, eligible: bool) -> None:
    """Leave an offer to be worked out when it is asked for."""
    offer.eligible = eligible
    offer.marginal_cost = offer.pickup_s = np.inf
    offer.added_free_s, offer.added_return_s, offer.added_stops = 0.0, 0.0, 0
    offer.owed = np.nan if eligible else np.inf
