"""What parking is worth in light traffic, and what a walk costs destination calls.

python -m benchmarks.real_lifts [parking] [walking]
"""

import dataclasses
import sys
from typing import Any

from benchmarks.results import EPISODES, TEST_SEED, percent
from benchmarks.runs import print_table
from evaluation.comparison import Comparison, compare
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario

PARKING = {parking: {"parking": parking} for parking in ("stay", "lobby", "spread")}
_CALLS: dict[str, dict[str, Any]] = {
    "buttons": {"calls": "buttons"},
    "no walk": {},
    "walk": {"walk_s": 5},
}


def etd_in(scenario: Scenario, designs: dict[str, dict[str, Any]], episodes: int) -> Comparison:
    """ETD on the same riders, with each design's keys of the building, as one race."""
    played = {}
    for label, keys in designs.items():
        design = dataclasses.replace(
            scenario, building=dataclasses.replace(scenario.building, **keys)
        )
        played[label] = compare(["etd"], design, episodes=episodes, seed=TEST_SEED).episodes["etd"]
    return Comparison(scenario, TEST_SEED, 0, next(iter(designs)), played)


def parking() -> None:
    rows = []
    for name in ("down-peak", "lunch", "interfloor", "up-peak"):
        race = etd_in(load_scenario(name, demand=0.25), PARKING, EPISODES)
        cells = [
            f"{race.mean(each).mean:.1f}, {race.mean(each, 'motor_and_door_wh_per_rider').mean:.1f}"
            for each in PARKING
        ]
        gains = [percent(race.gain("spread", reference=rival)) for rival in ("stay", "lobby")]
        rows.append([f"`{name}`", *cells, *gains])
    header = ["scenario", *(f"`{each}`" for each in PARKING)]
    print_table([*header, "`spread` ahead of `stay`", "ahead of `lobby`"], rows)


def walking() -> None:
    rows = []
    for name in ("up-peak", "lunch", "down-peak", "interfloor"):
        race = etd_in(load_scenario(name), _CALLS, EPISODES)
        without, walked = race.gain("no walk"), race.gain("walk")
        left = f"{walked.mean / without.mean:.0%}" if min(walked.mean, without.mean) > 0 else "none"
        cells = [f"{race.mean(each).mean:.1f}" for each in _CALLS]
        rows.append([f"`{name}`", *cells, percent(without), percent(walked), left])
        print(name, "saturated:", *map(race.saturated_episodes, _CALLS))
    header = ["scenario", "buttons", "destination calls", "with the walk"]
    print_table([*header, "gain", "gain with the walk", "left"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parking, walking)}
    for name in sys.argv[1:] or parts:
        parts[name]()
