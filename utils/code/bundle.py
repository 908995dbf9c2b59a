"""One named object of a user's, with all the source that it needs."""

import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from utils.code import importing
from utils.code.addresses import with_documented_imports
from utils.code.definitions import mean_the_same
from utils.code.packages import editable_places
from utils.errors import InputError, suggest
from utils.settings.schema import build, validate

SESSION_FILE = "defined_in_python.py"  # holds an object from a notebook or a script
_NEIGHBOUR = re.compile(r"\w+(/\w+)*\.py")
_COPIES = itertools.count()


@dataclass(frozen=True)
class _Stored:
    name: str
    file: str
    text: str | None
    neighbours: dict[str, str]
    digest: str

    def __post_init__(self) -> None:
        validate(self)
        if Path(self.file).name != self.file or not all(map(_NEIGHBOUR.fullmatch, self.neighbours)):
            raise InputError("names a file outside its own folder")
        if self.neighbours.get(self.file, self.text) != self.text:
            raise InputError(f"holds two different files named {self.file}")


@dataclass(frozen=True)
class Code:
    """Making, storing or reading one runs nothing. Only `load` does, and only if it is trusted."""

    name: str
    file: str
    text: str | None  # None if Python had no source for the object
    neighbours: tuple[tuple[str, str], ...] = ()  # the user's modules that it imports, by path
    folder: str = field(default="", compare=False)  # for tracebacks and debuggers
    trusted: bool = field(default=False, compare=False)
    live: Any = None  # the object itself, where there is no text
    fingerprint: str = ""  # of `live`; it takes the place of the text's digest

    def __post_init__(self) -> None:
        if self.text is not None:
            text, neighbours = self._upgraded_text, dict(self.neighbours)
            importing.offer(self.digest, self.folder, self.file, text, neighbours)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling calls `__init__`, which makes the code importable. Objects of its classes can
        then follow it in the same pickle."""
        return Code, tuple(vars(self).values())

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def files(self) -> dict[str, str]:
        return {} if self.text is None else {**dict(self.neighbours), self.file: self.text}

    @property
    def _upgraded_text(self) -> str:
        """The text as it is run. The digest and the readable copies are of the text as stored."""
        assert self.text is not None
        return with_documented_imports(self.text) if self.file == SESSION_FILE else self.text

    @property
    def digest(self) -> str:
        if self.text is None:
            return self.fingerprint
        return hashlib.sha256(json.dumps([self.text, self.neighbours]).encode()).hexdigest()

    def load(self) -> Any:
        if self.live is not None:
            return self.live
        if self.text is None:
            raise InputError(
                f"the source of {self.name} was not stored: pass that object again, in the "
                "settings of `learn` or to DQNPureJax.from_policy"
            )
        if not self.trusted:
            raise InputError(
                f"holds code ({self}), which runs only with --trust-code, or in Python with "
                "trust_code=True. Read it first: it can do whatever you can"
            )
        module = importing.main_module(self.digest, str(self))
        try:
            return attrgetter(self.name)(module)
        except AttributeError:
            own = [
                name
                for name, value in vars(module).items()
                if getattr(value, "__module__", None) == module.__name__
            ]
            hint = suggest(self.name, own) if own else "it defines no class or function"
            raise InputError(f"{self.file} has no {self.name!r}; {hint}") from None

    def load_afresh(self) -> Any:
        """The object from a new copy of its modules, which shares nothing with that of `load`.
        Without a text, there is only the object itself."""
        if self.text is None:
            return self.load()
        return replace(self, text=f"{self.text}\n# Copy {next(_COPIES)}\n").load()

    def vouched_for_by(self, given: "Code") -> "Code | None":
        """This stored code, ready to run, if it is what the user has just given. None if not.

        An object may be written out in other words than it was stored in, and an editable package
        may have been left out. The run still keeps the text that it has.
        """
        if (self.name, self.digest) == (given.name, given.digest):
            return given
        if self.name != given.name or self.text is None or given.text is None:
            return None
        lines, new_lines = self._upgraded_text.split("\n"), given._upgraded_text.split("\n")
        same = mean_the_same if self.file == SESSION_FILE else str.__eq__
        is_same = len(lines) == len(new_lines) and all(map(same, lines, new_lines))
        kept = {_package(path) for path, _ in self.neighbours}
        neighbours = tuple(
            (path, text)
            for path, text in given.neighbours
            if _package(path) in kept or not editable_places(_package(path))
        )
        return replace(self, trusted=True) if is_same and neighbours == self.neighbours else None

    def to_table(self) -> dict[str, Any]:
        return vars(_Stored(self.name, self.file, self.text, dict(self.neighbours), self.digest))

    @classmethod
    def from_table(cls, table: object) -> "Code":
        stored = build(_Stored, table)
        if stored.text is None:
            return cls(stored.name, stored.file, None, fingerprint=stored.digest)
        code = cls(stored.name, stored.file, stored.text, tuple(sorted(stored.neighbours.items())))
        if code.digest != stored.digest:
            raise InputError(f"the code of {code} does not match its digest")
        return code


def _package(path: str) -> str:
    return path.removesuffix(".py").partition("/")[0]
