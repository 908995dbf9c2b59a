"""Banks, ranges of floors, and traffic that fits the cars."""

import dataclasses
import warnings

import numpy as np
import pytest

from benchmarks.validation.round_trips import CIBSE, KHALEEL
from evaluation.studies.up_peak import calculate, up_peak_trip
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, scenario_from_dict, scenario_to_dict
from simulator.traffic import Period
from tests.support.helpers import ROOT, scripted
from utils.errors import InputError, InputWarning

NAMED = Building(floors=7, lowest_floor=-1, floor_names=("B", "G", "M", "1", "2", "3", "4"))
LOW, HIGH = Cars(serves=("0..3",)), Cars(serves=(0, "4..6"))
SEVEN = Building(floors=7)


def banks(*cars, **traffic):
    return {bank.name: bank.cars for bank in Scenario(SEVEN, cars, (Period(**traffic),)).banks}


@pytest.mark.parametrize(
    ("building", "serves", "indices"),
    [
        (NAMED, ["G", "2..4"], [1, 4, 5, 6]),  # names, though they look like numbers
        (NAMED, ["M .. B"], [0, 1, 2]),
        (NAMED, ["-1..0"], [0, 1]),
        (Building(floors=6, lowest_floor=-2), ["-2..-1", 3], [0, 1, 5]),
        (Building(floors=3, floor_names=("a", "a..b", "b")), ["a..b", "b"], [1, 2]),
    ],
)
def test_a_range_of_floors(building, serves, indices):
    assert Cars(serves=serves).served(building) == indices


@pytest.mark.parametrize(
    ("floors", "cause"),
    [
        ("2-4", 'a range is written "2..4"'),
        ("2...4", "is not in the building"),
        ("G..9", "9 is not in the building"),
        ("2..5", "give its name in quotes"),
        ("2..", "is not in the building"),
    ],
)
def test_a_bad_range(floors, cause):
    with pytest.raises(InputError, match=cause):
        Cars(serves=["G", floors]).served(NAMED)


def test_banks_follow_from_the_trips_that_cars_share():
    assert banks(LOW, HIGH, LOW) == {"A": (0, 2), "B": (1,)}
    assert banks(LOW, HIGH, Cars()) == {"A": (0, 1, 2)}
    assert banks(LOW, dataclasses.replace(HIGH, bank="A"), HIGH) == {"B": (0,), "A": (1, 2)}
    assert banks(*(dataclasses.replace(each, bank="All") for each in (LOW, HIGH))) == {
        "All (0..3)": (0,),
        "All (0, 4..6)": (1,),
    }
    overlapping = Scenario(SEVEN, (Cars(serves=("0..4",)), HIGH))
    assert len(overlapping.banks) == 1
    assert len(scripted(overlapping, [(0, 0, 1), (1, 0, 6)]).banks) == 2  # no one goes to 4


def test_cars_that_share_a_trip_cannot_have_two_names():
    low, high = dataclasses.replace(LOW, bank="Low"), dataclasses.replace(HIGH, bank="High")
    with pytest.raises(
        InputError, match="'Low' and 'High' share the trips from floor 0 to floor 4"
    ):
        banks(low, high, Cars())


def test_trips_between_floors_are_drawn_among_the_served_pairs(tmp_path):
    (tmp_path / "two.toml").write_text(
        "[building]\nfloors = 7\n[[cars]]\nserves = ['0..2']\n[[cars]]\nserves = [0, '3..6']\n"
        "[[traffic]]\nriders_per_5min = 126\nincoming = 0.6\ninterfloor = 0.4"
    )
    with pytest.warns(InputWarning, match="among the pairs that some car serves"):
        scenario = load_scenario(tmp_path / "two.toml")
    shares = scenario.peak_riders_per_5min / 126
    assert shares[0, 1:] == pytest.approx(0.1)
    assert (shares[1, 2], shares[3, 6], shares[2, 3]) == pytest.approx((0.4 / 14, 0.4 / 14, 0))


def test_a_floor_keeps_its_riders_when_its_bank_misses_an_entrance():
    building = Building(floors=4, lowest_floor=-1, entrances=(0, -1), entrance_shares=(0.8, 0.2))
    cars = (Cars(serves=("-1..1",)), Cars(serves=(0, 2)))
    scenario = Scenario(building, cars, (Period(riders_per_5min=100, incoming=1),))
    assert scenario.peak_riders_per_5min[:2, 2:] == pytest.approx(np.array([[10, 0], [40, 50]]))
    assert "only the entrances" in scenario.notices[0]


@pytest.mark.parametrize("mix", [{"incoming": 1}, {"interfloor": 1}])
def test_a_floor_that_no_car_serves_is_still_an_error(mix):
    with pytest.raises(InputError, match="no car serves both"):
        banks(LOW, **mix)


def test_entrance_shares_change_by_period():
    with warnings.catch_warnings(action="ignore"):
        office = load_scenario(ROOT / "examples/office.toml")
    riders = office.source.episode(np.random.default_rng(0))
    at_the_restaurant = (riders["origin"] == 3) | (riders["destination"] == 3)
    is_lunch = riders["arrival_s"] >= office.traffic[0].duration_s
    assert not at_the_restaurant[~is_lunch].any()  # an entrance with no share has no people either
    assert at_the_restaurant[is_lunch].mean() == pytest.approx(0.9 * 0.6, abs=0.04)
    assert scenario_from_dict(scenario_to_dict(office)) == office
    assert len((ROOT / "examples/office.toml").read_text().splitlines()) < 40
    with pytest.raises(InputError, match="entrance_shares needs 4 values"):
        dataclasses.replace(office, traffic=(Period(entrance_shares=(1,)),))


def test_the_calculation_gives_the_two_published_cases():
    cibse = up_peak_trip(CIBSE.building, CIBSE.cars[0], 8.064)
    assert cibse[:3] == pytest.approx((6.298, 12.908, 128.07), abs=0.005)
    khaleel = up_peak_trip(KHALEEL.building, KHALEEL.cars[0], 16.8)
    assert (khaleel.stops, khaleel.true_round_trip_s) == pytest.approx((9.737, 176.33), abs=0.01)


def test_an_express_run_adds_twice_its_time_and_capacity_follows_from_the_round_trip():
    cars = [Cars(count=3, serves=(0, floors)) for floors in ("1..5", "6..10")]
    scenario = Scenario(Building(floors=11, population=50), cars)
    low, high = (calculate(scenario, bank) for bank in scenario.banks)
    assert high.round_trip_s - low.round_trip_s == pytest.approx(2 * 5 * 4 / 2.5)
    assert high.interval_s == pytest.approx(high.round_trip_s / 3)
    assert high.riders_per_5min == pytest.approx(300 * 13 * 3 / high.round_trip_s)
    assert high.population_percent_per_5min == pytest.approx(high.riders_per_5min / 2.5)
