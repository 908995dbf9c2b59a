"""The flags with which both commands choose a scenario."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tyro.conf import arg

from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import MAX_DURATION_S
from utils.errors import check_number


@dataclass(frozen=True)
class ScenarioFlags:
    """The building and its traffic."""

    scenario: Annotated[str, arg(metavar="NAME|FILE")] = "lobby"
    """A shipped scenario or a TOML file."""
    trace: Annotated[str | None, arg(metavar="FILE")] = None
    """A passenger list (CSV, TSV, JSON, JSON Lines, xlsx) to use as the traffic."""
    columns: Annotated[str | None, arg(metavar="T,O,D")] = None
    """The list's time, origin and destination columns: names, or positions from 1."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read a date such as 01/02/2026."""
    demand: float = 1.0
    """Multiplies the rate of arrivals."""
    warmup: float = 0.0
    """Seconds at the start of an episode that the statistics leave out."""

    def load(self) -> Scenario:
        check_number("--warmup", self.warmup, 0, MAX_DURATION_S)
        check_number("--demand", self.demand, 0.001, 1000)
        return load_scenario(
            self.scenario,
            trace=self.trace,
            columns=self.columns,
            date_order=self.date_order,
            demand=self.demand,
        )
