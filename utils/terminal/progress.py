"""Progress on stderr, for work that turns out to be long. Quick work prints nothing."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from utils.terminal.console import console, progress_bar

T = TypeVar("T")

QUIET_S = 3.0
_BAR_EVERY_S, _LINE_EVERY_S = 0.2, 15.0  # on a terminal, and in a log
_WHOLE: ContextVar["LongWork | None"] = ContextVar("whole", default=None)


class LongWork(ExitStack):
    """The clock starts at the first `advance`, since before it the kernel may be compiling."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self._next_s = title, 0.0
        self._notes: list[str] = []
        self._is_showing = False
        self._whole, self._share = _WHOLE.get(), 0.0

    def advance(self, share: float | None, count: int = 0) -> None:
        """Give the share that is done or, where the whole is not known, a count."""
        self._share, showing = share or 0.0, self._whole or self
        now_s = time.monotonic()
        showing._next_s = showing._next_s or now_s + QUIET_S
        if now_s >= showing._next_s:
            status = f"{self._title}: " + (f"{count:,} so far" if share is None else f"{share:.0%}")
            if showing is not self:
                status = f"{showing._title}: {showing._share:.0%}. {status}"
            showing._tell(status, now_s)

    def _tell(self, status: str, now_s: float) -> None:
        if not self._is_showing:
            self._screen, self._is_showing = console(stderr=True), True
            self._show = self.enter_context(progress_bar(self._screen, None))
        is_live = self._screen.is_terminal or self._screen.is_jupyter
        self._next_s = now_s + (_BAR_EVERY_S if is_live else _LINE_EVERY_S)
        self._show(self._share, status)

    @property
    def is_showing(self) -> bool:
        return (self._whole or self)._is_showing

    def note(self, text: str) -> None:
        """Say it once. This is for work that `is_showing`."""
        showing = self._whole or self
        if text not in showing._notes:
            showing._notes.append(text)
            showing._screen.print(text)


@contextmanager
def whole_work(title: str, is_wanted: bool = True) -> Iterator[LongWork]:
    """Work of many parts. Theirs shows in its one bar, or in that of a still larger whole."""
    with LongWork(title) as work:
        token = _WHOLE.set(_WHOLE.get() or (work if is_wanted else None))
        try:
            yield work
        finally:
            _WHOLE.reset(token)


def tracked(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    with LongWork(title) as work:
        for count, item in enumerate(items):
            work.advance(None if total is None else count / total, count)
            yield item
