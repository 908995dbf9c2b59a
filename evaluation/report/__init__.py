"""One self-contained page about a race or a study. It loads nothing, so it works offline."""

import datetime as dt
from collections.abc import Iterable

from evaluation import plots
from evaluation.comparison import Comparison
from evaluation.report.inputs import input_tables, method, origins
from evaluation.report.rendering import render
from evaluation.report.replay import replay_data
from evaluation.results.breakdowns import By, parse_by
from evaluation.results.exports import REPORT
from evaluation.results.tables import Table, breakdown_table, energy_table, race_tables
from evaluation.studies import Study
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.tables import capacity_table, design_tables, trade_off_table, trade_offs
from evaluation.sweep import Sweep, sweep_table
from utils.machine.version import version
from utils.storage.files import StrPath, atomic_write
from utils.terminal.progress import LongWork


def write_report(
    path: StrPath,
    result: Comparison | Study,
    sweep: Sweep | None = None,
    *,
    title: str | None = None,
    by: str | Iterable[str] = (),
) -> None:
    """Write the page for a race and its demand `sweep`, or for a study, which holds its own sweeps.

    `by` asks for further breakdowns, such as "hour".
    """
    REPORT.check(path)
    if isinstance(result, Comparison):
        scenario = result.scenario
        result = Study([Design(scenario.name, scenario, {}, [Case(result, None, sweep)])])
    design, parts = featured(result), (*result.by, *parse_by(by))
    first, names = design.cases[0], dict.fromkeys(each.base.name for each in result.designs)
    values = {
        "title": title or f"Hoistway: {', '.join(names)}",
        "date": dt.date.today(),
        "version": version(),
        "study": result,
        "has_designs": len(result.designs) > 1,
        "design": design,
        "inputs": input_tables(result, design),
        "method": method(result, design),
        "origins": {name: origins(result, name) for name in result.names},
        "design_tables": design_tables(result),
        "trade_offs": [(races, trade_off_table(races)) for races in trade_offs(result)],
        "result_tables": [_tables(case.result, parts, case is first) for case in design.cases],
        "calculation": capacity_table(result),
        "sweep_table": first.sweep and _turned(sweep_table(first.sweep)),
        "replay": replay_data(first.result),
        "plots": plots,
    }
    with LongWork(f"Drawing the pictures of {path}") as work:
        page = render(values, work)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _tables(result: Comparison, by: tuple[By, ...], is_first: bool) -> list[Table]:
    """A breakdown that was asked for has every controller. The first race also gets one by floor,
    and by hour or day if it spans several. Those have only the two main controllers."""
    tables = race_tables(result, [part for part in by if part in ("bank", "kind")])
    tables.append(energy_table(result))
    for part in ("floor", "hour", "day"):
        if part in by:
            tables.append(breakdown_table(result, part))
        elif is_first and (part == "floor" or len(result.breakdown(result.reference, part)) > 1):
            tables.append(breakdown_table(result, part, plots.contenders(result)))
    return tables


def _turned(content: Table) -> Table:
    """The sweep's table with a row per demand, since a page is longer than it is wide."""
    header, *rows = map(list, zip(content.header, *content.rows, strict=True))
    for row in rows:
        if "×" in row[0]:  # a demand's factor, with its rate on the lines below
            row[0] = row[0].replace("\n", ": ", 1)
        row[0] = row[0].replace("\n", " ")
    return content._replace(header=["demand", *header[1:]], rows=rows)
