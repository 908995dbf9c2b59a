"""Fitted-Q evaluation: what a policy would earn, judged from another's decisions.

Q(state, car) is the known reward plus a linear function of features of the cars after the choice.
Each round fits that to the last round's one-step targets, and so looks one decision further ahead.
There is no discount: the estimate is what one more round would add. The rounds are limited, since
on another policy's data their fixed point can be wild.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.observations import Inputs
from utils.settings.seeds import Stream, generator

_UNITS_PER_PLAN, _UNITS_PER_SUM = 128, 128
_ROUNDS, _RIDGE = 300, 1e-2
_LEAST_SPREAD = 0.01  # so that a column which hardly changes is not blown up

Floats = NDArray[np.floating]
Indices = NDArray[np.integer]


class Choices(NamedTuple):
    """What follows from choosing one car in each of some decisions."""

    features: Floats  # [decision, feature] of all the cars after the choice
    known_rewards: Floats


class Features:
    """Two fixed layers of random units: the first reads each car's plan, and the second their
    sums over the cars, with the recent traffic."""

    def __init__(self, inputs: Inputs) -> None:
        """`inputs` set the scale of each layer."""
        self._rng, plans = generator(Stream.EVALUATION, 0), inputs.plans[:, 0]
        self._per_plan = self._layer(plans.reshape(-1, plans.shape[-1]), _UNITS_PER_PLAN)
        self._per_sum = self._layer(self._sums(inputs, plans), _UNITS_PER_SUM)

    def of(self, inputs: Inputs, cars: Indices) -> Choices:
        is_chosen = cars[:, None] == np.arange(inputs.eligible.shape[1])
        plans = np.where(is_chosen[..., None], inputs.plans[:, 1], inputs.plans[:, 0])
        sums = self._sums(inputs, plans)
        features = np.hstack([sums, _units(sums, *self._per_sum)])
        return Choices(features, inputs.reward[is_chosen])

    def _sums(self, inputs: Inputs, plans: Floats) -> Floats:
        encoded = sum(_units(own, *self._per_plan) for own in plans.swapaxes(0, 1))
        return np.hstack([plans.sum(axis=1), encoded, inputs.traffic])

    def _layer(self, examples: Floats, units: int) -> tuple[Floats, Floats]:
        spread = np.maximum(examples.std(axis=0), _LEAST_SPREAD)
        weights = self._rng.normal(size=(len(spread), units)) / spread[:, None] / len(spread) ** 0.5
        offsets = self._rng.normal(0, 0.5, units) - examples.mean(axis=0) @ weights
        return weights.astype(np.float32), offsets.astype(np.float32)


class FittedQ:
    """Estimates a policy's reward from stored choices.

    The stored choices are `cars`. Those at the rows `now` earned `rewards`, had the marginal
    `costs`, and each have a next row. A jammed building's costs are huge and would rule the fit, so
    a decision counts for less as its cost rises. With perfect features that would change nothing.
    """

    def __init__(
        self, inputs: Inputs, cars: Indices, now: Indices, rewards: Floats, costs: Floats
    ) -> None:
        self._inputs, self._next, self._features = inputs, now + 1, Features(inputs)
        choices = self._features.of(inputs, cars)
        taken = choices.features[now]
        self._remainders = rewards - choices.known_rewards[now]
        weights = 1 / (1 + (costs / (np.abs(costs).mean() or 1)) ** 2) ** 2
        self._weights = weights / weights.sum()
        self._mean = self._weights @ taken
        self._spread = np.maximum(np.sqrt(self._weights @ (taken - self._mean) ** 2), _LEAST_SPREAD)
        standard = (taken - self._mean) / self._spread
        self._weighted = standard.T * self._weights
        self._covariance = (self._weighted @ standard).astype(float)
        self._solver = np.linalg.inv(self._covariance + _RIDGE * np.eye(len(self._mean)))

    def mean_reward(self, cars: Indices) -> float:
        """The estimated reward per decision of a policy that chooses these cars, one for each
        row."""
        choices = self._features.of(self._inputs, cars)
        standard = (choices.features[self._next] - self._mean) / self._spread
        targets = self._remainders + choices.known_rewards[self._next]
        mean = self._weights @ targets
        system = self._covariance - self._weighted @ standard
        wanted, fitted = self._weighted @ (targets - mean), np.zeros(len(system))
        for _ in range(_ROUNDS):  # each is a ridge regression on the errors that are left
            fitted += self._solver @ (wanted - system @ fitted)
        return float(mean + self._weights @ standard @ fitted)


def _units(inputs: Floats, weights: Floats, offsets: Floats) -> Floats:
    return np.asarray(np.maximum(inputs @ weights + offsets, 0))
