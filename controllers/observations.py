"""What an agent sees of a decision. It is stored as one flat row, and read by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.kernel.decision import Control
from simulator.kernel.records import MOVES, NONE
from simulator.kernel.rows import driver, raw, relative, truth
from simulator.kernel.rows.flat import COST_UNIT, LARGEST, layout
from simulator.stepping.view import View
from simulator.worlds.decisions import Decisions, Sight
from utils.code.importing import own_errors
from utils.errors import InputError
from utils.hyper_params import HyperParams


class Inputs(NamedTuple):
    """The parts of some rows. Those that an agent does not have are None."""

    eligible: Any  # [row, car] whether the car can make the trip; for a driver, [row, move]
    reward: Any  # [row, car] the known reward, scaled as Q is
    plans: Any  # [row, 2, car, input] without the rider, then with
    rider: Any  # [row, 2 × floor] the origin and then the destination, each one-hot
    traffic: Any  # [row, input] recent arrivals
    extra: Any  # [row, input] an agent's further inputs, and then its history
    raw: Any = None  # [row, car, input] of an agent that assigns, and [row, input] of a driver
    truth: Any = None  # [row, input] for a driver's critic. It is all zeros outside training


def control_for(hparams: HyperParams) -> Control:
    return Control[hparams.control.upper()]


def num_choices(hparams: HyperParams) -> int:
    return MOVES if hparams.drives else hparams.num_elevators


def truth_size(hparams: HyperParams) -> int:
    return truth.size(hparams.num_floors) if hparams.critic_inputs else 0


def observation_size(hparams: HyperParams) -> int:
    """Of what an environment gives."""
    floors, cars = hparams.num_floors, hparams.num_elevators
    if hparams.any_building:
        return relative.BLOCKS + cars * relative.BLOCK_SIZE
    if hparams.is_raw:
        return driver.size(floors) if hparams.drives else raw.layout(floors, cars).size
    return layout(floors, cars).size


def history_columns(hparams: HyperParams) -> slice:
    """The earlier observations are the last of an agent's further inputs."""
    size = observation_size(hparams)
    return slice(size + hparams.extra_features, hparams.history * size + hparams.extra_features)


def row_size(hparams: HyperParams) -> int:
    """The observation, then the agent's further inputs, and then its own reward for each car or a
    driver's truth. In a row for any building the further inputs come first, and the cars last."""
    has_rewards = hparams.own_reward and not (hparams.any_building or hparams.is_raw)
    end: int = history_columns(hparams).stop
    return end + has_rewards * hparams.num_elevators + truth_size(hparams)


def check_rows(fvs: Any, hparams: HyperParams) -> None:
    """An agent for any building takes rows of any number of cars."""
    size, shape = row_size(hparams), fvs.shape
    if hparams.any_building and len(shape) == 2:
        blocks, rest = divmod(shape[1] - size, relative.BLOCK_SIZE)
        if rest or blocks <= -hparams.num_elevators:
            raise InputError(
                f"a policy for any building takes rows of `agent.observer.rows(batch)`, and not "
                f"those of `FV` or others of the shape {shape}"
            )
    elif shape[1:] != (size,):
        raise InputError(f"expected rows of {size} features, not the shape {shape}")


def split_features(fvs: Any, hparams: HyperParams) -> Inputs:
    """Rows of `FV` by name. It takes NumPy's arrays or JAX's, also under `jit`."""
    check_rows(fvs, hparams)
    if hparams.any_building:
        return _split_relative(fvs, hparams)
    if hparams.is_raw:
        return _split_driver(fvs, hparams) if hparams.drives else _split_raw(fvs, hparams)
    cars = hparams.num_elevators
    at = layout(hparams.num_floors, cars)
    reward = COST_UNIT * fvs[:, -cars:] if hparams.own_reward else -marginal_costs(fvs, hparams)
    return Inputs(
        eligible=fvs[:, at.eligible : at.cost] > 0,
        reward=hparams.scaled(reward, hparams.gamma),
        plans=fvs[:, at.plans : at.size].reshape(len(fvs), 2, cars, at.plan_size),
        rider=fvs[:, at.rider : at.traffic],
        traffic=fvs[:, at.traffic : at.plans],
        extra=fvs[:, at.size : history_columns(hparams).stop],
    )


