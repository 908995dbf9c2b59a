"""Offers: what the subject of a decision would add to each car's plan."""

import numpy as np

from simulator.kernel.belief.cars import believe
from simulator.kernel.belief.plans import (
    Plan,
    Room,
    plan_in,
    price,
    price_whole,
    walk,
)
from simulator.kernel.belief.quick_plans import MOST_FLOORS, quick_plan
from simulator.kernel.compiling import inner, lean_entry, seldom
from simulator.kernel.records import NONE, Record, World, Worlds, world_of

_COST_STEPS = 1e9  # costs are rounded to this, so that rounding noise cannot break a tie


@lean_entry
def make_offers(worlds: Worlds, room: Room) -> None:
    plan = plan_in(room)
    for building in range(len(worlds.status)):
        for index in range(worlds.cars.shape[1]):
            make_offer(world_of(worlds, building), plan, index)


@inner
def make_offer(world: World, plan: Plan, index: int) -> None:
    car, offer = world.cars[index], world.offers[index]
    if not np.isnan(offer.owed):
        return
    has_plan = not np.isnan(car.owed) and world.status.holder != index
    is_quick = world.status.plans_hold and car.floors <= MOST_FLOORS and car.decks == 1
    for with_subject in range(int(has_plan), 2 - is_quick):
        make_plan(world, plan, index, np.bool_(with_subject))
    if is_quick:
        quick_plan(world, plan, index)
        _keep_offer(offer, car, plan)


@inner
def make_plan(world: World, plan: Plan, index: int, with_subject: np.bool_) -> None:
    """Walk a car's plan without the subject of the decision, or after that with it. The offer is
    their difference, and the car keeps the plan of what it has now."""
    status, car = world.status, world.cars[index]
    changed = np.bool_(status.way != 0 and with_subject != (status.holder == index))
    believe(world, plan, index, changed)
    walk(world, plan)
    if status.plans_hold:
        price_whole(plan)
    else:
        price(plan, status.now_s)
    if with_subject and status.way != 0:
        _keep_offer(world.offers[index], car, plan)
    if not (with_subject and changed):
        car.owed, car.final_stops = plan.car.owed, plan.car.stops
        car.free_s, car.return_s = plan.car.free_s, plan.car.return_s


@inner
def _keep_offer(offer: Record, car: Record, plan: Plan) -> None:
    offer.owed = plan.car.owed
    offer.marginal_cost = np.rint((plan.car.owed - car.owed) * _COST_STEPS) / _COST_STEPS
    offer.pickup_s = plan.rides[plan.summary.newcomer].pickup_s
    offer.added_free_s = plan.car.free_s - car.free_s
    offer.added_return_s = plan.car.return_s - car.return_s
    offer.added_stops = plan.car.stops - car.final_stops


@inner
def extra_cost(world: World, index: int) -> float:
    """An offer's cost beyond that of the car which has the call, where it has been paid for."""
    holder = world.status.holder
    spared = 0.0 if holder == NONE else world.offers[holder].marginal_cost
    return float(world.offers[index].marginal_cost - spared)


@seldom
def planned_cost(world: World, plan: Plan) -> float:
    """Of all the cars, between two decisions."""
    total = 0.0
    for index, car in enumerate(world.cars):
        if np.isnan(car.owed):
            make_plan(world, plan, index, np.False_)
        total += car.owed
    return total
