"""A controller that says where idle cars wait."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.heuristics import ETD
from evaluation.comparison import compare
from simulator.batch import ChoiceError
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from tests.simulator.reference_inputs import simulate, simulate_buttons
from tests.simulator.strategies import Whims, cases, with_buttons
from tests.simulator.test_properties import assert_same_times
from tests.support.helpers import BANKS, ROUND, Rule, finish, run, scripted
from utils.errors import InputError


class Parker(ETD):
    def __init__(self, floor=None):
        self.floor, self.asked = floor, []

    def park(self, state, car):
        self.asked.append((state.time_s, car, state.cars[car].floor))
        return self.floor


class Berths:
    """Random floors, which are the same for the same questions, and a list of those questions."""

    def __init__(self, scenario, seed):
        self.serves, self.rng, self.asked = scenario.serves, random.Random(seed), []

    def __call__(self, time_s, car, floor):
        self.asked.append((time_s, car, floor))
        return self.rng.choice([None, *np.flatnonzero(self.serves[car]).tolist()])

    def given_to(self, controller):
        controller.park = lambda state, car: self(state.time_s, car, state.cars[car].floor)
        return controller


def test_a_car_is_asked_about_once_each_time_that_it_has_no_work_and_goes_there():
    building = Building(floors=10, lowest_floor=-2, parking="lobby")
    scenario, parker = scripted(Scenario(building, (ROUND,)), [(100, 7, 9)]), Parker(5)
    legs = finish(Evolver(EvolverConfig(scenario=scenario, controller=parker))).legs
    assert parker.asked == [(0, 0, 0), (121, 0, 7)]
    assert legs[["origin", "destination"]].tolist() == [(2, 7), (7, 9), (9, 7)]


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_none_follows_the_building_and_a_floor_can_stand_in_for_its_parking(calls):
    lunch = load_scenario("lunch", calls=calls, demand=0.2)
    stay = replace(lunch, traffic=(replace(lunch.traffic[0], duration_s=600),))
    lobby = replace(stay, building=replace(stay.building, parking="lobby"))
    race = compare({"etd": "etd", "none": Parker()}, lobby, episodes=1)
    told = compare({"told": Parker(0)}, stay, episodes=1)
    for figures in (race.overall("none"), told.overall("told")):
        assert figures.mean_cost == pytest.approx(race.overall("etd").mean_cost)
        assert figures.starts == race.overall("etd").starts


@pytest.mark.parametrize(
    ("floor", "words"),
    [(4, "car 0 at floor 4, which it does not serve"), (6, "not in the"), (1.5, "not in the")],
)
def test_a_floor_that_the_car_cannot_reach_is_refused(floor, words):
    with pytest.raises(ChoiceError, match=words):
        compare([Parker(floor)], BANKS, episodes=1)


def test_it_can_try_floors_in_imagined_futures():
    class Thinker(ETD):
        def park(self, state, car):
            future, floor = state.imagine(BANKS, 0), 2 + car % 2
            assert future.step(floor)[::2] == (car, floor)
            tried.append(future.record().legs[["car", "destination"]].tolist().count((car, floor)))

    tried = []
    Evolver(EvolverConfig(scenario=BANKS, controller=Thinker(), seed=0))
    assert tried == [1] * 4


def test_it_can_explore_but_cannot_be_recorded(tmp_path):
    assert compare([Parker(0)], BANKS, episodes=1, epsilon=0.5).overall("Parker").delivered > 0
    with pytest.raises(InputError, match="Parker parks cars"):
        compare([Parker(0)], BANKS, record=tmp_path / "episodes.npz")


@pytest.mark.slow
@settings(max_examples=80)
@given(cases(), st.booleans(), st.integers(0, 2**32))
def test_the_simpy_model_parks_alike_and_the_rewards_add_up(case, has_buttons, seed):
    scenario = scripted(case.scenario, case.arrivals[:40])
    ours, theirs = Berths(scenario, seed), Berths(scenario, seed)
    if has_buttons:
        scenario, controller = with_buttons(scenario, reassign=True), Whims("mixed", seed)
        arguments = scenario, scenario.trace.arrivals, Whims("mixed", seed)
        people = simulate_buttons(*arguments, park=theirs)
    else:
        own, other = iter(case.choices), iter(case.choices)
        controller = Rule(lambda *_: next(own))
        people = simulate(scenario, scenario.trace.arrivals, lambda *_: next(other), park=theirs)
    evolver = Evolver(EvolverConfig(scenario=scenario, controller=ours.given_to(controller)))
    rewards, figures = [step[3] for step in run(evolver)], evolver.stats()
    np.testing.assert_allclose(ours.asked, theirs.asked, rtol=0, atol=1e-6)
    assert_same_times(evolver.record(), people)
    if rewards:
        assert sum(rewards) == pytest.approx(-figures.mean_cost * figures.riders)
