"""Pictures of results. Each function returns a matplotlib figure, and touches no global state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

from evaluation.comparison import Comparison
from evaluation.sweep import Sweep
from evaluation.tables import comparison_table
from simulator.drawing import label_floors
from simulator.episode import Episode
from simulator.statistics import counted_riders, waits_s

# Baselines keep their colour in every picture. The others take theirs in order.
_BASELINE_COLOURS = {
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
Lines = Sequence[Mapping[str, Any]]  # of a run's `metrics.jsonl`
_WIDTH = 9.0  # inches
_SPAN_S = 600.0


def colours(names: Sequence[str]) -> dict[str, str]:
    others = [name for name in names if name not in _BASELINE_COLOURS]
    cycled = {name: _OTHER_COLOURS[i % len(_OTHER_COLOURS)] for i, name in enumerate(others)}
    return {name: _BASELINE_COLOURS.get(name) or cycled[name] for name in names}


def contenders(result: Comparison) -> list[str]:
    """The reference, and the best of the others: a user's own, if there is any."""
    others = [name for name in result.names if name != result.reference]
    others.sort(key=lambda name: (name in _BASELINE_COLOURS, result.mean(name, "mean_cost").mean))
    return [result.reference, *others[:1]]


def table_figure(result: Comparison) -> Figure:
    table = comparison_table(result)
    figure, (axes,) = _figure(1.4 + 0.28 * len(table.rows) + 0.15 * len(table.notes))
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
    figure, (axes,) = _figure(4)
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
    """Waits by time of arrival, and the number waiting, averaged over the episodes."""
    figure, (top, bottom) = _figure(5, rows=2, sharex=True)
    once = result.episodes[result.reference][: result.episode_count]
    arrivals_s = np.concatenate([episode.riders["arrival_s"] for episode in once])
    slots = int(np.clip(np.ptp(arrivals_s) / 900, 30, 300))  # days need more than an hour does
    edges_s = np.linspace(arrivals_s.min(), arrivals_s.max() + 1, slots + 1)
    times_s = np.linspace(edges_s[0], edges_s[-1], 10 * slots)
    unit, unit_s = ("h", 3600) if np.ptp(edges_s) > 3 * 3600 else ("min", 60)
    counts, highest = np.histogram(arrivals_s, edges_s)[0], np.ones(2)
    for name, colour in colours(result.names).items():
        episodes = result.episodes[name]
        each_s = np.concatenate([waits_s(episode.riders) for episode in episodes])
        each_s = each_s.reshape(result.run_count(name), -1).mean(axis=0)
        means_s = np.histogram(arrivals_s, edges_s, weights=each_s)[0] / np.where(
            counts, counts, np.nan
        )
        queue = np.mean([episode.waiting(times_s) for episode in episodes], axis=0)
        top.plot((edges_s[1:] + edges_s[:-1]) / 2 / unit_s, means_s, ".-", color=colour)
        bottom.plot(times_s / unit_s, queue, color=colour, linewidth=1)
        if name in _unsaturated(result):
            highest = np.maximum(highest, [np.nanmax(means_s), queue.max()])
    top.set(ylabel="mean wait (s)", ylim=(0, 1.1 * highest[0]))
    bottom.set(ylabel="riders waiting", xlabel=f"time ({unit})", ylim=(0, 1.1 * highest[1]))
    _legend(figure, result)
    return figure


