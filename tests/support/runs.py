"""Training runs that are as small as they can be."""

import shlex

from learn import main
from tests.support.helpers import overridden
from training.run_folder import open_run

# Runs with these flags have the same shapes, so JAX compiles their networks once for all.
TINY_RUN = shlex.split(
    "--evolvers 8 --episode-riders 64 --min-replay-decisions 1000 --replay-megabytes 4 "
    "--eval-episodes 2 --eval-riders 100 --test-episodes 0"
)
SMALL_OFFLINE = shlex.split("--evolvers 4 --episode-riders 128 --min-replay-decisions 200")
BRIEF_RACE = shlex.split("--test-episodes 2 --baselines etd")
ENDLESS = ["--stop-iters", "1000000"]


def trained(folder, *flags, status=0):
    """A tiny run in this process. The flags take the place of those of `TINY_RUN`."""
    assert main(overridden(*TINY_RUN, "--local-mode", "--run-dir", folder, *flags)) == status
    return open_run(folder)


def resumed(run, *flags):
    assert main(["--resume", str(run.path), *map(str, flags)]) == 0
    return run


def checkpoints(run):
    """The iterations that have one."""
    return sorted(int(p.stem.partition("-")[2]) for p in run.path.glob("checkpoint-*.npz"))


def story(run):
    """What happened in each iteration, in a form that `==` compares."""
    return [(line["iteration"], line["timesteps"], line.get("loss")) for line in run.metrics()]
