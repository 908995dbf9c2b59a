"""The general policy and its published results. Name parts to make only those.

python -m benchmarks.general [train] [shipped] [random] [limits] [fine-tuning] [speed]
"""

import dataclasses
import os
import shutil
import sys
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks import speed as speeds
from benchmarks.results import EPISODES, TEST_SEED, percent
from benchmarks.runs import ROOT, memory_gb, print_table, trained, wall_s
from controllers.policy_files import GENERAL, PRETRAINED, Policy
from evaluation.comparison import Comparison, compare
from evaluation.entrants.names import factory
from evaluation.intervals import estimate
from simulator.building import Cars
from simulator.mixes.mix import Mix
from simulator.mixes.random_buildings import RandomBuildings
from simulator.scenario import Scenario
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario
from training.roles.evaluator import Evaluator
from training.roles.messages import Snapshot
from training.settings import Settings
from utils.machine.threads import ONE_THREAD

TRAINING = """--scenario any --stop-iters 1200 --batch-size 1024 --learning-rate 0.0006
    --gamma 0.994 --return-steps 4 --replay-megabytes 1600 --eval-every-iterations 100"""
_BUILDINGS, _BUILDINGS_SEED = 30, 2  # nothing else draws from this seed
_BASELINES = ("etd", "tuned-etd")
_MINUTE = ("--stop-seconds", 60, "--eval-every-iterations", 8, "--test-episodes", 1)


def train() -> None:
    run = trained("general", *TRAINING.split())
    shutil.copyfile(run.policy_path, GENERAL)
    decisions = run.summary()["timesteps"]
    print(f"{decisions:,} decisions, {wall_s(run):.0f} s, {max(memory_gb(run)):.1f} GB")


def shipped() -> None:
    rows, gains = [], {}
    for name in (*STANDARD_SCENARIOS, "tower", "office-day"):
        result = _race(load_scenario(name), *_BASELINES)
        gains[name] = [result.gain("general", reference=each) for each in _BASELINES]
        waits = " / ".join(f"{result.overall(each).p95_wait_s:.0f}" for each in ("general", "etd"))
        rows.append(
            [f"`{name}`", f"{result.mean('general').mean:.1f}", *map(percent, gains[name]), waits]
        )
    header = ["scenario", "time to destination (s)", "ahead of `etd`", "ahead of `tuned-etd`"]
    print_table([*header, "95th-percentile wait (s)"], rows)
    for index, baseline in enumerate(_BASELINES):
        mean = fmean(gains[name][index].mean for name in STANDARD_SCENARIOS)
        print(f"Mean over the six standard scenarios: {mean:.2%} ahead of {baseline}")


def random() -> None:
    rows, gains, waits = [], [], []
    for scenario in Mix((RandomBuildings(),)).examples(_BUILDINGS, _BUILDINGS_SEED):
        result = _race(scenario, *_BASELINES)
        gains.append([result.gain("general", reference=each) for each in _BASELINES])
        waits.append([result.overall(each).p95_wait_s for each in ("general", "etd")])
        saturated = " / ".join(str(result.saturated_episodes(name)) for name in result.names)
        rows.append([_described(scenario), *map(percent, gains[-1]), saturated])
        print(f"{len(rows)} of {_BUILDINGS}", file=sys.stderr, flush=True)
    print_table(["building", "ahead of `etd`", "ahead of `tuned-etd`", "saturated episodes"], rows)
    for baseline, own in zip(_BASELINES, zip(*gains, strict=True), strict=True):
        mean = estimate(np.array([gain.mean for gain in own]), np.ones(_BUILDINGS))
        worst = min(own, key=lambda gain: gain.mean)
        print(f"Ahead of {baseline}: {percent(mean)}, and at worst {percent(worst)}")
    print("Mean 95th-percentile wait of general and etd:", np.mean(waits, axis=0).round(1))

    figure = Figure(figsize=(9, 7.5), dpi=110, layout="constrained")
    axes, order = figure.subplots(), np.argsort([tuned.mean for _, tuned in gains])
    for index, (baseline, colour) in enumerate(
        zip(_BASELINES, ("#0072b2", "#d55e00"), strict=True)
    ):
        means, margins = (
            100 * np.array([[gains[n][index].mean, gains[n][index].margin] for n in order]).T
        )
        axes.errorbar(means, range(_BUILDINGS), xerr=margins, fmt="o", color=colour, label=baseline)
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set_yticks(range(_BUILDINGS), [rows[n][0] for n in order], fontsize=8)
    axes.set_xlabel("time to destination that general saves (%)")
    axes.grid(color="0.92")
    axes.legend(title="against")
    figure.savefig(ROOT / "docs" / "general_buildings.png")


