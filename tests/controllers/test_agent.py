import dataclasses
import json
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx

from controllers.agents import DQNPureJax
from controllers.dqn import cancel_shared_noise, td_target
from controllers.neural import learning
from controllers.neural.acting import QFunction, compiled
from controllers.neural.networks import PlanNetwork
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Policy
from controllers.rl import FV, NumFeatures, RLAssigner, split_features
from controllers.transitions import Transitions
from simulator.evolver import Evolver, EvolverConfig
from simulator.state import Rider
from tests.support.helpers import BANKS, run
from utils.errors import InputError
from utils.hyper_params import HyperParams

SIZE = NumFeatures(6, 4)
FLAT = HyperParams(nn_sizes=[SIZE, 32, 4], learning_rate=3e-3, target_rate=0.2)


def steps(controller=None, scenario="lobby", horizon=300):
    return run(Evolver(EvolverConfig(None, horizon, controller, scenario, seed=0)))


@pytest.fixture(scope="module")
def rows():
    return np.stack([FV(state, rider, 6) for rider, state, _, _ in steps()])


class Constant(nnx.Module):
    """The same scaled Q-values in every state."""

    def __init__(self, values):
        self.values = nnx.Param(jnp.array(values))

    def __call__(self, fvs):
        return jnp.broadcast_to(self.values[...], (len(fvs), 4))


class LinenNetwork(linen.Module):
    @linen.compact
    def __call__(self, fvs):
        return linen.Dense(4)(fvs)


def test_td_targets_by_hand():
    values, eligible = jnp.array([5.0, 100.0, 3.0]), jnp.array([True, False, True])
    assert td_target(1.0, 0.5, values, values, eligible) == 1 + 0.5 * 5
    assert td_target(1.0, 0.5, values, jnp.array([0.0, 9.0, 1.0]), eligible) == 1 + 0.5 * 3
    assert td_target(1.0, 0.0, values * jnp.nan, values, eligible) == 1


def test_twins_cancel_the_error_that_they_share():
    errors = jnp.array([[9.0, 11.0], [-1.0, 1.0]])
    assert cancel_shared_noise(errors, 0.25).tolist() == [[1.5, 3.5], [-1, 1]]
    assert cancel_shared_noise(errors[:, :1], 0.25).tolist() == [[9], [-1]]


@pytest.mark.parametrize(("double_dqn", "bootstrap"), [(False, 4), (True, 2)])
def test_the_loss_by_hand(double_dqn, bootstrap):
    hparams = HyperParams(double_dqn=double_dqn, reward_scale=10, reward_centre=-2, gamma=0.5)
    agent = DQNPureJax(hparams, Constant([1.0, 7.0, 50.0, 3.0]))
    averaged = {"values": jnp.array([4.0, 2.0, 90.0, 1.0])}
    agent.learning = agent.learning._replace(averaged=averaged)
    row = np.zeros(SIZE)
    row[:4] = [1, 1, 0, 1]  # car 2 is not eligible
    # A discount of 0.25 is left after two rewards, whose centres add up to -2 - 1.
    error = (-33 + 3) / 10 + 0.25 * bootstrap - 3
    assert agent.TrainStep([row], [3], [-33], [row], 0.25) == pytest.approx(abs(error) - 0.5)


def test_the_averaged_network_trails_the_trained_one_and_gradients_are_clipped(rows):
    hparams = HyperParams(learning_rate=0.1, target_rate=0.25, max_gradient_norm=0.01)
    agent = DQNPureJax(hparams, Constant([0.0] * 4))
    agent.TrainStep(rows[:1], [1], [6000], rows[:1])
    step = np.array([0, 0.1 * (1 + 0.9 / 1.9), 0, 0])  # Adam's first, with Nesterov momentum
    np.testing.assert_allclose(agent.learning.trained["values"], step, atol=1e-5)
    np.testing.assert_allclose(agent.weights()["values"], step / 4, atol=1e-5)
    (momentum,) = (array for name, array in agent.state().items() if name.endswith("mu/values"))
    assert momentum[1] == pytest.approx(-0.1 * 0.01)


@pytest.mark.parametrize(("scenario", "floors", "cars"), [("lunch", 16, 6), (BANKS, 6, 4)])
@pytest.mark.slow
def test_the_default_network_with_discount_0_picks_what_etd_picks(scenario, floors, cars):
    assigner = RLAssigner(HyperParams(gamma=0, num_floors=floors, num_elevators=cars))
    ours, etds = (steps(controller, scenario, 1800) for controller in (assigner, None))
    assert [step[2] for step in ours] == [step[2] for step in etds]


@pytest.mark.slow
def test_the_quick_path_for_one_car_agrees_with_all_q_values(rows):
    network, actions = PlanNetwork(HyperParams(), nnx.Rngs(0)), np.arange(len(rows)) % 4
    expected = network(rows)[np.arange(len(rows)), actions]
    np.testing.assert_allclose(network.chosen(rows, actions), expected, atol=1e-5)


@pytest.mark.parametrize("epsilon", [0, 1])
def test_greedy_choice_and_exploration_respect_eligibility_and_the_seed(epsilon):
    def choices(seed):
        hparams = dataclasses.replace(FLAT, seed=seed)
        return [step[2] for step in steps(RLAssigner(hparams, epsilon=epsilon), BANKS)]

    assert choices(0) == choices(0)  # a car that is not eligible would raise
    assert (choices(0) != choices(1)) == (epsilon > 0)  # an untrained flat network is ETD


