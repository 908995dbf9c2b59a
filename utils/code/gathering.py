"""From `FILE.py:Name`, or from an object, to a `Code` that needs none of the user's files.

An object may be a `functools.partial`. If it comes from a module, its text is what that module's
file holds now. The text must give the same object again, which fails if an attribute was set from
outside the definition, or if Python has no source for it.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from utils.code.bundle import SESSION_FILE, Code
from utils.code.definitions import NoSourceError, Standalone
from utils.code.fingerprint import are_alike, fingerprint
from utils.code.neighbours import find_neighbours, import_path, read_source
from utils.errors import CodeError, InputError
from utils.messages.notices import notify


def gather(given: Any) -> Code:
    """The code of `FILE.py:Name` or of an object. The user has just named it, so it is trusted."""
    if isinstance(given, str):
        return _from_file(given)
    name = getattr(given, "__name__", type(given).__name__)
    try:
        return _from_object(given)
    except NoSourceError as error:
        notify(
            f"{error}, so the run keeps no copy of {name}. To resume the run, or to use its policy "
            "through DQNPureJax.from_policy, you will have to pass the object again"
        )
        return Code(name, SESSION_FILE, None, live=given, fingerprint=fingerprint(given))


def _from_object(given: Any) -> Code:
    script = Standalone(given)
    neighbours = find_neighbours(script.text, SESSION_FILE, import_path())
    code = Code(script.name, SESSION_FILE, script.text, neighbours, trusted=True)
    with suppress(CodeError):
        if are_alike(code.load(), given):
            return code
    raise NoSourceError(f"the source of {script.name} does not give the object as it is now")


def _from_file(given: str) -> Code:
    file, _, name = given.rpartition(":")
    if not (file.endswith(".py") and all(map(str.isidentifier, name.split(".")))):
        raise InputError(f"must look like FILE.py:Name, not {given!r}")
    path = Path(file).expanduser()
    text, folder = read_source(path), path.resolve().parent

    def bundled() -> Code:
        neighbours = find_neighbours(text, file, [folder, *import_path()])
        return Code(name, path.name, text, neighbours, str(folder), trusted=True)

    code = bundled()
    if any("sys.path" in source for source in code.files.values()):
        code.load()  # running it extends the import path, where more neighbours may be
        return bundled()
    return code
