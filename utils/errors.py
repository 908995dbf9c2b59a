"""The error for bad input, and the checks that raise it."""

import difflib
import importlib
import numbers
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from utils import SOURCE_ROOT


class InputError(ValueError):
    """Something that the user gave is wrong. The message is one line that names the cause."""


class RunError(RuntimeError):
    """The work could not be finished, for a reason that one line explains."""


class CodeError(RunError):
    """A user's own code raised. Its traceback is kept as text, so that it can leave a worker."""

    def __init__(self, message: str, traceback: str) -> None:
        super().__init__(message, traceback)
        self.message, self.traceback = message, traceback

    def __str__(self) -> str:
        return self.traceback + self.message


class InputWarning(UserWarning):
    """Input was usable, but part of it was left out or had to be interpreted."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix any `InputError` with the file, table or line that it concerns."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def check_number(name: str, value: object, low: float, high: float) -> None:
    """For an argument or a message; settings have `utils.settings.schema`. NaN is refused too."""
    real = isinstance(value, float | int | numbers.Real) and not isinstance(value, bool)
    if not (real and low <= value <= high):  # type: ignore[operator]
        raise InputError(f"{name} must be a number from {low:,g} to {high:,g}, not {value!r}")


def check_whole(name: str, value: object, low: int, high: int) -> None:
    whole = isinstance(value, int | numbers.Integral) and not isinstance(value, bool)
    if not (whole and low <= value <= high):  # type: ignore[operator]
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def likely_meaning(word: str, choices: Iterable[str]) -> str | None:
    """The choice that an unknown word is a misspelling or the start of, if there is one."""
    known = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), known, n=1)
    close = close or [choice for choice in known if choice.startswith(word.lower())]
    return known[close[0]] if close else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likely meaning, or else the choices."""
    known = list({choice.lower(): choice for choice in choices}.values())
    meaning = likely_meaning(word, known)
    return f"choose from {', '.join(known)}" if meaning is None else f"did you mean {meaning!r}?"


def require(module: str, extra: str) -> Any:
    """Import a module that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        # A checkout must stay an editable install. Otherwise pip adds to the installed package.
        checkout = (SOURCE_ROOT / "constraints.txt").exists()
        words = ["-e", f"{SOURCE_ROOT}[{extra}]"] if checkout else [f"hoistway[{extra}]"]
        raise InputError(f"this needs {module}: run `pip install {shlex.join(words)}`") from None
