"""What the commands share: exit statuses, and one-line messages for bad input."""

import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from utils.errors import CodeError, InputError, InputWarning, RunError
from utils.flags import parse_flags
from utils.interrupts import interrupt
from utils.streams import tolerant_streams

Flags = TypeVar("Flags")


def run_command(
    kind: type[Flags], command: Callable[[Flags], int], arguments: Sequence[str] | None
) -> int:
    """Parse the flags and run the command. Returns the exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _plainly(warnings.showwarning)
        signal.signal(signal.SIGTERM, interrupt)
        try:
            with tolerant_streams():
                return command(parse_flags(kind, arguments))
        except InputError as error:
            _say(f"error: {error}")
            return 2
        except CodeError as error:
            for line in error.traceback.splitlines():
                _say(line)
            _say(f"error: {error.message}")
            return 1
        except (RunError, OSError) as error:
            _say(f"error: {error}")
            return 1
        except KeyboardInterrupt:
            _say("Interrupted.")
            return 130


def _plainly(show: Callable[..., None]) -> Callable[..., None]:
    def show_warning(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if issubclass(category, InputWarning):
            _say(f"warning: {message}")
        else:
            show(message, category, *place)

    return show_warning


def _say(message: str) -> None:
    """On one line, and with no control character from a user's file reaching the terminal."""
    with suppress(OSError):
        print("".join(c if c.isprintable() else " " for c in message), file=sys.stderr)
