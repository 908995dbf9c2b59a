"""Named arrays with a JSON description, in one `.npz` file. Nothing in it is pickled."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utils.errors import InputError
from utils.storage.files import StrPath, atomic_write, check_format_version, to_json

Arrays = dict[str, NDArray[Any]]
# A file may unpack to 100 MB, or to 100 times its own size if that is more.
_ALWAYS_READ_BYTES, _MOST_GROWTH = 100_000_000, 100
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class DamagedError(InputError):
    """The file is not what it should be. Its checksums show any byte that has changed."""


def write_archive(
    path: StrPath, version: int, about: Mapping[str, Any], arrays: Arrays, compressed: bool = False
) -> None:
    members = {"about": np.asarray(to_json({"format_version": version, **about})), **arrays}
    save: Any = np.savez_compressed if compressed and _may_be_packed(members) else np.savez
    with atomic_write(path) as file:
        save(file, allow_pickle=False, **members)


def _may_be_packed(arrays: Arrays) -> bool:
    """Whether the packed file is well within what `read_archive` takes. Many episodes with the very
    same riders may not be."""
    size = sum(array.nbytes for array in arrays.values())
    if 2 * size <= _ALWAYS_READ_BYTES:
        return True
    packed = sum(len(zlib.compress(array.tobytes())) for array in arrays.values())
    return 2 * size <= _MOST_GROWTH * packed


def read_archive(
    path: StrPath,
    version: int,
    kind: str,
    with_arrays: bool = True,
    most_bytes: float = math.inf,
    required: str = "about",
) -> tuple[dict[str, Any], Arrays]:
    """The file's description and its arrays. `version` is the newest format that can be read.

    A file is of this `kind` only if it has the array `required`.
    """
    try:
        file = open(path, "rb")  # noqa: SIM115, PTH123
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
            _check_size(archive, os.fstat(file.fileno()).st_size, most_bytes)
            if required not in entries:  # its version would be that of another kind
                raise KeyError(required)
            names = entries if with_arrays else ["about"]
            arrays = {name: _read_array(archive, entries[name]) for name in names}
        about = dict(json.loads(str(arrays.pop("about"))))
    except InputError:
        raise
    except (*_DAMAGE, OSError, MemoryError):
        raise DamagedError(f"is not a Hoistway {kind}, or is damaged") from None
    check_format_version(about.get("format_version"), version)
    return about, arrays


def _check_size(archive: zipfile.ZipFile, file_bytes: int, most_bytes: float) -> None:
    for entry in archive.infolist():
        # NumPy packs in no other way, and Python unpacks the others without any bound.
        is_stored = entry.compress_type == zipfile.ZIP_STORED
        is_deflated = entry.compress_type == zipfile.ZIP_DEFLATED
        if not (is_deflated or (is_stored and entry.file_size == entry.compress_size)):
            raise zipfile.BadZipFile
    size = sum(entry.file_size for entry in archive.infolist())
    if size > most_bytes:
        raise InputError(f"holds {size:,} bytes; the limit is {most_bytes:,}")
    if size > max(_ALWAYS_READ_BYTES, _MOST_GROWTH * file_bytes):
        raise InputError(
            f"unpacks from {file_bytes:,} bytes to {size:,}; the limit is {_ALWAYS_READ_BYTES:,}, "
            f"or {_MOST_GROWTH} times the file's size if that is more"
        )


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    """No more is unpacked than the entry's stated size, whatever the array's header asks for."""
    with archive.open(entry) as member:
        bounded: Any = SimpleNamespace(read=lambda size: member.read(min(size, entry.file_size)))
        return np.lib.format.read_array(bounded, allow_pickle=False)
