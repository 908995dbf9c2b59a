"""The published results and the shipped policies. Name parts to make only those.

python -m benchmarks.results [standard] [office-day] [crites-barto] [ablation]
"""

import shutil
import sys
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from benchmarks.runs import ROOT, memory_gb, print_table, trained, wall_s
from controllers.policy_files import PRETRAINED
from evaluation.comparison import Comparison, compare
from evaluation.intervals import Estimate
from evaluation.plots import learning_curves, wait_distribution
from simulator.episode import Episode
from simulator.scenario_files import STANDARD_SCENARIOS
from training.run_folder import RunFolder

EPISODES = 100
TEST_SEED = 1  # not even the table at the end of a run has seen these riders
_SEEDS = {"lobby": 3, "up-peak": 3}
_ABLATION = ("--scenario", "up-peak", "--stop-iters", 100)


def default_run(scenario: str, seed: int = 0) -> RunFolder:
    return trained(f"{scenario}-seed{seed}", "--scenario", scenario, "--seed", seed)


def standard() -> None:
    runs = {
        (scenario, seed): default_run(scenario, seed)
        for scenario in STANDARD_SCENARIOS
        for seed in range(_SEEDS.get(scenario, 1))
    }
    gains = _results_table(runs)
    for index, baseline in enumerate(("etd", "tuned-etd")):
        by_scenario = [
            fmean(gain[index] for (name, _), gain in gains.items() if name == scenario)
            for scenario in STANDARD_SCENARIOS
        ]
        print(f"Mean over the six scenarios: {fmean(by_scenario):.2%} ahead of {baseline}")
    PRETRAINED.mkdir(exist_ok=True)
    for scenario in STANDARD_SCENARIOS:
        shutil.copyfile(runs[scenario, 0].policy_path, PRETRAINED / f"{scenario}.npz")
    curves = {scenario: runs[scenario, 0].metrics() for scenario in STANDARD_SCENARIOS}
    learning_curves(curves).savefig(ROOT / "docs" / "learning_curves.png")
    waits = wait_distribution(_race(runs["up-peak", 0], "up-peak"))
    waits.suptitle("Waits in the morning up-peak: 16 floors, 6 cars")
    waits.savefig(ROOT / "docs" / "waits.png")


def office_day() -> None:
    _results_table({("office-day", 0): default_run("office-day")})


def crites_barto() -> None:
    rows = []
    for scenario in ("crites-barto", "crites-barto-up2", "crites-barto-up4"):
        run = default_run(scenario)
        for name, episodes in _race(run, scenario).episodes.items():
            rows.append([scenario, name, crites_barto_figures(episodes)])
    print_table(["scenario", "controller", "wait / squared wait / system time / % over 60 s"], rows)


def crites_barto_figures(episodes: Sequence[Episode]) -> str:
    riders = np.concatenate([episode.riders for episode in episodes])
    # Theirs end when a rider has entered, and has left.
    wait_s, system_s = (riders[end] - riders["arrival_s"] for end in ("board_s", "exit_s"))
    figures = f"{wait_s.mean():.1f} / {(wait_s**2).mean():.0f} / {system_s.mean():.1f}"
    return f"{figures} / {100 * (wait_s > 60).mean():.2f}"


def ablation() -> None:
    variants = {
        "defaults": (),
        "flat-network": ("--nn-sizes", 100, 100),
        "one-step-returns": ("--return-steps", 1),
        "no-twins": ("--twins", 1),
    }
    rows = []
    for name, flags in variants.items():
        result = _race(trained(f"ablation-{name}", *_ABLATION, *flags), "up-peak")
        saturated = result.saturated_episodes("learned")
        rows.append([name, percent(result.gain("learned")), str(saturated)])
    print_table(["variant", "ahead of `etd`", "saturated episodes"], rows)


def _results_table(runs: dict[tuple[str, int], RunFolder]) -> dict[tuple[str, int], list[float]]:
    rows, gains = [], {}
    for (scenario, seed), run in runs.items():
        result = _race(run, scenario)
        ahead = [result.gain("learned", reference=name) for name in ("etd", "tuned-etd")]
        gains[scenario, seed] = [gain.mean for gain in ahead]
        ours, etds = result.overall("learned"), result.overall("etd")
        rows.append(
            [
                f"`{scenario}`",
                str(seed),
                *(f"{result.mean(name).mean:.1f}" for name in result.names),
                *map(percent, ahead),
                f"{ours.p95_wait_s:.0f} / {etds.p95_wait_s:.0f}",
                f"{ours.share_over_60s:.1%} / {etds.share_over_60s:.1%}",
            ]
        )
    header = ["scenario", "seed", "`etd`", "`tuned-etd`", "learned", "ahead of `etd`"]
    header += ["ahead of `tuned-etd`", "95th-percentile wait", "over 60 s"]
    print_table(header, rows)
    for (scenario, seed), run in runs.items():
        memory = " ".join(f"{gb:.2f}" for gb in memory_gb(run))
        print(f"{scenario}, seed {seed}: {wall_s(run):.0f} s in all; GB every 10 s: {memory}")
    return gains


def _race(run: RunFolder, scenario: str) -> Comparison:
    racing = {"etd": "etd", "tuned-etd": "tuned-etd", "learned": str(run.policy_path)}
    return compare(racing, scenario, episodes=EPISODES, seed=TEST_SEED)


def percent(gain: Estimate) -> str:
    return f"{100 * gain.mean:.1f} ± {100 * (gain.margin or 0):.1f}%"


if __name__ == "__main__":
    parts = {
        f.__name__.replace("_", "-"): f for f in (standard, office_day, crites_barto, ablation)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
