"""What both commands share: flags from a dataclass, and one-line messages for bad input."""

import io
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Any, TypeVar

import tyro

from utils.errors import InputError, InputWarning, RunError
from utils.interrupts import interrupt

Flags = TypeVar("Flags")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*m")


def run_command(
    kind: type[Flags], command: Callable[[Flags], int], arguments: Sequence[str] | None
) -> int:
    """Parse the flags and run the command. Returns the exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _plainly(warnings.showwarning)
        signal.signal(signal.SIGTERM, interrupt)
        try:
            return command(_parse(kind, arguments))
        except InputError as error:
            _say("error", error)
            return 2
        except (RunError, OSError) as error:
            _say("error", error)
            return 1
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130


def _parse(kind: type[Flags], arguments: Sequence[str] | None) -> Flags:
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            return tyro.cli(
                kind,
                args=arguments,
                config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff),
            )
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro draws a box, with the cause in its first part.
    box = _TERMINAL_CODES.sub("", complaint.getvalue())
    lines = [line.strip("│ ") for line in box.splitlines() if line.startswith("│")]
    cause = " ".join(lines).split("──")[0].strip() or box
    raise InputError(f"{cause} (see --help)")


def _plainly(show: Callable[..., None]) -> Callable[..., None]:
    def show_warning(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if issubclass(category, InputWarning):
            _say("warning", message)
        else:
            show(message, category, *place)

    return show_warning


def _say(kind: str, message: object) -> None:
    """On one line, and with no control character from a user's file reaching the terminal."""
    text = "".join(c if c.isprintable() else " " for c in str(message))
    print(f"{kind}: {text}", file=sys.stderr)
