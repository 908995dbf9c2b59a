"""A finished study, with the forms in which it is shown and exported."""

from collections.abc import Iterator
from typing import Any

from evaluation.results.breakdowns import breakdown, with_kinds
from evaluation.results.exports import in_one_cell
from evaluation.results.tables import Table, as_notice
from evaluation.studies.cases import Case, Design, Designs
from evaluation.studies.conclusions import conclusion, lead
from evaluation.studies.smallest import smallest_values
from evaluation.studies.tables import study_tables
from utils.errors import require
from utils.machine.version import version


class Study(Designs):
    def conclusion(self) -> list[str]:
        """In a few sentences."""
        return conclusion(self)

    def lead(self) -> list[str]:
        """The first of those, which answer the study's question."""
        return lead(self)

    def smallest_passing(self, name: str) -> dict[str, Any] | None:
        """The values of the keys that vary, with each bank at the least shaft area that passes."""
        return smallest_values(self, name)

    def tables(self) -> list[Table]:
        return study_tables(self)

    def closing_lines(self) -> list[str]:
        """The conclusion and the notices, which are always shown together."""
        return [*self.conclusion(), *map(as_notice, self.notices)]

    def to_dict(self) -> dict[str, Any]:
        """As `--json` gives several cases."""
        cases = []
        for design in self.designs:
            about = {"scenario": design.base.name, "vary": design.values}
            cases += [self._entry(design, case) | about for case in design.cases]
            if design.error:
                failure = {"controllers": {}, "error": design.error}
                cases += [about | test | failure for test in self._test_names()]
        document = {"cases": cases, "notices": self.notices, "hoistway_version": version()}
        if self.criteria is None:
            return document
        firsts = {name: self.first_passing(name) for name in self.names}
        return document | {
            "smallest_passing": {name: self.smallest_passing(name) for name in self.names},
            "first_passing": {name: d and d.values for name, d in firsts.items()},
            "first_passing_scenario": {name: d and d.base.name for name, d in firsts.items()},
        }

    def rows(self) -> list[dict[str, Any]]:
        """For each case and controller: the building, then each bank if there are several, then
        the parts of each breakdown. An impossible design has one row, with its `error`."""
        rows = []
        for design in self.designs:
            for case in design.cases:
                for name in case.result.names:
                    rows += [row | design.values for row in self._rows(design, case, name)]
            if design.error:
                rows.append({"scenario": design.base.name, "error": design.error} | design.values)
        notices = in_one_cell(self.notices)
        return [row | {"notices": notices} for row in rows]

    def table(self) -> tuple[list[str], list[dict[str, Any]]]:
        """The columns, with the keys that vary at the end, and the rows."""
        rows = self.rows()
        ordered = sorted(rows, key=lambda row: "error" in row)
        names = dict.fromkeys(name for row in ordered for name in row if name not in self.keys)
        return [*names, *self.keys], rows

    def to_dataframe(self) -> Any:
        columns, rows = self.table()
        return require("pandas", extra="notebooks").DataFrame(rows, columns=columns)

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self.tables()), "\n".join(self.closing_lines())])

    def _test_names(self) -> list[dict[str, str]]:
        return [{"test": test.name} for test in self.criteria.tests] if self.criteria else [{}]

    def _entry(self, design: Design, case: Case) -> dict[str, Any]:
        document = case.to_dict(self.by)
        first, other = self.reference(design, case)
        document["reference_design"] = {"scenario": first.base.name, "vary": first.values}
        for name, entry in document["controllers"].items():
            for bank, figures in {None: entry, **entry["banks"]}.items():
                if differences := case.differences_from(other, name, bank):
                    figures["design_differences"] = {k: d.to_dict() for k, d in differences.items()}
        return document

    def _rows(self, design: Design, case: Case, name: str) -> Iterator[dict[str, Any]]:
        result, other = case.result, self.reference(design, case)[1]
        about: dict[str, Any] = {
            "scenario": design.base.name,
            "controller": name,
            "reference": result.reference,
            "runs": result.run_count(name),
            "episodes": result.episode_count,
        }
        start, end = result.counted_times
        files = result.policies.get(name)
        where = {"from": start, "to": end} | ({"test": case.test.name} if case.test else {})
        policy = {"policy": in_one_cell(files) if isinstance(files, list) else files}
        for bank in [None, *(result.banks if "bank" in self.by else result.several_banks)]:
            own = case.of_bank(bank)
            gain = own.gain(name, "mean_cost") if own.loses_riders else own.gain(name)
            row: dict[str, Any] = about | {"gain": gain.mean, "gain_margin": gain.margin}
            row |= {key: v for key, v in own.row(name).items() if not key.endswith("_per_car")}
            row |= {key: sum(row[key]) for key in ("starts", "distance_m")}
            row |= where | {"bank": bank} | case.marks(name, bank)
            if case.sweep and (rate := case.sweep.handling_capacity(name, bank)):
                row |= {f"handling_capacity_{unit}": v for unit, v in rate._asdict().items()}
            if len(self.designs) > 1:
                for figure, difference in case.differences_from(other, name, bank).items():
                    row[f"{figure}_design_difference"] = difference.mean
                    row[f"{figure}_design_difference_margin"] = difference.margin
            yield row | policy
        for by in (by for by in with_kinds(result, self.by) if by != "bank"):
            for label, figures in breakdown(result, name, by).items():
                margins = {
                    f"{figure}_margin": ends and (ends[1] - ends[0]) / 2
                    for figure, ends in figures.pop("intervals").items()
                }
                yield about | figures | margins | where | policy | {by: label}
