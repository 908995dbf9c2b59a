"""Real people: worked cases for the SimPy models, and the kernel's agreement with them."""

import math
import random
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.batch import Batch
from simulator.episode import Episode
from simulator.evolver import state_of
from simulator.kernel.decision import Control
from simulator.kernel.riders import Outcome
from simulator.people import Behaviour, Riders
from simulator.statistics import measure
from simulator.stepping.view import View
from simulator.tables.installation import install
from tests.simulator import reference_people_halls as halls
from tests.simulator import reference_people_panels as panels
from tests.simulator.reference_driving import Move
from tests.simulator.reference_inputs import simulate_driving_people, simulate_people
from tests.simulator.reference_people import Ending, Kind, Rider, Role
from tests.simulator.strategies import TEMPERS, Whims, cases, with_buttons
from tests.simulator.test_driving import LIKINGS, Chance
from tests.simulator.test_properties import TIMES, assert_same_energy
from tests.simulator.test_reference_model import LEVELS_M, LIFT
from tests.simulator.test_reference_real_lifts import first_eligible
from tests.support.helpers import scripted
from utils.errors import InputError

# LIFT opens in 2 s, takes 1 s for a rider, dwells for 3 s, closes in 2 s, and flies n floors in
# 4n + 3 s.
PAIR = replace(LIFT, capacity=2)
REOPENING = replace(LIFT, reopenings=1)
BED = Kind(places=2)


def call(*rows, lifts=(LIFT,), **keys):
    return panels.simulate(LEVELS_M, lifts, rows, lambda _, __, cars: cars[0], **keys)


def press(*rows, lifts=(LIFT,)):
    return halls.simulate(LEVELS_M, lifts, rows, first_eligible)


def times(riders, name):
    return [getattr(rider, name) for rider in riders]


both_calls = pytest.mark.parametrize("play", [call, press])


@both_calls
def test_a_rider_takes_their_own_time_and_a_hold_is_no_part_of_it(play):
    slow = Rider(0, 0, 1, kind=Kind(transfer_s=4), factor_in=0.5, factor_out=2, hold_s=10)
    riders = play(slow, Rider(0, 0, 1))
    assert (times(riders, "board_s"), times(riders, "exit_s")) == ([4, 15], [37, 38])


@both_calls
@pytest.mark.parametrize("kind", [BED, Kind(mass_kg=950)])
def test_the_first_who_fits_takes_the_turn(play, kind):
    riders = play(Rider(0, 0, 1), Rider(0, 0, 1, kind=kind), Rider(0, 0, 1), lifts=[PAIR])
    assert times(riders, "board_s") == [3, 35, 4]
    assert riders.legs[0] == [(0, 1, 2, 150), (1, 0, 0, 0), (0, 1, kind.places, kind.mass_kg)]


@both_calls
def test_a_car_that_is_not_full_opens_for_someone_who_will_not_fit(play):
    riders = play(Rider(0, 0, 2), Rider(0, 1, 2, kind=BED), lifts=[PAIR])
    assert riders.openings_s[0][:3] == [0, 15, 29]


@both_calls
def test_a_rider_gets_only_a_car_that_is_open_to_them(play):
    lifts = [replace(LIFT, capacity=1), LIFT, replace(LIFT, bank="goods")]
    kinds = [Kind(), BED, Kind(banks=("goods",))]
    rows = [Rider(100 * i, 0, 1, kind=kind) for i, kind in enumerate(kinds)]
    assert times(play(*rows, lifts=lifts), "car") == [0, 1, 2]


def test_tailgaters_enter_after_their_leader_or_call_when_the_doors_start_to_close():
    rows = [Rider(0, 0, 1, role=Role.TAILGATES if i else Role.CALLS) for i in range(3)]
    riders = call(*rows, lifts=[PAIR], walk_s=30)
    # The last calls at 35 s, and so reaches the car at 65 s.
    assert (times(riders, "pickup_s"), times(riders, "board_s")) == ([30, 30, 65], [31, 32, 66])


def test_the_tailgater_of_a_leader_who_gives_up_calls_then():
    rows = Rider(0, 1, 2, patience_s=5), Rider(0, 1, 2, role=Role.TAILGATES)
    riders = call(*rows, walk_s=10)
    assert times(riders, "ending") == [Ending.GAVE_UP, Ending.DELIVERED]
    assert times(riders, "pickup_s") == [5, 15]


def test_a_false_call_opens_the_doors_at_both_floors_or_under_buttons_at_one():
    assert call(Rider(0, 1, 2, role=Role.FALSE_CALL)).openings_s == [[7, 21]]
    assert press(Rider(0, 1, 2, role=Role.FALSE_CALL)).openings_s == [[7]]


@both_calls
def test_no_one_gives_up_while_a_car_stands_open_for_them(play):
    rows = [Rider(0, 1, 2, patience_s=7) for _ in range(3)]
    riders = play(*rows, lifts=[PAIR])
    assert (times(riders, "pickup_s"), times(riders, "board_s")) == ([7, 7, 14], [10, 11, math.inf])


