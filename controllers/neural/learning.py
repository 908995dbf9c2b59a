"""Training a network by its algorithm's loss: the optimiser, and the averaged network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from controllers.neural.acting import (
    Model,
    Module,
    Params,
    QFunction,
    Variables,
    compiled,
    filled,
    named_arrays,
    variables_of,
)
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Weights
from controllers.transitions import Transitions
from utils.code.importing import own_errors
from utils.hyper_params import HyperParams
from utils.storage.archives import Arrays

_MUON_RATE = 2.0  # the spectral norm of a matrix's step, in learning rates


class Learning(NamedTuple):
    """All that an update changes."""

    trained: Params
    averaged: Params  # the target network, and the policy
    optimiser: optax.OptState
    statistics: Params
    draws: Params


class Learner(QFunction):
    """It acts with the averaged network."""

    def __init__(self, spec: AgentSpec, network: Module | None = None) -> None:
        super().__init__(spec, network)
        self._trained = self.variables.params
        self._optimiser = _optimiser(self.hparams).init(self._trained)
        self.gradient_norm = 0.0  # before clipping, and the mean of the last `update`
        self.own_figures: dict[str, float] = {}  # the same of those that the loss gave

    @property
    def learning(self) -> Learning:
        averaged, statistics, draws, _ = self.variables
        return Learning(self._trained, averaged, self._optimiser, statistics, draws)

    @learning.setter
    def learning(self, learning: Learning) -> None:
        self._trained, averaged, self._optimiser, statistics, draws = learning
        self.variables = Variables(averaged, statistics, draws, self.variables.fixed)

    def update(self, batches: Transitions, learning_rate: float, shares: Any = None) -> float:
        """One step for each batch along the first axis. Returns the mean loss.

        `shares` weighs the decisions of a batch, and has a mean of 1.
        """
        self.learning, figures = self._updated(batches, learning_rate, shares)
        loss, self.gradient_norm, self.own_figures = jax.tree.map(float, jax.device_get(figures))
        return float(loss)

    def _updated(self, batches: Transitions, rate: float, shares: Any) -> tuple[Learning, Any]:
        update = compiled(updates, self.model)
        return update(self.learning, self.variables.fixed, batches, rate, shares)  # type: ignore[no-any-return]

    def set_weights(self, weights: Weights) -> None:
        """Make these both the policy and the network that training goes on from."""
        super().set_weights(weights)
        self._trained = self.variables.params

    def state(self) -> Arrays:
        """Both networks and the optimiser."""
        return named_arrays(self.learning)

    def restore(self, state: Arrays) -> None:
        self.learning = filled(self.learning, state)


def losses(
    model: Model, trained: Params, averaged: Variables, batch: Transitions
) -> tuple[Any, Any, Variables]:
    """Also returns any figures of the algorithm's own, and the trained network's variables, which
    dropout and batch norm have moved on."""
    network = nnx.merge(model.training, *averaged._replace(params=trained))
    with own_errors():
        algorithm, target = model.algorithm(model.hparams), nnx.merge(model.acting, *averaged)
        result = algorithm.loss(network, target, batch.in_single_precision())
    each, figures = result if isinstance(result, tuple) and len(result) == 2 else (result, {})
    return each, figures, variables_of(network)


def updates(
    model: Model,
    learning: Learning,
    fixed: Params,
    batches: Transitions,
    learning_rate: jax.Array,
    shares: jax.Array | None,
    pooled: Callable[[Any], Any] = lambda tree: tree,
) -> tuple[Learning, Any]:
    """Also gives the means of the loss, the gradient norm and the algorithm's own figures. `pooled`
    averages over several learners."""
    optimiser = _optimiser(model.hparams)

    def mean_loss(trained: Params, averaged: Variables, batch: Transitions) -> Any:
        each, figures, after = losses(model, trained, averaged, batch)
        if shares is not None and each.ndim:
            each = each.reshape(len(shares), -1) * shares[:, None]
        means = {name: jnp.asarray(own, jnp.float32).mean() for name, own in figures.items()}
        return each.mean(), (means, after)

    def step(learning: Learning, batch: Transitions) -> tuple[Learning, Any]:
        trained, averaged, moments, statistics, draws = learning
        (loss, (own, after)), gradients = jax.value_and_grad(mean_loss, has_aux=True)(
            trained, Variables(averaged, statistics, draws, fixed), batch
        )
        loss, own, gradients, statistics = pooled((loss, own, gradients, after.statistics))
        changes, moments = optimiser.update(gradients, moments, trained)
        trained = optax.apply_updates(trained, optax.tree.scale(learning_rate, changes))
        averaged = optax.incremental_update(trained, averaged, model.hparams.target_rate)
        learning = Learning(trained, averaged, moments, statistics, after.draws)
        return learning, (loss, optax.tree.norm(gradients), own)

    learning, figures = jax.lax.scan(step, learning, batches)
    return learning, jax.tree.map(jnp.mean, figures)


def _optimiser(hparams: HyperParams) -> optax.GradientTransformation:
    """At a learning rate of 1. The schedule scales its steps."""
    if hparams.optimiser == "muon":
        chosen = optax.contrib.muon(
            _MUON_RATE, adam_learning_rate=1.0, muon_weight_dimension_numbers=_wide_matrices
        )
    else:
        chosen = getattr(optax, hparams.optimiser)(1.0)
    return optax.chain(optax.clip_by_global_norm(hparams.max_gradient_norm), chosen)


def _wide_matrices(params: Params) -> Params:
    matrix = optax.contrib.MuonDimensionNumbers()
    return jax.tree.map(lambda a: matrix if a.ndim == 2 and min(a.shape) > 8 else None, params)
