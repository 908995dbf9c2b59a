"""What a building's kind of call, its walk to the car and its parking are worth under ETD."""

from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from benchmarks.quality.method import ENERGY, TIME, means, race, with_building
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from evaluation.comparison import Comparison
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario

Designs = dict[str, dict[str, Any]]  # by its label, each design's keys of the building

_PARKING: Designs = {way: {"parking": way} for way in ("stay", "lobby", "spread")}
_LEAST_OF_SPREAD = {"down-peak": 0.08, "lunch": -0.03, "interfloor": -0.03, "up-peak": -0.03}
_WALKS: Designs = {
    "buttons": {"calls": "buttons"},
    "destination calls": {},
    "with the walk": {"walk_s": 5},
}
_SYSTEMS: dict[str, tuple[dict[str, Any], str]] = {  # the building's keys, and a colour
    "buttons, fixed calls": ({"calls": "buttons", "reassign": False}, "#e69f00"),
    "buttons, reassigned": ({"calls": "buttons"}, "#d55e00"),
    "destination calls": ({}, "#0072b2"),
}
_DEMANDS = (0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.375, 1.5, 1.75, 2)
_EPISODES_OF_A_POINT = 20
_DRAWN = {"mean_wait_s": "mean wait (s)", TIME: "time to destination (s)"}


def parking(check: Check) -> None:
    rows: list[Row] = []
    rivals = ("stay", "lobby")
    for name, least in _LEAST_OF_SPREAD.items():
        result = _etd_in(load_scenario(name, demand=0.25), _PARKING, check.episodes)
        ahead = [result.gain("spread", reference=rival) for rival in rivals]
        rows.append((f"`{name}`", *means(result, TIME, ENERGY), *ahead))
        for rival, lead in zip(rivals, ahead, strict=True):
            check.require(f"the lead of spread over {rival} on {name}", lead, least)
    header = ["scenario", *(f"`{way}` ({unit})" for way in _PARKING for unit in ("s", "Wh"))]
    check.table([*header, *(f"`spread` ahead of `{rival}`" for rival in rivals)], rows)


def calls(check: Check) -> None:
    rows: list[Row] = []
    for name in ("up-peak", "lunch", "down-peak", "interfloor"):
        result = _etd_in(load_scenario(name), _WALKS, check.episodes)
        gains = [result.gain(label) for label in ("destination calls", "with the walk")]
        rows.append((f"`{name}`", *means(result, TIME), *gains))
        for label in filter(result.saturated_episodes, _WALKS):
            print(f"{name}, {label}: {result.saturated_episodes(label)} episodes are saturated.\n")
    header = ["scenario", *(f"{label} (s)" for label in _WALKS), "gain", "gain with the walk"]
    check.table(header, rows)
    figure = _against_demand(min(check.episodes, _EPISODES_OF_A_POINT))
    check.picture(figure, "modernisation.png")


def _etd_in(scenario: Scenario, designs: Designs, episodes: int) -> Comparison:
    """ETD on the same riders in each design, as one race whose reference is the first design."""
    races = {
        label: race(["etd"], with_building(scenario, **keys), episodes)
        for label, keys in designs.items()
    }
    first = next(iter(races))
    played = {label: result.episodes["etd"] for label, result in races.items()}
    return replace(races[first], reference=first, episodes=played)


def _against_demand(episodes: int) -> Figure:
    figure = Figure(figsize=(9, 6), dpi=110, layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for column, name in zip(grid.T, ("up-peak", "lunch"), strict=True):
        scenario = load_scenario(name)
        usual = scenario.traffic[0].riders_per_5min or 0
        for label, (keys, colour) in _SYSTEMS.items():
            races = _until_saturated(with_building(scenario, **keys), episodes)
            rates = [result.scenario.demand * usual for result in races]
            print(f"{name}, {label}: it carries {rates[-1]:g} riders per 5 minutes.")
            for axes, key in zip(column, _DRAWN, strict=True):
                points = [result.mean("etd", key) for result in races]
                values, margins = [p.mean for p in points], [p.margin for p in points]
                axes.errorbar(rates, values, margins, color=colour, marker=".", label=label)
        column[0].set_title(name)
        column[1].set_xlabel("riders per 5 minutes")
    for row, label in zip(grid, _DRAWN.values(), strict=True):
        row[0].set(ylabel=label, ylim=(0, None))
        for axes in row:
            axes.grid(color="0.92")
            axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].legend(frameon=False)
    figure.suptitle("ETD with 16 floors and 6 cars. A line ends before its system saturates.")
    return figure


def _until_saturated(scenario: Scenario, episodes: int) -> list[Comparison]:
    races = []
    for demand in _DEMANDS:
        result = race(["etd"], scenario.scaled(demand), episodes, warmup_s=300)
        if 2 * result.saturated_episodes("etd") >= episodes:
            break
        races.append(result)
    return races
