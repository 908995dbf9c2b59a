"""Each heuristic, against the same rule written from the public `state` alone."""

import numpy as np
import pytest

from controllers import heuristics
from controllers.catalogue.names import BASELINES, factory
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario_files import load_scenario
from tests.support.helpers import BANKS, run

BY_BANK = [0, 2, 1, 3]  # the cars of BANKS, with the low bank first


def outside(state, rider, car, zones):
    zone = (max(rider.origin, rider.destination) - 1) * zones // (state.building.floors - 1)
    rank = BY_BANK.index(car) if len(state.cars) == 4 else car
    return rank * zones // len(state.cars) != zone


RULES = {
    heuristics.ETD: lambda s, r, i: s.marginal_cost[i],
    heuristics.ETA: lambda s, r, i: (s.pickup_s[i], s.marginal_cost[i]),
    heuristics.LeastLoaded: lambda s, r, i: len(s.cars[i].riders),
    heuristics.Zoned: lambda s, r, i: (outside(s, r, i, len(s.cars)), len(s.cars[i].riders)),
    heuristics.Nearest: lambda s, r, i: (
        abs(s.cars[i].position_m - s.levels_m[r.origin]),
        len(s.cars[i].riders),
    ),
    lambda: heuristics.TunedETD(0.5, 7, 20, 2): lambda s, r, i: round(
        s.marginal_cost[i]
        + 0.5 * s.added_return_s[i]
        + 7 * s.added_stops[i]
        + 20 * outside(s, r, i, 2),
        6,
    ),
}


def steps(controller, scenario):
    return run(Evolver(EvolverConfig(None, 400, controller, scenario, seed=3, race=True)))


@pytest.mark.parametrize("scenario", ["lunch", BANKS], ids=["lunch", "banks"])
@pytest.mark.parametrize("make", RULES)
def test_a_heuristic_follows_its_rule(make, scenario):
    for rider, state, car, _ in steps(make(), scenario):
        assert car == min(
            np.flatnonzero(state.eligible), key=lambda i: RULES[make](state, rider, i)
        )


def test_round_robin_takes_the_next_eligible_car():
    assert [step[2] for step in steps(heuristics.RoundRobin(), "lobby")[:6]] == [0, 1, 2, 3, 0, 1]
    last = -1
    for _, state, car, _ in steps(heuristics.RoundRobin(), BANKS):
        assert car == next(i for i in (2 * BY_BANK)[last + 1 :] if state.eligible[i])
        last = BY_BANK.index(car)


def test_random_is_seeded_and_uses_every_eligible_car():
    first, again, other = ([s[2] for s in steps(heuristics.Random(n), BANKS)] for n in (0, 0, 1))
    assert first == again != other
    assert set(first) == {0, 1, 2, 3}


@pytest.mark.parametrize("name", [name for name in BASELINES if name != "random"])
def test_the_batched_path_picks_what_pick_does(name):
    scenario = load_scenario("interfloor")
    batched = compare([name], scenario, episodes=2, seed=3).episodes[name][0].riders["car"]
    alone = [step[2] for step in steps(factory(name, scenario, 0)(), scenario)]
    assert batched[: len(alone)].tolist() == alone
