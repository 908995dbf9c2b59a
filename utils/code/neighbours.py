"""Finding the user's own modules that a text imports, without running any of them."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from utils import PACKAGES, SOURCE_ROOT
from utils.code.packages import OURS, editable_places, is_editable_but_compiled, is_installed
from utils.errors import InputError, located
from utils.messages.notices import notify
from utils.storage.files import read_bytes

MAX_BYTES = 1_000_000  # of one file


def import_path() -> list[Path]:
    return [Path.cwd(), *map(Path, sys.path)]


def read_source(path: Path) -> str:
    with located(path):
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise InputError(f"is over the limit of {MAX_BYTES:,} bytes for a file of code")
        try:
            return importlib.util.decode_source(read_bytes(path))
        except (SyntaxError, UnicodeError):
            raise InputError("Python cannot read it: save it as UTF-8") from None


def find_neighbours(text: str, file: str, folders: Sequence[Path]) -> tuple[tuple[str, str], ...]:
    """The path and the text of each module that the text imports, directly or not, from these
    folders or from an editable package. Installed packages are left out."""
    found: dict[str, str] = {}
    installed = set()
    waiting = [(file, name) for name in _imports(text, file, package="")]
    while waiting:
        importer, name = waiting.pop()
        package, *inside = name.split(".")
        if package in OURS:
            _check_meaning(importer, package, inside, folders)
        if is_installed(package):
            installed.add(package)
            continue
        places = [*(folder / package for folder in folders), *editable_places(package)]
        for key, path in _files_of(package, inside, places):
            if key not in found:
                found[key] = read_source(path) if path.exists() else ""
                names = _imports(found[key], str(path), ".".join(Path(key).parent.parts))
                waiting += [(str(path), name) for name in names]
    for package in sorted(filter(is_editable_but_compiled, installed)):
        notify(
            f"{package} is an editable package with compiled modules, so the run keeps no copy "
            "of it. Editing it will change what this run's policies do"
        )
    return tuple(sorted(found.items()))


def _files_of(package: str, inside: list[str], places: list[Path]) -> Iterator[tuple[str, Path]]:
    """The files that an import runs, each with its path in a bundle. The last part of its name may
    be something in a module."""
    for parts in (inside, inside[:-1]):
        root = next((place for place in places if _module_file(place.joinpath(*parts))), None)
        if root is None:
            continue
        for depth in range(len(parts) + 1):
            place, key = root.joinpath(*parts[:depth]), "/".join([package, *parts[:depth]])
            path = _module_file(place) or place / "__init__.py"  # a package need not have that
            yield (f"{key}/__init__.py" if path.parent == place else f"{key}.py"), path
        return


def _check_meaning(importer: str, package: str, inside: list[str], folders: Sequence[Path]) -> None:
    """A module of the user's may have one of our names, as long as no import means that module."""
    for place in _namesakes(package, folders):
        if _has(place, inside) or not _has(SOURCE_ROOT / package, inside[:1]):
            theirs = place if place.is_dir() else _module_file(place)
            raise InputError(
                f"{importer} imports {package}, which is one of Hoistway's own names: rename "
                f"{theirs}, for example to my_{package}{'' if place.is_dir() else '.py'}"
            )


def _namesakes(package: str, folders: Sequence[Path]) -> list[Path]:
    """The user's modules of this name. A folder with all our packages is a copy of Hoistway."""
    return [
        folder / package
        for folder in folders
        if (_module_file(folder / package) or any((folder / package).glob("*.py")))
        and not all((folder / each).is_dir() for each in PACKAGES)
    ]


def _has(place: Path, inside: list[str]) -> bool:
    """Whether the module at this place has a module or a definition of the first of these names."""
    if not inside:
        return True
    if _module_file(place / inside[0]) or (place / inside[0]).is_dir():
        return True
    file, name = _module_file(place), re.escape(inside[0])
    definition = rf"^((def|class) {name}\b|{name} *[:=])"
    is_defined = file and re.search(definition, file.read_text("utf-8", "replace"), re.MULTILINE)
    return len(inside) == 1 and bool(is_defined)


def _module_file(place: Path) -> Path | None:
    candidates = (place / "__init__.py", place.with_name(f"{place.name}.py"))
    return next((path for path in candidates if path.is_file()), None)


def _imports(text: str, file: str, package: str) -> Iterator[str]:
    """The full name of whatever it imports: a module, or something in one."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        line = f"line {error.lineno}: " if isinstance(error, SyntaxError) and error.lineno else ""
        raise InputError(f"{file}: {line}{error.args[0]}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = [part for part in (*above, node.module) if part]
            yield from (".".join([*base, alias.name]) for alias in node.names)
