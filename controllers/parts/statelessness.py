"""Trying whether a user's features or reward depend on anything but the batch that they get.

Training calls them on many buildings and in several processes, so what one call left behind would
reach another building's decision, and a race would meet other inputs than training did.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.observations import OwnFeatures, OwnReward
from controllers.parts.spec import AgentSpec
from simulator.batch import Batch
from utils.code.fingerprint import fingerprint
from utils.errors import InputError

_DECISIONS = 12
_CHECKED: dict[str, Any] = {"features": OwnFeatures, "reward": OwnReward}


def check_stateless(spec: AgentSpec, batch: Batch) -> None:
    """Check the spec's own features and reward on the next decisions of a copy of this batch."""
    decisions = [copy.deepcopy(batch)]
    while len(decisions) < _DECISIONS:
        later = copy.deepcopy(decisions[-1])
        later.step(later.usual_choices())
        decisions.append(later)
    for part, checked in _CHECKED.items():
        if (code := spec.own_code.get(part)) is None:
            continue
        # The second copy meets the decisions backwards, and has met no others, as on a new worker.
        function = code.load()
        forwards = _results(checked(function, str(code)), decisions)
        backwards = _results(checked(code.load_afresh(), str(code)), decisions[::-1])[::-1]
        # A table of results that it has worked out before is full by now. A counter moves on.
        held = fingerprint(function)
        again = _results(checked(function, str(code)), decisions)
        if not (_same(forwards, backwards) and _same(forwards, again)) or (
            fingerprint(function) != held
        ):
            raise InputError(
                f"{code} keeps state between calls, or draws random numbers. It is called on many "
                "buildings and in several processes, so it must depend on its batch alone"
            )


def _results(function: Callable[[Batch], NDArray[Any]], decisions: Sequence[Batch]) -> list[Any]:
    return [function(decision) for decision in decisions]


def _same(one: list[Any], other: list[Any]) -> bool:
    """But for rounding, which a parallel sum may do in another order."""
    return all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-9)
        for a, b in zip(one, other, strict=True)
    )
