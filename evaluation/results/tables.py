"""Results as tables of text, for the terminal, the notebook and the report alike."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Group
from rich.table import Column
from rich.table import Table as RichTable

from evaluation.intervals import Estimate
from evaluation.results.breakdowns import By, breakdown, with_kinds
from evaluation.results.paired import Results
from simulator.people import TYPICAL
from utils.messages.words import plural
from utils.terminal.console import as_text, printable

WAIT, TIME = "mean\nwait (s)", "time to\ndest. (s)"
INTERVAL, WH = "inter-\nval (s)", "Wh per\nrider"
GAVE_UP = "gave\nup (%)"
_P95, _LONG = "95th\npct (s)", "over\n60 s (%)"
LOSSES = "Those who gave up count in the waits and the cost, but not in the time to destination."

Row = Mapping[str, str | None]  # cells by their heading. None is for a column that is left out


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    @classmethod
    def of(cls, title: str, rows: Sequence[Row], notes: Sequence[str] = ()) -> "Table":
        header = [name for name, cell in rows[0].items() if cell is not None]
        return cls(title, header, [[row[name] or "" for name in header] for row in rows], [*notes])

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
    """The controllers, the banks and kinds if there are several, and these breakdowns."""
    tables = [comparison_table(result)]
    if len(result.banks) > 1 or "bank" in by:
        tables.append(bank_table(result))
    return tables + [
        breakdown_table(result, part) for part in with_kinds(result, by) if part != "bank"
    ]


def comparison_table(result: Results, fold: Container[str] = ()) -> Table:
    """Those of `fold` that are saturated share one line, unless they are ETD or tuned ETD."""
    folded = [
        name
        for name in result.names
        if name in fold and name not in ("etd", "tuned-etd") and result.saturated_episodes(name)
    ]
    objective, figure = result.scenario.objective, result.headline
    by_cost = figure == "mean_cost"
    versus = f"{'cost' if by_cost else 'time'}\nvs {result.reference}"

    def row(name: str) -> Row:
        overall = result.overall(name)
        difference, gain = result.difference(name, figure), result.gain(name, figure).mean
        noise = " ~" if difference.clear_of_zero is False else ""
        share = "" if math.isnan(gain) else f" ({0 - gain:+.1%})"
        against = f"{shown(difference, '+')}{share}{noise}"
        return {
            "controller": label(result, name),
            WAIT: shown(result.mean(name, "mean_wait_s")),
            _P95: f"{overall.p95_wait_s:.1f}",
            _LONG: shown(result.mean(name, "share_over_60s"), scale=100),
            TIME: shown(result.mean(name)),
            GAVE_UP: gave_up(result, name) if result.loses_riders else None,
            WH: f"{overall.motor_and_door_wh_per_rider:.1f}" if objective.energy else None,
            "cost": shown(result.mean(name, figure)) if by_cost else None,
            versus: "reference" if name == result.reference else against,
        }

    rows = [row(name) for name in result.names if name not in folded]
    has_noise = any(str(each[versus]).endswith("~") for each in rows)
    return Table.of(_title(result), rows, _notes(result, has_noise, folded))


def bank_table(result: Results) -> Table:
    rows = [
        {
            "controller": label(own, name),
            "bank": bank,
            "riders": f"{own.overall(name).riders:,}",
            WAIT: shown(own.mean(name, "mean_wait_s")),
            _P95: number(own.overall(name).p95_wait_s),
            TIME: shown(own.mean(name)),
            GAVE_UP: gave_up(own, name) if result.loses_riders else None,
            INTERVAL: number(own.overall(name).lobby_interval_s),
            WH: number(own.overall(name).energy_wh_per_rider),
        }
        for name in result.names
        for bank, own in result.banks.items()
    ]
    of_rides = "A bank's figures are of its own rides, and the building's of whole journeys."
    return Table.of("By bank", rows, [of_rides] * result.scenario.has_routes)


def breakdown_table(result: Results, by: By, names: Sequence[str] | None = None) -> Table:
    def mean(figures: dict[str, Any], key: str, scale: float = 1) -> str:
        ends = figures["intervals"][key]
        return shown(Estimate(figures[key], ends and ends[1] - figures[key]), scale=scale)

    has_stairs = result.overall(result.reference).took_stairs > 0
    rows = [
        {
            "controller": label(result, name),
            by: part,
            "riders": f"{figures['riders']:,}",
            WAIT: mean(figures, "mean_wait_s"),
            _P95: number(figures["p95_wait_s"]),
            _LONG: mean(figures, "share_over_60s", 100),
            TIME: mean(figures, "mean_time_to_destination_s"),
            GAVE_UP: percent(figures["share_gave_up"]) if result.loses_riders else None,
            "took the\nstairs": f"{figures['took_stairs']:,}" if has_stairs else None,
        }
        for name in names or result.names
        for part, figures in breakdown(result, name, by).items()
    ]
    return Table.of("By kind of rider" if by == "kind" else f"By the {by} of the call", rows)


def energy_table(result: Results) -> Table:
    rows = [
        {
            "controller": f"{name}, bank {bank}" if bank else label(result, name),
            WH: shown(own.mean(name, "energy_wh_per_rider")),
            "motors\n(kWh)": f"{own.overall(name).motor_kwh:.2f}",
            "doors\n(kWh)": f"{own.overall(name).doors_kwh:.2f}",
            "standing\n(kWh)": f"{own.overall(name).standing_kwh:.2f}",
            "in all\n(kWh)": f"{own.overall(name).energy_kwh:.2f}",
        }
        for name in result.names
        for bank, own in {"": result, **result.several_banks}.items()
    ]
    notes = ["The cars' masses, losses and powers are assumptions, unless the scenario gives them."]
    return Table.of("Energy in a mean episode", rows, notes)


def gave_up(result: Results, name: str) -> str:
    return percent(result.overall(name).share_gave_up)


def percent(share: float) -> str:
    """A share that is not zero never looks like it."""
    return "<0.1" if 0 < share < 0.0005 else number(100 * share)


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
        *([played] if scenario.trace and scenario.is_random else []),
        f"{riders:,} riders",
    ]
    if walkers := result.overall(result.reference).took_stairs:
        parts.append(f"of whom {walkers:,} took the stairs")
    if scenario.behaviour == TYPICAL:
        parts.append("typical behaviour")
    if scenario.demand != 1:
        parts.append(f"demand ×{scenario.demand:g}")
    if result.epsilon:
        parts.append(f"{100 * result.epsilon:g}% of choices random")
    if result.warmup_s:
        parts.append(f"first {result.warmup_s:g} s left out")
    if result.window:
        parts.append(f"calls {result.window}")
    return ", ".join(parts)


def _notes(result: Results, has_noise: bool, folded: list[str]) -> list[str]:
    notes = [f"Saturated, and left out: {', '.join(folded)}."] if folded else []
    if result.mean(result.reference, "mean_wait_s").margin is None:
        notes += ["One episode gives no interval."]
    else:
        pairing = ", paired by episode in the last column" if len(result.names) > 1 else ""
        notes += [f"± is the 95% interval{pairing}."]
        if any(result.run_count(name) > 1 for name in result.names):
            notes.append("For several runs it also covers the spread between them.")
    if result.scenario.objective.energy:
        notes.append("The Wh are those of motors and doors, which the cost includes.")
    if result.loses_riders:
        notes.append(LOSSES)
    if has_noise:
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
