"""The published trade-off between time and energy, and its shipped policies.

python -m benchmarks.energy [train] [results]
"""

import dataclasses
import shutil
import sys

import numpy as np

from benchmarks.results import EPISODES, TEST_SEED, percent
from benchmarks.runs import ROOT, RUNS, print_table, trained, wall_s
from controllers.policy_files import PRETRAINED
from evaluation.comparison import Comparison, compare
from evaluation.plots import trade_off
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario

PRICES = {"lunch": (0.3, 0.6, 1, 3), "interfloor": (0.3, 0.6, 1, 2), "up-peak": (0.3, 0.6, 1, 4)}
ENERGY, TIME = "motor_and_door_wh_per_rider", "mean_time_to_destination_s"
_ITERATIONS = 200


def priced(name: str, price: float) -> Scenario:
    return dataclasses.replace(load_scenario(name), objective=Objective(energy=price))


def train() -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    for scenario, prices in PRICES.items():
        for price in prices:
            name = f"{scenario}-energy-{price}"
            file = RUNS / f"{name}.toml"
            file.write_text(f'extends = "{scenario}"\n[objective]\nenergy = {price}\n')
            run = trained(name, "--scenario", file, "--stop-iters", _ITERATIONS)
            shutil.copyfile(run.policy_path, PRETRAINED / f"{name}.npz")
            print(f"{name}: {wall_s(run):.0f} s in all", flush=True)


def results() -> None:
    races = {name: [_race(name, price) for price in (0, *PRICES[name])] for name in PRICES}
    trade_off(*races.values()).savefig(ROOT / "docs" / "energy.png")
    rows = []
    for name, own in races.items():
        for race in own:
            cells = [
                f"{race.mean(each).mean:.1f}, {race.mean(each, ENERGY).mean:.1f}"
                for each in race.names
            ]
            paired = against_plain_etd(race, free=own[0])
            gains = [percent(paired.gain("pretrained", figure)) for figure in (TIME, ENERGY)]
            ahead = percent(race.gain("pretrained", "mean_cost", "tuned-etd"))
            rows.append([f"`{name}`", f"{race.scenario.objective.energy:g}", *cells, *gains, ahead])
    header = ["scenario", "cost of a Wh", "`etd`", "`tuned-etd`", "learned"]
    print_table([*header, "time saved", "energy saved", "cost saved against `tuned-etd`"], rows)
    for name, own in races.items():
        etd_s, etd_wh = (own[0].mean("etd", figure).mean for figure in (TIME, ENERGY))
        curve = [[race.mean("tuned-etd", figure).mean for figure in (TIME, ENERGY)] for race in own]
        wh = np.interp(etd_s, *np.transpose(sorted(curve)))
        print(f"{name}: at the time of etd, tuned-etd saves {1 - wh / etd_wh:.1%}")


def against_plain_etd(race: Comparison, free: Comparison) -> Comparison:
    """The race's policy, beside the ETD that gives energy no price."""
    episodes = {"etd": free.episodes["etd"], "pretrained": race.episodes["pretrained"]}
    return dataclasses.replace(race, episodes=episodes)


def _race(name: str, price: float) -> Comparison:
    entrants = ["etd", "tuned-etd", "pretrained"]
    return compare(entrants, priced(name, price), episodes=EPISODES, seed=TEST_SEED)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (train, results)}
    for name in sys.argv[1:] or parts:
        parts[name]()
