"""`policy.npz`: a network's weights and settings, as plain arrays and JSON."""

import dataclasses
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.kernel.features import layout
from utils.errors import InputError, located
from utils.files import StrPath, atomic_write, check_format_version, read_bytes, to_json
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
        about = {
            "format_version": FORMAT_VERSION,
            "hparams": dataclasses.asdict(self.hparams),
            "scenario": self.scenario,
        }
        with atomic_write(path) as file:
            np.savez(file, about=to_json(about), allow_pickle=False, **self.weights)

    @classmethod
    def load(cls, path: StrPath) -> "Policy":
        with located(path):
            about, weights = _read(read_bytes(path))
            check_format_version(about.get("format_version"), FORMAT_VERSION)
            if not all(w.dtype == np.float32 and np.isfinite(w).all() for w in weights.values()):
                raise InputError("has weights that are not finite 32-bit numbers")
            try:
                return cls(HyperParams(**about["hparams"]), weights, about["scenario"])
            except (KeyError, TypeError) as error:
                raise InputError(f"has damaged settings: {error}") from None


def _read(content: bytes) -> tuple[dict[str, Any], Weights]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            weights = {name: np.asarray(archive[name]) for name in archive.files}
        return dict(json.loads(str(weights.pop("about")))), weights
    except (ValueError, TypeError, KeyError, OSError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError("is not a Hoistway policy, or is damaged") from None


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
