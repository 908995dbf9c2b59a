"""Networks from feature rows, [decision, feature], to scaled Q-values, [decision, car]."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.observations import Inputs, split_features, zero_inputs
from controllers.parts.spec import flat_sizes
from simulator.kernel.rows.flat import layout
from simulator.kernel.rows.relative import RelativeColumn
from utils.hyper_params import HyperParams

_USUAL_CARS = 4

Encode = Callable[[jax.Array], jax.Array]


def activate(x: jax.Array) -> jax.Array:
    """Hard SiLU: it learns better than ReLU here, and needs no exponential."""
    return x * jnp.clip(x * (1 / 6) + 0.5, 0, 1)


class Layers(nnx.Module):
    """Dense layers with an activation between them."""

    def __init__(self, sizes: Sequence[int], rngs: nnx.Rngs) -> None:
        self.layers = nnx.List([nnx.Linear(a, b, rngs=rngs) for a, b in pairwise(sizes)])

    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.layers[0](x)
        for layer in self.layers[1:]:
            x = layer(activate(x))
        return x


class PlanNetwork(nnx.Module):
    """Q(state, car) = the known reward + γ·V(all the cars' plans after the assignment).

    V encodes each car's plan with one shared network, sums over the cars, and maps that and
    the recent traffic to a number. With γ = 0 this is ETD, so all that it learns is foresight.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        at, width = layout(hparams.num_floors, hparams.num_elevators), hparams.hidden_size
        context_size = _context(zero_inputs(hparams)).shape[1]
        self.encoder = Layers([at.plan_size, width, width], rngs)
        self.traffic = nnx.Linear(context_size, width, use_bias=False, rngs=rngs)
        self.head = Layers([width, width, width, 1], rngs)

    def __call__(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)
        encoded = self._encode(inputs.plans)
        without, with_rider = encoded[:, 0], encoded[:, 1]
        # Only the chosen car's plan differs between actions: two encodings per car serve them all.
        sums = _sum_over_cars(without)[:, None] + with_rider - without
        values = self._value(sums, _context(inputs)[:, None])
        return jnp.asarray(inputs.reward + self.hparams.gamma * values)

    def chosen(self, fvs: jax.Array, actions: jax.Array) -> jax.Array:
        """The Q-value of one car per decision, for half the work."""
        inputs = split_features(fvs, self.hparams)
        is_chosen = actions[:, None] == jnp.arange(self.hparams.num_elevators)
        after = _plans_after(inputs, is_chosen)
        value = self._value(_sum_over_cars(self._encode(after)), _context(inputs))
        return jnp.sum(inputs.reward * is_chosen, axis=1) + self.hparams.gamma * value

    def _encode(self, plans: jax.Array) -> jax.Array:
        return on_rows(lambda rows: activate(self.encoder(rows)), plans)

    def _value(self, sums: jax.Array, context: jax.Array) -> jax.Array:
        return on_rows(self.head, sums + self.traffic(context))[..., 0]


class AnyBuildingNetwork(nnx.Module):
    """`PlanNetwork` for any number of floors and cars.

    The building and its traffic set the gain and the offset of each unit that reads a plan. The
    encodings are averaged over the cars, and V grows with the riders that the cars hold.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        inputs, width = zero_inputs(hparams), hparams.hidden_size
        self.context = Layers([_context(inputs).shape[1] - 1, width, 3 * width], rngs)
        self.reader = nnx.Linear(inputs.plans.shape[-1], width, use_bias=False, rngs=rngs)
        self.encoder = nnx.Linear(width, width, rngs=rngs)
        self.head = Layers([width, width, width], rngs)
        self.value = nnx.Linear(width, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)

        def sums(encode: Encode) -> jax.Array:
            without, with_rider = encode(inputs.plans[:, 0]), encode(inputs.plans[:, 1])
            return without.sum(axis=1, keepdims=True) + with_rider - without

        return jnp.asarray(inputs.reward + self.hparams.gamma * self._values(inputs, sums))

    def chosen(self, fvs: jax.Array, actions: jax.Array) -> jax.Array:
        """The Q-value of one car per decision, for half the work."""
        inputs = split_features(fvs, self.hparams)
        is_chosen = actions[:, None] == jnp.arange(inputs.eligible.shape[1])
        after = _plans_after(inputs, is_chosen)
        value = self._values(inputs, lambda encode: encode(after).sum(axis=1, keepdims=True))
        return jnp.sum(inputs.reward * is_chosen, axis=1) + self.hparams.gamma * value[:, 0]

    def _values(self, inputs: Inputs, sums: Callable[[Encode], jax.Array]) -> jax.Array:
        """`sums` adds up the encodings of the cars, for each choice: [row, choice, unit]."""
        room, context = jnp.split(_context(inputs), [1], axis=1)
        gain, offset, background = jnp.split(self.context(context)[:, None], 3, axis=-1)
        is_a_car = inputs.plans[:, 0, :, RelativeColumn.IS_A_CAR, None]

        def encode(plans: jax.Array) -> jax.Array:
            read = activate(on_rows(self.reader, plans) * (1 + gain) + offset)
            return jnp.asarray(is_a_car * activate(on_rows(self.encoder, read)))

        cars = jnp.maximum(is_a_car.sum(axis=1, keepdims=True), 1)
        hidden = on_rows(self.head, sums(encode) * (_USUAL_CARS / cars) + background)
        return room * self.value(activate(hidden))[..., 0]


def on_rows(layer: Encode, x: jax.Array) -> jax.Array:
    """XLA multiplies one tall matrix faster than a stack of them."""
    return layer(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)


def _plans_after(inputs: Inputs, is_chosen: jax.Array) -> jax.Array:
    """[row, car, column]: the chosen car's plan with the rider, and the others' without.

    XLA fetches whole plans several times as fast as it selects column by column.
    """
    rows, cars = jnp.arange(len(is_chosen))[:, None], jnp.arange(is_chosen.shape[1])
    return (
        jnp.asarray(inputs.plans)
        .at[rows, is_chosen.astype(int), cars]
        .get(mode="promise_in_bounds")
    )


def _sum_over_cars(encoded: jax.Array) -> jax.Array:
    """[row, car, unit] to [row, unit]. XLA adds a few slices faster than it reduces an axis."""
    return reduce(jnp.add, jnp.unstack(encoded, axis=1))


def _context(inputs: Inputs) -> jax.Array:
    return jnp.concatenate([inputs.traffic, inputs.extra], axis=1)


class FlatNetwork(nnx.Module):
    """Dense layers on the whole row, with a duelling head that adds to the known reward.

    The head starts at zero, so an untrained network is ETD, and noise in the returns goes into the
    state's value and not into the choice. The advantages read a layer of bounded length: else a
    long queue makes them large, and their noise makes the queue longer still.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        *sizes, cars = flat_sizes(hparams)
        zeros = nnx.initializers.zeros
        self.layers = Layers(sizes, rngs).layers
        self.value = nnx.Linear(sizes[-1], 1, kernel_init=zeros, rngs=rngs)
        self.advantages = nnx.Linear(sizes[-1], cars, kernel_init=zeros, rngs=rngs)
        self.known_weight = nnx.Param(jnp.ones(1))  # 0 in a loop with another reward

    def __call__(self, fvs: jax.Array) -> jax.Array:
        x = fvs
        for layer in self.layers:
            x = activate(layer(x))
        advantages = self.advantages(x * jax.lax.rsqrt(1 + jnp.sum(x * x, axis=1, keepdims=True)))
        weight = jax.lax.stop_gradient(self.known_weight[...])
        known = weight * split_features(fvs, self.hparams).reward
        return jnp.asarray(
            known + self.value(x) + advantages - advantages.mean(axis=1, keepdims=True)
        )


def plain_flat_network(hparams: HyperParams, rngs: nnx.Rngs) -> nnx.Module:
    """The flat network of `learn.py`: dense layers, and no head."""
    return Layers(flat_sizes(hparams), rngs)
