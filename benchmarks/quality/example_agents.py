"""The example agents beside the default one, on `lobby`."""

import os
import time
from functools import partial
from typing import Any

import numpy as np

from benchmarks.command_line import run_parts
from benchmarks.quality.bare_loop import train_bare
from benchmarks.quality.method import AHEAD, race
from benchmarks.tables import as_text, print_table
from benchmarks.training_runs import default_run, trained
from controllers.rl import RLAssigner
from evaluation.intervals import estimate
from examples.agents import own_loop
from utils.machine.threads import ONE_THREAD

PARTS = {
    "attention": "--network examples/agents/attention.py:Attention",
    "quantile": "--agent examples/agents/quantile.py:QuantileDQN",
    "inputs": "--features examples/agents/inputs.py:spread",
    "stops": "--reward examples/agents/stops.py:time_and_stops",
}


def parts() -> None:
    runs = {"default": default_run("lobby")}
    runs |= {name: trained(f"lobby-{name}", *flags.split()) for name, flags in PARTS.items()}
    racing = {"etd": "etd"} | {name: str(run.path) for name, run in runs.items()}
    result, rows = race(racing, "lobby", trust_code=True), []
    starts = {
        name: np.array([sum(episode.starts) for episode in result.statistics[name]])
        for name in result.names
    }
    for name, own in starts.items():
        more = estimate(own - starts["default"], np.ones(len(own)))
        ahead = result.gain(name), result.gain(name, reference="default")
        counts = f"{own.mean():.0f}", f"{more.mean:.0f} ± {more.margin:.0f}"
        rows.append((name, f"{result.mean(name).mean:.1f}", *ahead, *counts))
    header = ["agent", "time to destination (s)", AHEAD[0], "ahead of the default"]
    print_table([*header, "starts an hour", "more starts than the default"], rows)


def loops() -> None:
    trainers: dict[str, Any] = {
        "own loop": partial(own_loop.train, own_loop.EPISODES),
        "bare loop": train_bare,
    }
    for name, train in trainers.items():
        started, agent = time.process_time(), train()
        spent_s = time.process_time() - started
        lead = race({"etd": "etd", name: RLAssigner(agent.hparams, agent)}, "lobby").gain(name)
        print(f"The {name} is {as_text(lead)} ahead of etd, after {spent_s:.0f} CPU-seconds.")


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    run_parts(__doc__, parts, loops)
