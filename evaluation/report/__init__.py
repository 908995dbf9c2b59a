"""One self-contained page about a race or a study. It loads nothing, so it works offline."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

from evaluation import plots
from evaluation.comparison import Comparison
from evaluation.report import banks
from evaluation.report.inputs import input_tables, method, origins
from evaluation.report.rendering import render
from evaluation.report.replay import replay_data
from evaluation.results.breakdowns import By, parse_by
from evaluation.results.exports import REPORT
from evaluation.results.tables import Table, breakdown_table, energy_table, race_tables
from evaluation.sizing.outcome import Sizing
from evaluation.studies import Study
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.smallest import smallest_by_bank
from evaluation.studies.tables import capacity_table, design_tables, trade_off_table, trade_offs
from evaluation.studies.words import values_in_words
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
    command: str | None = None,
) -> None:
    """Write the page for a race and its demand `sweep`, or for a study, which holds its own sweeps.

    `by` asks for further breakdowns, such as "hour". `command` is what makes the page again.
    """
    REPORT.check(path)
    if isinstance(result, Comparison):
        scenario = result.scenario
        result = Study([Design(scenario.name, scenario, {}, [Case(result, None, sweep)])])
    result = _in_words(result)
    design, parts = featured(result), (*result.by, *parse_by(by))
    controller = next(filter(design.passes, result.names), design.cases[0].result.reference)
    is_judged = result.criteria and not isinstance(result, Sizing)
    smallest = smallest_by_bank(result, controller) if is_judged else {}
    closing, lead = result.closing_lines(), result.lead()
    first, names = design.cases[0], dict.fromkeys(each.base.name for each in result.designs)
    values = {
        "title": title or f"Lift traffic study: {', '.join(names)}",
        "command": command,
        "lead": lead,
        "closing": closing[len(lead) :],
        "controller": controller,
        "sheets": banks.bank_sheets(design, controller, smallest),
        "sheets_differ": any(each is not design for each in smallest.values()),
        "sheet_notes": banks.NOTES,
        "searches": result.search_tables() if isinstance(result, Sizing) else [],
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
        "result_tables": [_tables(case, parts, case is first) for case in design.cases],
        "calculation": capacity_table(result) if len(result.designs) > 1 else None,
        "sweep_table": first.sweep and _turned(sweep_table(first.sweep)),
        "replay": replay_data(first.result),
        "plots": plots,
    }
    with LongWork(f"Drawing the pictures of {path}") as work:
        page = render(values, work)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _in_words(study: Study) -> Study:
    """With designs whose labels have no keys, also where a notice quotes them."""
    designs, remarks = [], study.remarks
    is_of_one = len({id(design.base) for design in study.designs}) == 1
    for design in study.designs:
        label = values_in_words(design.base, design.values)
        label = label if is_of_one else f"{design.base.name} with {label}"
        designs.append(replace(design, label=label) if design.values else design)
    for old, new in sorted(
        zip(study.designs, designs, strict=True), key=lambda d: -len(d[0].label)
    ):
        remarks = tuple(remark.replace(old.label, new.label) for remark in remarks)
    return replace(study, designs=designs, remarks=remarks, is_in_words=True)


def _tables(case: Case, by: tuple[By, ...], is_first: bool) -> list[Table]:
    """A breakdown that was asked for has every controller. The first race also gets one by floor,
    and by hour or day if it spans several. Those have only the two main controllers."""
    result = case.result
    tables = race_tables(result, [part for part in by if part in ("bank", "kind")])
    tables.append(energy_table(result))
    for part in ("floor", "hour", "day"):
        if part in by:
            tables.append(breakdown_table(result, part))
        elif is_first and (part == "floor" or _spans_several(case, part)):
            tables.append(breakdown_table(result, part, plots.contenders(result)))
    return tables if len(result.names) > 1 else list(map(_of_one_controller, tables))


def _spans_several(case: Case, part: By) -> bool:
    """A test's own traffic is steady, so its hours would differ only by chance."""
    is_steady = bool(case.test and case.test.period)
    return not is_steady and len(case.result.breakdown(case.result.reference, part)) > 1


def _of_one_controller(table: Table) -> Table:
    """Without the columns that compare controllers."""
    idle = [name for name in table.header if "\nvs " in name]
    is_repeated = len(table.rows) > 1 and len({row[0] for row in table.rows}) == 1
    return table.without(*idle, *["controller"] * is_repeated)


def _turned(content: Table) -> Table:
    """The sweep's table with a row per demand, since a page is longer than it is wide."""
    header, *rows = map(list, zip(content.header, *content.rows, strict=True))
    for row in rows:
        if "×" in row[0]:  # a demand's factor, with its rate on the lines below
            row[0] = row[0].replace("\n", ": ", 1)
        row[0] = row[0].replace("\n", " ")
    return content._replace(header=["demand", *header[1:]], rows=rows)
