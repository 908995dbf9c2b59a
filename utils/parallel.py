"""Work on several cores, for functions that spend their time in compiled code."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this they mostly wait for their turn in Python


def usable_cores() -> int:
    """Fewer than the computer has under `taskset`, or in a job of a cluster."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], stop: Callable[[], None]
) -> Iterator[Result]:
    """Like `map`, with few results held ahead of the reader.

    However it ends, as by Ctrl-C, it calls `stop`, which must make the calls under way end soon.
    """
    threads = min(usable_cores(), _MOST_THREADS, len(items))
    if threads < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
