"""The settings of the learner. Each is a flag of `learn.py`, but for the building's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tyro.conf import Suppress

from utils.errors import InputError, check_number, check_whole
from utils.seeds import MAX_SEED


@dataclass(frozen=True)
class HyperParams:
    """How the agent learns."""

    nn_sizes: Sequence[int] | None = None
    """The layers of a flat network, from the number of features to the number of cars.
    None selects the default network, which is shared between the cars."""
    num_elevators: Suppress[int] = 4
    num_floors: Suppress[int] = 6
    training_iterations: Suppress[int] = 360
    seed: int = 0
    """Seeds the traffic, the exploration, the replay and the initial weights."""
    hidden_size: int = 32
    """Units per layer of the default network."""
    batch_size: int = 256
    """Decisions per update."""
    gamma: float = 0.997
    """The discount per decision."""
    return_steps: int = 6
    """Rewards in a return before the bootstrap."""
    learning_rate: float = 3e-3
    """The optimiser's first step size. It falls linearly over the budget."""
    final_learning_rate_share: float = 0.02
    """The last step size, as a share of the first."""
    target_rate: float = 0.04
    """How far the averaged (target) network moves towards the trained one at each update."""
    double_dqn: bool = False
    """Let the trained network choose the bootstrap's car, and the averaged one value it."""
    huber_delta: float = 1.0
    """Where the loss turns linear, in units of the reward scale."""
    max_gradient_norm: float = 10.0
    """Longer gradients are shortened to this."""
    epsilon: float = 0.01
    """The share of training decisions that go to a random eligible car."""
    reward_scale: float | None = None
    """The cost that is 1 to the network. None: ETD's mean cost per rider."""
    reward_centre: float | None = None
    """The reward that is 0 to the network. None: ETD's mean reward per rider."""
    episode_riders: int = 512
    """Riders in a training episode."""
    twins: int = 8
    """Buildings that meet the same riders in training, so that their luck can be cancelled."""
    shared_error: float = 0.2
    """The weight of the TD error that twins share, against 1 for their differences."""
    queue_limit: int = 88
    """A training episode is cut short when one car has more riders than this."""
    replay_megabytes: float = 200
    """The size of the replay buffer."""
    min_replay_decisions: int = 10_000
    """Training starts once the buffer holds this many decisions."""
    samples_per_decision: float = 1.25
    """Decisions sampled from replay for each one put in."""

    def __post_init__(self) -> None:
        for name, (low, high) in _WHOLE.items():
            check_whole(name, getattr(self, name), low, high)
        for name, (least, most) in _REAL.items():
            if getattr(self, name) is not None or not name.startswith("reward_"):
                check_number(name, getattr(self, name), least, most)
        if self.nn_sizes is not None:
            if len(self.nn_sizes) < 2:
                raise InputError("nn_sizes needs at least the sizes of the input and the output")
            for size in self.nn_sizes:
                check_whole("each of nn_sizes", size, 1, 1_000_000)
            object.__setattr__(self, "nn_sizes", tuple(map(int, self.nn_sizes)))

    def scaled(self, returns: Any, discounts: Any) -> Any:
        """Returns as a network sees them: each reward centred, and the sum divided by the scale.

        The discount left for the bootstrap tells how many rewards a return holds.
        """
        return (returns - (1 - discounts) * self._usual_value) / (self.reward_scale or _SCALE)

    def unscaled(self, values: Any) -> Any:
        return values * (self.reward_scale or _SCALE) + self._usual_value

    @property
    def _usual_value(self) -> float:
        return (self.reward_centre or 0) / (1 - self.gamma) if self.gamma < 1 else 0

    def check_fit(self, floors: int, cars: int) -> None:
        if (floors, cars) != (self.num_floors, self.num_elevators):
            raise InputError(
                f"the policy is for {self.num_floors} floors and {self.num_elevators} cars, "
                f"but the building has {floors} floors and {cars} cars"
            )


_SCALE = 60.0  # where ETD has not been measured
_WHOLE = {
    "num_elevators": (1, 1000),
    "num_floors": (2, 1000),
    "training_iterations": (0, 10**9),
    "seed": (0, MAX_SEED),
    "hidden_size": (1, 4096),
    "batch_size": (1, 1_000_000),
    "return_steps": (1, 1_000_000),
    "episode_riders": (2, 1_000_000),
    "twins": (1, 64),
    "queue_limit": (1, 1_000_000),
    "min_replay_decisions": (1, 10**9),
}
_REAL = {
    "gamma": (0, 1),
    "learning_rate": (0, 10),
    "final_learning_rate_share": (0, 1),
    "target_rate": (1e-6, 1),
    "huber_delta": (1e-6, 1e6),
    "max_gradient_norm": (1e-6, 1e9),
    "epsilon": (0, 1),
    "shared_error": (0, 1),
    "reward_scale": (1e-9, 1e12),
    "reward_centre": (-1e12, 1e12),
    "replay_megabytes": (0.01, 1e6),
    "samples_per_decision": (0.001, 1000),
}
