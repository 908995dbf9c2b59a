"""Pictures of training runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evaluation.plots.style import BASELINE_COLOURS, add_key, colours, new_figure

Lines = Sequence[Mapping[str, Any]]  # the lines of a run's `metrics.jsonl`
Curve = list[tuple[float, float]]


def learning_curves(runs: Mapping[str, Lines | Sequence[Lines]]) -> Figure:
    """The gain over ETD and the loss, as training goes on.

    Each name has a run's lines of `metrics.jsonl`, or a list of several runs' lines. Several runs
    are drawn as their mean, in a band from the lowest to the highest.
    """
    figure, (gain, loss) = new_figure(3.6, 1, 2)
    colour = colours(list(runs))
    listed: dict[str, Any] = {
        name: [given] if _is_one_run(given) else given for name, given in runs.items()
    }
    every_line = (line for each in listed.values() for lines in each for line in lines)
    is_offline = any("reader" in line.get("roles", ()) for line in every_line)
    for name, each in listed.items():
        gains = [_gains(lines, is_offline) for lines in each]
        _mean_in_band(gain, gains, colour[name], marker="." if _is_one_run(runs[name]) else "")
        _mean_in_band(loss, [_losses(lines) for lines in each], colour[name], linewidth=1)
    gain.axhline(0, color=BASELINE_COLOURS["etd"], linestyle="--", linewidth=1)
    if gain.get_ylim()[0] < -20 < gain.dataLim.y1:  # an untrained network can be far behind
        gain.set_ylim(-20, gain.dataLim.y1 + 2)
    if is_offline:
        gain.set(
            xlabel="iteration", ylabel="cost saved against ETD (%),\nwhich offline is an estimate"
        )
    else:
        gain.set(xlabel="decisions collected (millions)", ylabel="cost saved against ETD (%)")
    loss.set(xlabel="iteration", ylabel="loss", ylim=(0, None))
    add_key(figure, {name: {"color": own} for name, own in colour.items()})
    return figure


def _is_one_run(given: Lines | Sequence[Lines]) -> bool:
    return not given or isinstance(given[0], Mapping)


def _gains(lines: Lines, is_offline: bool) -> Curve:
    """In percent, by the decisions collected. An offline run collects none, so by iteration."""
    curve = []
    for line in lines:
        if "evaluation" in line:
            progress = line["iteration"] if is_offline else line["timesteps"] / 1e6
            curve.append((progress, 100 * line["evaluation"]["gain_over_etd"]))
    return curve


def _losses(lines: Lines) -> Curve:
    return [(line["iteration"], line["loss"]) for line in lines if "loss" in line]


def _mean_in_band(axes: Any, curves: list[Curve], colour: str, **style: Any) -> None:
    """Runs are scored at different moments, so each is interpolated, as far as all have come."""
    points = [np.array(curve, dtype=float).T for curve in curves if curve]
    if not points:
        return
    xs = np.unique(np.concatenate([x for x, _ in points]))
    xs = xs[xs <= min(x[-1] for x, _ in points)]
    ys = np.array([np.interp(xs, x, y) for x, y in points])
    axes.plot(xs, ys.mean(axis=0), color=colour, **style)
    if len(ys) > 1:
        axes.fill_between(xs, ys.min(axis=0), ys.max(axis=0), color=colour, alpha=0.2, linewidth=0)
