"""The DQN agent for a training loop of one's own."""

import dataclasses
from typing import Any

import numpy as np
from flax import nnx
from numpy.typing import ArrayLike, NDArray

from controllers.neural.acting import Module
from controllers.neural.calibration import ENOUGH, calibrate
from controllers.neural.checks import check_network
from controllers.neural.learning import Learner
from controllers.observations import num_choices
from controllers.parts.spec import CALIBRATION, AgentSpec, network_of
from controllers.policy_files import Policy, Weights
from controllers.transitions import Transitions
from utils.code.bundle import Code
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.messages.notices import notify

_LEAST_ROWS = 32
_OTHER_NETWORK = (
    "DQNPureJax.from_policy(policy) makes the agent that fits a policy. If its network was your "
    "own, give that too, as in from_policy(policy, network)"
)
_OTHER_REWARD = (
    "these rewards are not minus the marginal cost, which the default network adds to its values, "
    "so its policy will stay close to ETD. Use a flat network or your own, or learn.py --reward"
)


def _padded(batch: Transitions) -> tuple[Transitions, NDArray[np.float32]]:
    """The batch as `update` takes it, [update, decision, twin], and the weight of each decision.

    Each length is compiled anew, so rows with a weight of 0 fill it up to a power of two.
    """
    rows = len(batch.fvs)
    places = np.arange(max(_LEAST_ROWS, 1 << (rows - 1).bit_length()))
    batches = batch.each(lambda array: array[places % rows][None, :, None])
    return batches, np.where(places < rows, len(places) / rows, 0).astype(np.float32)


class DQNPureJax(Learner):
    """`network` is any Flax module from rows of `FV` to a row of Q-values, one per car."""

    def __init__(self, hparams: HyperParams | AgentSpec, network: Module | None = None) -> None:
        spec = hparams if isinstance(hparams, AgentSpec) else AgentSpec.of(hparams)
        super().__init__(spec, network)
        if network is not None:
            check_network(self)
        # Its first batches are kept until there are enough to calibrate the rewards on.
        self._first: list[Transitions] | None = []
        self._is_untrained, self._network_is_given = True, network is not None
        # Its weights have the same names before and after it has calibrated itself.
        self._has_calibration = None in (spec.hparams.reward_centre, spec.hparams.reward_scale)
        self._first_calibration = spec.calibration

    @classmethod
    def from_policy(
        cls,
        policy: Policy,
        network: Module | None = None,
        *,
        trust_code: bool = False,
        agent: Any = None,
        features: Any = None,
        reward: Any = None,
    ) -> "DQNPureJax":
        """If the policy was saved from a `network` of your own, give a new one of its kind.

        Give `agent`, `features` or `reward` if its source could not be stored with the policy.
        """
        spec = policy.spec.trusted_if(trust_code)
        given = {"algorithm": agent, "features": features, "reward": reward}
        parts: dict[str, Any] = {
            part: Code(part, "", None, live=value) for part, value in given.items() if value
        }
        if network is not None:
            parts["network"] = "default"
        elif getattr(agent, "network", None) and str(spec.network).endswith(".network"):
            parts["network"] = network_of(parts["algorithm"])
        made = cls(dataclasses.replace(spec, **parts), network)
        made.set_weights(policy.weights)
        return made

    def weights(self) -> Weights:
        own = {CALIBRATION: self.spec.calibration} if self._has_calibration else {}
        return super().weights() | own

    def set_weights(self, weights: Weights) -> None:
        try:
            super().set_weights(weights)
        except InputError as error:
            raise InputError(f"{error}; {_OTHER_NETWORK}") from None
        spec = self.spec.calibrated_by({CALIBRATION: self._first_calibration} | weights)
        self._has_calibration |= CALIBRATION in weights
        self._is_untrained = False
        if spec != self.spec:  # a network holds its hyper-parameters, so it is built again
            self.spec, given = spec, nnx.merge(self.model.acting, *self.variables)
            self._build(given if self._network_is_given else None)

    def TrainStep(
        self,
        fvs: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_fvs: ArrayLike,
        discounts: ArrayLike = 0,
    ) -> float:
        """One update. `rewards` are discounted returns, and `discounts` weighs the bootstrap."""
        if self.hparams.on_policy or self.hparams.critic_inputs:
            raise InputError("this agent needs what only learn.py collects: use --init-from there")
        rows, cars = self.checked_rows(fvs), np.ravel(actions)
        weights = np.ravel(discounts).astype(np.float32)
        batch = Transitions(
            rows,
            cars.astype(np.int32),
            np.ravel(rewards).astype(np.float32),
            self.checked_rows(next_fvs),
            weights.repeat(len(rows)) if len(weights) == 1 else weights,
        )
        arrays, choices = batch[:-1], num_choices(self.hparams)
        if not len(rows) or any(len(array) != len(rows) for array in arrays):
            raise InputError(f"the arguments need one length, not {[len(a) for a in arrays]}")
        if not np.isin(cars, np.arange(choices)).all():
            kind = "moves" if self.hparams.drives else "cars"
            raise InputError(f"actions must be {kind} from 0 to {choices - 1}")
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError("a feature, a reward or a discount is not finite")
        self._learn_about_rewards(batch)
        self.uses += 1
        batches, shares = _padded(batch)
        return self.update(batches, self.hparams.learning_rate, shares)

    def _learn_about_rewards(self, batch: Transitions) -> None:
        """Keep the first batches, and calibrate once when they hold enough transitions."""
        if self._first is None or self.spec.own_code or self.hparams.is_raw:
            return
        self._first.append(batch)
        if sum(len(each.fvs) for each in self._first) >= ENOUGH:
            seen = Transitions.joined(self._first, axis=0)
            self._first = None
            self._calibrate(seen)

    def _calibrate(self, seen: Transitions) -> None:
        hparams, is_built_in = self.hparams, not self._network_is_given
        centre, scale, is_marginal_cost = calibrate(seen, hparams)
        if is_built_in and self.spec.network == "default" and not is_marginal_cost:
            notify(_OTHER_REWARD)
        if not self._is_untrained:  # trained weights mean something only at their own scale
            return
        weights = self.weights()
        if is_built_in and self.spec.network == "duelling" and not is_marginal_cost:
            weights["known_weight"] = np.zeros(1, np.float32)
        if hparams.reward_centre is None or hparams.reward_scale is None:
            if hparams.reward_centre is not None:
                centre = hparams.reward_centre
            # A network that the user made holds the scale that it was made with.
            if hparams.reward_scale is not None or not is_built_in:
                scale = hparams.scale
            weights[CALIBRATION] = np.array([centre, scale], np.float32)
        self.set_weights(weights)
