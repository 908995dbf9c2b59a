"""Hand-worked cases of docs/reference/model.md, and the known traps of elevator simulators."""

import numpy as np
import pytest

from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import UP_PEAK, finish, one_car, run, scripted


def stops(episode):
    return episode.legs["destination"].tolist()


def times(episode, name):
    return pytest.approx(episode.riders[name].tolist())


def test_the_worked_example():
    evolver = Evolver(EvolverConfig(scenario=scripted(load_scenario("lobby"), [(0, 0, 5)])))
    _, _, car, reward = evolver.step()
    stats = evolver.stats()
    assert (car, stats.mean_wait_s) == (0, 0)
    assert stats.mean_time_to_destination_s == pytest.approx(22.333, abs=5e-4)
    assert reward == pytest.approx(-22.333, abs=5e-4)


def test_every_time_of_two_riders():
    episode = finish(one_car([(0, 0, 3), (1, 0, 3)]))
    assert times(episode, "pickup_s") == [0, 1]
    assert times(episode, "board_s") == [3, 4]
    assert times(episode, "dropoff_s") == [17, 17]  # closed at 8, then 9 s of flight
    assert times(episode, "exit_s") == [20, 21]


def test_a_full_car_is_given_a_rider_at_its_own_floor():
    # The third comes during the dwell (4 to 5 s). It neither enters nor holds the doors.
    episode = finish(one_car([(0, 0, 3), (0, 0, 3), (4.5, 0, 2)]))
    assert times(episode, "dropoff_s") == [17, 17, 48]
    assert times(episode, "pickup_s") == [0, 0, 34]


def test_a_full_car_stops_only_to_let_riders_out():
    assert stops(finish(one_car([(0, 0, 6), (0, 0, 6), (1, 3, 5)]))) == [6, 3, 5]


def test_a_full_car_that_empties_goes_on_to_a_call_ahead():
    assert stops(finish(one_car([(0, 0, 3), (0, 0, 3), (1, 5, 7), (2, 1, 0)]))) == [3, 5, 7, 1, 0]


def test_a_car_going_down_passes_a_rider_who_wants_to_go_up():
    episode = finish(one_car([(0, 8, 0), (20, 4, 6)]))
    assert stops(episode) == [8, 0, 4, 6]
    assert times(episode, "pickup_s") == [19, 63]


def test_a_car_going_down_turns_for_its_only_rider_who_wants_to_go_up():
    episode = finish(one_car([(0, 0, 8), (100, 4, 6)]))
    assert stops(episode) == [8, 4, 6]
    assert times(episode, "pickup_s") == [0, 111]


def test_a_rider_is_left_behind_twice():
    episode = finish(one_car([(0, 0, 2)] * 3, capacity=1))
    assert times(episode, "pickup_s") == [0, 28, 56]


def test_a_call_where_an_idle_car_stands():
    episode = finish(one_car([(0, 0, 4), (100, 4, 1)]))
    assert times(episode, "pickup_s") == [0, 100]
    assert stops(episode) == [4, 1]


@pytest.mark.parametrize(("arrival_s", "board_s"), [(3.5, 4.5), (4, 5), (4.001, 35)])
def test_a_rider_gets_in_until_the_doors_start_to_close(arrival_s, board_s):
    assert times(finish(one_car([(0, 0, 3), (arrival_s, 0, 3)])), "board_s") == [3, board_s]


def test_closing_doors_finish_and_open_again_if_there_is_no_work_ahead():
    # The first is out at 19 s, and the doors close from 20 to 23 s.
    assert times(finish(one_car([(0, 0, 3), (21, 3, 0)])), "pickup_s") == [0, 23]


@pytest.mark.parametrize(("arrival_s", "expected"), [(15, [4, 8]), (15.001, [8, 4, 8])])
def test_a_call_just_in_time_or_just_too_late_to_brake(arrival_s, expected):
    # The car moves off at 7 s, and must brake for floor 4 after 8 s more.
    assert stops(finish(one_car([(0, 0, 8), (arrival_s, 4, 8)]))) == expected


@pytest.mark.parametrize(("arrival_s", "expected"), [(8, [7, 4, 0]), (8.001, [4, 0, 7, 0])])
def test_the_farthest_call_moves_outward_until_the_car_brakes(arrival_s, expected):
    assert stops(finish(one_car([(0, 4, 0), (arrival_s, 7, 0)]))) == expected


def test_a_parking_car_is_called_back():
    # It leaves floor 8 at 33 s. At 38 s the first floor that it can brake for is 5, at 42 s.
    episode = finish(one_car([(0, 0, 8), (38, 7, 9)], parking="lobby"))
    assert stops(episode) == [8, 5, 7, 9, 0]
    assert times(episode, "pickup_s") == [0, 49]  # no time for doors at floor 5


def test_a_car_leaves_for_its_home_floor_at_once():
    assert times(finish(one_car([(50, 6, 0)], parking=[6])), "pickup_s") == [50]


def test_an_idle_car_takes_its_direction_from_its_first_rider():
    episode = finish(one_car([(0, 0, 4), (100, 8, 9), (100, 4, 0)]))
    assert stops(episode) == [4, 8, 9, 4, 0]


def test_200_riders_at_one_instant_for_one_car():
    evolver = one_car([(0, 0, 2)] * 200)
    rewards = [reward for *_, reward in run(evolver)]
    # A round trip takes 30 s: two stops of 8 s and two flights of 7 s.
    assert times(evolver.record(), "pickup_s") == (30 * (np.arange(200) // 2)).tolist()
    assert evolver.stats().delivered == 200
    assert -sum(rewards) == pytest.approx(200 * evolver.stats().mean_time_to_destination_s)


def test_a_car_that_does_not_serve_the_lobby_starts_at_its_lowest_floor():
    building = Building(floors=6, lowest_floor=-2)
    scenario = Scenario(building, (Cars(), Cars(serves=(1, 2, 3))), UP_PEAK)
    assert [car.floor for car in Evolver(EvolverConfig(scenario=scenario)).state().cars] == [0, 1]


def test_two_floors_and_one_car():
    scenario = Scenario(Building(floors=2), traffic=(Period(600, riders_per_5min=30),))
    evolver = Evolver(EvolverConfig(scenario=scenario, seed=0))
    assert len(run(evolver)) == evolver.stats().delivered > 30
