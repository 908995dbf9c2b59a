"""What an environment's actions mean: cars for riders and calls, or a driver's moves."""

import numpy as np
from numpy.typing import NDArray

from simulator.batch import Batch
from simulator.environments.bounds import (
    any_building_bounds,
    driver_bounds,
    observation_bounds,
    raw_bounds,
)
from simulator.kernel.decision import Control, Decision, Move
from simulator.kernel.records import NONE
from simulator.scenario import Scenario
from simulator.worlds.decisions import Sight

# How long a call may be left with no car while all cars are idle. Every second of it is a step.
MOST_UNASSIGNED_S = 300.0

Choices = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Assigning:
    """An action is a car or, under buttons, the number of cars for no car yet."""

    control = Control.ASSIGN

    def __init__(self, scenario: Scenario, sight: Sight) -> None:
        self._cars = max(scenario.num_cars, sight.most_cars)
        self._has_calls = Decision.CALL in scenario.building.decisions
        self.count = self._cars + self._has_calls
        if sight.most_cars:
            self.bounds = any_building_bounds(sight.most_cars)
        else:
            self.bounds = (raw_bounds if sight.is_raw else observation_bounds)(scenario)
        last = f", and {self._cars} is no car yet" if self._has_calls else ""
        self.meaning = f"the cars are numbered 0 to {self._cars - 1}{last}"

    def masks(self, batch: Batch) -> Mask:
        masks = np.zeros((len(batch), self.count), bool)
        masks[:, : batch.installation.num_cars] = batch.eligible
        if not self._has_calls:
            return masks
        is_overdue = batch.active & (batch.time_s - batch.call()["arrival_s"] > MOST_UNASSIGNED_S)
        is_busy = batch.worlds.cars["assigned"].any(axis=1)
        masks[:, -1] = (is_busy | ~is_overdue) & (batch.decision != Decision.RIDER.value)
        return masks

    def choices(self, batch: Batch, actions: Choices, masked: Mask) -> Choices:
        """A masked action becomes the costliest eligible car."""
        cars = np.where(actions == self._cars, NONE, actions)
        if masked.any():
            worst = np.where(batch.eligible, batch.offers()["marginal_cost"], -np.inf).argmax(1)
            cars[masked] = worst[masked]
        return cars


class Driving:
    """An action is a `Move`."""

    control, count = Control.DRIVE, len(Move)
    meaning = f"the moves are numbered 0 to {count - 1}"

    def __init__(self, scenario: Scenario, sight: Sight) -> None:
        self.bounds = driver_bounds(scenario)

    def masks(self, batch: Batch) -> Mask:
        return batch.moves

    def choices(self, batch: Batch, actions: Choices, masked: Mask) -> Choices:
        """A masked action becomes the idlest move."""
        moves = batch.moves
        idlest = np.where(moves[:, Move.STAY], Move.STAY, moves.argmax(axis=1))
        return np.where(masked, idlest, actions)


ACTIONS: dict[str, type[Assigning | Driving]] = {"assign": Assigning, "drive": Driving}
