"""Choosing cars with a network and its weights. Acting needs no optimiser."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen, nnx
from numpy.typing import ArrayLike, NDArray

from controllers.networks.choosing import Chooser
from controllers.observations import check_rows, split_features
from controllers.parts.spec import CALIBRATION, OTHER_SHAPES, AgentSpec
from controllers.policy_files import Weights
from utils.code.importing import own_errors
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.seeds import Stream, generator
from utils.storage.archives import Arrays

Params = Any  # nested dictionaries of arrays
Module = nnx.Module | linen.Module


class Variables(NamedTuple):
    """All that a network holds."""

    params: Params
    statistics: Params  # of batch norm. They are part of a policy's weights
    draws: Params  # how often each random stream, such as dropout's, has been used
    fixed: Params


@dataclass(frozen=True)
class Model:
    """A network's structure, when it acts and when it is trained, and its algorithm."""

    acting: nnx.GraphDef[Any]
    training: nnx.GraphDef[Any]
    algorithm: type
    hparams: HyperParams

    def __hash__(self) -> int:
        """Without the structure, in which a user's network may keep what cannot be hashed."""
        return hash((self.algorithm, self.hparams))

    def values(self, variables: Variables, fvs: jax.Array) -> Any:
        with own_errors():
            return self.algorithm(self.hparams).values(nnx.merge(self.acting, *variables), fvs)

    def preferences(self, variables: Variables, fvs: jax.Array) -> jax.Array:
        eligible = split_features(fvs, self.hparams).eligible
        return jnp.where(eligible, self.values(variables, fvs), -jnp.inf)


@lru_cache(maxsize=64)
def compiled(function: Callable[..., Any], model: Model) -> Callable[..., Any]:
    """Shared, so that an agent that is sent to a worker again and again compiles once."""
    return jax.jit(lambda *arguments: function(model, *arguments))


def variables_of(network: nnx.Module) -> Variables:
    kinds = nnx.Param, nnx.BatchStat, nnx.RngCount, ...
    return Variables(*map(nnx.to_pure_dict, nnx.split_state(nnx.state(network), *kinds)))


class QFunction(Chooser):
    """An agent's network in JAX. A given `network` replaces that of the spec."""

    def __init__(self, spec: AgentSpec, network: Module | None = None) -> None:
        super().__init__(spec)
        self.variables = self._build(network)

    def scaled_values(self, fvs: NDArray[np.floating]) -> NDArray[np.floating]:
        """[row, car], as the network gives them. Each number of rows is compiled anew."""
        return np.asarray(compiled(Model.values, self.model)(self.variables, fvs))

    def q_values(self, fvs: ArrayLike) -> NDArray[np.floating]:
        """The expected returns, [row, car], in the units of the reward."""
        if self.hparams.on_policy:
            raise InputError("a policy of PPO has no Q-values")
        scaled = self.model.values(self.variables, self.checked_rows(fvs))
        return np.asarray(self.hparams.unscaled(scaled))

    def weights(self) -> Weights:
        return named_arrays(self.variables.params) | named_arrays(self.variables.statistics)

    def set_weights(self, weights: Weights) -> None:
        arrays = {name: array for name, array in weights.items() if name != CALIBRATION}
        names = named_shapes(self.variables.statistics)
        self.variables = self.variables._replace(
            params=filled(
                self.variables.params, {n: a for n, a in arrays.items() if n not in names}
            ),
            statistics=filled(
                self.variables.statistics, {n: a for n, a in arrays.items() if n in names}
            ),
        )

    def checked_rows(self, fvs: Any) -> Any:
        rows = np.atleast_2d(np.asarray(fvs, np.float32))
        check_rows(rows, self.hparams)
        return rows

    def _preferences_of(self, fvs: NDArray[np.floating]) -> Any:
        return self._preferences(self.variables, fvs)

    def _build(self, network: Module | None) -> Variables:
        """Sets the model, and returns the variables that the network starts with."""
        spec, hparams = self.spec, self.hparams
        rngs = nnx.Rngs(int(generator(Stream.WEIGHTS, hparams.seed).integers(2**31)))
        example = jnp.zeros((2, spec.row_size))

        def new_network() -> nnx.Module:
            with own_errors():
                made = _made(spec.load("network"), hparams, rngs) if network is None else network
                if isinstance(made, linen.Module):
                    made = nnx.bridge.ToNNX(made, rngs=rngs).lazy_init(example)
            if not isinstance(made, nnx.Module):
                raise InputError(f"the network must be a Flax module, not a {type(made).__name__}")
            return made

        algorithm = spec.load("algorithm")
        whole = algorithm(hparams).assemble(new_network) if hparams.on_policy else new_network()
        acting, training = nnx.clone(whole), nnx.clone(whole)
        nnx.Module.eval(acting)
        nnx.Module.train(training)
        graphs = nnx.graphdef(acting), nnx.graphdef(training)
        self.model = Model(*graphs, algorithm, hparams)
        self._preferences = compiled(Model.preferences, self.model)
        return variables_of(acting)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_preferences"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _preferences=compiled(Model.preferences, state["model"]))


def _made(kind: Any, hparams: HyperParams, rngs: nnx.Rngs) -> Any:
    """`rngs` may be a keyword, as is usual in NNX, and a Linen class need not take it."""
    is_class = isinstance(kind, type)
    signature = inspect.signature(
        partial(inspect.getattr_static(kind, "__init__"), None) if is_class else kind
    )
    arguments: list[Any] = [hparams]
    keywords = {}
    if "rngs" in signature.parameters:
        keywords["rngs"] = rngs
    elif not (is_class and issubclass(kind, linen.Module)):
        arguments.append(rngs)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"it must take (hparams, rngs): {error}") from None
    return kind(*arguments, **keywords)


def named_arrays(tree: Any) -> Arrays:
    return {_name(path): np.asarray(array) for path, array in jax.tree.leaves_with_path(tree)}


def named_shapes(tree: Any) -> dict[str, tuple[int, ...]]:
    return {_name(path): array.shape for path, array in jax.tree.leaves_with_path(tree)}


def filled(tree: Any, arrays: Arrays) -> Any:
    """The tree with these arrays in place of its own."""
    if named_shapes(tree) != {name: array.shape for name, array in arrays.items()}:
        raise InputError(OTHER_SHAPES)
    return jax.tree.map_with_path(lambda path, _: jnp.array(arrays[_name(path)]), tree)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
