"""The import that stored code gets for an object: the documented one, since private ones move."""

import importlib
import re
import sys
from types import ModuleType
from typing import Any

from utils.code.packages import OURS, is_installed

# The manual's names that are defined in another module than the one that it gives for them.
# `Collective` and `HUFF` are here only because files of format 2 import them from another module.
_DOCUMENTED = {
    "controllers.dqn": "Transitions",
    "controllers.episodes": (
        "Recorder StoredEpisodes load_episodes read_transitions stream_transitions"
    ),
    "controllers.heuristics": "Collective HUFF",
    "controllers.protocol": "Controller Driver",
    "controllers.rl": "split_features zero_inputs",
    "evaluation.plots": (
        "demand_sweep designs floors_by_car learning_curves space_time table_figure through_time "
        "trade_off wait_distribution"
    ),
    "evaluation.studies": "Study load_criteria study",
    "simulator.state": "Move",
}
_MODULE_OF = {name: module for module, names in _DOCUMENTED.items() for name in names.split()}
_FROM_A_HOME_OF_FORMAT_2 = re.compile(
    r"^from (controllers\.button_rules|simulator\.state"
    r"|(?:controllers\.episodes|evaluation\.plots|evaluation\.studies)\.\w+) import (\w+) as ",
    re.MULTILINE,
)
_IMPORT = re.compile(r"(?:from ([\w.]+) )?import ([\w.]+) as (\w+)")


def import_statement(value: Any, alias: str) -> str | None:
    """The line that gives another process this value as `alias`, if it can be imported."""
    if isinstance(value, ModuleType):
        parent, _, name = value.__name__.rpartition(".")
        if parent and (module := _public_module(value, parent, name)) != parent:
            return f"from {module} import {name} as {alias}"
        return f"import {value.__name__} as {alias}"
    home, own_name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not (isinstance(home, str) and isinstance(own_name, str)) or home == "__main__":
        return None
    if getattr(sys.modules.get(home), own_name, None) is not value:
        return None
    return f"from {_public_module(value, home, own_name)} import {own_name} as {alias}"


def with_documented_imports(text: str) -> str:
    """The upgrade of an object's stored text. Format 2 may import one of our names from the private
    module that defined it then. Each line keeps its number."""
    return _FROM_A_HOME_OF_FORMAT_2.sub(
        lambda line: f"from {_MODULE_OF.get(line[2], line[1])} import {line[2]} as ", text
    )


def import_the_same(one: str, other: str) -> bool:
    """Whether two such lines give one name the same object. Nothing is imported to find out."""
    first, second = _imported(one), _imported(other)
    return bool(first and second and first[0] == second[0] and first[1] is second[1])


def _imported(line: str) -> tuple[str, Any] | None:
    if not (match := _IMPORT.fullmatch(line)):
        return None
    module, name, alias = match.groups()
    value = _names_in(module).get(name) if module else sys.modules.get(name)
    return None if value is None else (alias, value)


def _public_module(value: Any, home: str, name: str) -> str:
    """The module to import `name` from. `home`, where it is defined, serves if no other does."""
    package = home.partition(".")[0]
    if package in OURS:
        module = _MODULE_OF.get(name, home)
        return module if getattr(importlib.import_module(module), name, None) is value else home
    if not is_installed(package):
        return home
    # A library offers a name in a package above its home, as `flax.nnx` offers `Linear`, or else in
    # a module beside its private ones, as `jax.nn` offers `relu`.
    parts = home.lstrip("_").split(".")
    candidates = [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    beside = [module for module in list(sys.modules) if module.startswith(f"{parts[0]}.")]
    candidates += sorted(beside, key=lambda module: (module.count("."), module))
    return next((module for module in candidates if _offers(module, name, value)), home)


def _offers(module: str, name: str, value: Any) -> bool:
    if any(part.startswith("_") for part in module.split(".")):
        return False
    names = _names_in(module)
    return names.get(name) is value and name in names.get("__all__", [name])


def _names_in(module: str) -> dict[str, Any]:
    return getattr(sys.modules.get(module), "__dict__", {})
