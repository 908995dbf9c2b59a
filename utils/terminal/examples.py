"""The command that gives the examples to someone who has installed Hoistway without a checkout."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Annotated

from utils import SOURCE_ROOT
from utils.errors import InputError
from utils.settings.flags import Flag
from utils.terminal.command_line import run_command
from utils.terminal.console import printable


@dataclass(frozen=True)
class ExamplesFlags:
    """Copy the example buildings and agents into a new folder."""

    to: Annotated[str, Flag("FOLDER")] = "examples"
    """It must not exist yet."""


def examples_folder() -> Path:
    """That of a checkout, or else the one that the wheel has installed."""
    if (SOURCE_ROOT / "constraints.txt").exists():
        return SOURCE_ROOT / "examples"
    office = next(file for file in metadata.files("hoistway") or () if file.name == "office.toml")
    return Path(office.locate()).resolve().parent


def copy_examples(flags: ExamplesFlags) -> int:
    if Path(flags.to).exists():
        raise InputError(f"{flags.to} exists already: name a new folder with --to")
    shutil.copytree(examples_folder(), flags.to, ignore=shutil.ignore_patterns("__pycache__"))
    print(printable(f"The examples are in {flags.to}"))
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(ExamplesFlags, copy_examples, arguments)
