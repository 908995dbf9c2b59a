"""Training a network by its algorithm's loss: the optimiser, and the averaged network."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import linen, nnx

from controllers.acting import Model, Params, QFunction, compiled, filled, named_arrays
from controllers.policy_files import Weights
from controllers.spec import AgentSpec
from controllers.transitions import Transitions
from utils.archives import Arrays

_MUON_RATE = 2.0  # the spectral norm of a matrix's step, in learning rates


class Learning(NamedTuple):
    """All that an update changes."""

    trained: Params
    averaged: Params  # the target network, and the policy
    optimiser: optax.OptState


class Learner(QFunction):
    """It acts with the averaged network."""

    def __init__(self, spec: AgentSpec, network: nnx.Module | linen.Module | None = None) -> None:
        super().__init__(spec, network)
        self._trained = self.params
        self._optimiser = _optimiser(self.hparams.max_gradient_norm).init(self.params)

    @property
    def learning(self) -> Learning:
        return Learning(self._trained, self.params, self._optimiser)

    @learning.setter
    def learning(self, learning: Learning) -> None:
        self._trained, self.params, self._optimiser = learning

    def update(self, batches: Transitions, learning_rate: float) -> float:
        """One step for each batch along the first axis. Returns the mean loss."""
        update = compiled(_update, self.model)
        self.learning, loss = update(self.learning, self.fixed, batches, learning_rate)
        return float(loss)

    def set_weights(self, weights: Weights) -> None:
        """Make these both the policy and the network that training goes on from."""
        super().set_weights(weights)
        self._trained = self.params

    def state(self) -> Arrays:
        """Both networks and the optimiser."""
        return named_arrays(self.learning)

    def restore(self, state: Arrays) -> None:
        self.learning = filled(self.learning, state)


def _update(
    model: Model, learning: Learning, fixed: Params, batches: Transitions, learning_rate: jax.Array
) -> tuple[Learning, jax.Array]:
    hparams = model.hparams
    algorithm, optimiser = model.algorithm(hparams), _optimiser(hparams.max_gradient_norm)

    def loss_of(trained: Params, averaged: Params, batch: Transitions) -> jax.Array:
        networks = model.network(trained, fixed), model.network(averaged, fixed)
        return jnp.asarray(algorithm.loss(*networks, batch.in_single_precision()))

    def step(learning: Learning, batch: Transitions) -> tuple[Learning, jax.Array]:
        trained, averaged, moments = learning
        loss, gradients = jax.value_and_grad(loss_of)(trained, averaged, batch)
        changes, moments = optimiser.update(gradients, moments, trained)
        trained = optax.apply_updates(trained, optax.tree.scale(learning_rate, changes))
        averaged = optax.incremental_update(trained, averaged, hparams.target_rate)
        return Learning(trained, averaged, moments), loss

    learning, losses = jax.lax.scan(step, learning, batches)
    return learning, losses.mean()


def _optimiser(max_gradient_norm: float) -> optax.GradientTransformation:
    """Muon for the wide matrices and Adam for the rest, at a learning rate of 1."""
    muon = optax.contrib.muon(
        _MUON_RATE, adam_learning_rate=1.0, muon_weight_dimension_numbers=_wide_matrices
    )
    return optax.chain(optax.clip_by_global_norm(max_gradient_norm), muon)


def _wide_matrices(params: Params) -> Params:
    matrix = optax.contrib.MuonDimensionNumbers()
    return jax.tree.map(lambda a: matrix if a.ndim == 2 and min(a.shape) > 8 else None, params)
