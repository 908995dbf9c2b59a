"""A class or function from a notebook or a script, written out as a module of its own.

The module has the object's definition, after whatever that uses: imports, other definitions and
plain values. The rest of the notebook stays out, so loading the module starts no training.
"""

import ast
import builtins
import dataclasses
import inspect
import linecache
import re
import symtable
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from utils.code.addresses import import_statement, import_the_same

_HEADER = "from __future__ import annotations"  # so that types need not come along
_LARGEST_ARRAY = 10_000
_SETTINGS = re.compile(r"\w+ = .*\(\*\*\{")  # a line that holds a dataclass
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.Lambda)


class NoSourceError(Exception):
    """The object cannot be written out. The message says why."""


class Standalone:
    """The `text` of a module in which `name` is this value. It may raise `NoSourceError`."""

    def __init__(self, value: Any) -> None:
        self._blocks: list[str] = []
        self._bound: dict[str, Any] = {}
        own_name = getattr(value, "__name__", "")
        self.name = own_name if own_name.isidentifier() else "given"
        self._bind(self.name, value)
        self.text = "\n\n".join([_HEADER, *self._blocks]) + "\n"

    def _bind(self, name: str, value: Any) -> None:
        """Add the statements after which `name` has this value."""
        if name in self._bound:
            if self._bound[name] is not value:
                raise NoSourceError(f"{name} has two meanings, as after a cell was run again")
            return
        self._bound[name] = value
        if statement := import_statement(value, name):
            self._blocks += [statement]
        elif _is_defined(value) and value.__name__ in (name, "<lambda>"):
            self._define(name, value)
        else:
            self._blocks += [f"{name} = {self._expression(value, name)}"]

    def _define(self, name: str, value: Any) -> None:
        text = _definition(value)
        text = f"{name} = ({text})" if value.__name__ == "<lambda>" else text
        scope = _scope(value) | _bound_defaults(value, text)
        self._blocks += [f"import {module}" for module in _submodules(text, scope)]
        symbols = symtable.symtable(f"{_HEADER}\n{text}", "", "exec")
        for used in sorted(_free_names(symbols) - {name}):
            if used in scope:
                self._bind(used, scope[used])
            elif not hasattr(builtins, used):
                raise NoSourceError(f"the value of {used}, which {name} uses, cannot be found")
        self._blocks += [text]

    def _expression(self, value: Any, owner: str) -> str:
        """Python source that gives this value. `owner` is the name that holds it, for messages."""
        each = partial(self._expression, owner=owner)
        if value is None or type(value) in (bool, int, str, bytes):
            return repr(value)
        if type(value) is float:
            return repr(value) if np.isfinite(value) else f"float('{value}')"
        if type(value) in (list, tuple):
            items = "".join(f"{each(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items})"
        if type(value) is dict:
            return "{" + ", ".join(f"{each(k)}: {each(v)}" for k, v in value.items()) + "}"
        if isinstance(value, np.ndarray | np.generic) and value.size <= _LARGEST_ARRAY:
            return f"{each(np.array)}({each(value.tolist())}, {value.dtype.str!r})[()]"
        if type(value).__module__.startswith("jax") and hasattr(value, "__array__"):
            return f"{each(sys.modules['jax.numpy'].asarray)}({each(np.asarray(value))})"
        if isinstance(value, Namespace | SimpleNamespace):
            return f"{each(type(value))}(**{each(vars(value))})"
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return f"{each(type(value))}(**{each(given)})"
        if isinstance(value, partial):
            arguments = f"{each(value.func)}, *{each(value.args)}, **{each(value.keywords)}"
            return f"{each(partial)}({arguments})"
        name = getattr(value, "__name__", "")
        if name.isidentifier() and (_is_defined(value) or import_statement(value, name)):
            self._bind(name, value)
            return str(name)
        raise NoSourceError(f"{owner} holds a {type(value).__name__}, which has no source")


def mean_the_same(line: str, other: str) -> bool:
    """Whether two lines of such modules differ only as versions of Hoistway may write them: in the
    path of an import, or in the order of some settings' fields and in 4 against 4.0 among them."""
    if line == other or import_the_same(line, other):
        return True
    if not (_SETTINGS.match(line) and _SETTINGS.match(other)):
        return False
    try:
        return bool(_meaning(ast.parse(line)) == _meaning(ast.parse(other)))
    except (SyntaxError, ValueError, RecursionError):
        return False


def _meaning(node: Any) -> Any:
    if isinstance(node, ast.keyword) and isinstance(table := node.value, ast.Dict):
        pairs = zip(map(_meaning, table.keys), map(_meaning, table.values), strict=True)
        return node.arg, sorted(pairs, key=lambda pair: repr(pair[0]))
    if isinstance(node, ast.AST):
        return type(node), [_meaning(value) for _, value in ast.iter_fields(node)]
    return list(map(_meaning, node)) if isinstance(node, list) else node


def _is_defined(value: Any) -> bool:
    """Whether it came from a `class`, a `def` or a `lambda`, perhaps with a decorator."""
    return isinstance(value, type) or isinstance(inspect.unwrap(value), FunctionType)


def _functions(value: Any) -> list[FunctionType]:
    """The function itself, or a class's own methods."""
    members = vars(value).values() if isinstance(value, type) else [value]
    functions = (
        inspect.unwrap(getattr(each, "__func__", each)) for each in members if callable(each)
    )
    return [
        f for f in functions if isinstance(f, FunctionType) and f.__module__ == value.__module__
    ]


def _scope(value: Any) -> dict[str, Any]:
    """The names that a definition can see, with their values."""
    scope = dict(getattr(sys.modules.get(value.__module__), "__dict__", {}))
    for function in _functions(value):
        if linecache.getlines(function.__code__.co_filename):
            scope |= function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    return scope


def _bound_defaults(value: Any, text: str) -> dict[str, Any]:
    """The names that gave arguments their defaults, with the values that they had then."""
    functions = {function.__name__: function for function in _functions(value)}
    bound: dict[str, Any] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            function = functions.get(getattr(node, "name", "<lambda>"))
            if function is None:
                continue
            pairs = zip(node.args.defaults, function.__defaults__ or (), strict=False)
            bound |= {default.id: then for default, then in pairs if isinstance(default, ast.Name)}
    return bound


def _definition(value: Any) -> str:
    """The source of a function or a class. `inspect.getsource` finds no class in a notebook, so a
    class is found by its methods."""
    for function in _functions(value):
        text = "".join(linecache.getlines(function.__code__.co_filename))
        line = function.__code__.co_firstlineno
        nodes = [node for node in _nodes_named(value.__name__, text) if _spans(node, line)]
        if len(nodes) == 1:
            return _segment(text, nodes[0])
    if isinstance(value, type):  # without methods, it is the last class of that name
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        # A notebook's cells are in `linecache`, with None where a file has its time of change.
        cells = [name for name, entry in linecache.cache.items() if entry[1:2] == (None,)]
        for name in [file] if file else reversed(cells):
            text = "".join(linecache.getlines(name))
            if nodes := list(_nodes_named(value.__name__, text)):
                return _segment(text, nodes[-1])
    raise NoSourceError(f"Python has no source for {value.__name__}")


def _nodes_named(name: str, text: str) -> Iterator[Any]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # a notebook's cell may hold more than Python
        return
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS) and getattr(node, "name", "<lambda>") == name:
            yield node


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _spans(node: Any, line: int) -> bool:
    return bool(_first_line(node) <= line <= node.end_lineno)


def _segment(text: str, node: Any) -> str:
    if isinstance(node, ast.Lambda) or node.col_offset:
        return ast.unparse(node)
    return "\n".join(text.split("\n")[_first_line(node) - 1 : node.end_lineno])


def _free_names(table: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_free_names, table.get_children())) - {"__name__", "__class__"}


def _submodules(text: str, scope: dict[str, Any]) -> list[str]:
    """The modules that the text reaches through a package, as `scipy.stats.norm` reaches
    `scipy.stats`. Importing the package alone may not import them."""
    modules = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and (name := ast.unparse(node)) in sys.modules:
            package = name.partition(".")[0]
            if scope.get(package) is sys.modules.get(package):
                modules.add(name)
    return sorted(modules)
