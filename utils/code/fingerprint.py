"""What a user's object is made of, so that two can be compared without being called.

An object may differ from its source: a default was bound in a loop, a class got an attribute later,
or a wrapper was put round a function.
"""

import dis
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from utils.code.packages import is_installed

# From Python 3.14, a class keeps its annotations as a function. Stored code does not evaluate them.
_ANNOTATIONS = ("__annotate__", "__annotate_func__")


def are_alike(one: Any, other: Any) -> bool:
    """Whether two objects from the same text hold the same values. Their bytecode is not compared,
    since they may have been compiled in different ways."""
    describer = _Describer(with_bytecode=False)
    return bool(describer.describe(one) == describer.describe(other))


def fingerprint(value: Any) -> str:
    description = _Describer(with_bytecode=True).describe(value)
    return hashlib.sha256(repr(description).encode()).hexdigest()


class _Describer:
    def __init__(self, with_bytecode: bool) -> None:
        self._with_bytecode = with_bytecode
        self._under_way: list[int] = []

    def describe(self, value: Any) -> Any:
        """The value as nested lists of plain values. Objects of installed packages are only
        named."""
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return repr(value)
        if id(value) in self._under_way:
            return "itself"
        self._under_way.append(id(value))
        try:
            return self._parts(value)
        finally:
            self._under_way.pop()

    def _parts(self, value: Any) -> Any:
        each, kind = self.describe, type(value)
        if isinstance(value, list | tuple):
            return [each(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(each(item)) for item in value)
        if isinstance(value, dict):
            return [(each(key), each(item)) for key, item in value.items()]
        if isinstance(value, partial):
            return each((value.func, value.args, value.keywords))
        if isinstance(value, type):
            return self._class(value) if _is_users(value.__module__) else value.__qualname__
        if isinstance(value, ModuleType):
            return value.__name__.rpartition(".")[2]
        if isinstance(value, FunctionType) and _is_users(value.__globals__.get("__name__")):
            return self._function(value)
        if hasattr(value, "__wrapped__"):  # as by `jax.jit` or `staticmethod`
            return [kind.__name__, each(value.__wrapped__)]
        if hasattr(value, "__array__"):
            with suppress(TypeError, ValueError, RuntimeError):  # it may refuse to be converted
                array = np.asarray(value)
                if array.dtype.hasobject:  # whose bytes are only addresses
                    return each(array.tolist())
                return hashlib.sha256(array.tobytes()).hexdigest()
        if _is_users(kind.__module__) or kind.__name__.endswith("Namespace"):
            return each((kind, getattr(value, "__dict__", None)))
        return getattr(value, "__qualname__", kind.__name__)

    def _class(self, kind: type) -> Any:
        own = {
            name: member
            for name, member in sorted(vars(kind).items())
            if not name.startswith("__")
            or (isinstance(member, FunctionType) and name not in _ANNOTATIONS)
        }
        return self.describe((kind.__name__, kind.__bases__, own))

    def _function(self, function: FunctionType) -> Any:
        code, scope = function.__code__, dict(function.__globals__)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                scope[name] = cell.cell_contents
        blocks = list(_blocks(code))
        names = sorted({*code.co_freevars, *(name for block in blocks for name in block.co_names)})
        loaded = {*code.co_freevars, *(name for block in blocks for name in _globals_read(block))}
        used = {name: scope.get(name) for name in sorted(loaded - {"__name__"})}
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and _is_users(module.__name__):
                used[name] = {key: vars(module)[key] for key in names if key in vars(module)}
        bytecode = [
            (block.co_code, block.co_names, [c for c in block.co_consts if type(c) is not CodeType])
            for block in (blocks if self._with_bytecode else ())
        ]
        return self.describe(
            (code.co_name, function.__defaults__, function.__kwdefaults__, used, bytecode)
        )


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _globals_read(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _is_users(module: object) -> bool:
    return module == "__main__" or not is_installed(str(module).partition(".")[0])
