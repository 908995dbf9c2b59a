"""Settings are frozen dataclasses whose annotations hold each field's type and bounds.

Pydantic does the checking. This module turns its verdict into one line that names the cause.
"""

import dataclasses
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING
from functools import cache
from types import EllipsisType, NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from annotated_types import Ge, GroupedMetadata, Le, MinLen
from pydantic import Strict, TypeAdapter, ValidationError

from utils.errors import InputError, likely_meaning, located, suggest

T = TypeVar("T")

NOT_EMPTY = MinLen(1)
_PLAIN_TYPES = (bool, int, float, str, NoneType, EllipsisType)
_LONGEST_SHOWN = 80  # characters of a value in a message


@dataclasses.dataclass(frozen=True)
class Between(GroupedMetadata):
    """The bounds of a number, both included. NaN, true and "2" are not numbers."""

    low: float
    high: float

    def __iter__(self) -> Iterator[object]:
        yield from (Strict(), Ge(self.low), Le(self.high))


Share = Annotated[float, Between(0, 1)]


def validate(settings: Any, *, as_flags: bool = False) -> None:
    """Check each field against its annotation. A dataclass calls this in `__post_init__`.

    Lists, arrays, paths and NumPy's numbers become plain values that can be hashed and stored. A
    whole number stays whole where a float is allowed, since fingerprints depend on that.
    """
    kind: Any = type(settings)
    for name, adapter in _adapters(kind).items():
        value = plain(getattr(settings, name))
        try:
            checked = adapter.validate_python(value)
        except ValidationError as error:
            shown = flag_name(name) if as_flags else name
            raise InputError(_complaint(shown, adapter.json_schema(), error)) from None
        object.__setattr__(settings, name, value if checked == value else checked)


def build(kind: type[T], table: object) -> T:
    """A dataclass from a table of its keys, in which a nested dataclass is a table too."""
    if not isinstance(table, Mapping):
        raise InputError(f"must be one table of keys and values, not {_shown(table)}")
    hints, values = annotations(kind), dict(table)
    check_keys(table, hints)
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in table:
            if field.default is MISSING and field.default_factory is MISSING:
                raise InputError(f"the key {field.name!r} is missing")
        elif dataclasses.is_dataclass(hints[field.name]):
            with located(field.name):
                values[field.name] = build(hints[field.name], table[field.name])
    return kind(**values)


def to_table(settings: Any, first_keys: str) -> dict[str, Any]:
    """What is stored of a dataclass: the keys that its format began with, and any later key whose
    value is not the default. So a new key changes no stored file until someone uses it."""
    table = {key: getattr(settings, key) for key in first_keys.split()}
    for field in dataclasses.fields(settings):
        if getattr(settings, field.name) != field.default:
            table[field.name] = getattr(settings, field.name)
    return table


def check_keys(table: Iterable[str], known: Iterable[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"unknown key {key!r}; {suggest(str(key), known)}")


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")  # `from_` is --from


def annotations(kind: type) -> dict[str, Any]:
    return dict(_annotations(kind))


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def leaf_types(annotation: Any) -> list[Any]:
    """The types within unions and lists. `tuple[int, ...] | None` has `int` first."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return [type(choice) for choice in arguments]
    if origin is Annotated:
        return leaf_types(arguments[0])
    if origin is None:
        return [EllipsisType if annotation is ... else annotation]
    return [leaf for argument in arguments for leaf in leaf_types(argument)]


@cache
def _adapters(kind: Any) -> dict[str, TypeAdapter[Any]]:
    """A checker for each field of plain values. Other objects in a field check themselves."""
    return {
        name: TypeAdapter(annotation)
        for name, annotation in annotations(kind).items()
        if all(leaf in _PLAIN_TYPES or leaf is Any for leaf in leaf_types(annotation))
    }


def plain(value: Any) -> Any:
    """The value with paths as text, lists and arrays as tuples, and NumPy's numbers as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, numbers.Real) and not isinstance(value, int):
        return float(value)
    if isinstance(value, list | tuple | range):
        return tuple(map(plain, value))
    return value


def _complaint(name: str, schema: dict[str, Any], error: ValidationError) -> str:
    """One line about a field's bad value. In a list, it names the one item that is wrong."""
    deepest = max(error.errors(), key=lambda each: len(_indices(each["loc"])))
    indices, value = _indices(deepest["loc"]), deepest["input"]
    for depth, index in enumerate(indices, start=1):
        schema = next(each["items"] for each in _alternatives(schema) if "items" in each)
        name = f"{'value' if depth == len(indices) else 'row'} {index + 1} of {name}"
    message = f"{name} must be {_described(schema)}, not {_shown(value)}"
    choices = [choice for each in _alternatives(schema) for choice in each.get("enum", ())]
    if isinstance(value, str) and (meaning := likely_meaning(value, choices)):
        return f"{message}; did you mean {meaning!r}?"
    return message


def _indices(place: Sequence[int | str]) -> list[int]:
    return [step for step in place if isinstance(step, int)]


def _alternatives(schema: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]


def _described(schema: dict[str, Any]) -> str:
    """A JSON schema in words."""
    words = []
    for each in _alternatives(schema):
        if "enum" in each:
            words += [f'"{choice}"' for choice in each["enum"]]
        elif "minimum" in each and each["type"] == "integer":
            words.append(f"a whole number from {each['minimum']:,} to {each['maximum']:,}")
        elif "minimum" in each:
            words.append(f"a number from {each['minimum']:,g} to {each['maximum']:,g}")
        elif "minItems" in each:
            words.append("a list that is not empty")
        else:
            words.append(_TYPE_WORDS[each["type"]])
    return " or ".join(words)


_TYPE_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a table",
    "string": "text in quotes",
}


def _shown(value: object) -> str:
    text = repr(list(value) if isinstance(value, tuple) else value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"
