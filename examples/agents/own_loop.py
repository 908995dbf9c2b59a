"""A training loop of one's own, with no Ray: play an episode, store it, and make some updates.

python examples/agents/own_loop.py [EPISODES]
"""

import sys
import time
from collections import deque

import numpy as np

from controllers.agents import DQNPureJax
from controllers.rl import FV, RLAssigner
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from utils.hyper_params import HyperParams

HPARAMS = HyperParams(gamma=0.95, learning_rate=1e-3)
EPISODES, HORIZON_S = 300, 1800
RETURN_STEPS, UPDATES_PER_EPISODE, EPISODES_KEPT = 3, 12, 40


def play(agent: DQNPureJax, episode: int) -> list[np.ndarray]:
    """An episode, as the first four arguments of `TrainStep`."""
    controller = RLAssigner(HPARAMS, agent, epsilon=0.02)
    evolver = Evolver(EvolverConfig(HPARAMS, HORIZON_S, controller, seed=0, episode=episode))
    steps = []
    while evolver.time() < HORIZON_S:
        rider, state, action, reward = evolver.step()
        steps.append((FV(state, rider, HPARAMS.num_floors), action, reward))
    fvs, actions, rewards = map(np.array, zip(*steps, strict=True))
    # Each return is the discounted sum of the next RETURN_STEPS rewards.
    returns = np.correlate(rewards[:-1], HPARAMS.gamma ** np.arange(RETURN_STEPS))
    return [fvs[:-RETURN_STEPS], actions[:-RETURN_STEPS], returns, fvs[RETURN_STEPS:]]


def train(episodes: int) -> DQNPureJax:
    agent, rng = DQNPureJax(HPARAMS), np.random.default_rng(HPARAMS.seed)
    kept: deque[list[np.ndarray]] = deque(maxlen=EPISODES_KEPT)
    discount = HPARAMS.gamma**RETURN_STEPS
    for episode in range(episodes):
        kept.append(play(agent, episode))
        fvs, actions, returns, next_fvs = map(np.concatenate, zip(*kept, strict=True))
        for rows in rng.integers(len(fvs), size=(UPDATES_PER_EPISODE, HPARAMS.batch_size)):
            loss = agent.TrainStep(
                fvs[rows], actions[rows], returns[rows], next_fvs[rows], discount
            )
        if episode % 20 == 0:
            print(f"episode {episode}: loss {loss:.3f}", flush=True)
    return agent


if __name__ == "__main__":
    trained = train(int(sys.argv[1]) if len(sys.argv) > 1 else EPISODES)
    print(f"Trained in {time.process_time():.0f} CPU-seconds.")
    print(compare({"etd": "etd", "mine": RLAssigner(HPARAMS, trained)}, "lobby"))
