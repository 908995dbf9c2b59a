"""Worlds that differ only in what is hidden look the same, until a door or the load shows it."""

from dataclasses import replace

import numpy as np
import pytest

from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.episode import Episode
from simulator.evolver import Evolver, EvolverConfig, state_of
from simulator.facts import facts_of
from simulator.kernel.decision import Control
from simulator.kernel.riders import Role
from simulator.people import Behaviour, Riders
from simulator.scenario import Scenario
from simulator.stepping.view import View
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.support.helpers import finish, scripted

BUSY = Scenario(
    Building(floors=6),
    (Cars(count=2, capacity=6, transfer_s=3, reopenings=1),),
    (Period(240, 70, incoming=0.4, outgoing=0.4, interfloor=0.2, group_size=1.3),),
    behaviour=Behaviour(transfer_spread=0.5, door_holds=0.1, tailgating=0.5),
    riders=(Riders("visitor", 0.9), Riders("bed", places=3, transfer_s=6)),
)
WAYS = {
    "panels": ("destination", Control.ASSIGN),
    "buttons": ("buttons", Control.ASSIGN),
    "driven": ("buttons", Control.DRIVE),
}


def all_that_is_shown(batch):
    view, state = View(batch), state_of(batch, 0)
    worlds = view.snapshot().worlds
    arrays = [view.raw_features(), view.mask, view.assigned, view.kind, view.positions_m()]
    arrays += [worlds.status, worlds.cars, worlds.rides[0, : worlds.status["rides"][0]]]
    if view.control == Control.ASSIGN:
        arrays += [view.features(), view.relative_features(), view.offers()]
    cars = [(car, car.riders, car.kinds, car.stops) for car in state.cars]
    facts = None if state.calls or state.rider is None else facts_of(state)
    return repr([[array.tolist() for array in arrays], state.rider, state.calls, cars, facts])


def seen(scenario, people, control, until_s=np.inf):
    batch, looks = Batch(install(scenario), [people], control=control), []
    while batch.active[0] and batch.time_s[0] < until_s:
        looks.append(all_that_is_shown(batch) if until_s < np.inf else None)
        batch.assign(batch.usual_choices())
    return looks, Episode.of(batch, 0)


def changed(people, index, **draws):
    other = people.copy()
    for name, value in draws.items():
        other[name][index] = value
    return other


def with_companion(people, index, role):
    return np.insert(people, index + 1, changed(people, index, role=role)[index])


# Each gives the other world, and the earliest moment at which its difference could be seen.
SECRETS = {
    "entering": lambda p, i, ride: (
        changed(p, i, slower_in=p[i]["slower_in"] + 5),
        ride["board_s"],
    ),
    "leaving": lambda p, i, ride: (
        changed(p, i, slower_out=p[i]["slower_out"] + 5),
        ride["exit_s"],
    ),
    "hold": lambda p, i, ride: (changed(p, i, hold_s=99), ride["board_s"] + p[i]["hold_s"]),
    "false": lambda p, i, ride: (changed(p, i, role=Role.FALSE_CALL), ride["pickup_s"]),
    "gives up": lambda p, i, ride: (changed(p, i, patience_s=0.001), ride["pickup_s"]),
    "tailgater": lambda p, i, ride: (with_companion(p, i, Role.TAILGATES), ride["pickup_s"]),
    "stairs": lambda p, i, ride: (with_companion(p, i, Role.TAKES_STAIRS), p[-1]["arrival_s"]),
}


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("way", WAYS)
def test_nothing_that_is_hidden_shows_early(way, secret):
    calls, control = WAYS[way]
    scenario, looks_since = BUSY.with_calls(calls), 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        people = scenario.source.episode(rng)[:20]
        episode = seen(scenario, people, control)[1]
        rides = episode.riders
        # Of those who come alone, and before any doors open for them, the one who waits longest.
        is_alone = np.sum(people["arrival_s"] == people["arrival_s"][:, None], axis=1) == 1
        index = np.argmax(is_alone * (rides["pickup_s"] - rides["arrival_s"]))
        other, until_s = SECRETS[secret](people, index, rides[index])
        # A car may open for that rider and leave them behind.
        opened_s = episode.openings["opened_s"]
        levels_m = [episode.path_m(car, np.array([at_s]))[0] for at_s, car, _ in episode.openings]
        is_there = np.isclose(levels_m, 4 * rides["origin"][index])
        if secret in ("false", "gives up", "tailgater"):
            until_s = opened_s[is_there & (opened_s >= rides["arrival_s"][index])].min(
                initial=until_s
            )
        ours, theirs = (seen(scenario, each, control, until_s)[0] for each in (people, other))
        assert ours == theirs
        looks_since += len(ours) - len(seen(scenario, people, control, people[index][0])[0])
    assert looks_since > 4


def test_a_transfer_under_way_is_expected_to_end_as_it_nominally_would():
    people = BUSY.source.episode(np.random.default_rng(0))[:3].copy()
    people[["arrival_s", "origin", "destination", "kind", "role"]] = [
        (0, 0, 3, 0, 0),
        (3, 5, 0, 0, 0),
        (9, 5, 0, 0, 0),
    ]
    batch = Batch(install(BUSY), [changed(people, 0, slower_in=9)])
    ends_s = []
    for _ in range(2):
        batch.assign([0])
        ends_s.append(facts_of(state_of(batch, 0))["cars"][0]["until_s"])
    assert ends_s == [4.8, 9]


def test_a_future_that_is_imagined_from_a_list_knows_nothing_of_its_tailgaters():
    futures = []
    for followers in (0, 30):
        rows = [(0, 5, 0)] * (1 + followers) + [(1, 4, 0), (2, 3, 0)]
        scenario = scripted(replace(BUSY, behaviour=Behaviour(tailgating=1), riders=()), rows)
        evolver = Evolver(EvolverConfig(scenario=scenario, seed=0))
        evolver.step()
        futures.append(finish(evolver.state().imagine(scenario, seed=1)).riders.tolist())
    assert futures[0] == futures[1] and len(futures[0]) > 10
