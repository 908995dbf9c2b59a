import math
from dataclasses import replace

import pytest

from evaluation.comparison import compare
from simulator.scenario_files import load_scenario, shipped_scenarios
from tests.support.helpers import one_car, run


def stats(riders, warmup_s=0, **changes):
    run(evolver := one_car(riders, **changes))
    return evolver.stats(warmup_s)


def test_every_figure_of_a_hand_worked_episode():
    # Round trips of 30 s: waits of 0, 0, 30, 30, 60, 60 and 90 s, then a lone rider waits 7 s.
    figures = stats([(0, 0, 2)] * 7 + [(400, 0, 2)])
    figures = dict(vars(figures))
    assert (figures.pop("starts"), figures.pop("distance_m")) == ((9,), (72,))
    assert figures.pop("kinds") == {}
    # In joules: three flights up with two riders, two with one, and four down empty.
    motor_wh = (3 * 9518.125 + 2 * 3021.484375 + 4 * 13196.875) / 3600
    parts_wh = {"motor": motor_wh, "doors": 10 * 5 * 350 / 3600, "standing": 424 * 500 / 3600}
    for part, wh in parts_wh.items():
        assert figures.pop(f"{part}_kwh_per_car") == pytest.approx((wh / 1000,))
    assert figures == pytest.approx(
        {
            "riders": 8,
            "delivered": 8,
            "rides": 8,
            **dict.fromkeys(("gave_up", "took_stairs", "share_gave_up"), 0),
            "mean_wait_s": 277 / 8,
            "median_wait_s": 30,
            "p95_wait_s": 60 + 0.65 * 30,
            "max_wait_s": 90,
            "mean_squared_wait_s2": (1800 + 7200 + 8100 + 49) / 8,
            "share_over_60s": 1 / 8,
            "worst_5min_wait_s": 270 / 7,
            "mean_transit_s": (6 * 15 + 2 * 14) / 8,
            "mean_time_to_destination_s": 395 / 8,
            "mean_cost": 395 / 8,
            "riders_per_5min": 8 * 300 / 424,
            "round_trip_s": (414 - 8) / 4,
            "lobby_interval_s": (414 - 8) / 4,
            "load_factor": 0.8,
            "arrival_load_factor": 0,
            "saturated": False,
            "energy_kwh": sum(parts_wh.values()) / 1000,
            "energy_wh_per_rider": sum(parts_wh.values()) / 8,
            "motor_and_door_wh_per_rider": (motor_wh + parts_wh["doors"]) / 8,
            **{f"{part}_kwh": wh / 1000 for part, wh in parts_wh.items()},
        }
    )


def test_the_warmup_leaves_out_early_riders_and_legs():
    figures = stats([(0, 0, 2)] * 7 + [(400, 0, 2)], warmup_s=300)
    assert (figures.riders, figures.mean_wait_s, figures.starts) == (1, 7, (2,))
    assert math.isnan(figures.round_trip_s)


def test_nights_count_in_no_rate_or_interval():
    days = [(86_400 * day + 100 * i, 0, 2) for day in range(3) for i in range(5)]
    one, three = (stats(riders, parking="lobby") for riders in (days[:5], days))
    assert one.round_trip_s == pytest.approx(100)
    for figure in ("riders_per_5min", "round_trip_s", "lobby_interval_s"):
        assert getattr(three, figure) == pytest.approx(getattr(one, figure))


def test_the_lobby_interval_is_the_round_trip_over_the_number_of_cars():
    figures = compare(["etd"], "up-peak", episodes=2).overall("etd")
    assert figures.lobby_interval_s == pytest.approx(figures.round_trip_s / 6, rel=0.03)


@pytest.mark.parametrize(("gap_s", "saturated"), [(16, False), (13, True)])
def test_saturation_begins_where_riders_come_faster_than_the_car_takes_them(gap_s, saturated):
    figures = stats([(gap_s * i, 0, 2) for i in range(200)])  # it takes one each 15 s
    assert (figures.saturated, figures.delivered) == (saturated, 200)
    assert ("SATURATED" in str(figures)) == saturated


def test_one_overloaded_hour_in_a_quiet_day_is_flagged():
    rush = [(20_000 + 12 * i, 0, 2) for i in range(320)]
    assert stats([(0, 0, 2), *rush, (40_000, 0, 2)]).saturated


def test_a_crowd_that_clears_is_not_saturation():
    assert not stats([(0, 0, 2)] * 40 + [(60 * i, 0, 2) for i in range(1, 60)]).saturated


def test_an_overloaded_building_loses_no_rider():
    figures = compare(["etd"], load_scenario("lobby", demand=3), episodes=1).overall("etd")
    assert figures.saturated
    assert figures.delivered == figures.riders > 4000


@pytest.mark.parametrize("name", shipped_scenarios())
def test_etd_copes_with_every_shipped_scenario(name):
    assert compare(["etd"], name, episodes=2).saturated_episodes("etd") == 0


def test_in_down_peak_the_load_is_that_at_arrival():
    figures = stats([(0, 2, 0)] * 3)
    assert (figures.load_factor, figures.arrival_load_factor) == (0, 0.75)
    assert "starts per car                  214\n" in str(replace(figures, starts=(213.667,)))
