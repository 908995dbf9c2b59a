"""`policy.npz`: a network's weights and settings, as plain arrays and JSON."""

import dataclasses
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.features import layout
from utils.archives import read_archive, write_archive
from utils.errors import InputError, located
from utils.files import StrPath
from utils.hyper_params import HyperParams

FORMAT_VERSION = 1
_MAX_WEIGHTS = 100_000_000

Weights = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Policy:
    hparams: HyperParams
    weights: Weights
    scenario: dict[str, Any] | None = None  # what it was trained on, as `scenario_to_dict` gives

    def save(self, path: StrPath) -> None:
        about = {"hparams": dataclasses.asdict(self.hparams), "scenario": self.scenario}
        write_archive(path, FORMAT_VERSION, about, self.weights)

    @classmethod
    def load(cls, path: StrPath) -> "Policy":
        with located(path):
            about, weights = read_archive(path, FORMAT_VERSION, "policy")
            try:
                policy = cls(
                    HyperParams(**about["hparams"]), weights, dict(about["scenario"] or {})
                )
            except (KeyError, TypeError) as error:
                raise InputError(f"is not a policy, or has damaged settings: {error}") from None
            if not all(w.dtype == np.float32 and np.isfinite(w).all() for w in weights.values()):
                raise InputError("has weights that are not finite 32-bit numbers")
            return policy


def check_network_sizes(hparams: HyperParams) -> None:
    sizes, cars = hparams.nn_sizes, hparams.num_elevators
    if sizes is None:
        return
    features = layout(hparams.num_floors, cars).size
    if (sizes[0], sizes[-1]) != (features, cars):
        raise InputError(
            f"nn_sizes must start with {features} (the features of {hparams.num_floors} floors and "
            f"{cars} cars) and end with {cars}, not {list(sizes)}"
        )
    if sum(a * b for a, b in pairwise(sizes)) > _MAX_WEIGHTS:
        raise InputError(f"nn_sizes {list(sizes)} makes more than {_MAX_WEIGHTS:,} weights")
