"""The random buildings of `--scenario any`, and the files that narrow them."""

import dataclasses
import json

import numpy as np
import pytest

from benchmarks.validation.round_trips import simulated
from evaluation.comparison import compare
from simulator.flags import ScenarioFlags
from simulator.mixes.mix import Mix, training_from_dict, training_to_dict
from simulator.mixes.random_buildings import RandomBuildings
from simulator.mixes.ranges import UNSTORED, Ranges
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, shipped_scenarios
from simulator.tables.installation import install
from simulator.tables.round_trip import round_trip
from simulator.traffic import Period
from utils.errors import InputError

KINDS = {
    "several_entrances": lambda s: len(s.building.entrances) > 1,
    "people_below_lobby": lambda s: any(s.building.occupants[: s.building.lobby_index]),
    "unequal_floors": lambda s: len(set(s.building.floor_height_m)) > 2,
    "unequal_cars": lambda s: len({(cars.capacity, cars.speed_m_s) for cars in s.cars}) > 1,
    "partial_service": lambda s: not s.serves.all(),
    "groups": lambda s: s.traffic[0].group_size not in (1, 1.3),  # that of typical riders
    "changing_traffic": lambda s: len(s.traffic) > 1,
    "express": lambda s: max(s.building.floor_height_m) >= 20,
    "walks": lambda s: s.building.walk_s > 0,
    "kinds_of_rider": lambda s: len(s.riders) > 1,
    "typical": lambda s: s.behaviour.tailgating > 0,
}
HIDDEN_KINDS = ("flats", "popular_floor", "rush")  # another building can look like one of these

EVERY_KIND = dict.fromkeys((*KINDS, *HIDDEN_KINDS), 1) | {"flats": 0.5}


def drawn(count, seed=0, **ranges):
    return Mix((RandomBuildings(Ranges(**ranges)),)).examples(count, seed)


def loads(scenario):
    handled_per_s = install(scenario).profile.handled_per_s
    return [period.riders_per_s(scenario.building) / handled_per_s for period in scenario.traffic]


@pytest.fixture(scope="module")
def usual():
    return drawn(150)


def test_every_kind_is_drawn_about_as_often_as_its_key_says(usual):
    for name, has in KINDS.items():
        share = getattr(Ranges(), name)
        assert np.mean([*map(has, usual)]) == pytest.approx(share, abs=0.4 * share + 0.02), name
    assert {scenario.num_cars for scenario in usual} == set(range(2, 9))
    assert any(not scenario.serves.all(axis=1).any() for scenario in usual)  # two banks


def test_traffic_is_light_to_nearly_saturated_and_etd_copes(usual):
    every = [load for scenario in usual for load in loads(scenario)]
    assert min(every) < 0.3 and max(every) > 1.3
    saturated = [compare(["etd"], s, episodes=1).saturated_episodes("etd") for s in usual[:40]]
    assert sum(saturated) <= 2


def test_flats_have_two_small_cars_and_a_popular_floor_has_a_tenth_of_the_people():
    for scenario in drawn(10, flats=1, popular_floor=1, unequal_floors=0, express=1):
        assert scenario.num_cars == 2 and scenario.building.floors <= 25
        assert all(cars.capacity <= 13 and cars.speed_m_s <= 2.5 for cars in scenario.cars)
        assert not KINDS["express"](scenario)
        people = np.array(scenario.building.occupants)
        assert people.max() - 50 >= 0.1 * 50 * np.count_nonzero(people)


def test_a_rush_is_busier():
    quiet, rushed = ([max(loads(s)) for s in drawn(30, load=3, rush=share)] for share in (0, 1))
    assert np.mean(rushed) > 1.1 * np.mean(quiet)


def test_buttons_get_no_more_than_they_cope_with():
    mix = ScenarioFlags("any", calls="buttons").load_for_training()
    assert training_from_dict(json.loads(json.dumps(training_to_dict(mix)))) == mix
    races = [compare(["etd"], scenario, episodes=1) for scenario in mix.examples(20)]
    assert all(race.scenario.building.has_buttons for race in races)
    assert sum(race.saturated_episodes("etd") for race in races) <= 1


