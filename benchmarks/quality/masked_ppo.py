"""Stable-Baselines3's masked PPO on one task. It trains on the Gymnasium id as that is."""

import importlib
from collections.abc import Callable
from typing import Any

from controllers.protocol import BatchController
from simulator.tasks import BUDGET_RIDERS, NAMESPACE
from simulator.worlds.decisions import Decisions

NAME, TASK = "sb3-masked-ppo", "Assign-Lunch-v1"
_ENVS, _STEPS = 16, 256
_SPARE = 0.01  # an episode's last observation takes one more rider


class Trained(BatchController):
    def __init__(self, model: Any) -> None:
        self._model, self.training_riders = model, int(model.num_timesteps / (1 - _SPARE))

    def pick_batch(self, batch: Decisions) -> Any:
        rows = self._model.get_vec_normalize_env().normalize_obs(batch.observation())
        return self._model.predict(rows, action_masks=batch.eligible, deterministic=True)[0]


def trained(seed: int, riders: int = BUDGET_RIDERS) -> Callable[[], Trained]:
    """Its settings are sensible, but not searched."""
    sb3, contrib = map(importlib.import_module, ("stable_baselines3", "sb3_contrib"))
    importlib.import_module("torch").set_num_threads(1)
    gymnasium = importlib.import_module("gymnasium")
    envs = [lambda: gymnasium.make(f"simulator.env:{NAMESPACE}/{TASK}")] * _ENVS
    normalised = sb3.common.vec_env.VecNormalize(sb3.common.vec_env.DummyVecEnv(envs), gamma=0.95)
    model = contrib.MaskablePPO(
        "MlpPolicy",
        normalised,
        learning_rate=lambda share_left: 5e-4 * share_left,
        n_steps=_STEPS,
        batch_size=512,
        n_epochs=4,
        gamma=0.95,
        gae_lambda=0.8,
        policy_kwargs={"net_arch": [128, 128]},
        seed=seed,
        device="cpu",
    )
    model.learn(int(riders * (1 - _SPARE)) - _ENVS * _STEPS)
    return lambda: Trained(model)
