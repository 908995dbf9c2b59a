"""Up and down buttons: worked cases for the SimPy model, and the kernel's agreement with it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.heuristics import ETD
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from tests.simulator.reference_buttons import etd, simulate
from tests.simulator.reference_inputs import simulate_buttons
from tests.simulator.strategies import TEMPERS, Whims, cases, with_buttons
from tests.simulator.test_properties import assert_same_times
from tests.simulator.test_reference_model import LEVELS_M, LIFT
from tests.support.helpers import ROUND, finish, scripted


def lowest(call, group):
    return call.button.cars[0]


def test_a_flight_that_turns_starts_later():
    people = simulate(LEVELS_M, [replace(LIFT, turn_s=5)], [(0, 0, 1), (0, 1, 0)], lowest)
    assert [p.dropoff_s for p in people] == [15, 36]


def test_whoever_is_left_behind_presses_again_when_the_doors_start_to_close():
    lit_s = set()

    def choose(call, group):
        lit_s.add(call.arrival_s)
        return 0

    people = simulate(LEVELS_M, [replace(LIFT, capacity=1)], [(0, 0, 1)] * 2, choose)
    assert (lit_s, [p.pickup_s for p in people]) == ({0, 6}, [0, 30])


def test_a_call_goes_out_when_another_car_answers_it():
    arrivals = [(0, 0, 3), (0, 0, 1), (10, 1, 2)]
    lifts = [LIFT, replace(LIFT, start=5)]
    people = simulate(LEVELS_M, lifts, arrivals, lambda call, _: call.origin)
    assert (people[2].car, people[2].pickup_s) == (0, 16)


def test_a_call_with_no_car_is_offered_every_second():
    (person,) = simulate(LEVELS_M, [LIFT], [(0.5, 0, 1)], lambda _, g: 0 if g.now > 3 else None)
    assert person.pickup_s == 3.5


def test_a_call_cannot_be_left_for_ever():
    with pytest.raises(RuntimeError, match="over an hour"):
        simulate(LEVELS_M, [LIFT], [(0, 0, 1)], lambda *_: None)


def test_a_lone_new_call_costs_one_expected_riders_time():
    costs_s = []

    def choose(call, group):
        costs_s.append(group.cars[0].marginal_cost_s(call, group.now))
        return 0

    simulate(LEVELS_M, [LIFT], [(0, 1, 0)], choose)
    assert costs_s[0] == 7 + 8 + 7


def timed(scenario, reassign):
    """The model's plans know only the default objective, and the price of energy."""
    objective = Objective(energy=scenario.objective.energy)
    return replace(with_buttons(scenario, reassign), objective=objective)


def assert_same_riders(scenario, controller, choose):
    episode = finish(Evolver(EvolverConfig(scenario=scenario, controller=controller)))
    people = simulate_buttons(scenario, scenario.trace.arrivals, choose)
    assert_same_times(episode, people)


@pytest.mark.slow
@settings(max_examples=200)
@given(cases(), st.booleans(), st.sampled_from(list(TEMPERS)), st.integers(0, 2**32))
def test_the_kernel_makes_the_same_offers_and_gives_the_same_times(case, reassign, temper, seed):
    kernel, model = Whims(temper, seed), Whims(temper, seed)
    assert_same_riders(timed(case.scenario, reassign), kernel, model)
    assert kernel.offers == model.offers
    np.testing.assert_allclose(kernel.times_s, model.times_s, rtol=0, atol=1e-6)


@pytest.mark.slow
@settings(max_examples=60)
@given(cases(), st.booleans(), st.sampled_from(list(TEMPERS)), st.integers(0, 2**32))
def test_the_kernel_has_the_same_marginal_costs(case, reassign, temper, seed):
    scenario = scripted(timed(case.scenario, reassign), case.arrivals[:40])
    kernel, model = Whims(temper, seed, with_costs=True), Whims(temper, seed, with_costs=True)
    assert_same_riders(scenario, kernel, model)
    np.testing.assert_allclose(kernel.costs_s, model.costs_s, rtol=0, atol=1e-6)


@pytest.mark.parametrize("reassign", [True, False])
@pytest.mark.parametrize("name", ["lobby", "lunch"])
def test_the_kernel_makes_the_same_etd_choices(name, reassign):
    scenario = timed(load_scenario(name), reassign)
    arrivals = scenario.source.window(np.random.default_rng(0), 200)
    assert_same_riders(scripted(scenario, arrivals), ETD(), etd)


def test_a_rider_who_enters_because_of_a_choice_changes_every_plan():
    """Car 0 dwells with no direction when it gets the last call, while the others' are open."""
    riders = [(0, 0, 1), (1, 9, 0), (2, 8, 0), (15.5, 1, 2)]
    building = Building(floors=10, calls="buttons", parking="lobby")
    scenario = scripted(Scenario(building, (replace(ROUND, count=3, capacity=8),)), riders)

    class Scripted(Whims):
        def _choose(self, time_s, call, cars):
            return {9: 1, 8: 2}.get(call.origin, 0)

    kernel, model = (Scripted("steady", 0, with_costs=True) for _ in range(2))
    assert_same_riders(scenario, kernel, model)
    np.testing.assert_allclose(kernel.costs_s, model.costs_s, rtol=0, atol=1e-6)
