"""An environment whose `reset` and `step` work inside `jax.jit` and `lax.scan`.

The simulator stays on the CPU, and each step is a callback to it. docs/reference/environments.md
says what follows from that.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from simulator.env import HoistwayVectorEnv
from utils.errors import InputError, check_whole

_MOST_SEED = 2**31 - 1  # JAX's whole numbers have 32 bits


class TimeStep(NamedTuple):
    """Each array has a row for each building. One that has ended has already started again."""

    observation: Any
    action_mask: Any
    reward: Any
    truncated: Any
    elapsed_s: Any  # in the step
    final_observation: Any  # to bootstrap from. It differs from `observation` only if truncated


class JaxEnv:
    """It takes the arguments of `HoistwayVectorEnv`, such as `scenario` or `task`."""

    def __init__(self, num_envs: int, **arguments: Any) -> None:
        if "autoreset_mode" in arguments:
            raise InputError("JaxEnv takes no autoreset_mode: it always resets in the same step")
        self._env = HoistwayVectorEnv(num_envs, autoreset_mode="SameStep", **arguments)
        spaces: Any = self._env.single_action_space, self._env.single_observation_space
        self.num_envs, self.num_actions = num_envs, int(spaces[0].n)
        self.observation_size: int = spaces[1].shape[0]
        rows = np.zeros((num_envs, self.observation_size), np.float32)
        numbers, mask = np.zeros(num_envs, np.float32), np.zeros((num_envs, self.num_actions), bool)
        self._blank = TimeStep(rows, mask, numbers, np.zeros(num_envs, bool), numbers, rows)

    def reset(self, seed: Any) -> TimeStep:
        """Start an episode in every building. `seed` is a whole number, and may be traced."""
        _check_seed(seed)
        return io_callback(self._reset, self._blank, seed, ordered=True)  # type: ignore[no-any-return]

    def step(self, actions: Any) -> TimeStep:
        """The buildings' state is in the simulator, so there is none to carry through a loop."""
        return io_callback(self._step, self._blank, actions, ordered=True)  # type: ignore[no-any-return]

    def _reset(self, seed: Any) -> TimeStep:
        rows, _ = self._env.reset(seed=np.asarray(seed).item())
        mask = self._env.action_masks()
        return self._blank._replace(observation=rows, action_mask=mask, final_observation=rows)

    def _step(self, actions: Any) -> TimeStep:
        rows, rewards, _, truncated, info = self._env.step(np.asarray(actions))
        final = rows.copy()
        for building in np.flatnonzero(truncated):
            final[building] = info["final_obs"][building]
        numbers = rewards.astype(np.float32), truncated, info["elapsed_s"].astype(np.float32)
        return TimeStep(rows, self._env.action_masks(), *numbers, final)


def _check_seed(seed: Any) -> None:
    """It is checked before the callback, since JAX hides an error there in one of its own."""
    if isinstance(seed, jax.Array | np.ndarray):
        if seed.shape or not jnp.issubdtype(seed.dtype, np.integer):
            raise InputError(
                "the seed must be one whole number, not a random key or another array: this has "
                f"the type {seed.dtype} and the shape {seed.shape}"
            )
        if isinstance(seed, jax.core.Tracer):  # its value is not known yet
            return
        seed = seed.item()
    check_whole("the seed", seed, 0, _MOST_SEED)
