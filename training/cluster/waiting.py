"""Saying what a run is waiting for.

A run speaks after 15 seconds, and again every minute. It waits an hour longer for an actor that has
its node, but is slow to start, than for a lost node. A local run does not wait for a resource that
the machine lacks, since no node can join.
"""

import time
from collections.abc import Callable

FIRST_WORD_S = 15.0
_FURTHER_WORDS_S = 60.0


class Wait:
    """One wait. A short one passes in silence."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._began = say, time.monotonic()
        self._next_word_s = FIRST_WORD_S

    @property
    def so_far_s(self) -> float:
        return time.monotonic() - self._began

    def mention(self, what: Callable[[], str]) -> None:
        """Call it at each turn. It speaks only now and then, and only then asks `what`."""
        if (so_far_s := self.so_far_s) >= self._next_word_s:
            self._next_word_s = so_far_s + _FURTHER_WORDS_S
            self._say(f"waiting for {what()} ({so_far_s:.0f} s so far)")
