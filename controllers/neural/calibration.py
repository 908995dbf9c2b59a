"""What the first transitions of a user's own loop say about its rewards."""

import numpy as np

from controllers.observations import marginal_costs, split_features
from controllers.transitions import Transitions
from utils.hyper_params import HyperParams

ENOUGH = 64  # transitions


def calibrate(seen: Transitions, hparams: HyperParams) -> tuple[float, float, bool]:
    """The rewards' centre and scale, and whether the returns could be sums of Hoistway's own
    reward. `seen` has one axis for its transitions."""
    gamma, returns = hparams.gamma, seen.returns.astype(float)
    known = -marginal_costs(seen.fvs, hparams)[np.arange(len(returns)), seen.actions]
    is_marginal_cost = _could_sum(returns, known, seen.discounts, gamma)
    # This centre gives the scaled returns a mean of zero, however many rewards each holds.
    weight = float(np.sum(1 - seen.discounts))
    centre = (1 - gamma) * returns.sum() / weight if weight > 0 else 0.0
    scale = np.abs(known).mean() if is_marginal_cost else returns.std() or np.abs(returns).mean()
    # Under buttons a reward also holds what has become known since the choice before.
    is_marginal_cost |= _are_of_buttons(seen.fvs, hparams)
    return float(centre), float(max(scale, 1e-6)) if scale else 1.0, is_marginal_cost


def _are_of_buttons(fvs: np.ndarray, hparams: HyperParams) -> bool:
    """A call's row has every floor in its direction as a destination."""
    return not hparams.any_building and bool(split_features(fvs, hparams).rider.sum(1).max() > 2)


def _could_sum(returns: np.ndarray, known: np.ndarray, discounts: np.ndarray, gamma: float) -> bool:
    """A return starts with the known reward. Any later ones are costs of about the same size."""
    slack = 0.01 * np.abs(known) + 0.01
    is_one_step = np.isclose(discounts, gamma)
    is_wrong = (returns > known + slack) | (is_one_step & (returns < known - slack))
    most_rewards = np.mean(1 - discounts) / (1 - gamma) if gamma < 1 else np.inf
    return bool(is_wrong.mean() < 0.1 and -returns.mean() <= 3 * most_rewards * -known.mean())