def busiest_start_s(episode: Episode, span_s: float) -> float:
    """When the stretch of this length with the most arrivals starts."""
    arrival_s = episode.riders["arrival_s"]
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
        start_s = busiest_start_s(result.episodes[names[0]][episode], span_s)
    times_s = start_s + np.linspace(0, span_s, 1200)
    figure, grid = _figure(1.3 + 0.75 * cars, cars, len(names), sharex=True, sharey=True)
    for index, axes in enumerate(grid):
        car, column = divmod(index, len(names))
        name = names[column]
        axes.plot(times_s / 60, result.episodes[name][episode].path_m(car, times_s), colour[name])
        ticks = sorted({building.lobby_index, building.floors // 2, building.floors - 1})
        labels = [building.labels[floor] for floor in ticks]
        axes.set_yticks([building.levels_m[f] for f in ticks], labels, parse_math=False)
        axes.set(ylabel="" if column else f"car {car}", xmargin=0)
        axes.set_ylim(np.array([-0.08, 1.08]) * building.levels_m[-1])
        if car == 0:
            axes.set_title(name, color=colour[name], parse_math=False)
    figure.supxlabel("time (min)", fontsize="medium")
    figure.supylabel("floor", fontsize="medium")
    return figure


def floors_by_car(result: Comparison, names: Sequence[str] | None = None) -> Figure:
    """Of the riders whose trip's far end from the lobby is each floor, the share in each car."""
    names, building = names or contenders(result), result.scenario.building
    cars, lobby = result.scenario.num_cars, building.lobby_index
    figure, grid = _figure(min(7, 2.5 + building.floors / 8), 1, len(names), sharey=True)
    for name, axes in zip(names, grid, strict=True):
        riders = np.concatenate([counted_riders(e, result.warmup_s) for e in result.episodes[name]])
        origin, destination = riders["origin"], riders["destination"]
        far = np.where(abs(origin - lobby) > abs(destination - lobby), origin, destination)
        counts = np.zeros((building.floors, cars))
        np.add.at(counts, (far, riders["car"]), 1)
        totals = counts.sum(axis=1, keepdims=True)
        shares = counts / np.where(totals, totals, np.nan)
        image = axes.imshow(shares, "Greys", origin="lower", aspect="auto", vmin=0, vmax=1)
        axes.set(xlabel="car")
        axes.grid(False)
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
        axes.set_title(name, color=colours(result.names)[name], parse_math=False)
    label_floors(grid[0], building, range(building.floors))
    figure.colorbar(image, ax=grid, label="share of the floor's riders", format=PercentFormatter(1))
    figure.supxlabel("A trip counts at its end that is farther from the lobby.", fontsize="small")
    return figure


def demand_sweep(sweep: Sweep) -> Figure:
    figure, (axes,) = _figure(4)
    colour = colours(list(sweep.points))
    for name, points in sweep.points.items():
        demands = [point.demand for point in points]
        means_s = [point.time_to_destination_s.mean for point in points]
        margins_s = [0 if p.saturated else p.time_to_destination_s.margin or 0 for p in points]
        axes.errorbar(demands, means_s, margins_s, marker=".", color=colour[name], elinewidth=0.8)
        if points[-1].saturated:
            axes.plot(demands[-1], means_s[-1], "X", color=colour[name], markersize=9)
    axes.set(xlabel="demand (× the scenario's); a cross marks saturation", yscale="log")
    axes.set(ylabel="mean time to destination (s)")
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" * (f"{value:e}"[0] in "2357"))
    _key(figure, colour)
    return figure


def trade_off(*scenarios: Sequence[Comparison]) -> Figure:
    """Time against energy. Each argument has one scenario's races, at several prices of a Wh."""
    figure, grid = _figure(4, 1, len(scenarios))
    colour = colours(list(dict.fromkeys(name for races in scenarios for name in races[0].names)))
    for axes, unsorted in zip(grid, scenarios, strict=True):
        races = sorted(unsorted, key=lambda race: race.scenario.objective.energy)
        for name in races[0].names:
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
    figure.supxlabel("mean time to destination (s). Labels give the cost of a Wh", size="medium")
    _key(figure, colour)
    return figure


def learning_curves(runs: Mapping[str, Lines | Sequence[Lines]]) -> Figure:
    """By name, a run's lines of `metrics.jsonl`, or a list of several runs' lines.

    Several runs are drawn as their mean, in a band from the lowest to the highest.
    """
    figure, (gain, loss) = _figure(3.6, 1, 2)
    colour = colours(list(runs))
    for name, one_or_more in runs.items():
        is_single = not one_or_more or isinstance(one_or_more[0], Mapping)
        group: Any = [one_or_more] if is_single else one_or_more
        gains = [
            [
                (x["timesteps"] / 1e6, 100 * x["evaluation"]["gain_over_etd"])
                for x in lines
                if "evaluation" in x
            ]
            for lines in group
        ]
        losses = [[(x["iteration"], x["loss"]) for x in lines if "loss" in x] for lines in group]
        _mean_in_band(gain, gains, colour[name], marker="." if is_single else "")
        _mean_in_band(loss, losses, colour[name], linewidth=1)
    gain.axhline(0, color=_BASELINE_COLOURS["etd"], linestyle="--", linewidth=1)
    if gain.get_ylim()[0] < -20 < gain.dataLim.y1:  # an untrained network can be far behind
        gain.set_ylim(-20, gain.dataLim.y1 + 2)
    gain.set(xlabel="decisions collected (millions)", ylabel="cost saved against ETD (%)")
    loss.set(xlabel="iteration", ylabel="loss", ylim=(0, None))
    _key(figure, colour)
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


def _figure(height: float, rows: int = 1, columns: int = 1, **sharing: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(_WIDTH, height), dpi=110, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in grid:
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _unsaturated(result: Comparison) -> list[str]:
    """Axes are scaled to these, or one jammed controller would flatten all the others."""
    return [name for name in result.names if not result.saturated_episodes(name)] or result.names


def _legend(figure: Figure, result: Comparison) -> None:
    labelled = {
        name + " (saturated)" * (result.saturated_episodes(name) > 0): colour
        for name, colour in colours(result.names).items()
    }
    _key(figure, labelled)


def _key(figure: Figure, colour: Mapping[str, str]) -> None:
    lines = [Line2D([], [], color=each) for each in colour.values()]
    labels = [name if len(name) <= 32 else f"…{name[-31:]}" for name in colour]
    legend = figure.legend(lines, labels, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
