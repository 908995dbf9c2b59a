"""Progress on stderr, for work that turns out to be long. Quick work prints nothing.

Rich draws the bar. What it lacks is here: the quiet start, and a line now and then in a log.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from contextvars import ContextVar
from typing import Self, TypeVar

from utils.terminal.console import console, is_live, progress_bar

T = TypeVar("T")

QUIET_S = 3.0
_BAR_EVERY_S, _LINE_EVERY_S = 0.2, 15.0  # on a terminal, and in a log
_WHOLE: ContextVar["LongWork"] = ContextVar("whole")


class LongWork(ExitStack):
    """Work that starts within its `with` block is a part of it, and shows in its one bar.

    The clock starts at the first `advance`, since before it the kernel may be compiling.
    """

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self._share, self._next_s = title, 0.0, 0.0
        self._whole: LongWork = _WHOLE.get(self)
        self._notes: set[str] = set()
        self._is_showing = False

    def __enter__(self) -> Self:
        self.callback(_WHOLE.reset, _WHOLE.set(self._whole))
        return self

    def advance(self, share: float | None, count: int = 0) -> None:
        """Give the share that is done or, where the whole is not known, a count."""
        self._share, whole, now_s = share or 0.0, self._whole, time.monotonic()
        whole._next_s = whole._next_s or now_s + QUIET_S
        if now_s >= whole._next_s and share != 0:  # at 0, a part may have more to say
            status = f"{self._title}: " + (f"{count:,} so far" if share is None else f"{share:.0%}")
            if whole is not self and whole._share:
                status = f"{whole._title}: {whole._share:.0%}. {status}"
            whole._tell(whole._share or self._share, status)

    def _tell(self, share: float, status: str) -> None:
        if not self._is_showing:
            self._screen, self._is_showing = console(stderr=True), True
            self._show = self.enter_context(progress_bar(self._screen, None))
        self._next_s = time.monotonic() + (_BAR_EVERY_S if is_live(self._screen) else _LINE_EVERY_S)
        self._show(share, status)

    @property
    def is_showing(self) -> bool:
        return self._whole._is_showing

    def note(self, text: str) -> None:
        """Say it once. This is for work that `is_showing`."""
        if text not in self._whole._notes:
            self._whole._notes.add(text)
            self._whole._screen.print(text)


def tracked(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    with closing(LongWork(title)) as work:  # not entered: what its reader does is no part of it
        for count, item in enumerate(items):
            work.advance(None if total is None else count / total, count)
            yield item
