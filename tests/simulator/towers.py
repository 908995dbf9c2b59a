"""Random towers, and round numbers for those that are worked by hand."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

from controllers.protocol import random_eligible
from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.episode import Episode
from simulator.people import IDEAL, Behaviour, Riders
from simulator.scenario import Objective, Scenario
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.support.helpers import ROUND, scripted

_UNRULY = Behaviour(0.5, 0.2, tailgating=0.7, false_calls=0.2, stairs=0.3, patience_s=60)


def lift(*serves, **changes):
    """A ROUND car, which opens in 2 s, takes 1 s for a rider, dwells for 1 s and closes in 3 s."""
    return replace(ROUND, serves=serves, **changes)


def played(building, cars, *riders, change=lambda people: None, **keys):
    """The episode of these (arrival_s, origin, destination) under ETD, and its rewards' sum."""
    no_traffic = (Period(matrix=np.eye(building.floors)[::-1] * np.tri(building.floors, k=-1)),)
    scenario = Scenario(building, cars, no_traffic, trace=_trace(building, riders), **keys)
    people = scenario.source.episode(np.random.default_rng(0))
    change(people)
    batch, earned = Batch(install(scenario), [people]), 0.0
    while batch.active[0]:
        earned += batch.step(batch.usual_choices())[0]
    return Episode.of(batch, 0), earned


def _trace(building, riders):
    return scripted(Scenario(Building(building.floors)), riders).trace


@st.composite
def towers(draw, calls=("destination", "buttons", "mixed"), unruly=(False, True)):
    """One to three zones on top of each other, each with a bank, and perhaps a shuttle."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    exact, kind_of_call = draw(st.booleans()), draw(st.sampled_from(calls))
    hubs = (2 * np.append(0, rng.integers(1, 4, draw(st.integers(1, 3))).cumsum())).tolist()
    floors, has_kinds = hubs[-1] + 2, draw(st.sampled_from(unruly))

    def cars(serves):
        times_s = rng.integers(0, 4, 5) if exact else rng.uniform(0, 3, 5)
        motion = (2, 1, 1) if exact else rng.uniform(0.5, [7, 1.6, 2.5]).tolist()
        size = rng.integers([1, 2], [3, 6]).tolist()
        more = {"decks": int(rng.integers(1, 3)), "reopenings": int(has_kinds * rng.integers(3))}
        return Cars(*size, *motion, *times_s.tolist(), serves=serves, **more)

    kinds = [cars(range(low, high + 2)) for low, high in pairwise(hubs)]
    if len(hubs) > 2 and rng.random() < 0.5:
        kinds.append(cars([0, 1, hubs[-2], hubs[-2] + 1]))
    panels = [floor + level for floor in range(0, floors, 4) for level in (0, 1)]
    building = Building(
        floors=floors,
        floor_height_m=8.0,
        entrances=(0, 1)[: rng.integers(1, 3)],
        sky_lobbies=hubs[1:-1],
        change_s=float(rng.choice([0, 2, 15])),
        parking=str(rng.choice(["stay", "lobby", "spread"])),
        calls="destination" if kind_of_call == "destination" else "buttons",
        destination_floors=panels if kind_of_call == "mixed" else None,
        walk_s=float(rng.choice([0, 3])),
    )
    rate = draw(st.sampled_from([15, 100]))
    period = Period(100, rate, matrix=1 - np.eye(floors), group_size=2)
    objective = draw(st.sampled_from([Objective(), Objective(2, 0.5, 0.03), Objective(energy=1)]))
    people = {
        "behaviour": _UNRULY if draw(st.sampled_from(unruly)) else IDEAL,
        "riders": (Riders("usual"), Riders("cart", 0.3, 2, 100, 2)) if has_kinds else (),
    }
    scenario = Scenario(building, kinds, (period,), objective, **people)
    if draw(st.booleans()):  # with no one on the stairs, the short cuts can be taken
        matrix = (1 - np.eye(floors)) * ~scenario.routes.is_walked[0]
        scenario = replace(scenario, traffic=(replace(period, matrix=matrix),))
    arrivals = scenario.source.window(rng, int(rng.integers(1, 60)))
    if exact:
        arrivals["arrival_s"] = arrivals["arrival_s"].round()
    return scenario, arrivals


def at_random(batch, rng):
    """A call stays with its car half of the time."""
    choices = random_eligible(rng, batch.mask)
    return np.where((batch.holder >= 0) & (rng.random() < 0.5), batch.holder, choices)
