"""Variants of a scenario, in which some keys take each of several values.

The last key changes fastest. A key that cannot have an effect is refused, and so is the `count` of
a bank that has several tables, since it could mean the bank's cars or each table's.
"""

import dataclasses
import datetime as dt
import math
import re
import tomllib
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

from evaluation.studies.areas import growth
from simulator.building import Cars
from simulator.scenario import Scenario
from simulator.scenario_files import TABLES, check_capacities, parse_tables, tables_of
from simulator.scenario_files.extending import cars_over
from utils.errors import InputError, located, suggest
from utils.settings.schema import annotations, check_keys, leaf_types, plain

_MOST_VARIANTS = 200
_TYPES = {"demand": float, "start": str} | {
    f"{name}.{key}": hint
    for name, kind in TABLES.items()
    for key, hint in annotations(kind).items()
}
_FIELDS = "|".join(key.rpartition(".")[2] for key in _TYPES)
# A passenger list's floors were read with these.
_NUMBERING = ("building.floors", "building.lowest_floor", "building.floor_names")
# A varied key takes the place of one that says the same in another way.
_REPLACES = {
    "riders_per_5min": "population_percent_per_5min",
    "population_percent_per_5min": "riders_per_5min",
}


def parse_vary(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Read texts such as "cars.count=5,6" or "cars.count=2..10". Values are as in TOML, but words
    need no quotes."""
    vary: dict[str, list[Any]] = {}
    for text in texts:
        # A bank's name may hold a "=", so the key of a bank ends at a field that is known.
        known = re.match(rf"\s*cars\..*?\.(?:{_FIELDS})\s*(?==)", text)
        key = known[0] if known else text.partition("=")[0]
        if not (values := _values(text[len(key) + 1 :].strip())):
            raise InputError(f"needs KEY=A,B, such as objective.energy=0,0.3, not {text!r}")
        if key.strip() in vary:
            raise InputError(f"{key.strip()} is given twice")
        vary[key.strip()] = _with_ranges(key.strip(), values)
    return vary


def _with_ranges(key: str, values: list[Any]) -> list[Any]:
    """A list of floors has ranges of its own."""
    field, spread = key.rpartition(".")[2], []
    hints = [hint for name, hint in _TYPES.items() if name.rpartition(".")[2] == field]
    takes_ranges = any({int, float} & set(leaf_types(hint)) for hint in hints)
    for value in values:
        if not (takes_ranges and isinstance(value, str) and ".." in value):
            spread.append(value)
            continue
        ends = re.fullmatch(r"(-?\d{1,9})\s*\.\.\s*(-?\d{1,9})", value)
        if not ends or not 0 <= int(ends[2]) - int(ends[1]) < _MOST_VARIANTS:
            raise InputError(
                f"{key}: a range is up to {_MOST_VARIANTS} whole numbers, from the least to the "
                f"most, such as 2..10, not {value}; list other values with commas"
            )
        spread += range(int(ends[1]), int(ends[2]) + 1)
    return spread


def check_vary(
    scenarios: Sequence[Scenario], vary: Mapping[str, Iterable[Any]], most: int = _MOST_VARIANTS
) -> dict[str, list[Any]]:
    """Returns the values as lists. A mistake in the request is refused here, but a value that only
    makes one design impossible is not."""
    for key, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"{key} needs a list of values, not {values!r}")
    listed = {key: list(islice(values, 1_000_000)) for key, values in vary.items()}
    if (count := len(scenarios) * math.prod(map(len, listed.values()))) > most:
        raise InputError(f"that makes {count:,} combinations; the limit is {most:,}")
    if not count:
        raise InputError("a study needs a scenario, and a value for each key")
    listed = {key: [plain(value) for value in values] for key, values in listed.items()}
    for scenario, (key, values) in product(scenarios, listed.items()):
        general, tables = target(scenario, key)
        if scenario.trace and key in _NUMBERING:
            raise InputError(f"{key} cannot vary, since the passenger list names its floors")
        takes_words = str in leaf_types(_TYPES[general])
        for value in values:
            if isinstance(value, str) and not takes_words:
                with located(describe({key: value})):
                    with_values(scenario, {key: value})  # its error says what the value must be
        is_of_one_bank = any(len(set(bank.tables) & set(tables)) > 1 for bank in scenario.banks)
        if general == "cars.count" and is_of_one_bank:
            raise InputError(
                f"{key} could be the cars of a bank, or of each of its [[cars]] tables: "
                f"name one table, as in cars.{tables[0] + 1}.count"
            )
        if cause := _why_without_effect(scenarios, general, listed):
            raise InputError(f"{key} has no effect, since {cause}")
        if twice := [value for index, value in enumerate(values) if value in values[:index]]:
            raise InputError(f"{key} has the value {as_typed(twice[0])} twice")
    for scenario in scenarios:
        _check_none_is_overridden(scenario, list(listed))
    return listed


def _check_none_is_overridden(scenario: Scenario, keys: list[str]) -> None:
    """The key of one bank or table goes over that of them all, which must keep some table."""
    targets = {key: target(scenario, key) for key in keys}
    for key, (general, tables) in targets.items():
        rivals = [k for k in keys if k != key and k not in _TYPES and targets[k][0] == general]
        taken = {table for rival in rivals for table in targets[rival][1]} & set(tables)
        if taken and (key not in _TYPES or taken == set(tables)):
            raise InputError(f"{key} sets what {' and '.join(rivals)} would set too: give only one")


def _why_without_effect(
    scenarios: Sequence[Scenario], key: str, vary: Mapping[str, Any]
) -> str | None:
    """Why designs that differ in this key would be the same, if they would."""

    def may_have(name: str, value: str) -> bool:
        own = [getattr(scenario.building, name) for scenario in scenarios]
        return value in vary.get(f"building.{name}", own)

    have_lists = all(scenario.trace for scenario in scenarios)
    if have_lists and key.startswith("traffic.") and not may_have("parking", "spread"):
        return "the passenger list takes the place of [[traffic]]; demand can vary"
    if key == "building.reassign" and not may_have("calls", "buttons"):
        return "only buttons' calls are offered again"
    has_panels = may_have("calls", "destination") or "building.destination_floors" in vary
    has_panels |= any(scenario.building.destination_floors for scenario in scenarios)
    if key == "building.walk_s" and not has_panels:
        return "riders walk to their car only under destination calls"
    if key == "behaviour.tailgating" and not has_panels:
        return "tailgaters are ordinary riders under buttons"
    if (
        key == "behaviour.tailgating"
        and not any(each.endswith("group_size") for each in vary)
        and not any(
            each.trace or any(period.group_size > 1 for period in each.traffic)
            for each in scenarios
        )
    ):
        return "no one comes in a group: give [[traffic]] a group_size"
    if key == "building.destination_floors" and not may_have("calls", "buttons"):
        return "every floor has a panel under destination calls"
    if key in ("cars.bank", "riders.name"):
        return "it is only a name"
    return None


def combinations(vary: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination of the values. The last key changes fastest."""
    return [dict(zip(vary, each, strict=True)) for each in product(*vary.values())]


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in values.items())


