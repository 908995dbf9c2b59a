"""Hand-worked flights, the published example, and energy in the figures and the rewards."""

from dataclasses import replace

import pytest

from benchmarks.validation.iso_energy import (
    ISO_EXAMPLE,
    ISO_ROUND_TRIP_WH,
    ISO_SAVING,
    check,
    flight_wh,
)
from controllers.heuristics import ETD
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROUND, finish, one_car, run, scripted

# The counterweight is 300 kg heavier than the empty car, which is 2,943 N. Eight riders fill it.
# It reaches 2 m/s in 3 s and 3 m. Then K is 1.15 * (1700 + m) * 2: 3,910 J empty and 5,290 J full.
SMALL = replace(ROUND, capacity=8, rated_load_kg=600, car_mass_kg=700, friction_n=57)


@pytest.mark.parametrize(
    ("rise_m", "load", "regeneration", "joules"),
    [
        (-20, 0, 0, 3000 * 20 / 0.8),
        (20, 8, 0, 3000 * 20 / 0.8),
        (20, 0, 0, 0),
        (-20, 8, 0, 0),
        (20, 0, 0.5, -2886 * 20 * 0.5),
        (-20, 8, 0.5, -2886 * 20 * 0.5),
        (20, 4, 0, (4600 + 57 * 17) / 0.8),  # balanced, so braking wastes the speed
        (20, 4, 0.5, (4600 + 57 * 17) / 0.8 + (57 * 3 - 4600) * 0.5),
        (2, 4, 0, (1150 + 57) / 0.8),  # too short: it reaches 1 m/s, in 1 m
    ],
)
def test_a_flight(rise_m, load, regeneration, joules):
    cars = replace(SMALL, regeneration=regeneration)
    assert flight_wh(cars, rise_m, load) == pytest.approx(joules / 3600)


@pytest.mark.parametrize("rise_m", [1, 4, 75])
def test_with_no_losses_an_empty_round_trip_costs_nothing(rise_m):
    cars = replace(SMALL, friction_n=0, efficiency=1, regeneration=1)
    assert flight_wh(cars, -rise_m, 0) == pytest.approx(-flight_wh(cars, rise_m, 0))
    assert flight_wh(cars, -rise_m, 0) > 0


def test_the_published_example_lies_between_no_regeneration_and_some():
    (plain_wh, plain), (fed_wh, fed) = (
        check(replace(ISO_EXAMPLE, regeneration=r)) for r in (0, 0.6)
    )
    assert (round(plain_wh), round(fed_wh)) == (202, 115)
    assert fed_wh < ISO_ROUND_TRIP_WH < plain_wh
    assert (plain, fed) == pytest.approx((1.90, 1.73), abs=0.005)
    assert fed == pytest.approx(ISO_SAVING, rel=0.1)


def test_the_figures_of_one_rider():
    evolver = one_car([(0, 5, 0)], door_w=720, idle_w=360)
    finish(evolver)
    figures, late = evolver.stats(), evolver.stats(warmup_s=15)
    down_wh = flight_wh(ROUND, -20, 1)
    assert figures.motor_kwh * 1000 == pytest.approx(flight_wh(ROUND, 20, 0) + down_wh)
    # Two openings of 5 s, and the rider has left after 13 + 7 + 13 + 3 s.
    assert (figures.doors_kwh, figures.standing_kwh) == pytest.approx((0.002, 0.0036))
    assert figures.energy_wh_per_rider == pytest.approx(figures.motor_kwh * 1000 + 5.6)
    assert figures.energy_kwh * 1000 == pytest.approx(figures.energy_wh_per_rider)
    assert late.energy_kwh * 1000 == pytest.approx(down_wh + 1 + 2.1)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_price_makes_etd_spare_a_flight(calls):
    # The idle car at floor 9 is there sooner, but an empty car going down is costly.
    building = Building(floors=10, parking=(9, 0), calls=calls)
    for price, car in [(0, 0), (1, 1)]:
        scenario = Scenario(building, (replace(SMALL, count=2),), objective=Objective(energy=price))
        evolver = Evolver(EvolverConfig(scenario=scripted(scenario, [(60, 5, 0)])))
        assert evolver.step()[2] == car


def test_parking_at_time_0_goes_into_the_first_reward():
    scenario = Scenario(
        Building(floors=10, lobby=2, parking=(1,)), (ROUND,), objective=Objective(energy=2)
    )
    evolver = Evolver(EvolverConfig(scenario=scripted(scenario, [(60, 1, 0), (200, 1, 0)])))
    first, second = (reward for *_, reward in run(evolver))
    assert second - first == pytest.approx(2 * flight_wh(ROUND, -4, 0))
    assert second > first


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_an_imagined_future_stands_only_from_its_own_start(calls):
    scenario = load_scenario("lobby", calls=calls, demand=0.2)
    evolver = Evolver(EvolverConfig(scenario=scenario, controller=ETD(), seed=0))
    while evolver.time() < 3000:
        evolver.step()
    future = evolver.state().imagine(scenario, seed=0)
    hours = (finish(future).end_s - evolver.time()) / 3600
    assert future.stats().standing_kwh == pytest.approx(4 * 0.5 * hours)
