"""`DQNPureJax` in a user's own loop: their networks, their rewards and their batches."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx

from benchmarks.quality.bare_loop import train_bare
from controllers.agents import DQNPureJax
from controllers.neural import learning
from controllers.neural.acting import compiled
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Policy
from controllers.rl import FV, NumFeatures, RLAssigner
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from tests.support.helpers import FORMAT_1, run
from utils.errors import InputError, InputWarning
from utils.hyper_params import HyperParams

SIZE = NumFeatures(6, 4)
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def etds():
    """One-step transitions of ETD's, as the first four arguments of `TrainStep`."""
    steps = run(Evolver(EvolverConfig(seed=0, horizon=1200)))
    fvs = np.stack([FV(state, rider, 6) for rider, state, _, _ in steps])
    actions, rewards = (np.array([step[column] for step in steps]) for column in (2, 3))
    return fvs[:-1], actions[:-1], rewards[:-1], fvs[1:]


class Regularised(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.first, self.last = nnx.Linear(SIZE, 16, rngs=rngs), nnx.Linear(16, 4, rngs=rngs)
        self.norm, self.dropout = nnx.BatchNorm(16, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, fvs):
        return self.last(self.dropout(self.norm(self.first(fvs))))


class AlwaysDropping(linen.Module):
    @linen.compact
    def __call__(self, fvs):
        return linen.Dense(4)(linen.Dropout(0.5, deterministic=False)(fvs))


class AlwaysNormalising(linen.Module):
    @linen.compact
    def __call__(self, fvs):
        return linen.Dense(4)(linen.BatchNorm(use_running_average=False)(fvs))


def test_dropout_and_batch_norm_train_in_one_mode_and_act_in_the_other(etds, tmp_path):
    hparams, fvs = HyperParams(learning_rate=0, reward_scale=50, reward_centre=-50), etds[0]
    agent = DQNPureJax(hparams, Regularised())
    assert len({agent.TrainStep(*etds) for _ in range(3)}) == 3  # a new mask each time
    assert np.abs(agent.weights()["norm/mean"]).max() > 0
    np.testing.assert_allclose(agent.q_values(fvs[:1]), agent.q_values(fvs)[:1], rtol=1e-5)

    Policy(hparams, agent.weights()).save(tmp_path / "policy.npz")
    policy, restored = Policy.load(tmp_path / "policy.npz"), DQNPureJax(hparams, Regularised())
    loaded = DQNPureJax.from_policy(policy, Regularised())
    np.testing.assert_array_equal(loaded.q_values(fvs), agent.q_values(fvs))
    with pytest.raises(InputError, match=r"from_policy\(policy, network\)"):
        DQNPureJax.from_policy(policy)
    restored.restore(agent.state())
    assert restored.TrainStep(*etds) == agent.TrainStep(*etds)


@pytest.mark.parametrize("network", [AlwaysDropping, AlwaysNormalising])
def test_a_network_that_cannot_be_switched_to_acting_is_refused(network):
    with pytest.raises(InputError, match="must not depend on chance or on the other rows"):
        DQNPureJax(HyperParams(), network())


def test_it_calibrates_itself_and_its_weights_carry_that(etds, tmp_path):
    hparams = HyperParams()
    agent, rewards = DQNPureJax(hparams), etds[2]
    agent.TrainStep(*etds, hparams.gamma)
    assert agent.hparams.reward_centre == pytest.approx(rewards.mean(), rel=1e-3)
    assert agent.hparams.reward_scale == pytest.approx(-rewards.mean(), rel=1e-3)

    Policy(hparams, agent.weights()).save(tmp_path / "policy.npz")
    copy = DQNPureJax(hparams)
    assert copy.weights().keys() == agent.weights().keys()
    copy.set_weights(agent.weights())
    loaded = DQNPureJax.from_policy(Policy.load(tmp_path / "policy.npz"))
    for other in (copy, loaded, pickle.loads(pickle.dumps(agent))):
        np.testing.assert_array_equal(other.q_values(etds[0]), agent.q_values(etds[0]))

    by_hand = DQNPureJax(HyperParams(reward_scale=7, reward_centre=-1))
    by_hand.TrainStep(*etds, hparams.gamma)
    assert (by_hand.hparams.reward_scale, by_hand.hparams.reward_centre) == (7, -1)


@pytest.mark.parametrize(
    ("change", "discount"),
    [(np.negative, 0), (lambda r: r / 60, 0), (lambda r: r - 20, 0.997), (lambda r: r * 1e4, 0)],
)
def test_another_reward_on_the_default_network_gets_a_warning(etds, change, discount):
    fvs, actions, rewards, next_fvs = etds
    with pytest.warns(InputWarning, match="will stay close to ETD"):
        DQNPureJax(HyperParams(optimiser="sgd")).TrainStep(
            fvs, actions, change(rewards), next_fvs, discount
        )


def test_batches_of_any_length_compile_a_few_times_and_give_their_own_loss(etds):
    agent = DQNPureJax(
        HyperParams(learning_rate=0, reward_scale=51, reward_centre=-50, optimiser="sgd")
    )
    each = [agent.TrainStep(*(part[row : row + 1] for part in etds)) for row in range(100)]
    for length in range(1, 101):
        loss = agent.TrainStep(*(part[:length] for part in etds))
        assert loss == pytest.approx(np.mean(each[:length]), rel=1e-4)
    assert compiled(learning.updates, agent.model)._cache_size() == 3


def test_each_new_assigner_explores_in_its_own_way_and_a_program_repeats_itself():
    hparams = HyperParams(gamma=0)

    def choices(agent, episode):
        controller = RLAssigner(hparams, agent, epsilon=1)
        steps = run(Evolver(EvolverConfig(None, 200, controller, seed=0, episode=episode)))
        return tuple(step[2] for step in steps[:30])

    def program():
        agent, sent = DQNPureJax(hparams), pickle.dumps(DQNPureJax(hparams))
        on_the_same_riders = [choices(agent, 0) for _ in range(2)]
        return on_the_same_riders + [choices(pickle.loads(sent), episode) for episode in (1, 2)]

    assert len(set(program())) == 4 and program() == program()


def test_the_bare_recipe_starts_without_a_collapse():
    agent = train_bare(iterations=20)
    result = compare({"etd": "etd", "bare": RLAssigner(agent.hparams, agent)}, episodes=5)
    assert result.gain("bare").mean > -0.2


def test_the_weights_of_another_flat_network_need_from_policy():
    hparams = HyperParams(nn_sizes=[8])
    plain = DQNPureJax(AgentSpec.of(hparams, {"network": "flat"})).weights()
    with pytest.raises(InputError, match=r"shapes of its network.*from_policy"):
        DQNPureJax(hparams).set_weights(plain)


def test_a_policy_that_names_no_network_may_be_of_the_plain_flat_one(tmp_path):
    old = Policy.load(FORMAT_1 / "flat-run/policy.npz")
    with pytest.raises(InputError, match=r"shapes of its network.*from_policy"):
        DQNPureJax(old.hparams).set_weights(old.weights)
    agent = DQNPureJax.from_policy(old)
    x = rows = np.ones((1, old.hparams.nn_sizes[0]), "f4")
    for layer in range(len(old.hparams.nn_sizes) - 1):
        x = x * jnp.clip(x / 6 + 0.5, 0, 1) if layer else x
        x = x @ old.weights[f"layers/{layer}/kernel"] + old.weights[f"layers/{layer}/bias"]
    np.testing.assert_allclose(agent.q_values(rows), old.hparams.unscaled(x), rtol=1e-5)
    assert np.isfinite(agent.TrainStep(rows, [0], [-50], rows))
    Policy(old.hparams, old.weights).save(tmp_path / "again.npz")
    assert (
        DQNPureJax.from_policy(Policy.load(tmp_path / "again.npz")).weights().keys()
        == old.weights.keys()
    )
