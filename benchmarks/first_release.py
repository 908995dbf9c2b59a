"""Training now, beside the first release: the same policies, and the ratio of their speeds.

It takes that release from git's history, and needs `pip install -e ".[benchmarks]"`.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.runs import ROOT, print_table
from controllers.policy_files import Policy
from training.run_folder import RunFolder

COMMIT = "3b2d297"
_ITERATIONS = {"lobby": 80, "lunch": 50}
_ROUNDS = 3


def train(source: Path, scenario: str, scratch: Path) -> RunFolder:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    flags = f"--scenario {scenario} --stop-iters {_ITERATIONS[scenario]} --test-episodes 2"
    words = [sys.executable, "learn.py", *flags.split(), "--run-dir", str(folder)]
    subprocess.run(words, cwd=source, stdout=subprocess.DEVNULL, check=True)
    return RunFolder(folder)


def decisions_per_s(run: RunFolder) -> float:
    """From the fifth iteration, when all has been compiled."""
    first, *_, last = run.metrics()[5:]
    return float(
        (last["timesteps"] - first["timesteps"]) / (last["elapsed_s"] - first["elapsed_s"])
    )


def same_policy(one: RunFolder, other: RunFolder) -> bool:
    ours, theirs = (Policy.load(run.policy_path).weights for run in (one, other))
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[n], theirs[n]) for n in ours)


def race(release: Path, scenario: str, scratch: Path) -> list[str]:
    pairs = []
    for number in range(_ROUNDS):
        print(f"{scenario}: round {number + 1} of {_ROUNDS}", file=sys.stderr, flush=True)
        pairs.append((train(ROOT, scenario, scratch), train(release, scenario, scratch)))
    now, then = ([decisions_per_s(run) for run in side] for side in zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in zip(now, then, strict=True))
    return [
        f"`{scenario}`",
        f"{median(now):,.0f}",
        f"{median(then):,.0f}",
        f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        "yes" if all(same_policy(*pair) for pair in pairs) else "no",
    ]


if __name__ == "__main__":
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    with (
        tempfile.TemporaryDirectory() as name,
        tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar,
    ):
        tar.extractall(Path(name, "release"), filter="data")
        rows = [race(Path(name, "release"), scenario, Path(name)) for scenario in _ITERATIONS]
    print_table(
        ["scenario", "decisions a second", "the first release's", "ratio", "same policy"], rows
    )
