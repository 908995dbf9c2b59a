"""New figures beside the published ones, which are read from their page in docs/results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from benchmarks.quality.method import EPISODES, PAGES
from benchmarks.tables import Row, as_text, print_table
from benchmarks.training_runs import RUNS
from evaluation.intervals import Estimate

_ROUNDING = 0.0005  # the page gives a lead to a tenth of a percent


@dataclass
class Check:
    """Prints the tables of one part of `make results`, and collects what no longer holds."""

    episodes: int = EPISODES
    page: str = field(default_factory=lambda: (PAGES / "README.md").read_text())
    differences: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def table(self, header: Sequence[str], rows: Sequence[Row], keys: int = 1) -> None:
        """The page's table is found by its header, and each row by its first `keys` cells."""
        print_table(header, rows)
        published = {tuple(row[:keys]): row for row in _rows_under(header, self.page)}
        for row in rows:
            key = tuple(map(as_text, row[:keys]))
            if key not in published:
                self.failures.append(f"the page has no row {key} under {list(header)}")
                continue
            for column, cell, theirs in zip(header, row, published[key], strict=True):
                text = f"{', '.join(key)}, {column}: {as_text(cell)}, but the page has {theirs}"
                if isinstance(cell, Estimate) and _is_lost(cell, theirs):
                    self.failures.append(text)
                elif as_text(cell) != theirs and self.episodes == EPISODES:
                    self.differences.append(text)

    def require(self, what: str, lead: Estimate, above: float | None = None) -> None:
        """The lead must be above that share, or else be clear of zero."""
        least = (lead.margin or 0) if above is None else above
        if not lead.mean > least:
            self.failures.append(f"{what} is {as_text(lead)}, but must be above {least:.1%}")

    def picture(self, figure: Figure, name: str) -> None:
        """One that is drawn from other episodes does not replace the published one."""
        folder = PAGES if self.episodes == EPISODES else RUNS
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(folder / name)


def _is_lost(lead: Estimate, published: str) -> bool:
    share = float(published.partition(" ±")[0].replace("−", "-")) / 100
    return not lead.mean + (lead.margin or 0) >= share - _ROUNDING  # a NaN is lost too


def _rows_under(header: Sequence[str], page: str) -> list[list[str]]:
    for table in re.findall(r"(?:^\|.*\n?)+", page, re.MULTILINE):
        first, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        if first == list(header):
            return rows
    return []
