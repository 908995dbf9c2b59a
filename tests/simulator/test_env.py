import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from evaluation.comparison import compare
from simulator.batch import ChoiceError
from simulator.env import HoistwayEnv
from tests.support.helpers import BANKS, scripted
from utils.errors import InputError, InputWarning

NAME = "simulator.env:Hoistway-v0"


@pytest.mark.parametrize("scenario", ["lunch", BANKS])
def test_it_passes_check_env(scenario):
    check_env(gymnasium.make(NAME, scenario=scenario, render_mode="rgb_array").unwrapped)


def test_an_episode_is_truncated_at_the_horizon_and_pays_the_marginal_cost():
    env = gymnasium.make(NAME, scenario="lunch", horizon=200)
    env.reset(seed=0)
    truncated = False
    while not truncated:
        state = env.unwrapped.state()
        observation, reward, terminated, truncated, _ = env.step(car := env.action_space.sample())
        assert state.time_s < 200
        assert (reward, terminated) == (-state.marginal_cost[car], False)
    assert env.unwrapped.state().time_s >= 200
    assert observation[:6].all()  # a real state, to bootstrap from
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_masked_action_goes_to_the_costliest_eligible_car():
    env = gymnasium.make(NAME, scenario=scripted(BANKS, [(0, 0, 5), (1, 0, 3)]))
    assert env.reset()[1]["action_mask"].tolist() == [0, 1, 0, 1]
    with pytest.raises(ChoiceError):
        env.step(4)
    assert not env.step(1)[4]["masked_action"]
    costs = env.unwrapped.state().marginal_cost
    _, reward, _, _, info = env.step(0)
    assert (reward, info["masked_action"]) == (-max(costs[1], costs[3]), True)


@pytest.mark.parametrize(("calls", "steps"), [("destination", 100), ("buttons", 500)])
def test_the_native_vector_environment_equals_single_ones_across_resets(calls, steps):
    native, singles = (
        gymnasium.make_vec(
            NAME, 3, vectorization_mode=mode, scenario=BANKS, horizon=100, calls=calls
        )
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(native.reset(seed=7)[0], singles.reset(seed=7)[0])
    resets = 0
    for actions in np.random.default_rng(0).integers(4, size=(steps, 3)):
        (*ours, info), (*theirs, their_info) = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_array_equal(info["action_mask"], their_info["action_mask"])
        resets += ours[3].sum()
    assert resets > 6


def test_frames_show_the_building_change():
    env = gymnasium.make(NAME, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(0)
    assert before.shape == (480, 640, 3)
    assert (env.render() != before).any()


def test_an_episode_of_a_comparison_ends_with_that_comparisons_statistics():
    expected = compare(["etd"], episodes=3, seed=4).statistics["etd"]
    env, info = gymnasium.make(NAME), {}
    env.reset(seed=4, options={"episode": 1})
    while "statistics" not in info:
        *_, truncated, info = env.step(env.unwrapped.state().marginal_cost.argmin())
    assert truncated and info["statistics"] == expected[1]

    many, found = gymnasium.make_vec(NAME, 2), {}
    many.reset(seed=4, options={"episode": 1})
    while len(found) < 2:
        *_, info = many.step([many.state(each).marginal_cost.argmin() for each in range(2)])
        found |= {
            each: info["statistics"][each] for each in np.flatnonzero(info.get("_statistics", 0))
        }
    assert [found[0], found[1]] == expected[1:]


def test_it_is_made_as_libraries_and_users_make_it(tmp_path):
    assert HoistwayEnv({}).action_space.n == 4
    assert HoistwayEnv({"scenario": "lunch", "horizon": 60}).action_space.n == 6
    (tmp_path / "calls.csv").write_text("time,origin,destination\n0,0,5\n100,3,0\n")
    env = gymnasium.make(NAME, trace=tmp_path / "calls.csv", demand=2)
    env.reset()
    env.step(0)
    assert env.unwrapped.state().rider == (3, 0, 50)
    with pytest.raises(InputError, match="did you mean 'scenario'"):
        HoistwayEnv({"senario": "lunch"})

    many = gymnasium.make_vec(NAME, 2, max_episode_steps=3)
    many.reset(seed=0)
    assert [many.step([0, 0])[3].all() for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]
    assert (many.np_random_seed, many.np_random.random()) == (0, np.random.default_rng(0).random())
    for each in (env, many):
        with pytest.raises(InputError, match="reset cannot change the scenario"):
            each.reset(options={"scenario": "lunch"})
        with pytest.warns(InputWarning, match="no option 'epsiode'"):
            each.reset(options={"epsiode": 1})


@pytest.mark.parametrize("scenario", ["lunch", BANKS])
def test_it_passes_check_env_under_buttons(scenario):
    made = gymnasium.make(NAME, scenario=scenario, calls="buttons", render_mode="rgb_array")
    check_env(made.unwrapped)


def test_under_buttons_an_episode_goes_on_until_its_riders_are_delivered():
    env = gymnasium.make(NAME, calls="buttons", horizon=100, render_mode="rgb_array")
    env.reset(seed=0)
    with pytest.raises(ChoiceError, match="4 is no car yet"):
        env.step(-1)
    earned, truncated = 0, False
    while not truncated:
        _, reward, _, truncated, info = env.step(env.unwrapped.state().marginal_cost.argmin())
        earned += reward
    assert -earned == pytest.approx(info["statistics"].mean_cost * info["statistics"].riders)
    assert env.render().shape == (480, 640, 3)
    assert env.unwrapped.state().calls == ()
    assert not env.unwrapped.state().marginal_cost.any()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)

    many = gymnasium.make_vec(NAME, 2, calls="buttons", max_episode_steps=3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        many.step([0, 0])
    many.reset(seed=0)
    assert [many.step([0, 0])[3].all() for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]
