"""What must hold in any building, and agreement with the independent SimPy model."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given, settings

from controllers.heuristics import ETD
from evaluation.playing.episodes import play
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.kernel import compiling
from simulator.scenario import Objective
from simulator.scenario_files import load_scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from tests.simulator import reference_model
from tests.simulator.reference_inputs import simulate
from tests.simulator.strategies import cases

TIMES = ["pickup_s", "board_s", "dropoff_s", "exit_s"]


def played(case):
    batch = Batch(install(case.scenario), [case.arrivals])
    rewards = [batch.step([car])[0] for car in case.choices]
    return Episode.of(batch, 0), rewards


def assert_same_times(episode, people):
    for name in ["car", *TIMES]:
        expected = [getattr(person, name) for person in people]
        np.testing.assert_allclose(episode.riders[name], expected, rtol=0, atol=1e-6, err_msg=name)
    assert_same_energy(episode, people)


def assert_same_energy(episode, people):
    legs, cars = episode.legs, episode.installation.cars
    motors_wh = np.bincount(legs["car"], episode.installation.legs_wh(legs), len(cars))
    doors_wh = np.bincount(episode.openings["car"], minlength=len(cars)) * cars["opening_wh"]
    np.testing.assert_allclose([motors_wh, doors_wh], [people.motor_wh, people.door_wh], atol=1e-6)


def test_bounds_are_checked_in_these_tests():
    assert numba.config.BOUNDSCHECK
    assert compiling._digest() == compiling._DIGEST, "the kernel was imported before conftest.py"
    scenario = load_scenario("lobby")
    batch = Batch(install(scenario), [scenario.source.window(np.random.default_rng(0), 1)])
    with pytest.raises(IndexError):
        batch.stops(0, 4)


@settings(max_examples=400)
@given(cases())
def test_the_simpy_model_gives_the_same_times_for_every_rider(case):
    people = simulate(case.scenario, case.arrivals, lambda index, *_: case.choices[index])
    assert_same_times(played(case)[0], people)


@pytest.mark.parametrize("name", ["lobby", "lunch"])
def test_the_simpy_model_makes_the_same_etd_choices(name):
    scenario = load_scenario(name)
    arrivals = scenario.source.window(np.random.default_rng(0), 300)
    (episode,) = play("etd", ETD, install(scenario), [arrivals])
    assert_same_times(episode, simulate(scenario, arrivals, reference_model.etd))


@settings(max_examples=60)
@given(cases())
def test_the_simpy_model_has_the_same_marginal_costs(case):
    scenario = replace(case.scenario, objective=Objective(energy=case.scenario.objective.energy))
    batch = Batch(install(scenario), [case.arrivals])

    def choose(index, person, cars):
        expected = np.full(len(cars), np.inf)
        for car in reference_model.eligible(person, cars):
            expected[car] = cars[car].plan_cost_s(person) - cars[car].plan_cost_s()
        np.testing.assert_allclose(batch.offers()["marginal_cost"][0], expected, atol=1e-6)
        batch.step([case.choices[index]])
        return case.choices[index]

    simulate(scenario, case.arrivals[:50], choose)


@given(cases())
def test_every_rider_is_delivered_once_and_no_car_breaks_a_limit(case):
    episode, _ = played(case)
    riders, installation = episode.riders, episode.installation
    assert riders["car"].tolist() == case.choices
    assert (np.diff([riders[name] for name in ["arrival_s", *TIMES]], axis=0) >= 0).all()
    for index, car in enumerate(installation.cars):
        own, legs = riders[riders["car"] == index], episode.legs[episode.legs["car"] == index]
        assert legs["origin"].tolist() == [car["floor"], *legs["destination"]][:-1]
        assert case.scenario.serves[index, legs["destination"]].all()
        assert (legs["depart_s"][1:] >= legs["arrive_s"][:-1]).all()
        least_s = installation.flights["flight_s"][car["kind"], legs["origin"], legs["destination"]]
        np.testing.assert_allclose(legs["arrive_s"] - legs["depart_s"], least_s)
        # [rider, leg]
        aboard = (own["board_s"][:, None] <= legs["depart_s"]) & (
            legs["depart_s"] < own["dropoff_s"][:, None]
        )
        assert (own["pickup_s"] >= own["arrival_s"] + case.scenario.building.walk_s).all()
        assert aboard.sum(axis=0).tolist() == legs["load"].tolist()
        assert (legs["load"] <= car["capacity"]).all()
        # Each rider is carried exactly their own trip, and never a floor the other way.
        moves, trips = legs["destination"] - legs["origin"], own["destination"] - own["origin"]
        assert (aboard @ moves == trips).all()
        assert (aboard @ abs(moves) == abs(trips)).all()


@given(cases())
def test_rewards_add_up_to_minus_the_real_cost(case):
    episode, rewards = played(case)
    riders, weights = episode.riders, case.scenario.objective
    wait_s = riders["pickup_s"] - riders["arrival_s"]
    transit_s = riders["dropoff_s"] - riders["pickup_s"]
    cost = weights.wait * wait_s + weights.transit * transit_s + weights.squared_wait * wait_s**2
    figures = measure(episode)
    total = cost.sum() + weights.energy * 1000 * (figures.motor_kwh + figures.doors_kwh)
    assert sum(rewards) == pytest.approx(-total, rel=1e-12, abs=1e-6)
    assert figures.mean_cost * len(riders) == pytest.approx(total)


@given(cases())
def test_cached_plans_give_the_offers_of_recomputed_ones(case):
    cached, recomputed = (Batch(install(case.scenario), [case.arrivals]) for _ in range(2))
    for index, car in enumerate(case.choices):
        if index % 5 != 4:  # a choice without plans must not leave a stale one behind
            assert np.isfinite(recomputed.features()).all()
            for name in ("marginal_cost", "pickup_s", "added_return_s", "added_stops"):
                np.testing.assert_allclose(
                    cached.offers()[name], recomputed.offers()[name], atol=1e-6
                )
        cached.assign([car])
        recomputed.assign([car])


@settings(max_examples=40)
@given(cases())
def test_a_batch_equals_its_buildings_run_alone(case):
    installation, arrivals = install(case.scenario), case.arrivals
    lists = [arrivals[::2], arrivals, arrivals[:0], arrivals[1::3]]
    for episode, riders in zip(play("etd", ETD, installation, lists), lists, strict=True):
        (alone,) = play("etd", ETD, installation, [riders])
        assert episode.riders[["car", *TIMES]].tolist() == alone.riders[["car", *TIMES]].tolist()
