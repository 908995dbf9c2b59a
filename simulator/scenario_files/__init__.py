"""Scenarios from and to TOML files and plain dictionaries."""

import dataclasses
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

from simulator.building import Building, Calls, Cars
from simulator.parts.kinds import check_all_come
from simulator.people import Behaviour, BehaviourName, Riders
from simulator.scenario import Objective, Scenario
from simulator.scenario_files.extending import listed, merged
from simulator.scenario_files.upgrades import from_format_1
from simulator.traces.reader import read_trace
from simulator.traces.trace import Trace
from simulator.traffic import Period
from utils.errors import InputError, InputWarning, located, suggest
from utils.messages.notices import collected
from utils.settings.schema import annotations, build, check_keys
from utils.storage.files import StrPath, check_format_version, load_toml

FORMAT_VERSION = 2
STANDARD_SCENARIOS = ("lobby", "up-peak", "heavy-up-peak", "lunch", "down-peak", "interfloor")
_LARGEST_CAR = 100  # riders, unless a rated load bears out more
_MOST_EXTENDED = 50  # files in a chain
SHIPPED = Path(__file__).parent.with_name("scenarios")
TABLES = {
    "building": Building,
    "cars": Cars,
    "traffic": Period,
    "objective": Objective,
    "behaviour": Behaviour,
    "riders": Riders,
}
_REPEATED = ("cars", "traffic", "riders")  # the tables of which a file may have several
_VALUES = ("demand", "start")  # a scenario's own keys, which stand before any table
_TOP_KEYS = (*_VALUES, "format_version", "extends")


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
    behaviour: BehaviourName | None = None,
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
                parts = parse_tables(document := read_toml(place))
                parts |= {"name": Path(place).stem, "given": _keys_of(document)}
                check_capacities(parts["cars"])
        if trace is not None:
            how = columns, date_order, counts, [kind.name for kind in parts["riders"]]
            parts["trace"] = read_trace(trace, parts["building"], *how)
            place = f"{trace} in {place}"
    parts["remarks"] = (*parts.get("remarks", ()), *notices)
    with located(place):
        loaded = Scenario(**parts)
        loaded = (loaded if demand == 1 else loaded.scaled(demand)).with_calls(calls)
        loaded = loaded.with_behaviour(behaviour)
        if loaded.riders and loaded.trace is None and loaded.has_riders:
            check_all_come(loaded.riders, loaded.trips_by_kind, loaded.trips)
    if not isinstance(scenario, Scenario):
        for notice in loaded.fitting:
            warnings.warn(f"{loaded.name}: {notice}", InputWarning, stacklevel=2)
    return loaded


def _keys_of(document: Mapping[str, Any]) -> frozenset[str]:
    tables = {name: listed(document.get(name, ())) for name in TABLES} | {"": [document]}
    each = ((name, i, table) for name, own in tables.items() for i, table in enumerate(own))
    return frozenset(f"{name}.{index}.{key}" for name, index, table in each for key in table)


def check_capacities(kinds: Sequence[Cars]) -> None:
    for number, cars in enumerate(kinds, start=1):
        if cars.capacity > _LARGEST_CAR and not cars.rated_load_kg:
            raise InputError(
                f"[[cars]] {number}: capacity counts riders, not kilograms, and {cars.capacity} is "
                "very many: give rated_load_kg in its place or, for so large a car, beside it"
            )


def scenario_to_dict(scenario: Scenario) -> dict[str, Any]:
    """The scenario as a run or episodes store it. A passenger list and its clock are not part of
    that, so the outages are in seconds.

    Its keys grow with the format, so compare scenarios once they are loaded, and never these.
    """
    cars = [_written(cars) for cars in scenario.timed_cars]
    return {"format_version": FORMAT_VERSION} | tables_of(scenario) | {"cars": cars}


def tables_of(scenario: Scenario) -> dict[str, Any]:
    """What a TOML file of this scenario holds, with the keys that are at their defaults."""
    document = _written(scenario, _VALUES)
    for name in TABLES:
        part = getattr(scenario, name)
        document[name] = list(map(_written, part)) if name in _REPEATED else _written(part)
    return document


