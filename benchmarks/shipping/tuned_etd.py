"""Remake the shipped weights of `tuned-etd`, with half as much search again as users get.

New weights move every published lead over tuned ETD, so run `make results` afterwards.
"""

import dataclasses
import json
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.command_line import run_parts
from evaluation.entrants.tuning import SHIPPED
from evaluation.entrants.weight_search import search
from simulator.building import Calls
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario, shipped_scenarios
from utils.storage.files import write_json


def destination() -> None:
    _ship("destination")


def buttons() -> None:
    _ship("buttons")


def _ship(calls: Calls) -> None:
    """A standard scenario has weights for both kinds of call, and any other for its own kind."""
    names = [
        name
        for name in shipped_scenarios()
        if name in STANDARD_SCENARIOS or load_scenario(name).building.calls == calls
    ]
    with ProcessPoolExecutor() as pool:
        weights = dict(zip(names, pool.map(_tuned, names, [calls] * len(names)), strict=True))
    write_json(SHIPPED, json.loads(SHIPPED.read_text()) | {calls: weights})


def _tuned(name: str, calls: Calls) -> dict[str, Any]:
    tuned = search(load_scenario(name, calls=calls), effort=1.5)
    print(name, calls, tuned, flush=True)
    return dataclasses.asdict(tuned)


if __name__ == "__main__":
    run_parts(__doc__, destination, buttons)
