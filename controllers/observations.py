"""What an agent sees of a decision. It is stored as one flat row, and read by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.features import COST_UNIT, layout
from utils.hyper_params import HyperParams


class Inputs(NamedTuple):
    """The parts of some rows."""

    eligible: Any  # [row, car] whether the car can make the trip
    reward: Any  # [row, car] the known reward, scaled as Q is
    plans: Any  # [row, 2, car, input] without the rider, then with
    rider: Any  # [row, 2 × floor] the origin and then the destination, each one-hot
    traffic: Any  # [row, input] recent arrivals
    extra: Any  # [row, input] an agent's further inputs


def row_size(hparams: HyperParams) -> int:
    return layout(hparams.num_floors, hparams.num_elevators).size


def split_features(fvs: Any, hparams: HyperParams) -> Inputs:
    """Rows of `FV` by name. It takes NumPy's arrays or JAX's, also under `jit`."""
    cars = hparams.num_elevators
    at = layout(hparams.num_floors, cars)
    return Inputs(
        eligible=fvs[:, at.eligible : at.cost] > 0,
        reward=hparams.scaled(-COST_UNIT * fvs[:, at.cost : at.rider], hparams.gamma),
        plans=fvs[:, at.plans : at.size].reshape(len(fvs), 2, cars, at.plan_size),
        rider=fvs[:, at.rider : at.traffic],
        traffic=fvs[:, at.traffic : at.plans],
        extra=fvs[:, at.size :],
    )


def plan_features(batch: Batch) -> NDArray[np.float32]:
    return batch.features()


def minus_marginal_cost(batch: Batch) -> NDArray[np.float64]:
    return np.asarray(-batch.offers()["marginal_cost"])


class Observer(NamedTuple):
    """An agent's features and its reward, for any batch."""

    rows: Callable[[Batch], NDArray[np.float32]]  # [building, feature]
    rewards: Callable[[Batch], NDArray[np.float64]]  # [building, car] what each choice would earn

    def step(self, batch: Batch, cars: NDArray[np.integer]) -> NDArray[np.float64]:
        """Move the batch on, and return each building's reward."""
        if self.rewards is minus_marginal_cost:
            return batch.step(cars)  # the kernel has it at hand
        rewards = self.rewards(batch)[np.arange(len(batch)), cars]
        batch.step(cars)
        return np.asarray(rewards)
