"""Pictures of results. Each function returns a matplotlib figure, and touches no global state."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

from evaluation.comparison import Comparison
from evaluation.figures import BASELINE_COLOURS, add_key, colours, new_figure, shortened
from evaluation.results import Results
from evaluation.studies import Study
from evaluation.studies.cases import Design
from evaluation.studies.criteria import FIGURES
from evaluation.sweep import Sweep
from evaluation.tables import comparison_table
from evaluation.time_axes import Slots, label_times
from simulator.drawing import label_floors
from simulator.kernel.records import Array
from simulator.statistics import waits_s

Lines = Sequence[Mapping[str, Any]]  # of a run's `metrics.jsonl`
_SPAN_S = 600.0


def contenders(result: Comparison) -> list[str]:
    """The reference, and the best of the others: a user's own, if there is any."""
    others = [name for name in result.names if name != result.reference]
    others.sort(key=lambda name: (name in BASELINE_COLOURS, result.mean(name, "mean_cost").mean))
    return [result.reference, *others[:1]]


def table_figure(result: Comparison) -> Figure:
    table = comparison_table(result)
    figure, (axes,) = new_figure(1.4 + 0.28 * len(table.rows) + 0.15 * len(table.notes))
    axes.axis("off")
    drawn = axes.table([table.header, *table.rows], bbox=(0, 0, 1, 1), edges="horizontal")
    drawn.auto_set_font_size(False)
    drawn.auto_set_column_width(range(len(table.header)))
    row_colours = ["black", *colours(result.names).values()]
    for (row, column), cell in drawn.get_celld().items():
        cell.set_text_props(parse_math=False, color="black" if column else row_colours[row])
        cell.set(height=1 if row else 1.8, edgecolor="0.8")
    axes.set_title(table.title, parse_math=False)
    figure.supxlabel("\n".join(table.notes), fontsize="small")
    return figure


def wait_distribution(result: Comparison) -> Figure:
    """The share of riders who wait longer than each time."""
    figure, (axes,) = new_figure(4)
    shares = np.geomspace(1, 1e-3, 300)
    for name, colour in colours(result.names).items():
        axes.plot(np.quantile(result.waits_s(name), 1 - shares), shares, color=colour)
    longest_s = max(np.quantile(result.waits_s(name), 0.999) for name in _unsaturated(result))
    axes.set(xlabel="wait (s)", ylabel="riders who wait longer", yscale="log")
    axes.set_xlim(0, 1.05 * longest_s + 1)
    axes.set_yticks([1, 0.5, 0.1, 0.05, 0.01, 1e-3], ["100%", "50%", "10%", "5%", "1%", "0.1%"])
    _legend(figure, result)
    return figure


def through_time(result: Comparison) -> Figure:
    """Waits by time of arrival, and the number waiting, averaged over the episodes. A grey line
    stands for a night, or any other hour with no riders, which is left out."""
    figure, (top, bottom) = new_figure(5, rows=2, sharex=True)
    slots = Slots.around(
        result.counted_riders(result.reference)["arrival_s"], result.scenario.clock
    )
    highest = np.ones(2)
    for name, colour in colours(result.names).items():
        riders = result.counted_riders(name)
        means_s = slots.means(riders["arrival_s"], waits_s(riders))
        places, times_s = slots.samples(10)
        queue = np.mean([episode.waiting(times_s) for episode in result.episodes[name]], axis=0)
        top.plot(slots.samples(1)[0], means_s, ".-", color=colour, markersize=4)
        bottom.plot(places, queue, color=colour, linewidth=1)
        if name in _unsaturated(result):
            highest = np.maximum(highest, [np.nanmax(means_s), queue.max()])
    top.set(ylabel="mean wait (s)", ylim=(0, 1.1 * highest[0]))
    bottom.set(ylabel="riders waiting", ylim=(0, 1.1 * highest[1]))
    slots.label(bottom, top)
    _legend(figure, result)
    return figure


def busiest_start_s(riders: Array, span_s: float) -> float:
    """When the stretch of this length with the most arrivals starts."""
    arrival_s = riders["arrival_s"]
    within = arrival_s.searchsorted(arrival_s + span_s) - np.arange(len(arrival_s))
    return float(arrival_s[within.argmax()]) if len(arrival_s) else 0.0


