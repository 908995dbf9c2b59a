"""The built-in networks as Flax modules, which can be trained."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.networks import layers, plans, raw
from controllers.observations import split_features
from utils.hyper_params import HyperParams


class _Layers(nnx.Module, layers.Layers):
    pass


class _FlaxKit(layers.Kit):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self._rngs = rngs

    def dense(self, inputs: int, outputs: int, bias: bool = True, from_zero: bool = False) -> Any:
        start = nnx.initializers.zeros if from_zero else nnx.initializers.lecun_normal()
        return nnx.Linear(inputs, outputs, use_bias=bias, kernel_init=start, rngs=self._rngs)

    def layers(self, sizes: Sequence[int]) -> Any:
        return _Layers(nnx.List([self.dense(*pair) for pair in pairwise(sizes)]))

    def one(self) -> Any:
        return nnx.Param(jnp.ones(1))


class _InFlax(nnx.Module, layers.Network):
    xp = jnp

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        layers.Network.__init__(self, hparams, _FlaxKit(rngs))

    def untrained(self, weight: Any) -> Any:
        return jax.lax.stop_gradient(weight[...])


class _ByPlans(_InFlax):
    value_of: Any

    def chosen(self, fvs: jax.Array, actions: jax.Array) -> Any:
        """The Q-value of one car per decision, for half the work."""
        inputs = split_features(fvs, self.hparams)
        rows, cars = jnp.arange(len(fvs))[:, None], jnp.arange(inputs.eligible.shape[1])
        is_chosen = actions[:, None] == cars
        # XLA fetches whole plans several times as fast as it selects column by column.
        after = jnp.asarray(inputs.plans).at[rows, is_chosen.astype(int), cars]
        value = self.value_of(inputs, after.get(mode="promise_in_bounds"))
        return jnp.sum(inputs.reward * is_chosen, axis=1) + self.hparams.gamma * value


class PlanNetwork(_ByPlans, plans.PlanNetwork):
    pass


class AnyBuildingNetwork(_ByPlans, plans.AnyBuildingNetwork):
    pass


class FlatNetwork(_InFlax, plans.FlatNetwork):
    pass


class PlainFlatNetwork(_InFlax, plans.PlainFlatNetwork):
    pass


class RawNetwork(_InFlax, raw.RawNetwork):
    pass


class DriverNetwork(_InFlax, raw.DriverNetwork):
    pass
