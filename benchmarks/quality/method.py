"""What all the published races share: their riders, their rivals, and how a scenario is changed."""

import sys
from dataclasses import replace
from typing import Any

from benchmarks.training_runs import ROOT
from evaluation.comparison import Comparison, compare
from evaluation.intervals import Estimate
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario

PAGES = ROOT / "docs" / "results"
EPISODES = 100
TEST_SEED = 1  # not even the table at the end of a run has seen these riders
RIVALS = ("etd", "tuned-etd")
AHEAD = tuple(f"ahead of `{rival}`" for rival in RIVALS)  # the headings of `leads`
TIME, ENERGY = "mean_time_to_destination_s", "motor_and_door_wh_per_rider"


def race(
    controllers: Any, scenario: Scenario | str, episodes: int = EPISODES, **options: Any
) -> Comparison:
    scenario = load_scenario(scenario)
    print(f"Racing {', '.join(controllers)} on {scenario.name}", file=sys.stderr, flush=True)
    return compare(controllers, scenario, episodes=episodes, seed=TEST_SEED, **options)


def leads(result: Comparison, name: str) -> list[Estimate]:
    """Over each of the `RIVALS`."""
    return [result.gain(name, "mean_cost", rival) for rival in RIVALS]


def means(result: Comparison, *figures: str) -> list[str]:
    """The cells of these figures, for one controller after another."""
    return [f"{result.mean(name, each).mean:.1f}" for name in result.names for each in figures]


def with_building(scenario: Scenario, **keys: Any) -> Scenario:
    return replace(scenario, building=replace(scenario.building, **keys))


def with_cars(scenario: Scenario, count: int) -> Scenario:
    return replace(scenario, cars=(replace(scenario.cars[0], count=count),))
