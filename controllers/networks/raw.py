"""Networks for raw observations, which hold no plan and no known reward."""

from controllers.networks.layers import Array, Kit, Network, activate, on_rows
from controllers.observations import Inputs, split_features, zero_inputs
from simulator.kernel.records import MOVES


class Duelling(Network):
    """Q = the state's value + each choice's advantage. To PPO, the advantages are logits."""

    def logits(self, fvs: Array) -> Array:
        raise NotImplementedError

    def state_value(self, fvs: Array) -> Array:
        raise NotImplementedError

    def __call__(self, fvs: Array) -> Array:
        advantages, eligible = self.logits(fvs), split_features(fvs, self.hparams).eligible
        choices = self.xp.maximum(eligible.sum(axis=1, keepdims=True), 1)
        usual = (advantages * eligible).sum(axis=1, keepdims=True) / choices
        return self.state_value(fvs)[:, None] + advantages - usual


class DriverNetwork(Duelling):
    """One network moves all the cars, each by what it sees.

    In training the state's value is read from the truth. It is the same for every move, so the
    policy does not depend on it.
    """

    def build(self, kit: Kit) -> None:
        inputs, width = zero_inputs(self.hparams), self.hparams.hidden_size
        self.actor = kit.layers([self._seen(inputs).shape[1], width, width])
        self.moves = kit.dense(width, MOVES, from_zero=True)
        self.critic = kit.layers([self._known(inputs).shape[1], width, width, 1])

    def logits(self, fvs: Array) -> Array:
        return self.moves(activate(self.actor(self._seen(split_features(fvs, self.hparams)))))

    def state_value(self, fvs: Array) -> Array:
        return self.critic(self._known(split_features(fvs, self.hparams)))[:, 0]

    def _seen(self, inputs: Inputs) -> Array:
        return self.xp.concatenate([inputs.raw, inputs.extra], axis=1)

    def _known(self, inputs: Inputs) -> Array:
        return self._seen(inputs) if inputs.truth is None else inputs.truth


class RawNetwork(Duelling):
    """One encoder reads each car beside the rider or the call. A car's advantage comes from its own
    encoding and the mean of them all, and the state's value from that mean."""

    def build(self, kit: Kit) -> None:
        inputs, width = zero_inputs(self.hparams), self.hparams.hidden_size
        self.reader = kit.dense(inputs.raw.shape[-1], width)
        self.context = kit.dense(self._context(inputs).shape[1], width, bias=False)
        self.encoder = kit.dense(width, width)
        self.others = kit.dense(width, width, bias=False)
        self.actor = kit.layers([width, width, 1])
        self.critic = kit.layers([width, width, 1])

    def logits(self, fvs: Array) -> Array:
        encoded = self._encode(fvs)
        return on_rows(self.actor, encoded + self.others(encoded.mean(axis=1))[:, None])[..., 0]

    def state_value(self, fvs: Array) -> Array:
        return self.critic(self._encode(fvs).mean(axis=1))[:, 0]

    def _encode(self, fvs: Array) -> Array:
        inputs = split_features(fvs, self.hparams)
        read = on_rows(self.reader, inputs.raw) + self.context(self._context(inputs))[:, None]
        return activate(on_rows(self.encoder, activate(read)))

    def _context(self, inputs: Inputs) -> Array:
        return self.xp.concatenate([inputs.rider, inputs.traffic, inputs.extra], axis=1)
