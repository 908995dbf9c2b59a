"""Flight times and up-peak round trips from the literature.

docs/results/validation.md has the sources."""

import numpy as np
import pytest

from benchmarks.validation.liftsim import COLUMNS, PUBLISHED_S, mean_wait_s
from benchmarks.validation.round_trips import (
    CIBSE,
    KHALEEL,
    calculated_cibse_s,
    flight_s,
    simulated,
)
from simulator.building import Cars
from tests.support.helpers import finish, one_car


@pytest.mark.parametrize(
    ("d", "v", "a", "j", "expected_s"),
    [
        (58.28, 4, 1, 1, 19.57),
        (3.89, 2.5, 0.8, 0.5, 6.290858),
        (4.2, 1.6, 1, 1, 5.225),
        (4, 2.5, 1, 1, 1 + 17**0.5),  # reaches a only
        (10, 0.25, 1, 1, 41),  # v < a²/j, so a is 0.5
    ],
)
def test_flight_times(d, v, a, j, expected_s):
    cars = Cars(speed_m_s=v, acceleration_m_s2=a, jerk_m_s3=j)
    assert flight_s(cars, d) == pytest.approx(expected_s, abs=1e-6)


@pytest.mark.parametrize("floor", [1, 9])
@pytest.mark.parametrize(("v", "a", "j"), [(2, 1, 1), (6, 1, 1.2), (2.5, 2, 0.5), (0.25, 1, 1)])
def test_a_cars_path_keeps_to_its_limits_and_reaches_its_floor(floor, v, a, j):
    episode = finish(one_car([(0, floor, 0)], speed_m_s=v, acceleration_m_s2=a, jerk_m_s3=j))
    times_s, step_s = np.linspace(0, episode.legs["arrive_s"][0], 801, retstep=True)
    path_m = episode.path_m(0, times_s)
    assert path_m[[0, -1]] == pytest.approx([0, 4 * floor])
    for order, limit in enumerate((v, a, j), start=1):
        assert np.abs(np.diff(path_m, order)).max() / step_s**order <= limit * 1.001


def test_the_cibse_round_trip_from_our_flight_time():
    assert calculated_cibse_s() == pytest.approx(128.07, abs=0.005)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_simulated_car_has_the_cibse_stops_highest_floor_and_round_trip(calls):
    trip = simulated(CIBSE.with_calls(calls), 8.064)
    assert trip.stops == pytest.approx(6.298226, rel=0.01)
    assert trip.highest_floor == pytest.approx(12.907602, rel=0.01)
    # The formula takes every extra floor at top speed, which this slow-starting car does not reach.
    assert 128.07 < trip.round_trip_s < 128.07 * 1.03


@pytest.mark.slow
@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_simulated_full_car_has_the_khaleel_round_trip(calls):
    trip = simulated(KHALEEL.with_calls(calls), 16.8)
    assert trip.stops == pytest.approx(9.737, rel=0.01)
    assert trip.round_trip_s == pytest.approx(176.33, rel=0.01)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
@pytest.mark.parametrize("shares", PUBLISHED_S)
def test_etd_has_the_waits_of_another_simulator(shares, calls):
    published_s = PUBLISHED_S[shares][COLUMNS.index(("etd", calls))]
    assert mean_wait_s(shares, "etd", calls, episodes=30) == pytest.approx(published_s, rel=0.15)
