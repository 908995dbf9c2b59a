"""Hand-worked cases for the reference model alone, so that it is fit to judge the kernel."""

import math
import random
from dataclasses import replace

import pytest

from tests.simulator.reference_model import Lift, Person, etd, flight, round_robin, simulate

LEVELS_M = [4.0 * floor for floor in range(6)]

# Whole seconds make ties exact. A trip of n floors takes 1 + (4n + 2) s, and its stop can be taken
# until 1 + 4n s. A stop for one rider takes 2 + 1 + 3 + 2 = 8 s.
LIFT = Lift(
    capacity=8,
    speed_m_s=1.0,
    acceleration_m_s2=1.0,
    jerk_m_s3=1.0,
    start_delay_s=1.0,
    door_open_s=2.0,
    door_close_s=2.0,
    dwell_s=3.0,
    transfer_s=1.0,
    serves=tuple(range(6)),
    start=0,
    home=None,
)


def ride(*arrivals: tuple[float, int, int], lift: Lift = LIFT) -> list[Person]:
    return simulate(LEVELS_M, [lift], arrivals, round_robin)


def just_after(time_s: float) -> float:
    return math.nextafter(time_s, math.inf)


@pytest.mark.parametrize(
    ("d", "v", "a", "j", "flight_s", "brake_s"),
    [
        (58.28, 4, 1, 1, 19.57, 14.57),
        (3.89, 2.5, 0.8, 0.5, 6.290858, 1.572714),
        (4.2, 1.6, 1, 1, 5.225, 2.625),
        (6, 4, 1, 1, 6, 2),  # reaches a only
        (8, 1, 2, 1, 10, 8),  # v < a²/j
    ],
)
def test_flight_times(
    d: float, v: float, a: float, j: float, flight_s: float, brake_s: float
) -> None:
    lift = replace(LIFT, speed_m_s=v, acceleration_m_s2=a, jerk_m_s3=j)
    assert flight(lift, d) == pytest.approx((flight_s, brake_s), abs=1e-6)


def test_the_worked_example() -> None:
    lift = Lift(8, 1.6, 1.0, 1.2, 0.5, 1.8, 2.9, 1.0, 1.2, LIFT.serves, start=0, home=0)
    (person,) = ride((0, 0, 5), lift=lift)
    times_s = (person.pickup_s, person.board_s, person.dropoff_s, person.exit_s)
    assert times_s == pytest.approx((0, 3, 22.333, 25.333), abs=1e-3)


def test_a_rider_gets_in_until_the_doors_start_to_close() -> None:
    first, second = ride((0, 0, 1), (6, 0, 1))
    assert (second.pickup_s, second.board_s, first.dropoff_s) == (6, 7, 19)
    first, second = ride((0, 0, 1), (just_after(6), 0, 1))
    assert (first.dropoff_s, second.pickup_s) == (15, 30)


def test_a_tie_survives_floating_point() -> None:
    early_s, late_s = 0.3, 0.9
    assert early_s + (late_s - early_s) > late_s
    lift = replace(LIFT, door_open_s=0, transfer_s=0, dwell_s=late_s)
    for arrival_s, gets_in in [(late_s, True), (just_after(late_s), False)]:
        *_, last = ride((0, 0, 1), (early_s, 4, 5), (arrival_s, 0, 1), lift=lift)
        assert (last.pickup_s == arrival_s) == gets_in


def test_a_stop_can_be_taken_until_the_car_must_brake() -> None:
    assert ride((0, 0, 5), (17, 2, 3))[1].pickup_s == 19
    assert ride((0, 0, 5), (just_after(17), 2, 3))[1].pickup_s == 54


def test_the_farthest_call_moves_outward_unless_the_car_is_braking() -> None:
    assert [p.pickup_s for p in ride((0, 2, 0), (9, 4, 0))] == [38, 19]
    assert [p.pickup_s for p in ride((0, 2, 0), (10, 4, 0))] == [11, 57]


def test_a_full_car_passes_a_call() -> None:
    people = ride((0, 0, 3), (0, 1, 2), lift=replace(LIFT, capacity=1))
    assert (people[0].dropoff_s, people[1].pickup_s) == (23, 42)


def test_an_idle_car_knows_all_the_riders_of_an_instant() -> None:
    lift = replace(LIFT, start=2)
    assert [p.pickup_s for p in ride((5, 4, 5), (5, 2, 5), lift=lift)] == [24, 5]
    assert [p.pickup_s for p in ride((5, 4, 5), (5, 2, 0), lift=lift)] == [16, 54]


def test_closing_doors_finish_and_open_again() -> None:
    assert ride((0, 0, 1), (22, 1, 0))[1].pickup_s == 23


def test_a_parking_car_turns_at_the_first_floor_that_it_serves() -> None:
    lift = replace(LIFT, serves=(0, 2, 5), home=5)
    assert ride((0, 0, 2), lift=lift)[0].pickup_s == 0
    assert ride((0.5, 0, 2), lift=lift)[0].pickup_s == 22


def test_durations_may_be_zero() -> None:
    lift = replace(LIFT, start_delay_s=0, door_open_s=0, door_close_s=0, dwell_s=0, transfer_s=0)
    people = ride((0, 0, 1), (0, 0, 2), (6, 1, 2), lift=lift)
    assert [(p.board_s, p.exit_s) for p in people] == [(0, 6), (0, 12), (6, 12)]


def test_round_robin_skips_cars_that_do_not_serve_the_trip() -> None:
    lifts = [LIFT, replace(LIFT, serves=(0, 5)), LIFT]
    people = simulate(LEVELS_M, lifts, [(0, 0, 1)] * 3, round_robin)
    assert [p.car for p in people] == [0, 2, 0]


def test_etd_counts_the_delay_to_others() -> None:
    # Car 0 would deliver the second rider in 13 s, against car 1's 22 s, but delay the first by 12.
    lifts = [LIFT, replace(LIFT, start=1), LIFT]
    people = simulate(LEVELS_M, lifts[:2], [(0, 0, 5), (3, 0, 1)], etd)
    assert [p.car for p in people] == [0, 1]
    assert simulate(LEVELS_M, lifts, [(0, 0, 5)], etd)[0].car == 0


def test_planning_leaves_the_real_cars_alone() -> None:
    rng = random.Random(0)
    arrivals = []
    for arrival_s in sorted(rng.randrange(1500) for _ in range(200)):
        origin, destination = rng.sample(range(6), 2)
        arrivals.append((arrival_s, origin, destination))
    lifts = [replace(LIFT, capacity=2, home=home) for home in (0, 3, None)]
    people = simulate(LEVELS_M, lifts, arrivals, etd)
    assert all(p.arrival_s <= p.pickup_s < p.board_s < p.dropoff_s < p.exit_s for p in people)
    assert simulate(LEVELS_M, lifts, arrivals, lambda index, *_: people[index].car) == people
