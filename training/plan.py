"""A run's settings, checked against one another and worked out, before anything is started."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import psutil

from controllers.heuristics import ETD
from controllers.spec import AgentSpec
from evaluation.comparison import check_warmup, draw_episodes
from simulator.batch import Batch
from simulator.installation import install
from simulator.kernel.features import layout, to_half
from simulator.scenario import Scenario
from training.cluster.placement import plan_seats, total
from training.loop.progress import Budget
from training.roles.replay import replay_rows
from training.settings import Settings, Stop
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.ray_startup import check_address, ray_is_running
from utils.seeds import Stream, generator

_ITERATIONS_PER_FLOOR, _MOST_ITERATIONS = 60, 800
_OUTSIDE_DECISIONS = 2048  # per iteration, when all come from outside simulators
_ACTOR_BYTES = 500e6  # about what a process with JAX and Numba holds


@dataclass(frozen=True)
class Job:
    settings: Settings
    hparams: HyperParams  # with the building's size, and once calibrated the scale of its rewards
    # The `whole` scenario three times, but a trace is cut into three parts.
    training: Scenario
    evaluation: Scenario
    test: Scenario
    whole: Scenario
    schedule: Budget  # the run's first budget: extending the run does not raise its learning rate

    @classmethod
    def prepare(
        cls, settings: Settings, scenario: Scenario | None = None, schedule: Stop | None = None
    ) -> "Job":
        """Raises `InputError` for anything that would stop the run later."""
        scenario, hparams = scenario or settings.building.load(), settings.learner
        schedule = schedule or settings.stop
        hparams = dataclasses.replace(
            hparams,
            num_floors=scenario.building.floors,
            num_elevators=scenario.num_cars,
            training_iterations=schedule.stop_iters or _usual_iterations(hparams, scenario),
            # An outside building has no twin.
            twins=1 if settings.collecting.listen else hparams.twins,
        )
        AgentSpec.of(hparams)
        replay_rows(hparams)
        traces = scenario.trace.split() if scenario.trace else [None] * 3
        training, evaluation, test = (dataclasses.replace(scenario, trace=t) for t in traces)
        first_budget = Budget(schedule, hparams.training_iterations)
        job = cls(settings, hparams, training, evaluation, test, scenario, first_budget)
        check_warmup(settings.building.warmup, draw_episodes(job.test, settings.test_episodes, 0))
        job.check_machine()
        return job

    def calibrated(self) -> "Job":
        """Measure ETD, on training riders, to scale and centre the rewards.

        This also compiles the kernel, so that actors find it cached and do not race to write it.
        """
        hparams, rng = self.hparams, generator(Stream.TRAINING, self.hparams.seed)
        windows = [self.training.source.window(rng, hparams.episode_riders) for _ in range(16)]
        batch = Batch(install(self.training), windows)
        to_half(np.empty(1, np.uint16), batch.features().view(np.int32)[0, :1])
        rewards = [batch.step(ETD().pick_batch(batch)) for _ in range(hparams.episode_riders)]
        mean, centre = float(np.mean(rewards)), hparams.reward_centre
        hparams = dataclasses.replace(
            hparams,
            reward_scale=hparams.reward_scale or max(-mean, 1e-3),
            reward_centre=mean if centre is None else centre,
        )
        return dataclasses.replace(self, hparams=hparams)

    @property
    def budget(self) -> Budget:
        return Budget(self.settings.stop, self.hparams.training_iterations)

    @property
    def sets_of_twins(self) -> int:
        """In each simulator."""
        return -(-self.settings.collecting.evolvers // self.hparams.twins)

    @property
    def decisions_per_request(self) -> int:
        return self.sets_of_twins * self.hparams.twins * self.hparams.episode_riders

    @property
    def decisions_per_iteration(self) -> int:
        simulators = self.settings.collecting.simulators
        return simulators * self.decisions_per_request or _OUTSIDE_DECISIONS

    @property
    def updates_per_iteration(self) -> int:
        samples = self.hparams.samples_per_decision * self.decisions_per_iteration
        return max(1, round(samples / self.hparams.batch_size))

    @property
    def bytes_in_flight(self) -> int:
        """Room for two iterations' episodes and three iterations' batches, and a checkpoint."""
        row_bytes = 2 * layout(self.hparams.num_floors, self.hparams.num_elevators).size
        sampled_rows = 2 * self.updates_per_iteration * self.hparams.batch_size
        rows = 2 * self.decisions_per_iteration + 3 * sampled_rows
        return int(1e6 * (100 + self.hparams.replay_megabytes)) + row_bytes * rows

    def check_machine(self, runs: int = 1) -> None:
        """Whether a Ray of our own could hold the runs. A cluster is asked when it is joined."""
        seats, cluster = plan_seats(self.settings), self.settings.cluster
        if ray_is_running():
            return
        if cluster.address is not None:
            check_address(cluster.address, cluster.placement_timeout_s)
            return
        if custom := [name for name in total(seats) if name not in ("CPU", "GPU", "memory")]:
            raise InputError(f"only a cluster has the resource {custom[0]!r}: give --address")
        actors = 1 if cluster.local_mode else len(seats)
        needed = self.bytes_in_flight + self.hparams.replay_megabytes * 1e6 + actors * _ACTOR_BYTES
        needed *= runs
        if needed > (there := psutil.virtual_memory().total):
            raise InputError(
                f"this run needs about {needed / 1e9:,.0f} GB of memory, of {there / 1e9:.0f}: "
                "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
            )


def _usual_iterations(hparams: HyperParams, scenario: Scenario) -> int:
    """A taller building has more to learn, so a budget that was left alone grows with it."""
    if hparams.training_iterations != HyperParams.training_iterations:
        return hparams.training_iterations
    by_height = _ITERATIONS_PER_FLOOR * scenario.building.floors
    return max(hparams.training_iterations, min(by_height, _MOST_ITERATIONS))
