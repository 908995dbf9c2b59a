"""Work on several cores, for functions that spend their time in compiled code."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from utils.machine.limits import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this they mostly wait for their turn in Python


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
