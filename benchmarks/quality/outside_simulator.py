"""Train on the SimPy example alone, over TCP, and race the result against ETD in that building."""

import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np

from benchmarks.tables import as_text
from benchmarks.training_runs import ROOT, trained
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
from training.run_folder import RunFolder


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
    print(f"- the time to destination: learned {ours_s.mean():.1f} s, etd {etds_s.mean():.1f} s")
    return estimate((etds_s - ours_s) / etds_s.mean(), np.ones(episodes))


def trained_outside(name: str, flags: str) -> RunFolder:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    words = [sys.executable, "-m", "examples.held_doors", port]
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL) as example:
        try:
            flags = f"--listen {port} --simulators 0 --samples-per-decision 8 {flags}"
            return trained(name, *flags.split())
        finally:
            example.kill()


if __name__ == "__main__":
    run = trained_outside("outside", "--stop-seconds 90")
    lead = as_text(gain_over_etd(run.policy_path, episodes=20))
    print(f"- after {run.summary()['timesteps']:,} decisions: {lead} ahead of etd")
