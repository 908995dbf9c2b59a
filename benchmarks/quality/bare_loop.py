"""The plainest loop that one could write: no exploration, no replay, no bootstrap, no settings."""

import numpy as np

from controllers.agents import DQNPureJax
from controllers.rl import FV, NumFeatures, RLAssigner
from simulator.evolver import Evolver, EvolverConfig
from utils.hyper_params import HyperParams


def train_bare(iterations: int = 360) -> DQNPureJax:
    """Each iteration plays two episodes of 300 s, and makes one update on 256 of their steps."""
    hparams = HyperParams(nn_sizes=[NumFeatures(6, 4), 100, 100, 4])
    agent, rng = DQNPureJax(hparams), np.random.default_rng(0)
    for iteration in range(iterations):
        samples = []
        for episode in (2 * iteration, 2 * iteration + 1):
            controller = RLAssigner(hparams, agent)
            evolver = Evolver(EvolverConfig(hparams, 300, controller, None, 0, episode))
            steps, later = [], 0.0
            while not evolver.done:
                steps.append(evolver.step())
            for rider, state, action, reward in reversed(steps):
                later = reward + hparams.gamma * later
                samples.append((FV(state, rider, 6), action, later))
        chosen = (samples[index] for index in rng.integers(len(samples), size=256))
        fvs, actions, returns = map(np.array, zip(*chosen, strict=True))
        agent.TrainStep(fvs, actions, returns, fvs)
    return agent
