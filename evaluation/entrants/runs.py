"""Several runs, such as the seeds of one experiment, as one entrant."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from controllers.catalogue.names import Entrant, entrant_name
from utils.errors import InputError

Runs = Mapping[str, Entrant]  # by the name of each run


def split_pattern(text: str) -> tuple[str, str] | None:
    """The name and the pattern of `NAME=PATTERN`. A path that exists is a path."""
    name, _, pattern = text.partition("=")
    paths = (text, text.rpartition(":")[0] or text)
    is_pattern = name and pattern and not any(Path(path).exists() for path in paths)
    return (name, pattern) if is_pattern else None


def matching_runs(pattern: str) -> list[Path]:
    """Run folders and policies. Other things that match, such as logs, are passed over."""
    whole = str(Path(pattern).expanduser())
    found = [whole] if Path(whole).exists() else sorted(glob.glob(whole))  # noqa: PTH207
    runs = [
        path
        for path in map(Path, found)
        if (path.is_file() and path.suffix == ".npz")
        or any((path / name).exists() for name in ("config.json", "policy.npz"))
    ]
    if not runs:
        raise InputError(f"no run folder or policy matches {pattern!r}")
    return list({path.resolve(): path for path in runs}.values())  # a link counts once


def as_runs(entrant: Any) -> Runs | None:
    """From a list of runs, or from a pattern with a wildcard. None for a single entrant."""
    if isinstance(entrant, Mapping):
        return entrant
    if isinstance(entrant, str) and glob.has_magic(entrant) and not Path(entrant).exists():
        is_class = Path(entrant.rpartition(":")[0]).is_file()
        return None if is_class else as_runs(matching_runs(entrant))
    if not isinstance(entrant, list | tuple):
        return None
    names = [entrant_name(each) for each in entrant]
    if len(set(names)) < len(names):
        names = [f"{name} #{number}" for number, name in enumerate(names, start=1)]
    if not names:
        raise InputError("a list of runs needs at least one")
    return dict(zip(names, entrant, strict=True))
