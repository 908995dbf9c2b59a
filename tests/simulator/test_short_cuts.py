"""The kernel's short cuts give what the plain way gives."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.heuristics import ETD, HUFF, Collective, TunedETD, kernel_rule
from controllers.protocol import explore
from simulator.batch import Batch
from simulator.building import MAX_FLOORS, Building, Cars
from simulator.episode import Episode
from simulator.kernel.belief.least_offers import crowded_cars, least_offer, newcomers
from simulator.kernel.belief.plans import plan_in, room_for_plans
from simulator.kernel.compiling import lean_entry
from simulator.kernel.records import WORDS, world_of
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.simulator import reference_model
from tests.simulator.reference_inputs import simulate
from tests.simulator.strategies import cases, with_buttons

DECISIONS = 150


def with_whole_plans(batch):
    other = copy.copy(batch)
    other.worlds.status["is_plain"] = False
    return other


def assert_quick_offers_are_whole_ones(batch):
    expected, quick = with_whole_plans(batch).offers(), batch.offers()
    for name in ("eligible", "added_stops", "pickup_s"):
        np.testing.assert_array_equal(quick[name], expected[name], err_msg=name)
    for name in ("marginal_cost", "added_free_s", "added_return_s"):
        np.testing.assert_allclose(quick[name], expected[name], rtol=1e-9, atol=1e-6, err_msg=name)


def assert_quick_rows_are_whole_ones(batch):
    for rows in (Batch.features, Batch.relative_features):
        quick, expected = rows(copy.copy(batch)), rows(with_whole_plans(batch))
        np.testing.assert_allclose(quick, expected, rtol=1e-6, atol=1e-6)


@settings(max_examples=100)
@given(cases())
def test_quick_plans_make_the_same_offers_and_rows_as_whole_ones(case):
    batch = Batch(install(case.scenario), [case.arrivals])
    for number, car in enumerate(case.choices):
        if number % 3 == 0:
            assert_quick_rows_are_whole_ones(batch)
        assert_quick_offers_are_whole_ones(batch)
        batch.step([car])


def wandering(scenario, arrivals):
    """The first decisions under buttons, with half the calls moved to any car."""
    batch = Batch(install(with_buttons(scenario, True)), [arrivals])
    rng = np.random.default_rng(len(arrivals))
    for _ in range(DECISIONS):
        if batch.active[0]:
            yield batch
            batch.assign(explore(rng, batch.usual_choices(), batch.eligible, 0.5))


@given(cases())
def test_so_they_do_under_buttons(case):
    for number, batch in enumerate(wandering(case.scenario, case.arrivals)):
        if number % 3 == 0:
            assert_quick_rows_are_whole_ones(batch)
        assert_quick_offers_are_whole_ones(batch)


def roomy(scenario):
    """With the cars and the objective that least offers need."""
    cars = [replace(each, capacity=2 * each.capacity, rated_load_kg=None) for each in scenario.cars]
    return replace(scenario, cars=cars, objective=replace(scenario.objective, energy=0))


@lean_entry
def fill_least_offers(worlds, room, least):
    world, plan = world_of(worlds, 0), plan_in(room)
    for index, car in enumerate(world.cars):
        may = world.offers[index].eligible and index != world.status.holder
        if may and not crowded_cars(world) >> index & 1:
            riders, transit_s = newcomers(world, plan, car)
            least[index] = least_offer(world, car, riders, transit_s)


def test_no_offer_is_below_its_least():
    close = []

    @settings(max_examples=150)
    @given(cases(), st.sampled_from([0, 0.5, 1, 1, 2]))
    def check(case, wait):
        scenario = replace(case.scenario, objective=replace(case.scenario.objective, wait=wait))
        for batch in wandering(roomy(scenario), case.arrivals):
            least = np.full(batch.installation.num_cars, -np.inf)
            fill_least_offers(batch.worlds, room_for_plans(batch.worlds), least)
            costs = batch.offers()["marginal_cost"][0]
            assert (least <= costs + 1e-6).all()
            close.extend(least > costs / 2)

    check()
    assert sum(close) > 500


def assert_same_episode(one, other):
    ours, theirs = Episode.of(one, 0), Episode.of(other, 0)
    for name in ("car", "pickup_s", "board_s", "dropoff_s", "exit_s"):
        np.testing.assert_array_equal(ours.riders[name], theirs.riders[name], err_msg=name)
    assert sorted(ours.legs.tolist()) == sorted(theirs.legs.tolist())
    assert sorted(ours.openings.tolist()) == sorted(theirs.openings.tolist())
    assert repr(measure(ours)) == repr(measure(theirs))


@settings(max_examples=150)
@given(cases())
def test_an_episode_is_the_same_with_no_short_cut(case):
    """Cars that run on by themselves, plans that are kept, quick plans, and rewards from offers."""
    quick, plain = (
        Batch(install(case.scenario), [case.arrivals], short_cuts=each) for each in (True, False)
    )
    assert quick.worlds.status["plans_hold"][0] and not plain.worlds.status["plans_hold"][0]
    for car in case.choices:
        ours, theirs = quick.offers(), plain.offers()
        for name in set(ours.dtype.names) - {"owed"}:
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=1e-5, err_msg=name)
        np.testing.assert_array_equal(quick.positions_m(), plain.positions_m())
        assert quick.step([car])[0] == pytest.approx(plain.step([car])[0], rel=1e-9, abs=1e-5)
    assert quick.totals()[0] == pytest.approx(plain.totals()[0])
    assert_same_episode(quick, plain)


TUNED = TunedETD(0.4, 5, 7, 2, 0.3, -2, 0.2)
RULES = [(each, reassign) for each in (ETD(), TUNED) for reassign in (None, True, False)]


@settings(max_examples=150)
@given(cases(), st.sampled_from([*RULES, (Collective(), True), (HUFF(), True)]), st.booleans())
def test_a_rule_has_the_same_episode_in_the_kernel_as_from_python(case, rule, has_room):
    (controller, reassign), scenario = rule, roomy(case.scenario) if has_room else case.scenario
    installation = install(scenario if reassign is None else with_buttons(scenario, reassign))
    inside, outside = (Batch(installation, [case.arrivals[:40]]) for _ in range(2))
    while inside.active[0]:
        inside.follow(kernel_rule(controller, installation), 0, 7)
    while outside.active[0]:
        outside.assign(controller.pick_batch(outside))
    assert_same_episode(inside, outside)


def test_the_marks_have_a_bit_for_every_floor():
    assert 64 * WORDS >= MAX_FLOORS


@pytest.mark.parametrize("floors", [64, 65, 129, MAX_FLOORS])
def test_cars_find_their_stops_across_the_words_of_their_marks(floors):
    traffic = replace(Period(3600, 25), incoming=0.2, outgoing=0.2, interfloor=0.6)
    scenario = Scenario(Building(floors=floors), (Cars(count=2, capacity=4),), (traffic,))
    arrivals = scenario.source.window(np.random.default_rng(floors), 40)
    edges = [floor for floor in (0, 62, 63, 64, 127, 128, floors - 1) if floor < floors]
    for rider, floor in zip(arrivals[::2], edges * 5, strict=False):
        if floor != rider["destination"]:
            rider["origin"] = floor
    batch = Batch(install(scenario), [arrivals])
    while batch.active[0]:
        assert_quick_offers_are_whole_ones(batch)
        batch.assign(batch.offers()["marginal_cost"].argmin(axis=1))
    riders, people = Episode.of(batch, 0).riders, simulate(scenario, arrivals, reference_model.etd)
    assert riders["car"].tolist() == [person.car for person in people]
    np.testing.assert_allclose(riders["exit_s"], [person.exit_s for person in people], atol=1e-6)