def _split_driver(fvs: Any, hparams: HyperParams) -> Inputs:
    size, end = observation_size(hparams), history_columns(hparams).stop
    return Inputs(
        eligible=fvs[:, :MOVES] > 0,
        reward=None,
        plans=None,
        rider=None,
        traffic=fvs[:, driver.TRAFFIC : driver.FLOOR],
        extra=fvs[:, size:end],
        raw=fvs[:, :size],
        truth=fvs[:, end:] if hparams.critic_inputs else None,
    )


def _split_raw(fvs: Any, hparams: HyperParams) -> Inputs:
    at = raw.layout(hparams.num_floors, hparams.num_elevators)
    return Inputs(
        eligible=fvs[:, : at.rider] > 0,
        reward=None,
        plans=None,
        rider=fvs[:, at.rider : at.traffic],
        traffic=fvs[:, at.traffic : at.blocks],
        extra=fvs[:, at.size :],
        raw=fvs[:, at.blocks : at.size].reshape(len(fvs), hparams.num_elevators, at.block_size),
    )


def _split_relative(fvs: Any, hparams: HyperParams) -> Inputs:
    own, blocks = fvs[:, hparams.extra_features :], _blocks(fvs, hparams)
    plans = blocks[..., relative.PLANS :].reshape(*blocks.shape[:2], 2, relative.PLAN_SIZE)
    return Inputs(
        eligible=blocks[..., relative.ELIGIBLE] > 0,
        reward=hparams.scaled(blocks[..., relative.REWARD], hparams.gamma),
        plans=plans.swapaxes(1, 2),
        rider=own[:, : relative.BUILDING],
        traffic=own[:, relative.BUILDING : relative.BLOCKS],
        extra=fvs[:, : hparams.extra_features],
    )


