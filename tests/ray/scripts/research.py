"""A researcher's own training loop, with the public names and its own Ray actors."""

import json

import jax.numpy as jnp

from controllers.agents import DQNPureJax
from controllers.rl import FV, NumFeatures, RLAssigner
from simulator.evolver import Evolver, EvolverConfig
from utils.hyper_params import HyperParams
from utils.ray_startup import local_ray

HORIZON_S = 120
HPARAMS = HyperParams(nn_sizes=[NumFeatures(6, 4), 100, 100, 4], batch_size=32, gamma=0.9)


class Player:
    def __init__(self):
        self.cfg = EvolverConfig(hparams=HPARAMS, horizon=HORIZON_S, controller=RLAssigner(HPARAMS))

    def play(self, agent):
        self.cfg.controller = RLAssigner(HPARAMS, agent, epsilon=0.1)
        evolver, episode = Evolver(self.cfg), []
        while evolver.time() < HORIZON_S:
            episode.append(list(evolver.step()))
        return episode


class Learner:
    def __init__(self):
        self.agent = DQNPureJax(HPARAMS)

    def learn(self, episode):
        fvs = jnp.vstack([FV(state, rider, HPARAMS.num_floors) for rider, state, _, _ in episode])
        returns = [0.0]
        for *_, reward in reversed(episode):
            returns.insert(0, reward + HPARAMS.gamma * returns[0])
        actions, returns = jnp.array([step[2] for step in episode]), jnp.array(returns)
        return [
            self.agent.TrainStep(fvs[:-1], actions[:-1], returns[:-2], fvs[1:]) for _ in range(20)
        ]

    def get_agent(self):
        return self.agent


if __name__ == "__main__":
    with local_ray(cpus=2) as ray:
        player, learner = ray.remote(Player).remote(), ray.remote(Learner).remote()
        for _ in range(3):
            episode = ray.get(player.play.remote(learner.get_agent.remote()))
            print(json.dumps(ray.get(learner.learn.remote(episode))))
