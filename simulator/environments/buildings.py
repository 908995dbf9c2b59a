"""What the environments share: a batch whose episodes start and end separately."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch, ChoiceError
from simulator.building import MAX_DURATION_S
from simulator.environments.actions import ACTIONS, Assigning, Driving
from simulator.episode import Episode
from simulator.evolver import state_of
from simulator.kernel.decision import Decision
from simulator.parts.draws import calls_among, first_call
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import State
from simulator.statistics import Statistics, measure
from simulator.stepping.own_riders import held_out_warmup_s, training_traffic
from simulator.tables.installation import install
from simulator.traffic import ARRIVAL, Arrivals, Traffic
from simulator.worlds.decisions import WHOLE_SIGHT, Sight
from utils.errors import InputError, check_number, check_whole, suggest
from utils.settings.seeds import Stream, generator
from utils.storage.files import StrPath

_DRAWS = 1000  # for an episode with a rider in it


@dataclass(frozen=True, eq=False)
class EpisodeStatistics(Statistics):
    """They equal the `Statistics` of a race that has the same figures."""

    # Whether the episode was stopped before its end. Its riders are delivered all the same.
    cut_short: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Statistics) and _figures(self) == _figures(other)

    def __hash__(self) -> int:
        return Statistics.__hash__(self)

    def __str__(self) -> str:
        note = "\nCUT SHORT: the riders who had come were delivered without the agent"
        return super().__str__() + note * self.cut_short


def _figures(statistics: Statistics) -> tuple[Any, ...]:
    return tuple(getattr(statistics, figure.name) for figure in fields(Statistics))


class Buildings:
    def __init__(
        self,
        count: int,
        scenario: Scenario | StrPath = "lobby",
        horizon: float | None = None,
        max_episode_steps: int | None = None,
        control: str = "assign",
        sight: Sight = WHOLE_SIGHT,
        **traffic: Any,
    ) -> None:
        if control not in list(ACTIONS):
            raise InputError(f"control cannot be {control!r}; {suggest(str(control), ACTIONS)}")
        self._most_steps = np.inf
        if max_episode_steps is not None and max_episode_steps != -1:  # -1 also means no limit
            check_whole("max_episode_steps", max_episode_steps, 1, 10**15)
            self._most_steps = max_episode_steps
        if horizon is not None:
            check_number("horizon", horizon, 0.001, MAX_DURATION_S)
        self._scenario, self._horizon = load_scenario(scenario, **traffic), horizon
        self._scenario.check_playable(horizon)
        self._training = training_traffic(self._scenario)
        self.actions, no_one = (
            ACTIONS[control](self._scenario, sight),
            [np.empty(0, ARRIVAL)] * count,
        )
        self.batch = Batch(
            install(self._scenario), no_one, control=self.actions.control, sight=sight
        )
        self.elapsed_s = np.zeros(count)  # in the last step
        self._steps, self._warmup_s = np.zeros(count, int), np.zeros(count)
        self.started = np.zeros(count, bool)
        self._has_calls = Decision.CALL in self.batch.installation.decisions
        # The last observation needs a subject, so at panels one more rider comes after the end.
        self._beyond: dict[int, Arrivals] = {}
        self._has_ended = np.ones(count, bool)
        self._episodes: dict[int, Episode] = {}  # of the buildings that have ended

    def restart(self, building: int, rng: np.random.Generator) -> None:
        """With riders to train on."""
        self._start(building, self._training, rng, 0.0)

    def restart_race(self, building: int, seed: int, episode: int) -> None:
        """With the riders of a comparison. Of a passenger list, only those held out will count."""
        rng = generator(Stream.TEST, seed, episode)
        self._start(building, self._scenario.source, rng, held_out_warmup_s(self._scenario))

    def step(self, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Returns the rewards, and in which buildings the action was masked.

        Not every library reads masks, so such an action is replaced by a poor one. That way a
        mistake never pays. The action for a building whose episode has ended is ignored.
        """
        batch, ended, masks = self.batch, self.truncated, self.action_masks()
        given, before_s = checked_actions(actions, self.actions, ended), batch.time_s
        given[ended] = masks[ended].argmax(axis=1)
        masked = ~masks[np.arange(len(given)), given]
        rewards = batch.step(self.actions.choices(batch, given, masked), "the agent")
        rewards[ended], self.elapsed_s = 0, np.where(ended, 0, batch.time_s - before_s)
        self._steps += 1
        for building in np.flatnonzero(~batch.active & ~self._has_ended).tolist():
            self._has_ended[building], self._episodes[building] = True, Episode.of(batch, building)
            if building in self._beyond:
                beyond = self._beyond.pop(building)
                # Unless plans hold, the clock has run on until the cars came to rest.
                beyond["arrival_s"] = beyond["arrival_s"].clip(batch.time_s[building])
                batch.expect(building, beyond)
        return rewards, masked & ~ended

    def observations(self) -> NDArray[np.float32]:
        rows = self.batch.observation()
        return rows.clip(*self.actions.bounds, out=rows)

    def action_masks(self) -> NDArray[np.bool_]:
        return self.actions.masks(self.batch)

    @property
    def truncated(self) -> NDArray[np.bool_]:
        return np.asarray(self._has_ended | (self._steps >= self._most_steps))

    def statistics(self, building: int) -> EpisodeStatistics:
        has_ended = bool(self._has_ended[building])
        episode = self._episodes[building] if has_ended else Episode.of(self.batch, building)
        figures = measure(episode, float(self._warmup_s[building]))
        return EpisodeStatistics(**vars(figures), cut_short=not has_ended)

    def state(self, building: int) -> State:
        return state_of(self.batch, building)

    def frame(self, building: int) -> NDArray[np.uint8]:
        from simulator.drawing import draw_frame  # matplotlib is slow to import

        return draw_frame(self.state(building))

    def _start(
        self, building: int, source: Traffic, rng: np.random.Generator, warmup_s: float
    ) -> None:
        self.batch.restart(building, self._arrivals(source, rng))
        self._steps[building], self._warmup_s[building] = 0, warmup_s
        self.started[building], self._has_ended[building] = True, False
        if not self._has_calls:
            beyond = self._beyond[building] = first_call(source.window(rng, 1))
            if self._scenario.trace is not None:  # a window lies anywhere in the list
                beyond["arrival_s"] = 0
            beyond["arrival_s"] += self._horizon or source.duration_s

    def _arrivals(self, source: Traffic, rng: np.random.Generator) -> Arrivals:
        for _ in range(_DRAWS):
            if calls_among(arrivals := source.episode(rng, self._horizon)):
                return arrivals
        raise InputError("no rider arrives before the horizon")


def checked_actions(
    actions: Any, space: Assigning | Driving, ignored: NDArray[np.bool_]
) -> NDArray[np.int64]:
    given, count = np.asarray(actions), len(ignored)
    if given.size != count or given.shape[:1] not in ((), (count,)):
        raise ChoiceError(
            f"each building needs one action, and there are {count}, but the actions have the "
            f"shape {given.shape}"
        )
    if given.dtype.kind not in "iu":
        raise ChoiceError(f"actions must be whole numbers, not of the type {given.dtype}")
    given = given.reshape(count)
    if (wrong := ((given < 0) | (given >= space.count)) & ~ignored).any():
        raise ChoiceError(f"the agent chose {given[wrong][0]}, but {space.meaning}")
    return given.astype(np.int64)
