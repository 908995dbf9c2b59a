"""Pictures of one race: its table, its waits, and what its cars did."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evaluation.comparison import Comparison
from evaluation.plots.style import BASELINE_COLOURS, add_key, colours, looks, new_figure, shortened
from evaluation.plots.time_axes import Slots, label_times
from evaluation.results.tables import comparison_table
from simulator.drawing import label_floors
from simulator.kernel.records import Array
from simulator.kernel.riders import Outcome
from simulator.parts.banks import Bank
from simulator.statistics import waits_s

_SPAN_S = 600.0
_MOST_STRIPS = 10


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
    for name, look in looks(result.names).items():
        axes.plot(np.quantile(result.waits_s(name), 1 - shares), shares, markevery=30, **look)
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
    for name, look in looks(result.names).items():
        riders = result.counted_riders(name)
        means_s = slots.means(riders["arrival_s"], waits_s(riders))
        places, times_s = slots.samples(10)
        queue = np.mean([episode.waiting(times_s) for episode in result.episodes[name]], axis=0)
        top.plot(slots.samples(1)[0], means_s, **look)
        bottom.plot(places, queue, linewidth=1, markevery=0.1, **look)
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


def _chosen(result: Comparison, names: Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or contenders(result)


def space_time(
    result: Comparison,
    names: Sequence[str] | None = None,
    episode: int = 0,
    start_s: float | None = None,
    span_s: float = _SPAN_S,
    cars: Sequence[int] | None = None,
) -> Figure:
    """Each car's height through time, by default in the busiest ten minutes.

    Every car has a strip of its own, since eight paths in one frame cannot be told apart. `cars`
    has those to show, from 0. The picture counts them from 1.
    """
    names, cars = _chosen(result, names), cars or range(result.scenario.num_cars)
    building, colour = result.scenario.building, colours(result.names)
    if start_s is None:
        start_s = busiest_start_s(result.scope.riders(result.episodes[names[0]][episode]), span_s)
    times_s = start_s + np.linspace(0, span_s, 1200)
    banks = result.scenario.banks
    bank_of, served = {}, np.flatnonzero(result.scenario.serves[list(cars)].any(axis=0)).tolist()
    bottom_m, top_m = building.levels_m[served[0]], building.levels_m[served[-1]]
    ticks = [served[0], served[-1]]
    ticks += [
        f
        for f in [served[len(served) // 2]]
        if 0.3 < (building.levels_m[f] - bottom_m) / (top_m - bottom_m) < 0.7
    ]
    if len(banks) > 1:
        bank_of = {car: shortened(bank.name, 8) + "\n" for bank in banks for car in bank.cars}
    figure, grid = new_figure(1 + 0.7 * len(cars), len(cars), len(names), sharex=True, sharey=True)
    for index, axes in enumerate(grid):
        row, column = divmod(index, len(names))
        car, name = cars[row], names[column]
        axes.plot(times_s, result.episodes[name][episode].path_m(car, times_s), colour[name])
        labels = [shortened(building.labels[floor], 12) for floor in ticks]
        axes.set_yticks([building.levels_m[f] for f in ticks], labels, parse_math=False)
        axes.set_ylabel("" if column else f"{bank_of.get(car, '')}car {car + 1}", parse_math=False)
        axes.set(xmargin=0)
        axes.set_ylim(bottom_m + np.array([-0.08, 1.08]) * (top_m - bottom_m))
        if row == 0:
            axes.set_title(shortened(name, 24), color=colour[name], parse_math=False)
    words = label_times(grid[-1], result.scenario.clock, start_s, start_s + span_s, 6 // len(names))
    figure.supxlabel(words, fontsize="medium", parse_math=False)
    figure.supylabel("floor", fontsize="medium")
    return figure


def in_parts(banks: Sequence[Bank]) -> list[Sequence[int]]:
    """The cars, bank by bank, in as many pictures as a page needs."""
    if sum(len(bank.cars) for bank in banks) <= _MOST_STRIPS:
        return [sorted(car for bank in banks for car in bank.cars)]
    parts = (np.array_split(bank.cars, -(-len(bank.cars) // _MOST_STRIPS)) for bank in banks)
    return [part.tolist() for own in parts for part in own]


def floors_by_car(result: Comparison, names: Sequence[str] | None = None) -> Figure:
    """For each floor, the share of its trips that each car carries."""
    names, building = _chosen(result, names), result.scenario.building
    figure, grid = new_figure(min(7, 2.5 + building.floors / 8), 1, len(names), sharey=True)
    each = [_shares_of_floors(result, name) for name in names]
    most = np.nan_to_num(each).max() or 1
    for name, axes, shares in zip(names, grid, each, strict=True):
        extent = 0.5, result.scenario.num_cars + 0.5, -0.5, building.floors - 0.5
        style = {"origin": "lower", "aspect": "auto", "extent": extent, "interpolation": "nearest"}
        image = axes.imshow(shares, "Greys", vmin=0, vmax=most, **style)
        axes.set(xlabel="car")
        axes.grid(False)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set_title(shortened(name, 24), color=colours(result.names)[name], parse_math=False)
    label_floors(grid[0], building, range(building.floors))
    figure.colorbar(
        image,
        ax=grid,
        label="share of the floor's riders",
        format=PercentFormatter(1, 0),
        ticks=MaxNLocator(6, steps=[1, 2, 5, 10]),
    )
    figure.supxlabel("A trip counts at both its ends.", fontsize="small")
    return figure


def _shares_of_floors(result: Comparison, name: str) -> Array:
    rides = np.concatenate(list(map(result.scope.rides, result.episodes[name])))
    rides = rides[rides["outcome"] == Outcome.DELIVERED]
    counts = np.zeros((result.scenario.building.floors, result.scenario.num_cars))
    for end in ("origin", "destination"):
        np.add.at(counts, (rides[end], rides["car"]), 1)
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(counts / np.where(totals, totals, np.nan))


def _unsaturated(result: Comparison) -> list[str]:
    """The controllers to scale an axis to, since a jammed one would flatten all the others."""
    return [name for name in result.names if not result.saturated_episodes(name)] or result.names


def _legend(figure: Figure, result: Comparison) -> None:
    labelled = {
        f"{name} (saturated)" if result.saturated_episodes(name) else name: look
        for name, look in looks(result.names).items()
    }
    add_key(figure, labelled)
