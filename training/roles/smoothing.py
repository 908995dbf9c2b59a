"""A steadier policy for the first half of a run.

Steps are large then, so the weights wander around the best ones, and their running mean is a better
policy than any one iteration's. Only evaluations and saved policies use it, so it changes nothing
about what is learned.
"""

from controllers.policy_files import Weights

SMOOTHED = "smoothed/"  # starts their names in a trainer's state
_LEAST_SHARE = 0.1


def smoothed(
    before: Weights, latest: Weights, iteration: int, budget_used: float
) -> Weights | None:
    """The mean after this iteration, which counts from 1. None if it is just the latest weights.

    It spans about the last quarter of the iterations, and at most ten. It narrows as the learning
    rate falls, and from halfway it is no longer needed.
    """
    share = max(4 / (iteration + 3), _LEAST_SHARE, 2 * budget_used)
    if share >= 1:
        return None
    return {name: array + (1 - share) * (before[name] - array) for name, array in latest.items()}
