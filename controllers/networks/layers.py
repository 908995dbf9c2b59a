"""What the networks are made of. `controllers.neural.networks` has the same parts in Flax."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from simulator.kernel.rows.floats import hard_silu
from utils.hyper_params import HyperParams

Array = Any  # NumPy's or JAX's
Layer = Callable[[Array], Array]


def activate(x: Array) -> Array:
    """Hard SiLU: it learns better than ReLU here, and needs no exponential."""
    if isinstance(x, np.ndarray):  # NumPy would make four passes over it
        return hard_silu(np.ascontiguousarray(x, np.float32).ravel()).reshape(x.shape)
    return x * (x * (1 / 6) + 0.5).clip(0, 1)


def on_rows(layer: Layer, x: Array) -> Array:
    """One tall matrix is multiplied faster than a stack of them."""
    return layer(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)


class Dense:
    def __init__(self, inputs: int, outputs: int, has_bias: bool) -> None:
        self.kernel = np.zeros((inputs, outputs), np.float32)
        self.bias = np.zeros(outputs, np.float32) if has_bias else None

    def __call__(self, x: Array) -> Array:
        y = x @ self.kernel
        if self.bias is not None:
            y += self.bias
        return y


class Layers:
    """Dense layers with an activation between them."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    def __call__(self, x: Array) -> Array:
        x = self.layers[0](x)
        for layer in self.layers[1:]:
            x = layer(activate(x))
        return x


class Kit:
    """Makes the parts that hold weights. In NumPy they have only their shapes until they are
    filled from a policy."""

    def dense(self, inputs: int, outputs: int, bias: bool = True, from_zero: bool = False) -> Layer:
        return Dense(inputs, outputs, bias)

    def layers(self, sizes: Sequence[int]) -> Layers:
        return Layers([self.dense(*pair) for pair in pairwise(sizes)])

    def one(self) -> Array:
        return np.ones(1, np.float32)


class Network:
    """From rows, [decision, feature], to a value for each choice. Stored policies depend on the
    names of its parts, and a seed's first weights on the order in which they are made."""

    xp: Any = np

    def __init__(self, hparams: HyperParams, kit: Kit) -> None:
        self.hparams = hparams
        self.build(kit)

    def build(self, kit: Kit) -> None:
        raise NotImplementedError

    def __call__(self, fvs: Array) -> Array:
        raise NotImplementedError

    def untrained(self, weight: Array) -> Array:
        """A weight that is stored with the others, but gets no gradient."""
        return weight
