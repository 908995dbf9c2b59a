"""Kinds of rider, their behaviour and doors that reopen, in cases that are worked by hand.

A ROUND car holds 2, opens in 2 s, dwells for 1 s and closes in 3 s. A transfer takes 1 s, and a
flight of n floors 2n + 3 s.
"""

from dataclasses import replace

import numpy as np
import pytest

from simulator.batch import Batch, ChoiceError
from simulator.building import Building
from simulator.episode import Episode
from simulator.evolver import state_of
from simulator.kernel.decision import Control
from simulator.kernel.riders import PERSON, Outcome, Role
from simulator.people import Behaviour, Riders
from simulator.scenario import Objective, Scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from tests.support.helpers import ROUND

BED = Riders("bed", places=3, mass_kg=200, transfer_s=5)
KINDS = (Riders("visitor"), BED)
EITHER_CALL = pytest.mark.parametrize("calls", ["destination", "buttons"])


def person(arrival_s, origin, destination, **draws):
    record = np.zeros(1, PERSON)
    trip = {"arrival_s": arrival_s, "origin": origin, "destination": destination}
    for name, value in (trip | draws).items():
        record[name] = value
    return record


def tailgater(*trip, **draws):
    return person(*trip, role=Role.TAILGATES, **draws)


def begun(*people, calls="destination", riders=(), walk_s=0, control=Control.ASSIGN, **car):
    scenario = Scenario(
        Building(floors=10, calls=calls, walk_s=walk_s),
        (replace(ROUND, **car),),
        behaviour=Behaviour(patience_s=100),
        riders=riders,
    )
    return Batch(install(scenario), [np.concatenate(people)], control=control)


def played(*people, **settings):
    """The episode, and the time of each decision. The rewards must add up to its cost."""
    batch, times_s, earned = begun(*people, **settings), [], 0
    while batch.active[0]:
        times_s.append(batch.time_s[0])
        earned += batch.step(batch.usual_choices())[0]
    episode = Episode.of(batch, 0)
    assert -earned == pytest.approx(np.nan_to_num(measure(episode).mean_cost) * len(episode.riders))
    return episode, times_s


def times(episode):
    return episode.riders[["pickup_s", "board_s", "dropoff_s", "exit_s"]].tolist()


def test_a_tailgater_fills_the_car_and_leaves_a_rider_who_called_behind():
    episode, decisions_s = played(person(0, 0, 2), tailgater(0, 0, 2), person(1, 0, 2))
    assert decisions_s == [0, 1]
    # The doors close at 8 s. The car is at floor 2 at 15 s, closed again at 23 s, and back at 30 s.
    assert times(episode) == [(0, 3, 15, 18), (0, 4, 15, 19), (30, 33, 44, 47)]
    assert episode.legs["load"].tolist() == [2, 0, 1]


def test_a_tailgater_who_is_left_behind_calls_when_the_doors_start_to_close():
    episode, decisions_s = played(person(0, 0, 2), tailgater(0, 0, 2), tailgater(0, 0, 2))
    assert decisions_s == [0, 5]
    assert episode.riders[["arrival_s", "pickup_s"]].tolist() == [(0, 0), (0, 0), (0, 30)]


def test_a_tailgater_is_an_ordinary_rider_under_buttons():
    ordinary = played(person(0, 3, 0), person(0, 3, 0), calls="buttons")[0]
    assert times(played(person(0, 3, 0), tailgater(0, 3, 0), calls="buttons")[0]) == times(ordinary)


def test_a_false_call_makes_two_stops_and_is_no_rider():
    episode, decisions_s = played(person(0, 2, 5, role=Role.FALSE_CALL), person(100, 5, 3))
    assert decisions_s == [0, 100]
    assert episode.openings["opened_s"].tolist() == [7, 22, 100, 114]
    assert episode.legs["load"].tolist() == [0, 0, 1]
    assert (measure(episode).riders, episode.riders["rider"].tolist()) == (1, [0])


def test_a_false_call_only_lights_a_button_until_it_is_answered():
    episode, _ = played(person(0, 2, 5, role=Role.FALSE_CALL), calls="buttons")
    assert episode.presses[["lit_s", "out_s"]].tolist() == [(0, 7)]
    assert (len(episode.riders), len(episode.openings), len(episode.legs)) == (0, 1, 1)


def test_a_dwelling_car_that_answers_a_call_with_no_one_behind_it_expects_no_one():
    batch = begun(person(0, 0, 2), person(17.5, 2, 0, role=Role.FALSE_CALL), calls="buttons")
    while batch.time_s[0] < 17.5:
        batch.assign([0])
    batch.assign([0])
    assert batch.worlds.cars["expected"].tolist() == [[[0, 0]]]
    assert Episode.of(batch, 0).riders["exit_s"][0] == 17


@pytest.mark.parametrize(
    "how", [{}, {"calls": "buttons"}, {"calls": "buttons", "control": Control.DRIVE}]
)
def test_a_bed_waits_for_an_empty_enough_car_and_the_one_behind_passes_it(how):
    people = person(0, 0, 4), person(1, 2, 4, kind=1), person(2, 2, 4)
    episode, _ = played(*people, riders=KINDS, capacity=3, **how)
    # The visitors are at floor 4 at 28 s, and the car is back at floor 2 at 43 s.
    assert times(episode) == [(0, 3, 28, 31), (43, 50, 61, 68), (14, 17, 28, 32)]
    assert episode.legs[["load", "load_kg"]].tolist() == [(1, 75), (2, 150), (0, 0), (3, 200)]
    assert [own["mean_wait_s"] for own in measure(episode).kinds.values()] == [6, 42]


