"""Networks from feature rows, [decision, feature], to scaled Q-values, [decision, car]."""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.observations import split_features
from simulator.kernel.features import layout
from utils.hyper_params import HyperParams


def _activate(x: jax.Array) -> jax.Array:
    """Hard SiLU: it learns better than ReLU here, and needs no exponential."""
    return x * jnp.clip(x * (1 / 6) + 0.5, 0, 1)


class Layers(nnx.Module):
    """Dense layers with an activation between them. On its own, the flat network."""

    def __init__(self, sizes: Sequence[int], rngs: nnx.Rngs) -> None:
        self.layers = nnx.List([nnx.Linear(a, b, rngs=rngs) for a, b in pairwise(sizes)])

    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.layers[0](x)
        for layer in self.layers[1:]:
            x = layer(_activate(x))
        return x


class PlanNetwork(nnx.Module):
    """Q(state, car) = the known reward + γ·V(the group after the assignment).

    V encodes each car's plan with one shared network, sums over the cars, and maps that and
    the recent traffic to a number. With γ = 0 this is ETD, so all that it learns is foresight.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        at, width = layout(hparams.num_floors, hparams.num_elevators), hparams.hidden_size
        self.encoder = Layers([at.plan_size, width, width], rngs)
        self.traffic = nnx.Linear(at.plans - at.traffic, width, use_bias=False, rngs=rngs)
        self.head = Layers([width, width, width, 1], rngs)

    def __call__(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)
        encoded = self._encode(inputs.plans)
        without, with_rider = encoded[:, 0], encoded[:, 1]
        # Only the chosen car's plan differs between actions: two encodings per car serve them all.
        groups = without.sum(axis=1, keepdims=True) + with_rider - without
        values = self._value(groups, inputs.traffic[:, None])
        return jnp.asarray(inputs.reward + self.hparams.gamma * values)

    def chosen(self, fvs: jax.Array, actions: jax.Array) -> jax.Array:
        """The Q-value of one car per decision, for half the work."""
        inputs = split_features(fvs, self.hparams)
        is_chosen = actions[:, None] == jnp.arange(self.hparams.num_elevators)
        after = jnp.where(is_chosen[..., None], inputs.plans[:, 1], inputs.plans[:, 0])
        value = self._value(self._encode(after).sum(axis=1), inputs.traffic)
        return jnp.sum(inputs.reward * is_chosen, axis=1) + self.hparams.gamma * value

    def _encode(self, plans: jax.Array) -> jax.Array:
        encoded = _activate(self.encoder(plans.reshape(-1, plans.shape[-1])))
        return encoded.reshape(*plans.shape[:-1], -1)

    def _value(self, groups: jax.Array, traffic: jax.Array) -> jax.Array:
        return self.head(groups + self.traffic(traffic))[..., 0]


def flat_network(hparams: HyperParams, rngs: nnx.Rngs) -> nnx.Module:
    return Layers(hparams.nn_sizes or (), rngs)
