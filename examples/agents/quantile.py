"""Quantile regression DQN (Dabney and others, 2018): it learns the distribution of the return.

python learn.py --agent examples/agents/quantile.py:QuantileDQN
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from controllers.dqn import DQN, Transitions
from controllers.rl import split_features, zero_inputs
from utils.hyper_params import HyperParams

QUANTILES = 8


class QuantileNetwork(nnx.Module):
    """[row, car, quantile]: the known reward, plus γ times the quantiles of what follows."""

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams, width, example = hparams, hparams.hidden_size, zero_inputs(hparams)
        self.embed = nnx.Linear(example.plans.shape[-1], width, rngs=rngs)
        self.encode = nnx.Linear(width, width, rngs=rngs)
        self.traffic = nnx.Linear(example.traffic.shape[-1], width, rngs=rngs)
        self.hidden = nnx.Linear(width, width, rngs=rngs)
        self.out = nnx.Linear(width, QUANTILES, rngs=rngs)

    def __call__(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)
        encoded = nnx.hard_silu(self.encode(nnx.hard_silu(self.embed(inputs.plans))))
        without, with_rider = encoded[:, 0], encoded[:, 1]
        sums = without.sum(axis=1, keepdims=True) + with_rider - without  # after each choice
        hidden = nnx.hard_silu(self.hidden(sums + self.traffic(inputs.traffic)[:, None]))
        return jnp.asarray(inputs.reward[..., None] + self.hparams.gamma * self.out(hidden))


class QuantileDQN(DQN):
    network = QuantileNetwork

    def values(self, network: Any, fvs: jax.Array) -> jax.Array:
        """The policy is neutral to risk. A mean of the lower quantiles would make it careful."""
        return jnp.asarray(network(fvs).mean(axis=-1))

    def loss(self, trained: Any, averaged: Any, batch: Transitions) -> jax.Array:
        hparams, flat = self.hparams, batch.flat()
        rows = jnp.arange(len(flat.fvs))
        ahead = averaged(flat.next_fvs)
        eligible = split_features(flat.next_fvs, hparams).eligible
        best = jnp.where(eligible, ahead.mean(axis=-1), -jnp.inf).argmax(axis=1)
        returns = hparams.scaled(flat.returns, flat.discounts)
        targets = returns[:, None] + flat.discounts[:, None] * ahead[rows, best]

        # [decision, twin, predicted quantile, target quantile]
        errors = targets[:, None, :] - trained(flat.fvs)[rows, flat.actions][:, :, None]
        errors = errors.reshape(*batch.actions.shape, QUANTILES, QUANTILES)
        if hparams.twins > 1:  # what twins have in common is mostly the luck of who came next
            errors -= (1 - hparams.shared_error) * errors.mean(axis=(1, 2, 3), keepdims=True)

        levels = (jnp.arange(QUANTILES)[:, None] + 0.5) / QUANTILES
        weights = jnp.abs(levels - (errors < 0))
        losses = weights * optax.huber_loss(errors, delta=hparams.huber_delta)
        return jnp.asarray(losses.mean(axis=(2, 3)))
