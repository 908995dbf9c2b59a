"""Trying a user's network and algorithm on made-up rows, before any training depends on them."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.errors import FlaxError

from controllers.neural.acting import (
    Model,
    QFunction,
    Variables,
    compiled,
    named_arrays,
    variables_of,
)
from controllers.neural.learning import losses
from controllers.observations import num_choices
from controllers.transitions import OnPolicyTransitions, Transitions
from simulator.kernel.rows.relative import BLOCK_SIZE
from utils.code.importing import own_errors
from utils.errors import InputError

_DECISIONS, _TWINS = 7, 3
_NOT_STEADY = (
    "when it acts, the network's values must not depend on chance or on the other rows of a batch. "
    "Use nnx.Dropout and nnx.BatchNorm, which Hoistway switches between training and acting"
)
_NO_MEMORY = (
    "Each decision starts from the same variables, and training draws decisions in any order, so a "
    "network can have no memory"
)


def check_network(agent: QFunction) -> None:
    """Check that the network gives a value per car, and that a row's values depend on that row
    alone, and not on earlier calls. One for any building must also ignore a car that is all zeros.
    """
    rng, cars = np.random.default_rng(0), num_choices(agent.hparams)
    rows, others = rng.random((2, _DECISIONS, agent.spec.row_size), np.float32)
    others[0] = rows[0]
    # The weights get noise, since a layer that starts at zero would hide what comes before it.
    noisy = jax.tree.map(
        lambda a: (np.asarray(a) + 0.1 * rng.standard_normal(a.shape)).astype(a.dtype),
        agent.variables.params,
    )
    variables = agent.variables._replace(params=noisy)
    later = variables._replace(draws=jax.tree.map(lambda count: count + 1, variables.draws))
    values = compiled(Model.values, agent.model)
    try:
        first, second = values(variables, rows), values(later, others)
    except FlaxError as error:  # a Linen module that would change its own state
        raise InputError(f"{_NOT_STEADY} ({type(error).__name__})") from None
    if (shape := getattr(first, "shape", None)) != (_DECISIONS, cars):
        gave = f"a {type(first).__name__}" if shape is None else f"the shape {shape}"
        raise InputError(
            f"the network must give {cars} values per row, one for each "
            f"{'move' if agent.hparams.drives else 'car'}, but for {_DECISIONS} rows it gave {gave}"
        )
    if not _close(first[0], second[0]):
        raise InputError(_NOT_STEADY)
    _check_no_memory(agent.model, variables, rows, others, first)
    if agent.hparams.any_building:
        filled = values(variables, np.pad(rows, ((0, 0), (0, BLOCK_SIZE))))
        if filled.shape[1] != cars + 1 or not _close(filled[:, :cars], first):
            raise InputError(
                "a network for any building must take any number of cars, and leave out those "
                "that are all zeros: see docs/reference/inputs.md"
            )


def _check_no_memory(
    model: Model, variables: Variables, rows: Any, others: Any, values: jax.Array
) -> None:
    """`values` are those that a new copy of the network gives the rows."""
    second, acted, trained = compiled(_after_use, model)(variables, others, rows)
    # Only training may change the statistics of batch norm. Weights are left out, since layers such
    # as nnx.WeightNorm write theirs again with no effect on the values.
    for before, after in (
        (variables.statistics, acted.statistics),
        (variables.fixed, acted.fixed),
        (variables.fixed, trained.fixed),
    ):
        now = named_arrays(jax.tree.map(_as_numbers, after))
        for name, array in named_arrays(jax.tree.map(_as_numbers, before)).items():
            if name in now and array.tobytes() != now[name].tobytes():
                raise InputError(f"the network keeps state in its variable {name}. {_NO_MEMORY}")
    if not _close(second, values):
        raise InputError(f"the network keeps state from one call to the next. {_NO_MEMORY}")


def _after_use(model: Model, variables: Variables, earlier: Any, rows: Any) -> Any:
    """The values of the rows from a network that has met earlier ones, its variables after that,
    and its variables after a call in training."""
    acting, training = (nnx.merge(graph, *variables) for graph in (model.acting, model.training))
    with own_errors():
        algorithm = model.algorithm(model.hparams)
        algorithm.values(acting, earlier)
        values = algorithm.values(acting, rows)
        algorithm.values(training, rows)
        if isinstance(acting, nnx.bridge.ToNNX):  # Linen may write only where it is allowed to
            acting(rows, mutable=True)
    return values, variables_of(acting), variables_of(training)


def _as_numbers(array: jax.Array) -> jax.Array:
    is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(array) if is_key else array


def _close(one: jax.Array, other: jax.Array) -> bool:
    return np.allclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)


def check_loss(agent: QFunction) -> None:
    """Check the shapes of the loss and of any method `chosen`. Nothing is computed."""
    shape = (_DECISIONS, _TWINS)
    rows = np.zeros((*shape, agent.spec.row_size), np.float16)
    actions, numbers = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
    batch = Transitions(rows, actions, numbers, rows, numbers)
    if agent.hparams.on_policy:
        batch = OnPolicyTransitions(*batch, log_chances=numbers)
    variables, network = agent.variables, nnx.merge(agent.model.acting, *agent.variables)
    if hasattr(network, "chosen"):
        flat = batch.in_single_precision().flat()
        with own_errors():
            chosen = nnx.eval_shape(lambda n, *a: n.chosen(*a), network, flat.fvs, flat.actions)
        if getattr(chosen, "shape", None) != flat.actions.shape:
            raise InputError("the network's `chosen` must return one value per row, [row]")
    loss, own, _ = jax.eval_shape(partial(losses, agent.model), variables.params, variables, batch)
    is_named = isinstance(own, dict) and all(isinstance(name, str) for name in own)
    if not is_named or not all(hasattr(value, "shape") for value in own.values()):
        raise InputError(
            "beside its loss, an algorithm may return only a dictionary of arrays by name"
        )
    if getattr(loss, "shape", None) not in ((), shape, (_DECISIONS * _TWINS,)):
        raise InputError(
            "the algorithm's loss must return one number, or one for each transition, "
            f"here {shape}, not {getattr(loss, 'shape', type(loss).__name__)}"
        )
