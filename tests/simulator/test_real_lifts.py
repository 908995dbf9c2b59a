"""Hand-worked cases of walking, levelling, rated loads, outages and spread parking."""

from dataclasses import replace

import numpy as np
import pytest

from controllers.catalogue.names import baselines
from controllers.catalogue.tuning import tuned_etd
from controllers.policy_files import PRETRAINED
from evaluation.comparison import compare
from simulator.batch import ChoiceError
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of, state_from_facts
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import BANKS, ROUND, finish, run, scripted
from utils.errors import InputError

LOBBY = load_scenario("lobby")
IN, OUT = (Period(100, 60, **{share: 1}) for share in ("incoming", "outgoing"))


def evolver(riders, cars=(ROUND,), traffic=(IN,), **building):
    scenario = Scenario(Building(floors=10, **building), cars, traffic)
    return Evolver(EvolverConfig(scenario=scripted(scenario, riders)))


def loaded(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_scenario(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("building", "cars", "wait_s", "arrives_s"),
    [
        ({"walk_s": 5}, {}, 5, 25.533),
        ({"walk_s": 5, "calls": "buttons"}, {}, 0, 22.333),
        ({}, {"advance_opening_s": 0.5, "levelling_s": 0.3}, 0, 22.133),
    ],
)
def test_the_lone_rider_of_the_docs(building, cars, wait_s, arrives_s):
    changed = {
        "building": replace(LOBBY.building, **building),
        "cars": [replace(LOBBY.cars[0], **cars)],
    }
    scenario = scripted(replace(LOBBY, **changed), [(0, 0, 5)])
    (rider,) = finish(Evolver(EvolverConfig(scenario=scenario))).riders
    assert (rider["pickup_s"], rider["dropoff_s"]) == pytest.approx((wait_s, arrives_s), abs=1e-3)


@pytest.mark.parametrize(("calls_s", "pickups_s"), [(0, [10, 10]), (2, [10, 12]), (2.1, [10, 36])])
def test_a_later_rider_must_reach_the_car_before_it_starts_to_close(calls_s, pickups_s):
    # The first enters from 10 to 11 s, and the dwell ends at 12 s. There and back is 3 + 7 + 7 + 7.
    riders = finish(evolver([(0, 0, 2), (calls_s, 0, 2)], walk_s=10)).riders
    assert riders["pickup_s"].tolist() == pickups_s


def test_a_parking_car_that_keeps_its_doors_closed_finishes_its_flight():
    cars = (replace(ROUND, advance_opening_s=2, levelling_s=1),)
    episode = finish(evolver([(7, 2, 0)], cars, parking=(2,)))
    assert (episode.legs["arrive_s"][0], episode.riders["pickup_s"][0]) == (8, 8)


@pytest.mark.parametrize(
    ("keys", "capacity", "rated_kg"),
    [
        ({"rated_load_kg": 1600}, 17, 1600),
        ({"rated_load_kg": 1125}, 12, 1125),
        ({"rated_load_kg": 1000, "capacity_factor": 1}, 13, 1000),
        ({"rated_load_kg": 1600, "capacity": 13}, 13, 1600),
        ({"capacity": 8}, 8, 750),
    ],
)
def test_the_capacity_and_the_rated_load_give_each_other(keys, capacity, rated_kg):
    assert (Cars(**keys).capacity, Cars(**keys).masses_kg[0]) == (capacity, rated_kg)


def test_a_rated_load_replaces_an_inherited_capacity(tmp_path):
    assert (
        loaded(tmp_path, 'extends = "lobby"\n[[cars]]\nrated_load_kg = 1600').cars[0].capacity == 17
    )


def test_an_outage_includes_its_start_but_not_its_end():
    cars = (replace(ROUND, out_of_service=[[10, 20]]), ROUND)
    played = evolver([(time_s, 0, 9) for time_s in (9, 10, 19.9, 20)], cars)
    played.step(0)
    with pytest.raises(ChoiceError, match="car 0, which is out of service"):
        played.step(0)
    assert [state.eligible[0] for _, state, _, _ in run(played)] == [False, False, True]
    assert played.record().riders["dropoff_s"][0] == 9 + 7 + 21


def test_under_buttons_a_car_that_goes_out_of_service_hands_over_its_calls():
    cars = (replace(ROUND, out_of_service=[[3, 100]]), ROUND)
    played = evolver([(0, 9, 0)], cars, calls="buttons", reassign=False)
    offers = [(state.time_s, call.cars, car) for call, state, car, _ in run(played)]
    assert offers == [(0, (0, 1), 0), (3, (1,), 1)]
    assert played.record().riders["pickup_s"].tolist() == [3 + 21]


def test_facts_know_the_service_of_their_time():
    cars = (replace(ROUND, out_of_service=[[10, 20]]), replace(ROUND, serves=(0, 9)))
    express = Scenario(Building(floors=10, population=[0] * 9 + [1]), cars, (IN,))
    facts = facts_of(Evolver(EvolverConfig(scenario=express, seed=0)).state()) | {"time_s": 15}
    assert state_from_facts(express, facts).eligible.tolist() == [False, True]
    with pytest.raises(InputError, match="out of service"):
        state_from_facts(express, facts | {"rider": {"origin": 0, "destination": 4}})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_every_controller_copes_with_an_outage(calls):
    lunch = load_scenario("lunch", calls=calls)
    kind = lunch.cars[0]
    cars = [replace(kind, count=2, out_of_service=[[300, 2000]]), replace(kind, count=4)]
    names = {*baselines(lunch), "random", "round-robin", "least-loaded", "general"} - {"tuned-etd"}
    shipped = {"own": PRETRAINED / ("lunch-buttons.npz" if calls == "buttons" else "lunch.npz")}
    entrants = {name: name for name in sorted(names)} | shipped | {"tuned": tuned_etd(lunch)}
    race = compare(entrants, replace(lunch, cars=cars, demand=0.6), episodes=1)
    for (episode,) in race.episodes.values():
        riders = episode.riders
        during = riders[(riders["arrival_s"] >= 300) & (riders["pickup_s"] < 2000)]
        assert during["car"].min() == 2
        assert np.isfinite(riders["exit_s"]).all()
    assert race.gain("own").mean > 0


def test_spread_homes_are_the_quantiles_of_the_origins_in_each_bank():
    three = Scenario(Building(floors=10, parking="spread"), (Cars(3),), (OUT,))
    assert three.homes == ((np.inf, (2, 5, 8)),)
    banks = replace(BANKS, building=replace(BANKS.building, parking="spread"))
    assert banks.homes == ((np.inf, (0, 0, 1, 4)),)


def test_spread_homes_follow_the_periods_also_on_a_passenger_list():
    quiet = Period(100, riders_per_5min=0)
    episode = finish(evolver([(450, 5, 0)], traffic=(IN, quiet, OUT), parking="spread"))
    flown = episode.legs[["depart_s", "destination"]].tolist()
    assert flown[:3] == [(100, 5), (300, 0), (400, 5)]
    assert episode.riders["pickup_s"].tolist() == [450]


def test_parking_in_the_night_is_no_round_trip():
    played = evolver([(10_000, 0, 2), (10_050, 0, 2)], traffic=(IN, OUT), parking="spread")
    finish(played)
    assert played.stats().round_trip_s < 60


def test_training_meets_a_timetable_at_its_own_times():
    day = Scenario(Building(floors=10, parking="spread"), (ROUND,), (IN, OUT))
    rng = np.random.default_rng(0)
    riders = np.concatenate([day.source.window(rng, 30) for _ in range(10)])
    assert ((riders["origin"] == 0) == (riders["arrival_s"] % 200 < 100)).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[building]\nwalk_s = -1", "walk_s must be a number from 0 to 300"),
        ("[building]\nparking = 'sprad'", "did you mean 'spread'"),
        ("[objective]\nenergy = nan", "energy must be a number"),
        ("[objective]\nwait = 0\ntransit = 0\nenergy = 1", "other than that of energy"),
        ("[[cars]]\nadvance_opening_s = 2", "at most door_open_s, 1.8"),
        ("[[cars]]\nlevelling_s = inf", "levelling_s must be"),
        ("[[cars]]\nrated_load_kg = 80", "gives 0 riders"),
        ("[[cars]]\nrated_load_kg = 1.6", "rated_load_kg must be"),
        ("[[cars]]\ncapacity_factor = 80", "capacity_factor must be a number from 0.1 to 1"),
        ("[[cars]]\nefficiency = 0", "efficiency must be"),
        ("[[cars]]\nregeneration = true", "regeneration must be"),
        ("[[cars]]\nbalance = 50", "balance must be"),
        ("[[cars]]\ncar_mass_kg = 0", "car_mass_kg must be"),
        ("[[cars]]\nfriction_n = -1", "friction_n must be"),
        ("[[cars]]\ndoor_w = 1e9", "door_w must be"),
        ("[[cars]]\nidle_w = '500'", "idle_w must be"),
        ("[[cars]]\nout_of_service = [10, 20]", "value 1 of out_of_service must be a list"),
        ("[[cars]]\nout_of_service = [[20, 10]]", "a start and a later end"),
        ("[[cars]]\nout_of_service = [[1, 2, 3]]", "a start and a later end"),
        ("[[cars]]\ncount = 3\nout_of_service = [[10, 20]]", "no car .* between 10 s and 20 s"),
        (
            "[[cars]]\nout_of_service = [[0, 20]]\n[[cars]]\nout_of_service = [[15, 30]]",
            "between 15 s and 20 s",
        ),
        (
            "[[cars]]\nout_of_service = [[0, 20]]\n[[cars]]\nserves = [0, 1]",
            "from floor 0 to floor 2 between 0 s and 20 s",
        ),
    ],
)
def test_an_absurd_value_gets_a_clear_error(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path, text)
