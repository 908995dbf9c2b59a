"""The flags with which the commands choose a scenario."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Literal

from simulator.building import MAX_DURATION_S, Calls
from simulator.mixes.mix import Mix, load_part, to_train_on
from simulator.people import BehaviourName
from simulator.scenario import Demand, Scenario
from simulator.scenario_files import load_scenario
from utils.errors import InputError
from utils.settings.flags import Flag
from utils.settings.schema import Between, validate


@dataclass(frozen=True)
class ScenarioFlags:
    """The building and its traffic."""

    scenario: Annotated[
        str | Scenario | tuple[str | Scenario, ...], Flag("NAME|FILE", form="repeated")
    ] = "lobby"
    """A shipped scenario or a TOML file. Repeat it to race on each, or to train on the mix. To
    train, `any` is random buildings."""
    trace: Annotated[str | None, Flag("FILE")] = None
    """A passenger list (CSV, TSV, JSON, JSON Lines, xlsx, xls, ods) to use as the traffic."""
    columns: Annotated[
        str | tuple[str | int, ...] | None, Flag("TIME,ORIGIN,DESTINATION[,COUNT]")
    ] = None
    """The list's columns: names, or positions from 1."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read a date such as 01/02/2026."""
    counts: Literal["groups", "intervals"] | None = None
    """What a list's counts are, where it leaves that open: groups that come together, or riders
    who come at any time until the next row's time."""
    demand: Demand = 1.0
    """Multiplies the rate of arrivals."""
    warmup: Annotated[float, Between(0, MAX_DURATION_S)] = 0.0
    """Seconds that do not count, at the start of an episode or of a passenger list."""
    calls: Calls | None = None
    """Destination calls, or up and down buttons, in place of the scenario's own."""
    behaviour: BehaviourName | None = None
    """In place of the scenario's [behaviour]. Typical riders come in groups, tailgate, hold doors,
    make false calls and take their own time."""

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if isinstance(self.scenario, list | tuple):
            several = tuple(self.scenario)
            object.__setattr__(self, "scenario", several[0] if len(several) == 1 else several)

    def each(self) -> list["ScenarioFlags"]:
        """The flags of each scenario that is named."""
        named = self.scenario if isinstance(self.scenario, tuple) else [self.scenario]
        return [dataclasses.replace(self, scenario=scenario) for scenario in named]

    def load_for_training(self) -> Scenario | Mix:
        named = self.scenario if isinstance(self.scenario, tuple) else [self.scenario]
        if (self.trace, self.columns, self.date_order, self.counts) == (None,) * 4:
            how = self.demand, self.calls, self.behaviour
            return to_train_on([load_part(each, *how) for each in named])
        if len(named) > 1:
            raise InputError("a passenger list is of one building: give --scenario once")
        return to_train_on([self.load()])

    def load(self) -> Scenario:
        if isinstance(self.scenario, tuple):
            raise InputError("this needs one scenario: give --scenario once")
        return load_scenario(
            self.scenario,
            trace=self.trace,
            columns=self.columns,
            date_order=self.date_order,
            counts=self.counts,
            demand=self.demand,
            calls=self.calls,
            behaviour=self.behaviour,
        )