def _blocks(fvs: Any, hparams: HyperParams) -> Any:
    """[row, car, column]"""
    blocks = fvs[:, hparams.extra_features + relative.BLOCKS :]
    return blocks.reshape(len(fvs), blocks.shape[1] // relative.BLOCK_SIZE, relative.BLOCK_SIZE)


def zero_inputs(hparams: HyperParams) -> Inputs:
    """The parts of one row of zeros, from whose shapes a network can size its layers."""
    return split_features(np.zeros((1, row_size(hparams)), np.float32), hparams)


def marginal_costs(fvs: Any, hparams: HyperParams) -> Any:
    """[row, car], and 0 where a car is not eligible."""
    if hparams.any_building:
        return _blocks(fvs, hparams)[..., relative.COST]
    at = layout(hparams.num_floors, hparams.num_elevators)
    return COST_UNIT * fvs[:, at.cost : at.rider]


def plan_features(batch: Decisions) -> NDArray[np.float32]:
    return batch.features()


def minus_marginal_cost(batch: Decisions) -> NDArray[np.float64]:
    return np.asarray(-batch.offers()["marginal_cost"])


class OwnFeatures(NamedTuple):
    """A user's function from a batch to further inputs, with its result checked."""

    function: Callable[[Decisions], Any]
    label: str
    width: int | None = None  # for each building; None until it is known
    sight: Sight | None = None  # that of the agent's task

    def __call__(self, batch: Decisions) -> NDArray[np.float64]:
        values = _numbers(self.function, self.label, View(batch, self.sight))
        if values.shape[:1] != (len(batch),) or not values.size:
            raise InputError(
                f"{self.label} must return [building, input], but for {len(batch)} buildings "
                f"it gave the shape {values.shape}"
            )
        values = values.reshape(len(batch), -1)
        if self.width not in (None, values.shape[1]):
            raise InputError(f"{self.label} gave {values.shape[1]} inputs, and before {self.width}")
        return _finite(values, batch.active[:, None], self.label)


class OwnReward(NamedTuple):
    """A user's function from a batch to the reward of each choice, with its result checked."""

    function: Callable[[Decisions], Any]
    label: str

    def __call__(self, batch: Decisions) -> NDArray[np.float64]:
        values, eligible = _numbers(self.function, self.label, View(batch)), batch.eligible
        if values.shape != eligible.shape:
            raise InputError(
                f"{self.label} must return [building, car], here {eligible.shape}, "
                f"not the shape {values.shape}"
            )
        rewards = _finite(values, eligible & batch.active[:, None], self.label)
        holders = batch.holder
        held = np.flatnonzero(holders != NONE)  # such a call was paid for when it got its car
        rewards[held] -= rewards[held, holders[held], None]
        return rewards


class Observer(NamedTuple):
    """An agent's features and its reward, for any batch."""

    features: Callable[[Decisions], NDArray[Any]]  # [building, input]
    # [building, car]: what each choice would earn.
    rewards: Callable[[Decisions], NDArray[np.float64]]
    any_building: bool = False
    is_raw: bool = False
    truth_size: int = 0
    history_size: int = 0

    def unit(self, batch: Decisions) -> float:
        """What the rewards of this building are divided by, before they are learned from."""
        return batch.installation.profile.unit_cost if self.any_building else 1.0

    def rows(self, batch: Decisions) -> NDArray[np.float32]:
        """A controller gets a view, which does not have the truth, so that part is left at zero.
        So is any history, which a `History` fills in."""
        if self.any_building:
            return self._relative_rows(batch)
        rows, further = batch.raw_features() if self.is_raw else batch.features(), []
        if self.features is not plan_features:
            further.append(self.features(batch).clip(-LARGEST, LARGEST))
        if self.history_size:
            further.append(np.zeros((len(batch), self.history_size)))
        if self.rewards is not minus_marginal_cost:
            further.append((self.rewards(batch) / COST_UNIT).clip(-LARGEST, LARGEST))
        if self.truth_size:
            hidden = np.zeros((len(batch), self.truth_size))
            further.append(batch.truth() if isinstance(batch, Batch) else hidden)
        return np.hstack([rows, *further], dtype=np.float32) if further else rows

    def step(self, batch: Batch, cars: NDArray[np.integer]) -> NDArray[np.float64]:
        """Move the batch on, and return each building's reward."""
        if self.rewards is minus_marginal_cost:
            return batch.step(cars)  # the kernel has it at hand
        rewards = np.where(cars == NONE, 0, self.rewards(batch)[np.arange(len(batch)), cars])
        batch.step(cars)
        return np.asarray(rewards)

    def _relative_rows(self, batch: Decisions) -> NDArray[np.float32]:
        rows = batch.relative_features()
        if self.rewards is not minus_marginal_cost:
            rewards = (self.rewards(batch) / self.unit(batch)).clip(-LARGEST, LARGEST)
            rows[:, relative.BLOCKS + relative.REWARD :: relative.BLOCK_SIZE] = rewards
        if self.features is plan_features:
            return rows
        return np.hstack([self.features(batch).clip(-LARGEST, LARGEST), rows], dtype=np.float32)


def _numbers(function: Callable[[Decisions], Any], label: str, view: View) -> NDArray[Any]:
    # Cars that are not eligible have infinite costs, whose arithmetic need not be warned of.
    with own_errors(f"{label} raised an error"), np.errstate(invalid="ignore"):
        result = function(view)
    try:
        if (values := np.asarray(result)).dtype.kind in "biuf":
            return values
    except ValueError:  # lists of unequal length
        pass
    raise InputError(f"{label} must return an array of numbers, not a {type(result).__name__}")


def _finite(values: NDArray[Any], counted: NDArray[np.bool_], label: str) -> NDArray[np.float64]:
    values = np.where(counted, values, 0.0)
    if not np.isfinite(values).all():
        raise InputError(f"{label} gave a number that is NaN or infinite")
    return values
