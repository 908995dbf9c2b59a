"""Up and down buttons, in cases that are worked by hand with ROUND cars."""

import dataclasses

import pytest

from controllers.rl import FV
from simulator.batch import Batch, ChoiceError
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.kernel.rows.flat import CallColumn
from simulator.scenario import Scenario
from simulator.state import Call
from simulator.stepping.view import View
from simulator.tables.installation import install
from tests.support.helpers import ROUND, Rule, finish, run, scripted


def evolver(riders, rule=lambda state, call: 0, cars=1, **building):
    scenario = Scenario(
        Building(floors=10, calls="buttons", **building), (dataclasses.replace(ROUND, count=cars),)
    )
    return Evolver(EvolverConfig(scenario=scripted(scenario, riders), controller=Rule(rule)))


def flights(episode, car):
    return episode.legs[episode.legs["car"] == car][["origin", "destination"]].tolist()


def test_a_call_goes_out_when_another_car_answers_it_first():
    riders = [(0, 0, 3), (0, 0, 6), (14, 3, 5)]
    episode = finish(evolver(riders, lambda state, call: int(call.origin == 3), cars=2))
    assert episode.riders[2][["car", "pickup_s", "board_s"]].tolist() == (0, 17, 21)
    assert flights(episode, 1) == [(0, 2)]  # three seconds into its flight, it can stop there


def test_a_call_can_be_answered_by_the_cars_in_service_that_serve_it():
    """The second building has one call, so its second place is empty."""
    low, high = (dataclasses.replace(ROUND, serves=floors) for floors in ((0, 1, 2), (0, 3, 4)))
    idle = dataclasses.replace(low, out_of_service=((0, 900),))
    scenario = Scenario(Building(floors=5, calls="buttons"), (low, high, idle))
    lists = [(1, 2, 0), (2, 4, 0)], [(1, 3, 0)]
    batch = Batch(install(scenario), [scripted(scenario, each).trace.arrivals for each in lists])
    while batch.time_s[0] < 2:
        batch.step([-1, -1])
    assert View(batch).can_answer()[:, :2].tolist() == [
        [[True, False, False], [False, True, False]],
        [[False, True, False], [False, False, False]],
    ]


def test_a_full_car_passes_its_call():
    episode = finish(evolver([(0, 0, 6), (0, 0, 6), (1, 3, 5)]))
    assert flights(episode, 0) == [(0, 6), (6, 3), (3, 5)]
    assert episode.riders["pickup_s"].tolist() == [0, 0, 40]


def test_those_left_behind_press_again_when_the_doors_start_to_close():
    episode = finish(evolver([(0, 0, 2)] * 3))
    assert episode.presses[["lit_s", "out_s"]].tolist() == [(0, 0), (5, 30)]
    assert episode.riders["pickup_s"].tolist() == [0, 0, 30]


@pytest.mark.parametrize("destinations", [(1, 5), (5, 1)])
def test_with_both_buttons_lit_an_idle_car_answers_the_first(destinations):
    episode = finish(evolver([(0, 3, floor) for floor in destinations], lobby=3))
    assert episode.riders["pickup_s"].tolist() == [0, 28]
    assert episode.presses["out_s"].tolist() == [0, 28]


@pytest.mark.parametrize(("round_s", "car", "pickup_s"), [(7.9, 1, 18.9), (8.1, 0, 11)])
def test_a_call_can_be_moved_until_its_car_brakes(round_s, car, pickup_s):
    def rule(state, call):
        return 2 if call.origin == 9 else int(state.time_s > 7)

    episode = finish(evolver([(0, 4, 0), (round_s, 9, 0)], rule, cars=3))
    assert episode.riders[0][["car", "pickup_s"]].tolist() == (car, pytest.approx(pickup_s))
    assert flights(episode, 0)[0] == (0, 4)


def test_a_fixed_call_is_offered_again_only_when_its_car_leaves_full():
    riders = [(0, 0, 6), (0, 0, 6), (1, 3, 5), (2, 4, 5)]
    steps = run(evolver(riders, reassign=False))
    offers = [(state.time_s, call.origin) for call, state, _, _ in steps]
    assert offers == [(0, 0), (1, 3), (2, 4), (8, 3), (8, 4)]


def test_the_inputs_tell_which_part_of_a_plan_is_a_guess():
    _, (call, state, _, _), *_ = run(evolver([(0, 0, 6), (3.5, 4, 0)]))
    without, with_call = FV(state, call, 10)[-2 * 46 :].reshape(2, 46)[:, -10:]
    wait = (state.pickup_s[0] - 3.5) / 60
    assert not without[: CallColumn.UNTIL_DELIVERED].any()
    assert with_call[[CallColumn.WAIT_LEFT, CallColumn.LONGEST_WAIT_LEFT]] == pytest.approx(
        [wait, wait]
    )
    assert with_call[[CallColumn.COUNT, CallColumn.RIDERS, CallColumn.AGE]] == pytest.approx(
        [0.3, 0.1, 0]
    )
    assert 0 < with_call[CallColumn.UNTIL_DELIVERED] == without[CallColumn.UNTIL_DELIVERED] < wait


def test_a_controller_sees_calls_and_only_the_riders_aboard():
    _, (call, state, _, _), *_ = run(evolver([(0, 0, 6), (3.5, 4, 1), (3.5, 4, 2)]))
    assert call == Call(4, None, 3.5, direction=-1, car=None, cars=(0,))
    assert state.calls == (call,)
    assert [rider[:2] for rider in state.cars[0].riders] == [(0, 6)]


def test_a_call_with_no_car_is_offered_every_second_but_not_for_ever():
    episode = finish(evolver([(0.5, 0, 2)], lambda state, _: 0 if state.time_s > 3 else None))
    assert episode.riders["pickup_s"].tolist() == [3.5]
    with pytest.raises(ChoiceError, match="has waited an hour"):
        run(evolver([(0, 0, 2)], lambda *_: None))
    with pytest.raises(ChoiceError, match="return None"):
        run(evolver([(0, 0, 2)], lambda *_: -1))
