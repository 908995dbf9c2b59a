"""The kernel's short cuts give what the plain way gives."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.batch import Batch
from simulator.building import MAX_FLOORS, Building, Cars
from simulator.episode import Episode
from simulator.kernel.records import WORDS
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.simulator import reference_model
from tests.simulator.reference_inputs import simulate
from tests.simulator.strategies import cases, with_buttons


def assert_quick_offers_are_whole_ones(batch):
    """The features come from whole plans, and leave those plans' offers behind."""
    whole = copy.copy(batch)
    whole.features()
    quick, expected = batch.offers(), whole.offers()
    for name in ("eligible", "added_stops", "pickup_s"):
        np.testing.assert_array_equal(quick[name], expected[name], err_msg=name)
    for name in ("marginal_cost", "added_free_s", "added_return_s"):
        np.testing.assert_allclose(quick[name], expected[name], rtol=1e-9, atol=1e-6, err_msg=name)


@settings(max_examples=150)
@given(cases())
def test_quick_plans_make_the_same_offers_as_whole_ones(case):
    batch = Batch(install(case.scenario), [case.arrivals])
    for car in case.choices:
        assert_quick_offers_are_whole_ones(batch)
        batch.step([car])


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


@given(cases(), st.sampled_from([None, True, False]))
def test_etd_has_the_same_episode_in_the_kernel_as_in_python(case, reassign):
    scenario = case.scenario if reassign is None else with_buttons(case.scenario, reassign)
    inside, outside = (Batch(install(scenario), [case.arrivals[:60]]) for _ in range(2))
    while inside.active[0]:
        inside.assign_cheapest(0, 7)
    while outside.active[0]:
        outside.assign(outside.offers()["marginal_cost"].argmin(axis=1))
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
