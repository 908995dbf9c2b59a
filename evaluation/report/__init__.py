"""One self-contained page about a race or a study. It loads nothing, so it works offline."""

import datetime as dt
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from string import Template

from evaluation import plots
from evaluation.comparison import Comparison
from evaluation.plots.style import colours
from evaluation.report.inputs import inputs
from evaluation.report.markup import heading, paragraph, picture, table
from evaluation.report.replay import film
from evaluation.results.breakdowns import By, parse_by
from evaluation.results.report_files import REPORT
from evaluation.results.tables import (
    Table,
    breakdown_table,
    energy_table,
    race_tables,
    trade_off_table,
)
from evaluation.studies import Study
from evaluation.studies.cases import Case, Design
from evaluation.studies.conclusions import featured
from evaluation.studies.tables import capacity_table, design_tables, trade_offs
from evaluation.sweep import Sweep, sweep_table
from utils.storage.files import StrPath, atomic_write, to_json
from utils.terminal.progress import tracked

_PAGE = Path(__file__).with_name("page")
_FEW_RIDERS = 500
_HALLS = {
    "destination": "The number beside its shaft is how many wait for it at that floor",
    "buttons": "On the right are the buttons, orange while lit, and how many wait behind each",
}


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
    design = featured(result)
    shown = design.cases[0].result
    names = dict.fromkeys(each.base.name for each in result.designs)
    first, *reasons = result.closing_lines()
    sections = _sections(result, design, (*result.by, *parse_by(by)))
    data = film(shown)
    page = Template((_PAGE / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(title or f"Hoistway: {', '.join(names)}"),
        date=dt.date.today(),
        conclusion=paragraph(first, "lead") + "".join(map(paragraph, reasons)),
        sections="\n".join(tracked(sections, f"Writing {path}")),
        replayed=escape(_replayed(result, design, data["is_whole"])),
        halls=_HALLS[shown.scenario.building.calls],
        data=to_json(data).replace("<", "\\u003c"),  # no name can end the script
        style=(_PAGE / "report.css").read_text(encoding="utf-8"),
        script=(_PAGE / "replay.js").read_text(encoding="utf-8"),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _sections(study: Study, design: Design, by: tuple[By, ...]) -> Iterator[str]:
    yield heading("Inputs")
    yield from inputs(study, design)
    if study.criteria or len(study.designs) > 1:
        yield heading("Designs" if len(study.designs) > 1 else "Tests")
        yield from _designs(study)
    for case in design.cases:
        name = design.name_of(case, with_label=len(study.designs) > 1)
        yield heading(f"Results: {name}" if name else "Results")
        yield from _results(case.result, by, with_cars=case is design.cases[0])
    yield from _capacity(study, design)


def _designs(study: Study) -> Iterator[str]:
    yield from map(table, design_tables(study))
    if study.criteria:
        key = "Each dashed line is a limit of the test. A cross at the edge is a saturated design"
    else:
        key = "A cross at the edge is a saturated design"
    yield picture(f"Mean waits. {key}.", plots.designs(study))
    yield picture("Mean times to destination", plots.designs(study, "mean_time_to_destination_s"))
    for races in trade_offs(study):
        yield picture("Time against energy", plots.trade_off(races))
        yield table(trade_off_table(races), colours(study.names))


def _results(result: Comparison, by: tuple[By, ...], with_cars: bool) -> Iterator[str]:
    """The tables and pictures of one race.

    A breakdown that was asked for has every controller. The first race, `with_cars`, also gets one
    by floor, and by hour or day if it spans several. Those have only the two main controllers.
    """
    colour, main = colours(result.names), plots.contenders(result)
    tables = [*race_tables(result, ["bank"] if "bank" in by else []), energy_table(result)]
    for part in ("floor", "hour", "day"):
        if part in by:
            tables.append(breakdown_table(result, part))
        elif with_cars and (part == "floor" or _spans_several(result, part)):
            tables.append(breakdown_table(result, part, main))
    yield from (table(each, colour) for each in tables)
    yield picture("Waits and queues through time", plots.through_time(result))
    if with_cars:
        yield picture("Distribution of waits", plots.wait_distribution(result))
        yield picture("The cars in space and time", plots.space_time(result))
        yield picture("Which car takes which floors", plots.floors_by_car(result))


def _spans_several(result: Comparison, part: By) -> bool:
    return len(result.breakdown(result.reference, part)) > 1


def _capacity(study: Study, design: Design) -> Iterator[str]:
    calculation, sweep = capacity_table(study), design.cases[0].sweep
    if calculation or sweep:
        yield heading("Handling capacity")
    trace = design.cases[0].result.scenario.trace
    if sweep and trace is not None and len(trace) < _FEW_RIDERS:
        yield paragraph(
            f"The passenger list has only {len(trace)} riders. That is too few to show when the "
            "queues keep growing, so take the simulated capacity as a rough guide."
        )
    if calculation:
        yield table(calculation)
    if sweep and any(sweep.points.values()):
        of = f" of {design.label}" if len(study.designs) > 1 else ""
        yield picture(f"Demand sweep{of}", plots.demand_sweep(sweep))
    if sweep:
        yield table(_turned(sweep_table(sweep)))


def _turned(content: Table) -> Table:
    """The sweep's table with a row per demand, since a page is longer than it is wide."""
    header, *rows = map(list, zip(content.header, *content.rows, strict=True))
    for row in rows:
        if "×" in row[0]:  # a demand's factor, with its rate on the lines below
            row[0] = row[0].replace("\n", ": ", 1)
        row[0] = row[0].replace("\n", " ")
    return content._replace(header=["demand", *header[1:]], rows=rows)


def _replayed(study: Study, design: Design, is_whole: bool) -> str:
    """The sentence that says what the replay shows."""
    case = design.cases[0]
    what = "the passenger list" if case.result.scenario.trace else "the first episode"
    if not is_whole:
        what = f"the busiest part of each day of {what}"
    if len(study.designs) > 1:
        what += f", for {design.label}"
    if case.test:
        what += f", in the test {case.test.name}"
    return f"This is {what}."
