"""What a training run is told: the flags of `learn.py`."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from typing import Annotated, Any, Literal

from simulator.flags import ScenarioFlags
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import HIDDEN, Flag, flag_values
from utils.settings.given import given_names, remembers_given
from utils.settings.schema import Between, validate

Resources = Annotated[str, Flag("NAME=N,...")]
OwnPart = Annotated[str | Callable[..., Any] | None, Flag("FILE.py:Name")]
PART_FLAGS = {
    "network": "network",
    "algorithm": "agent",
    "features": "features",
    "reward": "reward",
}


@dataclass(frozen=True)
class Stop:
    """When to stop. Any of these replaces the default budget, and the first one reached wins."""

    stop_iters: Annotated[int | None, Between(0, 10**9)] = None
    """Iterations of training. The default budget is 60 per floor, from 360 to 800, 240
    under buttons, and 400 for a driver."""
    stop_timesteps: Annotated[int | None, Between(1, 10**15)] = None
    """Decisions collected."""
    stop_seconds: Annotated[float | None, Between(0.001, 1e9)] = None
    """Seconds from the first iteration."""
    stop_reward: Annotated[float | None, Between(-1e15, 1e15)] = None
    """An evaluation's mean reward per rider: by default, minus the time to destination."""
    as_test: bool = False
    """Exit with status 1 unless --stop-reward was reached."""

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if self.as_test and self.stop_reward is None:
            raise InputError("--as-test needs --stop-reward")


@remembers_given
@dataclass(frozen=True)
class Collecting:
    """How experience is collected."""

    simulators: Annotated[int, Between(0, 10_000)] = 1
    """Simulator actors."""
    evolvers: Annotated[int, Between(1, 100_000)] = 64
    """Buildings that each simulator plays at once, rounded up to whole sets of twins."""
    asynchronous: bool = False
    """Let simulators run freely, with no barrier. The run is then not reproducible."""
    inference: Literal["local", "central"] = "local"
    """Who runs the network: each simulator, or one actor on the trainer's node."""
    aggregators: Annotated[int, Between(0, 1000)] = 0
    """Actors that prepare episodes for the replay buffer."""
    listen: Annotated[str | None, Flag("[HOST:]PORT")] = None
    """Also take episodes from outside simulators, over TCP. It implies --asynchronous."""
    offline: Annotated[str | None, Flag("FILE.npz")] = None
    """Train on these stored episodes, with no simulator."""
    replay_shards: Annotated[int, Between(1, 1000)] = 1
    """Actors that share the replay buffer between them."""
    flags_given: InitVar[frozenset[str]] = field(default=frozenset(), kw_only=True)

    def __post_init__(self, flags_given: frozenset[str]) -> None:
        validate(self, as_flags=True)
        if self.simulators == 0 and self.listen is None and self.offline is None:
            raise InputError("--simulators 0 needs --listen, or no episode would ever come")


@dataclass(frozen=True)
class Cluster:
    """Where the roles run."""

    local_mode: bool = False
    """Run every role in this process, without Ray, for a debugger."""
    address: Annotated[str | None, Flag("RAY")] = None
    """Join this Ray cluster (HOST:PORT, or auto) and start no Ray here."""
    placement: Literal["PACK", "SPREAD"] = "PACK"
    """Put the roles on as few nodes as possible, or on as many."""
    trainer_resources: Resources = ""
    """For each learner, such as CPU=4,GPU=1,big=1. By default a CPU, and a GPU if one is free."""
    simulator_resources: Resources = ""
    """For each simulator."""
    replay_resources: Resources = ""
    """For each shard of the replay buffer."""
    aggregator_resources: Resources = ""
    """For each aggregator. By default, a CPU on a learner's node."""
    evaluator_resources: Resources = ""
    """For the evaluator."""
    placement_timeout_s: Annotated[float, Between(0.1, 1e6)] = 60
    """Seconds to wait for those resources."""
    learners: Annotated[int, Between(1, 1000)] = 1
    """Trainer actors. Each takes its share of every batch, and they average their gradients."""

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if self.local_mode and self.address is not None:
            raise InputError("--local-mode uses no Ray, so it cannot go with --address")


@remembers_given
@dataclass(frozen=True)
class Settings:
    """Train an elevator dispatcher with DQN or PPO on Ray, and race it against the baselines."""

    building: ScenarioFlags = field(default_factory=ScenarioFlags)
    stop: Stop = field(default_factory=Stop)
    learner: HyperParams = field(default_factory=HyperParams)
    collecting: Collecting = field(default_factory=Collecting)
    cluster: Cluster = field(default_factory=Cluster)
    run_dir: Annotated[str | None, Flag("DIR")] = None
    """A new or empty folder for the results. By default, one under runs/."""
    resume: Annotated[str | None, Flag("DIR")] = None
    """Carry on this run from its last checkpoint. A stop flag extends it."""
    checkpoint_every_s: Annotated[float, Between(0, 1e9)] = 30
    """Seconds between checkpoints."""
    eval_every_iterations: Annotated[int, Between(0, 10**9)] = 20
    """An evaluation starts this often, and sooner at first, unless the last is still running.
    With 0, only the first weights and the last are evaluated."""
    eval_episodes: Annotated[int, Between(1, 10_000)] = 24
    """Episodes in an evaluation."""
    eval_riders: Annotated[int, Between(1, 1_000_000)] = 1000
    """Riders in each of those."""
    test_episodes: Annotated[int, Between(0, 100_000)] = 20
    """Episodes in the final race, or 0 for no race. A passenger list is one episode."""
    baselines: Annotated[tuple[str, ...], Flag("NAME", form="repeated")] = ()
    """A baseline for the final race, such as etd. Repeat it for several. By default all of them
    race, and tuned-etd may have to be tuned first."""
    network: OwnPart = None
    """Your own network: Name(hparams, rngs) is a Flax module from rows to a value per choice."""
    agent: Annotated[str | Callable[..., Any] | None, Flag("dqn|ppo|FILE.py:Name")] = None
    """The algorithm: dqn, which is the default, ppo, or your own subclass of controllers.dqn.DQN or
    of controllers.ppo.PPO."""
    features: OwnPart = None
    """Further inputs: Name(batch) gives [building, input]."""
    reward: OwnPart = None
    """Your own reward: Name(batch) gives [building, car], what each choice would earn."""
    init_from: Annotated[str | None, Flag("POLICY")] = None
    """Start from these weights: a policy.npz, a run folder, pretrained or general."""
    trust_code: bool = False
    """Allow the code that a run folder or a policy holds to run."""
    flags_given: Annotated[frozenset[str], HIDDEN] = field(
        default=frozenset(), compare=False, repr=False, kw_only=True
    )

    def __post_init__(self) -> None:
        validate(self, as_flags=True)
        if self.cluster.local_mode and self.collecting.inference == "central":
            raise InputError("--inference central needs Ray, so it cannot go with --local-mode")
        if self.resume is not None and self.run_dir is not None:
            raise InputError("--resume carries on in the run's own folder: leave out --run-dir")

    def given(self) -> dict[str, Any]:
        """The flags that were typed or passed, or that do not have their default, by their fields'
        names."""
        return self._among(given_names(self.learner) | given_names(self.collecting))

    def chosen(self) -> dict[str, Any]:
        """The same, but for defaults within `learner`, which may be whole copies of a policy's."""
        return self._among(frozenset())

    def _among(self, names: frozenset[str]) -> dict[str, Any]:
        usual, names = flag_values(Settings()), names | self.flags_given
        values = flag_values(self).items()
        return {name: value for name, value in values if name in names or value != usual[name]}
