"""The DQN agent: the pure functions of `dqn`, with the state that they work on."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen, nnx
from numpy.typing import ArrayLike, NDArray

from controllers.dqn import DQN, Learning
from controllers.networks import build_network
from controllers.policy_files import Policy, Weights, check_network_sizes
from controllers.transitions import Transitions
from simulator.kernel.features import layout
from utils.archives import Arrays
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator


class DQNPureJax:
    """`network` is any Flax module from rows of `FV` to a row of Q-values, one per car."""

    def __init__(self, hparams: HyperParams, network: nnx.Module | linen.Module | None = None):
        self.hparams = hparams
        self._size = layout(hparams.num_floors, hparams.num_elevators).size
        check_network_sizes(hparams)
        rngs = nnx.Rngs(int(generator(Stream.WEIGHTS, hparams.seed).integers(2**31)))
        example = jnp.zeros((1, self._size))
        if network is None:
            network = build_network(hparams, rngs)
        elif isinstance(network, linen.Module):
            network = nnx.bridge.ToNNX(network, rngs=rngs).lazy_init(example)
        graph, state = nnx.split(network)
        params, self._fixed = map(nnx.to_pure_dict, nnx.split_state(state, nnx.Param, ...))
        self._dqn = DQN(graph, hparams)
        shape = jax.eval_shape(self._dqn.values, params, self._fixed, example).shape
        if shape != (1, hparams.num_elevators):
            raise InputError(f"the network must give {hparams.num_elevators} values per row")
        self.learning = Learning(params, params, self._dqn.optimiser().init(params))
        self._compile()

    @classmethod
    def from_policy(cls, policy: Policy) -> "DQNPureJax":
        agent = cls(policy.hparams)
        agent.set_weights(policy.weights)
        return agent

    def greedy(self, fvs: NDArray[np.floating]) -> NDArray[np.integer]:
        """The averaged network's best eligible car for each row."""
        return np.asarray(self._greedy(self.learning.averaged, self._fixed, fvs))

    def q_values(self, fvs: ArrayLike) -> NDArray[np.floating]:
        """The averaged network's expected returns, [row, car], in the units of the reward."""
        scaled = self._dqn.values(self.learning.averaged, self._fixed, self._rows(fvs))
        return np.asarray(self.hparams.unscaled(scaled))

    def update(self, batches: Transitions, learning_rate: float) -> float:
        """One step for each batch along the first axis. Returns the mean loss."""
        self.learning, loss = self._update(self.learning, self._fixed, batches, learning_rate)
        return float(loss)

    def TrainStep(
        self,
        fvs: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_fvs: ArrayLike,
        discounts: ArrayLike = 0,
    ) -> float:
        """One update. `rewards` are discounted returns, and `discounts` weighs the bootstrap."""
        rows, cars = self._rows(fvs), np.ravel(actions)
        weights = np.ravel(discounts).astype(np.float32)
        batch = Transitions(
            rows,
            cars.astype(np.int32),
            np.ravel(rewards).astype(np.float32),
            self._rows(next_fvs),
            weights.repeat(len(rows)) if len(weights) == 1 else weights,
        )
        if not len(rows) or any(len(array) != len(rows) for array in batch):
            raise InputError(f"the arguments need one length, not {[len(a) for a in batch]}")
        if not np.isin(cars, np.arange(self.hparams.num_elevators)).all():
            raise InputError(f"actions must be cars from 0 to {self.hparams.num_elevators - 1}")
        if not all(np.isfinite(array).all() for array in batch):
            raise InputError("a feature, a reward or a discount is not finite")
        batches = Transitions(*(array[None, :, None] for array in batch))
        return self.update(batches, self.hparams.learning_rate)

    def weights(self) -> Weights:
        """The averaged network, which is the policy."""
        return _named(self.learning.averaged)

    def set_weights(self, weights: Weights) -> None:
        """Make these both the policy and the network that training goes on from."""
        params = _filled(self.learning.averaged, weights)
        self.learning = self.learning._replace(trained=params, averaged=params)

    def state(self) -> Arrays:
        """Both networks and the optimiser."""
        return _named(self.learning)

    def restore(self, state: Arrays) -> None:
        self.learning = _filled(self.learning, state)

    def _rows(self, fvs: Any) -> Any:
        rows = np.atleast_2d(np.asarray(fvs, np.float32))
        if rows.shape[1:] != (self._size,):
            raise InputError(f"expected rows of {self._size} features, not the shape {rows.shape}")
        return rows

    def _compile(self) -> None:
        self._greedy, self._update = _compiled(self._dqn)

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k not in ("_greedy", "_update")}
        return state | {"learning": jax.device_get(self.learning)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, learning=jax.device_put(state["learning"]))
        self._compile()


@lru_cache(maxsize=32)
def _compiled(dqn: DQN) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Shared, so that an agent that is sent to an actor again and again compiles once."""
    return jax.jit(dqn.greedy), jax.jit(dqn.update)


def _named(tree: Any) -> Arrays:
    return {_name(path): np.asarray(array) for path, array in jax.tree.leaves_with_path(tree)}


def _filled(tree: Any, arrays: Arrays) -> Any:
    shapes = {name: array.shape for name, array in _named(tree).items()}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        raise InputError("its weights do not have the shapes of its network")
    return jax.tree.map_with_path(lambda path, _: jnp.array(arrays[_name(path)]), tree)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
