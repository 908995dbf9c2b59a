"""The buildings of an environment, which may be those of a task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.environments.buildings import Buildings, EpisodeStatistics, checked_actions
from simulator.mixes.mix import Mix
from simulator.state import State
from simulator.tasks import Task, find_task
from utils.errors import InputError
from utils.settings.seeds import Stream, generator


def buildings_for(count: int, task: str | None = None, **given: Any) -> "Buildings | AnyBuildings":
    if task is None:
        return Buildings(count, **given)
    found, most_steps = find_task(task), given.pop("max_episode_steps", None)
    if given:
        raise InputError(f"{found.id} fixes its {' and '.join(given)}: use Hoistway-v0 for another")
    if isinstance(found.training, Mix):
        return AnyBuildings(count, found, most_steps)
    return Buildings(count, found.training, None, most_steps, found.control, sight=found.sight)


class AnyBuildings:
    """As `Buildings`, but each episode is in a new random building. Rows and masks are filled up to
    those of the most cars."""

    def __init__(self, count: int, task: Task, most_steps: int | None) -> None:
        self._mix, self._sight, self._most_steps = Mix.of(task.training), task.sight, most_steps
        self._each = [self._drawn(np.random.default_rng(0))] * count  # until each is restarted
        self.actions = self._each[0].actions

    def restart(self, building: int, rng: np.random.Generator) -> None:
        self._each[building] = self._drawn(rng)
        self._each[building].restart(0, rng)

    def restart_race(self, building: int, seed: int, episode: int) -> None:
        self._each[building] = self._drawn(generator(Stream.BUILDINGS, seed, episode))
        self._each[building].restart_race(0, seed, 0)

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        given = checked_actions(actions, self.actions, self.truncated)
        steps = [each.step(action) for each, action in zip(self._each, given, strict=True)]
        rewards, masked = zip(*steps, strict=True)
        return np.concatenate(rewards), np.concatenate(masked)

    def observations(self) -> NDArray[np.float32]:
        return np.concatenate([each.observations() for each in self._each])

    def action_masks(self) -> NDArray[np.bool_]:
        return np.concatenate([each.action_masks() for each in self._each])

    @property
    def started(self) -> NDArray[np.bool_]:
        return np.concatenate([each.started for each in self._each])

    @property
    def truncated(self) -> NDArray[np.bool_]:
        return np.concatenate([each.truncated for each in self._each])

    @property
    def elapsed_s(self) -> NDArray[np.float64]:
        return np.concatenate([each.elapsed_s for each in self._each])

    def statistics(self, building: int) -> EpisodeStatistics:
        return self._each[building].statistics(0)

    def state(self, building: int) -> State:
        return self._each[building].state(0)

    def frame(self, building: int) -> NDArray[np.uint8]:
        return self._each[building].frame(0)

    def _drawn(self, rng: np.random.Generator) -> Buildings:
        return Buildings(1, self._mix.draw(rng), None, self._most_steps, sight=self._sight)
