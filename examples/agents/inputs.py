"""A further input: how the cars are spread over the building's height.

python learn.py --features examples/agents/inputs.py:spread
"""

from typing import Any

import numpy as np


def spread(batch: Any) -> np.ndarray:
    """[building, input]: the gaps from the bottom to the top, between the cars, as shares."""
    heights = np.sort(batch.positions_m(), axis=1) / batch.installation.levels_m[-1]
    return np.asarray(np.diff(heights, axis=1, prepend=0, append=1))
