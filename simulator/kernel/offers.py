"""What the next rider would cost in each car."""

import numpy as np

from simulator.kernel.compiling import entry, inner, seldom
from simulator.kernel.plans import Copy, begin_plan, end_plan, keep_offer, keep_plan, make_room
from simulator.kernel.quick_plans import MOST_FLOORS, quick_plan
from simulator.kernel.records import World


@entry
def make_offers(world: World) -> None:
    """Work out what the next rider would cost in each car of each building."""
    _make_offers(make_room(world), world)


@inner
def _make_offers(copy: Copy, world: World) -> None:
    for building in range(len(world.groups)):
        for car in range(world.cars.shape[1]):
            make_offer(copy, world, building, car)


@inner
def make_offer(copy: Copy, world: World, building: int, index: int) -> None:
    car, offer = world.cars[building, index], world.offers[building, index]
    if not np.isnan(offer.owed):
        return
    # A car without riders may park or stand, so its return is not fixed.
    if np.isnan(car.owed) or not car.assigned:
        renew_plan(copy, world, building, index)
    if car.floors <= MOST_FLOORS:
        quick_plan(copy, world, building, index)
        keep_offer(offer, car, copy, 0)
    else:
        keep_offer(offer, car, copy, _whole_plan(copy, world, building, index, np.True_) - 1)


@inner
def renew_plan(copy: Copy, world: World, building: int, index: int) -> None:
    _whole_plan(copy, world, building, index, np.False_)
    keep_plan(world.cars[building, index], copy.car[0])


@seldom
def _whole_plan(copy: Copy, world: World, building: int, index: int, with_rider: np.bool_) -> int:
    count = begin_plan(copy, world, building, index, with_rider)
    flights = world.flights[copy.car[0].kind]
    end_plan(copy, count, flights, world.groups[building].now_s)
    return count