@EITHER_CALL
def test_only_a_panel_names_the_kind_of_a_rider_aboard(calls):
    batch = begun(person(0, 0, 4, kind=1), person(9, 5, 0), calls=calls, riders=KINDS, capacity=3)
    batch.assign([0])
    (car,) = state_of(batch, 0).cars
    assert (car.load, car.aboard, car.kinds) == (3, 1, (None if calls == "buttons" else "bed",))


def test_no_one_enters_beyond_the_rated_load():
    heavy = (Riders("crate", mass_kg=200),)
    episode, _ = played(person(0, 0, 2), person(0, 0, 2), riders=heavy, rated_load_kg=300)
    assert episode.riders["pickup_s"].tolist() == [0, 28]


def test_a_rider_cannot_be_given_a_car_that_is_not_open_to_their_kind():
    cars = (ROUND, replace(ROUND, capacity=3))
    scenario = Scenario(Building(floors=10), cars, riders=KINDS)
    batch = Batch(install(scenario), [person(0, 0, 2, kind=1)])
    state = state_of(batch, 0)
    assert (state.kind, state.eligible.tolist()) == ("bed", [False, True])
    with pytest.raises(ChoiceError, match="not open to the kind 'bed'"):
        batch.assign([0])


@EITHER_CALL
def test_the_doors_reopen_up_to_their_limit(calls):
    people = person(0, 0, 2), person(5.5, 0, 2), person(9, 0, 2)
    episode, _ = played(*people, calls=calls, capacity=3, reopenings=1)
    # They are half closed at 5.5 s, open again by 6.5 s, and start to close once more at 8.5 s.
    assert times(episode)[:2] == [(0, 3, 18.5, 21.5), (5.5, 7.5, 18.5, 22.5)]
    assert episode.riders["pickup_s"][2] == 33.5
    twice, _ = played(*people, calls=calls, capacity=3, reopenings=2)
    assert twice.riders["pickup_s"].tolist() == [0, 5.5, 9]


def test_the_doors_reopen_for_a_rider_who_reaches_them_and_not_for_one_who_does_not_fit():
    walking, _ = played(person(0, 0, 2), person(3.5, 0, 2), walk_s=2, reopenings=1)
    assert walking.riders["pickup_s"].tolist() == [2, 5.5]
    full, _ = played(person(0, 0, 2), person(5, 0, 2), capacity=1, reopenings=1)
    assert full.riders["pickup_s"].tolist() == [0, 28]


@EITHER_CALL
def test_someone_gives_up_just_before_the_doors_open_but_not_once_they_do(calls):
    stays, _ = played(person(0, 2, 5, patience_s=7), calls=calls)
    assert times(stays) == [(7, 10, 23, 26)]

    leaves, _ = played(person(0, 2, 5, patience_s=6.99), calls=calls)
    assert times(leaves) == [(6.99, np.inf, 6.99, np.inf)]
    assert len(leaves.openings) == (1 if calls == "buttons" else 2)
    figures = measure(leaves)
    assert (figures.riders, figures.delivered, figures.gave_up) == (1, 0, 1)
    assert (figures.mean_wait_s, figures.mean_cost) == (6.99, 6.99 + Objective().give_up)
    assert np.isnan(figures.mean_time_to_destination_s) and not leaves.is_abandoned


@EITHER_CALL
def test_someone_whose_patience_ran_out_at_an_open_car_gives_up_when_it_leaves_them(calls):
    people = person(0, 2, 5), person(1, 2, 5, patience_s=7)
    episode, _ = played(*people, calls=calls, capacity=1)
    assert episode.riders[["pickup_s", "outcome"]].tolist() == [(7, 0), (11, Outcome.GAVE_UP)]
    figures = measure(episode)
    assert figures.mean_time_to_destination_s == 23
    assert figures.energy_wh_per_rider == pytest.approx(1000 * figures.energy_kwh)


def test_a_tailgater_calls_when_their_leader_gives_up():
    episode, decisions_s = played(person(0, 2, 5, patience_s=3), tailgater(0, 2, 5))
    assert decisions_s == [0, 3]
    assert episode.riders[["arrival_s", "pickup_s"]].tolist() == [(0, 3), (0, 7)]


@EITHER_CALL
def test_slow_transfers_and_a_held_door_delay_the_car(calls):
    episode, _ = played(person(0, 0, 2, slower_in=1.5, slower_out=-0.5, hold_s=4), calls=calls)
    assert times(episode) == [(0, 4.5, 19.5, 22)]
    assert episode.openings["open_s"].tolist() == [9.5, 3.5]


@EITHER_CALL
def test_someone_who_takes_the_stairs_is_counted_but_in_no_mean(calls):
    episode, decisions_s = played(
        person(0, 3, 4, role=Role.TAKES_STAIRS), person(1, 2, 5), calls=calls
    )
    figures = measure(episode)
    assert decisions_s[0] == 1
    assert (figures.riders, figures.delivered, figures.took_stairs) == (2, 1, 1)
    assert (figures.mean_wait_s, figures.mean_cost) == (7, 23)
    assert episode.everyone["outcome"].tolist() == [Outcome.STAIRS, Outcome.DELIVERED]


def test_an_episode_that_is_stopped_still_delivers_a_tailgater_who_is_calling():
    batch = begun(person(0, 0, 2), tailgater(0, 0, 2), person(50, 1, 2), capacity=1)
    batch.assign([0])
    assert batch.time_s[0] == 4
    assert Episode.of(batch, 0).riders["pickup_s"].tolist() == [0, 28]
    batch.stop(np.array([True]))
    assert Episode.of(batch, 0).riders["pickup_s"].tolist() == [0, 28]
