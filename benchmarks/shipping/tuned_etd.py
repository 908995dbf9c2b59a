"""Remake the shipped weights of `tuned-etd`, with half as much search again as users get.

New weights move every published lead over tuned ETD, so run `make results` afterwards.
"""

import dataclasses
import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.command_line import run_parts
from benchmarks.quality import people
from controllers.catalogue.tuning import SHIPPED, WORLDS
from controllers.catalogue.weight_search import search
from simulator.building import Calls
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario, shipped_scenarios
from utils.storage.files import write_json


def destination() -> None:
    _ship("destination", _with_calls("destination"))


def buttons() -> None:
    _ship("buttons", _with_calls("buttons"))


def typical() -> None:
    _ship("typical", people.SCENARIOS)


def _with_calls(calls: Calls) -> list[str]:
    """A standard scenario has weights for both kinds of call, and any other for its own kind."""
    return [
        name
        for name in shipped_scenarios()
        if name in STANDARD_SCENARIOS or load_scenario(name).building.calls == calls
    ]


def _ship(world: str, names: Sequence[str]) -> None:
    with ProcessPoolExecutor() as pool:
        weights = dict(zip(names, pool.map(_tuned, names, [world] * len(names)), strict=True))
    write_json(SHIPPED, json.loads(SHIPPED.read_text()) | {world: weights})


def _tuned(name: str, world: str) -> dict[str, Any]:
    tuned = search(load_scenario(name, **WORLDS[world]), effort=1.5)
    print(name, world, tuned, flush=True)
    return dataclasses.asdict(tuned)


if __name__ == "__main__":
    run_parts(__doc__, destination, buttons, typical)