def with_values(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """A copy with these values. A key of one bank or one table overrides the key for all of
    them."""
    if not values:
        return scenario
    document, cars = tables_of(scenario), [dict[str, Any]() for _ in scenario.cars]
    given = set(scenario.given)
    for key in sorted(values, key=lambda key: key not in _TYPES):  # the general keys come first
        general, tables = target(scenario, key)
        name, _, field = general.rpartition(".")
        given |= {f"{name}.{index}.{field}" for index in tables or [0]}
        if name in ("cars", "traffic", "riders"):
            for index in tables:
                table = cars[index] if name == "cars" else document[name][index]
                table.pop(_REPLACES.get(field, ""), None)
                table[field] = values[key]
        else:
            (document[name] if name else document)[field] = values[key]
    document["cars"] = list(map(cars_over, document["cars"], cars))
    parts = parse_tables(document)
    if any(key.endswith(".capacity") for key in values):
        check_capacities(parts["cars"])
    parts["cars"] = tuple(map(_with_its_shaft, scenario.cars, parts["cars"], cars))
    given -= {
        f"cars.{i}.capacity" for i, own in enumerate(document["cars"]) if "capacity" not in own
    }
    return dataclasses.replace(scenario, **parts, given=frozenset(given))


def _with_its_shaft(old: Cars, new: Cars, changed: Container[str]) -> Cars:
    """A shaft that was given grows with the car."""
    if old.shaft_m2 is None or "shaft_m2" in changed:
        return new
    return dataclasses.replace(new, shaft_m2=round(old.shaft_m2 * growth(old, new.masses_kg[0]), 6))


def key_of(scenario: Scenario, table: int, field: str) -> str:
    """The plainest that sets this field in just that [[cars]] table."""
    name = scenario.cars[table].bank
    if (
        name
        and not name.isdecimal()
        and list(target(scenario, f"cars.{name}.{field}")[1]) == [table]
    ):
        return f"cars.{name}.{field}"
    return f"cars.{field}" if len(scenario.cars) == 1 else f"cars.{table + 1}.{field}"


def target(scenario: Scenario, key: str) -> tuple[str, Sequence[int]]:
    """The key without its bank or its table's number, and the tables in which it is set."""
    name, _, rest = key.partition(".")
    part, _, field = rest.rpartition(".")
    count = len(getattr(scenario, name)) if name in ("cars", "traffic", "riders") else 0
    if name == "riders" and not count:
        raise InputError(f"{key}: {scenario.name} has no [[riders]] table")
    if not (part and count):
        if path := next((path for path in _TYPES if path.endswith(f".{key}")), None):
            raise InputError(f"unknown key {key!r}; did you mean {path!r}?")
        check_keys([key], _TYPES)
        return key, range(count)
    parts: dict[str, Sequence[int]] = {str(index + 1): (index,) for index in range(count)}
    if name == "cars":
        given = [cars.bank for cars in scenario.cars]  # banks that share no trip may share a name
        parts |= {own: [i for i, each in enumerate(given) if each == own] for own in given if own}
        parts |= {bank.name: bank.tables for bank in scenario.banks}
    if name == "riders":
        parts |= {kind.name: (index,) for index, kind in enumerate(scenario.riders)}
    if part not in parts:
        kind = "bank or [[cars]] table" if name == "cars" else f"[[{name}]] table"
        raise InputError(f"{key}: {scenario.name} has no {kind} {part!r}; {suggest(part, parts)}")
    check_keys([key], [f"{name}.{part}.{each}" for each in annotations(TABLES[name])])
    return f"{name}.{field}", parts[part]


def as_typed(value: Any) -> str:
    """A value as the user would type it after --vary."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_typed, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _values(listed: str) -> list[Any]:
    try:
        values = tomllib.loads(f"values = [{listed}]")["values"]
        return [str(each) if isinstance(each, dt.date | dt.time) else each for each in values]
    except (tomllib.TOMLDecodeError, RecursionError):
        return [_number_or_word(word.strip()) for word in listed.split(",")]


def _number_or_word(word: str) -> float | str:
    """TOML has no .5 and no True, which people type."""
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return word
