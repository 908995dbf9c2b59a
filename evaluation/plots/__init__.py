"""Pictures of results. Each function returns a matplotlib figure, and touches no global state."""

from evaluation.plots.learning import learning_curves
from evaluation.plots.races import (
    contenders,
    floors_by_car,
    in_parts,
    space_time,
    table_figure,
    through_time,
    wait_distribution,
)
from evaluation.plots.studies import demand_sweep, designs, trade_off
from evaluation.plots.style import colours

__all__ = [
    "colours",
    "contenders",
    "demand_sweep",
    "designs",
    "floors_by_car",
    "in_parts",
    "learning_curves",
    "space_time",
    "table_figure",
    "through_time",
    "trade_off",
    "wait_distribution",
]
