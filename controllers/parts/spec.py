"""What an agent is: its features, network, algorithm and reward.

Every role, the server and the client build what they need from one `AgentSpec`. It is small and
can be pickled, and it needs no JAX until a network is asked for.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.observations import (
    Observer,
    OwnFeatures,
    OwnReward,
    history_columns,
    row_size,
    truth_size,
)
from simulator.kernel.rows.flat import layout
from simulator.tasks import TASKS
from simulator.worlds.decisions import Sight
from utils.code.bundle import Code
from utils.errors import InputError, located, suggest
from utils.hyper_params import HyperParams
from utils.settings.schema import check_keys

# Where an agent calibrates itself, this array among its weights has the centre and the scale.
CALIBRATION = "calibration"
OTHER_SHAPES = "its weights do not have the shapes of its network"
_MAX_WEIGHTS = 100_000_000
_USUAL_FLOORS = range(2, 200)  # to recognise `nn_sizes` that were meant for another building
# For each part, the names that a stored file may give it, and what each stands for.
_BUILT_IN = {
    "features": {"plans": "controllers.observations:plan_features"},
    "network": {
        "default": "controllers.neural.networks:PlanNetwork",
        "any-building": "controllers.neural.networks:AnyBuildingNetwork",
        "duelling": "controllers.neural.networks:FlatNetwork",
        "flat": "controllers.neural.networks:PlainFlatNetwork",
        "raw": "controllers.neural.networks:RawNetwork",
        "driver": "controllers.neural.networks:DriverNetwork",
    },
    "algorithm": {"dqn": "controllers.dqn:DQN", "ppo": "controllers.ppo:PPO"},
    "reward": {"cost": "controllers.observations:minus_marginal_cost"},
}
ALGORITHMS = tuple(_BUILT_IN["algorithm"])


@dataclass(frozen=True)
class AgentSpec:
    """Each part is the name of a built-in one, or a user's code."""

    hparams: HyperParams
    features: str | Code = "plans"
    network: str | Code = "default"
    algorithm: str | Code = "dqn"
    reward: str | Code = "cost"

    def __post_init__(self) -> None:
        for part, names in _BUILT_IN.items():
            name = getattr(self, part)
            if not isinstance(name, Code) and name not in list(names):
                raise InputError(f"there is no {part} {name!r}; {suggest(str(name), names)}")

    @classmethod
    def of(cls, hparams: HyperParams, parts: Mapping[str, Any] | None = None) -> "AgentSpec":
        """The agent with these `parts`, in the form that `parts_table` gives. Any part that is not
        given follows from `hparams`."""
        check_keys(parts or {}, _BUILT_IN)
        chosen: dict[str, Any] = {"network": "default" if hparams.nn_sizes is None else "duelling"}
        if hparams.any_building:
            chosen["network"] = "any-building"
        if hparams.is_raw:
            chosen["network"] = "driver" if hparams.drives else "raw"
        for part, value in (parts or {}).items():
            with located(part):
                chosen[part] = Code.from_table(value) if isinstance(value, Mapping) else value
        return cls(hparams, **chosen)

    def parts_table(self) -> dict[str, Any]:
        """The four parts, in the form in which files hold them."""
        own = {part: code.to_table() for part, code in self.own_code.items()}
        return {part: getattr(self, part) for part in _BUILT_IN} | own

    @property
    def own_code(self) -> dict[str, Code]:
        parts = {part: getattr(self, part) for part in _BUILT_IN}
        return {part: value for part, value in parts.items() if isinstance(value, Code)}

    @property
    def needs_jax(self) -> bool:
        """To choose. Any agent needs it to learn."""
        return isinstance(self.network, Code) or isinstance(self.algorithm, Code)

    @property
    def row_size(self) -> int:
        return row_size(self.hparams)

    @property
    def sight(self) -> Sight | None:
        """What its task shows it, if it has one."""
        return TASKS[self.hparams.task].sight if self.hparams.task in TASKS else None

    @property
    def calibration(self) -> NDArray[np.float32]:
        return np.array([self.hparams.reward_centre or 0, self.hparams.scale], np.float32)

    def trusted_if(self, trust_code: bool) -> "AgentSpec":
        """With `trust_code`, a copy whose stored code may run. Without, the spec as it is."""
        if not trust_code:
            return self
        parts: dict[str, Any] = {
            part: dataclasses.replace(code, trusted=True) for part, code in self.own_code.items()
        }
        return dataclasses.replace(self, **parts)

    def with_hparams(self, **changes: Any) -> "AgentSpec":
        return dataclasses.replace(self, hparams=dataclasses.replace(self.hparams, **changes))

    def calibrated_by(self, weights: Mapping[str, Any]) -> "AgentSpec":
        """With the centre and the scale of the rewards that these weights hold, if they do."""
        calibration = weights.get(CALIBRATION, self.calibration)
        if calibration.shape != (2,):
            raise InputError(OTHER_SHAPES)
        centre, scale = calibration.tolist()
        if scale > 0 and [centre, scale] != self.calibration.tolist():
            return self.with_hparams(reward_centre=centre, reward_scale=scale)
        return self

    def observer(self) -> Observer:
        features, reward = self.load("features"), self.load("reward")
        if isinstance(self.features, Code):
            features = OwnFeatures(
                features, str(self.features), self.hparams.extra_features, self.sight
            )
        if isinstance(self.reward, Code):
            reward = OwnReward(reward, str(self.reward))
        hparams, history = self.hparams, history_columns(self.hparams)
        sizes = truth_size(hparams), history.stop - history.start
        return Observer(features, reward, hparams.any_building, hparams.is_raw, *sizes)

    def load(self, part: str) -> Any:
        """The class or function that a part names."""
        value = getattr(self, part)
        if isinstance(value, Code):
            return value.load()
        return pkgutil.resolve_name(_BUILT_IN[part][value])


def network_of(algorithm: Code) -> Code:
    """The network that an algorithm names in its class, if it does."""
    live = getattr(algorithm.live, "network", None)
    return dataclasses.replace(algorithm, name=f"{algorithm.name}.network", live=live)


def flat_sizes(hparams: HyperParams) -> list[int]:
    """All the layers of the flat network. `nn_sizes` may have left out the first and the last."""
    sizes, floors, cars = list(hparams.nn_sizes or ()), hparams.num_floors, hparams.num_elevators
    inputs = layout(floors, cars).size
    if len(sizes) > 1:
        first, last = sizes[0], sizes[-1]
        if first in (inputs, row_size(hparams)) and last == cars:
            sizes = sizes[1:-1]
        elif last == cars or any(first == layout(each, last).size for each in _USUAL_FLOORS):
            raise InputError(
                f"nn_sizes must start with {inputs} (the features of {floors} floors and {cars} "
                f"cars) and end with {cars}, or be the hidden layers alone, not {sizes}"
            )
    sizes = [row_size(hparams), *sizes, cars]
    if sum(a * b for a, b in pairwise(sizes)) > _MAX_WEIGHTS:
        raise InputError(f"nn_sizes {sizes} makes more than {_MAX_WEIGHTS:,} weights")
    return sizes
