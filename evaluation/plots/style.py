"""What the pictures share: colours, axes and the key."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Baselines keep their colour in every picture. The others take theirs in order.
BASELINE_COLOURS = {
    "random": "#999999",
    "round-robin": "#8c564b",
    "nearest": "#cc79a7",
    "least-loaded": "#bcbd22",
    "zoned": "#56b4e9",
    "eta": "#e69f00",
    "etd": "#0072b2",
    "tuned-etd": "#009e73",
    "collective": "#5f7f7f",
    "huff": "#a6761d",
}
_OTHER_COLOURS = ("#d55e00", "#6a3d9a", "#000000", "#e7298a", "#17becf", "#7f6000", "#a50f15")
_DASHES = ("-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_MARKERS = "os^Dv<>Ph*"
_WIDTH = 9.0  # inches

Look = dict[str, Any]  # the style of a line


def colours(names: Sequence[str]) -> dict[str, str]:
    others = [name for name in names if name not in BASELINE_COLOURS]
    cycled = {name: _OTHER_COLOURS[i % len(_OTHER_COLOURS)] for i, name in enumerate(others)}
    return {name: BASELINE_COLOURS.get(name) or cycled[name] for name in names}


def looks(names: Sequence[str]) -> dict[str, Look]:
    """Each has its own dashes and marker too, so that they can be told apart in grey."""
    each = zip(
        colours(names).items(),
        cycle(_DASHES),
        cycle(_MARKERS),
        cycle(("full", "none")),
        strict=False,
    )
    return {
        name: {
            "color": colour,
            "linestyle": dashes,
            "marker": marker,
            "markersize": 5.5,
            "fillstyle": fill,
        }
        for (name, colour), dashes, marker, fill in each
    }


def new_figure(
    height: float, rows: int = 1, columns: int = 1, **sharing: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(_WIDTH, height), dpi=110, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in grid:
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def add_key(figure: Figure, look: Mapping[str, Look]) -> None:
    lines = [Line2D([], [], **each) for each in look.values()]
    labels = [shortened(name) for name in look]
    columns = max(1, min(3, 44 // (4 + max(map(len, labels)))))  # so that it fits a phone too
    legend = figure.legend(
        lines, labels, loc="outside upper center", ncols=columns, frameon=False, handlelength=3
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def shortened(name: str, most: int = 32) -> str:
    return name if len(name) <= most else f"…{name[1 - most :]}"
