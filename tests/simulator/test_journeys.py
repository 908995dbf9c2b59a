"""Changing cars: routes, cases worked by hand, and what holds in any tower."""

import copy
import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings

from simulator.batch import Batch
from simulator.building import Building
from simulator.episode import Episode
from simulator.evolver import Evolver, EvolverConfig
from simulator.kernel.decision import Control, Decision
from simulator.kernel.riders import Outcome, Role
from simulator.parts.draws import for_lifts, without_false_calls
from simulator.people import Behaviour
from simulator.scenario import Objective, Scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.simulator.towers import at_random, lift, played, towers
from utils.errors import InputError

# A flight of n floors takes 2n + 3 s.
TOWER = Building(floors=13, sky_lobbies=(4, 8), change_s=10)
STACK = (lift("0..4"), lift("4..8"), lift("8..12"))
TIMES = ["arrival_s", "pickup_s", "board_s", "dropoff_s", "exit_s"]
both_calls = pytest.mark.parametrize("calls", ["destination", "buttons"])


def trips(records):
    return records[["origin", "destination"]].tolist()


@both_calls
def test_a_lone_rider_with_one_change(calls):
    episode, earned = played(dataclasses.replace(TOWER, calls=calls), STACK, (0, 0, 6))
    assert trips(episode.rides) == [(0, 4), (4, 6)]
    assert episode.rides[TIMES].tolist() == [(0, 0, 3, 18, 21), (31, 31, 34, 45, 48)]
    whole = measure(episode)
    assert (whole.riders, whole.rides, whole.mean_wait_s, whole.mean_transit_s) == (1, 2, 0, 45)
    assert earned == pytest.approx(-45)
    by_bank = [measure(episode, bank=bank) for bank in episode.installation.banks]
    assert [own.riders for own in by_bank] == [1, 1, 0]
    assert [own.mean_time_to_destination_s for own in by_bank[:2]] == [18, 14]


@both_calls
def test_a_lone_rider_with_two_changes_waits_for_each_car(calls):
    building, objective = dataclasses.replace(TOWER, calls=calls), Objective(1, 2, 0.5)
    episode, earned = played(building, STACK, (0, 10, 0), objective=objective)
    assert trips(episode.rides) == [(10, 8), (8, 4), (4, 0)]
    assert episode.rides[TIMES].tolist() == [
        (0, 7, 10, 21, 24),
        (34, 45, 48, 63, 66),
        (76, 87, 90, 105, 108),
    ]
    whole = measure(episode)
    assert trips(episode.riders) == [(10, 0)]
    assert (whole.mean_wait_s, whole.mean_time_to_destination_s) == (29, 105)
    assert whole.mean_cost == -earned == pytest.approx(29 + 2 * 76 + 0.5 * 29**2)


@both_calls
def test_a_rider_who_gives_up_at_the_sky_lobby_costs_both_waits_and_goes_no_further(calls):
    def patience(people):
        people["patience_s"] = 9  # enough for the first wait of 7 s, and not for the second of 11

    building, behaviour = dataclasses.replace(TOWER, calls=calls), Behaviour(patience_s=9)
    episode, earned = played(building, STACK, (0, 10, 0), change=patience, behaviour=behaviour)
    assert episode.rides["outcome"].tolist() == [Outcome.DELIVERED, Outcome.GAVE_UP]
    assert episode.rides["pickup_s"].tolist() == [7, 43]
    whole, middle = measure(episode), measure(episode, bank=episode.installation.banks[1])
    assert (whole.riders, whole.delivered, whole.gave_up, whole.mean_wait_s) == (1, 0, 1, 16)
    assert (middle.gave_up, middle.mean_wait_s) == (1, 9)
    assert whole.mean_cost == -earned == pytest.approx(316)


def test_a_route_has_the_fewest_rides_and_then_the_least_time():
    slow, fast = lift(0, 8, speed_m_s=0.2), lift(0, 9, speed_m_s=8)
    assert trips(played(TOWER, (*STACK, slow), (0, 0, 12))[0].rides) == [(0, 8), (8, 12)]
    building = dataclasses.replace(TOWER, sky_lobbies=(4, 8, 9))
    assert trips(played(building, (*STACK, slow, fast), (0, 0, 12))[0].rides) == [(0, 9), (9, 12)]


