"""The command line of a benchmark that has several parts."""

import argparse
from collections.abc import Callable, Collection
from typing import Any

from utils.errors import suggest


def by_name(*parts: Callable[..., None]) -> dict[str, Callable[..., None]]:
    return {part.__name__.replace("_", "-"): part for part in parts}


def parse_parts(parser: argparse.ArgumentParser, names: Collection[str]) -> Any:
    """The parser's own arguments, and as `parts` those of the names that were given."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name not in names:
            parser.error(f"there is no part {name!r}; {suggest(name, names)}")
    return arguments


def run_parts(description: str | None, *functions: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all of them."""
    parts = by_name(*functions)
    for name in parse_parts(argparse.ArgumentParser(description=description), parts).parts or parts:
        parts[name]()
