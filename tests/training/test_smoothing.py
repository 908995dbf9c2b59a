"""The steadier policy of a run's first half."""

import numpy as np
import pytest

from controllers.parts.spec import AgentSpec
from simulator.scenario_files import load_scenario
from training.roles.replay import ReplayBuffer, ReplayShape
from training.roles.returns import Returns
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer, smoothed
from utils.hyper_params import HyperParams

BEFORE, LATEST = {"w": np.float32([0])}, {"w": np.float32([1])}


@pytest.mark.parametrize(
    ("iteration", "budget_used", "share"), [(5, 0.01, 0.5), (97, 0.01, 0.1), (97, 0.3, 0.6)]
)
def test_the_latest_weights_have_their_share(iteration, budget_used, share):
    assert smoothed(BEFORE, LATEST, iteration, budget_used)["w"] == pytest.approx(share)


def test_there_is_none_at_first_or_from_halfway():
    assert smoothed(BEFORE, LATEST, 1, 0.0) is None
    assert smoothed(BEFORE, LATEST, 400, 0.5) is None


@pytest.mark.slow
def test_a_trainer_keeps_it_beside_its_own_weights_and_in_its_state():
    spec = AgentSpec(HyperParams(episode_riders=40, twins=2))
    trainer, resumed = Trainer(spec), Trainer(spec)
    buffer = ReplayBuffer(ReplayShape.within(1, 2, spec.row_size), Returns(0.997, 6), seed=0)
    buffer.add(Simulator(load_scenario("lobby"), spec, 2, 0).collect(trainer.snapshot(), 0)[1])
    _, batches = buffer.sample(0, 3, [8])
    first, second = (trainer.train(0.0, batches).snapshot for _ in range(2))
    for name, array in second.policy.items():
        expected = 0.2 * first.weights[name] + 0.8 * second.weights[name]
        np.testing.assert_allclose(array, expected, atol=1e-6)
    assert any(not np.array_equal(second.policy[name], a) for name, a in second.weights.items())

    resumed.restore(trainer.state())
    ours, theirs = (each.train(0.0, batches).snapshot for each in (trainer, resumed))
    np.testing.assert_equal(ours.policy, theirs.policy)
    last = trainer.train(0.9, batches).snapshot
    assert last.policy is last.weights
