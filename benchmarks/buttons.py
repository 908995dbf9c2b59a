"""The published results under up and down buttons, and their shipped policies.

python -m benchmarks.buttons [train] [results] [modernisation]
"""

import dataclasses
import shutil
import sys
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from benchmarks.results import EPISODES, TEST_SEED, crites_barto_figures, percent
from benchmarks.runs import ROOT, print_table, trained, wall_s
from controllers.policy_files import PRETRAINED
from evaluation.comparison import Comparison, compare
from evaluation.entrants.names import BUTTON_BASELINES
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario

CRITES_BARTO = ("crites-barto-buttons", "crites-barto-buttons-up2", "crites-barto-buttons-up4")
SCENARIOS = ("lunch", "down-peak", "interfloor", *CRITES_BARTO)
_DEMANDS = (0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.375, 1.5, 1.75, 2)
_SYSTEMS: dict[str, tuple[dict[str, Any], str]] = {  # the building's keys, and a colour
    "buttons, fixed calls": ({"calls": "buttons", "reassign": False}, "#e69f00"),
    "buttons, reassigned": ({"calls": "buttons"}, "#d55e00"),
    "destination calls": ({}, "#0072b2"),
}
_FIGURES = {"mean_wait_s": "mean wait (s)", "mean_time_to_destination_s": "time to destination (s)"}


def train() -> None:
    for scenario in SCENARIOS:
        name = scenario if scenario in CRITES_BARTO else f"{scenario}-buttons"
        run = trained(name, "--scenario", scenario, "--calls", "buttons", "--stop-iters", 360)
        shutil.copyfile(run.policy_path, PRETRAINED / f"{name}.npz")
        print(f"{name}: {wall_s(run):.0f} s in all", flush=True)


def results() -> None:
    races = {name: _race(load_scenario(name, calls="buttons")) for name in SCENARIOS}
    names, rows, gains = (*BUTTON_BASELINES, "pretrained"), [], []
    for scenario, race in races.items():
        costs = [f"{race.mean(name, 'mean_cost').mean:.1f}" for name in names]
        ahead = [race.gain("pretrained", "mean_cost", rival) for rival in ("etd", "tuned-etd")]
        rows.append([f"`{scenario}`", *costs, *map(percent, ahead)])
        gains.append(ahead[1].mean)
    header = ["scenario", *(f"`{name}`" for name in names)]
    print_table([*header, "ahead of `etd`", "ahead of `tuned-etd`"], rows)
    print(f"Mean over the six scenarios: {fmean(gains):.2%} ahead of tuned-etd\n")

    shown = (*CRITES_BARTO, "lunch")
    rows = [
        [f"`{name}`", *(crites_barto_figures(races[each].episodes[name]) for each in shown)]
        for name in ("huff", "etd", "tuned-etd", "pretrained")
    ]
    print_table(["controller", *shown], rows)


def _race(scenario: Scenario) -> Comparison:
    return compare([*BUTTON_BASELINES, "pretrained"], scenario, episodes=EPISODES, seed=TEST_SEED)


def modernisation() -> None:
    figure = Figure(figsize=(9, 6), dpi=110, layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for column, name in zip(grid.T, ("up-peak", "lunch"), strict=True):
        scenario = load_scenario(name)
        for label, (keys, colour) in _SYSTEMS.items():
            building = dataclasses.replace(scenario.building, **keys)
            races = _until_saturated(dataclasses.replace(scenario, building=building))
            usual = scenario.traffic[0].riders_per_5min or 0
            rates = [race.scenario.demand * usual for race in races]
            for axes, key in zip(column, _FIGURES, strict=True):
                means = [race.mean("etd", key) for race in races]
                values, margins = [m.mean for m in means], [m.margin for m in means]
                axes.errorbar(rates, values, margins, color=colour, marker=".", label=label)
                print(
                    name,
                    label,
                    key,
                    *(f"{r:g}: {v:.1f}" for r, v in zip(rates, values, strict=True)),
                )
        column[0].set_title(name)
        column[1].set_xlabel("riders per 5 minutes")
    for row, label in zip(grid, _FIGURES.values(), strict=True):
        row[0].set(ylabel=label, ylim=(0, None))
        for axes in row:
            axes.grid(color="0.92")
            axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].legend(frameon=False)
    figure.suptitle("ETD with 16 floors and 6 cars. A line ends before its system saturates.")
    figure.savefig(ROOT / "docs" / "modernisation.png")


def _until_saturated(scenario: Scenario) -> list[Comparison]:
    races = []
    for demand in _DEMANDS:
        race = compare(["etd"], scenario.scaled(demand), episodes=20, seed=TEST_SEED, warmup_s=300)
        if 2 * race.saturated_episodes("etd") >= race.episode_count:
            break
        races.append(race)
    return races


if __name__ == "__main__":
    parts = {part.__name__: part for part in (train, results, modernisation)}
    for name in sys.argv[1:] or parts:
        parts[name]()
