"""The environments in which the agent drives: PettingZoo's, and Gymnasium's."""

import runpy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

from evaluation.comparison import compare
from simulator import multi_agent
from simulator.scenario_files import load_scenario
from simulator.state import Move
from tests.support.helpers import BANKS, EXAMPLES
from utils.errors import InputError

ID, SHORT = "simulator.env:Hoistway-v0", {"scenario": "lunch", "calls": "buttons", "horizon": 120}


def eager(mask):
    """Serve where it can, and otherwise keep moving."""
    return next(move for move in (2, 3, 0, 1, 4) if mask[move])


@pytest.mark.filterwarnings("ignore::UserWarning")  # of any observation that is a dictionary
@pytest.mark.parametrize("scenario", ["lunch", BANKS], ids=["lunch", "banks"])
def test_pettingzoos_own_checks_pass(scenario):
    api_test(multi_agent.env(scenario=scenario, horizon=60), num_cycles=300)
    seed_test(lambda: multi_agent.env(scenario=scenario, horizon=60), num_cycles=50)


def test_each_car_is_paid_the_whole_cost_and_told_the_seconds_since_its_last_move():
    cars = multi_agent.env(**SHORT)
    cars.reset(seed=3)
    paid, waited_s = (dict.fromkeys(cars.possible_agents, 0.0) for _ in range(2))
    for agent in cars.agent_iter():
        seen, reward, terminated, truncated, info = cars.last()
        paid[agent], waited_s[agent] = paid[agent] + reward, waited_s[agent] + info["elapsed_s"]
        assert not terminated and cars.state_space.contains(cars.state())
        for other in cars.agents:
            assert truncated or cars.observe(other)["action_mask"].any() == (other == agent)
        cars.step(None if truncated else int(np.flatnonzero(seen["action_mask"])[-2]))
    figures = info["statistics"]
    assert list(paid.values()) == pytest.approx([-figures.mean_cost * figures.riders] * 6)
    assert list(waited_s.values()) == pytest.approx([waited_s["car_0"]] * 6)
    assert waited_s["car_0"] > 120


@pytest.mark.parametrize("steps", [20, None])
def test_at_the_end_only_the_car_that_is_to_move_has_moves(steps):
    cars, have_moves = multi_agent.env(max_episode_steps=steps, **SHORT), []
    cars.reset(seed=np.int64(3))
    while not cars.truncations[cars.agent_selection]:
        cars.step(eager(cars.last()[0]["action_mask"]))
    mover = cars.agent_selection
    for agent in cars.agent_iter():
        have_moves += [agent] * bool(cars.last()[0]["action_mask"].any())
        cars.step(None)
    assert have_moves == [mover]


def test_a_car_that_a_wrapper_has_terminated_takes_its_last_step():
    cars = multi_agent.env(**SHORT)
    cars.reset(seed=0)
    cars.terminations[mover := cars.agent_selection] = True
    cars.step(None)
    assert mover not in cars.agents


def test_both_environments_give_a_driver_the_episode_of_a_race():
    class Eager:
        def drive_batch(self, batch):
            rows.append(batch.observation()[0])
            return [eager(batch.moves[0])]

    rows, scenario = [], load_scenario("crites-barto-buttons", demand=0.1)
    raced = compare([Eager], scenario, episodes=1, seed=7).statistics["Eager"][0]
    one, cars = gymnasium.make(ID, scenario=scenario, control="drive"), multi_agent.env(scenario)
    seen, info = one.reset(seed=7, options={"episode": 0})
    cars.reset(seed=7, options={"episode": 0})
    for row in rows:
        assert seen.tolist() == row.tolist() == cars.last()[0]["observation"].tolist()
        cars.step(move := eager(info["action_mask"]))
        seen, *_, info = one.step(move)
    for figures in (info["statistics"], cars.last()[-1]["statistics"]):
        assert (figures.mean_cost, figures.starts) == (raced.mean_cost, raced.starts)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_own_check_passes():
    check_env(gymnasium.make(ID, control="drive", render_mode="rgb_array", **SHORT).unwrapped)


def test_a_masked_move_becomes_the_idlest_and_a_vector_steps_as_single_environments_do():
    ours, theirs = (
        gymnasium.make_vec(ID, 2, mode, control="drive", **SHORT)
        for mode in ("vector_entry_point", "sync")
    )
    for each in (ours, theirs):
        each.reset(seed=0)
    first, second = ours.step([Move.DOWN, Move.STAY]), theirs.step([Move.STAY, Move.STAY])
    assert first[-1]["masked_action"].tolist() == [True, False]
    for moves in np.random.default_rng(0).integers(5, size=(300, 2)):
        np.testing.assert_array_equal(first[0], second[0])
        np.testing.assert_array_equal(first[-1]["elapsed_s"], second[-1]["elapsed_s"])
        first, second = ours.step(moves), theirs.step(moves)
        assert ours.observation_space.contains(first[0])


def test_an_episode_that_is_cut_short_delivers_its_riders_without_the_agent():
    env = gymnasium.make(ID, control="drive", max_episode_steps=100, **SHORT)
    env.reset(seed=0)
    figures = [env.step(Move.STAY) for _ in range(100)][-1][-1]["statistics"]
    assert figures.cut_short and figures.delivered == figures.riders > 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gymnasium.make(ID, control="drive"), "needs up and down buttons"),
        (lambda: gymnasium.make(ID, control="driver"), "control cannot be 'driver'"),
        (lambda: multi_agent.env(calls="destination"), "needs up and down buttons"),
        (lambda: multi_agent.env(control="assign"), "can only be"),
    ],
)
def test_what_cannot_be_driven_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_the_examples_wrapper_makes_legal_moves_and_pays_for_stopping():
    example = runpy.run_path(str(EXAMPLES / "cars.py"))

    def mean_reward(action):
        cars, rewards = example["Plain"](multi_agent.env(horizon=300)), []
        cars.reset(seed=0)
        for agent in cars.agent_iter(300):
            seen, reward, _, truncated, info = cars.last()
            assert seen in cars.observation_space(agent) and not info["masked_action"]
            cars.step(None if truncated else action)
            rewards.append(reward)
        return np.mean(rewards)

    plain = example["Plain"](multi_agent.env())
    assert plain.action_space("car_0") is plain.action_space("car_0")  # so that it can be seeded
    stopping, passing = map(mean_reward, (0, 1))
    assert passing < stopping < 0
