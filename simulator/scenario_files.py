"""Scenarios from and to TOML files and plain dictionaries."""

import dataclasses
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal, TypeVar

from simulator.building import Building, Calls, Cars
from simulator.parts.extending import listed, merged
from simulator.parts.upgrades import from_format_1
from simulator.scenario import Objective, Scenario
from simulator.traces.reader import read_trace
from simulator.traces.trace import Trace
from simulator.traffic import Period
from utils.errors import InputError, InputWarning, located, suggest
from utils.messages.notices import collected
from utils.settings.schema import annotations, build, check_keys, to_table
from utils.storage.files import StrPath, check_format_version, load_toml

FORMAT_VERSION = 2
STANDARD_SCENARIOS = ("lobby", "up-peak", "heavy-up-peak", "lunch", "down-peak", "interfloor")
_ONLY_TO_TRAIN = "stands for random buildings to train on, and here one scenario is needed"
_LARGEST_CAR = 100  # riders, unless a rated load bears out more
_MOST_EXTENDED = 50  # files in a chain
SHIPPED = Path(__file__).with_name("scenarios")
TABLES = {"building": Building, "cars": Cars, "traffic": Period, "objective": Objective}
_TOP_KEYS = ("demand", "start", "format_version", "extends")
_FORMAT_1_KEYS = {
    Building: """floors lowest_floor lobby floor_height_m parking floor_names population entrances
        entrance_shares""",
    Cars: """count capacity speed_m_s acceleration_m_s2 jerk_m_s3 start_delay_s door_open_s
        door_close_s dwell_s transfer_s serves""",
    Period: """duration_s riders_per_5min population_percent_per_5min incoming outgoing interfloor
        matrix group_size""",
    Objective: "wait transit squared_wait",
}

Section = TypeVar("Section", Building, Cars, Period, Objective)


def shipped_scenarios() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_scenario(
    scenario: Scenario | StrPath = "lobby",
    *,
    trace: StrPath | None = None,
    columns: str | Sequence[str | int] | None = None,
    date_order: str | None = None,
    demand: float = 1.0,
    calls: Calls | None = None,
    counts: Literal["groups", "intervals"] | None = None,
) -> Scenario:
    """A shipped scenario or a TOML file, with a passenger list as its traffic if one is given."""
    if trace is None and (columns, date_order, counts) != (None, None, None):
        raise InputError(
            "--columns, --date-order and --counts describe a passenger list: give --trace too"
        )
    with collected() as notices:
        if isinstance(scenario, Scenario):
            place = scenario.name
            parts = {f.name: getattr(scenario, f.name) for f in dataclasses.fields(scenario)}
        else:
            place = str(scenario)
            with located(place):
                parts = parse_tables(read_toml(place)) | {"name": Path(place).stem}
                check_capacities(parts["cars"])
        if trace is not None:
            parts["trace"] = read_trace(trace, parts["building"], columns, date_order, counts)
            place = f"{trace} in {place}"
    parts["remarks"] = (*parts.get("remarks", ()), *notices)
    with located(place):
        loaded = Scenario(**parts)
        loaded = (loaded if demand == 1 else loaded.scaled(demand)).with_calls(calls)
    if not isinstance(scenario, Scenario):
        for notice in loaded.fitting:
            warnings.warn(f"{loaded.name}: {notice}", InputWarning, stacklevel=2)
    return loaded


def check_capacities(kinds: Sequence[Cars]) -> None:
    for number, cars in enumerate(kinds, start=1):
        if cars.capacity > _LARGEST_CAR and not cars.rated_load_kg:
            raise InputError(
                f"[[cars]] {number}: capacity counts riders, not kilograms, and {cars.capacity} is "
                "very many: give rated_load_kg in its place or, for so large a car, beside it"
            )


def scenario_to_dict(scenario: Scenario) -> dict[str, Any]:
    """The scenario as a run or episodes store it. A passenger list and its clock are not part of
    that, so the outages are in seconds."""
    cars = [section_to_dict(cars) for cars in scenario.timed_cars]
    return {"format_version": FORMAT_VERSION} | tables_of(scenario) | {"cars": cars}


def tables_of(scenario: Scenario) -> dict[str, Any]:
    """What a TOML file of this scenario holds."""
    document = {
        "demand": float(scenario.demand),
        "building": section_to_dict(scenario.building),
        "cars": [section_to_dict(cars) for cars in scenario.cars],
        "traffic": [section_to_dict(period) for period in scenario.traffic],
        "objective": section_to_dict(scenario.objective),
    }
    if scenario.start:
        document["start"] = scenario.start
    return document


