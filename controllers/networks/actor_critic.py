"""What PPO makes of a network that gives a value for each choice."""

from typing import Any

import numpy as np

from controllers.networks.layers import Array, Layer
from controllers.observations import split_features
from utils.hyper_params import HyperParams

_SHARPNESS = 20.0  # the logits that one unit of the known reward is worth


def has_logits(network: object) -> bool:
    return hasattr(network, "logits") and hasattr(network, "state_value")


class ActorCritic:
    """Two networks that give a value per choice. One gives the logits, and the best of the other's
    values is the state's. With the default network, the policy so starts close to ETD."""

    xp: Any = np

    def __init__(self, actor: Layer, critic: Layer, hparams: HyperParams) -> None:
        self.actor, self.critic, self.hparams = actor, critic, hparams

    def logits(self, fvs: Array) -> Array:
        return self.actor(fvs) * (1 if self.hparams.is_raw else _SHARPNESS)

    def state_value(self, fvs: Array) -> Array:
        eligible = split_features(fvs, self.hparams).eligible
        best = self.xp.where(eligible, self.critic(fvs), -1e9).max(axis=1)
        return self.xp.where(eligible.any(axis=1), best, 0)
