"""One self-contained page about a comparison. It loads nothing, so it works offline."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evaluation import plots
from evaluation.comparison import Comparison
from evaluation.sweep import Sweep, sweep_table
from evaluation.tables import Table, comparison_table, energy_table, trade_off_table
from simulator.episode import Episode
from utils.files import StrPath, atomic_write, to_json

_PAGE = Path(__file__).with_name("page")
_REPLAY_S = 600.0
_FRAME_S = 0.5  # between stored positions; the page interpolates
_HALLS = {
    "destination": "The number beside its shaft is how many wait for it at that floor",
    "buttons": "On the right are the buttons, orange while lit, and how many wait behind each",
}


def write_report(
    path: StrPath, result: Comparison, sweep: Sweep | None = None, priced: Sequence[Comparison] = ()
) -> None:
    """`priced` has the same race at several prices of energy, for the trade-off."""
    colours = plots.colours(result.names)
    sections = [
        "<h2>Energy</h2>",
        _table(energy_table(result), colours.values()),
        _picture("Distribution of waits", plots.wait_distribution(result)),
        _picture("Waits and queues through time", plots.through_time(result)),
        _picture("The cars in space and time", plots.space_time(result)),
        _picture("Which car takes which floors", plots.floors_by_car(result)),
    ]
    if sweep is not None:
        sections.append(_picture("Demand sweep", plots.demand_sweep(sweep)))
        sections.append(_table(sweep_table(sweep), colours.values()))
    page = Template((_PAGE / "report.html").read_text(encoding="utf-8")).substitute(
        scenario=escape(result.scenario.name),
        table=_trade_off(priced, result) + _table(comparison_table(result), colours.values()),
        halls=_HALLS[result.scenario.building.calls],
        sections="\n".join(sections),
        data=to_json(_replay(result)).replace("<", "\\u003c"),  # no name can end the script
        script=(_PAGE / "replay.js").read_text(encoding="utf-8"),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _trade_off(priced: Sequence[Comparison], shown: Comparison) -> str:
    if not priced:
        return ""
    colours = [colour for colour in plots.colours(shown.names).values() for _ in priced]
    return (
        _picture("Time against energy", plots.trade_off(priced))
        + _table(trade_off_table(priced), colours)
        + f"<h2>From here on, a Wh costs {shown.scenario.objective.energy:g}</h2>"
    )


def _picture(title: str, figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return f'<h2>{title}</h2>\n<img alt="{title}" src="{source}">'


def _table(table: Table, colours: Iterable[str]) -> str:
    header = "".join(f"<th>{escape(name)}</th>" for name in table.header)
    rows = [
        f'<tr><th scope="row" style="border-left-color: {colour}">{escape(row[0])}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in row[1:])
        + "</tr>"
        for row, colour in zip(table.rows, colours, strict=True)
    ]
    return (
        f"<table><caption>{escape(table.title)}</caption><tr>{header}</tr>{''.join(rows)}</table>"
        f'<p class="notes">{escape(" ".join(table.notes))}</p>'
    )


def _replay(result: Comparison) -> dict[str, Any]:
    building, colours = result.scenario.building, plots.colours(result.names)
    start_s = np.floor(plots.busiest_start_s(result.episodes[result.reference][0], _REPLAY_S))
    last_s = max(episodes[0].end_s for episodes in result.episodes.values())
    times_s = np.arange(start_s, min(start_s + _REPLAY_S, np.ceil(last_s) + 1) + _FRAME_S, _FRAME_S)
    pair = [result.names.index(name) for name in plots.contenders(result)]
    return {
        "start_s": times_s[0],
        "end_s": times_s[-1],
        "frame_s": _FRAME_S,
        "labels": building.labels,
        "levels_m": building.levels_m,
        "shown": [pair[0], pair[-1]],
        "controllers": [
            {"name": name, "colour": colours[name], **_film(episodes[0], times_s)}
            for name, episodes in result.episodes.items()
        ],
    }


def _film(episode: Episode, times_s: Any) -> dict[str, Any]:
    riders, presses = episode.riders, episode.presses
    riders = riders[(riders["arrival_s"] <= times_s[-1]) & (riders["exit_s"] >= times_s[0])]
    columns = ("arrival_s", "pickup_s", "board_s", "exit_s", "origin", "destination", "car")
    if presses is not None:
        presses = presses[(presses["lit_s"] <= times_s[-1]) & (presses["out_s"] >= times_s[0])]
    cars = range(episode.installation.num_cars)
    return {
        "paths_m": [episode.path_m(car, times_s).round(2).tolist() for car in cars],
        "riders": {name: riders[name].round(2).tolist() for name in columns},
        "presses": None
        if presses is None
        else [[round(x, 2) for x in p] for p in presses.tolist()],
    }
