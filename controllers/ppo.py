"""PPO (Schulman and others, 2017): what a network's outputs mean, and the loss that trains them."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from controllers.dqn import Network, cancel_shared_noise
from controllers.networks import actor_critic
from controllers.observations import split_features
from controllers.transitions import OnPolicyTransitions, Transitions
from utils.hyper_params import HyperParams

__all__ = ["PPO", "clipped_loss", "log_chances"]


def log_chances(logits: jax.Array, eligible: jax.Array) -> jax.Array:
    return jax.nn.log_softmax(jnp.where(eligible, logits, -1e9))


def clipped_loss(
    log_chance: jax.Array, log_chance_before: jax.Array, advantages: jax.Array, clip_ratio: float
) -> jax.Array:
    """For each action that was taken. The advantages are standardised over them all."""
    ratio = jnp.exp(log_chance - log_chance_before)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return -jnp.minimum(ratio * advantages, ratio.clip(1 - clip_ratio, 1 + clip_ratio) * advantages)


class ActorCritic(nnx.Module, actor_critic.ActorCritic):
    xp = jnp


class PPO:
    """It has the methods of `DQN`, and an algorithm of one's own may override them likewise."""

    on_policy = True

    def __init__(self, hparams: HyperParams) -> None:
        self.hparams = hparams

    def assemble(self, new_network: Callable[[], Network]) -> Network:
        """One that has no `logits` and `state_value` is made twice."""
        network = new_network()
        if actor_critic.has_logits(network):
            return network
        return ActorCritic(network, new_network(), self.hparams)

    def values(self, network: Network, fvs: jax.Array) -> jax.Array:
        """Logits, [row, choice]. Training draws from them, and the policy takes the best."""
        return jnp.asarray(network.logits(fvs))

    def loss(self, trained: Network, averaged: Network, batch: Transitions) -> jax.Array:
        """For each transition, [decision, twin]."""
        assert isinstance(batch, OnPolicyTransitions)
        hparams, flat, shape = self.hparams, batch.flat(), batch.actions.shape
        errors = self.td_errors(trained, averaged, flat).reshape(shape)
        errors = cancel_shared_noise(errors, hparams.shared_error)
        each = log_chances(
            self.values(trained, flat.fvs), split_features(flat.fvs, hparams).eligible
        )
        taken = jnp.take_along_axis(each, flat.actions[:, None], axis=1).reshape(shape)
        advantages = jax.lax.stop_gradient(errors)
        return jnp.asarray(
            clipped_loss(taken, batch.log_chances, advantages, hparams.clip_ratio)
            + optax.huber_loss(errors, delta=hparams.huber_delta)
            - hparams.entropy_weight * entropy(each).reshape(shape)
        )

    def td_errors(self, trained: Network, averaged: Network, flat: Transitions) -> jax.Array:
        later = flat.discounts * averaged.state_value(flat.next_fvs)
        targets = self.hparams.scaled(flat.returns, flat.discounts) + later
        return jnp.asarray(jax.lax.stop_gradient(targets) - trained.state_value(flat.fvs))


def entropy(each: jax.Array) -> jax.Array:
    """Of each row of log chances."""
    return -(jnp.exp(each) * each).sum(axis=1)
