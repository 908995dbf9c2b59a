"""Figures that show what a learner believes. docs/reference/metrics.md defines each."""

import jax
import jax.numpy as jnp

from controllers.dqn import td_target
from controllers.neural.acting import Model, QFunction, Variables, compiled
from controllers.observations import marginal_costs, split_features
from controllers.transitions import Transitions


def diagnose(agent: QFunction, batch: Transitions) -> dict[str, float]:
    """Of the policy's network on this batch, in the units of the reward."""
    figures = compiled(_figures, agent.model)(agent.variables, batch)
    return {name: float(value) for name, value in jax.device_get(figures).items()}


def _figures(model: Model, variables: Variables, batch: Transitions) -> dict[str, jax.Array]:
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
    costs = jnp.where(eligible, marginal_costs(flat.fvs, hparams), jnp.inf)
    return {
        "mean_q": hparams.unscaled(taken.mean()),
        "td_error": unit * jnp.abs(targets - taken).mean(),
        "action_gap": unit * gaps.mean(where=eligible.sum(axis=1) > 1),
        "etd_agreement": (costs[rows, best] == costs.min(axis=1)).mean(),
    }