@both_calls
def test_doors_reopen_in_the_share_that_they_have_closed_and_only_so_often(play):
    riders = play(Rider(0, 0, 1), Rider(6.5, 0, 1), Rider(12, 0, 1), lifts=[REOPENING])
    assert (times(riders, "pickup_s"), times(riders, "board_s")) == ([0, 6.5, 36], [3, 8, 39])


def test_doors_reopen_when_a_walker_reaches_them():
    riders = call(Rider(0, 0, 1), Rider(5, 0, 1), lifts=[REOPENING], walk_s=2)
    assert (riders[1].pickup_s, riders[1].board_s) == (7, 9)


def test_a_driven_car_cannot_fetch_someone_whom_it_has_just_shut_out():
    def eager(question):
        liked = (Move.SERVE_UP, Move.DOWN, Move.STAY, Move.SERVE_DOWN)
        return next(move for move in liked if question.moves[move])

    rows = Rider(0, 0, 1), Rider(0, 0, 1, kind=BED)
    assert times(halls.simulate_driving(LEVELS_M, [PAIR], rows, eager), "pickup_s") == [0, 30]


def test_a_false_call_counts_towards_abandoning_an_episode():
    rows = Rider(0, 1, 2, role=Role.FALSE_CALL), Rider(600, 3, 2), Rider(700, 3, 2, patience_s=2900)
    riders = halls.simulate_driving(LEVELS_M, [LIFT], rows, lambda _: Move.STAY)
    assert times(riders, "pickup_s") == [3600, 3600]
    assert times(riders, "ending") == [Ending.ABANDONED, Ending.GAVE_UP]


def with_kinds(scenario, rng, seconds):
    """The first kind can use the first car, which serves every trip and is never out."""
    has_banks = rng.random() < 0.4

    def kind(name, places, mass_kg, banks):
        transfer_s = seconds() if rng.random() < 0.5 else None
        share, banks = int(rng.integers(1, 6)), banks if has_banks else None
        return Riders(name, share, places, mass_kg, transfer_s, banks)

    banks = ["main", *rng.choice(["main", "goods"], len(scenario.cars) - 1).tolist()]
    cars = [
        replace(each, bank=bank if has_banks else None)
        for each, bank in zip(scenario.cars, banks, strict=True)
    ]
    scenario = replace(scenario, cars=cars, riders=[kind("staff", 1, 75, ("main",))])
    for name in ("visitor", "trolley", "bed"):
        places, mass_kg = int(rng.integers(1, 5)), int(rng.choice([30, 75, 120, 200, 300]))
        other = kind(name, places, mass_kg, (str(rng.choice(banks)),))
        with suppress(InputError):  # it has no car, or none during an outage
            scenario = replace(scenario, riders=[*scenario.riders, other])
    return scenario


def real_world(case, rows, seed):
    """A scenario with groups, kinds, behaviour and reopenings, and the people of an episode."""
    rng = np.random.default_rng(seed)
    arrivals = case.arrivals[:rows]
    exact = (arrivals["arrival_s"] % 1 == 0).all()

    def often(value):
        return value if rng.random() < 0.7 else 0

    def seconds():
        return float(rng.integers(0, 5) if exact else rng.uniform(0, 4))

    arrivals = arrivals.repeat(rng.geometric(rng.choice([1, 0.6, 0.3]), len(arrivals)))[:rows]
    if rng.random() < 0.35:  # a trickle of riders with two trips, who often find the doors closing
        arrivals = rng.choice(arrivals[[0, -1]], rows)
        gaps_s = rng.integers(2, 16, rows) if exact else rng.uniform(2, 16, rows)
        arrivals["arrival_s"] = gaps_s.cumsum()
    patience_s = float(rng.choice([4, 20, 100]))
    behaviour = Behaviour(
        transfer_spread=often(rng.uniform(0.1, 1)),
        door_holds=often(0.3),
        door_hold_s=4,
        tailgating=often(rng.uniform(0.3, 1)),
        false_calls=often(0.3),
        stairs=often(0.3),
        **({"patience_s": patience_s} if rng.random() < 0.6 else {}),
    )
    scenario = replace(
        scripted(case.scenario, arrivals),
        cars=[replace(each, reopenings=int(rng.integers(4))) for each in case.scenario.cars],
        behaviour=behaviour,
        objective=replace(case.scenario.objective, give_up=often(100)),
    )
    if rng.random() < 0.7:
        scenario = with_kinds(scenario, rng, seconds)
    people = scenario.source.episode(rng).copy()
    if exact:  # whole seconds make events coincide
        for name in ("arrival_s", "slower_in", "slower_out", "hold_s", "patience_s"):
            people[name] = people[name].round()
    return scenario, people


SEEDS = st.integers(0, 2**32)


