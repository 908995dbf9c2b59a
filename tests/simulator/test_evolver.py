import dataclasses
import pickle

import numpy as np
import pytest

from controllers.heuristics import Random, RoundRobin
from simulator.batch import ChoiceError
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.state import Rider
from tests.support.helpers import BANKS, UP_PEAK, one_car, run, scripted
from utils.hyper_params import HyperParams


def evolver(**settings):
    return Evolver(EvolverConfig(**{"scenario": "lunch", "horizon": 300, "seed": 0} | settings))


def facts(state):
    cars = [(c.floor, c.position_m, c.direction, c.load, c.riders, c.stops) for c in state.cars]
    features = state.as_batch(state.rider).features().tolist()
    return (
        state.time_s,
        cars,
        state.marginal_cost.round(6).tolist(),
        state.pickup_s.tolist(),
        features,
    )


class Always:
    def __init__(self, car):
        self.car = car

    def pick(self, state, rider):
        return self.car


def test_time_is_the_next_arrival_and_then_the_horizon():
    stepped = evolver()
    while (now_s := stepped.time()) < 300:
        rider, state, _, _ = stepped.step()
        assert rider.arrival_s == state.time_s == now_s
    assert stepped.time() == 300
    with pytest.raises(RuntimeError, match="no rider is left"):
        stepped.step()


def test_a_seed_gives_every_controller_the_same_riders_and_no_seed_new_ones():
    def riders(**settings):
        return [step[0] for step in run(evolver(**settings))]

    assert riders(controller=Random()) == riders(controller=RoundRobin()) != riders(seed=1)
    assert riders(seed=None) != riders(seed=None)
    assert riders(horizon=4000)[: len(riders())] == riders()


def test_traffic_repeats_past_the_end_of_the_scenario():
    assert len(run(evolver(horizon=7200))) == pytest.approx(2 * 12 * 108, rel=0.06)


def test_without_a_scenario_hparams_size_the_lobby_building():
    steps = run(evolver(scenario=None, hparams=HyperParams(num_floors=9, num_elevators=2)))
    assert [car.capacity for car in steps[0][1].cars] == [8, 8]
    assert {rider[:2] for rider, *_ in steps} == {(0, floor) for floor in range(1, 9)}


def test_the_controller_can_be_reassigned():
    stepped = evolver(controller=Always(1))
    assert stepped.step()[2] == 1
    stepped.cfg.controller = Always(np.int32(4))
    assert stepped.step()[2] == 4


def test_a_stored_state_never_changes_even_if_first_read_much_later():
    at_once, late = evolver(), evolver()
    expected = []
    while not at_once.done:
        expected.append(facts(at_once.state()))
        at_once.step()
    states = [state for _, state, _, _ in run(late)]
    assert [facts(state) for state in pickle.loads(pickle.dumps(states))] == expected
    assert [facts(state) for state in states] == expected


def test_a_state_cannot_be_changed():
    rider, state, _, _ = evolver().step()
    for owner, name in ((state, "time_s"), (state.cars[0], "load"), (rider, "origin")):
        with pytest.raises(AttributeError):
            setattr(owner, name, 3)
    with pytest.raises(ValueError, match="read-only"):
        state.marginal_cost[0] = 0


def test_a_state_shows_a_hand_worked_moment():
    # The car moved off at 7 s. By 13 s it has sped up for 3 s (3 m) and cruised for 3 s (6 m).
    state = run(one_car([(0, 0, 8), (1, 5, 2), (13, 6, 7)]))[-1][1]
    (car,) = state.cars
    assert (car.floor, car.direction, car.load, car.capacity) == (0, 1, 1, 2)
    assert car.position_m == pytest.approx(9)
    assert car.riders == (Rider(0, 8, 0), Rider(5, 2, 1))
    assert car.stops == (8, 5, 2)
    assert (state.pickup_s[0], state.added_stops[0]) == (22, 2)
    # Two more stops of 7 s, and flights of 15 s and twice 1 + sqrt(17) s in place of 19 s.
    delay_s = 14 + 15 + 2 * (1 + 17**0.5) - 19
    assert state.added_return_s[0] == pytest.approx(delay_s)
    assert state.marginal_cost[0] == pytest.approx(2 * delay_s + 9 + 7 + 1 + 17**0.5)


def test_floors_have_the_scenarios_numbers():
    scenario = scripted(Scenario(Building(floors=5, lowest_floor=-2)), [(0, 0, 4), (1, 1, 2)])
    rider, state, _, _ = run(evolver(scenario=scenario, horizon=None))[-1]
    assert rider == Rider(-1, 0, 1)
    assert state.cars[0].stops == (-2, 2)
    assert state.levels_m[rider.origin] == 4


def test_stats_work_at_any_time_and_disturb_nothing():
    asked = evolver()
    assert asked.stats().riders == 0
    assert "mean wait" in str(asked.stats())
    for count in range(1, 20):
        asked.step()
        assert asked.stats().delivered == count
    run(asked), run(undisturbed := evolver())
    assert asked.stats() == undisturbed.stats()


@pytest.mark.parametrize("clone", [Evolver.copy, lambda e: pickle.loads(pickle.dumps(e))])
def test_a_copy_looks_ahead_without_touching_the_original(clone):
    original = evolver(controller=Random(1))
    for _ in range(10):
        original.step()
    ahead = [step[2:] for step in run(clone(original))]
    clone(original).step(car=5)
    assert [step[2:] for step in run(original)] == ahead


@pytest.mark.parametrize("car", [6, -1, None, 1.0, "0", True, [0], 2**70])
def test_a_car_that_does_not_exist_is_an_error_that_names_the_controller(car):
    stepped = evolver(controller=Always(car))
    before_s = stepped.time()
    with pytest.raises(ChoiceError, match="controller Always chose"):
        stepped.step()
    assert stepped.time() == before_s


def test_a_car_that_cannot_serve_the_trip_is_an_error():
    stepped = evolver(scenario=scripted(BANKS, [(0, 0, 5)]), controller=Always(0))
    assert stepped.state().eligible.tolist() == [False, True, False, True]
    with pytest.raises(ChoiceError, match=r"Always chose car 0, .* both floor 0 and floor 5"):
        stepped.step()


def test_the_largest_building_runs():
    scenario = Scenario(Building(floors=250), (Cars(count=64, speed_m_s=10),), UP_PEAK)
    stepped = evolver(scenario=dataclasses.replace(scenario, demand=2))
    assert len(run(stepped)) == stepped.stats().delivered > 200
