"""A scenario as the text of a file."""

import json
from typing import Any

from simulator.scenario import Scenario
from simulator.scenario_files import tables_of


def as_toml(scenario: Scenario) -> str:
    """With the keys that were given, so that the others stay defaults. A passenger list is no part
    of it. TOML's numbers, lists and texts are written as JSON's are."""

    def lines(name: str, table: dict[str, Any], index: int = 0) -> list[str]:
        given = (key for key in table if scenario.was_given(name, key, index))
        return [f"{key} = {json.dumps(table[key], ensure_ascii=False)}" for key in given]

    document = tables_of(scenario)
    blocks = [lines("", {k: v for k, v in document.items() if not isinstance(v, dict | list)})]
    for name, part in document.items():
        if isinstance(part, list):
            blocks += [[f"[[{name}]]", *lines(name, table, i)] for i, table in enumerate(part)]
        elif isinstance(part, dict) and (keys := lines(name, part)):
            blocks.append([f"[{name}]", *keys])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
