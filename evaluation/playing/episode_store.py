"""Where a race keeps its episodes: in memory at first, and beyond that in mapped temporary files.

So memory does not grow with the episodes, the controllers or the designs of a study. The files have
no name, and go when their last episode does, or when the process ends.
"""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, Self

import numpy as np

from simulator.episode import NO_ONE, Episode
from simulator.kernel.records import Array
from simulator.tables.installation import copy_records
from utils.errors import RunError

IN_MEMORY_BYTES = 64_000_000  # of all the races in a process
_FILE_BYTES = 64_000_000  # episodes share a file, since each takes two file descriptors


class Episodes(list[Episode]):
    def __init__(self, episodes: Iterable[Episode] = ()) -> None:
        self.extend(episodes)

    def extend(self, episodes: Iterable[Episode]) -> None:
        super().extend(episodes if isinstance(episodes, Episodes) else map(_STORE.keep, episodes))

    def __iter__(self) -> Iterator[Episode]:
        for episode in super().__iter__():
            yield episode
            if isinstance(file := episode.rides.base, mmap.mmap):
                file.madvise(mmap.MADV_DONTNEED)  # its pages are read again if they are needed


class _Store:
    def __init__(self) -> None:
        self._held_bytes, self._lock = 0, threading.Lock()
        self._files = weakref.WeakValueDictionary[int, "_File"]()  # the newest of each process

    def keep(self, episode: Episode) -> Episode:
        """A copy, so that a batch whose arrays it shares can go."""
        arrays = {name: a for name, a in vars(episode).items() if isinstance(a, np.ndarray)}
        arrays = {name: array for name, array in arrays.items() if array is not NO_ONE}
        size = sum(array.nbytes for array in arrays.values())
        with self._lock:
            has_room = self._held_bytes + size <= IN_MEMORY_BYTES
            copy: Any = copy_records if has_room else self._mapped
            kept = replace(episode, **{name: copy(array) for name, array in arrays.items()})
            if has_room:
                self._count(size)
                weakref.finalize(kept, self._count, -size)
        return kept

    def _count(self, size: int) -> None:
        self._held_bytes += size

    def _mapped(self, array: Array) -> Array:
        try:
            file = self._files.get(os.getpid())
            if file is None or file.used + array.nbytes > len(file):
                file = self._files[os.getpid()] = _File(max(array.nbytes, _FILE_BYTES))
            return file.added(array)
        except OSError as error:
            raise RunError(
                f"the episodes could not be kept in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more room"
            ) from None


class _File(mmap.mmap):
    """It is read through the map, but written as a file: there a full disk raises, and in the map
    it would kill the process."""

    used: int
    _stream: IO[bytes]

    def __new__(cls, size: int) -> Self:
        stream = tempfile.TemporaryFile()  # noqa: SIM115
        stream.truncate(size)
        file = super().__new__(cls, stream.fileno(), size)
        file.used, file._stream = 0, stream
        weakref.finalize(file, stream.close)
        return file

    def added(self, array: Array) -> Array:
        offset = self._stream.seek(self.used)
        self._stream.write(np.ascontiguousarray(array).view(np.uint8).data)
        self._stream.flush()
        self.used += array.nbytes + -array.nbytes % 8  # so that the next one is aligned
        return np.ndarray(array.shape, array.dtype, self, offset)


_STORE = _Store()
