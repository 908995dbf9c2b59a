"""Figures that show what a learner believes. docs/reference/metrics.md defines each."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.dqn import td_target
from controllers.neural.acting import Model, QFunction, Variables, compiled
from controllers.observations import marginal_costs, split_features
from controllers.ppo import entropy, log_chances
from controllers.transitions import Transitions
from utils.hyper_params import HyperParams


def diagnose(agent: QFunction, batch: Transitions) -> dict[str, float]:
    """Of the policy's network on this batch, in the units of the reward."""
    figures = compiled(_of_ppo if agent.hparams.on_policy else _of_dqn, agent.model)(
        agent.variables, batch
    )
    return {name: float(value) for name, value in jax.device_get(figures).items()}


def _of_dqn(model: Model, variables: Variables, batch: Transitions) -> dict[str, jax.Array]:
    hparams, flat = model.hparams, batch.in_single_precision().flat()
    rows, unit = jnp.arange(len(flat.fvs)), hparams.scale
    both = jnp.concatenate([flat.fvs, flat.next_fvs])
    values, next_values = jnp.split(model.values(variables, both), 2)
    eligible, next_eligible = jnp.split(split_features(both, hparams).eligible, 2)
    returns = hparams.scaled(flat.returns, flat.discounts)
    targets = jax.vmap(td_target)(returns, flat.discounts, next_values, next_values, next_eligible)
    taken = values[rows, flat.actions]

    allowed = jnp.where(eligible, values, -jnp.inf)
    best = allowed.argmax(axis=1)
    gaps = allowed.max(axis=1) - allowed.at[rows, best].set(-jnp.inf).max(axis=1)
    return _agreement(hparams, flat.fvs, best) | {
        "mean_q": hparams.unscaled(taken.mean()),
        "td_error": unit * jnp.abs(targets - taken).mean(),
        "action_gap": unit * gaps.mean(where=eligible.sum(axis=1) > 1),
    }


def _of_ppo(model: Model, variables: Variables, batch: Transitions) -> dict[str, jax.Array]:
    hparams, flat = model.hparams, batch.in_single_precision().flat()
    network: Any = nnx.merge(model.acting, *variables)
    errors = model.algorithm(hparams).td_errors(network, network, flat)
    each = log_chances(
        model.values(variables, flat.fvs), split_features(flat.fvs, hparams).eligible
    )
    return _agreement(hparams, flat.fvs, each.argmax(axis=1)) | {
        "mean_q": hparams.unscaled(network.state_value(flat.fvs).mean()),
        "td_error": hparams.scale * jnp.abs(errors).mean(),
        "entropy": entropy(each).mean(),
    }


def _agreement(hparams: HyperParams, fvs: jax.Array, best: jax.Array) -> dict[str, jax.Array]:
    """Raw rows do not tell what ETD would choose."""
    if hparams.is_raw:
        return {}
    costs = jnp.where(split_features(fvs, hparams).eligible, marginal_costs(fvs, hparams), jnp.inf)
    return {"etd_agreement": (costs[jnp.arange(len(best)), best] == costs.min(axis=1)).mean()}
