"""Today's commands beside the first release's, on `lunch`. Name `racing` or `training` for one.

It takes that release from git's history, and needs `pip install -e ".[benchmarks]"`. Each command
runs in a process of its own, through `watched.py`, and the two releases take turns.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks.results import EPISODES, TEST_SEED
from benchmarks.runs import ROOT, print_table, weighed
from controllers.policy_files import Policy
from evaluation.comparison import compare
from evaluation.entrants.names import policy_factory

COMMIT = "3b2d297"
_ROUNDS, _SEEDS = 5, range(5)
_GAIN, _ITERATIONS = 0.10, 64


def watched(source: Path, folder: Path, *words: object) -> dict[str, Any]:
    """What `watched.py` has measured, and the peak memory of all its processes together."""
    folder.mkdir()
    command = [sys.executable, "-P", ROOT / "benchmarks/watched.py", folder, *words]
    paths = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    memory_gb = weighed(command, every_s=4, variables={"PYTHONPATH": paths})
    figures: dict[str, Any] = json.loads((folder / "figures.json").read_text())
    return figures | {"all_gb": max(memory_gb, default=0), "folder": folder}


def racing(release: Path, scratch: Path) -> None:
    def pairs(cores: int) -> list[list[dict[str, Any]]]:
        return [
            [
                watched(source, scratch / f"{n}-{cores}-{name}", "race", cores)
                for name, source in sides
            ]
            for n in range(_ROUNDS)
        ]

    sides = (("today", ROOT), ("release", release))
    on_one, on_two, rows = pairs(1), pairs(2), []
    for label, rounds, key, form in (
        ("riders per CPU-second, on one core", on_one, "per_cpu_s", "{:,.0f}"),
        ("riders per CPU-second, on two", on_two, "per_cpu_s", "{:,.0f}"),
        ("riders a second on the clock, on two", on_two, "per_s", "{:,.0f}"),
        ("peak memory (GB), on two", on_two, "peak_gb", "{:.2f}"),
    ):
        now, then = (form.format(median(pair[side][key] for pair in rounds)) for side in (0, 1))
        rows.append([label, now, then, f"{median(a[key] / b[key] for a, b in rounds):.2f}"])
    print_table(["`compare.py etd --episodes 1000`", "today", "the first release", "ratio"], rows)

    (one_core, _), (two_cores, old) = on_one[0], on_two[0]
    print("The same output on one core as on two:", one_core["output"] == two_cores["output"])
    ours, theirs = (np.load(each["folder"] / "times.npy") for each in (two_cores, old))
    print(f"{len(ours):,} riders' times differ by at most {np.abs(ours - theirs).max():g} s\n")


def training(release: Path, scratch: Path) -> None:
    rows, ratios, memory_gb = [], [], []
    for seed in _SEEDS:
        print(f"training with seed {seed}", file=sys.stderr, flush=True)
        both = [
            watched(source, scratch / f"{name}-{seed}", "train", seed, _ITERATIONS)
            for name, source in (("today", ROOT), ("release", release))
        ]
        (now, now_s), (then, then_s) = map(_first_ahead, both)
        ratios.append(then_s / now_s)
        memory_gb.append([each["all_gb"] for each in both])
        speed = both[1]["times_s"][-1] / both[0]["times_s"][-1]
        cells = [f"{now_s:.1f} ({now})", f"{then_s:.1f} ({then})"]
        rows.append([str(seed), *cells, f"{ratios[-1]:.2f}", f"{speed:.2f}"])
    header = ["seed", "today", "the first release", "times sooner", "speed of an iteration"]
    print_table(header, rows)
    now_gb, then_gb = np.max(memory_gb, axis=0)
    print(f"In the geometric mean, {geometric_mean(ratios):.2f} times sooner.")
    print(f"Peak memory: {now_gb:.2f} GB against {then_gb:.2f}, or {now_gb / then_gb:.2f} times.")


def _first_ahead(run: dict[str, Any]) -> tuple[str, float]:
    """The first iteration whose policy is that far ahead of ETD, and its seconds since the end of
    the first. If there is none, the last iteration's."""
    spec = Policy.load(run["folder"] / "run/policy.npz").spec
    for iteration, time_s in enumerate(run["times_s"], start=1):
        with np.load(run["folder"] / f"{iteration}.npz") as weights:
            entrants: Any = {"etd": "etd", "learned": policy_factory(spec, dict(weights))}
        race = compare(entrants, "lunch", episodes=EPISODES, seed=TEST_SEED)
        if race.gain("learned").mean >= _GAIN:
            return str(iteration), time_s
    return f"not in {_ITERATIONS}", run["times_s"][-1]


if __name__ == "__main__":
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    with (
        tempfile.TemporaryDirectory() as name,
        tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar,
    ):
        tar.extractall(Path(name, "release"), filter="data")
        for part in (racing, training):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(name, "release"), Path(name))
