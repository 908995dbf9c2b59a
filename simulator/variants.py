"""Variants of a scenario, in which some keys take each of several values."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from simulator.scenario import Scenario
from simulator.scenario_files import TABLES, merged, scenario_from_dict, scenario_to_dict
from utils.errors import InputError, located
from utils.schema import annotations, check_keys

_MOST_VARIANTS = 200
_KEYS = ("demand", *(f"{name}.{key}" for name, kind in TABLES.items() for key in annotations(kind)))
# A passenger list's floors were read with these.
_NUMBERING = ("building.floors", "building.lowest_floor", "building.floor_names")


class Variant(NamedTuple):
    values: dict[str, Any]  # by key, such as "objective.energy"
    scenario: Scenario


def parse_vary(texts: Sequence[str]) -> dict[str, list[Any]]:
    """From texts such as "cars.count=5,6". Values are as in TOML, but words need no quotes."""
    vary: dict[str, list[Any]] = {}
    for text in texts:
        key, _, listed = (part.strip() for part in text.partition("="))
        if not (values := _values(listed)):
            raise InputError(f"needs KEY=A,B, such as objective.energy=0,0.3, not {text!r}")
        if key in vary:
            raise InputError(f"{key} is given twice")
        vary[key] = values
    return vary


def variants(scenario: Scenario, vary: Mapping[str, Sequence[Any]]) -> list[Variant]:
    """Every combination. A key of `cars` or `traffic` is set in each of those tables."""
    for key, path in product(vary, _KEYS):
        if path.endswith(f".{key}"):
            raise InputError(f"unknown key {key!r}; did you mean {path!r}?")
    check_keys(vary, _KEYS)
    if (count := math.prod(map(len, vary.values()))) > _MOST_VARIANTS:
        raise InputError(f"that makes {count:,} combinations; the limit is {_MOST_VARIANTS}")
    if scenario.trace and (keys := [key for key in vary if key in _NUMBERING]):
        raise InputError(f"{keys[0]} cannot vary, since the passenger list names its floors")
    combinations = (dict(zip(vary, each, strict=True)) for each in product(*vary.values()))
    return [Variant(values, _with_values(scenario, values)) for values in combinations]


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _with_values(scenario: Scenario, values: dict[str, Any]) -> Scenario:
    if not values:
        return scenario
    document, changes = scenario_to_dict(scenario), dict[str, Any]()
    for path, value in values.items():
        if path == "demand":
            changes[path] = value
        else:
            table, key = path.split(".")
            changes.setdefault(table, {})[key] = value
    changes["cars"] = [changes.get("cars", {})] * len(scenario.cars)
    changes["traffic"] = [period | changes.get("traffic", {}) for period in document["traffic"]]
    with located(describe(values)):
        return scenario_from_dict(merged(document, changes), scenario.name, scenario.trace)


def _values(listed: str) -> list[Any]:
    try:
        return list(tomllib.loads(f"values = [{listed}]")["values"])
    except (tomllib.TOMLDecodeError, RecursionError):
        return [_number_or_word(word.strip()) for word in listed.split(",")]


def _number_or_word(word: str) -> float | str:
    """TOML has no .5, which people type."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return word
