"""Pictures that set several races side by side: by demand, by design, or by the price of energy."""

import textwrap
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from evaluation.plots.style import Look, add_key, looks, new_figure, shortened
from evaluation.results.paired import Results
from evaluation.studies import Study
from evaluation.studies.cases import Design
from evaluation.studies.criteria import FIGURES, Criterion
from evaluation.sweep import Sweep


def demand_sweep(sweep: Sweep) -> Figure:
    """The time to destination at each demand. A cross marks a saturated point, and a ring marks one
    with some saturated episodes."""
    figure, (axes,) = new_figure(4.4)
    look, (riders, percent) = looks(list(sweep.points)), sweep.rate
    for name, points in sweep.points.items():
        rates = [riders * point.demand for point in points]
        means_s = [point.time_to_destination_s.mean for point in points]
        margins_s = [0 if p.saturated else p.time_to_destination_s.margin or 0 for p in points]
        axes.errorbar(rates, means_s, margins_s, elinewidth=0.8, **look[name])
        colour = look[name]["color"]
        for point, *place in zip(points, rates, means_s, strict=True):
            if point.saturated_share:
                marker, fill = ("X", "full") if point.saturated else ("o", "none")
                axes.plot(*place, marker, color=colour, markersize=9, fillstyle=fill)
        if capacity := sweep.handling_capacity(name):
            axes.axvline(capacity.riders_per_5min, color=colour, linestyle=":", linewidth=1)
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
    add_key(figure, look)
    return figure


def _minor_tick_label(value: float, _: int) -> str:
    """Between two powers of ten, a logarithmic axis has room for only some of the labels."""
    first_digit = f"{value:e}"[0]
    return f"{value:g}" if first_digit in "2357" else ""


def designs(
    study: Study, figure_name: str | Sequence[str] = "mean_wait_s", test: Criterion | None = None
) -> Figure:
    """One figure, such as the mean wait, or several side by side, for each design, controller and
    bank. Each test has a row of panels, unless one is given, and a dashed line marks a limit."""
    keys = [figure_name] if isinstance(figure_name, str) else figure_name
    cases = [case for _, case in study.each() if test in (None, case.test)]
    tests, series = list(dict.fromkeys(case.test for case in cases)), _series(study)
    look = {k: v | {"linestyle": ""} for k, v in looks([each[0] for each in series]).items()}
    labels = [_design_words(design) for design in study.possible]
    lines = max(label.count("\n") + 1 for label in labels)
    height = 0.7 + len(labels) * max(0.04 + 0.16 * lines, min(0.6, 0.14 + 0.06 * len(series)))
    figure, grid = new_figure(
        0.8 + len(tests) * height, len(tests), len(keys), sharex="col", sharey=True
    )
    for axes, (own, key) in zip(grid, product(tests, keys), strict=True):
        for row, case in enumerate(case for case in cases if case.test is own):
            for number, (label, name, bank) in enumerate(series):
                result = case.result.banks.get(bank)
                if result is not None and name in result.names:
                    place = row + 0.6 * ((number + 0.5) / len(series) - 0.5)
                    _mark_mean(axes, place, result, name, key, look[label])
        for limits in (limits for limits in (own.limits if own else ()) if key in limits):
            axes.axvline(FIGURES[key].scale * limits[key], color="0.3", linestyle="--", lw=1)
        axes.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
        axes.set(ylim=(len(labels) - 0.5, -0.5))
        axes.set_title(own.name if own and not test else "", parse_math=False, fontsize="medium")
    for axes, key in zip(grid[-len(keys) :], keys, strict=True):
        axes.set_xlim(0, 1.1 * max(axes.get_xlim()[1], 1))
        axes.set_xlabel(f"{FIGURES[key].label} ({FIGURES[key].unit.strip()})", wrap=True)
    add_key(figure, look)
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
    axes: Any, place: float, result: Results, name: str, figure_name: str, look: Look
) -> None:
    """A saturated controller's mean only grows with the run, so it gets a cross at the edge."""
    if result.saturated_episodes(name):
        axes.plot(0.98, place, "X", transform=axes.get_yaxis_transform(), color=look["color"])
        return
    mean, scale = result.mean(name, figure_name), FIGURES[figure_name].scale
    margin = scale * (mean.margin or 0)
    axes.errorbar(scale * mean.mean, place, xerr=margin, **look)


def _design_words(design: Design) -> str:
    return textwrap.fill(shortened(design.label, 120), 42)


def trade_off(*scenarios: Sequence[Results]) -> Figure:
    """Time against energy. Each argument has one scenario's races, at several prices of a Wh."""
    figure, grid = new_figure(4, 1, len(scenarios))
    look = looks(list(dict.fromkeys(name for races in scenarios for name in races[0].names)))
    for axes, unsorted in zip(grid, scenarios, strict=True):
        races = sorted(unsorted, key=lambda race: race.scenario.objective.energy)
        for name in races[0].names:
            if not all(name in race.names for race in races):
                continue
            times_s = [race.mean(name).mean for race in races]
            whs = [race.mean(name, "motor_and_door_wh_per_rider").mean for race in races]
            axes.plot(times_s, whs, **look[name])
            if not np.ptp(whs):  # it ignores the price, and its one point needs no label
                continue
            for race, *point in zip(races, times_s, whs, strict=True):
                style = {"textcoords": "offset points", "fontsize": "x-small"}
                price = f"{race.scenario.objective.energy:g}"
                axes.annotate(price, point, (3, 3), color=look[name]["color"], **style)
        axes.set_title(races[0].scenario.name, parse_math=False)
    grid[0].set(ylabel="motors and doors (Wh per rider)")
    figure.supxlabel("mean time to destination (s)\nLabels give the cost of a Wh", size="medium")
    add_key(figure, look)
    return figure
