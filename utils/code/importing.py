"""Importing a user's modules from their text, and showing their errors as theirs.

Each bundle of modules lives in a package that is named by its digest. So two runs may hold two
versions of one `helpers.py`, and neither hides a module of anyone else's.
"""

import builtins
import importlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from utils.code.numba_cache import cache_by_name
from utils.code.packages import editable_places
from utils.errors import CodeError
from utils.terminal.interrupts import Terminated

_PREFIX = "hoistway_code_"


class _Module(NamedTuple):
    path: str
    text: str


class _Importer(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.modules: dict[str, _Module] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        return ModuleSpec(name, self, is_package=self.modules[name].path.endswith("__init__.py"))

    def exec_module(self, module: ModuleType) -> None:
        path, text = self.modules[module.__name__]
        package = module.__name__.partition(".")[0]

        def neighbours_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            """The module's own `__import__`, which looks in its bundle before anywhere else."""
            top = f"{package}.{name.partition('.')[0]}"
            if level or top not in self.modules:
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[top]

        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        own_builtins = vars(builtins) | {"__import__": neighbours_first}
        vars(module).update(__file__=_file(module, path), __builtins__=own_builtins)
        cache_by_name(module.__name__)
        exec(compile(text, path, "exec"), vars(module))


def _file(module: ModuleType, path: str) -> str:
    """The module's `__file__`. An editable package finds its data files where it is installed."""
    _, *names = module.__name__.split(".")
    places = editable_places(names[0]) if names and names != ["__main__"] else []
    if not places:
        return path
    place = places[0].joinpath(*names[1:])
    return str(place / "__init__.py") if path.endswith("__init__.py") else f"{place}.py"


_IMPORTER = _Importer()


def offer(digest: str, folder: str, file: str, text: str, neighbours: dict[str, str]) -> None:
    """Make these modules importable. None of them runs yet."""
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    package = _package(digest)
    if package in sys.modules:
        return
    _IMPORTER.modules[package] = _Module(f"{package}/__init__.py", "")
    _IMPORTER.modules[f"{package}.__main__"] = _Module(str(Path(folder, file)), text)
    for path, source in neighbours.items():
        name = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        _IMPORTER.modules[f"{package}.{name}"] = _Module(str(Path(folder, path)), source)


def main_module(digest: str, label: str) -> ModuleType:
    with own_errors(f"{label} raised while it was loaded"):
        return importlib.import_module(f"{_package(digest)}.__main__")


def _package(digest: str) -> str:
    return _PREFIX + digest[:16]


@contextmanager
def own_errors(message: str = "your code raised an error") -> Iterator[None]:
    """What passes through a user's code becomes a `CodeError`, with the traceback from there on."""
    try:
        yield
    except (CodeError, Terminated):
        raise
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and not str(frames.tb_frame.f_globals.get("__name__")).startswith(_PREFIX):
            frames = frames.tb_next
        if frames is None:
            raise
        lines = traceback.format_exception(type(error), error, frames, chain=False)
        raise CodeError(message, "".join(lines)) from error