def limits() -> None:
    rows, tower = [], load_scenario("tower")
    for name in (*STANDARD_SCENARIOS, "tower"):
        scenario = load_scenario(name)
        fewer = dataclasses.replace(scenario, cars=_with_cars(scenario, scenario.num_cars - 1))
        cases = (fewer, scenario.scaled(0.5), scenario.scaled(1.2))
        rows.append([f"`{name}`", *map(_against_etd, cases)])
    print_table(["scenario", "one car fewer", "half the demand", "1.2 times the demand"], rows)
    building = dataclasses.replace(tower.building, floors=60)
    tall = dataclasses.replace(tower, building=building, cars=_with_cars(tower, 12))
    print(f"`tower` with 60 floors and 12 cars: {_against_etd(tall)}")


def fine_tuning() -> None:
    figure, rows = Figure(figsize=(9, 3.6), dpi=110, layout="constrained"), []
    for name, axes in zip(("up-peak", "lunch"), figure.subplots(1, 2), strict=True):
        runs = {
            "from general": trained(
                f"{name}-fine-tuned", "--scenario", name, "--init-from", "general", *_MINUTE
            ),
            "from scratch": trained(f"{name}-one-minute", "--scenario", name, *_MINUTE),
        }
        for (label, run), colour in zip(runs.items(), ("#d55e00", "#0072b2"), strict=True):
            lines = [line for line in run.metrics() if "evaluation" in line]
            gains = [100 * line["evaluation"]["gain_over_etd"] for line in lines]
            axes.plot([line["elapsed_s"] for line in lines], gains, color=colour, label=label)
        specialist = Policy.load(PRETRAINED / f"{name}.npz")
        evaluator = Evaluator(load_scenario(name), specialist.spec, Settings.eval_episodes)
        best = 100 * evaluator.evaluate(Snapshot(0, specialist.weights)).gain_over_etd
        axes.axhline(best, color="0.3", linestyle="--", label="the full specialist")
        axes.set(title=name, xlabel="seconds of training", ylim=(best - 5, best + 1))
        axes.set_ylabel("cost saved against ETD (%)")
        axes.legend(loc="lower right")
        racing: dict[str, Any] = {
            "general": "general",
            **{k: run.path for k, run in runs.items()},
            "full": "pretrained",
        }
        result = compare({"etd": "etd", **racing}, name, episodes=EPISODES, seed=TEST_SEED)
        rows.append([f"`{name}`", *(percent(result.gain(each)) for each in racing)])
    print_table(
        ["scenario", "`general`", "fine-tuned", "from scratch", "the full specialist"], rows
    )
    figure.savefig(ROOT / "docs" / "general_fine_tuning.png")


def speed() -> None:
    os.environ.update(ONE_THREAD)
    lunch = speeds.LUNCH
    controllers: list[Any] = [factory(name, lunch, 0)() for name in ("general", "pretrained")]
    ours, peer = (speeds.batched(lunch, controller, 64) for controller in controllers)
    print_table(["general", "the specialist", "ratio"], [speeds.race(ours, peer)])


def _race(scenario: Scenario, *baselines: str) -> Comparison:
    return compare([*baselines, "general"], scenario, episodes=EPISODES, seed=TEST_SEED)


def _against_etd(scenario: Scenario) -> str:
    result = _race(scenario, "etd")
    counts = [result.saturated_episodes(name) for name in ("general", "etd")]
    return percent(result.gain("general")) + " ({} / {})".format(*counts) * any(counts)


def _with_cars(scenario: Scenario, count: int) -> tuple[Cars]:
    return (dataclasses.replace(scenario.cars[0], count=count),)


def _described(scenario: Scenario) -> str:
    building = scenario.building
    kinds = {
        "entrances": np.count_nonzero(building.entrance_weights) > 1,
        "basements": building.lobby_index > 0,
        "unequal floors": np.ptp(np.diff(building.levels_m)) > 1e-6,
        "unequal cars": len({(cars.capacity, cars.speed_m_s) for cars in scenario.cars}) > 1,
        "partial service": not scenario.serves.all(),
        "groups": scenario.traffic[0].group_size > 1,
        "changing": len(scenario.traffic) > 1,
    }
    size = f"{building.floors} floors, {scenario.num_cars} cars"
    return ", ".join([size, *(kind for kind, has in kinds.items() if has)])


if __name__ == "__main__":
    every = (train, shipped, random, limits, fine_tuning, speed)
    parts = {part.__name__.replace("_", "-"): part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
