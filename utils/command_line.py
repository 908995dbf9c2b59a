"""What both commands share: flags from a dataclass, and one-line messages for bad input."""

import io
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Any, TypeVar, cast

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
    config = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff)
    try:
        with redirect_stderr(complaint):
            flags, rest = tyro.cli(kind, args=arguments, config=config, return_unknown_args=True)
            if not rest:
                return flags
            # Positional arguments may come between flags, and tyro takes only the first run.
            if hasattr(flags, "with_more") and not any(word.startswith("-") for word in rest):
                return cast(Flags, flags.with_more(rest))
            return tyro.cli(kind, args=arguments, config=config)  # for its complaint
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro draws a box: its title, the cause, a rule, and advice.
    box = _TERMINAL_CODES.sub("", complaint.getvalue())
    lines = (line.strip("│| ") for line in box.strip().splitlines()[1:])
    words = " ".join(line for line in lines if line.strip("─-╰╯+")).partition("For full helptext")[
        0
    ]
    raise InputError(f"{' '.join(words.split())} (see --help)")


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