def test_a_stored_mix_has_no_feature_that_it_does_not_name():
    stored = training_to_dict(Mix((RandomBuildings(),)))
    for name in UNSTORED:
        del stored["mix"][0]["any"][name]
    assert training_from_dict(stored).parts[0].ranges == Ranges(**dict.fromkeys(UNSTORED, 0))


def test_a_seed_gives_its_own_buildings_and_never_a_shipped_one(usual):
    assert drawn(3) == usual[:3]
    assert not any(each in usual for each in drawn(3, seed=1))
    shipped = {cars for name in shipped_scenarios() for cars in load_scenario(name).cars}
    assert not any(cars in shipped for scenario in usual for cars in scenario.cars)


@pytest.mark.slow
@pytest.mark.parametrize(("floors", "cars"), [(4, 2), (5, 64), (9, 4), (250, 2)])
def test_the_extremes_can_be_drawn_with_every_kind_at_once(floors, cars):
    for scenario in drawn(1 if floors > 100 else 8, floors=floors, cars=cars, **EVERY_KIND):
        assert (scenario.building.floors, scenario.num_cars) == (floors, cars)


def test_a_file_narrows_the_draw_and_is_stored_whole(tmp_path):
    (tmp_path / "low.toml").write_text(
        '[any]\nfloors = [6, 8]\ncars = 3\nload = 0.3\npatterns = ["down-peak"]\n'
        + "".join(f"{name} = 0\n" for name in EVERY_KIND)
        + "[objective]\nwait = 2\n"
    )
    mix = ScenarioFlags((str(tmp_path / "low.toml"), "lunch"), demand=0.5).load_for_training()
    *low, lunch = mix.examples(30)
    assert {(s.building.floors, s.num_cars) for s in low} == {(6, 3), (7, 3), (8, 3)}
    assert all(loads(s) == [pytest.approx(0.3)] and s.demand == 0.5 for s in low)
    assert all(s.objective.wait == 2 and s.traffic[0].outgoing > 0.4 for s in low)
    assert not any(has(s) for has in KINDS.values() for s in low)
    assert lunch == load_scenario("lunch", demand=0.5)
    again = training_from_dict(json.loads(json.dumps(training_to_dict(mix))))
    assert (again, again.name) == (mix, "low+lunch")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[any]\nfloor = [4, 9]", "did you mean 'floors'"),
        ("[any]\nfloors = [9, 4]", r"floors must be one value or \[least, most\]"),
        ("[any]\ncars = [2, 3, 4]", "cars must be one value or"),
        ("[any]\ncars = [2, 65]", "from 2 to 64, not 65"),
        ("[any]\ngroups = 20", "groups must be a number from 0 to 1"),
        ('[any]\npatterns = ["uppeak"]', "did you mean 'up-peak'"),
        ("[any]\n[building]\nfloors = 9", "unknown key 'building'"),
        ("format_version = 9\n[any]", "format version 9"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml: .*{cause}"):
        ScenarioFlags(str(tmp_path / "bad.toml")).load_for_training()


def test_random_buildings_are_no_scenario_to_race_on(tmp_path):
    (tmp_path / "some.toml").write_text("[any]")
    for name in ("any", tmp_path / "some.toml"):
        with pytest.raises(InputError, match="random buildings to train on"):
            load_scenario(name)


@pytest.mark.parametrize("name", ["lobby", "up-peak", "tower"])
def test_the_calculated_round_trip_is_near_that_of_a_full_car(name):
    scenario = load_scenario(name)
    cars = scenario.cars[0]
    calculated = round_trip(scenario.building, cars, install(scenario).flights[0])
    alone = Scenario(
        scenario.building, (dataclasses.replace(cars, count=1),), (Period(3600, 126, incoming=1),)
    )
    assert calculated.total_s == pytest.approx(
        simulated(alone, cars.capacity).round_trip_s, rel=0.04
    )
