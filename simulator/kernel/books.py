"""The books: the cost that has really been borne, plus that which the plans still expect.

A reward is minus the change in that total. Cars that are driven have no plans. The books read
the truth, so no controller sees them.
"""

import numpy as np

from simulator.kernel.belief.cars import add_waiting, begin_plan, note_known
from simulator.kernel.belief.offers import planned_cost
from simulator.kernel.belief.plans import Plan, price, walk
from simulator.kernel.compiling import copy_record, inner, seldom
from simulator.kernel.records import NOBODY, NONE, Record, World
from simulator.kernel.riders import Role
from simulator.kernel.rules.calls import answering_car, buttons_at, stop_of
from simulator.kernel.rules.car import wait_cost
from simulator.kernel.rules.journeys import between_rides_s
from simulator.kernel.rules.people import came_s, is_there


@seldom
def make_up(world: World, plan: Plan) -> None:
    """Charge the reward with what has changed since the last time."""
    status = world.status
    total = _borne(world) + (0.0 if status.is_driven else planned_cost(world, plan))
    status.reward, status.charged = status.reward + (status.charged - total), total


@inner
def charge_offer(world: World, index: int) -> None:
    """A short cut. Where plans hold, the total moves by just the marginal cost of each choice."""
    status, offer = world.status, world.offers[index]
    if status.has_routes:
        on_foot_s = between_rides_s(world, world.rides[status.subject])
        status.unbilled += world.cars[index].transit_weight * on_foot_s
    change = np.nan if np.isnan(offer.owed) else offer.marginal_cost + status.unbilled
    status.reward, status.charged, status.unbilled = -change, status.charged + change, 0.0


@inner
def informed_total(world: World, plan: Plan) -> float:
    """With the riders who really wait in place of the expected ones."""
    status = world.status
    if status.plans_hold and not np.isnan(status.charged):
        return float(status.charged)
    total = _borne(world)
    for index in range(0 if status.is_driven else len(world.cars)):
        total += _informed_plan(world, plan, index)
    return total


@seldom
def _borne(world: World) -> float:
    status, rides = world.status, world.rides
    while status.settled < status.rides and not np.isnan(rides[status.settled].exit_s):
        status.settled_cost += _borne_by(world, rides[status.settled])
        status.settled += 1
    total: float = status.settled_cost
    for each in world.cars:
        total += each.spent
    for ride in rides[status.settled : status.rides]:
        total += _borne_by(world, ride)
    return total


@inner
def _borne_by(world: World, ride: Record) -> float:
    """What a ride has added to the cost of its journey."""
    car, now_s = world.cars[0], world.status.now_s  # the car is for the objective's weights
    waited_s, earlier_s = _before(world, ride) if ride.before != NONE else (0.0, 0.0)
    from_s, paid = came_s(world, ride) - waited_s, wait_cost(car, waited_s)
    has_entered = np.isfinite(ride.board_s) and ride.kind != NOBODY
    if not (has_entered or is_there(world, ride)):
        person = world.people[ride.rider]
        if person.role in (Role.FALSE_CALL.value, Role.TAKES_STAIRS.value):
            return 0.0
        paid += car.transit_weight * earlier_s  # transit counts only for those who are delivered
        return float(wait_cost(car, person.gave_up_s - from_s) + car.give_up_cost - paid)
    if ride.kind == NOBODY:  # in a snapshot
        return 0.0
    until_s, transit_s = now_s, between_rides_s(world, ride)
    if not np.isnan(ride.board_s):
        until_s = ride.pickup_s
        transit_s += (now_s if np.isnan(ride.exit_s) else ride.dropoff_s) - ride.pickup_s
    return float(wait_cost(car, until_s - from_s) - paid + car.transit_weight * transit_s)


@seldom
def _before(world: World, ride: Record) -> tuple[float, float]:
    """The wait and the transit of the journey's earlier rides."""
    waited_s = transit_s = 0.0
    while ride.before != NONE:
        ride = world.rides[ride.before]
        waited_s += ride.pickup_s - came_s(world, ride)
        transit_s += ride.dropoff_s - ride.pickup_s + between_rides_s(world, ride)
    return waited_s, transit_s


@inner
def _informed_plan(world: World, plan: Plan, index: int) -> float:
    begin_plan(world, plan, index)
    note_known(plan)
    for button in buttons_at(world, plan.car):
        if answering_car(world, button) == index:
            _add_queue(world, plan, button)
    for call in world.calls[: world.status.calls]:
        if call.car == index:
            _add_queue(world, plan, call.button)
    walk(world, plan)
    price(plan, world.status.now_s)
    return float(plan.car.owed)


@inner
def _add_queue(world: World, plan: Plan, button: int) -> None:
    ride = world.queues[button].first
    while ride != NONE:
        if is_there(world, world.rides[ride]):
            copy_record(plan.rides[plan.summary.rides], world.rides[ride])
            add_waiting(plan, stop_of(world, plan.car, button), world.buttons[button].way, 1.0)
        ride = world.rides[ride].behind
