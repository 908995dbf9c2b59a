"""Worked cases of walking, levelling, outages, homes and energy, for the SimPy models alone."""

from dataclasses import replace
from itertools import islice

import pytest

from tests.simulator import reference_buttons
from tests.simulator.reference_energy import Drive, flight_wh, peak
from tests.simulator.reference_homes import Period, schedule, spread
from tests.simulator.reference_model import Lift, etd, flight, round_robin, simulate
from tests.simulator.test_reference_model import LEVELS_M, LIFT, just_after

# With no masses, a flight with no riders draws 1 Wh a metre. An opening draws 1 Wh.
PLAIN = replace(LIFT, drive=Drive(0, 0, friction_n=3600, efficiency=1, door_w=900))


def ride(*arrivals, lift=LIFT, **keys):
    return simulate(LEVELS_M, [lift], arrivals, round_robin, **keys)


def first_eligible(call, group):
    return next(iter(group.eligible(call)), None)


def press(*arrivals, lifts, choose=first_eligible, **keys):
    return reference_buttons.simulate(LEVELS_M, lifts, arrivals, choose, **keys)


def trips(*shares):
    matrix = [[0.0] * len(LEVELS_M) for _ in LEVELS_M]
    for origin, destination, share in shares:
        matrix[origin][destination] = share
    return matrix


def test_the_worked_examples():
    lift = Lift(8, 1.6, 1.0, 1.2, 0.5, 1.8, 2.9, 1.0, 1.2, LIFT.serves, start=0, home=0)
    (person,) = ride((0, 0, 5), lift=lift, walk_s=5)
    assert (person.pickup_s, person.dropoff_s) == pytest.approx((5, 25.533), abs=1e-3)
    (person,) = ride((0, 0, 5), lift=replace(lift, advance_opening_s=0.5, levelling_s=0.3))
    assert person.dropoff_s == pytest.approx(22.133, abs=1e-3)


def test_doors_are_held_for_whoever_called_before_they_opened():
    # They open at 7 s. The first rider is in at 21 s, so the dwell would end at 24 s.
    assert ride((0, 1, 2), (7, 1, 2), walk_s=20)[1].board_s == 28
    assert ride((0, 1, 2), (just_after(7), 1, 2), walk_s=20)[1].pickup_s == 48


def test_doors_are_held_for_whoever_reaches_them_within_the_dwell():
    assert ride((0, 0, 1), (4, 0, 1), walk_s=2)[1].board_s == 7
    assert ride((0, 0, 1), (4.5, 0, 1), walk_s=2)[1].pickup_s == 30
    assert ride((0, 0, 1), (4, 0, 1), walk_s=10)[1].board_s == 15
    assert ride((0, 0, 1), (4.5, 0, 1), walk_s=10)[1].pickup_s == 38


def test_a_car_does_not_arrive_before_it_must_brake():
    lift = replace(LIFT, door_open_s=4, advance_opening_s=4)
    assert ride((0, 1, 2), lift=lift)[0].pickup_s == 5
    assert ride((0, 1, 2), lift=replace(lift, levelling_s=3))[0].pickup_s == 6


def test_a_car_that_arrives_with_closed_doors_waits_until_its_flight_ends():
    lift = replace(LIFT, home=1, advance_opening_s=2, levelling_s=1)
    assert ride((6, 1, 2), lift=lift)[0].pickup_s == 6
    assert ride((7, 1, 2), lift=lift)[0].pickup_s == 8
    assert press((7, 1, 2), lifts=[lift])[0].pickup_s == 8


def test_an_outage_has_its_start_but_not_its_end():
    lifts = [replace(LIFT, out_of_service=((1, 50),)), replace(LIFT, start=5)]
    people = simulate(LEVELS_M, lifts, [(0, 1, 0), (1, 1, 0), (50, 0, 1)], etd)
    assert [p.car for p in people] == [0, 1, 0]
    assert people[0].pickup_s == 7


def test_a_car_that_goes_out_loses_its_call_even_while_braking():
    lifts = [replace(LIFT, out_of_service=((6, 99),)), LIFT]
    people = press((0, 1, 2), lifts=lifts, reassign=False)
    assert (people[0].car, people[0].pickup_s, people.door_wh[0]) == (1, 13, 0)


def test_a_button_lights_when_the_car_that_answers_it_goes_out():
    lifts = [replace(LIFT, out_of_service=((2.5, 99),)), LIFT]
    people = press((0, 0, 1), (0, 0, 1), lifts=lifts)
    assert [(p.car, p.pickup_s) for p in people] == [(0, 0), (1, 2.5)]


def test_a_dwelling_car_that_comes_back_takes_a_rider_at_once():
    people = press((0, 0, 1), (4, 0, 1), lifts=[replace(LIFT, out_of_service=((3, 5),))])
    assert (people[1].pickup_s, people[1].board_s) == (5, 6)


def test_homes_are_quantiles_and_a_tie_reaches():
    shares = trips((0, 1, 0.5), (2, 0, 0.25), (5, 0, 0.25))
    assert spread([LIFT] * 3, shares) == [0, 0, 5]
    assert spread([LIFT] * 2, shares) == [0, 2]
    assert spread([LIFT], trips((0, 1, 0.3), (2, 0, 0.1), (3, 0, 0.2))) == [0]


