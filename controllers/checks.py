"""Trying a user's network and algorithm on made-up rows, before any training depends on them."""

from functools import partial

import jax
import numpy as np
from flax import nnx
from flax.errors import FlaxError

from controllers.acting import Model, QFunction, compiled
from controllers.learning import losses
from controllers.transitions import Transitions
from simulator.kernel.relative import BLOCK_SIZE
from utils.code.importing import own_errors
from utils.errors import InputError

_DECISIONS, _TWINS = 7, 3
_NOT_STEADY = (
    "when it acts, the network's values must not depend on chance or on the other rows of a batch. "
    "Use nnx.Dropout and nnx.BatchNorm, which Hoistway switches between training and acting"
)


def check_network(agent: QFunction) -> None:
    """Check that the network gives a value per car, and that a row's values depend on that row
    alone. One for any building must also ignore a car that is all zeros."""
    rng, cars = np.random.default_rng(0), agent.hparams.num_elevators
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
            f"the network must give {cars} values per row, one for each car, but for "
            f"{_DECISIONS} rows it gave {gave}"
        )
    if not _close(first[0], second[0]):
        raise InputError(_NOT_STEADY)
    if agent.hparams.any_building:
        filled = values(variables, np.pad(rows, ((0, 0), (0, BLOCK_SIZE))))
        if filled.shape[1] != cars + 1 or not _close(filled[:, :cars], first):
            raise InputError(
                "a network for any building must take any number of cars, and leave out those "
                "that are all zeros: see docs/inputs.md"
            )


def _close(one: jax.Array, other: jax.Array) -> bool:
    return np.allclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)


def check_loss(agent: QFunction) -> None:
    """Check the shapes of the loss and of any method `chosen`. Nothing is computed."""
    shape = (_DECISIONS, _TWINS)
    rows = np.zeros((*shape, agent.spec.row_size), np.float16)
    actions, numbers = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
    batch = Transitions(rows, actions, numbers, rows, numbers)
    variables, network = agent.variables, nnx.merge(agent.model.acting, *agent.variables)
    if hasattr(network, "chosen"):
        flat = batch.in_single_precision().flat()
        with own_errors():
            chosen = nnx.eval_shape(lambda n, *a: n.chosen(*a), network, flat.fvs, flat.actions)
        if getattr(chosen, "shape", None) != flat.actions.shape:
            raise InputError("the network's `chosen` must return one value per row, [row]")
    loss, _ = jax.eval_shape(partial(losses, agent.model), variables.params, variables, batch)
    if getattr(loss, "shape", None) not in ((), shape, (_DECISIONS * _TWINS,)):
        raise InputError(
            "the algorithm's loss must return one number, or one for each transition, "
            f"here {shape}, not {getattr(loss, 'shape', type(loss).__name__)}"
        )
