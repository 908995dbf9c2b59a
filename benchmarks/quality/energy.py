"""The trade-off between time and energy, for the specialists that ship for each price."""

from dataclasses import replace

import numpy as np

from benchmarks.quality.method import AHEAD, ENERGY, RIVALS, TIME, leads, means, race
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from evaluation.comparison import Comparison
from evaluation.intervals import Estimate
from evaluation.plots import trade_off
from simulator.scenario import Objective
from simulator.scenario_files import load_scenario

PRICES = {"lunch": (0.3, 0.6, 1, 3), "interfloor": (0.3, 0.6, 1, 2), "up-peak": (0.3, 0.6, 1, 4)}
_LEAST_SAVED = {"lunch": 0.25, "interfloor": 0.3, "up-peak": 0.1}  # of energy, at the highest price
_HEADER = (
    *("scenario", "price"),
    *(f"{who} ({unit})" for who in ("`etd`", "`tuned-etd`", "specialist") for unit in ("s", "Wh")),
    *("time saved", "energy saved", AHEAD[1]),
)


def energy(check: Check) -> None:
    races = {
        name: [_race_at(price, name, check.episodes) for price in (0, *prices)]
        for name, prices in PRICES.items()
    }
    rows: list[Row] = []
    for name, own in races.items():
        for result in own:
            cells = [f"`{name}`", f"{result.scenario.objective.energy:g}"]
            cells += means(result, TIME, ENERGY)
            rows.append((*cells, *_saved(result, own[0]), leads(result, "pretrained")[1]))
        time_saved, energy_saved = _saved(own[-1], own[0])
        check.require(f"the time saved on {name} at the highest price", time_saved, 0)
        check.require(f"the energy saved on {name} at that price", energy_saved, _LEAST_SAVED[name])
    check.table(_HEADER, rows, keys=2)
    for name, own in races.items():
        etd_s, etd_wh = (own[0].mean("etd", figure).mean for figure in (TIME, ENERGY))
        curve = [[each.mean("tuned-etd", figure).mean for figure in (TIME, ENERGY)] for each in own]
        wh = np.interp(etd_s, *np.transpose(sorted(curve)))
        print(f"On {name}, tuned-etd saves {1 - wh / etd_wh:.0%} where it is as fast as etd.")
    check.picture(trade_off(*races.values()), "energy.png")


def _race_at(price: float, name: str, episodes: int) -> Comparison:
    scenario = replace(load_scenario(name), objective=Objective(energy=price))
    return race([*RIVALS, "pretrained"], scenario, episodes)


def _saved(priced: Comparison, free: Comparison) -> list[Estimate]:
    """The time and the energy that the specialist saves, against the ETD that has no price."""
    episodes = {"etd": free.episodes["etd"], "pretrained": priced.episodes["pretrained"]}
    paired = replace(priced, episodes=episodes)
    return [paired.gain("pretrained", figure) for figure in (TIME, ENERGY)]
