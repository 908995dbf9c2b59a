"""Where a race keeps its episodes: in memory at first, and beyond that in temporary files.

So memory does not grow with the episodes, the controllers or the designs of a study. The files have
no name, and go when their last episode does, or when the process ends.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from simulator.episode import Episode
from simulator.kernel.records import Array
from utils.errors import RunError

IN_MEMORY_BYTES = 100_000_000  # of all the races in a process
_FILE_BYTES = 256_000_000


class _File:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class _Shelved:
    """An episode whose arrays are in a file."""

    def __init__(self, episode: Episode, file: _File) -> None:
        arrays = _arrays(episode)
        self._file, self._offset = file, file.file.tell()
        self._kinds = {name: (len(array), array.dtype) for name, array in arrays.items()}
        self._rest = {name: value for name, value in vars(episode).items() if name not in arrays}
        file.file.writelines(
            np.ascontiguousarray(each).view(np.uint8).data for each in arrays.values()
        )
        file.file.flush()

    def read(self) -> Episode:
        arrays: dict[str, Any] = {name: np.empty(*kind) for name, kind in self._kinds.items()}
        rooms = [array.view(np.uint8) for array in arrays.values()]
        os.preadv(self._file.file.fileno(), rooms, self._offset)
        return Episode(**self._rest, **arrays)


class _Shelf:
    def __init__(self) -> None:
        self._held_bytes = 0
        self._files: weakref.WeakValueDictionary[tuple[int, int], _File]
        self._files = weakref.WeakValueDictionary()  # the one that each thread writes to

    def put(self, episode: Episode) -> Episode | _Shelved:
        size = sum(array.nbytes for array in _arrays(episode).values())
        if self._held_bytes + size <= IN_MEMORY_BYTES:
            self._count(size)
            weakref.finalize(episode, self._count, -size)
            return episode
        try:
            return _Shelved(episode, self._file())
        except OSError as error:
            raise RunError(
                f"the episodes could not be kept in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more room"
            ) from None

    def _count(self, size: int) -> None:
        self._held_bytes += size

    def _file(self) -> _File:
        writer = os.getpid(), threading.get_ident()
        file = self._files.get(writer)
        if file is None or file.file.tell() > _FILE_BYTES:
            file = self._files[writer] = _File()
        return file


_SHELF = _Shelf()


class Episodes(Sequence[Episode]):
    """Used like a list. An episode that is in a file is read anew each time it is asked for."""

    def __init__(self, episodes: Iterable[Episode] = ()) -> None:
        self._kept: list[Episode | _Shelved] = []
        self.extend(episodes)

    def extend(self, episodes: Iterable[Episode]) -> None:
        self._kept += (
            episodes._kept if isinstance(episodes, Episodes) else map(_SHELF.put, episodes)
        )

    def __len__(self) -> int:
        return len(self._kept)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        kept = self._kept[index]
        return kept.read() if isinstance(kept, _Shelved) else kept

    def __add__(self, other: Iterable[Episode]) -> list[Episode]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Episode]) -> list[Episode]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return Episodes, (list(self),)


def _arrays(episode: Episode) -> dict[str, Array]:
    return {name: value for name, value in vars(episode).items() if isinstance(value, np.ndarray)}
