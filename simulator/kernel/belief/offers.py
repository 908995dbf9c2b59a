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
from simulator.kernel.belief.quick_plans import can_be_quick, quick_plan
from simulator.kernel.compiling import inner, lean_entry, seldom
from simulator.kernel.records import NONE, Phase, Record, World, Worlds, world_of

_COST_STEPS = 1e9  # costs are rounded to this, so that rounding noise cannot break a tie


@lean_entry
def make_offers(worlds: Worlds, room: Room) -> None:
    plan = plan_in(room)
    for building in range(len(worlds.status)):
        for index in range(worlds.cars.shape[1]):
            make_offer(world_of(worlds, building), plan, index)


@inner
def make_offer(world: World, plan: Plan, index: int) -> None:
    if np.isnan(world.offers[index].owed):
        has_plan = not np.isnan(world.cars[index].owed) and world.status.holder != index
        for with_subject in range(int(has_plan), 2):
            _price_plan(world, plan, index, np.bool_(with_subject))


@inner
def make_holders_offer(world: World, plan: Plan) -> None:
    """A short cut for its marginal cost alone, since it may have the plan with the call already."""
    index = world.status.holder
    car = world.cars[index]
    if np.isnan(car.owed) or not can_be_quick(world, car):
        make_offer(world, plan, index)
    else:
        quick_plan(world, plan, index, np.True_, False)
        world.offers[index].marginal_cost = _rounded(car.owed - plan.car.owed)


@inner
def _price_plan(world: World, plan: Plan, index: int, with_subject: np.bool_) -> None:
    """As `make_plan`, where nothing else of the plan is needed."""
    if can_be_quick(world, world.cars[index]):
        quick_plan(world, plan, index, _changes(world, index, with_subject), False)
        _keep(world, plan, index, with_subject)
    else:
        make_plan(world, plan, index, with_subject)


@inner
def sum_up_plan(world: World, plan: Plan, index: int, with_subject: np.bool_) -> None:
    """As `make_plan`, where its summary is needed but not its rides."""
    car = world.cars[index]
    if can_be_quick(world, car) and car.phase != Phase.DWELLING:
        quick_plan(world, plan, index, _changes(world, index, with_subject), True)
        _keep(world, plan, index, with_subject)
    else:
        make_plan(world, plan, index, with_subject)


@seldom
def make_plan(world: World, plan: Plan, index: int, with_subject: np.bool_) -> None:
    """Walk a car's plan without the subject of the decision, or after that with it."""
    believe(world, plan, index, _changes(world, index, with_subject))
    walk(world, plan)
    if world.status.plans_hold:
        price_whole(plan)
    else:
        price(plan, world.status.now_s)
    _keep(world, plan, index, with_subject)


@inner
def _changes(world: World, index: int, with_subject: np.bool_) -> np.bool_:
    return np.bool_(world.status.way != 0 and with_subject != (world.status.holder == index))


@inner
def _keep(world: World, plan: Plan, index: int, with_subject: np.bool_) -> None:
    """The offer is the difference of the two plans, and the car keeps that of what it has now."""
    car = world.cars[index]
    if with_subject and world.status.way != 0:
        _keep_offer(world.offers[index], car, plan)
    if not (with_subject and _changes(world, index, with_subject)):
        car.owed, car.final_stops = plan.car.owed, plan.car.stops
        car.free_s, car.return_s = plan.car.free_s, plan.car.return_s


@inner
def _keep_offer(offer: Record, car: Record, plan: Plan) -> None:
    offer.owed = plan.car.owed
    offer.marginal_cost = _rounded(plan.car.owed - car.owed)
    offer.pickup_s = plan.rides[plan.summary.newcomer].pickup_s
    offer.added_free_s = plan.car.free_s - car.free_s
    offer.added_return_s = plan.car.return_s - car.return_s
    offer.added_stops = plan.car.stops - car.final_stops


@inner
def _rounded(cost: float) -> float:
    return float(np.rint(cost * _COST_STEPS) / _COST_STEPS)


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
