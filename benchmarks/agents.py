"""The example agents beside the default one, on `lobby`. Name parts to make only those.

python -m benchmarks.agents [parts] [loops]
"""

import os
import sys
import time
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bare_recipe import train_bare
from benchmarks.results import EPISODES, TEST_SEED, default_run, percent
from benchmarks.runs import print_table, trained
from controllers.rl import RLAssigner
from evaluation.comparison import compare
from evaluation.intervals import estimate
from examples.agents import own_loop
from utils.machine.threads import ONE_THREAD

_PARTS = {
    "attention": "--network examples/agents/attention.py:Attention",
    "quantile": "--agent examples/agents/quantile.py:QuantileDQN",
    "inputs": "--features examples/agents/inputs.py:spread",
    "stops": "--reward examples/agents/stops.py:time_and_stops",
}


def parts() -> None:
    runs = {"default": default_run("lobby")}
    runs |= {name: trained(f"lobby-{name}", *flags.split()) for name, flags in _PARTS.items()}
    racing = {name: run.path for name, run in runs.items()}
    _print(racing)


def loops() -> None:
    racing = {}
    loops: dict[str, Any] = {
        "own loop": partial(own_loop.train, own_loop.EPISODES),
        "bare": train_bare,
    }
    for name, train in loops.items():
        started, agent = time.process_time(), train()
        racing[name] = RLAssigner(agent.hparams, agent)
        print(f"{name}: trained in {time.process_time() - started:.0f} CPU-seconds")
    _print(racing)


def _print(racing: dict[str, Any]) -> None:
    result = compare({"etd": "etd", **racing}, episodes=EPISODES, seed=TEST_SEED, trust_code=True)
    first, rows = next(iter(racing)), []
    for name in result.names:
        starts = [
            [sum(episode.starts) for episode in result.statistics[each]] for each in (name, first)
        ]
        more = estimate(np.subtract(starts[0], starts[1]), np.ones(EPISODES))
        rows.append(
            [
                name,
                f"{result.mean(name).mean:.1f}",
                percent(result.gain(name)),
                percent(result.gain(name, reference=first)),
                f"{np.mean(starts[0]):.0f} ({more.mean:+.0f} ± {more.margin:.0f})",
            ]
        )
    header = ["agent", "time to destination (s)", "ahead of `etd`", f"ahead of {first}"]
    print_table([*header, f"starts an hour (against {first})"], rows)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    for part in sys.argv[1:] or ("parts", "loops"):
        {"parts": parts, "loops": loops}[part]()
