"""What holds under buttons in any building, whatever the controller does."""

import copy
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers import heuristics
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.evolver import Evolver, EvolverConfig
from simulator.kernel.rules.calls import MOST_MOVES
from simulator.scenario_files import load_scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from tests.simulator.strategies import TEMPERS, Whims, cases, with_buttons
from tests.support.helpers import finish, run, scripted

EPSILON = 1e-6
RULES = [name for name, rule in vars(heuristics).items() if hasattr(rule, "pick_batch")]
RULES.remove("BatchController")


@st.composite
def evolvers(draw, tempers=tuple(TEMPERS)):
    scenario = with_buttons(draw(cases()).scenario, reassign=draw(st.booleans()))
    whims = Whims(draw(st.sampled_from(tempers)), draw(st.integers(0, 2**32)))
    return Evolver(EvolverConfig(scenario=scenario, controller=whims))


@settings(max_examples=40)
@given(evolvers())
def test_everyone_is_delivered_once_and_the_rewards_add_up_to_the_cost(evolver):
    rewards = [reward for *_, reward in run(evolver)]
    episode, arrivals = evolver.record(), evolver.scenario.trace.arrivals
    riders = episode.riders
    assert riders[["arrival_s", "origin", "destination"]].tolist() == arrivals.tolist()
    times_s = [riders[f"{name}_s"] for name in ("arrival", "pickup", "board", "dropoff", "exit")]
    assert (np.diff(times_s, axis=0) >= 0).all()
    for rider in riders:
        outages = evolver.scenario.cars[rider["car"]].out_of_service
        assert not any(from_s <= rider["pickup_s"] < to_s for from_s, to_s in outages)
        legs = episode.legs[episode.legs["car"] == rider["car"]]
        ridden = legs[
            (legs["depart_s"] >= rider["board_s"]) & (legs["depart_s"] < rider["dropoff_s"])
        ]
        assert (ridden["origin"][0], ridden["destination"][-1]) == (
            rider["origin"],
            rider["destination"],
        )
    assert -sum(rewards) == pytest.approx(measure(episode).mean_cost * len(riders))


@settings(max_examples=40)
@given(evolvers())
def test_no_one_stays_in_the_hall_while_a_car_with_room_that_suits_them_stands_open(evolver):
    episode = finish(evolver)
    riders, cars = episode.riders, episode.installation.cars
    ways = np.sign(riders["destination"] - riders["origin"])
    steps_in_s = riders["board_s"] - cars["transfer_s"][riders["car"]]
    for index, car in enumerate(cars):
        own, serves = riders["car"] == index, evolver.scenario.serves[index]
        ends_s = np.concatenate([riders["board_s"][own], riders["exit_s"][own]])
        floors = np.concatenate([riders["origin"][own], riders["destination"][own]])
        for end_s, floor in zip(ends_s + EPSILON, floors, strict=True):
            is_busy = ((ends_s - car["transfer_s"] < end_s) & (end_s < ends_s)).any()
            aboard = own & (riders["board_s"] < end_s) & (end_s < riders["exit_s"])
            outages = evolver.scenario.cars[index].out_of_service
            is_out = any(from_s <= end_s and end_s - 2 * EPSILON < to_s for from_s, to_s in outages)
            if not (is_busy or is_out) and 0 < aboard.sum() < car["capacity"]:
                suits = (ways == ways[aboard][0]) & serves[riders["destination"]]
                waits = (riders["arrival_s"] < end_s - 2 * EPSILON) & (end_s < steps_in_s)
                assert not (suits & waits & (riders["origin"] == floor)).any()


@settings(max_examples=40)
@given(evolvers(tempers=["restless"]))
def test_time_advances_under_a_controller_that_moves_every_call_at_every_chance(evolver):
    offers = Counter()  # of each call, at each instant
    events = len(evolver.scenario.trace.arrivals) + 2 * evolver.scenario.num_cars
    while not evolver.done:
        call, state, _, _ = evolver.step()
        offers[key := (state.time_s, call.origin, call.direction, call.cars)] += 1
        assert offers[key] <= MOST_MOVES + events
        assert state.time_s < 1e6
    times_s = [time_s for time_s, *_ in offers]
    assert times_s == sorted(times_s)


