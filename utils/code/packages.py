"""Which packages every machine of a run is expected to have, and which are the user's own."""

import importlib.util
import json
import sys
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from utils import PACKAGES

OURS = (*PACKAGES, "learn", "compare", "tune")
# Hoistway and a user's code must share one copy of these, however they were installed.
_SHARED = ("flax", "gymnasium", "jax", "numba", "numpy", "optax", "ray", "scipy")


class _Packages(NamedTuple):
    installed: frozenset[str]
    editable: frozenset[str]


def is_installed(package: str) -> bool:
    """Whether every machine of a run is expected to have this package. One that was installed with
    `pip install -e` is the user's own code, since it changes whenever they edit it."""
    if package in OURS or package in _SHARED or package in sys.stdlib_module_names:
        return True
    return package in _packages(tuple(sys.path)).installed or is_editable_but_compiled(package)


def editable_places(package: str) -> list[Path]:
    """An editable package's folders, or its file without `.py`. They need not be on `sys.path`."""
    is_editable = package in _packages(tuple(sys.path)).editable
    spec = importlib.util.find_spec(package) if is_editable else None
    if spec and spec.submodule_search_locations:
        return list(map(Path, spec.submodule_search_locations))
    return [Path(spec.origin.removesuffix(".py"))] if spec and spec.origin else []


def is_editable_but_compiled(package: str) -> bool:
    """Compiled modules have no text to store, and the rest of their package cannot go without."""
    return any(map(_has_compiled_part, editable_places(package)))


@lru_cache(maxsize=4)
def _packages(import_path: tuple[str, ...]) -> _Packages:
    installed: set[str] = set()
    editable: set[str] = set()
    for distribution in metadata.distributions(path=list(import_path)):
        if _is_editable(distribution):  # its list of files may hold nothing but a pointer
            editable |= _top_names(distribution) | {str(distribution.name).replace("-", "_")}
        else:
            installed |= _top_names(distribution)
    return _Packages(frozenset(installed), frozenset(editable - installed - {*OURS, *_SHARED}))


def _top_names(distribution: metadata.Distribution) -> set[str]:
    if declared := (distribution.read_text("top_level.txt") or "").split():
        return set(declared)
    files = (file for file in distribution.files or () if file.suffix in (".py", ".so", ".pyd"))
    return {file.parts[0].partition(".")[0] for file in files}


def _is_editable(distribution: metadata.Distribution) -> bool:
    if origin := distribution.read_text("direct_url.json"):
        return bool(json.loads(origin).get("dir_info", {}).get("editable"))
    # Building a project leaves an `.egg-info` folder beside its source, which installs nothing.
    folder = Path(str(distribution.locate_file(""))).name
    return distribution.read_text("SOURCES.txt") is not None and not folder.endswith("-packages")


@cache
def _has_compiled_part(place: Path) -> bool:
    if not place.is_dir():
        return place.name.endswith(tuple(EXTENSION_SUFFIXES))
    modules = (path for path in place.iterdir() if path.is_file() or path.name.isidentifier())
    return any(map(_has_compiled_part, modules))
