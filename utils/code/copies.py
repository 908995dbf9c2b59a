"""Readable copies of stored code, so that a person can look at it before trusting it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from utils.code.bundle import Code
from utils.errors import InputError
from utils.storage.files import atomic_write


def write_copies(folder: Path, parts: Mapping[str, Code]) -> None:
    for path, text in _copies(folder, parts):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(text.encode())


def check_copies(folder: Path, parts: Mapping[str, Code]) -> None:
    """What a person has read must be what runs. A folder need not have the copies at all."""
    if not (folder / "code").exists():
        return
    for path, text in _copies(folder, parts):
        if not path.is_file() or path.read_text("utf-8", "replace") != text:
            raise InputError(
                f"{path} is not the code that the run was made with. Put that back, or move "
                f"{folder / 'code'} away. To go on with new code, start a run with --init-from"
            )


def _copies(folder: Path, parts: Mapping[str, Code]) -> Iterator[tuple[Path, str]]:
    for part, code in parts.items():
        for name, text in code.files.items():
            yield folder / "code" / part / name, text
