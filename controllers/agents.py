"""The DQN agent for a training loop of one's own."""

import numpy as np
from flax import linen, nnx
from numpy.typing import ArrayLike

from controllers.learning import Learner
from controllers.policy_files import Policy
from controllers.spec import AgentSpec
from controllers.transitions import Transitions
from utils.errors import InputError
from utils.hyper_params import HyperParams


class DQNPureJax(Learner):
    """`network` is any Flax module from rows of `FV` to a row of Q-values, one per car."""

    def __init__(
        self, hparams: HyperParams | AgentSpec, network: nnx.Module | linen.Module | None = None
    ) -> None:
        super().__init__(
            hparams if isinstance(hparams, AgentSpec) else AgentSpec.of(hparams), network
        )

    @classmethod
    def from_policy(cls, policy: Policy) -> "DQNPureJax":
        agent = cls(policy.spec)
        agent.set_weights(policy.weights)
        return agent

    def TrainStep(
        self,
        fvs: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_fvs: ArrayLike,
        discounts: ArrayLike = 0,
    ) -> float:
        """One update. `rewards` are discounted returns, and `discounts` weighs the bootstrap."""
        rows, cars = self.checked_rows(fvs), np.ravel(actions)
        weights = np.ravel(discounts).astype(np.float32)
        batch = Transitions(
            rows,
            cars.astype(np.int32),
            np.ravel(rewards).astype(np.float32),
            self.checked_rows(next_fvs),
            weights.repeat(len(rows)) if len(weights) == 1 else weights,
        )
        if not len(rows) or any(len(array) != len(rows) for array in batch):
            raise InputError(f"the arguments need one length, not {[len(a) for a in batch]}")
        if not np.isin(cars, np.arange(self.hparams.num_elevators)).all():
            raise InputError(f"actions must be cars from 0 to {self.hparams.num_elevators - 1}")
        if not all(np.isfinite(array).all() for array in batch):
            raise InputError("a feature, a reward or a discount is not finite")
        batches = Transitions(*(array[None, :, None] for array in batch))
        return self.update(batches, self.hparams.learning_rate)
