"""A closed pipe or a lost terminal must not cost the user the files of a long command."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

_READER_HAS_GONE = (errno.EPIPE, errno.EIO)


class _Tolerant:
    """A stream that drops what it cannot write, and notes why."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"  # a terminal may lack a name's letters
        self._attempt(self._stream.write, text.encode(encoding, "replace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.error = error
            discard(self._stream)


def discard(stream: Any) -> None:
    """Send the rest of this stream nowhere, also what Python flushes when it exits."""
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Output that no one reads any more is dropped in silence. Output that is lost in another way,
    such as to a full disk, raises `OSError` once the block has done its work."""
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        out: Any = _Tolerant(sys.stdout or nowhere)
        err: Any = _Tolerant(sys.stderr or nowhere)
        with redirect_stdout(out), redirect_stderr(err):
            try:
                yield
            finally:
                out.flush()
                err.flush()
    if out.error and out.error.errno not in _READER_HAS_GONE:
        raise OSError(f"cannot write to the standard output: {out.error.strerror}")