@pytest.mark.parametrize(
    "make",
    [
        lambda: DQNPureJax(FLAT),
        lambda: DQNPureJax(FLAT, LinenNetwork()),
        lambda: DQNPureJax(FLAT, nnx.Linear(SIZE, 4, rngs=nnx.Rngs(0))),
    ],
)
@pytest.mark.slow
def test_a_toy_problem_is_learned_by_an_agent_that_is_pickled_on_the_way(make, rows):
    agent, actions = make(), np.random.default_rng(0).integers(4, size=len(rows))
    for step in range(300):
        agent.TrainStep(rows, actions, np.where(actions == 2, -30, -150), rows)
        agent = pickle.loads(pickle.dumps(agent)) if step == 100 else agent
    assert (agent.greedy(rows) == 2).mean() > 0.9
    assert np.median(agent.q_values(rows)[actions == 2, 2]) == pytest.approx(-30, abs=5)


@pytest.mark.slow
def test_many_steps_in_one_call_equal_single_ones_and_compile_once(rows):
    hparams = dataclasses.replace(FLAT, seed=77)
    together, singly = DQNPureJax(hparams), DQNPureJax(hparams)
    fvs, rewards = rows[:24].reshape(3, 8, SIZE), -np.arange(24, dtype="f4").reshape(3, 8)
    batches = Transitions(fvs, np.ones((3, 8), int), rewards, fvs[::-1], np.full((3, 8), 0.9, "f4"))
    for batch in zip(*batches, strict=True):
        singly.TrainStep(*batch)
    assert compiled(learning.updates, singly.model)._cache_size() == 1
    together.update(jax.tree.map(lambda array: array[:, :, None], batches), hparams.learning_rate)
    for name, weights in together.weights().items():
        np.testing.assert_allclose(weights, singly.weights()[name], atol=1e-5)


def test_fv_holds_eligibility_and_marginal_costs_and_takes_any_rider():
    rider, state, _, _ = steps(scenario=BANKS)[30]
    row = FV(state, rider, 6)
    assert row.shape == (SIZE,)
    assert row[:4].tolist() == state.eligible.tolist()
    np.testing.assert_allclose(
        60 * row[4:8], np.where(state.eligible, state.marginal_cost, 0), 1e-6
    )
    assert FV(state, Rider(1, 2, state.time_s), 6)[:4].tolist() == [1, 0, 1, 0]
    np.testing.assert_array_equal(FV(state, rider, 6), row)


def test_mistakes_get_clear_errors(rows):
    agent = DQNPureJax(FLAT)
    for call, message in [
        (lambda: DQNPureJax(HyperParams(nn_sizes=[5, 4])), f"must start with {SIZE}"),
        (lambda: DQNPureJax(FLAT, nnx.Linear(SIZE, 3, rngs=nnx.Rngs(0))), "must give 4 values"),
        (lambda: agent.TrainStep(rows[:2], [0], [0, 0], rows[:2]), "one length"),
        (lambda: agent.TrainStep(rows[:1], [4], [0], rows[:1]), "cars from 0 to 3"),
        (lambda: agent.TrainStep(rows[:1], [0], [np.nan], rows[:1]), "not finite"),
        (lambda: steps(RLAssigner(FLAT), "lunch"), "is for 6 floors and 4 cars"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.slow
def test_a_saved_policy_gives_the_same_values(tmp_path, rows):
    agent = DQNPureJax(HyperParams(seed=4, reward_scale=50, reward_centre=-50))
    agent.TrainStep(rows, np.zeros(len(rows)), np.full(len(rows), -900), rows)
    Policy(agent.hparams, agent.weights()).save(tmp_path / "policy.npz")
    loaded = DQNPureJax.from_policy(Policy.load(tmp_path / "policy.npz"))
    np.testing.assert_array_equal(loaded.q_values(rows), agent.q_values(rows))


def test_a_policy_is_written_in_the_current_format_with_every_key(tmp_path):
    Policy(HyperParams(), {}).save(tmp_path / "policy.npz")
    about = json.loads(str(np.load(tmp_path / "policy.npz")["about"]))
    assert about["format_version"] == 3
    assert about["hparams"].keys() == {field.name for field in dataclasses.fields(HyperParams)}
    assert (about["agent"]["network"], about["stored_seed"], about["learned"]) == (
        "default",
        None,
        [],
    )


@pytest.mark.parametrize("hparams", [HyperParams(), FLAT])
def test_a_spec_alone_gives_the_agent_that_acts_and_the_one_that_learns(hparams, rows):
    spec = pickle.loads(pickle.dumps(AgentSpec.of(hparams)))
    assert AgentSpec.of(hparams, spec.parts_table()) == spec
    np.testing.assert_array_equal(
        QFunction(spec).q_values(rows), DQNPureJax(hparams).q_values(rows)
    )


def test_split_features_names_every_column_and_works_under_jit():
    rider, state, _, _ = steps(scenario=BANKS)[30]
    hparams = HyperParams(gamma=0.9, reward_scale=10, reward_centre=-50)
    inputs = jax.jit(lambda fvs: split_features(fvs, hparams))(FV(state, rider, 6)[None])
    assert inputs.eligible[0].tolist() == state.eligible.tolist()
    expected = (50 - state.marginal_cost[state.eligible]) / 10
    np.testing.assert_allclose(inputs.reward[0][state.eligible], expected, atol=1e-5)
    assert np.flatnonzero(inputs.rider).tolist() == [rider.origin, 6 + rider.destination]
    assert inputs.plans.shape[:3] == (1, 2, 4)
    assert sum(part.size for part in inputs if part is not None) == SIZE
