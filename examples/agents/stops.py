"""A reward that also charges for stops, which wear the doors and cost energy.

python learn.py --reward examples/agents/stops.py:time_and_stops
"""

from typing import Any

import numpy as np

STOP_COST_S = 100.0  # a stop counts as much as this many seconds of one rider's time


def time_and_stops(batch: Any) -> np.ndarray:
    """[building, car]: what each choice would earn."""
    offers = batch.offers()
    return np.asarray(-offers["marginal_cost"] - STOP_COST_S * offers["added_stops"])
