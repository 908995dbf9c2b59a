"""Several scenarios, or random buildings, as one thing to train on."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.random import Generator

from simulator.building import Building, Calls
from simulator.kernel.decision import Decision
from simulator.mixes.random_buildings import RandomBuildings
from simulator.mixes.ranges import UNSTORED, Ranges
from simulator.people import BehaviourName
from simulator.scenario import Demand, Objective, Scenario
from simulator.scenario_files import (
    FORMAT_VERSION,
    load_scenario,
    read_toml,
    scenario_from_dict,
    scenario_to_dict,
)
from simulator.traces.trace import Trace
from utils.errors import InputError, located
from utils.settings.schema import build, validate
from utils.settings.seeds import Stream, generator
from utils.storage.files import check_format_version

Part = Scenario | RandomBuildings


@dataclass(frozen=True)
class Mix:
    """The scenarios and kinds of random building to train on. Each part is drawn equally often."""

    parts: tuple[Part, ...]
    trace = None  # a mix has no passenger list, but is asked for one as a scenario is

    @classmethod
    def of(cls, source: "Scenario | Mix") -> "Mix":
        return source if isinstance(source, Mix) else cls((source,))

    @property
    def name(self) -> str:
        names = [part.name for part in self.parts]
        return "+".join(names) if len(names) <= 3 else f"{names[0]}+{len(names) - 1}-more"

    @property
    def decisions(self) -> set[Decision]:
        """Its parts all ask for the same kinds."""
        return set(_decisions(self.parts[0]))

    def draw(self, rng: Generator) -> Scenario:
        return scenario_of(self.parts[rng.integers(len(self.parts))], rng)

    def span(self, name: str) -> tuple[Any, Any]:
        """The least and the most of floors, cars, capacity or speed_m_s."""
        values = [value for part in self.parts for value in _values(part, name)]
        return min(values), max(values)

    def examples(self, random_ones: int, seed: int = 0) -> list[Scenario]:
        """Each named scenario, and this many of each kind of random building. Training and
        evaluation draw from other streams, so they never meet these."""
        scenarios = []
        for part in self.parts:
            if isinstance(part, Scenario):
                scenarios.append(part)
                continue
            for number in range(random_ones):
                scenario = part.draw(generator(Stream.BUILDINGS, seed, number))
                scenarios.append(dataclasses.replace(scenario, name=f"{part.name}-{number}"))
        return scenarios


@dataclass(frozen=True)
class _RangesFile:
    any: Ranges
    objective: Objective = dataclasses.field(default_factory=Objective)
    demand: Demand = 1.0
    behaviour: BehaviourName | None = None
    calls: Calls = "destination"
    format_version: Any = FORMAT_VERSION

    def __post_init__(self) -> None:
        check_format_version(self.format_version, FORMAT_VERSION)
        validate(self)


def scenario_of(part: Part, rng: Generator) -> Scenario:
    return part if isinstance(part, Scenario) else part.draw(rng)


def load_part(
    named: str | Scenario,
    demand: float,
    calls: Calls | None = None,
    behaviour: BehaviourName | None = None,
) -> Part:
    """Load a scenario, or the random buildings of `any` or of a file with an `[any]` table."""
    with located(named):
        document = {} if isinstance(named, Scenario) else read_toml(str(named))
        if "any" in document:
            part = _random_buildings(document, Path(str(named)).stem).with_behaviour(behaviour)
            return dataclasses.replace(part, demand=part.demand * demand, calls=calls or part.calls)
    return load_scenario(named, demand=demand, calls=calls, behaviour=behaviour)


def to_train_on(parts: Sequence[Part]) -> Scenario | Mix:
    """One scenario as it is, and anything else as a mix."""
    scenarios = [part for part in parts if isinstance(part, Scenario)]
    if len(parts) > 1 and any(scenario.trace for scenario in scenarios):
        raise InputError("a scenario with a passenger list cannot be part of a mix")
    if len(set(map(_decisions, parts))) > 1:
        raise InputError("a mix needs one kind of call: choose it with --calls")
    for scenario in scenarios:
        scenario.check_playable()
    return scenarios[0] if len(scenarios) == len(parts) == 1 else Mix(tuple(parts))


def training_to_dict(source: Scenario | Mix) -> dict[str, Any]:
    """What a run trains on, in the form in which its folder and its policy store that."""
    if isinstance(source, Scenario):
        return scenario_to_dict(source)
    return {"mix": [{"name": part.name} | _part_to_dict(part) for part in source.parts]}


def training_from_dict(
    document: Mapping[str, Any], name: str = "custom", trace: Trace | None = None
) -> Scenario | Mix:
    """From what `training_to_dict` gives, in any format. A mix holds its own names."""
    if "mix" not in document:
        return scenario_from_dict(document, name, trace)
    tables = document["mix"]
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError("mix must be a list of scenarios")
    return Mix(tuple(_part_from_dict(dict(table)) for table in tables))


def _part_from_dict(table: dict[str, Any]) -> Part:
    name = str(table.pop("name", "custom"))
    with located(name):
        if "any" not in table:
            return scenario_from_dict(table, name)
        if isinstance(table["any"], dict):
            table["any"] = UNSTORED | table["any"]
        return _random_buildings(table, name)


def _random_buildings(document: Mapping[str, Any], name: str) -> RandomBuildings:
    file = build(_RangesFile, document)
    buildings = RandomBuildings(file.any, file.objective, file.demand, name, file.calls)
    return buildings.with_behaviour(file.behaviour)


def _part_to_dict(part: Part) -> dict[str, Any]:
    if isinstance(part, Scenario):
        return scenario_to_dict(part)
    return dataclasses.asdict(
        _RangesFile(part.ranges, part.objective, part.demand, None, part.calls)
    )


def _decisions(part: Part) -> frozenset[Decision]:
    building = part.building if isinstance(part, Scenario) else Building(calls=part.calls)
    return frozenset(building.decisions)


def _values(part: Part, name: str) -> tuple[Any, ...]:
    if isinstance(part, RandomBuildings):
        return part.ranges.span(name)
    if name == "floors":
        return (part.building.floors,)
    if name == "cars":
        return (part.num_cars,)
    return tuple(getattr(cars, name) for cars in part.cars)