def test_naming_the_lobby_lets_riders_change_between_a_low_and_a_high_bank():
    banks = (lift("0..4"), lift(0, "5..8"))
    with pytest.raises(InputError, match=r"from floor 2 to floor 7, .* a building that has"):
        played(Building(9), banks, (0, 2, 7))
    episode, _ = played(Building(9, sky_lobbies=(0,)), banks, (0, 2, 7))
    assert trips(episode.rides) == [(2, 0), (0, 7)]


@both_calls
def test_a_local_bank_that_reaches_the_sky_lobby_leaves_its_riders_to_the_shuttle(calls):
    cars = (lift("0..8", bank="Low"), lift(0, 8, bank="Shuttle"), lift("8..12", bank="High"))
    riders = *[(0, 0, 12)] * 3, (0, 3, 12)
    rides = played(dataclasses.replace(TOWER, calls=calls), cars, *riders)[0].rides
    assert set(rides[["origin", "car"]].tolist()) == {(0, 1), (3, 0), (8, 2)}


def test_a_trip_with_no_route_and_an_outage_on_a_route_are_refused():
    with pytest.raises(InputError, match="from floor 0 to floor 12, but no route joins them"):
        played(dataclasses.replace(TOWER, sky_lobbies=(4,)), STACK, (0, 0, 12))
    cars = (STACK[0], dataclasses.replace(STACK[1], out_of_service=((5, 9),)), STACK[2])
    with pytest.raises(InputError, match="leaves no car for the trips from floor 0 to floor 12"):
        played(TOWER, cars, (0, 0, 12))


def test_a_slow_shuttle_starves_the_bank_above_it():
    def fed_s(speed_m_s):
        cars = (lift(0, 4, speed_m_s=speed_m_s), lift("4..8", capacity=10))
        rides = played(TOWER, cars, *[(0, 0, 8)] * 20)[0].rides
        return np.ptp(rides["arrival_s"][rides["origin"] == 4])

    assert fed_s(0.5) > 2 * fed_s(4)


def test_a_controller_learns_nothing_of_the_rest_of_a_journey():
    def seen(goal):
        matrix = np.zeros((13, 13))
        matrix[0, goal] = 1
        scenario = Scenario(TOWER, STACK, (Period(10, 900, matrix=matrix),))
        evolver = Evolver(EvolverConfig(scenario=scenario, seed=1))
        evolver.step()
        alone = evolver.state().as_batch().snapshot(0)
        return alone.worlds.rides.tobytes(), Episode.of(alone, 0).rides.tobytes()

    assert seen(4) == seen(6) == seen(12)


