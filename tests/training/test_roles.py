"""The roles as ordinary classes, without Ray."""

import dataclasses

import numpy as np
import pytest
from flax import nnx

from controllers.agents import DQNPureJax
from controllers.neural.diagnostics import diagnose
from controllers.parts.spec import AgentSpec
from controllers.rl import NumFeatures
from controllers.transitions import Transitions
from simulator.kernel.rows.floats import store_halves
from simulator.scenario_files import load_scenario
from tests.support.helpers import BANKS
from training.roles.aggregator import Aggregator
from training.roles.evaluator import Evaluator
from training.roles.messages import Experience
from training.roles.replay import ReplayBuffer, ReplayShape
from training.roles.returns import Returns, n_step_returns, played
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from utils.hyper_params import HyperParams

SMALL = HyperParams(episode_riders=40, twins=2)
SHAPE, RETURNS = ReplayShape.within(0.2, 2, NumFeatures(6, 4)), Returns(0.997, 6)


def numbered(first, length):
    """An episode whose features and rewards tell each decision's number, and twice it in a twin."""
    numbers = np.arange(first, first + length + 1)[:, None] * np.array([1, 2])
    fvs = numbers[..., None].repeat(NumFeatures(6, 4), axis=2).astype("f2")
    return Experience(fvs, (numbers[:-1] % 4).astype("i1"), numbers[:-1].astype("f4"))


def small_buffer(returns=RETURNS):
    return ReplayBuffer(SHAPE, returns, seed=0)


@pytest.mark.parametrize(
    ("steps", "returns", "counts"),
    [
        (1, [1, 2, 4, 8], [1, 1, 1, 1]),
        (2, [2, 4, 8, 8], [2, 2, 2, 1]),
        (99, [4, 6, 8, 8], [4, 3, 2, 1]),
    ],
)
def test_returns_by_hand(steps, returns, counts):
    result = n_step_returns(np.array([1.0, 2, 4, 8]), 0.5, steps)
    assert [part.tolist() for part in result] == [returns, counts]


