"""The dispatchers that can play a whole episode with no call of Python for each decision."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulator.kernel.belief.classic_rules import collective, huff
from simulator.kernel.belief.least_offers import crowded_cars, least_offer, newcomers
from simulator.kernel.belief.offers import make_holders_offer, make_offer
from simulator.kernel.belief.plans import Plan
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.decision import Decision
from simulator.kernel.records import NONE, Array, Record, World, Worlds, record, world_of

_NO_ZONES = np.empty((0, 0))
_NOISE = 1e-6  # in a cost


class Dispatch(IntEnum):
    ETD = 0
    TUNED_ETD = 1
    COLLECTIVE = 2
    HUFF = 3


RULE = record(
    dispatch="i4",
    # Those of `controllers.heuristics.TunedETD`.
    return_weight="f8",
    stop_penalty="f8",
    free_weight="f8",
    move_penalty="f8",
    wait_weight="f8",
)


class Rule(NamedTuple):
    settings: Array  # one RULE
    zone_penalties: Array  # [the higher end of a trip, car]

    @classmethod
    def of(cls, dispatch: Dispatch, zone_penalties: Array = _NO_ZONES, **weights: float) -> "Rule":
        settings = np.zeros(1, RULE)
        for name, value in (weights | {"dispatch": dispatch}).items():
            settings[name] = value
        return cls(settings, np.ascontiguousarray(zone_penalties, float))


@inner
def choice_by(world: World, plan: Plan, rule: Record, zone_penalties: Array) -> int:
    if rule.dispatch == Dispatch.ETD:
        return _cheapest(world, plan)
    if rule.dispatch == Dispatch.TUNED_ETD:
        top = max(world.status.origin, world.status.destination)
        return _best_with_penalties(world, plan, rule, zone_penalties[top])
    cars = 0
    for index, offer in enumerate(world.offers):
        cars |= offer.eligible << index
    return _classic_choice(world, rule.dispatch, cars)


@lean_entry
def classic_choices(worlds: Worlds, dispatch: int, eligible: Array, choices: Array) -> None:
    for building, status in enumerate(worlds.status):
        cars, world = 0, world_of(worlds, building)
        for index, is_eligible in enumerate(eligible[building]):
            cars |= is_eligible << index
        is_due = status.decision == Decision.CALL
        choices[building] = _classic_choice(world, dispatch, cars) if is_due else NONE


@inner
def _classic_choice(world: World, dispatch: int, cars: int) -> int:
    return huff(world, cars) if dispatch == Dispatch.HUFF else collective(world, cars)


@inner
def _cheapest(world: World, plan: Plan) -> int:
    """A car makes no offer for a call if it cannot match the best so far, which is at first that of
    the car that has the call."""
    status, offers, best = world.status, world.offers, 0
    kind, riders, transit_s, crowded = NONE, 0.0, 0.0, crowded_cars(world)
    if status.holder != NONE:
        make_holders_offer(world, plan)
        best = status.holder
    for index, car in enumerate(world.cars):
        if index == status.holder or not offers[index].eligible:
            continue
        if status.decision == Decision.CALL and not crowded >> index & 1:
            if car.kind != kind:
                kind, (riders, transit_s) = car.kind, newcomers(world, plan, car)
            if least_offer(world, car, riders, transit_s) > offers[best].marginal_cost + _NOISE:
                continue
        make_offer(world, plan, index)
        if (offers[index].marginal_cost, index) < (offers[best].marginal_cost, best):
            best = index
    return best


@inner
def _best_with_penalties(world: World, plan: Plan, rule: Record, zone_penalties: Array) -> int:
    best, least = 0, np.inf
    for index, offer in enumerate(world.offers):
        if offer.eligible:
            make_offer(world, plan, index)
            score = offer.marginal_cost + rule.return_weight * offer.added_return_s
            score = score + rule.stop_penalty * offer.added_stops + zone_penalties[index]
            score += rule.free_weight * offer.added_free_s
            score += rule.move_penalty * (index != world.status.holder)
            score += rule.wait_weight * (offer.pickup_s - world.status.now_s)
            if np.rint(score * 1e6) < least:  # rounding noise must not break a tie
                best, least = index, np.rint(score * 1e6)
    return best
