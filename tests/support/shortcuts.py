"""Work that a test may leave out when it does not look at the result.

Each shortcut maps names to what replaces them. tests/conftest.py has a fixture for each.
"""

from contextlib import ExitStack
from unittest.mock import patch

SHORTCUTS = {
    "brief_evaluations": {"training.roles.evaluator._RIDERS": 100},
    # Only the first weights and the last are scored.
    "two_evaluations": {"training.loop.evaluations.Evaluations._after": lambda *_: 10**9},
    # ETD is the only baseline of the final race, so nothing has to be tuned.
    "brief_final_race": {"training.loop.final_race.baselines": lambda scenario: ["etd"]},
    # The search for the weights of `tuned-etd` gets a small budget.
    "brief_tuning": {
        "evaluation.entrants.tuning._WORK": 1e6,
        "evaluation.entrants.button_tuning._WORK": 1e5,
    },
    # Handling capacities are found only to within a half, and on one hour of traffic.
    "rough_sweeps": {
        "evaluation.sweep.saturation._PRECISION": 1.5,
        "evaluation.sweep.saturation._STEP": 1,
        "evaluation.sweep.saturation._STEADY_S": 3600,
    },
}


def take(*names):
    """The shortcuts hold until the result is closed."""
    patches = ExitStack()
    for name in names:
        for target, value in SHORTCUTS[name].items():
            patches.enter_context(patch(target, value))
    return patches


def code_for(*names):
    """A line of Python that takes the shortcuts in another process."""
    return f"from tests.support.shortcuts import take; take(*{names})"
