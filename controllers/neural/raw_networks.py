"""Networks for raw observations, which hold no plan and no known reward."""

import jax
import jax.numpy as jnp
from flax import nnx

from controllers.neural.networks import Layers, activate, on_rows
from controllers.observations import Inputs, split_features, zero_inputs
from simulator.kernel.records import MOVES
from utils.hyper_params import HyperParams


class Duelling(nnx.Module):
    """Q = the state's value + each choice's advantage. To PPO, the advantages are logits."""

    hparams: HyperParams

    def logits(self, fvs: jax.Array) -> jax.Array:
        raise NotImplementedError

    def state_value(self, fvs: jax.Array) -> jax.Array:
        raise NotImplementedError

    def __call__(self, fvs: jax.Array) -> jax.Array:
        advantages, eligible = self.logits(fvs), split_features(fvs, self.hparams).eligible
        choices = jnp.maximum(eligible.sum(axis=1, keepdims=True), 1)
        usual = (advantages * eligible).sum(axis=1, keepdims=True) / choices
        return jnp.asarray(self.state_value(fvs)[:, None] + advantages - usual)


class DriverNetwork(Duelling):
    """One network moves all the cars, each by what it sees.

    In training the state's value is read from the truth. It is the same for every move, so the
    policy does not depend on it.
    """

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        inputs, width = zero_inputs(hparams), hparams.hidden_size
        self.actor = Layers([_seen(inputs).shape[1], width, width], rngs)
        self.moves = nnx.Linear(width, MOVES, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.critic = Layers([_known(inputs).shape[1], width, width, 1], rngs)

    def logits(self, fvs: jax.Array) -> jax.Array:
        return self.moves(activate(self.actor(_seen(split_features(fvs, self.hparams)))))

    def state_value(self, fvs: jax.Array) -> jax.Array:
        return self.critic(_known(split_features(fvs, self.hparams)))[:, 0]


def _seen(inputs: Inputs) -> jax.Array:
    return jnp.concatenate([inputs.raw, inputs.extra], axis=1)


def _known(inputs: Inputs) -> jax.Array:
    return _seen(inputs) if inputs.truth is None else jnp.asarray(inputs.truth)


class RawNetwork(Duelling):
    """One encoder reads each car beside the rider or the call. A car's advantage comes from its own
    encoding and the mean of them all, and the state's value from that mean."""

    def __init__(self, hparams: HyperParams, rngs: nnx.Rngs) -> None:
        self.hparams = hparams
        inputs, width = zero_inputs(hparams), hparams.hidden_size
        self.reader = nnx.Linear(inputs.raw.shape[-1], width, rngs=rngs)
        self.context = nnx.Linear(_context(inputs).shape[1], width, use_bias=False, rngs=rngs)
        self.encoder = nnx.Linear(width, width, rngs=rngs)
        self.others = nnx.Linear(width, width, use_bias=False, rngs=rngs)
        self.actor = Layers([width, width, 1], rngs)
        self.critic = Layers([width, width, 1], rngs)

    def logits(self, fvs: jax.Array) -> jax.Array:
        encoded = self._encode(fvs)
        return on_rows(self.actor, encoded + self.others(encoded.mean(axis=1))[:, None])[..., 0]

    def state_value(self, fvs: jax.Array) -> jax.Array:
        return self.critic(self._encode(fvs).mean(axis=1))[:, 0]

    def _encode(self, fvs: jax.Array) -> jax.Array:
        inputs = split_features(fvs, self.hparams)
        read = on_rows(self.reader, inputs.raw) + self.context(_context(inputs))[:, None]
        return activate(on_rows(self.encoder, activate(read)))


def _context(inputs: Inputs) -> jax.Array:
    return jnp.concatenate([inputs.rider, inputs.traffic, inputs.extra], axis=1)