def test_replay_keeps_the_newest_and_never_bootstraps_across_episodes():
    buffer = small_buffer(Returns(gamma=0.5, steps=2))
    for first in range(0, 500, 50):
        size, _ = buffer.add([numbered(first, 30)])
    assert size.timesteps == 600 > 2 * SHAPE.rows > size.held
    assert sum(array.nbytes for array in buffer.state().values()) <= 0.2e6

    _, batches = buffer.sample(0, 100, [32])
    number, after = batches.fvs[..., 0, 0].astype(int), batches.next_fvs[..., 0, 0]
    last = number % 50 == 29
    assert batches.actions.shape == (100, 32, 2)
    assert (len(np.unique(number)), number.max()) == (size.held // 2, 479)
    assert (after == np.where(last, number + 1, number + 2)).all()
    assert (batches.discounts[..., 1] == np.where(last, 0.5, 0.25)).all()
    assert (batches.returns[..., 1] == 2 * np.where(last, number, 1.5 * number + 0.5)).all()
    assert (batches.actions[..., 0] == number % 4).all()


def test_an_aggregator_and_a_checkpoint_change_nothing_in_the_buffer():
    episodes = [numbered(first, 30) for first in range(0, 500, 50)]  # more than it holds
    direct, aggregated, restored = (small_buffer() for _ in range(3))
    direct.add(episodes)
    report, rows = Aggregator(RETURNS).aggregate(episodes)
    assert (report.episodes, aggregated.add(rows)[0].timesteps) == (10, 600)
    restored.restore(direct.state())
    for buffer in (direct, aggregated, restored):
        buffer.add([numbered(500, 9)])
    np.testing.assert_equal(aggregated.sample(3, 4, [128])[1], direct.sample(3, 4, [128])[1])
    np.testing.assert_equal(restored.sample(3, 4, [128])[1], direct.sample(3, 4, [128])[1])


def test_features_round_to_the_nearest_half_with_ties_away_from_zero_and_tiny_ones_to_zero():
    """NumPy differs in both: it rounds a tie to the even neighbour, and keeps tiny values."""

    def assert_halves(singles, expected):
        for sign in (1, -1):
            halves = np.empty(len(singles), "f2")
            first = np.arange(1)
            store_halves(halves.view("u2")[None], first, (sign * singles).view("i4")[None], first)
            np.testing.assert_array_equal(halves, sign * expected)

    every = np.arange(0x0400, 0x7C00, dtype="u2").view("f2")  # from 2^-14 to the largest
    ties = (every[:-1].astype("f4") + every[1:]) / 2
    assert_halves(every.astype("f4"), every)
    assert_halves(np.nextafter(ties, np.float32(0)), every[:-1])
    assert_halves(ties, every[1:])

    least = np.float32(2**-14 - 2**-26)  # the least that rounds up to 2^-14
    tiny = np.array([0, 1e-40, 1e-9, 2**-24, 2**-15, np.nextafter(least, np.float32(0))], "f4")
    assert_halves(np.array([least]), every[:1])
    assert_halves(tiny, np.zeros(len(tiny), "f2"))


def test_a_simulator_repeats_a_request_and_its_twins_share_riders_but_not_choices():
    agent = AgentSpec(dataclasses.replace(SMALL, epsilon=0.5))
    simulator, snapshot = Simulator(BANKS, agent, 3, index=0), Trainer(agent).snapshot()
    episodes = simulator.collect(snapshot, 1)[1]
    assert not np.array_equal(simulator.collect(snapshot, 2)[1][0].fvs, episodes[0].fvs)
    np.testing.assert_equal(simulator.collect(snapshot, 1)[1], episodes)
    other = Simulator(BANKS, agent, 3, index=1).collect(snapshot, 1)[1]
    assert not np.array_equal(other[0].fvs[:, 0, 8:20], episodes[0].fvs[:, 0, 8:20])
    for fvs, actions, rewards, *_ in episodes:
        assert (len(fvs), actions.shape) == (41, (40, 2))
        assert (fvs[:, 0, 8:20] == fvs[:, 1, 8:20]).all()
        assert (actions[:, 0] != actions[:, 1]).any()
        costs = np.take_along_axis(fvs[:-1], 4 + actions[..., None], axis=2)[..., 0]
        np.testing.assert_allclose(-60 * costs.astype(float), rewards, rtol=1e-3)


def test_an_episode_is_cut_where_a_queue_passes_the_limit_and_can_still_bootstrap():
    agent = AgentSpec(dataclasses.replace(SMALL, episode_riders=400, queue_limit=20))
    simulator = Simulator(load_scenario("lobby", demand=3), agent, 4, index=0)
    episodes = simulator.collect(Trainer(agent).snapshot(), 1)[1]
    lengths = {len(episode.actions) for episode in episodes}
    assert len(lengths) > 1 and max(lengths) < 400
    assert all(episode.fvs[-1, :, :4].all() for episode in episodes)


def test_the_evaluator_scores_the_weights_that_it_is_sent_beside_etd():
    agent = AgentSpec(HyperParams())
    evaluator, snapshot = (
        Evaluator(load_scenario("lobby"), agent, 2, 1000),
        Trainer(agent).snapshot(),
    )
    silent = snapshot._replace(version=7, weights={k: 0 * w for k, w in snapshot.weights.items()})
    first, like_etd = evaluator.evaluate(snapshot), evaluator.evaluate(silent)
    assert (like_etd.version, like_etd.gain_over_etd) == (7, 0)
    assert first.mean_reward != like_etd.mean_reward == first.etd_mean_reward
    assert evaluator.evaluate(snapshot).mean_reward == first.mean_reward


def test_realised_returns_by_hand():
    rewards = np.array([[1, 3], [8, 8], [99, 99]], "f4")  # the last one will come again
    sums = played([Experience(None, np.zeros((3, 2)), rewards, carried=1)], 0.5, full_length=4)
    beyond = 5 / (1 - 0.5)
    returns = (2 + 0.5 * 8 + 0.25 * beyond) + (8 + 0.5 * beyond)
    assert sums == (1, 1, 2, 10, returns)


def test_the_learners_figures_by_hand():
    hparams, layer = HyperParams(gamma=0.5, reward_scale=10), nnx.Linear(300, 4, rngs=nnx.Rngs(0))
    agent = DQNPureJax(hparams, layer)
    agent.set_weights({"kernel": np.zeros((300, 4), "f4"), "bias": np.array([1, 7, 50, 3], "f4")})
    rows = np.zeros((2, 1, 300), "f4")
    rows[..., :4], rows[:, 0, 4:8] = [1, 1, 0, 1], [[2, 1, 0, 3], [1, 2, 0, 3]]
    batch = Transitions(
        rows, np.array([[0], [3]]), np.full((2, 1), 5.0), rows, np.full((2, 1), 0.5)
    )
    expected = {"mean_q": 20, "td_error": (30 + 10) / 2, "action_gap": 40, "etd_agreement": 0.5}
    assert diagnose(agent, batch) == pytest.approx(expected)
