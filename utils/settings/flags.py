"""Command-line flags from a dataclass of settings. A nested dataclass is a section of --help."""

import argparse
import ast
import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from types import NoneType
from typing import Any, Literal, NoReturn, TypeVar

from utils.errors import InputError, likely_meaning
from utils.machine.version import version
from utils.settings.schema import annotations, choices, flag_name, leaf_types

T = TypeVar("T")

_EXPECTED = {int: "a whole number", float: "a number"}


@dataclasses.dataclass(frozen=True)
class Flag:
    """Stands in a field's annotation, and says how its flag is typed on the command line.

    The flag's help is the docstring below the field.
    """

    metavar: str | None = None
    form: Literal["single", "several", "repeated", "positional", "hidden"] = "single"


HIDDEN = Flag(form="hidden")


def parse_flags(kind: type[T], arguments: Sequence[str] | None = None) -> T:
    """Make the settings from a command line. If they have a field named `flags_given`, it gets the
    names of the fields that were typed."""
    parser = _Parser(description=kind.__doc__, allow_abbrev=False)
    # Argparse's own action would need the version, which reads all the source, for every command.
    asks = parser.add_argument("--version", action="store_true", help="show the version and exit")
    actions = [asks, *_add_flags(parser, parser, kind)]
    by_flag = {flag: action for action in actions for flag in action.option_strings}
    words = _normalised(sys.argv[1:] if arguments is None else arguments, by_flag)
    given, unknown = parser.parse_known_intermixed_args(words)
    if vars(given).pop("version"):
        print(f"Hoistway {version()}")
        parser.exit()
    if unknown:
        meaning = likely_meaning(unknown[0].partition("=")[0], by_flag)
        hint = f"; did you mean {meaning!r}?" if meaning else ""
        parser.error(f"unknown argument {unknown[0]}{hint}")
    return _filled(kind, vars(given))


def flag_values(settings: Any) -> dict[str, Any]:
    """By the name of its field, the value of each flag."""
    values: dict[str, Any] = {}
    for name, annotation in annotations(type(settings)).items():
        if dataclasses.is_dataclass(annotation):
            values |= flag_values(getattr(settings, name))
        elif _flag_of(annotation) != HIDDEN:
            values[name] = getattr(settings, name)
    return values


def with_flags(settings: T, values: dict[str, Any]) -> T:
    """A copy with these values, in whichever section each belongs."""
    changes = {}
    for name, annotation in annotations(type(settings)).items():
        if dataclasses.is_dataclass(annotation):
            changes[name] = with_flags(getattr(settings, name), values)
        elif name in values:
            changes[name] = values[name]
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


class _Once(argparse.Action):
    """A second value is refused, since it would take the place of the first."""

    def __call__(self, parser: Any, given: Any, value: Any, option_string: Any = None) -> None:
        if hasattr(given, self.dest) and getattr(given, self.dest) != value:
            parser.error(f"{option_string} is given twice, and can have only one value")
        setattr(given, self.dest, value)


def _add_flags(parser: _Parser, section: Any, kind: type) -> Iterator[argparse.Action]:
    docstrings, hints = _field_docstrings(kind), annotations(kind)
    for field in dataclasses.fields(kind):
        annotation = hints[field.name]
        flag = _flag_of(annotation)
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            title, _, more = (annotation.__doc__ or "").partition(".")
            own = parser.add_argument_group(title, more.strip() or None)
            yield from _add_flags(parser, own, annotation)
        elif flag != HIDDEN:
            options = _options(annotation, flag)
            options["default"] = argparse.SUPPRESS
            options["help"] = _help(docstrings[field.name], field.default)
            if flag.form == "positional":
                yield section.add_argument(field.name, **options)
            else:
                yield section.add_argument(flag_name(field.name), dest=field.name, **options)


def _options(annotation: Any, flag: Flag) -> dict[str, Any]:
    leaves = leaf_types(annotation)
    if leaves[0] is bool:
        return {"action": "store_true"}
    words = choices(annotation)
    metavar = "{" + ",".join(words) + "}" if words else leaves[0].__name__.upper()
    options = {"type": _reader(leaves), "metavar": flag.metavar or metavar}
    if flag.form == "repeated":
        return options | {"action": "append"}
    if flag.form == "positional":
        return options | {"nargs": "*"}
    return options | {"action": _Once, "nargs": "*" if flag.form == "several" else None}


def _reader(leaves: list[Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if text == "None" and NoneType in leaves:
            return None
        try:
            return leaves[0](text)
        except ValueError:
            expected = _EXPECTED[leaves[0]]
            raise argparse.ArgumentTypeError(f"must be {expected}, not {text!r}") from None

    return read


def _flag_of(annotation: Any) -> Flag:
    marks = getattr(annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, Flag)), Flag())


def _help(docstring: str, default: object) -> str:
    if isinstance(default, tuple):
        default = " ".join(default)
    if default is not None and default is not False and default != "":
        docstring += f" (default: {default})"
    return docstring.replace("%", "%%")


def _field_docstrings(kind: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(below.value)
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _normalised(arguments: Sequence[str], by_flag: dict[str, argparse.Action]) -> list[str]:
    """A flag may be typed with underscores, and its value may start with a minus, as -1e3 does."""
    words: list[str] = []
    for word in arguments:
        last = by_flag.get(words[-1]) if words else None
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            words.append(flag.replace("_", "-") + equals + value)
        elif word.startswith("-") and last and last.nargs is None:  # that flag takes one value
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _filled(kind: type[T], given: dict[str, Any]) -> T:
    values: dict[str, Any] = {}
    for name, annotation in annotations(kind).items():
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            values[name] = _filled(annotation, given)
        elif name == "flags_given":
            values[name] = frozenset(given)
        elif name in given:
            values[name] = None if given[name] == [None] else given[name]
    return kind(**values)