def _written(part: Any, keys: Iterable[str] = ()) -> dict[str, Any]:
    """These keys, or else all. TOML has no None, so a key with that value is left out."""
    keys = keys or [field.name for field in dataclasses.fields(part)]
    return {key: value for key in keys if (value := getattr(part, key)) is not None}


def scenario_from_dict(
    document: Mapping[str, Any], name: str = "custom", trace: Trace | None = None
) -> Scenario:
    """From what `scenario_to_dict` gives, in any format."""
    return Scenario(**parse_stored(document), trace=trace, name=name, is_stored=True)


def parse_stored(document: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a stored `Scenario`."""
    parts = parse_tables(document)
    if document.get("format_version", 1) == 1:
        parts["building"], parts["traffic"] = from_format_1(parts["building"], parts["traffic"])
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
    if name == "any" and not Path(name).is_file():
        return {"any": {}}, []  # random buildings, with the usual ranges
    try:
        return _read_extended(name, ())
    except _TooLongError:
        raise InputError(f"extends a chain of files; the limit is {_MOST_EXTENDED}") from None


def _read_extended(name: str, extending: tuple[Path, ...]) -> tuple[dict[str, Any], list[Path]]:
    """The merged tables, and the files that they came from. `extending` has the files that led
    here, so that a circle is noticed."""
    path = SHIPPED / f"{name}.toml" if name in shipped_scenarios() else Path(name)
    if not path.suffix and not path.exists():
        raise InputError(f"no such scenario or file; {suggest(name, shipped_scenarios())}")
    document = load_toml(path, "scenarios are TOML files, such as examples/building.toml")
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


def parse_tables(document: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Scenario`, each checked, but not yet against the others."""
    check_format_version(document.get("format_version", 1), FORMAT_VERSION)
    if "any" in document:
        raise InputError("stands for random buildings to train on, and here one scenario is needed")
    if "extends" in document:
        raise InputError("only a file can extend another")
    known = [*TABLES, *_TOP_KEYS]
    _check_tables_of_keys(document, known)
    check_keys(document, known)
    parts = {key: document.get(key, getattr(Scenario, key)) for key in _VALUES}
    for name, kind in TABLES.items():
        given = document.get(name, [] if name == "riders" else {})
        if name in _REPEATED:
            numbered = enumerate(_as_long(given) if kind is Period else listed(given), start=1)
            parts[name] = tuple(_parsed(kind, table, f"[[{name}]] {i}") for i, table in numbered)
        else:
            parts[name] = _parsed(kind, given, f"[{name}]")
    return parts


def _as_long(periods: object) -> list[Any]:
    """A period that is alongside another lasts as long, unless it says otherwise."""
    tables = []
    length: dict[str, Any] = {}
    for table in listed(periods):
        if isinstance(table, dict):
            table = length | table if table.get("alongside") else table
            length = {key: table[key] for key in table.keys() & {"duration_s"}}
        tables.append(table)
    return tables


def _parsed(kind: type, table: object, place: str) -> Any:
    with located(place):
        if kind is Behaviour and isinstance(table, str):
            raise InputError(f"must be a table of keys; for a named one, give --behaviour {table}")
        if isinstance(table, dict):
            if kind is Riders and "bank" in table:
                check_keys(["bank"], annotations(Riders))
            _check_tables_of_keys(table, annotations(kind))
            if isinstance(table.get("floor_names"), list | tuple):
                table = {"floors": len(table["floor_names"])} | table
        return build(kind, table)


def _check_tables_of_keys(keys: Iterable[str], known: Container[str]) -> None:
    """A key that is unknown here may be a good one under the wrong heading."""
    for key in _TOP_KEYS:
        if key in keys and key not in known:
            raise InputError(f"{key} belongs at the top of the file, before any table")
    for key, (name, kind) in product(keys, TABLES.items()):
        # A `name` or `banks` in the wrong place is seldom meant for a kind of rider.
        if key not in known and key in annotations(kind) and key not in ("name", "banks"):
            raise InputError(f"unknown key {key!r}; it belongs under [{name}]")
