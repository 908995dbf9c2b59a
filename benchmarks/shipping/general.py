"""Train `general` again, for both kinds of call, and replace its files. It takes about three hours.

Stop it whenever you like: given again, it goes on from its last checkpoint.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from benchmarks.command_line import run_parts
from benchmarks.training_runs import ROOT, RUNS, print_cost, trained
from controllers.policy_files import GENERAL, GENERAL_BUTTONS, Policy, Weights

_PLAIN, _LOW, _OVERLOADED = (
    Path(__file__).with_name(f"{name}_buildings.toml").relative_to(ROOT)
    for name in ("plain", "low", "overloaded")
)
_ALWAYS = "--batch-size 1024 --gamma 0.994 --eval-every-iterations 0 --test-episodes 0"
_FURTHER = "--return-steps 4 --episode-riders 384 --huber-delta 0.5"


def destination() -> None:
    """The two networks err in different places, so their mean is a better start than either."""
    both = RUNS / "general-joined.npz"
    joined(Policy.load(_on_plain_buildings()), Policy.load(_on_all_buildings())).save(both)
    mix = f"--scenario any --scenario any --scenario {_PLAIN}"
    flags = f"{mix} {_FURTHER} --seed 2 --stop-iters 300 --learning-rate 0.00025"
    third = _stage("general", flags, both)
    mix += f" --scenario {_LOW} --scenario {_OVERLOADED}"
    flags = f"{mix} {_FURTHER} --seed 3 --stop-iters 500 --learning-rate 0.00025"
    halfway(Policy.load(third), Policy.load(_stage("general-wider", flags, third))).save(GENERAL)


def buttons() -> None:
    """Training under buttons helps in heavy traffic and harms in light, so it is a mean too."""
    flags = "--scenario any --calls buttons --seed 1 --stop-iters 400 --learning-rate 0.0006"
    start = _on_all_buildings()
    further = _stage("general-buttons", flags, start)
    joined(Policy.load(start), Policy.load(further)).save(GENERAL_BUTTONS)


def _on_plain_buildings() -> Path:
    flags = f"--scenario {_PLAIN} --return-steps 4 --stop-iters 1200 --learning-rate 0.0006"
    return _stage("general-plain", f"{flags} --replay-megabytes 1600")


def _on_all_buildings() -> Path:
    flags = f"--scenario any {_FURTHER} --seed 1 --stop-iters 640 --learning-rate 0.0005"
    return _stage("general-all", flags, _on_plain_buildings())


def _stage(name: str, flags: str, start: Path | None = None) -> Path:
    words = [*_ALWAYS.split(), *flags.split()]
    if start:
        words += ["--init-from", str(start.relative_to(ROOT))]
        words += ["--replay-megabytes", "2400", "--local-mode"]
    print_cost(run := trained(name, *words, resumes=True))
    return run.policy_path


def halfway(start: Policy, end: Policy) -> Policy:
    """It keeps most of what each has learned, since the one was trained from the other."""
    weights = {
        name: (start.weights[name] + own) / np.float32(2) for name, own in end.weights.items()
    }
    return replace(end, weights=weights)


def joined(first: Policy, second: Policy) -> Policy:
    """One network of twice the width, whose value is the mean of theirs. They must be agents for
    any building, with one scale of rewards."""
    weights: Weights = {}
    for name in second.weights:
        pair = first.weights[name], second.weights[name]
        if name == "value/bias":
            weights[name] = (pair[0] + pair[1]) / 2
        elif name == "value/kernel":
            weights[name] = np.vstack(pair) / np.float32(2)
        else:
            reads_inputs = name in ("reader/kernel", "context/layers/0/kernel")
            join = np.hstack if reads_inputs or name.endswith("bias") else lambda x: block_diag(*x)
            outputs = 3 if name.startswith("context/layers/1") else 1  # gain, offset, background
            parts = zip(*(np.split(each, outputs, axis=-1) for each in pair), strict=True)
            weights[name] = np.hstack([join(part) for part in parts])
    hparams = replace(second.hparams, hidden_size=2 * second.hparams.hidden_size)
    return replace(second, hparams=hparams, weights=weights)


if __name__ == "__main__":
    run_parts(__doc__, destination, buttons)
