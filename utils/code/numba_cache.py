"""Where Numba keeps a function of stored code that asks for `cache=True`.

Numba would look for the function's source file, which may be gone, or may hold other code by now.
The name of a stored module has the digest of its bundle in it, and so takes the file's place.
"""

from pathlib import Path
from typing import Any

from numba.core import caching, config

_owners: set[str] = set()


class _Locator(caching.UserWideCacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        self._module = function.__module__
        super().__init__(function, f"/{self._module}/{Path(file).name}")  # type: ignore[no-untyped-call]

    def get_cache_path(self) -> str:
        if folder := vars(config)["CACHE_DIR"]:
            return str(Path(folder, self._module))
        return str(super().get_cache_path())  # type: ignore[no-untyped-call]

    def get_source_stamp(self) -> str:
        return str(self._module)

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator | None":
        return cls(function, file) if function.__module__ in _owners else None


def cache_by_name(module: str) -> None:
    if not _owners:
        caching.CacheImpl._locator_classes.insert(0, _Locator)
    _owners.add(module)
