"""Random buildings with random riders and assignments."""

import random
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from simulator.building import Building, Cars
from simulator.scenario import Objective, Scenario
from simulator.traffic import Period
from tests.support.helpers import scripted

# The chances that a call is left with no car, and else that it is moved if it can be.
TEMPERS = {"steady": (0, 0), "mixed": (0.1, 0.3), "restless": (0, 1), "hesitant": (0.6, 0.5)}


class Case(NamedTuple):
    scenario: Scenario
    choices: list[int]

    @property
    def arrivals(self):
        return self.scenario.trace.arrivals


@st.composite
def cases(draw):
    """Hypothesis picks the shape, and a seed fills it, which is much quicker than drawing all."""
    floors, cars = draw(st.integers(2, 14)), draw(st.integers(1, 4))
    riders, gap_s = draw(st.integers(1, 120)), draw(st.sampled_from([0.5, 3, 10, 40]))
    parking = draw(st.sampled_from(["stay", "lobby", "homes"]))
    exact = draw(st.booleans())  # whole seconds make events coincide
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def seconds():
        return float(rng.integers(0, 4) if exact else rng.uniform(0, 3))

    def kind(index):
        some = rng.permutation(floors)[: rng.integers(2, floors + 1)].tolist()
        motion = (2, 1, 1) if exact else rng.uniform([0.3, 0.4, 0.3], [7, 1.6, 2.5]).tolist()
        times_s = [seconds() for _ in range(5)]
        serves = some if index and rng.random() < 0.5 else None
        return Cars(1, int(rng.integers(1, 9)), *motion, *times_s, serves=serves)

    kinds = tuple(map(kind, range(cars)))
    homes = [int(rng.choice(each.serves or floors)) for each in kinds]
    building = Building(
        floors=floors,
        lobby=int(rng.integers(floors)),
        floor_height_m=8.0 if exact else rng.uniform(2.5, 9, floors - 1),
        parking=homes if parking == "homes" else parking,
    )
    objective = draw(st.sampled_from([Objective(), Objective(2, 0.5, 0.03)]))
    scenario = Scenario(building, kinds, objective=objective)
    times_s = (rng.exponential(gap_s, riders) * (rng.random(riders) > 0.15)).cumsum()
    trips = [rng.permutation(floors)[:2] for _ in range(riders)]
    choices = [int(rng.choice(np.flatnonzero(scenario.serves[:, t].all(axis=1)))) for t in trips]
    rows = [(round(s) if exact else s, *trip) for s, trip in zip(times_s, trips, strict=True)]
    kinds = tuple(replace(each, turn_s=seconds() if rng.random() < 0.5 else 0) for each in kinds)
    case = Case(scripted(replace(scenario, cars=kinds), rows), choices)
    return _with_real_lifts(case, rng, seconds) if draw(st.booleans()) else case


def _with_real_lifts(case, rng, seconds):
    """Walking, levelling, outages, spread homes and energy. Each is used most of the time."""
    scenario, arrivals = case.scenario, case.arrivals
    end_s = int(arrivals["arrival_s"][-1]) + 60

    def often(value, otherwise=0):
        return value if rng.random() < 0.7 else otherwise

    def real(index, kind):
        # The first car serves every trip, and is never out.
        times_s = np.sort(rng.choice(end_s, 6, replace=False)).reshape(3, 2).tolist()
        return replace(
            kind,
            advance_opening_s=often(min(seconds(), kind.door_open_s)),
            levelling_s=often(seconds()),
            out_of_service=often(times_s, ()) if index else (),
            rated_load_kg=often(75 * kind.capacity + rng.uniform(0, 1000), None),
            car_mass_kg=often(rng.uniform(300, 2000), None),
            **{key: rng.uniform(0.1, 1) for key in ("capacity_factor", "efficiency", "balance")},
            **{key: rng.uniform(0, 800) for key in ("friction_n", "door_w", "idle_w")},
            regeneration=often(rng.random()),
        )

    def period():
        floors = scenario.building.floors
        matrix = (rng.random((floors, floors)) ** 9 + 1e-9) * (1 - np.eye(floors))
        return Period(int(rng.integers(5, end_s)), 126, matrix=matrix)

    parking = scenario.building.parking if rng.random() < 0.5 else "spread"
    scenario = replace(
        scenario,
        building=replace(scenario.building, walk_s=often(3 * seconds()), parking=parking),
        cars=[real(*each) for each in enumerate(scenario.cars)],
        traffic=[period(), Period(30, riders_per_5min=0, matrix=period().matrix), period()],
        objective=replace(scenario.objective, energy=often(rng.uniform(0, 2))),
    )

    def in_service(car, time_s):
        return not any(start <= time_s < end for start, end in scenario.cars[car].out_of_service)

    choices = zip(case.choices, arrivals["arrival_s"], strict=True)
    return Case(scenario, [car if in_service(car, time_s) else 0 for car, time_s in choices])


class Whims:
    """Random choices, which are the same for the same offers, and a list of those offers."""

    def __init__(self, temper, seed, with_costs=False):
        self.leave, self.move = TEMPERS[temper]
        self.rng = random.Random(seed)
        self.with_costs = with_costs
        self.offers, self.times_s, self.costs_s = [], [], []

    def pick(self, state, call):
        assert np.flatnonzero(state.eligible).tolist() == list(call.cars)
        if self.with_costs:
            self.costs_s += [state.marginal_cost[car] for car in call.cars]
        return self._choose(state.time_s, call, call.cars)

    def __call__(self, call, group):
        cars = group.eligible(call)
        if self.with_costs:
            self.costs_s += [group.cars[car].marginal_cost_s(call, group.now) for car in cars]
        return self._choose(group.now, call, cars)

    def _choose(self, time_s, call, cars):
        self.offers.append((call.origin, call.direction, cars, call.car))
        self.times_s.append((time_s, call.arrival_s))
        if self.rng.random() < self.leave:
            return None
        if call.car is not None and self.rng.random() >= self.move:
            return call.car
        return self.rng.choice([car for car in cars if car != call.car] or cars)


def with_buttons(scenario, reassign):
    building = replace(scenario.building, calls="buttons", reassign=reassign)
    return replace(scenario, building=building)
