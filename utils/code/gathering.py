"""From `FILE.py:Name`, or from an object, to a `Code` that needs none of the user's files."""

import ast
import importlib.util
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from utils.code.bundle import Code
from utils.code.definitions import NoSourceError, Standalone, is_installed
from utils.code.likeness import are_alike, fingerprint
from utils.errors import CodeError, InputError, InputWarning, located
from utils.files import read_bytes

MAX_BYTES = 1_000_000  # of one file
_SESSION_FILE = "defined_in_python.py"


def gather(given: Any) -> Code:
    """The code of `FILE.py:Name` or of an object. The user has just named it, so it is trusted."""
    if isinstance(given, str):
        return _from_file(given)
    name = getattr(given, "__name__", type(given).__name__)
    try:
        return _from_object(given)
    except NoSourceError as error:
        message = (
            f"{error}, so the run keeps no copy of {name}. To resume the run, or to use its policy "
            "through DQNPureJax.from_policy, you will have to pass the object again"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
        return Code(name, _SESSION_FILE, None, live=given, fingerprint=fingerprint(given))


def _from_object(given: Any) -> Code:
    script = Standalone(given)
    neighbours = _neighbours(script.text, _SESSION_FILE, _import_path())
    code = Code(script.name, _SESSION_FILE, script.text, neighbours, trusted=True)
    with suppress(CodeError):
        if are_alike(code.load(), given):
            return code
    raise NoSourceError(f"the source of {script.name} does not give the object as it is now")


def _import_path() -> list[Path]:
    return [Path.cwd(), *map(Path, sys.path)]


def _from_file(given: str) -> Code:
    file, _, name = given.rpartition(":")
    if not (file.endswith(".py") and all(map(str.isidentifier, name.split(".")))):
        raise InputError(f"must look like FILE.py:Name, not {given!r}")
    path = Path(file).expanduser()
    text, folder = _read(path), path.resolve().parent

    def bundled() -> Code:
        neighbours = _neighbours(text, file, [folder, *_import_path()])
        return Code(name, path.name, text, neighbours, str(folder), trusted=True)

    code = bundled()
    if any("sys.path" in source for source in code.files.values()):
        code.load()  # running it extends the import path, where more neighbours may be
        return bundled()
    return code


def _read(path: Path) -> str:
    with located(path):
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise InputError(f"is over the limit of {MAX_BYTES:,} bytes for a file of code")
        try:
            return importlib.util.decode_source(read_bytes(path))
        except (SyntaxError, UnicodeError):
            raise InputError("Python cannot read it: save it as UTF-8") from None


def _neighbours(text: str, file: str, folders: Sequence[Path]) -> tuple[tuple[str, str], ...]:
    """The path and the text of each module in these folders that the text imports, directly or not.
    Installed packages are left out."""
    found: dict[str, str] = {}
    waiting = list(_imports(text, file, package=""))
    while waiting:
        parts = waiting.pop().split(".")
        root = next((f for f in folders if _module_file(f.joinpath(*parts))), None)
        if root is None or is_installed(parts[0]):
            continue
        for depth in range(1, len(parts) + 1):
            place = root.joinpath(*parts[:depth])
            path = _module_file(place) or place / "__init__.py"  # a package need not have that
            if (key := path.relative_to(root).as_posix()) not in found:
                found[key] = _read(path) if path.exists() else ""
                waiting += _imports(found[key], str(path), ".".join(Path(key).parent.parts))
    return tuple(sorted(found.items()))


def _module_file(place: Path) -> Path | None:
    candidates = (place / "__init__.py", place.with_name(f"{place.name}.py"))
    return next((path for path in candidates if path.is_file()), None)


def _imports(text: str, file: str, package: str) -> Iterator[str]:
    """The full name of whatever it imports that could be a module."""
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
            names = [base, *([*base, alias.name] for alias in node.names)]
            yield from (".".join(name) for name in names if name)
