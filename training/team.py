"""The started roles of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from training.actors import Actors, open_actors
from training.job import Job
from training.replay import ReplayBuffer


@dataclass
class Team:
    actors: Actors
    trainer: Any
    simulators: list[Any]
    replay: Any
    evaluator: Any
    requests: int = 0

    def collect(self, weights: Any) -> Any:
        """Have every simulator play, and the buffer store their episodes in a fixed order.

        The episodes go from actor to actor. Returns a reference to the buffer's receipt.
        """
        self.requests += 1
        episodes = [s.collect.remote(weights, self.requests) for s in self.simulators]
        return self.replay.add.remote(*episodes)


@contextmanager
def start_team(job: Job) -> Iterator[Team]:
    settings, hparams = job.settings, job.hparams
    with open_actors(settings.local_mode, settings.simulators + 3, job.bytes_in_flight) as actors:
        # These import JAX, which `--help` and a mistake in the flags should not wait for.
        from training.evaluator import Evaluator
        from training.simulator import Simulator
        from training.trainer import Trainer

        yield Team(
            actors,
            actors.start(Trainer, hparams, wants_gpu=True),
            [
                actors.start(Simulator, job.training, hparams, job.sets_of_twins, index)
                for index in range(settings.simulators)
            ],
            actors.start(ReplayBuffer, hparams),
            actors.start(Evaluator, job.evaluation, hparams, settings.eval_episodes),
        )
