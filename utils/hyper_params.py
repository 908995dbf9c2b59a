"""The settings of the learner. Each is a flag of `learn.py`, but for the building's size."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Annotated, Any, Literal

from utils.errors import InputError
from utils.settings.flags import HIDDEN, Flag
from utils.settings.given import remembers_given
from utils.settings.schema import Between, Share, validate
from utils.settings.seeds import Seed

_SCALE = 60.0  # where ETD has not been measured

Count = Annotated[int, Between(1, 1_000_000)]


@remembers_given
@dataclass(frozen=True)
class HyperParams:
    """How the agent learns."""

    nn_sizes: Annotated[Sequence[Count] | None, Flag(form="several")] = None
    """The hidden layers of a flat network, such as 100 100, or all its layers from the features
    to the cars. None selects the default network, which is shared between the cars."""
    num_elevators: Annotated[int, Between(1, 1000), HIDDEN] = 4
    num_floors: Annotated[int, Between(2, 1000), HIDDEN] = 6
    training_iterations: Annotated[int, Between(0, 10**9), HIDDEN] = 360
    _: KW_ONLY
    seed: Seed = 0
    """Seeds the traffic, the exploration, the replay and the initial weights."""
    task: Annotated[str | None, Flag("ID")] = None
    """A task of the benchmark, such as Assign-Lunch-v1. It fixes the scenario, what the agent
    decides and sees, and a budget of riders."""
    control: Literal["assign", "drive"] = "assign"
    """What the agent decides: a car for each rider or call, or under buttons each car's moves."""
    observation: Literal["plans", "raw"] = "plans"
    """What it sees. raw has no plan and no known reward, and is all that a driver has."""
    history: Annotated[int, Between(1, 64)] = 1
    """How many observations the agent sees: the present one, and those just before it."""
    hidden_size: Annotated[int, Between(1, 4096)] = 32
    """Units per layer of the default network."""
    any_building: bool = False
    """Train the agent whose policy fits any building. A mix of scenarios implies it."""
    optimiser: Literal["muon", "adam", "adamw", "rmsprop", "sgd"] = "muon"
    """With muon, Muon updates the wide matrices and Adam the rest."""
    batch_size: Count = 256
    """Decisions per update."""
    gamma: Share = 0.997
    """The discount per decision or, for a driver, per second."""
    return_steps: Count = 6
    """Rewards in a return before the bootstrap."""
    return_s: Annotated[float, Between(0, 1e6)] = 10.0
    """For a driver, the seconds in a return before the bootstrap."""
    arrival_credit: Annotated[float, Between(0, 10)] = 0.9
    """For a driver, what each arrival adds to the reward, in units of the reward scale. It cancels
    most of the luck of who comes, and cannot change which move is best."""
    learning_rate: Annotated[float, Between(0, 10)] = 3e-3
    """The optimiser's first step size. It falls linearly over the budget."""
    final_learning_rate_share: Share = 0.02
    """The last step size, as a share of the first."""
    target_rate: Annotated[float, Between(1e-6, 1)] = 0.04
    """How far the averaged (target) network moves towards the trained one at each update."""
    double_dqn: bool = False
    """Let the trained network choose the bootstrap's car, and the averaged one value it."""
    huber_delta: Annotated[float, Between(1e-6, 1e6)] = 1.0
    """Where the loss turns linear, in units of the reward scale."""
    clip_ratio: Share = 0.2
    """For PPO, by what share a choice's chance may change before it counts no further."""
    entropy_weight: Annotated[float, Between(0, 10)] = 0.02
    """For PPO, the bonus for keeping its choices open."""
    max_gradient_norm: Annotated[float, Between(1e-6, 1e9)] = 10.0
    """Longer gradients are shortened to this."""
    epsilon: Share = 0.01
    """The share of training decisions that go to a random eligible car or move."""
    reward_scale: Annotated[float | None, Between(1e-9, 1e12)] = None
    """The cost that is 1 to the network. None: ETD's mean cost per rider."""
    reward_centre: Annotated[float | None, Between(-1e12, 1e12)] = None
    """The reward that is 0 to the network. None: ETD's mean reward per rider."""
    episode_riders: Annotated[int, Between(2, 1_000_000)] = 512
    """Riders in a training episode or, for a driver, decisions."""
    twins: Annotated[int, Between(1, 64)] = 8
    """Buildings that meet the same riders in training, so that their luck can be cancelled."""
    shared_error: Share = 0.2
    """The weight of the TD error that twins share, against 1 for their differences."""
    queue_limit: Count = 88
    """A training episode is cut short when one car has more riders than this."""
    replay_megabytes: Annotated[float, Between(0.01, 1e6)] = 200
    """The size of the replay buffer. The default grows if the building needs more."""
    min_replay_decisions: Annotated[int, Between(1, 10**9)] = 10_000
    """Training starts once the buffer holds this many decisions."""
    samples_per_decision: Annotated[float, Between(0.001, 1000)] = 1.25
    """Decisions sampled from replay for each one put in."""
    # What follows a row of `FV`: this many further inputs, and then perhaps a reward for each car.
    extra_features: Annotated[int, Between(0, 100_000), HIDDEN] = 0
    own_reward: Annotated[bool, HIDDEN] = False
    # Whether a driver's rows end with the truth, which only its critic reads.
    critic_inputs: Annotated[bool, HIDDEN] = False
    # Whether it learns from the latest episodes alone, whose choices it drew by their chances.
    on_policy: Annotated[bool, HIDDEN] = False
    flags_given: InitVar[frozenset[str]] = frozenset()

    def __post_init__(self, flags_given: frozenset[str]) -> None:
        validate(self)
        if self.nn_sizes is not None and not self.nn_sizes:
            raise InputError("nn_sizes needs the size of at least one layer")
        if self.nn_sizes is not None and self.any_building:
            raise InputError("a flat network fits only one building: leave out --nn-sizes")
        if self.history > 1 and self.any_building:
            raise InputError("an agent for any building has rows of any length, so no --history")
        if self.is_raw and (self.nn_sizes is not None or self.any_building):
            raise InputError(
                "a driver, or an agent with raw observations, has a network of its own for one "
                "building: it takes no --nn-sizes, --any-building or mix of scenarios"
            )

    @property
    def drives(self) -> bool:
        return self.control == "drive"

    @property
    def is_raw(self) -> bool:
        return self.drives or self.observation == "raw"

    def scaled(self, returns: Any, discounts: Any) -> Any:
        """Returns as a network sees them: each reward centred, and the sum divided by the scale.

        The discount left for the bootstrap tells how many rewards a return holds.
        """
        return (returns - (1 - discounts) * self._usual_value) / self.scale

    def unscaled(self, values: Any) -> Any:
        return values * self.scale + self._usual_value

    @property
    def scale(self) -> float:
        return self.reward_scale or _SCALE

    @property
    def _usual_value(self) -> float:
        return (self.reward_centre or 0) / (1 - self.gamma) if self.gamma < 1 else 0

    def check_fit(self, floors: int, cars: int) -> None:
        if not self.any_building and (floors, cars) != (self.num_floors, self.num_elevators):
            raise InputError(
                f"the policy is for {self.num_floors} floors and {self.num_elevators} cars, "
                f"but the building has {floors} floors and {cars} cars"
            )
