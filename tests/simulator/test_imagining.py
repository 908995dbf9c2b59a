"""Looking ahead without seeing the future."""

import numpy as np
import pytest

from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of, state_from_facts
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROUND, run, scripted
from utils.errors import InputError

LUNCH = load_scenario("lunch")


def under_way(scenario=LUNCH, steps=100, horizon=None):
    evolver = Evolver(EvolverConfig(scenario=scenario, seed=0, horizon=horizon))
    for _ in range(steps):
        evolver.step()
    return evolver


def riders(evolver):
    return [step[0] for step in run(evolver)]


def test_a_seeded_copy_keeps_the_past_and_the_present_and_draws_the_future_anew():
    evolver = under_way()
    real, first, again, other = (riders(evolver.copy(seed)) for seed in (None, 0, 0, 1))
    assert first == again != other
    assert first[0] == real[0] and not set(first[1:]) & set(real)  # though its own seed is 0 too
    assert len(first) == pytest.approx(len(real), rel=0.15) and first[-1].arrival_s < 3600
    assert evolver.copy(seed=5).stats() == evolver.stats()
    assert riders(evolver) == real and evolver.copy(seed=1).done


@pytest.mark.parametrize("through_facts", [False, True])
def test_an_imagined_building_goes_on_exactly_as_the_real_one_would(through_facts):
    evolver = under_way()
    state = evolver.state()
    seen = state_from_facts(LUNCH, facts_of(state)) if through_facts else state
    imagined, copied = seen.imagine("lunch", 3), evolver.copy(seed=3)
    waiting = sum(len(car.riders) for car in state.cars)
    assert imagined.stats().delivered == waiting > 0
    ours, theirs = run(imagined), run(copied)
    assert [(step[0], step[2]) for step in ours] == [(step[0], step[2]) for step in theirs]
    delivered, whole = imagined.record().riders, copied.record().riders
    assert len(delivered) == waiting + len(ours)
    same = whole[np.isin(whole["arrival_s"], delivered["arrival_s"])]
    np.testing.assert_allclose(delivered["dropoff_s"], same["dropoff_s"])
    assert delivered["car"].tolist() == same["car"].tolist()
    assert state.marginal_cost.tolist() == evolver.state().marginal_cost.tolist()


def test_on_a_passenger_list_nothing_imagined_depends_on_its_future():
    past = [(10.0 * n, 0, 1 + n % 3) for n in range(61)]
    futures = ([(700.0, 9, 0), (3000.0, 9, 0)], [(601.0 + n, 5, 4) for n in range(500)])
    imagined = []
    for future in futures:
        scenario = scripted(LUNCH, past + future)
        evolver = under_way(scenario, steps=60, horizon=2000)
        imagined += [riders(evolver.copy(seed=0)), riders(evolver.state().imagine(scenario, 0))]
    assert imagined[:2] == imagined[2:]
    assert {rider[:2] for rider in imagined[0]} == {(0, 1), (0, 2), (0, 3)}
    assert len(imagined[0]) == pytest.approx(140, rel=0.25)


def test_another_building_or_a_bad_seed_is_refused():
    state = under_way().state()
    for scenario, seed, cause in [("lobby", 0, "is not of the building"), ("lunch", -1, "seed")]:
        with pytest.raises(InputError, match=cause):
            state.imagine(scenario, seed)


def test_an_imagined_choice_can_put_a_button_out():
    """The car stands open with no direction, so it answers the call as soon as it gets it."""
    building = Scenario(Building(floors=10, calls="buttons"), (ROUND,))
    scenario = scripted(building, [(0, 0, 5), (21, 5, 2)])
    evolver = Evolver(EvolverConfig(scenario=scenario))
    while evolver.time() < 21:
        evolver.step()
    imagined = evolver.state().imagine(scenario, 0)
    imagined.step(0)
    assert imagined.record().presses[0].item() == (21, 21, 5, -1)
