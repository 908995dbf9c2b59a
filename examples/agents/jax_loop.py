"""A whole training loop inside `jax.jit`: an actor-critic that starts from the marginal costs.

python examples/agents/jax_loop.py [UPDATES]

`JaxEnv.step` calls back to the simulator, so acting and learning are both inside one `lax.scan`.
It needs the `gym` extra.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import optax

from controllers.jax_env import JaxEnv, TimeStep
from controllers.ppo import log_chances
from controllers.rl import split_features, zero_inputs
from utils.hyper_params import HyperParams

BUILDINGS, STEPS, GAMMA, USUAL_COST = 64, 32, 0.95, 50.0
LOBBY = HyperParams(num_floors=6, num_elevators=4, reward_scale=USUAL_COST)

Weights = dict[str, jax.Array]


def network(weights: Weights, now: TimeStep) -> tuple[jax.Array, jax.Array]:
    """The log of each car's chance, and the state's value. Both are linear in the cars' plans."""
    inputs = split_features(now.observation, LOBBY)
    without, with_rider = inputs.plans[:, 0], inputs.plans[:, 1]
    logits = weights["greed"] * inputs.reward + (with_rider - without) @ weights["actor"]
    return log_chances(logits, now.action_mask), without.mean(axis=1) @ weights["critic"]


def loss(weights: Weights, before: TimeStep, actions: jax.Array, after: TimeStep) -> jax.Array:
    chances, value = network(weights, before)
    _, later = network(weights, after._replace(observation=after.final_observation))
    error = jax.lax.stop_gradient(1 + after.reward / USUAL_COST + GAMMA * later) - value
    taken = jnp.take_along_axis(chances, actions[:, None], axis=1)[:, 0]
    return jnp.mean(error**2 - jax.lax.stop_gradient(error) * taken)


def train(updates: int, seed: int = 0) -> jax.Array:
    """Returns the mean cost of a rider while the episodes of each update were played."""
    env, optimiser = JaxEnv(BUILDINGS, scenario="lobby"), optax.adam(0.3)

    def update(carried: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        weights, moments, now = carried

        def act(before: TimeStep, key: jax.Array) -> tuple[TimeStep, Any]:
            actions = jax.random.categorical(key, network(weights, before)[0])
            after = env.step(actions)
            return after, (before, actions, after)

        now, steps = jax.lax.scan(act, now, jax.random.split(key, STEPS))
        flat = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), steps)
        changes, moments = optimiser.update(jax.grad(loss)(weights, *flat), moments)
        return (optax.apply_updates(weights, changes), moments, now), -steps[2].reward.mean()

    @jax.jit
    def whole_run(seed: jax.Array) -> jax.Array:
        zeros = jnp.zeros(zero_inputs(LOBBY).plans.shape[-1])
        weights = {"greed": jnp.array(40.0), "actor": zeros, "critic": zeros}
        start = weights, optimiser.init(weights), env.reset(seed * BUILDINGS)
        return jax.lax.scan(update, start, jax.random.split(jax.random.key(seed), updates))[1]

    return jnp.asarray(whole_run(seed))


if __name__ == "__main__":
    costs = train(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
    fifths = ", ".join(f"{part.mean():.1f}" for part in jnp.array_split(costs, 5))
    print(f"A rider's mean cost in each fifth of the run: {fifths}")
