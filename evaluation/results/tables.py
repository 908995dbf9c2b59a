"""Results as tables of text, for the terminal, the notebook and the report alike."""

import math
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Group
from rich.table import Column
from rich.table import Table as RichTable

from evaluation.intervals import Estimate
from evaluation.results.breakdowns import By, breakdown
from evaluation.results.paired import Results
from simulator.scenario import Objective
from utils.messages.words import plural
from utils.terminal.console import as_text, printable

SATURATED_NOTE = "Where the queue kept growing, the means grow with the run. Do not quote them."


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    def without(self, *names: str) -> "Table":
        """Without these columns."""
        kept = [index for index, name in enumerate(self.header) if name not in names]
        header, *rows = ([row[index] for index in kept] for row in (self.header, *self.rows))
        return self._replace(header=header, rows=rows)

    def __rich__(self) -> Group:
        columns = [
            Column(name, justify="right" if index else "left", overflow="fold")
            for index, name in enumerate(self.header)
        ]
        table = RichTable(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in self.rows:
            table.add_row(*map(printable, row))
        return Group(printable(self.title), table, *map(printable, self.notes))

    def __repr__(self) -> str:
        return as_text(self)


def race_tables(result: Results, by: Sequence[By] = ()) -> list[Table]:
    """The controllers, the banks if there are several, and these breakdowns."""
    tables = [comparison_table(result)]
    if len(result.banks) > 1 or "bank" in by:
        tables.append(bank_table(result))
    return tables + [breakdown_table(result, part) for part in by if part != "bank"]


def comparison_table(result: Results, fold: Container[str] = ()) -> Table:
    """Those of `fold` that are saturated share one line, unless they are ETD or tuned ETD."""
    folded = [
        name
        for name in result.names
        if name in fold and name not in ("etd", "tuned-etd") and result.saturated_episodes(name)
    ]
    by_cost = result.scenario.objective != Objective()
    is_priced = result.scenario.objective.energy > 0
    figure = "mean_cost" if by_cost else "mean_time_to_destination_s"
    rows = []
    for name in (name for name in result.names if name not in folded):
        overall = result.overall(name)
        difference, gain = result.difference(name, figure), result.gain(name, figure).mean
        noise = " ~" if difference.clear_of_zero is False else ""
        against = f"{shown(difference, '+')} ({0 - gain:+.1%}){noise}"
        rows.append(
            [
                label(result, name),
                shown(result.mean(name, "mean_wait_s")),
                f"{overall.p95_wait_s:.1f}",
                shown(result.mean(name, "share_over_60s"), scale=100),
                shown(result.mean(name)),
                *([f"{overall.motor_and_door_wh_per_rider:.1f}"] if is_priced else []),
                *([shown(result.mean(name, figure))] if by_cost else []),
                "reference" if name == result.reference else against,
            ]
        )
    header = [
        "controller",
        "mean\nwait (s)",
        "95th\npct (s)",
        "over\n60 s (%)",
        "time to\ndest. (s)",
    ]
    if is_priced:
        header.append("Wh per\nrider")
    if by_cost:
        header.append("cost")
    header.append(f"{'cost' if by_cost else 'time'}\nvs {result.reference}")
    return Table(_title(result), header, rows, _notes(result, rows, folded))


def bank_table(result: Results) -> Table:
    rows = []
    for name in result.names:
        for bank, own in result.banks.items():
            overall = own.overall(name)
            rows.append(
                [
                    label(own, name),
                    bank,
                    f"{overall.riders:,}",
                    shown(own.mean(name, "mean_wait_s")),
                    number(overall.p95_wait_s),
                    shown(own.mean(name)),
                    number(overall.lobby_interval_s),
                    number(overall.energy_wh_per_rider),
                ]
            )
    header = ["controller", "bank", "riders", "mean\nwait (s)", "95th\npct (s)"]
    header += ["time to\ndest. (s)", "inter-\nval (s)", "Wh per\nrider"]
    return Table("By bank", header, rows, [])


def breakdown_table(result: Results, by: By, names: Sequence[str] | None = None) -> Table:
    def mean(figures: dict[str, Any], key: str, scale: float = 1) -> str:
        ends = figures["intervals"][key]
        return shown(Estimate(figures[key], ends and ends[1] - figures[key]), scale=scale)

    rows = [
        [
            name,
            part,
            f"{figures['riders']:,}",
            mean(figures, "mean_wait_s"),
            number(figures["p95_wait_s"]),
            mean(figures, "share_over_60s", 100),
            mean(figures, "mean_time_to_destination_s"),
        ]
        for name in names or result.names
        for part, figures in breakdown(result, name, by).items()
    ]
    header = ["controller", by, "riders", "mean\nwait (s)", "95th\npct (s)", "over\n60 s (%)"]
    return Table(f"By the {by} of the call", [*header, "time to\ndest. (s)"], rows, [])


def energy_table(result: Results) -> Table:
    header = ["controller", "Wh per\nrider", "motors\n(kWh)", "doors\n(kWh)", "standing\n(kWh)"]
    rows = []
    for name in result.names:
        for bank, own in {"": result, **result.several_banks}.items():
            overall = own.overall(name)
            parts = (overall.motor_kwh, overall.doors_kwh, overall.standing_kwh, overall.energy_kwh)
            per_rider = shown(own.mean(name, "energy_wh_per_rider"))
            who = f"{name}, bank {bank}" if bank else label(result, name)
            rows.append([who, per_rider, *(f"{kwh:.2f}" for kwh in parts)])
    notes = ["The cars' masses, losses and powers are assumptions, unless the scenario gives them."]
    return Table("Energy in a mean episode", [*header, "in all\n(kWh)"], rows, notes)


def trade_off_table(results: Sequence[Results]) -> Table:
    """Of races that differ only in the price of energy."""
    rows = [
        [
            label(result, name),
            f"{result.scenario.objective.energy:g}",
            shown(result.mean(name)),
            shown(result.mean(name, "motor_and_door_wh_per_rider")),
        ]
        for name in results[0].names
        for result in results
        if name in result.names
    ]
    header = [
        "controller",
        "cost of\na Wh",
        "time to\ndest. (s)",
        "motors and doors\n(Wh per rider)",
    ]
    return Table(f"{results[0].scenario.name}: time against energy", header, rows, [])


def label(result: Results, name: str, with_saturation: bool = True) -> str:
    text, runs = name, result.run_count(name)
    if name in result.runs:
        text += f" ({runs} {plural('run', runs)})"
    if with_saturation and (saturated := result.saturated_episodes(name)):
        text += f" SATURATED {saturated}/{len(result.episodes[name])}"
    return text


def _title(result: Results) -> str:
    scenario, riders = result.scenario, result.overall(result.reference).riders
    count = result.episode_count
    played = f"{count} {plural('episode', count)} of seed {result.seed}"
    parts = [
        f"{scenario.name}: {scenario.trace.name if scenario.trace else played}",
        f"{riders:,} riders",
    ]
    if scenario.demand != 1:
        parts.append(f"demand ×{scenario.demand:g}")
    if result.epsilon:
        parts.append(f"{100 * result.epsilon:g}% of choices random")
    if result.warmup_s:
        parts.append(f"first {result.warmup_s:g} s left out")
    if result.window:
        parts.append(f"calls {result.window}")
    return ", ".join(parts)


def _notes(result: Results, rows: list[list[str]], folded: list[str]) -> list[str]:
    notes = [f"Saturated, and left out: {', '.join(folded)}."] if folded else []
    if result.mean(result.reference).margin is None:
        notes += ["One episode gives no interval."]
    else:
        notes += ["± is the 95% interval, paired by episode in the last column."]
        if any(result.run_count(name) > 1 for name in result.names):
            notes.append("For a group it also covers the spread between its runs.")
    if result.scenario.objective.energy:
        notes.append("The Wh are those of motors and doors, which the cost includes.")
    if any(row[-1].endswith("~") for row in rows):
        notes.append("~ cannot be told from noise.")
    if any(result.saturated_episodes(name) for name in result.names if name not in folded):
        notes.append("SATURATED: in that many episodes the queue kept growing. They are counted,")
        notes.append("so those means depend on the length of the run. Do not quote them.")
    return notes + list(map(as_notice, result.notices))


def as_notice(words: str) -> str:
    """It may start with the name of a file or a controller, which must stay as it is."""
    return f"Notice: {words}."


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def number(value: float) -> str:
    return shown(Estimate(value, None))


def shown(value: Estimate, sign: str = "", scale: float = 1) -> str:
    if math.isnan(value.mean):
        return "–"
    digits = 0 if abs(scale * value.mean) >= 1000 else 1
    margin = "" if value.margin is None else f"±{scale * value.margin:.{digits}f}"
    return f"{scale * value.mean:{sign}.{digits}f}{margin}"
