"""Choosing cars or moves by a network's values, and doing so in NumPy."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from controllers.networks import plans, raw
from controllers.networks.actor_critic import ActorCritic, has_logits
from controllers.networks.layers import Dense, Kit, Layers, Network
from controllers.observations import split_features
from controllers.parts.spec import CALIBRATION, OTHER_SHAPES, AgentSpec
from controllers.policy_files import Weights
from utils.errors import InputError
from utils.hyper_params import HyperParams

_NETWORKS: dict[Any, type[Network]] = {
    "default": plans.PlanNetwork,
    "any-building": plans.AnyBuildingNetwork,
    "duelling": plans.FlatNetwork,
    "flat": plans.PlainFlatNetwork,
    "raw": raw.RawNetwork,
    "driver": raw.DriverNetwork,
}
_KEPT_BYTES = 30_000_000


class Chooser:
    """An agent's network with one set of weights."""

    def __init__(self, spec: AgentSpec) -> None:
        self.spec, self.observer = spec, spec.observer()
        self.uses = 0  # by assigners and by single updates. It seeds their exploration

    @property
    def hparams(self) -> HyperParams:
        return self.spec.hparams

    def greedy(self, fvs: NDArray[np.floating]) -> NDArray[np.integer]:
        """The best eligible car, or move, for each row."""
        return np.asarray(self.preferences(fvs).argmax(axis=1))

    def preferences(self, fvs: NDArray[np.floating]) -> NDArray[np.float32]:
        """[row, choice]: the network's values, and minus infinity for what is not eligible."""
        if (hidden := self.observer.truth_size) and fvs.shape[1] == self.spec.row_size - hidden:
            fvs = np.pad(fvs, ((0, 0), (0, hidden)))  # as an environment gives them, with no truth
        return np.asarray(self._preferences_of(fvs))

    def set_weights(self, weights: Weights) -> None:
        """A policy's calibration is left out, since `Policy.spec` has it."""
        raise NotImplementedError

    def _preferences_of(self, fvs: NDArray[np.floating]) -> Any:
        raise NotImplementedError


class NumPyChooser(Chooser):
    """For a built-in network and algorithm. It has nothing to import or compile, and cannot learn.
    Its weights are zeros until they are set."""

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        kind, hparams = _NETWORKS[spec.network], spec.hparams
        self._network: Any = kind(hparams, Kit())
        if hparams.on_policy and not has_logits(self._network):
            self._network = ActorCritic(self._network, kind(hparams, Kit()), hparams)
        # Once glibc has freed a block this large, it keeps the memory of smaller ones. Getting that
        # from the system for every layer's output would take a third of a large race.
        np.empty(_KEPT_BYTES, np.uint8)

    def set_weights(self, weights: Weights) -> None:
        own = dict(_named(self._network))
        given = {name: array.shape for name, array in weights.items() if name != CALIBRATION}
        if given != {name: array.shape for name, array in own.items()}:
            raise InputError(OTHER_SHAPES)
        for name, array in own.items():
            array[...] = weights[name]

    def _preferences_of(self, fvs: NDArray[np.floating]) -> Any:
        values = self._network.logits if self.hparams.on_policy else self._network
        # The matrices are small. More threads would only wait for each other, and round otherwise.
        with _thread_pools().limit(limits=1):
            return np.where(split_features(fvs, self.hparams).eligible, values(fvs), -np.inf)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _named(part: Any, *path: Any) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The arrays in a network, under the names that Flax gives them."""
    if isinstance(part, np.ndarray):
        yield "/".join(map(str, path)), part
    elif isinstance(part, list | Dense | Layers | Network | ActorCritic):
        for key, each in enumerate(part) if isinstance(part, list) else vars(part).items():
            yield from _named(each, *path, key)
