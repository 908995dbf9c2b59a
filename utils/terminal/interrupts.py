"""Ctrl-C, SIGTERM and a closed terminal as requests to stop at a good moment."""

import os
import signal
import threading
from typing import Any

_STDERR = 2


class Terminated(SystemExit):
    """The exit that a signal asks for, as against one that a user's code asks for."""


class Interrupts:
    """Within this context the first signal is only noted, and raised on leaving. A second one
    acts at once. Ray sets its own SIGTERM handler, so enter this after Ray has started."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._before: dict[int, Any] = {}

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                numbers.append(signal.SIGHUP)  # unless `nohup` has asked to carry on
            for number in numbers:
                self._before[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if self.received is not None and error is None:  # a failed save must be seen
            interrupt(self.received)

    def _note(self, number: int, _: object) -> None:
        if self.received is not None and number in (signal.SIGINT, signal.SIGTERM):
            interrupt(number)  # a closed terminal may send its own signal twice
        self.received = number
        if number == signal.SIGINT and os.isatty(_STDERR):  # `print` is not safe in a handler
            os.write(_STDERR, b"\nStopping and saving. Press Ctrl-C again to quit at once.\n")


def interrupt(number: int, _: object = None) -> None:
    """A signal handler that unwinds the stack, so that clean-ups run."""
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    raise Terminated(128 + number)
