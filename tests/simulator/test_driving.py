"""Cars that drive themselves: worked cases, properties, and agreement with the SimPy model."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.batch import Batch, ChoiceError
from simulator.building import Building
from simulator.episode import Episode
from simulator.evolver import Evolver, EvolverConfig
from simulator.kernel.decision import Control
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from simulator.state import Move
from simulator.statistics import measure
from simulator.stepping.view import View
from simulator.tables.installation import install
from tests.simulator.reference_inputs import simulate_driving
from tests.simulator.strategies import cases, with_buttons
from tests.simulator.test_properties import assert_same_times
from tests.support.helpers import ROUND, finish, run, scripted
from utils.errors import InputError

LUNCH = load_scenario("lunch", calls="buttons")
# How much each move is liked. The last serves so seldom that it abandons some episodes.
LIKINGS = [(1, 1, 1, 1, 1), (1, 1, 30, 30, 0.3), (1, 1, 5, 5, 10), (1, 1, 1e-4, 1e-4, 300)]


class Chance:
    """Random moves, which are the same for the same questions, and a list of those questions."""

    def __init__(self, likings, seed):
        self.likings, self.rng = likings, random.Random(seed)
        self.questions, self.times_s = [], []

    def __call__(self, question):
        time_s, car, floor, moves = question
        self.questions.append((car, floor, tuple(moves)))
        self.times_s.append(time_s)
        return self.rng.choices(range(5), np.multiply(self.likings, moves))[0]

    def drive_batch(self, batch):
        return [self((batch.time_s[0], batch.car[0], batch.next_floor[0], batch.moves[0].tolist()))]


class Idle:
    def drive(self, state, car):
        return Move.STAY if state.moves[Move.STAY] else state.moves.argmax()


def driven(riders, controller=None, count=1, **changes):
    """An Evolver of ten floors and ROUND cars."""
    cars = (replace(ROUND, count=count, **changes),)
    scenario = scripted(Scenario(Building(floors=10, calls="buttons"), cars), riders)
    return Evolver(EvolverConfig(scenario=scenario, controller=controller, control="drive"))


def question(evolver):
    state = evolver.state()
    moves = {move.name for move in Move if state.moves[move]}
    return state.time_s, state.car, state.next_floor, moves


def played(scenario, driver):
    """The rewards, and the batch of one that has earned them."""
    batch = Batch(install(scenario), [scenario.trace.arrivals], control=Control.DRIVE)
    rewards = []
    while batch.active[0]:
        rewards.append(batch.step(driver.drive_batch(View(batch)))[0])
    return rewards, batch


def test_a_car_decides_at_the_last_moment_to_brake_and_is_not_asked_where_it_has_one_move():
    evolver = driven([(0, 3, 7), (0, 5, 9)])
    assert question(evolver) == (0, 0, 0, {"UP", "STAY"})
    for _ in range(3):
        evolver.step(Move.UP)
    assert question(evolver) == (6, 0, 3, {"UP", "SERVE_UP", "STAY"})
    evolver.step(Move.SERVE_UP)  # it arrives at 9, and its doors have closed at 16
    assert question(evolver) == (20, 0, 5, {"UP", "SERVE_UP"})
    evolver.step(Move.UP)
    assert question(evolver) == (24, 0, 7, {"SERVE_UP", "SERVE_DOWN"})
    first, _ = finish(evolver).riders
    assert (first["pickup_s"], first["dropoff_s"]) == (9, 27)


def test_a_car_that_stays_is_asked_at_a_new_call_and_every_three_seconds_while_one_is_lit():
    evolver, times_s = driven([(100, 3, 7), (107, 5, 9)]), []
    for _ in range(6):
        times_s.append(evolver.step(Move.STAY)[1].time_s)
    assert times_s == [0, 100, 103, 106, 107, 110]


def test_the_doors_stay_closed_if_another_car_has_answered_the_call():
    evolver = driven([(0, 2, 5)], count=2)
    while question(evolver)[1:3] != (1, 2):
        evolver.step()
    assert [car.stops for car in evolver.state().cars] == [(2,), ()]
    episode = finish(evolver)
    assert episode.legs[["car", "destination"]].tolist()[:2] == [(0, 2), (1, 2)]
    assert episode.openings["car"].tolist() == [0, 0]


def test_a_driver_that_serves_no_one_abandons_its_episode_and_pays_for_everyone():
    evolver = driven([(10, 3, 7), (1010, 5, 9), (9000, 1, 0)], Idle())
    rewards, figures = [step[3] for step in run(evolver)], evolver.stats()
    riders = evolver.record().riders
    assert (riders["pickup_s"] - riders["arrival_s"]).tolist() == [3600, 2600, 3600]
    assert (figures.riders, figures.delivered, figures.saturated) == (3, 0, True)
    assert sum(rewards) == pytest.approx(-9800) == -3 * figures.mean_cost
    assert figures.riders_per_5min == 0 and np.isfinite(figures.energy_kwh)


@pytest.mark.parametrize(
    ("move", "words"),
    [
        (Move.DOWN, "DOWN for car 0 at floor 0, whose moves are UP, STAY"),
        (5, "move 5, but the moves are numbered 0 to 4"),
        (-1, "move -1"),
        ("UP", "'UP', which is not a move"),
        (True, "not a move"),
    ],
)
def test_a_move_outside_the_mask_is_refused_and_changes_nothing(move, words):
    evolver = driven([(0, 3, 7)])
    with pytest.raises(ChoiceError, match=words):
        evolver.step(move)
    assert question(evolver) == (0, 0, 0, {"UP", "STAY"})


def test_what_cannot_be_driven_is_refused_at_once():
    with pytest.raises(InputError, match="needs up and down buttons"):
        Evolver(EvolverConfig(controller=Idle()))
    with pytest.raises(InputError, match="price on waiting"):
        Evolver(EvolverConfig(None, None, Idle(), replace(LUNCH, objective=Objective(wait=0))))
    with pytest.raises(InputError, match="no plans"):
        _ = driven([(0, 3, 7)]).state().marginal_cost
    evolver = Evolver(EvolverConfig(scenario=LUNCH))
    with pytest.raises(InputError, match="only a controller that drives"):
        _ = evolver.state().moves
    evolver.cfg.controller = Idle()
    with pytest.raises(InputError, match="before you make the Evolver"):
        evolver.step()


def test_figures_copies_and_imagined_futures_can_be_had_halfway():
    evolver = Evolver(EvolverConfig(scenario=LUNCH, horizon=400, seed=0, control="drive"))
    while evolver.time() < 200:
        evolver.step()
    so_far, state = evolver.stats(), evolver.state()
    assert so_far.delivered == so_far.riders > 50 and not so_far.saturated
    imagined = state.imagine(LUNCH, 1)
    assert question(imagined) == question(evolver)
    assert imagined.step()[3] <= 0 < imagined.stats().delivered
    same, other = evolver.copy(), evolver.copy(seed=1)
    for each in (evolver, same, other):
        run(each)
    assert evolver.stats() == same.stats() != other.stats()


@pytest.mark.slow
@settings(max_examples=150)
@given(cases(), st.sampled_from(LIKINGS), st.integers(0, 2**32))
def test_the_simpy_model_asks_the_same_questions_and_gives_the_same_times(case, likings, seed):
    scenario = with_buttons(scripted(case.scenario, case.arrivals[:50]), reassign=True)
    kernel, model = Chance(likings, seed), Chance(likings, seed)
    _, batch = played(scenario, kernel)
    people = simulate_driving(scenario, scenario.trace.arrivals, model)
    assert kernel.questions == model.questions
    np.testing.assert_allclose(kernel.times_s, model.times_s, rtol=0, atol=1e-6)
    assert_same_times(Episode.of(batch, 0), people)


@settings(max_examples=60)
@given(cases(), st.sampled_from(LIKINGS), st.integers(0, 2**32))
def test_random_moves_keep_riders_safe_and_earn_the_real_cost(case, likings, seed):
    scenario, driver = with_buttons(case.scenario, reassign=True), Chance(likings, seed)
    scenario = scripted(scenario, case.arrivals[:40])
    rewards, batch = played(scenario, driver)
    episode = Episode.of(batch, 0)
    legs, riders, cars = episode.legs, episode.riders, episode.installation.cars
    assert sum(rewards) == pytest.approx(-measure(episode).mean_cost * len(riders))
    assert (legs["load"] <= cars["capacity"][legs["car"]]).all()
    for rider in riders[riders["car"] >= 0]:
        is_aboard = (rider["board_s"] <= legs["depart_s"]) & (legs["depart_s"] < rider["dropoff_s"])
        own = legs[is_aboard & (legs["car"] == rider["car"])]
        floors = np.append(own["origin"][0], own["destination"])
        assert (floors[0], floors[-1]) == (rider["origin"], rider["destination"])
        assert (np.diff(floors) * (rider["destination"] - rider["origin"]) > 0).all()
    # Within one instant a car can decide again only after a rider has moved, or a call has come.
    assert (np.diff(driver.times_s) >= 0).all()
    _, at_once = np.unique(driver.times_s, return_counts=True)
    assert at_once.max() <= len(cars) * (2 + 2 * len(riders))


@settings(max_examples=40)
@given(cases(), st.integers(0, 2**32))
def test_riders_who_are_hidden_behind_a_button_change_nothing_that_a_driver_sees(case, seed):
    """One list has a further rider just behind each, and other destinations where those share the
    button. Nothing may differ until someone has entered a car."""
    scenario = with_buttons(case.scenario, reassign=True)
    installation, crowded = install(scenario), case.arrivals.repeat(2)
    for rider in crowded:
        buttons = installation.trips["button"][0, rider["origin"]]
        rider["destination"] = np.flatnonzero(buttons == buttons[rider["destination"]])[-1]
    batch = Batch(installation, [case.arrivals, crowded], control=Control.DRIVE)
    driver = Chance((1, 1, 0.02, 0.02, 1), seed)
    while batch.active.all() and not batch.worlds.status["seen"].any():
        view = View(batch)
        assert (batch.truth()[0] != batch.truth()[1]).any() == (batch.waiting[0] > 0)
        for seen in (view.observation(), view.calls(), view.snapshot().waiting, view.positions_m()):
            np.testing.assert_array_equal(seen[0], seen[1])
        batch.assign(driver.drive_batch(view) * 2)


def test_a_late_training_episode_spends_no_decision_before_its_first_rider():
    arrivals = scripted(LUNCH, [(5000, 3, 7)]).trace.arrivals
    for sampling, first_s in ((True, 5000), (False, 0)):
        assert Batch(install(LUNCH), [arrivals], sampling, control=Control.DRIVE).time_s == first_s


def test_parking_does_not_apply_to_a_driver():
    def figures(parking):
        day = replace(LUNCH, traffic=(replace(LUNCH.traffic[0], duration_s=100),) * 3, demand=0.2)
        scenario = replace(day, building=replace(day.building, parking=parking))
        return len(run(Evolver(EvolverConfig(scenario=scenario, seed=0, control="drive"))))

    assert figures("stay") == figures("lobby") == figures("spread")
