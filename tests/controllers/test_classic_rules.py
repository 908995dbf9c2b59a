"""The classic dispatchers, in situations where each has its own answer."""

import dataclasses

import pytest

from controllers.heuristics import HUFF, Collective, Nearest, TunedETD, Zoned
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from tests.support.helpers import ROUND, finish, run, scripted
from utils.errors import InputError


def evolver(controller, riders, homes, calls="buttons"):
    """The cars are at their homes by 100 s."""
    building = Building(floors=10, parking=homes, calls=calls)
    scenario = Scenario(building, (dataclasses.replace(ROUND, count=len(homes)),))
    return Evolver(EvolverConfig(scenario=scripted(scenario, riders), controller=controller))


def first_choices(*arguments):
    choices = {}
    for call, _, car, _ in run(evolver(*arguments)):
        choices.setdefault(call.origin, car)
    return list(choices.values())


@pytest.mark.parametrize(("destination", "car"), [(9, 0), (0, 1)])
def test_nearest_counts_the_calls_direction_as_one_floor(destination, car):
    # Car 0 has just left floor 0, going up, and car 1 is idle. Both are four floors away.
    riders = [(100, 0, 9), (107.001, 4, destination)]
    assert first_choices(Nearest(), riders, (0, 8)) == [0, car]


def test_nearest_passes_over_a_close_car_that_moves_away():
    assert first_choices(Nearest(), [(100, 2, 9), (108, 1, 5)], (2, 9)) == [0, 1]


def test_zoned_sends_the_car_of_the_zone_however_far_it_is():
    assert first_choices(Zoned(), [(100, 9, 0), (100, 1, 0), (100, 5, 0)], (9, 0, 0)) == [2, 0, 1]


def test_collective_prefers_a_passing_car_to_a_closer_idle_one():
    assert first_choices(Collective(), [(100, 0, 9), (108, 6, 9)], (0, 7)) == [0, 0]


def test_collective_leaves_a_call_while_no_car_is_idle_or_coming_its_way():
    assert first_choices(Collective(), [(100, 0, 9), (108, 6, 0)], (0,)) == [0, None]


def test_huff_rises_past_a_lower_call_to_the_highest_and_takes_it_on_the_way_down():
    episode = finish(evolver(HUFF(), [(100, 5, 0), (102, 9, 0)], (0,)))
    assert episode.legs["destination"].tolist() == [9, 5, 0]


def test_huff_sends_a_second_car_to_the_highest_call_that_has_none():
    episode = finish(evolver(HUFF(), [(100, 9, 0), (102, 5, 0)], (0, 0)))
    assert episode.riders["car"].tolist() == [0, 1]


def test_a_high_move_penalty_keeps_each_call_with_its_car():
    def moves(controller):
        riders = [(100 + 3 * i, 1 + 5 * i % 9, 0) for i in range(30)]
        steps = run(evolver(controller, riders, (0, 4, 9)))
        return sum(call.car not in (None, car) for call, _, car, _ in steps)

    assert moves(TunedETD(move_penalty=1e6)) == 0 < moves(TunedETD())


@pytest.mark.parametrize("rule", [Collective, HUFF])
def test_a_rule_for_buttons_refuses_destination_calls(rule):
    with pytest.raises(InputError, match='needs calls = "buttons"'):
        evolver(rule(), [(0, 0, 1)], (0,), calls="destination").step()
