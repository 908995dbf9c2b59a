"""The flags with which the commands choose a scenario."""

from dataclasses import dataclass
from typing import Annotated, Literal

from simulator.scenario import Demand, Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import MAX_DURATION_S
from utils.flags import Flag
from utils.schema import Between, validate


@dataclass(frozen=True)
class ScenarioFlags:
    """The building and its traffic."""

    scenario: Annotated[str | Scenario, Flag("NAME|FILE")] = "lobby"
    """A shipped scenario or a TOML file."""
    trace: Annotated[str | None, Flag("FILE")] = None
    """A passenger list (CSV, TSV, JSON, JSON Lines, xlsx) to use as the traffic."""
    columns: Annotated[str | tuple[str | int, ...] | None, Flag("T,O,D")] = None
    """The list's time, origin and destination columns: names, or positions from 1."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read a date such as 01/02/2026."""
    demand: Demand = 1.0
    """Multiplies the rate of arrivals."""
    warmup: Annotated[float, Between(0, MAX_DURATION_S)] = 0.0
    """Seconds at the start of an episode that the statistics leave out."""

    def __post_init__(self) -> None:
        validate(self, as_flags=True)

    def load(self) -> Scenario:
        return load_scenario(
            self.scenario,
            trace=self.trace,
            columns=self.columns,
            date_order=self.date_order,
            demand=self.demand,
        )