def worlds(rows):
    return st.builds(real_world, cases(), st.just(rows), SEEDS)


class Lots:
    """Random cars, which are the same for the same calls, and a list of those calls."""

    def __init__(self, seed):
        self.rng, self.calls, self.times_s = random.Random(seed), [], []

    def __call__(self, time_s, rider, cars):
        self.calls.append((rider.origin, rider.destination, cars))
        self.times_s.append(time_s)
        return self.rng.choice(cars)


def played(scenario, people, choose, **keys):
    """The episode, and the sum of its rewards if anything was chosen."""
    batch, rewards = Batch(install(scenario), [people], **keys), []
    while batch.active[0]:
        rewards.append(batch.step([choose(batch)])[0])
    return Episode.of(batch, 0), sum(rewards) if rewards else None


def assert_close(actual, expected, name):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6, err_msg=name)


def assert_same_episode(scenario, episode, reward, model):
    riders = episode.riders
    assert riders["outcome"].tolist() == times(model, "ending")
    for name in ["arrival_s", *TIMES]:
        assert_close(riders[name], times(model, name), name)
    stayed = riders["outcome"] != Ending.GAVE_UP
    assert riders["car"][stayed].tolist() == np.array(times(model, "car"))[stayed].tolist()
    assert_close(episode.walkers["arrival_s"], times(model.walkers, "arrival_s"), "walkers")
    for car, (legs, openings_s) in enumerate(zip(model.legs, model.openings_s, strict=True)):
        own = episode.legs[episode.legs["car"] == car]
        assert own[["origin", "destination", "load", "load_kg"]].tolist() == legs
        opened_s = episode.openings["opened_s"][episode.openings["car"] == car]
        assert_close(opened_s, openings_s, "opened_s")
    assert_same_energy(episode, model)
    if reward is not None:
        assert -reward == pytest.approx(model.cost(**asdict(scenario.objective)), abs=1e-6)


@pytest.mark.slow
@settings(max_examples=200)
@given(worlds(rows=80), SEEDS)
def test_the_kernel_has_the_same_calls_and_times_at_panels(world, seed):
    kernel, model = Lots(seed), Lots(seed)

    def choose(batch):
        cars = tuple(np.flatnonzero(batch.mask[0]).tolist())
        return kernel(batch.time_s[0], state_of(batch, 0).rider, cars)

    episode, reward = played(*world, choose)
    outcome = simulate_people(*world, model)
    assert kernel.calls == model.calls
    assert_close(kernel.times_s, model.times_s, "calls")
    assert_same_episode(world[0], episode, reward, outcome)


def assert_same_under_buttons(scenario, people, temper, seed):
    kernel, model = Whims(temper, seed), Whims(temper, seed)

    def choose(batch):
        state = state_of(batch, 0)
        car = kernel.pick(state, state.rider)
        return -1 if car is None else car

    episode, reward = played(scenario, people, choose)
    outcome = simulate_people(scenario, people, model)
    assert kernel.offers == model.offers
    assert_close(kernel.times_s, model.times_s, "offers")
    assert_same_episode(scenario, episode, reward, outcome)


@pytest.mark.slow
@settings(max_examples=150)
@given(worlds(rows=60), st.booleans(), st.sampled_from(list(TEMPERS)), SEEDS)
def test_the_kernel_has_the_same_offers_and_times_under_buttons(world, reassign, temper, seed):
    assert_same_under_buttons(with_buttons(world[0], reassign), world[1], temper, seed)


@pytest.mark.slow
@settings(max_examples=100)
@given(worlds(rows=40), st.sampled_from(LIKINGS), SEEDS)
def test_the_kernel_has_the_same_questions_and_times_for_a_driver(world, likings, seed):
    scenario, people = with_buttons(world[0], reassign=True), world[1]
    kernel, model = Chance(likings, seed), Chance(likings, seed)
    episode, reward = played(
        scenario, people, lambda batch: kernel.drive_batch(View(batch))[0], control=Control.DRIVE
    )
    outcome = simulate_driving_people(scenario, people, model)
    assert kernel.questions == model.questions
    assert_close(kernel.times_s, model.times_s, "questions")
    assert_same_episode(scenario, episode, reward, outcome)


@pytest.mark.slow
@settings(max_examples=60)
@given(worlds(rows=30), st.sampled_from([None, True, False]))
def test_every_plan_ends_and_every_snapshot_can_be_played_on(world, reassign):
    scenario = world[0] if reassign is None else with_buttons(world[0], reassign)

    def choose(batch):
        assert np.isfinite(batch.features()).all()
        assert (Episode.of(batch.snapshot(), 0).riders["outcome"] == Outcome.DELIVERED).all()
        return batch.usual_choices()[0]

    episode, reward = played(scenario, world[1], choose)
    cost = np.nan_to_num(measure(episode).mean_cost) * len(episode.riders)
    assert -(reward or 0) == pytest.approx(cost, abs=1e-6)
