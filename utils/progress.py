"""Progress on stderr, for work that turns out to be long. Quick work prints nothing."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

from utils.console import console, progress_bar

T = TypeVar("T")

QUIET_S = 3.0
_BAR_EVERY_S, _LINE_EVERY_S = 0.2, 15.0  # on a terminal, and in a log


class LongWork(ExitStack):
    """The clock starts at the first `advance`, since before it the kernel may be compiling."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self._next_s = title, 0.0
        self._notes: list[str] = []
        self._is_showing = False

    def advance(self, share: float | None, count: int = 0) -> None:
        """Give the share that is done or, where the whole is not known, a count."""
        now_s = time.monotonic()
        self._next_s = self._next_s or now_s + QUIET_S
        if now_s < self._next_s:
            return
        if not self._is_showing:
            self._screen, self._is_showing = console(stderr=True), True
            self._show = self.enter_context(progress_bar(self._screen, None))
        is_live = self._screen.is_terminal or self._screen.is_jupyter
        self._next_s = now_s + (_BAR_EVERY_S if is_live else _LINE_EVERY_S)
        done = f"{count:,} so far" if share is None else f"{share:.0%}"
        self._show(share or 0, f"{self._title}: {done}")

    @property
    def is_showing(self) -> bool:
        return self._is_showing

    def note(self, text: str) -> None:
        """Say it once. This is for work that `is_showing`."""
        if text not in self._notes:
            self._notes.append(text)
            self._screen.print(text)


def tracked(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    with LongWork(title) as work:
        for count, item in enumerate(items):
            work.advance(None if total is None else count / total, count)
            yield item
