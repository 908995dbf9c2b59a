"""Train on the SimPy example alone, over TCP, and race the result against ETD in that building."""

import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np

from benchmarks.runs import ROOT, trained
from controllers.agents import DQNPureJax
from controllers.heuristics import ETD
from controllers.policy_files import Policy
from controllers.protocol import Controller
from controllers.rl import RLAssigner
from evaluation.intervals import Estimate, estimate
from examples.held_doors import simulate
from simulator.facts import FactReader
from simulator.facts.cars import Facts
from simulator.scenario_files import load_scenario


def dispatcher(controller: Controller) -> Callable[[Facts], int]:
    """Any controller can dispatch for an outside simulator."""
    reader = FactReader(load_scenario("lobby"))

    def pick(facts: Facts) -> int:
        state = reader.state(facts)
        return cast(int, controller.pick(state, state.rider))  # None is for buttons alone

    return pick


def gain_over_etd(policy_path: Path, episodes: int) -> Estimate:
    policy = Policy.load(policy_path)
    learned = RLAssigner(policy.hparams, DQNPureJax.from_policy(policy))
    ours_s, etds_s = (
        np.array([simulate(dispatcher(controller), f"test {n}") for n in range(episodes)])
        for controller in (learned, ETD())
    )
    print(f"mean time to destination: learned {ours_s.mean():.1f} s, etd {etds_s.mean():.1f} s")
    return estimate((etds_s - ours_s) / etds_s.mean(), np.ones(episodes))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    words = [sys.executable, "-m", "examples.held_doors", port]
    example = subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL)
    try:
        flags = "--simulators 0 --samples-per-decision 8 --stop-seconds 90"
        run = trained("outside", "--listen", port, *flags.split())
    finally:
        example.kill()
    gain = gain_over_etd(run.policy_path, episodes=20)
    print(f"{run.summary()['timesteps']:,} decisions: {gain.mean:.1%} ± {gain.margin:.1%} ahead")
