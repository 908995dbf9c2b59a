"""The progress of one controller's episodes, whose parts may be played in several threads."""

import threading
from concurrent.futures import CancelledError

from simulator.batch import Batch
from utils.terminal.progress import LongWork

_SATURATED_LOADS = 5


class Watch:
    """A part is a batch of episodes, and is known by the number of its first."""

    def __init__(
        self, name: str, episodes: int, work: LongWork | None, expects_saturation: bool
    ) -> None:
        self._name, self._episodes = name, episodes
        self._work, self._expects_saturation = work, expects_saturation
        self._finished = 0
        self._under_way: dict[int, float] = {}  # how many episodes' worth each part has played
        self._lock, self._is_stopped = threading.Lock(), False

    def look(self, part: int, batch: Batch) -> None:
        """Show the progress. After `stop`, this raises, and so ends the part."""
        if self._is_stopped:
            raise CancelledError
        if self._work is None:
            return
        with self._lock:
            self._under_way[part] = batch.progress * len(batch)
            self._work.advance((self._finished + sum(self._under_way.values())) / self._episodes)
            if self._work.is_showing and not self._expects_saturation and _looks_saturated(batch):
                self._work.note(
                    f"warning: {self._name} looks saturated: the queue is over {_SATURATED_LOADS} "
                    "times what the cars hold. A long queue makes each choice slower, so lower the "
                    "demand or the duration"
                )

    def finished(self, part: int, batch: Batch) -> None:
        with self._lock:
            self._under_way.pop(part, None)
            self._finished += len(batch)

    def stop(self) -> None:
        self._is_stopped = True


def _looks_saturated(batch: Batch) -> bool:
    room = batch.installation.cars["capacity"].sum()
    return bool(batch.waiting.max() > _SATURATED_LOADS * room)
