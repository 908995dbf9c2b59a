"""What the commands share: exit statuses, and one-line messages for bad input."""

import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from utils.errors import CodeError, InputError, InputWarning, RunError
from utils.machine.limits import jax_on_the_cpu
from utils.settings.flags import parse_flags
from utils.terminal.console import printable
from utils.terminal.interrupts import interrupt
from utils.terminal.streams import tolerant_streams

Flags = TypeVar("Flags")


def run_command(
    kind: type[Flags], command: Callable[[Flags], int], arguments: Sequence[str] | None
) -> int:
    """Parse the flags and run the command. Returns the exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _plainly(warnings.showwarning)
        signal.signal(signal.SIGTERM, interrupt)
        try:
            with tolerant_streams(), jax_on_the_cpu():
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
    """Wrap `showwarning`, so that each `InputWarning` is one line, and is shown only once."""
    said: set[str] = set()  # a study meets the same cause in each of its races

    def show_warning(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if not issubclass(category, InputWarning):
            show(message, category, *place)
        elif str(message) not in said:
            said.add(str(message))
            _say(f"warning: {message}")

    return show_warning


def _say(message: str) -> None:
    with suppress(OSError):
        print(printable(message), file=sys.stderr)
