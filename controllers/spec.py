"""What an agent is: its features, network, algorithm and reward.

Every role, the server and the client build what they need from one `AgentSpec`. It is small and
can be pickled, and it needs no JAX until a network is asked for.
"""

import pkgutil
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from controllers.observations import Observer, row_size
from utils.errors import InputError, suggest
from utils.hyper_params import HyperParams
from utils.schema import check_keys

_MAX_WEIGHTS = 100_000_000
# For each part, the names that a stored file may give it, and what each stands for.
_BUILT_IN = {
    "features": {"plans": "controllers.observations:plan_features"},
    "network": {
        "default": "controllers.networks:PlanNetwork",
        "flat": "controllers.networks:flat_network",
    },
    "algorithm": {"dqn": "controllers.dqn:DQN"},
    "reward": {"cost": "controllers.observations:minus_marginal_cost"},
}


@dataclass(frozen=True)
class AgentSpec:
    hparams: HyperParams
    features: str = "plans"
    network: str = "default"
    algorithm: str = "dqn"
    reward: str = "cost"

    def __post_init__(self) -> None:
        for part, names in _BUILT_IN.items():
            name = getattr(self, part)
            if name not in list(names):
                raise InputError(f"there is no {part} {name!r}; {suggest(str(name), names)}")
        if self.network == "flat":
            self._check_flat_sizes()

    @classmethod
    def of(cls, hparams: HyperParams, parts: dict[str, Any] | None = None) -> "AgentSpec":
        """Without `parts`, as `parts_table` gives them, `hparams` alone choose the agent."""
        check_keys(parts or {}, _BUILT_IN)
        usual = {"network": "default" if hparams.nn_sizes is None else "flat"}
        return cls(hparams, **usual | (parts or {}))

    def parts_table(self) -> dict[str, Any]:
        """As files and messages hold them."""
        return {part: getattr(self, part) for part in _BUILT_IN}

    @property
    def row_size(self) -> int:
        return row_size(self.hparams)

    def observer(self) -> Observer:
        return Observer(self.load("features"), self.load("reward"))

    def load(self, part: str) -> Any:
        """The class or function that a part names."""
        return pkgutil.resolve_name(_BUILT_IN[part][getattr(self, part)])

    def _check_flat_sizes(self) -> None:
        sizes = list(self.hparams.nn_sizes or ())
        floors, cars = self.hparams.num_floors, self.hparams.num_elevators
        if sizes[:1] + sizes[-1:] != [self.row_size, cars]:
            raise InputError(
                f"nn_sizes must start with {self.row_size} (the features of "
                f"{floors} floors and {cars} cars) and end with {cars}, not {sizes}"
            )
        if sum(a * b for a, b in pairwise(sizes)) > _MAX_WEIGHTS:
            raise InputError(f"nn_sizes {sizes} makes more than {_MAX_WEIGHTS:,} weights")
