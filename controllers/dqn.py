"""DQN's target, loss and update, as pure functions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from controllers.transitions import Transitions
from utils.hyper_params import HyperParams

Params = Any  # nested dictionaries of arrays

_MUON_RATE = 2.0  # the spectral norm of a matrix's step, in learning rates


class Learning(NamedTuple):
    """All that an update changes."""

    trained: Params
    averaged: Params  # the target network, and the policy
    optimiser: optax.OptState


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


def _wide_matrices(params: Params) -> Params:
    matrix = optax.contrib.MuonDimensionNumbers()
    return jax.tree.map(lambda a: matrix if a.ndim == 2 and min(a.shape) > 8 else None, params)


@dataclass(frozen=True)
class DQN:
    """A network's structure with its settings. `fixed` is whatever it holds besides parameters."""

    graph: nnx.GraphDef[Any]
    hparams: HyperParams

    def optimiser(self) -> optax.GradientTransformation:
        """Muon for the wide matrices and Adam for the rest, at a learning rate of 1."""
        muon = optax.contrib.muon(
            _MUON_RATE, adam_learning_rate=1.0, muon_weight_dimension_numbers=_wide_matrices
        )
        return optax.chain(optax.clip_by_global_norm(self.hparams.max_gradient_norm), muon)

    def values(self, params: Params, fixed: Params, fvs: jax.Array) -> jax.Array:
        return jnp.asarray(self._network(params, fixed)(fvs))

    def greedy(self, params: Params, fixed: Params, fvs: jax.Array) -> jax.Array:
        values = self.values(params, fixed, fvs)
        return jnp.where(self._eligible(fvs), values, -jnp.inf).argmax(axis=1)

    def loss(
        self, trained: Params, averaged: Params, fixed: Params, batch: Transitions
    ) -> jax.Array:
        flat = Transitions(*(array.reshape(-1, *array.shape[2:]) for array in batch))
        fvs, next_fvs = flat.fvs.astype(jnp.float32), flat.next_fvs.astype(jnp.float32)
        next_values = self.values(averaged, fixed, next_fvs)
        double = self.hparams.double_dqn
        targets = jax.vmap(td_target)(
            self.hparams.scaled(flat.returns, flat.discounts),
            flat.discounts,
            next_values,
            self.values(trained, fixed, next_fvs) if double else next_values,
            self._eligible(next_fvs),
        )
        errors = jax.lax.stop_gradient(targets) - self._chosen(trained, fixed, fvs, flat.actions)
        errors = cancel_shared_noise(errors.reshape(batch.actions.shape), self.hparams.shared_error)
        return jnp.mean(optax.huber_loss(errors, delta=self.hparams.huber_delta))

    def update(
        self, learning: Learning, fixed: Params, batches: Transitions, learning_rate: jax.Array
    ) -> tuple[Learning, jax.Array]:
        """One step for each batch along the first axis. Returns the mean loss too."""

        def step(learning: Learning, batch: Transitions) -> tuple[Learning, jax.Array]:
            trained, averaged, optimiser = learning
            loss, gradients = jax.value_and_grad(self.loss)(trained, averaged, fixed, batch)
            changes, optimiser = self.optimiser().update(gradients, optimiser, trained)
            trained = optax.apply_updates(trained, optax.tree.scale(learning_rate, changes))
            averaged = optax.incremental_update(trained, averaged, self.hparams.target_rate)
            return Learning(trained, averaged, optimiser), loss

        learning, losses = jax.lax.scan(step, learning, batches)
        return learning, losses.mean()

    def _chosen(self, params: Params, fixed: Params, fvs: jax.Array, actions: jax.Array) -> Any:
        network = self._network(params, fixed)
        if hasattr(network, "chosen"):
            return network.chosen(fvs, actions)
        return jnp.take_along_axis(network(fvs), actions[:, None], axis=1)[:, 0]

    def _network(self, params: Params, fixed: Params) -> Any:
        return nnx.merge(self.graph, params, fixed)

    def _eligible(self, fvs: jax.Array) -> jax.Array:
        return fvs[:, : self.hparams.num_elevators] > 0
