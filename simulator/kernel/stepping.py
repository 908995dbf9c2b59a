"""How Python moves buildings on: it gives choices, and each building goes to its next decision."""

import numpy as np

from simulator.kernel import books
from simulator.kernel.belief.dispatching import Dispatch, choice_by
from simulator.kernel.belief.offers import make_offer
from simulator.kernel.belief.plans import Room, plan_in
from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.decision import Decision
from simulator.kernel.loop import ask, go_on
from simulator.kernel.records import MOVES, NONE, PATIENCE_S, Array, World, Worlds, record, world_of
from simulator.kernel.rules.decks import is_a_stop, stop_for
from simulator.kernel.rules.driving import make_move
from simulator.kernel.rules.events import give_berth, give_call, give_rider

DONE, LOGS_FULL = -1, -2

SAMPLE = record(
    is_due="?",
    rides="i8",  # so far
    now_s="f8",
    total="f8",  # of the books, with the riders who really wait
    queue="f8",  # the riders of the busiest car or, behind buttons, those who wait for each car
)


@lean_entry
def step(worlds: Worlds, room: Room, choices: Array, with_rewards: bool) -> int:
    """Make each building's choice, or none if they are empty, and go on. Returns DONE, or LOGS_FULL
    if some are still PENDING, or the first building whose choice breaks the rules: then nothing has
    changed."""
    plan = plan_in(room)
    for building in range(len(choices)):
        if not _is_allowed(world_of(worlds, building), choices[building]):
            return building
    outcome = DONE
    for building in range(len(worlds.status)):
        world = world_of(worlds, building)
        status = world.status
        keeps_books = with_rewards and not status.plans_hold
        if len(choices) and status.decision != Decision.ENDED:
            if with_rewards and status.plans_hold:
                make_offer(world, plan, choices[building])
            elif keeps_books and np.isnan(status.charged):  # a snapshot's books open here
                status.way = 0  # so that the plans are of the calls as they are
                books.make_up(world, plan)
            _choose(world, choices[building])
            if keeps_books and not status.is_driven:  # a move itself costs nothing
                books.make_up(world, plan)
        elif len(choices):
            status.reward = 0.0
        if status.decision == Decision.PENDING:
            go_on(world, plan)
            if status.decision == Decision.PENDING:
                outcome = LOGS_FULL
            elif keeps_books and (status.decision == Decision.ENDED or status.is_driven):
                books.make_up(world, plan)
    return outcome


@inner
def _is_allowed(world: World, index: int) -> bool:
    status = world.status
    if status.decision == Decision.MOVE:
        return bool(0 <= index < MOVES and status.moves[index])
    if status.decision == Decision.PARK:
        car = world.cars[status.subject]
        flights = world.flights[car.kind]
        serves = 0 <= index < car.floors and is_a_stop(flights, stop_for(car, flights, index))
        return index == NONE or serves
    if status.way == 0:  # there is no subject
        return True
    if index == NONE and status.decision == Decision.CALL:
        work = 0
        for car in world.cars:
            work += car.assigned
        return bool(work or status.now_s - world.calls[status.subject].lit_s <= PATIENCE_S)
    return bool(0 <= index < len(world.cars) and world.offers[index].eligible)


@inner
def _choose(world: World, index: int) -> None:
    """No time passes."""
    status = world.status
    status.reward = 0.0
    if status.plans_hold:
        books.charge_offer(world, index)
    if status.decision == Decision.RIDER:
        give_rider(world, index)
    elif status.decision == Decision.CALL:
        give_call(world, index)
    elif status.decision == Decision.MOVE:
        make_move(world, status.subject, index)
    elif status.decision == Decision.PARK:
        give_berth(world, index)
    status.decision, status.way, status.is_sample = Decision.PENDING, 0, False


@lean_entry
def follow_rule(
    worlds: Worlds,
    room: Room,
    building: int,
    rule: Array,
    zone_penalties: Array,
    costs: Array,
    limits: tuple[int, int],
) -> int:
    """Make one building's choices by a RULE. Notes their marginal costs in `costs`, and returns
    their number. It stops early at the end, when the logs are full, at a choice that is not
    allowed, or when more riders than the `limits` are the cars' own, or wait."""
    plan = plan_in(room)
    world, has_costs = world_of(worlds, building), rule[0].dispatch <= Dispatch.TUNED_ETD.value
    for number in range(len(costs)):
        under_way, waiting = 0, world.status.queuing + world.status.following
        for car in world.cars:
            under_way += car.assigned
            waiting += car.assigned - car.calls - car.aboard
        if world.status.way == 0 or under_way > limits[0] or waiting > limits[1]:
            return number
        index = choice_by(world, plan, rule[0], zone_penalties)
        if not _is_allowed(world, index):
            return number
        costs[number] = world.offers[index].marginal_cost if has_costs else 0.0
        _choose(world, index)
        go_on(world, plan)
    return len(costs)


@lean_entry
def stop(worlds: Worlds, buildings: Array) -> None:
    """End these episodes here. No one else sets out, nor does one who has just come to a panel."""
    for building in buildings:
        world = world_of(worlds, building)
        status = world.status
        status.rides -= status.decision == Decision.RIDER and not status.is_late
        status.arrivals, status.is_sample = status.next_arrival, False
        ask(world, Decision.ENDED, NONE)


@lean_entry
def ask_again(worlds: Worlds) -> None:
    """In a world of one, after the subject of its decision has been changed."""
    world = world_of(worlds, 0)
    ask(world, Decision.RIDER, world.status.subject)


@lean_entry
def take_samples(worlds: Worlds, room: Room, samples: Array, everyone: bool) -> None:
    """Only the buildings that stand at a sample, or else everyone, get a `total`."""
    plan = plan_in(room)
    for building, sample in enumerate(samples):
        world = world_of(worlds, building)
        sample.is_due, sample.rides = world.status.is_sample, world.status.rides
        sample.now_s = world.status.now_s
        sample.queue = world.status.queuing / len(world.cars)
        if world.status.decision == Decision.RIDER:
            for car in world.cars:
                sample.queue = max(sample.queue, car.assigned)
        if sample.is_due or everyone:
            sample.total = books.informed_total(world, plan)
