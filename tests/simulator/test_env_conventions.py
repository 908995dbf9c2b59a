"""The environments beside Gymnasium's own vector environments and wrappers."""

import copy
import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import Autoreset, RescaleObservation, TimeLimit
from gymnasium.wrappers.vector import DictInfoToList

from controllers.rl import FV
from evaluation.comparison import compare
from simulator.batch import ChoiceError
from simulator.building import Building, Cars
from simulator.env import HoistwayEnv, HoistwayVectorEnv
from simulator.environments.actions import MOST_UNASSIGNED_S
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import BANKS, scripted
from utils.errors import InputError

NAME = "simulator.env:Hoistway-v0"
SHORT = Scenario(Building(floors=6), (Cars(count=2),), (Period(120, riders_per_5min=40),))
BOTH_CALLS = pytest.mark.parametrize("calls", ["destination", "buttons"])


def both(count, mode=AutoresetMode.NEXT_STEP, **options):
    """Our vector environment, and Gymnasium's round our single one."""
    ours = gymnasium.make_vec(NAME, count, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(NAME, count, "sync", {"autoreset_mode": mode}, **options)
    return DictInfoToList(ours), DictInfoToList(theirs)


def plain(value):
    """Statistics as dictionaries, in which NumPy takes NaN to equal NaN."""
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


@BOTH_CALLS
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("most_steps", [None, 7])
def test_each_mode_of_autoreset_gives_what_gymnasium_gives(calls, mode, most_steps):
    envs = both(3, mode, scenario=BANKS, horizon=40, calls=calls, max_episode_steps=most_steps)
    assert envs[0].metadata["autoreset_mode"] == mode
    np.testing.assert_equal(*(env.reset(seed=3) for env in envs))
    ends = 0
    for actions in np.random.default_rng(0).integers(envs[0].single_action_space.n, size=(100, 3)):
        ours, theirs = (env.step(actions) for env in envs)
        np.testing.assert_equal(plain(ours), plain(theirs))
        ends += ours[3].sum()
        if mode == AutoresetMode.DISABLED and ours[3].any():
            with pytest.raises(ResetNeeded, match="reset_mask"):
                envs[0].step(actions)
            np.testing.assert_equal(*(env.reset(options={"reset_mask": ours[3]}) for env in envs))
    assert ends >= 3
    assert "autoreset_mode" not in HoistwayEnv.metadata


def test_a_reset_with_a_mask_and_a_seed_leaves_the_other_buildings_riders_alone():
    envs = both(2, scenario=SHORT, max_episode_steps=3)
    for env in envs:
        env.reset(seed=0)
        env.reset(seed=50, options={"reset_mask": np.array([False, True])})
    for _ in range(9):
        np.testing.assert_equal(*(env.step(np.zeros(2, int))[:4] for env in envs))


@pytest.mark.parametrize("mask", [[1], [True], [0, 1], [False, False]])
def test_a_mask_needs_true_or_false_for_each_building(mask):
    with pytest.raises(InputError, match="for each of the 2 buildings"):
        HoistwayVectorEnv(2).reset(options={"reset_mask": np.array(mask)})


@BOTH_CALLS
def test_actions_are_taken_in_any_whole_type_and_ignored_after_an_end(calls):
    env = HoistwayVectorEnv(2, SHORT, calls=calls, max_episode_steps=1)
    env.reset(seed=0)
    expected = copy.deepcopy(env).step([1, 0])[:4]
    for actions in (np.array([[1], [0]]), np.array([1, 0], np.uint64)):
        np.testing.assert_equal(copy.deepcopy(env).step(actions)[:4], expected)
    for actions, cause in [([0], "shape"), ([0.0, 1.0], "whole numbers"), ([0, -1], "chose -1")]:
        with pytest.raises(ChoiceError, match=cause):
            env.step(actions)
    assert env.step([0, 0])[3].all()
    assert env.step([-1, 99])[1].tolist() == [0, 0]


@pytest.mark.parametrize("kind", [HoistwayEnv, HoistwayVectorEnv])
def test_there_is_nothing_to_render_before_a_reset(kind):
    with pytest.raises(ResetNeeded):
        kind(render_mode="rgb_array").render()


@pytest.mark.parametrize("kind", [HoistwayEnv, HoistwayVectorEnv])
def test_rllibs_vector_entry_point_gets_a_vector_environment(kind):
    env = kind({"scenario": "lunch", "horizon": 60} | {"num_envs": 3})
    assert DictInfoToList(env).reset(seed=0)[0].shape[0] == env.num_envs == 3
    assert env.single_action_space.n == 6
    with pytest.raises(InputError, match="horizon is given both"):
        kind({"horizon": 60}, horizon=30)


@BOTH_CALLS
def test_an_episode_that_is_cut_short_has_statistics_that_say_so(calls):
    for most_steps, is_cut in [(5, True), (10_000, False)]:
        env = gymnasium.make(NAME, scenario=SHORT, calls=calls, max_episode_steps=most_steps)
        env.reset(seed=0)
        truncated = False
        while not truncated:
            *_, truncated, info = env.step(0)
            assert ("statistics" in info) == truncated
        assert info["statistics"].cut_short is is_cut
        assert ("CUT SHORT" in str(info["statistics"])) == is_cut


@pytest.mark.parametrize(
    "mode", ["vector_entry_point", "sync", pytest.param("async", marks=pytest.mark.slow)]
)
def test_every_mode_can_play_the_episodes_of_one_race(mode):
    expected = compare(["etd"], dataclasses.replace(SHORT, cars=(Cars(),)), episodes=3, seed=4)
    spawned = {"context": "spawn"} if mode == "async" else {}
    env, found = gymnasium.make_vec(NAME, 2, mode, spawned, scenario=expected.scenario), {}
    rows, _ = env.reset(seed=1, options={"race_seed": 4})
    cars = env.single_action_space.n
    while len(found) < 2:
        rows, *_, info = env.step(rows[:, cars : 2 * cars].argmin(axis=1))
        for building in np.flatnonzero(info.get("_statistics", 0)):
            found.setdefault(building, info["statistics"][building])
    env.close()
    assert [found[0], found[1]] == expected.statistics["etd"][1:]


@BOTH_CALLS
def test_the_bounds_hold_the_agents_row_and_rescaling_keeps_its_detail(calls):
    env = RescaleObservation(HoistwayEnv("lunch", 300, calls=calls), np.float32(0), np.float32(1))
    env.reset(seed=0)
    env.action_space.seed(0)
    low, high = env.unwrapped.observation_space.low, env.unwrapped.observation_space.high
    rows = []
    for _ in range(80):
        rows.append(env.step(env.action_space.sample())[0])
        state = env.unwrapped.state()
        assert rows[-1] in env.observation_space
        if calls == "destination":
            row = FV(state, state.rider, 16)
            np.testing.assert_allclose(low + rows[-1] * (high - low), row, atol=1e-3)
    spans = np.ptp(rows, axis=0)
    assert np.median(spans[spans > 0]) > 0.1
    assert spans[6:12].min() > 0.003  # the cars' costs


def test_a_swamped_building_stays_within_the_bounds():
    env = HoistwayEnv(scripted(load_scenario("lunch"), [(0, 0, 1 + n % 15) for n in range(700)]))
    env.reset()
    rows = [env.step(0)[0] for _ in range(450)]
    assert rows[-1] in env.observation_space
    assert (rows[-1] == env.observation_space.high)[env.observation_space.high > 10].any()


def test_the_last_action_leaves_a_call_with_no_car_but_not_for_ever():
    env = HoistwayEnv(scripted(SHORT, [(0, 3, 0)]), calls="buttons")
    assert env.action_space.n == 3 and env.reset()[1]["action_mask"].tolist() == [1, 1, 1]
    assert not env.step(2)[4]["masked_action"]
    assert (env.state().time_s, env.state().rider.car) == (1, None)
    for _ in range(1000):
        allowed = env.action_masks()[2]
        *_, truncated, info = env.step(2)
        assert info["masked_action"] != allowed
        if truncated:
            break
    assert truncated and info["statistics"].delivered == 1
    assert MOST_UNASSIGNED_S < info["statistics"].mean_wait_s < MOST_UNASSIGNED_S + 60


def test_what_cannot_be_played_is_refused_when_the_environment_is_made():
    with pytest.raises(InputError, match=r"traffic|demand"):
        HoistwayEnv(Scenario())
    late = (Cars(count=1), Cars(count=1, out_of_service=((500, 600),)))
    with pytest.raises(InputError, match="500"):
        HoistwayVectorEnv(2, dataclasses.replace(SHORT, cars=late))
    HoistwayEnv(dataclasses.replace(SHORT, cars=late), horizon=700).reset(seed=0)


def test_a_time_limit_round_an_autoreset_ends_with_statistics():
    env = TimeLimit(Autoreset(HoistwayEnv(SHORT, max_episode_steps=3)), 6)
    env.reset(seed=0)
    ends = [(step[3], "statistics" in step[4]) for step in map(env.step, [0] * 6)]
    assert ends == [(False, False), (False, False), (True, True)] * 2


@pytest.mark.parametrize("options", [None, {"episode": 1}])
def test_a_seed_may_be_one_of_numpys_whole_numbers(options):
    rows = [HoistwayEnv(SHORT).reset(seed=seed, options=options)[0] for seed in (5, np.int64(5))]
    np.testing.assert_array_equal(*rows)
