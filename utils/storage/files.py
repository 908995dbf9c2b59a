"""Reading and writing files so that a failure is clear and spoils nothing."""

import csv
import io
import json
import math
import os
import shutil
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet

from utils.errors import InputError

StrPath = str | os.PathLike[str]

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_bytes(path: StrPath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def decode(content: bytes) -> str:
    """Text from Unicode in any of its forms, or else from Windows' Western code page."""
    unended = content.removesuffix(b"\x1a")  # with DOS's end mark, a short text looks binary
    found = chardet.detect(unended, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    if not found["encoding"] or "\0" in (text := content.decode(found["encoding"], "replace")):
        raise InputError("is not a text file")
    # Files that were joined have a byte order mark in the middle too.
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def load_toml(path: StrPath, what_is_wanted: str) -> dict[str, Any]:
    text = decode(read_bytes(path))
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if text.lstrip().startswith("{"):
            raise InputError(f"is JSON, but {what_is_wanted}") from None
        raise InputError(f"is not valid TOML: {error}; {what_is_wanted}") from None
    if not document:
        raise InputError("is empty")
    return document


class Output(NamedTuple):
    """A kind of file that is written for the user. Only an earlier one of its kind is replaced."""

    name: str
    is_one: Callable[[Path], bool]

    def check(self, path: StrPath) -> None:
        """Refuse the path before the work that would fill it."""
        target = Path(path)
        if target.is_dir():
            raise InputError(f"{path}: is a folder, not a file")
        if _is_stream(path):
            return
        if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise InputError(f"{path}: its folder does not exist or cannot be written to")
        if not target.exists() or not target.stat().st_size:
            return
        if not os.access(target, os.R_OK | os.W_OK):
            raise InputError(f"{path}: exists and is protected: name another file")
        if not self.is_one(target):
            raise InputError(
                f"{path}: exists and is not an earlier {self.name}, so this would overwrite it: "
                "name another file"
            )


def is_standard_output(path: StrPath, descriptor: int = 1) -> bool:
    """Whether it is the file or the pipe that this process prints to."""
    with suppress(OSError):
        return os.path.samestat(Path(path).stat(), os.fstat(descriptor))
    return False


def _is_stream(path: StrPath) -> bool:
    """A device, a pipe, or whatever `/dev/stdout` and `/dev/stderr` lead to."""
    is_printed_to = is_standard_output(path) or is_standard_output(path, 2)
    return is_printed_to or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def atomic_write(path: StrPath) -> Iterator[IO[bytes]]:
    """A file that replaces `path` only once it is whole and on the disk, and keeps its mode. An
    error, such as that of a full disk, names `path`."""
    try:
        with _replacing(path) as file:
            yield file
    except OSError as error:
        if error.strerror is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _replacing(path: StrPath) -> Iterator[IO[bytes]]:
    if _is_stream(path):  # it must not be replaced, and its reader may leave early
        with suppress(BrokenPipeError), Path(path).open("ab") as file:
            yield file
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            with suppress(OSError):  # there may be no earlier file, and some disks have no modes
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, in which a figure that does not exist (NaN) is null."""
    return json.dumps(_without_nan(value), indent=indent, allow_nan=False)


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: StrPath, value: Any) -> None:
    with atomic_write(path) as file:
        file.write(f"{to_json(value, indent=2)}\n".encode())


def write_csv(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(header)
        writer.writerows(rows)
        text.detach()


def spreadsheet_text(text: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def check_format_version(stored: object, supported: int) -> None:
    if not isinstance(stored, int) or stored < 1:
        raise InputError("has no valid format version, so Hoistway did not write it")
    if stored > supported:
        raise InputError(
            f"has format version {stored}, but this Hoistway reads up to {supported}: upgrade it"
        )
