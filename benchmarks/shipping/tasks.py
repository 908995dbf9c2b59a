"""Write the file of each task that has none yet. A task's file is never written again."""

import dataclasses
import json
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from controllers.catalogue.tuning import tuned_etd
from simulator.mixes.mix import Mix, training_to_dict
from simulator.mixes.random_buildings import RandomBuildings
from simulator.mixes.ranges import UNSTORED, Ranges
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, scenario_to_dict
from simulator.tasks import TASKS, Task
from utils.settings.seeds import Stream, generator

_BUILDINGS = 30
_SCENARIOS: dict[str, tuple[str, dict[str, Any]]] = {
    "Assign-Lunch-v1": ("lunch", {}),
    "Assign-Raw-v1": ("up-peak", {}),
    "Buttons-Lunch-v1": ("lunch", {"calls": "buttons"}),
    "People-Lunch-v1": ("lunch", {"behaviour": "typical"}),
    "Drive-CritesBarto-v1": ("crites-barto-buttons", {}),
    "Drive-Lunch-v1": ("lunch", {"calls": "buttons"}),
}


def _contents(task: Task) -> dict[str, Any]:
    if task.id in _SCENARIOS:
        name, options = _SCENARIOS[task.id]
        return {"tests": [_test(task.id, load_scenario(name, **options))]}
    source = RandomBuildings(Ranges(load=(0.2, 1.5), **UNSTORED), name=task.id)
    rngs = (generator(Stream.BENCHMARK, task.number, number) for number in range(_BUILDINGS))
    names = [f"{task.id}-{number}" for number in range(_BUILDINGS)]
    with ProcessPoolExecutor() as pool:
        tests = list(pool.map(_test, names, map(source.draw, rngs)))
    return {"training": training_to_dict(Mix((source,))), "tests": tests}


def _test(name: str, scenario: Scenario) -> dict[str, Any]:
    weights = dataclasses.asdict(tuned_etd(scenario))
    return {"name": name, "scenario": scenario_to_dict(scenario), "tuned_etd": weights}


if __name__ == "__main__":
    for each in TASKS.values():
        if not each.path.exists():
            text = json.dumps(_contents(each)).replace(', {"name"', ',\n{"name"')
            each.path.write_text(text.replace('[{"name"', '[\n{"name"') + "\n")
            print(f"Wrote {each.path.name}", flush=True)
