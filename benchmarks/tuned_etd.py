"""Remake the shipped weights of `tuned-etd`, with half as much search again as users get.

python -m benchmarks.tuned_etd [destination] [buttons]
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor

from evaluation.entrants.tuning import SHIPPED, search, stored
from simulator.scenario import Scenario
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario, shipped_scenarios
from utils.storage.files import write_json


def tune(scenario: Scenario) -> dict[str, object]:
    tuned = search(scenario, effort=1.5)
    print(scenario.name, scenario.building.calls, tuned, flush=True)
    return stored(scenario, tuned)


if __name__ == "__main__":
    scenarios = [load_scenario(name) for name in shipped_scenarios()]
    scenarios += [load_scenario(name, calls="buttons") for name in STANDARD_SCENARIOS]
    kinds = sys.argv[1:] or ["destination", "buttons"]
    entries = json.loads(SHIPPED.read_text()) if sys.argv[1:] else {}
    with ProcessPoolExecutor() as pool:
        for entry in pool.map(tune, [each for each in scenarios if each.building.calls in kinds]):
            entries |= entry
    write_json(SHIPPED, entries)