def test_groups_share_the_trips_that_both_can_make():
    express, unused = replace(LIFT, serves=(0, 5)), replace(LIFT, serves=(3, 4), start=3)
    assert spread([LIFT, express, unused], trips((2, 0, 0.4), (5, 0, 0.6))) == [2, 5, 3]


def test_periods_repeat_and_an_empty_one_has_the_next_homes():
    periods = [Period(10, trips((1, 0, 1))), Period(20, trips((4, 0, 1))), Period(5, None)]
    expected = [(0, [1]), (10, [4]), (30, [1]), (35, [1]), (45, [4])]
    assert list(islice(schedule([LIFT], periods), 5)) == expected


def test_a_car_goes_to_its_old_home_first():
    # It is at floor 3 after 15 s, and back at floor 1 after 26 s.
    homes = [(0, [3]), (2, [1])]
    assert ride((20, 1, 0), homes=homes)[0].pickup_s == 26
    assert press((20, 1, 0), lifts=[LIFT], homes=homes)[0].pickup_s == 26


def test_homes_stop_changing_with_the_last_call_or_under_buttons_the_last_entry():
    def metres_home(outcome):
        return outcome.motor_wh[0] - ride((10, 0, 1), lift=PLAIN).motor_wh[0]

    for change_s, metres in [(10, 16), (11, 0)]:
        outcome = ride((10, 0, 1), lift=PLAIN, homes=[(change_s, [5])])
        assert metres_home(outcome) == pytest.approx(metres)
    for change_s, metres in [(12, 16), (12.5, 0)]:
        outcome = press((10, 0, 1), lifts=[PLAIN], homes=[(change_s, [5])])
        assert metres_home(outcome) == pytest.approx(metres)


@pytest.mark.parametrize(
    ("d", "v", "a", "speed_m_s", "ramp_m"),
    [
        (58, 4, 1, 4, 10),
        (6, 4, 1, 2, 3),  # reaches a only
        (0.25, 4, 1, 0.25, 0.125),  # reaches neither
        (8, 1, 2, 1, 1),  # v < a²/j
    ],
)
def test_peak_speeds(d, v, a, speed_m_s, ramp_m):
    flight_s, _ = flight(replace(LIFT, speed_m_s=v, acceleration_m_s2=a), d)
    assert peak(d, flight_s, v) == pytest.approx((speed_m_s, ramp_m))


def test_the_energy_of_a_flight():
    # Empty, K is 1552.5 J and x is 1 m. F is 5305 N on the way down, and -4505 N on the way up.
    drive = Drive(regeneration=0.5)
    assert flight_wh(drive, -4, 0, 6, 1) == pytest.approx(5305 * 4 / 0.8 / 3600)
    assert flight_wh(drive, 4, 0, 6, 1) == pytest.approx(-4505 * 4 * 0.5 / 3600)
    # With four riders on the way up and a balance of 0.3, K is 1610 J and F is 400 N.
    drawn_j = (2010 + 800) / 0.8 - 1210 * 0.5
    assert flight_wh(replace(drive, balance=0.3), 4, 4, 6, 1) == pytest.approx(drawn_j / 3600)


def test_an_episode_and_its_plans_count_openings_and_the_way_home():
    # The car flies 16 m in all. The rider's weight helps it for 4 m of them.
    lift, costs_s = replace(PLAIN, home=0), []
    motor_wh = 16 - 75 * 9.81 * 4 / 3600

    def assign(index, person, cars):
        costs_s.append(cars[0].plan_cost_s(person) - cars[0].plan_cost_s())
        return 0

    def give(call, group):
        costs_s.append(group.cars[0].marginal_cost_s(call, group.now))
        return 0

    outcome = simulate(LEVELS_M, [lift], [(0, 2, 1)], assign, cost_per_wh=0.5)
    assert (outcome.motor_wh, outcome.door_wh) == ([pytest.approx(motor_wh)], [2])
    assert costs_s.pop() == pytest.approx(26 + 0.5 * (motor_wh + 2))
    outcome = press((0, 1, 0), lifts=[lift], choose=give, cost_per_wh=0.5)
    assert (outcome.motor_wh, outcome.door_wh) == ([pytest.approx(motor_wh - 8)], [2])
    assert costs_s[0] == pytest.approx(22 + 0.5 * (motor_wh - 8 + 2))


def test_etd_follows_the_price_of_energy():
    lifts = [replace(PLAIN, drive=replace(PLAIN.drive, efficiency=0.5)), PLAIN]
    for cost_per_wh, car in [(0, 0), (0.1, 1)]:
        assert simulate(LEVELS_M, lifts, [(0, 0, 1)], etd, cost_per_wh=cost_per_wh)[0].car == car
        keys = {"choose": reference_buttons.etd, "cost_per_wh": cost_per_wh}
        assert press((0, 0, 1), lifts=lifts, **keys)[0].car == car
