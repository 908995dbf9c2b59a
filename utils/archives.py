"""Named arrays with a JSON description, in one `.npz` file. Nothing in it is pickled."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utils.errors import InputError
from utils.files import StrPath, atomic_write, check_format_version, to_json

Arrays = dict[str, NDArray[Any]]
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class DamagedError(InputError):
    """The file is not what it should be. Its checksums show any byte that has changed."""


def write_archive(
    path: StrPath, version: int, about: Mapping[str, Any], arrays: Arrays, compressed: bool = False
) -> None:
    save = np.savez_compressed if compressed else np.savez
    with atomic_write(path) as file:
        description = to_json({"format_version": version, **about})
        save(file, about=description, allow_pickle=False, **arrays)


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
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            # No more is ever unpacked than these sizes say.
            if (size := sum(entry.file_size for entry in archive.zip.infolist())) > most_bytes:
                raise InputError(f"holds {size:,} bytes; the limit is {most_bytes:,}")
            if required not in archive.files:  # its version would be that of another kind
                raise KeyError(required)
            names = archive.files if with_arrays else ["about"]
            arrays = {name: np.asarray(archive[name]) for name in names}
        about = dict(json.loads(str(arrays.pop("about"))))
    except InputError:
        raise
    except (*_DAMAGE, OSError, MemoryError):
        raise DamagedError(f"is not a Hoistway {kind}, or is damaged") from None
    check_format_version(about.get("format_version"), version)
    return about, arrays
