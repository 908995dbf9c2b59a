"""Choosing cars with a network and its weights. Acting needs no optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen, nnx
from numpy.typing import ArrayLike, NDArray

from controllers.observations import split_features
from controllers.policy_files import Weights
from controllers.spec import AgentSpec
from utils.archives import Arrays
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator

Params = Any  # nested dictionaries of arrays


@dataclass(frozen=True)
class Model:
    """A network's structure and its algorithm. `fixed` is whatever it holds besides parameters."""

    graph: nnx.GraphDef[Any]
    algorithm: type
    hparams: HyperParams

    def network(self, params: Params, fixed: Params) -> Any:
        return nnx.merge(self.graph, params, fixed)

    def values(self, params: Params, fixed: Params, fvs: jax.Array) -> Any:
        return self.algorithm(self.hparams).values(self.network(params, fixed), fvs)

    def greedy(self, params: Params, fixed: Params, fvs: jax.Array) -> jax.Array:
        eligible = split_features(fvs, self.hparams).eligible
        return jnp.where(eligible, self.values(params, fixed, fvs), -jnp.inf).argmax(axis=1)


@lru_cache(maxsize=64)
def compiled(function: Callable[..., Any], model: Model) -> Callable[..., Any]:
    """Shared, so that an agent that is sent to a worker again and again compiles once."""
    return jax.jit(lambda *arguments: function(model, *arguments))


class QFunction:
    """An agent's network with one set of weights. A given `network` replaces that of the spec."""

    def __init__(self, spec: AgentSpec, network: nnx.Module | linen.Module | None = None) -> None:
        self.spec, self.observer = spec, spec.observer()
        self.hparams = hparams = spec.hparams
        rngs = nnx.Rngs(int(generator(Stream.WEIGHTS, hparams.seed).integers(2**31)))
        example = jnp.zeros((1, spec.row_size))
        if network is None:
            network = spec.load("network")(hparams, rngs)
        if isinstance(network, linen.Module):
            network = nnx.bridge.ToNNX(network, rngs=rngs).lazy_init(example)
        graph, state = nnx.split(network)
        self.params, self.fixed = map(nnx.to_pure_dict, nnx.split_state(state, nnx.Param, ...))
        self.model = Model(graph, spec.load("algorithm"), hparams)
        shape = jax.eval_shape(self.model.values, self.params, self.fixed, example).shape
        if shape != (1, hparams.num_elevators):
            raise InputError(f"the network must give {hparams.num_elevators} values per row")
        self._greedy = compiled(Model.greedy, self.model)

    def greedy(self, fvs: NDArray[np.floating]) -> NDArray[np.integer]:
        """The best eligible car for each row."""
        return np.asarray(self._greedy(self.params, self.fixed, fvs))

    def q_values(self, fvs: ArrayLike) -> NDArray[np.floating]:
        """The expected returns, [row, car], in the units of the reward."""
        scaled = self.model.values(self.params, self.fixed, self.checked_rows(fvs))
        return np.asarray(self.hparams.unscaled(scaled))

    def weights(self) -> Weights:
        return named_arrays(self.params)

    def set_weights(self, weights: Weights) -> None:
        self.params = filled(self.params, weights)

    def checked_rows(self, fvs: Any) -> Any:
        rows, size = np.atleast_2d(np.asarray(fvs, np.float32)), self.spec.row_size
        if rows.shape[1:] != (size,):
            raise InputError(f"expected rows of {size} features, not the shape {rows.shape}")
        return rows

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_greedy"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _greedy=compiled(Model.greedy, state["model"]))


def named_arrays(tree: Any) -> Arrays:
    return {_name(path): np.asarray(array) for path, array in jax.tree.leaves_with_path(tree)}


def filled(tree: Any, arrays: Arrays) -> Any:
    """The tree with these arrays in place of its own."""
    shapes = {_name(path): array.shape for path, array in jax.tree.leaves_with_path(tree)}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        raise InputError("its weights do not have the shapes of its network")
    return jax.tree.map_with_path(lambda path, _: jnp.array(arrays[_name(path)]), tree)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
