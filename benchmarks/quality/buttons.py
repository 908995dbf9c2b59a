"""The baselines and the specialists under up and down buttons, and in Crites and Barto's terms."""

from statistics import fmean

from benchmarks.quality import crites_barto
from benchmarks.quality.method import AHEAD, RIVALS, leads, means, race
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from evaluation.comparison import Comparison
from simulator.scenario_files import load_scenario

SCENARIOS = (
    *("lunch", "down-peak", "interfloor"),
    *(f"crites-barto-buttons{end}" for end in crites_barto.TRAFFIC),
)
_BASELINES = ("collective", "nearest", "zoned", "huff", "eta", *RIVALS)


def buttons(check: Check) -> None:
    races = {
        name: race(
            [*_BASELINES, "pretrained"], load_scenario(name, calls="buttons"), check.episodes
        )
        for name in SCENARIOS
    }
    rows: list[Row] = []
    ahead = {name: leads(result, "pretrained") for name, result in races.items()}
    for name, result in races.items():
        rows.append((f"`{name}`", *means(result, "mean_cost"), *ahead[name]))
        check.require(f"the specialist's lead over tuned ETD on {name}", ahead[name][1])
    check.table(["scenario", *(f"`{name}`" for name in _BASELINES), "specialist", *AHEAD], rows)
    mean = fmean(over_tuned.mean for _, over_tuned in ahead.values())
    print(f"On average the specialists are {mean:.1%} ahead of tuned-etd.\n")
    _in_crites_and_bartos_terms(check, races)


def _in_crites_and_bartos_terms(check: Check, races: dict[str, Comparison]) -> None:
    rows: list[Row] = []
    shown = ("huff", *RIVALS, "pretrained")
    for end, traffic in crites_barto.TRAFFIC.items():
        with_buttons = races[f"crites-barto-buttons{end}"]
        with_panels = race(RIVALS, f"crites-barto{end}", check.episodes)
        rows += [crites_barto.row(traffic, with_buttons, name) for name in shown]
        driven = race(["pretrained-driver"], with_buttons.scenario, check.episodes)
        rows.append(crites_barto.row(traffic, driven, "pretrained-driver"))
        rows += [crites_barto.row(traffic, with_panels, name) for name in RIVALS]
    rows += [crites_barto.row("`lunch`", races["lunch"], name) for name in shown]
    check.table(crites_barto.HEADER, rows, keys=3)
