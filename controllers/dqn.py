"""The DQN algorithm: what a network's outputs mean, and the loss that trains them."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from controllers.observations import split_features
from controllers.transitions import Transitions
from utils.hyper_params import HyperParams

__all__ = ["DQN", "Transitions", "cancel_shared_noise", "td_target"]

Network = Any  # a Flax module, with its weights


def td_target(
    scaled_return: jax.Array,
    discount: jax.Array,
    next_values: jax.Array,
    next_preferences: jax.Array,
    next_eligible: jax.Array,
) -> jax.Array:
    """For one transition. Plain DQN prefers by the values themselves, double DQN by others."""
    best = jnp.where(next_eligible, next_preferences, -jnp.inf).argmax()
    return scaled_return + jnp.where(discount > 0, discount * next_values[best], 0)


def cancel_shared_noise(errors: jax.Array, kept: float) -> jax.Array:
    """Shrink the part of the TD errors, [decision, twin], that twins have in common.

    Most of a return's noise comes from who happens to arrive next. Twins meet the same riders,
    so that noise is in their mean error, and what their states are worth is in the differences.
    """
    if errors.shape[1] == 1:
        return errors
    return errors - (1 - kept) * errors.mean(axis=1, keepdims=True)


class DQN:
    """An algorithm of one's own overrides `values` or `loss`. They are pure, and run under `jit`.

    If it needs a kind of network, it names that class in a class attribute `network`.
    """

    def __init__(self, hparams: HyperParams) -> None:
        self.hparams = hparams

    def values(self, network: Network, fvs: jax.Array) -> jax.Array:
        """Scaled Q-values, [row, car]. The policy takes the best eligible car."""
        return jnp.asarray(network(fvs))

    def loss(self, trained: Network, averaged: Network, batch: Transitions) -> jax.Array:
        """For each transition, [decision, twin]. Only `trained` gets a gradient."""
        hparams, flat = self.hparams, batch.flat()
        next_values = self.values(averaged, flat.next_fvs)
        targets = jax.vmap(td_target)(
            hparams.scaled(flat.returns, flat.discounts),
            flat.discounts,
            next_values,
            self.values(trained, flat.next_fvs) if hparams.double_dqn else next_values,
            split_features(flat.next_fvs, hparams).eligible,
        )
        errors = jax.lax.stop_gradient(targets) - self._chosen(trained, flat.fvs, flat.actions)
        errors = cancel_shared_noise(errors.reshape(batch.actions.shape), hparams.shared_error)
        return jnp.asarray(optax.huber_loss(errors, delta=hparams.huber_delta))

    def _chosen(self, network: Network, fvs: jax.Array, actions: jax.Array) -> Any:
        if hasattr(network, "chosen"):
            return network.chosen(fvs, actions)
        return jnp.take_along_axis(self.values(network, fvs), actions[:, None], axis=1)[:, 0]
