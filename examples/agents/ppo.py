"""PPO (Schulman and others, 2017) on the vector environment, with a network shared by the cars.

python examples/agents/ppo.py [SCENARIO] [ITERATIONS]

It shows a loop of one's own round the loss of `learn.py --agent ppo`, and needs the `gym` extra.
A car's logit starts as minus its marginal cost, so PPO starts near ETD.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from controllers.ppo import clipped_loss
from controllers.protocol import BatchController
from controllers.rl import split_features, zero_inputs
from evaluation.comparison import compare
from simulator.env import HoistwayVectorEnv
from simulator.scenario_files import load_scenario
from utils.hyper_params import HyperParams

ITERATIONS, BUILDINGS, STEPS, EPOCHS, MINIBATCHES = 300, 64, 128, 2, 8
GAMMA, LAMBDA, CLIP, LEARNING_RATE, WIDTH = 0.97, 0.8, 0.2, 2e-3, 32
USUAL_REWARD = -60.0  # rewards are centred and scaled by it
SHARPNESS = 20.0  # the logits that one such scaled reward is worth


class Samples(NamedTuple):
    fvs: Any
    actions: Any
    log_chances: Any
    advantages: Any
    returns: Any


class ActorCritic(nnx.Module):
    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams, example = hparams, zero_inputs(hparams)
        self.embed = nnx.Linear(example.plans.shape[-1], WIDTH, rngs=rngs)
        self.encode = nnx.Linear(WIDTH, WIDTH, rngs=rngs)
        self.traffic = nnx.Linear(example.traffic.shape[-1], WIDTH, rngs=rngs)
        self.actor, self.critic = (nnx.Linear(WIDTH, WIDTH, rngs=rngs) for _ in range(2))
        self.logit = nnx.Linear(WIDTH, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.value = nnx.Linear(WIDTH, 1, rngs=rngs)

    def __call__(self, fvs: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The log of each car's chance, and the state's value."""
        inputs = split_features(fvs, self.hparams)
        encoded = nnx.hard_silu(self.encode(nnx.hard_silu(self.embed(inputs.plans))))
        summed = encoded[:, 0].sum(axis=1) + self.traffic(inputs.traffic)
        after = summed[:, None] + encoded[:, 1] - encoded[:, 0]  # after each choice
        logits = SHARPNESS * (inputs.reward + self.logit(nnx.hard_silu(self.actor(after)))[..., 0])
        log_chances = nnx.log_softmax(jnp.where(inputs.eligible, logits, -1e9))
        # A state is worth about its best known reward, plus what comes after.
        known = jnp.where(inputs.eligible, inputs.reward, -jnp.inf).max(axis=1)
        return log_chances, known + self.value(nnx.hard_silu(self.critic(summed)))[:, 0]


@partial(jax.jit, static_argnums=0)
def run(graph: Any, params: Any, fvs: Any) -> Any:
    return nnx.merge(graph, params)(fvs)


class Greedy(BatchController):
    def __init__(self, graph: Any, params: Any) -> None:
        self.graph, self.params = graph, params

    def pick_batch(self, batch: Any) -> Any:
        return np.argmax(np.asarray(run(self.graph, self.params, batch.features())[0]), axis=1)


def loss(params: Any, graph: Any, samples: Samples) -> Any:
    log_chances, values = run(graph, params, samples.fvs)
    taken = log_chances[jnp.arange(len(values)), samples.actions]
    of_the_actor = clipped_loss(taken, samples.log_chances, samples.advantages, CLIP)
    return optax.huber_loss(values, samples.returns).mean() + of_the_actor.mean()


def collect(
    env: Any, fvs: Any, ended: Any, graph: Any, params: Any, rng: Any
) -> tuple[Samples, Any, Any]:
    """Returns the samples, the observation to go on from, and which episodes have just ended."""
    steps = []
    for _ in range(STEPS):
        log_chances, values = map(np.asarray, run(graph, params, fvs))
        actions = np.argmax(log_chances + rng.gumbel(size=log_chances.shape), axis=1)
        next_fvs, rewards, _, truncated, _ = env.step(actions)
        taken = log_chances[np.arange(BUILDINGS), actions]
        steps.append((fvs, actions, taken, values, rewards, truncated, ~ended))
        fvs, ended = next_fvs, truncated
    columns = map(np.array, zip(*steps, strict=True))
    seen, actions, taken, values, rewards, truncated, is_decision = columns
    next_values = np.vstack([values[1:], run(graph, params, fvs)[1]])
    errors = (rewards - USUAL_REWARD) / -USUAL_REWARD + GAMMA * next_values - values
    advantages = errors.copy()
    for step in reversed(range(STEPS - 1)):
        advantages[step] += GAMMA * LAMBDA * advantages[step + 1] * ~truncated[step]
    parts = seen, actions, taken, advantages, advantages + values
    # The step after an episode's end only starts the next one, so it is left out.
    return Samples(*(part[is_decision] for part in parts)), fvs, ended


def train(scenario: str, iterations: int = ITERATIONS, seed: int = 0) -> Iterator[Greedy]:
    """Yields the policy after each iteration."""
    loaded, rng = load_scenario(scenario), np.random.default_rng(seed)
    hparams = HyperParams(
        num_floors=loaded.building.floors,
        num_elevators=loaded.num_cars,
        reward_scale=-USUAL_REWARD,
        reward_centre=USUAL_REWARD,
    )
    graph, params = nnx.split(ActorCritic(hparams, nnx.Rngs(seed)))
    rate = optax.linear_schedule(LEARNING_RATE, 0, iterations * EPOCHS * MINIBATCHES)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))
    moments = optimiser.init(params)

    @jax.jit
    def update(params: Any, moments: Any, samples: Samples) -> Any:
        changes, moments = optimiser.update(jax.grad(loss)(params, graph, samples), moments)
        return optax.apply_updates(params, changes), moments

    env = HoistwayVectorEnv(BUILDINGS, loaded)
    fvs, _ = env.reset(seed=seed * BUILDINGS)
    ended = np.zeros(BUILDINGS, bool)
    for _ in range(iterations):
        samples, fvs, ended = collect(env, fvs, ended, graph, params, rng)
        for _ in range(EPOCHS):
            # A few samples come twice, since each size of minibatch would be compiled anew.
            order = np.resize(rng.permutation(len(samples.fvs)), BUILDINGS * STEPS)
            for rows in order.reshape(MINIBATCHES, -1):
                minibatch = Samples(*(part[rows] for part in samples))
                params, moments = update(params, moments, minibatch)
        yield Greedy(graph, params)


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "lobby"
    iterations = int(sys.argv[2]) if len(sys.argv) > 2 else ITERATIONS
    for iteration, policy in enumerate(train(name, iterations), start=1):  # noqa: B007
        if iteration % 20 == 0:
            print(f"iteration {iteration}", flush=True)
    print(compare({"etd": "etd", "ppo": policy}, name))
