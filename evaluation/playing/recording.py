"""Exploring in a race, and keeping its choices so that others can learn from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.episodes.files import CHOICE, EPISODE, StoredEpisodes
from controllers.heuristics import Random
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.kernel.decision import Control, Decision
from simulator.kernel.records import NONE
from simulator.scenario import Scenario
from simulator.stepping.questions import ControlName
from utils.errors import InputError
from utils.settings.seeds import Stream, generator

_DRAWN_AHEAD = 256  # decisions


class Explorer:
    """Gives a share `epsilon` of a batch's decisions to random cars or moves, and logs them all.

    Each episode has its own stream of chance, so every controller explores at the same decisions.
    """

    def __init__(
        self, controller: object, batch: Batch, epsilon: float, seed: int, first_episode: int
    ) -> None:
        episodes = range(first_episode, first_episode + len(batch))
        self._rngs = [generator(Stream.RECORDING, seed, episode) for episode in episodes]
        self._batch, self._epsilon, self._is_random = batch, epsilon, type(controller) is Random
        self._log: list[NDArray[Any]] = []
        self._counts = np.zeros(len(batch), np.int64)

    def assign(self, picks: Any, chooser: str) -> None:
        batch, step = self._batch, len(self._log) % _DRAWN_AHEAD
        if batch.decision[0] == Decision.PARK:  # such a controller plays alone, and is not recorded
            batch.assign(picks, chooser)
            return
        if not step:
            self._chance = np.stack([rng.random((_DRAWN_AHEAD, 2)) for rng in self._rngs], axis=2)
        picks, eligible = batch.as_choices(picks, chooser), batch.mask
        options, (whether, which) = np.maximum(eligible.sum(axis=1), 1), self._chance[step]
        drawn = (eligible.cumsum(axis=1) > (which * options)[:, None]).argmax(axis=1)
        cars = np.where(whether < self._epsilon, drawn, picks)

        # Any controller but `random` counts as certain of its pick.
        draws_lots = self._is_random & (batch.holder == NONE)
        own = np.where(draws_lots, 1 / options, cars == picks)
        logged = np.empty(len(batch), CHOICE)
        logged["car"] = cars
        logged["probability"] = (1 - self._epsilon) * own + self._epsilon * (cars != NONE) / options
        self._log.append(logged)
        self._counts += batch.active
        batch.assign(cars, chooser)

    def choices(self) -> list[NDArray[Any]]:
        """Of each building, as CHOICE records."""
        logged = np.array(self._log, CHOICE).reshape(-1, len(self._batch))
        return [logged[:count, building].copy() for building, count in enumerate(self._counts)]


def recorded_control(controls: Mapping[str, Control]) -> ControlName:
    """What all these controllers decide, since a file of episodes has one kind of choice."""
    by_control = {control: name for name, control in controls.items()}
    if Control.PARK in by_control:
        raise InputError(f"{by_control[Control.PARK]} parks cars, which episodes cannot store")
    if len(by_control) > 1:
        driver, other = by_control[Control.DRIVE], by_control[Control.ASSIGN]
        raise InputError(
            f"{driver} drives and {other} assigns: record each kind in a race of its own"
        )
    return "drive" if Control.DRIVE in by_control else "assign"


def as_stored(
    scenario: Scenario, labelled: Sequence[tuple[str, int, Episode]], epsilon: float, seed: int
) -> StoredEpisodes:
    """Episodes with the same riders stay together, so that a held-out end has riders of its own."""
    names = list(dict.fromkeys(name for name, *_ in labelled))
    episodes, choices, riders = [], [], []
    for name, _, episode in sorted(labelled, key=lambda each: each[1]):
        assert episode.choices is not None and episode.drawn is not None
        riders.append(episode.drawn)
        episodes.append((names.index(name), len(episode.choices), len(riders[-1])))
        choices.append(episode.choices)
    arrays = np.array(episodes, EPISODE), np.concatenate(choices), np.concatenate(riders)
    control = recorded_control({name: episode.control for name, _, episode in labelled})
    return StoredEpisodes(scenario, names, *arrays, epsilon=epsilon, seed=seed, control=control)
