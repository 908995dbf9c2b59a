"""Notices: what the reader of a result must know about how its inputs were taken."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from utils.errors import InputWarning

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


def notify(message: str) -> None:
    """Warn the user now, and hand the message to every result that is being made."""
    remark(message)
    warnings.warn(message, InputWarning, stacklevel=3)


def remark(message: str) -> None:
    """A notice for the results alone, about input that is in order but might surprise a reader."""
    for notices in _collectors.get():
        if message not in notices:
            notices.append(message)


@contextmanager
def unheard() -> Iterator[None]:
    """For a trial, whose notices concern no result."""
    token = _collectors.set(())
    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            yield
    finally:
        _collectors.reset(token)


@contextmanager
def collected() -> Iterator[list[str]]:
    """A list that gains each notice which is given within the block."""
    notices: list[str] = []
    token = _collectors.set((*_collectors.get(), notices))
    try:
        yield notices
    finally:
        _collectors.reset(token)
