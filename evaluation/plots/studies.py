"""Pictures that set several races side by side: by demand, by design, or by the price of energy."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from evaluation.plots.style import add_key, colours, new_figure, shortened
from evaluation.results.paired import Results
from evaluation.studies import Study
from evaluation.studies.cases import Design
from evaluation.studies.criteria import FIGURES
from evaluation.sweep import Sweep


def demand_sweep(sweep: Sweep) -> Figure:
    """The time to destination at each demand. A cross marks a saturated point, and a ring marks one
    with some saturated episodes."""
    figure, (axes,) = new_figure(4.4)
    colour, (riders, percent) = colours(list(sweep.points)), sweep.rate
    for name, points in sweep.points.items():
        rates = [riders * point.demand for point in points]
        means_s = [point.time_to_destination_s.mean for point in points]
        margins_s = [0 if p.saturated else p.time_to_destination_s.margin or 0 for p in points]
        axes.errorbar(rates, means_s, margins_s, marker=".", color=colour[name], elinewidth=0.8)
        for point, *place in zip(points, rates, means_s, strict=True):
            if point.saturated_share:
                marker, fill = ("X", "full") if point.saturated else ("o", "none")
                axes.plot(*place, marker, color=colour[name], markersize=9, fillstyle=fill)
        if capacity := sweep.handling_capacity(name):
            axes.axvline(capacity.riders_per_5min, color=colour[name], linestyle=":", linewidth=1)
    axes.set(xlabel="demand (riders per 5 minutes)", yscale="log")
    axes.set(ylabel="mean time to destination (s)")
    if percent:
        scales = (lambda x: x * percent / riders, lambda x: x * riders / percent)
        axes.secondary_xaxis("top", functions=scales).set_xlabel(
            "% of the population per 5 minutes"
        )
    axes.yaxis.set_major_formatter(ScalarFormatter())
    lowest_s, highest_s = axes.get_ylim()
    is_narrow = highest_s < 4 * lowest_s
    axes.yaxis.set_minor_formatter("{x:g}" if is_narrow else _minor_tick_label)
    note = "cross: saturated; ring: in some episodes;\ndotted: handling capacity"
    figure.supxlabel(note, fontsize="small")
    add_key(figure, colour)
    return figure


def _minor_tick_label(value: float, _: int) -> str:
    """Between two powers of ten, a logarithmic axis has room for only some of the labels."""
    first_digit = f"{value:e}"[0]
    return f"{value:g}" if first_digit in "2357" else ""


def designs(study: Study, figure_name: str = "mean_wait_s") -> Figure:
    """One figure, such as the mean wait, for each design, controller and bank.

    Each test has a panel, in which a dashed line marks a limit on that figure.
    """
    cases = [case for _, case in study.each()]
    tests = list(dict.fromkeys(case.test for case in cases))
    series = _series(study)
    colour, shown = colours([label for label, _, _ in series]), FIGURES[figure_name]
    height = 0.9 + len(study.possible) * min(0.6, 0.2 + 0.06 * len(series))
    figure, grid = new_figure(0.8 + len(tests) * min(height, 12), len(tests), sharex=True)
    for axes, test in zip(grid, tests, strict=True):
        for row, case in enumerate(case for case in cases if case.test is test):
            for number, (label, name, bank) in enumerate(series):
                result = case.result.banks.get(bank)
                if result is not None and name in result.names:
                    place = row + 0.6 * ((number + 0.5) / len(series) - 0.5)
                    _mark_mean(axes, place, result, name, figure_name, colour[label])
        for limits in test.limits if test else ():
            if figure_name in limits:
                axes.axvline(shown.scale * limits[figure_name], color="0.3", linestyle="--", lw=1)
        labels = [_design_words(design) for design in study.possible]
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        axes.set(ylim=(len(labels) - 0.5, -0.5))
        axes.set_title(test.name if test else "", parse_math=False, fontsize="medium")
    grid[-1].set_xlim(0, 1.1 * max(grid[-1].get_xlim()[1], 1))
    grid[-1].set(xlabel=f"{shown.label} ({shown.unit.strip()})")
    add_key(figure, colour)
    return figure


def _series(study: Study) -> list[tuple[str, str, str]]:
    """Each pair of a controller and a bank, after its label in the key."""
    banks = list(dict.fromkeys(bank for _, case in study.each() for bank in case.result.banks))
    if len(banks) == 1:
        form = "{name}"
    elif len(study.names) == 1:
        form = "bank {bank}"
    else:
        form = "{name}, bank {bank}"
    pairs = product(study.names, banks)
    return [(form.format(name=name, bank=bank), name, bank) for name, bank in pairs]


def _mark_mean(
    axes: Any, place: float, result: Results, name: str, figure_name: str, colour: str
) -> None:
    """A saturated controller's mean only grows with the run, so it gets a cross at the edge."""
    if result.saturated_episodes(name):
        axes.plot(0.98, place, "X", transform=axes.get_yaxis_transform(), color=colour)
        return
    mean, scale = result.mean(name, figure_name), FIGURES[figure_name].scale
    margin = scale * (mean.margin or 0)
    axes.errorbar(scale * mean.mean, place, xerr=margin, marker="o", markersize=5, color=colour)


def _design_words(design: Design) -> str:
    return "\n".join(shortened(part, 24) for part in re.split(", | with ", design.label)[-3:])


def trade_off(*scenarios: Sequence[Results]) -> Figure:
    """Time against energy. Each argument has one scenario's races, at several prices of a Wh."""
    figure, grid = new_figure(4, 1, len(scenarios))
    colour = colours(list(dict.fromkeys(name for races in scenarios for name in races[0].names)))
    for axes, unsorted in zip(grid, scenarios, strict=True):
        races = sorted(unsorted, key=lambda race: race.scenario.objective.energy)
        for name in races[0].names:
            if not all(name in race.names for race in races):
                continue
            times_s = [race.mean(name).mean for race in races]
            whs = [race.mean(name, "motor_and_door_wh_per_rider").mean for race in races]
            axes.plot(times_s, whs, ".-", color=colour[name])
            if not np.ptp(whs):  # it ignores the price, and its one point needs no label
                continue
            for race, *point in zip(races, times_s, whs, strict=True):
                style = {"textcoords": "offset points", "fontsize": "x-small"}
                price = f"{race.scenario.objective.energy:g}"
                axes.annotate(price, point, (3, 3), color=colour[name], **style)
        axes.set_title(races[0].scenario.name, parse_math=False)
    grid[0].set(ylabel="motors and doors (Wh per rider)")
    figure.supxlabel("mean time to destination (s)\nLabels give the cost of a Wh", size="medium")
    add_key(figure, colour)
    return figure
