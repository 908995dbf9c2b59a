"""Settings are frozen dataclasses whose annotations hold each field's type and bounds.

Pydantic does the checking. This module turns its verdict into one line that names the cause.
"""

import dataclasses
import datetime
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from functools import cache
from types import EllipsisType, NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from annotated_types import Interval, MinLen
from pydantic import GetCoreSchemaHandler, Strict, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, core_schema

from utils.errors import InputError, likely_meaning, located, suggest

T = TypeVar("T")

NOT_EMPTY = MinLen(1)
_PLAIN_TYPES = (bool, int, float, str, NoneType, EllipsisType)
_type_hints = cache(get_type_hints)  # a scenario may have 100,000 periods to build
_LONGEST_SHOWN = 80  # characters of a value in a message
_EXPECTED = {  # by pydantic's code for what is wrong
    **dict.fromkeys(("bool_parsing", "bool_type"), "true or false"),
    **dict.fromkeys(("float_parsing", "float_type"), "a number"),
    **dict.fromkeys(("int_from_float", "int_parsing", "int_type"), "a whole number"),
    **dict.fromkeys(("is_instance_of", "sequence_str", "tuple_type"), "a list"),
    **dict.fromkeys(("string_type", "string_unicode"), "text in quotes"),
    "dict_type": "a table",
    "too_short": "a list that is not empty",
}


@dataclasses.dataclass(frozen=True)
class Between:
    """The bounds of a number, both included. NaN, true and "2" are not numbers."""

    low: float
    high: float

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        number: Any = Annotated[kind, Strict(), Interval(ge=self.low, le=self.high)]
        words = f"a number from {self.low:,g} to {self.high:,g}"
        if int in leaf_types(kind):
            words = f"a whole number from {self.low:,} to {self.high:,}"
        return core_schema.custom_error_schema(
            handler.generate_schema(number), "between", custom_error_message=words
        )


Share = Annotated[float, Between(0, 1)]


def validate(settings: Any, *, as_flags: bool = False) -> None:
    """Check each field against its annotation. A dataclass calls this in `__post_init__`.

    Lists, arrays, paths and NumPy's numbers become plain values that can be hashed and stored.
    """
    kind: Any = type(settings)
    for name, adapter in _adapters(kind).items():
        try:
            checked = adapter.validate_python(plain(getattr(settings, name)))
        except ValidationError as error:
            shown = flag_name(name) if as_flags else name
            raise InputError(_complaint(shown, choices(annotations(kind)[name]), error)) from None
        object.__setattr__(settings, name, checked)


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


def check_keys(table: Iterable[str], known: Iterable[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"unknown key {key!r}; {suggest(str(key), known)}")


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")  # `from_` is --from


def annotations(kind: Any) -> dict[str, Any]:
    hints = _type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def choices(annotation: Any) -> list[str]:
    """The words that it allows, however deep they lie in unions and lists."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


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
    """The value with paths and TOML's dates and times as text, lists and arrays as tuples, and
    NumPy's numbers as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date | datetime.time):
        return str(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, numbers.Real) and not isinstance(value, int):
        return float(value)
    if isinstance(value, list | tuple | range):
        return tuple(map(plain, value))
    return value


def _complaint(name: str, words: list[str], error: ValidationError) -> str:
    """One line about a field's bad value. In a list, it names the one item that is wrong."""
    problems = error.errors()  # in a union, at least one for each alternative
    places = [[step for step in each["loc"] if isinstance(step, int)] for each in problems]
    place = max(places, key=len)
    problems = [each for each, at in zip(problems, places, strict=True) if at == place]
    for depth, index in enumerate(place, start=1):
        name = f"{'value' if depth == len(place) else 'row'} {index + 1} of {name}"
    known = _EXPECTED | {"literal_error": " or ".join(f'"{word}"' for word in words)}
    expected = dict.fromkeys(known.get(each["type"], each["msg"]) for each in problems)
    value = problems[0]["input"]
    meaning = isinstance(value, str) and likely_meaning(value, words)
    hint = f"; did you mean {meaning!r}?" if meaning else ""
    return f"{name} must be {' or '.join(expected)}, not {_shown(value)}{hint}"


def _shown(value: object) -> str:
    text = repr(list(value) if isinstance(value, tuple) else value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"
