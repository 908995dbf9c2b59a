"""Remake the shipped weights of `tuned-etd`, with half as much search again as users get."""

from concurrent.futures import ProcessPoolExecutor

from evaluation.tuning import SHIPPED, search, stored
from simulator.scenario_files import load_scenario, shipped_scenarios
from utils.files import write_json


def tune(name: str) -> dict[str, object]:
    scenario = load_scenario(name)
    tuned = search(scenario, effort=1.5)
    print(name, tuned, flush=True)
    return stored(scenario, tuned)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        entries = list(pool.map(tune, shipped_scenarios()))
    write_json(SHIPPED, {key: value for entry in entries for key, value in entry.items()})
