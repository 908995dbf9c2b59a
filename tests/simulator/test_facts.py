import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import RecentTraffic, facts_of, state_from_facts
from simulator.scenario_files import load_scenario
from tests.simulator.strategies import cases
from tests.support.helpers import run
from utils.errors import InputError

LUNCH = load_scenario("lunch")


def features(state):
    return state.as_batch(state.rider).features()[0]


def states(case):
    evolver = Evolver(EvolverConfig(scenario=case.scenario))
    return [evolver.step(car)[1] for car in case.choices]


@pytest.fixture(scope="module")
def lunch_states():
    return [step[1] for step in run(Evolver(EvolverConfig(scenario=LUNCH, horizon=900, seed=0)))]


@settings(max_examples=50)
@given(cases())
def test_the_facts_of_our_own_state_give_its_features(case):
    recent = RecentTraffic(case.scenario.building)
    for state in states(case):
        facts = facts_of(state)
        np.testing.assert_allclose(recent.add(state.time_s, *state.rider[:2]), facts["recent"])
        rebuilt = state_from_facts(case.scenario, facts)
        np.testing.assert_allclose(features(rebuilt), features(state), rtol=1e-6, atol=1e-6)


def test_the_least_facts_mostly_lead_to_the_same_choice(lunch_states):
    same = []
    for state in lunch_states:
        facts, needed = facts_of(state), ("position_m", "direction", "doors", "riders")
        facts["cars"] = [{key: car[key] for key in needed} for car in facts["cars"]]
        rebuilt = state_from_facts(LUNCH, facts)
        same.append(rebuilt.marginal_cost.argmin() == state.marginal_cost.argmin())
    assert np.mean(same) > 0.8


@given(cases(), st.integers(0, 2**32))
def test_muddled_facts_are_refused_or_give_a_plan_that_delivers_everyone(case, seed):
    rng, building = np.random.default_rng(seed), case.scenario.building
    for state in states(case)[::4]:
        facts = facts_of(state)
        car, floor = rng.choice(facts["cars"]), int(rng.integers(building.floors))
        rider = rng.choice(car["riders"]) if car["riders"] else {}
        changes = [
            (car, "direction", int(rng.integers(-1, 2))),
            (car, "doors", str(rng.choice(["closed", "opening", "open", "dwelling", "closing"]))),
            (car, "position_m", building.levels_m[floor]),
            (car, "position_m", rng.uniform(0, building.levels_m[-1])),
            (car, "until_s", state.time_s * rng.uniform(0, 2)),
            (rider, "aboard", not rider.get("aboard")),
            *((rider, key, floor) for key in ("origin", "destination")),
            *((car, key, v) for key in ("floor", "next_floor") for v in (floor, None, None)),
        ]
        for index in rng.choice(len(changes), 3):
            owner, key, value = changes[index]
            owner[key] = value
        try:
            rebuilt = state_from_facts(case.scenario, facts)
        except InputError:
            continue
        assert np.isfinite(features(rebuilt)).all()
        for each in rebuilt.cars:
            assert {r.destination for r in each.riders} <= {each.floor, *each.stops}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"position_m": 61}, "car 0: position_m must be"),
        ({"position_m": float("nan")}, "position_m must be"),
        ({"position_m": 2, "doors": "open"}, "needs closed doors"),
        ({"doors": "ajar"}, "doors must be"),
        ({"doors": None}, "'doors' is missing"),
        ({"positon_m": 0}, "did you mean 'position_m'"),
        (
            {"riders": [{"origin": 0, "destination": 3, "arrival_s": 0, "aboard": True}] * 14},
            "more than it holds",
        ),
        (
            {"riders": [{"origin": 0, "destination": 3, "arrival_s": 1e6, "aboard": True}]},
            "arrival_s must be",
        ),
        (
            {"riders": [{"origin": 0, "destination": 16, "arrival_s": 0, "aboard": False}]},
            "destination 16 is not in",
        ),
    ],
)
def test_impossible_facts_name_the_car_and_the_cause(lunch_states, change, cause):
    facts = copy.deepcopy(facts_of(lunch_states[0]))
    facts["cars"][0] |= change
    with pytest.raises(InputError, match=cause):
        state_from_facts(LUNCH, facts)
