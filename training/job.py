"""A run's settings, checked against one another and worked out, before anything is started."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import psutil

from controllers.heuristics import ETD
from controllers.policy_files import check_network_sizes
from evaluation.comparison import check_warmup, draw_episodes
from simulator.batch import Batch
from simulator.installation import install
from simulator.kernel.features import layout
from simulator.scenario import Scenario
from training.budget import Budget
from training.replay import replay_rows
from training.settings import Settings
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.seeds import Stream, generator

_ACTOR_BYTES = 500e6  # about what a process with JAX and Numba holds


@dataclass(frozen=True)
class Job:
    settings: Settings
    hparams: HyperParams  # with the building's size, and once calibrated the scale of its rewards
    # The same scenario three times, but a trace is cut into three parts.
    training: Scenario
    evaluation: Scenario
    test: Scenario

    @classmethod
    def prepare(cls, settings: Settings) -> "Job":
        """Raises `InputError` for anything that would stop the run later."""
        scenario = settings.building.load()
        iterations = settings.stop.stop_iters
        hparams = dataclasses.replace(
            settings.learner,
            num_floors=scenario.building.floors,
            num_elevators=scenario.num_cars,
            training_iterations=(
                settings.learner.training_iterations if iterations is None else iterations
            ),
        )
        check_network_sizes(hparams)
        replay_rows(hparams)
        traces = scenario.trace.split() if scenario.trace else [None] * 3
        job = cls(settings, hparams, *(dataclasses.replace(scenario, trace=t) for t in traces))
        check_warmup(settings.building.warmup, draw_episodes(job.test, settings.test_episodes, 0))
        job._check_memory()
        return job

    def calibrated(self) -> "Job":
        """Measure ETD, on training riders, to scale and centre the rewards.

        This also compiles the kernel, so that actors find it cached and do not race to write it.
        """
        hparams, rng = self.hparams, generator(Stream.TRAINING, self.hparams.seed)
        windows = [self.training.source.window(rng, hparams.episode_riders) for _ in range(16)]
        batch = Batch(install(self.training), windows)
        batch.features()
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
        return -(-self.settings.evolvers // self.hparams.twins)

    @property
    def decisions_per_iteration(self) -> int:
        buildings = self.settings.simulators * self.sets_of_twins * self.hparams.twins
        return buildings * self.hparams.episode_riders

    @property
    def updates_per_iteration(self) -> int:
        samples = self.hparams.samples_per_decision * self.decisions_per_iteration
        return max(1, round(samples / self.hparams.batch_size))

    @property
    def bytes_in_flight(self) -> int:
        """Room for two iterations' episodes and three iterations' batches."""
        row_bytes = 2 * layout(self.hparams.num_floors, self.hparams.num_elevators).size
        sampled_rows = 2 * self.updates_per_iteration * self.hparams.batch_size
        return 100_000_000 + row_bytes * (2 * self.decisions_per_iteration + 3 * sampled_rows)

    def _check_memory(self) -> None:
        actors = 1 if self.settings.local_mode else self.settings.simulators + 3
        needed = self.bytes_in_flight + self.hparams.replay_megabytes * 1e6 + actors * _ACTOR_BYTES
        if needed > (total := psutil.virtual_memory().total):
            raise InputError(
                f"this run needs about {needed / 1e9:,.0f} GB of memory, of {total / 1e9:.0f}: "
                "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
            )