def space_time(
    result: Comparison,
    names: Sequence[str] | None = None,
    episode: int = 0,
    start_s: float | None = None,
    span_s: float = _SPAN_S,
) -> Figure:
    """Each car's height through time, by default in the busiest ten minutes.

    Every car has a strip of its own, since eight paths in one frame cannot be told apart.
    """
    names, cars = names or contenders(result), result.scenario.num_cars
    building, colour = result.scenario.building, colours(result.names)
    if start_s is None:
        start_s = busiest_start_s(result.scope.riders(result.episodes[names[0]][episode]), span_s)
    times_s = start_s + np.linspace(0, span_s, 1200)
    banks = result.scenario.banks
    bank_of = {car: shortened(b.name, 8) + "\n" for b in banks for car in b.cars if len(banks) > 1}
    figure, grid = new_figure(1.3 + 0.75 * cars, cars, len(names), sharex=True, sharey=True)
    for index, axes in enumerate(grid):
        car, column = divmod(index, len(names))
        name = names[column]
        axes.plot(times_s, result.episodes[name][episode].path_m(car, times_s), colour[name])
        ticks = sorted({building.lobby_index, building.floors // 2, building.floors - 1})
        labels = [shortened(building.labels[floor], 12) for floor in ticks]
        axes.set_yticks([building.levels_m[f] for f in ticks], labels, parse_math=False)
        axes.set_ylabel("" if column else f"{bank_of.get(car, '')}car {car}", parse_math=False)
        axes.set(xmargin=0)
        axes.set_ylim(np.array([-0.08, 1.08]) * building.levels_m[-1])
        if car == 0:
            axes.set_title(shortened(name, 24), color=colour[name], parse_math=False)
    words = label_times(grid[-1], result.scenario.clock, start_s, start_s + span_s, 6 // len(names))
    figure.supxlabel(words, fontsize="medium", parse_math=False)
    figure.supylabel("floor", fontsize="medium")
    return figure


def floors_by_car(result: Comparison, names: Sequence[str] | None = None) -> Figure:
    """Of the trips that start or end at each floor, the share in each car."""
    names, building = names or contenders(result), result.scenario.building
    figure, grid = new_figure(min(7, 2.5 + building.floors / 8), 1, len(names), sharey=True)
    for name, axes in zip(names, grid, strict=True):
        riders = result.counted_riders(name)
        counts = np.zeros((building.floors, result.scenario.num_cars))
        for end in ("origin", "destination"):
            np.add.at(counts, (riders[end], riders["car"]), 1)
        totals = counts.sum(axis=1, keepdims=True)
        shares = counts / np.where(totals, totals, np.nan)
        image = axes.imshow(shares, "Greys", origin="lower", aspect="auto", vmin=0, vmax=1)
        axes.set(xlabel="car")
        axes.grid(False)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set_title(shortened(name, 24), color=colours(result.names)[name], parse_math=False)
    label_floors(grid[0], building, range(building.floors))
    figure.colorbar(image, ax=grid, label="share of the floor's riders", format=PercentFormatter(1))
    figure.supxlabel("A trip counts at both its ends.", fontsize="small")
    return figure


def demand_sweep(sweep: Sweep) -> Figure:
    """A cross is saturated, and a ring has some saturated episodes."""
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
    axes.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" * (f"{value:e}"[0] in "2357"))
    note = "cross: saturated; ring: in some episodes;\ndotted: handling capacity"
    figure.supxlabel(note, fontsize="small")
    add_key(figure, colour)
    return figure


def designs(study: Study, figure_name: str = "mean_wait_s") -> Figure:
    """One figure of each design, for each test and bank. A dashed line is a limit on it."""
    pairs = list(study.each())
    tests = list(dict.fromkeys(case.test for _, case in pairs))
    banks = list(dict.fromkeys(bank for _, case in pairs for bank in case.result.banks))
    parts = [(name, bank) for name in study.names for bank in banks]
    form = "{name}" if len(banks) == 1 else "bank {bank}"
    if len(banks) > 1 and len(study.names) > 1:
        form = "{name}, bank {bank}"
    words = [form.format(name=name, bank=bank) for name, bank in parts]
    colour, shown = colours(words), FIGURES[figure_name]
    height = 0.9 + len(study.possible) * min(0.6, 0.2 + 0.06 * len(parts))
    figure, grid = new_figure(0.8 + len(tests) * min(height, 12), len(tests), sharex=True)
    for axes, test in zip(grid, tests, strict=True):
        cases = [case for _, case in pairs if case.test is test]
        for (row, case), (number, (name, bank)) in product(enumerate(cases), enumerate(parts)):
            own = case.result.banks.get(bank)
            if own is None or name not in own.names:
                continue
            place = row + 0.6 * ((number + 0.5) / len(parts) - 0.5)
            style, mean = {"color": colour[words[number]]}, own.mean(name, figure_name)
            if own.saturated_episodes(name):  # its mean means nothing, so it stands at the edge
                axes.plot(0.98, place, "X", transform=axes.get_yaxis_transform(), **style)
            else:
                value, margin = shown.scale * mean.mean, shown.scale * (mean.margin or 0)
                axes.errorbar(value, place, xerr=margin, marker="o", markersize=5, **style)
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


def _design_words(design: Design) -> str:
    return "\n".join(shortened(part, 24) for part in re.split(", | with ", design.label)[-3:])


def trade_off(*scenarios: Sequence[Results]) -> Figure:
    """Time against energy. Each argument has one scenario's races, at several prices of a Wh."""
    figure, grid = new_figure(4, 1, len(scenarios))
    colour = colours(list(dict.fromkeys(name for races in scenarios for name in races[0].names)))
    for axes, unsorted in zip(grid, scenarios, strict=True):
        races = sorted(unsorted, key=lambda race: race.scenario.objective.energy)
        for name in (n for n in races[0].names if all(n in race.names for race in races)):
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


def learning_curves(runs: Mapping[str, Lines | Sequence[Lines]]) -> Figure:
    """By name, a run's lines of `metrics.jsonl`, or a list of several runs' lines.

    Several runs are drawn as their mean, in a band from the lowest to the highest.
    """
    figure, (gain, loss) = new_figure(3.6, 1, 2)
    colour = colours(list(runs))
    groups: dict[str, Any] = {
        name: [own] if not own or isinstance(own[0], Mapping) else own for name, own in runs.items()
    }
    every_line = (line for group in groups.values() for lines in group for line in lines)
    is_offline = any("reader" in line.get("roles", ()) for line in every_line)
    for name, group in groups.items():
        is_single = group is not runs[name]
        gains = [
            [
                (
                    x["iteration"] if is_offline else x["timesteps"] / 1e6,
                    100 * x["evaluation"]["gain_over_etd"],
                )
                for x in lines
                if "evaluation" in x
            ]
            for lines in group
        ]
        losses = [[(x["iteration"], x["loss"]) for x in lines if "loss" in x] for lines in group]
        _mean_in_band(gain, gains, colour[name], marker="." if is_single else "")
        _mean_in_band(loss, losses, colour[name], linewidth=1)
    gain.axhline(0, color=BASELINE_COLOURS["etd"], linestyle="--", linewidth=1)
    if gain.get_ylim()[0] < -20 < gain.dataLim.y1:  # an untrained network can be far behind
        gain.set_ylim(-20, gain.dataLim.y1 + 2)
    gain.set(xlabel="decisions collected (millions)", ylabel="cost saved against ETD (%)")
    if is_offline:  # such a run collects nothing
        gain.set(
            xlabel="iteration", ylabel="cost saved against ETD (%),\nwhich offline is an estimate"
        )
    loss.set(xlabel="iteration", ylabel="loss", ylim=(0, None))
    add_key(figure, colour)
    return figure


def _mean_in_band(axes: Any, curves: list[list[Any]], colour: str, **style: Any) -> None:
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


def _unsaturated(result: Comparison) -> list[str]:
    """Axes are scaled to these, or one jammed controller would flatten all the others."""
    return [name for name in result.names if not result.saturated_episodes(name)] or result.names


def _legend(figure: Figure, result: Comparison) -> None:
    labelled = {
        name + " (saturated)" * (result.saturated_episodes(name) > 0): colour
        for name, colour in colours(result.names).items()
    }
    add_key(figure, labelled)