def section_to_dict(section: Building | Cars | Period | Objective) -> dict[str, Any]:
    """One table of a scenario's file. TOML has no None, so such keys are left out."""
    stored = to_table(section, _FORMAT_1_KEYS[type(section)])
    return {key: value for key, value in stored.items() if value is not None}


def scenario_from_dict(
    document: Mapping[str, Any], name: str = "custom", trace: Trace | None = None
) -> Scenario:
    """From what `scenario_to_dict` gives, in any format."""
    return Scenario(**parse_stored(document), trace=trace, name=name, is_stored=True)


def parse_stored(document: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a stored `Scenario`."""
    parts = parse_tables(document)
    if document.get("format_version", 1) == 1:
        return parse_tables(from_format_1(document, parts["building"], parts["traffic"]))
    return parts


def read_toml(name: str) -> dict[str, Any]:
    """A file's tables, merged with those of the file that it `extends`."""
    return _read_chain(name)[0]


def scenario_paths(name: str) -> list[Path]:
    """The file of a scenario, and those that it extends."""
    with located(name):
        return _read_chain(name)[1]


class _TooLongError(Exception):
    """It is no `InputError`, so that it does not gain the name of each file in the chain."""


def _read_chain(name: str) -> tuple[dict[str, Any], list[Path]]:
    try:
        return _read_extended(name, ())
    except _TooLongError:
        raise InputError(f"extends a chain of files; the limit is {_MOST_EXTENDED}") from None


def _read_extended(name: str, extending: tuple[Path, ...]) -> tuple[dict[str, Any], list[Path]]:
    """The merged tables, and the files that they came from. `extending` has the files that led
    here, so that a circle is noticed."""
    path = SHIPPED / f"{name}.toml" if name in shipped_scenarios() else Path(name)
    document = _read_one(name, path)
    if (base := document.pop("extends", None)) is None:
        return document, [path]
    if not isinstance(base, str) or not base:
        raise InputError(f"extends must name a shipped scenario or a file, not {base!r}")
    if path.resolve() in extending:
        raise InputError("extends itself")
    if len(extending) >= _MOST_EXTENDED:
        raise _TooLongError
    check_format_version(document.get("format_version", 1), FORMAT_VERSION)
    with located(f"extends {base}"):
        named = base if base in shipped_scenarios() else str(path.parent / base)
        under, paths = _read_extended(named, (*extending, path.resolve()))
        if "any" not in under:
            parse_tables(under)  # so that a mistake is blamed on the file that has it
    return merged(under, document), [path, *paths]


def _read_one(name: str, path: Path) -> dict[str, Any]:
    if name == "any" and not path.is_file():
        raise InputError(_ONLY_TO_TRAIN)
    if not path.suffix and not path.exists():
        raise InputError(f"no such scenario or file; {suggest(name, shipped_scenarios())}")
    return load_toml(path, "scenarios are TOML files, such as examples/building.toml")


def parse_tables(document: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Scenario`, each checked, but not yet against the others."""
    check_format_version(document.get("format_version", 1), FORMAT_VERSION)
    if "any" in document:
        raise InputError(_ONLY_TO_TRAIN)
    if "extends" in document:
        raise InputError("only a file can extend another")
    known = [*TABLES, *_TOP_KEYS]
    _check_tables_of_keys(document, known)
    check_keys(document, known)
    building = document.get("building", {})
    if isinstance(building, dict) and isinstance(building.get("floor_names"), list | tuple):
        building = {"floors": len(building["floor_names"])} | building
    return {
        "building": _section(Building, building, "[building]"),
        "cars": _sections(Cars, document.get("cars", {}), "[[cars]]"),
        "traffic": _sections(Period, document.get("traffic", {}), "[[traffic]]"),
        "objective": _section(Objective, document.get("objective", {}), "[objective]"),
        "demand": document.get("demand", 1.0),
        "start": document.get("start"),
    }


def _sections(kind: type[Section], tables: object, place: str) -> tuple[Section, ...]:
    numbered = enumerate(listed(tables), start=1)
    return tuple(_section(kind, table, f"{place} {i}") for i, table in numbered)


def _section(kind: type[Section], table: object, place: str) -> Section:
    with located(place):
        if isinstance(table, dict):
            _check_tables_of_keys(table, annotations(kind))
        return build(kind, table)


def _check_tables_of_keys(keys: Iterable[str], known: Container[str]) -> None:
    """A key that is unknown here may be a good one under the wrong heading."""
    for key in _TOP_KEYS:
        if key in keys and key not in known:
            raise InputError(f"{key} belongs at the top of the file, before any table")
    for key, (name, kind) in product(keys, TABLES.items()):
        if key not in known and key in annotations(kind):
            raise InputError(f"unknown key {key!r}; it belongs under [{name}]")
