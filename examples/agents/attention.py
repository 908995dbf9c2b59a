"""A network in which the cars attend to one another.

python learn.py --network examples/agents/attention.py:Attention
"""

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.rl import split_features, zero_inputs
from utils.hyper_params import HyperParams

KEY_SIZE = 8


class Attention(nnx.Module):
    """Q = the known reward + γ·V(the cars' plans once the rider is assigned).

    V lets each car's plan look at the others before they are summed. So it can see, for example,
    that two cars are about to leave the lobby together.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams, width, example = hparams, hparams.hidden_size, zero_inputs(hparams)
        self.embed = nnx.Linear(example.plans.shape[-1], width, rngs=rngs)
        self.encode = nnx.Linear(width, width, rngs=rngs)
        self.query, self.key = (nnx.Linear(width, KEY_SIZE, rngs=rngs) for _ in range(2))
        self.value = nnx.Linear(width, width, rngs=rngs)
        self.traffic = nnx.Linear(example.traffic.shape[-1], width, rngs=rngs)
        self.hidden = nnx.Linear(width, width, rngs=rngs)
        self.out = nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)
        encoded = self._encode(inputs.plans)
        # [row, chosen car, car, unit]: only the chosen car's plan has the rider.
        is_chosen = jnp.eye(inputs.eligible.shape[1], dtype=bool)[..., None]
        after = jnp.where(is_chosen, encoded[:, None, 1], encoded[:, None, 0])
        value = self._value(after, inputs.traffic[:, None])
        return jnp.asarray(inputs.reward + self.hparams.gamma * value)

    def chosen(self, fvs: jax.Array, actions: jax.Array) -> jax.Array:
        """The Q-value of one car per row. A network need not have this, but it trains faster."""
        inputs = split_features(fvs, self.hparams)
        is_chosen = actions[:, None] == jnp.arange(inputs.eligible.shape[1])
        after = jnp.where(is_chosen[..., None], inputs.plans[:, 1], inputs.plans[:, 0])
        value = self._value(self._encode(after), inputs.traffic)
        return jnp.sum(inputs.reward * is_chosen, axis=1) + self.hparams.gamma * value

    def _encode(self, plans: jax.Array) -> jax.Array:
        return nnx.hard_silu(self.encode(nnx.hard_silu(self.embed(plans))))

    def _value(self, cars: jax.Array, traffic: jax.Array) -> jax.Array:
        queries, keys = self.query(cars)[..., :, None, :], self.key(cars)[..., None, :, :]
        attention = nnx.softmax(jnp.sum(queries * keys, axis=-1) / KEY_SIZE**0.5)
        seen = jnp.sum(attention[..., None] * self.value(cars)[..., None, :, :], axis=-2)
        summed = nnx.hard_silu(cars + seen).sum(axis=-2) + self.traffic(traffic)
        return self.out(nnx.hard_silu(self.hidden(summed)))[..., 0]
