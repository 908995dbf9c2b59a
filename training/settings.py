"""What a training run is told: the flags of `learn.py`."""

from dataclasses import dataclass, field
from typing import Annotated

from tyro.conf import arg

from evaluation.flags import ScenarioFlags
from utils.errors import InputError, check_number, check_whole
from utils.hyper_params import HyperParams


@dataclass(frozen=True)
class Stop:
    """When to stop. Any of these replaces the default budget, and the first one reached wins."""

    stop_iters: Annotated[int | None, arg(aliases=["--training-iterations"])] = None
    """Iterations of training."""
    stop_timesteps: int | None = None
    """Decisions collected."""
    stop_seconds: float | None = None
    """Seconds from the first iteration."""
    stop_reward: float | None = None
    """An evaluation's mean reward per rider: by default, minus the time to destination."""
    as_test: bool = False
    """Exit with status 1 unless --stop-reward was reached."""

    def __post_init__(self) -> None:
        if self.stop_iters is not None:
            check_whole("--stop-iters", self.stop_iters, 0, 10**9)
        if self.stop_timesteps is not None:
            check_whole("--stop-timesteps", self.stop_timesteps, 1, 10**15)
        if self.stop_seconds is not None:
            check_number("--stop-seconds", self.stop_seconds, 0.001, 1e9)
        if self.stop_reward is not None:
            check_number("--stop-reward", self.stop_reward, -1e15, 1e15)
        elif self.as_test:
            raise InputError("--as-test needs --stop-reward")


@dataclass(frozen=True)
class Settings:
    """Train an elevator dispatcher with DQN on Ray, and race it against the baselines."""

    building: ScenarioFlags = field(default_factory=ScenarioFlags)
    stop: Stop = field(default_factory=Stop)
    learner: HyperParams = field(default_factory=HyperParams)
    run_dir: Annotated[str | None, arg(metavar="DIR")] = None
    """A new or empty folder for the results. By default, one under runs/."""
    simulators: int = 1
    """Simulator actors."""
    evolvers: int = 64
    """Buildings that each simulator plays at once, rounded up to whole sets of twins."""
    local_mode: bool = False
    """Run every role in this process, without Ray, for a debugger."""
    eval_every_iterations: int = 10
    """An evaluation starts this often, unless the last is still running."""
    eval_episodes: int = 24
    """Episodes of 1,000 riders in an evaluation."""
    test_episodes: int = 20
    """Episodes in the final table."""

    def __post_init__(self) -> None:
        check_whole("--simulators", self.simulators, 1, 10_000)
        check_whole("--evolvers", self.evolvers, 1, 100_000)
        check_whole("--eval-every-iterations", self.eval_every_iterations, 1, 10**9)
        check_whole("--eval-episodes", self.eval_episodes, 1, 10_000)
        check_whole("--test-episodes", self.test_episodes, 1, 100_000)