def all_that_is_shown(state):
    view = state.as_batch(state.rider)
    arrays = [view.features(), view.relative_features(), view.offers(), view.calls(), view.cars()]
    arrays += [view.assigned]
    cars = [(car, car.riders, car.stops) for car in state.cars]
    worlds = copy.copy(view).worlds
    arrays += [worlds.status, worlds.cars, worlds.rides[0, : worlds.status["rides"][0]]]
    fields = [a[name] if name else a for a in arrays for name in a.dtype.names or [None]]
    return repr([state.time_s, state.rider, state.calls, cars]), [f.tobytes() for f in fields]


@pytest.mark.slow
@settings(max_examples=40)
@given(cases(), st.booleans(), st.data())
def test_what_is_hidden_changes_nothing_until_those_riders_enter(case, reassign, data):
    scenario, arrivals = with_buttons(case.scenario, reassign), case.arrivals[:30].tolist()
    hidden = data.draw(st.integers(0, len(arrivals) - 1))
    arrival_s, origin, destination = arrivals[hidden]
    buttons = install(scenario).trips["button"][0, origin]
    floors = st.sampled_from(np.flatnonzero(buttons == buttons[destination]).tolist())
    crowd = [(arrival_s, origin, floor) for floor in data.draw(st.lists(floors, min_size=1))]
    lists = arrivals, arrivals[:hidden] + crowd + arrivals[hidden + 1 :]

    pair = [Evolver(EvolverConfig(scenario=scripted(scenario, each))) for each in lists]
    one, other = (run(evolver) for evolver in pair)
    first = pair[0].record().riders[hidden]
    enters_s = first["board_s"] - install(scenario).cars["transfer_s"][first["car"]] - EPSILON
    shown = [
        [all_that_is_shown(state) for _, state, _, _ in steps if state.time_s < enters_s]
        for steps in (one, other)
    ]
    assert shown[0] == shown[1]


@pytest.mark.slow
@pytest.mark.parametrize("from_the_list", [False, True])
def test_a_copy_with_a_seed_does_not_know_who_waits(from_the_list):
    lunch = load_scenario("lunch", calls="buttons")
    records = []
    for crowd in ([(0, 9, 0)], [(0, 9, 3)] * 5):
        riders = [*crowd, (1, 4, 0)]
        evolver = Evolver(EvolverConfig(scenario=scripted(lunch, riders)))
        while evolver.time() < 1:
            evolver.step()
        future = evolver.state().imagine(evolver.scenario if from_the_list else lunch, seed=3)
        records.append(finish(future).riders.tolist())
    assert records[0] == records[1]
    assert len(records[0]) > 100


def test_calls_are_offered_past_the_horizon_and_the_clock_never_goes_back():
    evolver = Evolver(EvolverConfig(scenario="crites-barto-buttons-up4", horizon=1500, seed=0))
    times_s = [state.time_s for _, state, _, _ in run(evolver)]
    assert evolver.time() >= times_s[-1] > 1500


@settings(max_examples=25)
@given(cases(), st.booleans(), st.sampled_from(RULES))
def test_every_built_in_rule_plays_a_batch_as_it_plays_one_building(case, reassign, name):
    scenario, arrivals = with_buttons(case.scenario, reassign), case.arrivals[:40]
    rule = heuristics.ETD if name == "Random" else getattr(heuristics, name)
    alone = Evolver(EvolverConfig(scenario=scripted(scenario, arrivals), controller=rule()))
    batch, controller = Batch(install(scenario), [arrivals[::2], arrivals]), rule()
    while batch.active.any():
        batch.assign(controller.pick_batch(batch))
    assert Episode.of(batch, 1).riders["exit_s"].tolist() == finish(alone).riders["exit_s"].tolist()


def test_copies_and_records_do_not_disturb_an_episode():
    scenario = load_scenario("lunch", calls="buttons")
    config = EvolverConfig(scenario=scenario, horizon=150, seed=0)
    expected, evolver = finish(Evolver(config)).riders["exit_s"], Evolver(replace(config))
    for _ in range(100):
        evolver.step()
    assert 0 < evolver.stats().riders < len(expected)
    for each in (
        evolver.copy(),
        copy.deepcopy(evolver),
        pickle.loads(pickle.dumps(evolver)),
        evolver,
    ):
        np.testing.assert_array_equal(finish(each).riders["exit_s"], expected)
