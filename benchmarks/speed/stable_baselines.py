"""CPU time to get 5% ahead of `etd` on `lunch`: Hoistway, the PPO example, and Stable-Baselines3.

Each learner has one core. Its clock counts training only, not start-up or evaluation, and all
are scored on the same riders. It needs `pip install -e ".[benchmarks]"`. With the argument
`ours` it leaves Stable-Baselines3 out.
"""

import importlib
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.tables import print_table
from benchmarks.training_runs import trained
from controllers.heuristics import ETD
from controllers.protocol import BatchController
from evaluation.playing.episodes import play
from examples.agents import ppo
from simulator.env import HoistwayEnv
from simulator.scenario_files import load_scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.worlds.decisions import Decisions
from utils.machine.threads import ONE_THREAD
from utils.settings.seeds import Stream, generator

BUDGET_S, GOAL = 600, 0.05
_EVALUATE_EVERY_S = 60
_ENVS = 16
_HORIZON_S = 600  # short episodes, so that a poor policy's queues do not swamp the learning

Curve = list[tuple[float, float]]  # CPU-seconds, and the gain over ETD


class _Model(BatchController):
    def __init__(self, model: Any) -> None:
        self._model = model

    def pick_batch(self, batch: Decisions) -> Any:
        observations = self._model.get_vec_normalize_env().normalize_obs(batch.features())
        return self._model.predict(observations, deterministic=True)[0]


def mean_cost(controller: BatchController) -> float:
    """On the riders of `learn.py`'s evaluator."""
    lunch, rng = load_scenario("lunch"), generator(Stream.EVALUATION, 0)
    arrivals = [lunch.source.window(rng, 1000) for _ in range(24)]
    episodes = play("sb3", lambda: controller, install(lunch), arrivals)
    return float(np.mean([measure(episode).mean_cost for episode in episodes]))


def stable_baselines(algorithm: str) -> Curve:
    """With the features of our own network, marginal costs included, and normalised."""
    sb3 = importlib.import_module("stable_baselines3")
    importlib.import_module("torch").set_num_threads(1)
    vec_env = sb3.common.vec_env
    envs = vec_env.DummyVecEnv([lambda: HoistwayEnv("lunch", _HORIZON_S)] * _ENVS)
    common = {"gamma": 0.95, "policy_kwargs": {"net_arch": [128, 128]}, "seed": 0, "device": "cpu"}
    own: dict[str, Any] = {
        "DQN": {
            "batch_size": 128,
            "buffer_size": 200_000,
            "learning_starts": 5000,
            "train_freq": 2,
            "n_steps": 3,
            "target_update_interval": 5000,
            "exploration_final_eps": 0.01,
            "exploration_fraction": 1e-4,  # of a total that is never reached: 100,000 steps
        },
        "PPO": {"n_steps": 256, "batch_size": 512, "n_epochs": 4, "gae_lambda": 0.8},
    }[algorithm]
    started, evaluating_s, etds, curve = 0.0, 0.0, mean_cost(ETD()), Curve()

    def spent_s() -> float:
        return time.process_time() - started - evaluating_s if started else 0

    def watch(*_: object) -> bool:
        nonlocal evaluating_s
        if (now_s := spent_s()) >= _EVALUATE_EVERY_S * (len(curve) + 1):
            curve.append((now_s, 1 - mean_cost(_Model(model)) / etds))
            evaluating_s += spent_s() - now_s
            print(
                algorithm,
                f"{now_s:.0f} s, {model.num_timesteps:,} steps: {curve[-1][1]:.1%}",
                flush=True,
            )
        return now_s < BUDGET_S

    model = getattr(sb3, algorithm)(
        "MlpPolicy",
        vec_env.VecNormalize(envs, gamma=0.95),
        learning_rate=lambda _: 5e-4 * max(0.02, 1 - spent_s() / BUDGET_S),
        **common,
        **own,
    )
    started = time.process_time()
    model.learn(10**9, callback=watch)
    return curve


def ppo_example() -> Curve:
    """With a network that is shared between the cars, and the marginal cost as a prior."""
    os.environ.update(ONE_THREAD)
    etds, curve, spent_s = mean_cost(ETD()), Curve(), 0.0
    started = time.process_time()
    for iteration, policy in enumerate(ppo.train("lunch"), start=1):
        spent_s += time.process_time() - started
        if iteration % (5 if iteration <= 60 else 30) == 0:
            curve.append((spent_s, 1 - mean_cost(policy) / etds))
        started = time.process_time()
    return curve


def hoistway() -> Curve:
    flags = "--scenario lunch --local-mode --eval-every-iterations 1 --stop-iters 8"
    lines = trained("sb3-peer", *flags.split(), one_core=True).metrics()[1:]
    learners = ("simulator", "replay", "trainer")
    return [
        (
            sum(line["roles"][role]["busy_s"] for role in learners),
            line["evaluation"]["gain_over_etd"],
        )
        for line in lines
    ]


if __name__ == "__main__":
    curves = {"Hoistway": hoistway(), "the PPO example": ppo_example()}
    if sys.argv[1:] != ["ours"]:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            curves |= zip(("DQN", "PPO"), pool.map(stable_baselines, ("DQN", "PPO")), strict=True)
    rows = []
    for name, curve in curves.items():
        reached = next((f"{seconds:.0f} s" for seconds, gain in curve if gain >= GOAL), "never")
        rows.append(
            [name, reached, f"{max(gain for _, gain in curve):+.1%}", f"{curve[-1][0]:.0f} s"]
        )
    print_table(["learner", "5% ahead after", "best score against `etd`", "trained for"], rows)
