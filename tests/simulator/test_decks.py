"""Double decks, worked by hand and beside the calculation."""

from dataclasses import replace

import pytest

from benchmarks.validation.round_trips import DOUBLE_DECKS, SHUTTLE, with_full_decks
from evaluation.studies.up_peak import calculate
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.traffic import Period
from tests.simulator.test_journeys import TIMES, both_calls, trips
from tests.simulator.towers import lift, played
from utils.errors import InputError

# A flight of n floors takes 2n + 3 s.
TEN = Building(floors=10, entrances=(0, 1), change_s=10)
DOUBLE = (lift("0..9", decks=2, capacity=3),)


def ride(calls, *riders, cars=DOUBLE):
    return played(replace(TEN, calls=calls), cars, *riders)[0]


@both_calls
def test_a_stop_with_one_busy_deck_lasts_as_that_of_a_single_deck(calls):
    upper, single = (
        ride(calls, *[(0, floor, floor + 4)] * 3, cars=cars).rides[TIMES].tolist()
        for floor, cars in ((1, DOUBLE), (0, (lift("0..9", capacity=3),)))
    )
    assert upper == single == [(0, 0, 3 + i, 20, 23 + i) for i in range(3)]


@both_calls
def test_both_decks_load_at_once_and_the_busier_one_sets_the_time(calls):
    episode = ride(calls, (0, 0, 4), (0, 1, 5), (0, 1, 5), (0, 1, 5))
    assert episode.rides["board_s"].tolist() == [3, 3, 4, 5]
    assert episode.rides["exit_s"].tolist() == [23, 23, 24, 25]
    assert episode.installation.decks_of(episode.rides).tolist() == [0, 1, 1, 1]
    assert episode.legs[["origin", "destination", "load"]].tolist() == [(0, 4, 4)]


@both_calls
def test_a_full_deck_leaves_a_rider_behind_though_the_other_is_empty(calls):
    assert ride(calls, *[(0, 0, 4)] * 4).rides["pickup_s"].tolist() == [0, 0, 0, 40]


@both_calls
def test_the_top_floor_is_the_upper_decks_and_the_bottom_floor_the_lower_ones(calls):
    episode = ride(calls, (0, 9, 1), (0, 8, 0))
    assert episode.legs[["origin", "destination"]].tolist() == [(0, 8), (8, 0)]
    assert episode.rides[TIMES].tolist() == [(0, 19, 22, 45, 48)] * 2


@both_calls
def test_from_a_lower_decks_floor_to_an_upper_ones(calls):
    """A rider walks at the lobby if that is on the way, and otherwise takes the last stairs."""
    up, down, between = (ride(calls, (0, *trip)) for trip in ((0, 5), (4, 1), (4, 9)))
    assert [trips(each.rides) for each in (up, down, between)] == [[(1, 5)], [(4, 0)], [(4, 8)]]
    assert [trips(each.riders) for each in (up, down, between)] == [[(0, 5)], [(4, 1)], [(4, 9)]]
    assert up.rides[TIMES].tolist() == [(10, 10, 13, 28, 31)]
    figures = [measure(each) for each in (up, down, between)]
    assert [each.mean_wait_s for each in figures] == [0, 11, 11]
    assert [each.mean_time_to_destination_s for each in figures] == [28, 39, 39]


def test_riders_who_wait_to_leave_a_car_with_no_further_work_do_not_enter_it_again():
    cars = (lift(0, 1, 3, 4, decks=2),)
    episode, _ = played(Building(floors=5), cars, (0, 3, 0), (1, 3, 0))
    assert episode.rides[["board_s", "exit_s"]].tolist() == [(12, 29), (13, 30)]


def test_a_trip_within_a_pair_is_by_the_stairs_unless_another_car_makes_it():
    alone = measure(ride("destination", (0, 4, 5), (0, 0, 4)))
    assert (alone.riders, alone.took_stairs, alone.mean_time_to_destination_s) == (2, 1, 18)
    assert trips(ride("destination", (0, 4, 5), cars=(*DOUBLE, lift("2..9"))).rides) == [(4, 5)]


def test_pairs_count_from_the_lowest_served_floor_and_a_change_of_level_takes_no_longer():
    building = Building(floors=12, entrances=(0, 1), sky_lobbies=(7, 8), change_s=10)
    episode, _ = played(building, (lift(0, 1, 7, 8, decks=2), lift("8..11")), (0, 0, 11))
    assert trips(episode.rides) == [(0, 7), (8, 11)]
    assert episode.rides["arrival_s"][1] == episode.rides["exit_s"][0] + 10


@pytest.mark.parametrize(
    ("serves", "changes", "words"),
    [
        (["0..8"], {}, "floor 8 is left over"),
        ([0, 1], {}, "at least two pairs"),
        ([0, "3..9"], {}, "pair floor 0 with floor 3, which is not its neighbour"),
        (["0..9"], {"floor_height_m": (5, *[4] * 8)}, "floor 2 with floor 3, which are 4 m apart"),
        (["0..9"], {"calls": "buttons", "destination_floors": (0,)}, "needs both or neither"),
    ],
)
def test_floors_that_make_no_pairs_are_refused(serves, changes, words):
    with pytest.raises(InputError, match=rf"\[\[cars\]\] 1: .*{words}"):
        Scenario(replace(TEN, **changes), (lift(*serves, decks=2),))


def test_two_decks_draw_the_energy_of_two_cars_but_for_their_friction():
    both = ride("destination", (0, 0, 4), (0, 1, 5), cars=(lift("0..9", decks=2, friction_n=0),))
    one = ride("destination", (0, 0, 4), cars=(lift("0..9", friction_n=0),))
    for figure in ("motor_kwh", "doors_kwh"):
        assert getattr(measure(both), figure) == pytest.approx(2 * getattr(measure(one), figure))


def test_a_car_parks_at_the_pair_of_either_floor():
    class Parker:
        def pick(self, state, rider):
            return 0

        def park(self, state, car):
            return 7

    traffic = (Period(600, 5, incoming=1),)
    for parking, controller in (((7,), None), ("stay", Parker())):
        scenario = Scenario(replace(TEN, parking=parking), DOUBLE, traffic)
        evolver = Evolver(EvolverConfig(scenario=scenario, controller=controller, seed=0))
        evolver.step()
        assert evolver.record().legs["destination"][0] == 6


def test_the_calculation_gives_the_figures_that_were_derived_by_hand():
    decks = calculate(DOUBLE_DECKS, DOUBLE_DECKS.banks[0])
    assert (decks.stops, decks.highest_floor) == pytest.approx((7.752, 7.968), abs=5e-4)
    assert (decks.round_trip_s, decks.riders_per_5min) == pytest.approx((172.0, 272.1), abs=0.05)
    shuttle = calculate(SHUTTLE, SHUTTLE.banks[0])
    assert shuttle.round_trip_s == pytest.approx(120.5, abs=0.05)
    assert shuttle.population_percent_per_5min == pytest.approx(shuttle.riders_per_5min / 10)


@pytest.mark.parametrize(("scenario", "expected_s"), [(DOUBLE_DECKS, 172.0), (SHUTTLE, 120.5)])
def test_simulated_round_trips_agree_with_it(scenario, expected_s):
    simulated_s = with_full_decks(scenario, trips=300)
    assert simulated_s == pytest.approx(expected_s, rel=0.03)
    true_s = calculate(scenario, scenario.banks[0]).true_round_trip_s
    assert simulated_s == pytest.approx(true_s, rel=0.005)