def assert_journeys_are_whole(episode, arrivals):
    building, rides = episode.installation.building, episode.rides
    assert len(episode.riders) == len(for_lifts(arrivals))
    walkers = episode.walkers["rider"].tolist()
    for number, person in enumerate(without_false_calls(arrivals)):
        own = rides[rides["rider"] == number]
        assert (number in walkers) == (not len(own))
        if not len(own):
            continue
        walks = own["origin"][0] != person["origin"]
        assert own["arrival_s"][0] == person["arrival_s"] + walks * building.change_s
        assert (own["arrival_s"][1:] == own["exit_s"][:-1] + building.change_s).all()
        assert (own["outcome"][:-1] == Outcome.DELIVERED).all()
        starts, ends = (
            [*own["origin"], person["destination"]],
            [person["origin"], *own["destination"]],
        )
        if own["outcome"][-1] != Outcome.DELIVERED:
            starts, ends = starts[:-1], ends[:-1]
        assert [floor // 2 for floor in starts] == [floor // 2 for floor in ends]


def assert_no_deck_is_overfull(episode):
    installation = episode.installation
    rides = episode.rides[episode.rides["outcome"] == Outcome.DELIVERED]
    decks = 2 * rides["car"] + installation.decks_of(rides)
    places = installation.fits["places"][0, rides["kind"]]
    for ride, deck in zip(rides, decks, strict=True):
        is_aboard = (rides["board_s"] <= ride["board_s"]) & (ride["board_s"] < rides["dropoff_s"])
        most = installation.cars["deck_capacity"][ride["car"]]
        assert places[is_aboard & (decks == deck)].sum() <= most


def assert_books_add_up(episode, earned):
    if riders := len(episode.riders):
        assert -earned == pytest.approx(measure(episode).mean_cost * riders, abs=1e-5)


@settings(max_examples=250)
@given(towers())
def test_every_rider_ends_once_their_rides_join_up_and_the_books_add_up(tower):
    scenario, arrivals = tower
    batch, rng, earned = Batch(install(scenario), [arrivals]), np.random.default_rng(0), 0.0
    while batch.active[0]:
        has_panel = scenario.building.has_panel[batch.origin[0]]
        assert batch.decision[0] == (Decision.RIDER if has_panel else Decision.CALL)
        earned += batch.step(at_random(batch, rng))[0]
    episode = Episode.of(batch, 0)
    assert_journeys_are_whole(episode, arrivals)
    assert_no_deck_is_overfull(episode)
    assert_books_add_up(episode, earned)


@settings(max_examples=60)
@given(towers(calls=["buttons"]))
def test_so_they_do_where_the_cars_are_driven(tower):
    scenario, arrivals = tower
    batch, earned = Batch(install(scenario), [arrivals], control=Control.DRIVE), 0.0
    while batch.active[0]:
        earned += batch.step(batch.usual_choices())[0]
    episode = Episode.of(batch, 0)
    assert not episode.is_abandoned
    assert_journeys_are_whole(episode, arrivals)
    assert_no_deck_is_overfull(episode)
    if not scenario.objective.energy:  # cars may move before the first decision
        assert_books_add_up(episode, earned)


@settings(max_examples=60)
@given(towers())
def test_an_episode_that_is_stopped_or_copied_still_delivers_those_under_way(tower):
    scenario, arrivals = tower
    batch, rng = Batch(install(scenario), [arrivals]), np.random.default_rng(0)
    for _ in range(len(arrivals)):
        if batch.active[0]:
            batch.assign(at_random(batch, rng))
    assert np.isfinite([*batch.features()[0], *batch.relative_features()[0]]).all()
    assert np.isfinite(Episode.of(batch.snapshot(0), 0).rides["dropoff_s"]).all()
    stopped = copy.copy(batch)
    stopped.stop(np.ones(1, bool))
    for episode in (Episode.of(batch, 0), Episode.of(stopped, 0)):
        rides = episode.rides
        assert np.isfinite(rides["dropoff_s"]).all()
        assert rides["goes_on"].sum() == len(rides) - len(episode.riders)


@settings(max_examples=150)
@given(towers(calls=["destination"], unruly=[False]))
def test_the_short_cuts_change_nothing_in_a_tower(tower):
    scenario, arrivals = tower
    quick, plain = (Batch(install(scenario), [arrivals], short_cuts=on) for on in (True, False))
    rng = np.random.default_rng(0)
    while quick.active[0]:
        costs = (batch.offers()["marginal_cost"] for batch in (quick, plain))
        np.testing.assert_allclose(*costs, atol=1e-6)
        choices = at_random(quick, rng)
        quick.step(choices), plain.step(choices)
    one, other = (Episode.of(batch, 0).rides[["rider", "car", *TIMES]] for batch in (quick, plain))
    assert not plain.active[0] and one.tolist() == other.tolist()


def test_a_tailgater_calls_for_their_second_ride_and_a_false_call_has_none():
    def roles(people):
        people["role"] = Role.CALLS, Role.TAILGATES, Role.FALSE_CALL

    riders, behaviour = [(0, 0, 6), (0, 0, 6), (1, 0, 7)], Behaviour(door_holds=1, door_hold_s=0)
    episode, _ = played(TOWER, STACK, *riders, change=roles, behaviour=behaviour)
    assert trips(episode.rides) == [(0, 4), (0, 4), (4, 6), (4, 6)]
    assert episode.rides["arrival_s"].tolist() == [0, 0, 32, 33]
