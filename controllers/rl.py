"""The controllers that ask an agent, and the features that it shows it."""

import numpy as np
from numpy.typing import NDArray

from controllers.networks.choosing import Chooser, NumPyChooser
from controllers.observations import split_features, zero_inputs
from controllers.parts.history import History
from controllers.parts.spec import AgentSpec
from controllers.protocol import BatchController, explore
from simulator.kernel.rows.flat import layout
from simulator.state import Rider, State
from simulator.worlds.decisions import Decisions
from utils.errors import InputError, check_number
from utils.hyper_params import HyperParams
from utils.machine.limits import jax_on_the_cpu
from utils.settings.seeds import Stream, generator

__all__ = ["FV", "NumFeatures", "RLAssigner", "RLDriver", "split_features", "zero_inputs"]


def NumFeatures(num_floors: int, num_elevators: int) -> int:
    return layout(num_floors, num_elevators).size


def FV(state: State, rider: Rider, num_floors: int) -> NDArray[np.float32]:
    """The flat feature vector of a decision. `simulator.kernel.rows.flat` lays it out."""
    if num_floors != state.building.floors:
        raise InputError(f"the state has {state.building.floors} floors, not {num_floors}")
    return np.asarray(state.as_batch(rider).features()[0])


def chooser_for(spec: AgentSpec) -> Chooser:
    """For weights that have been learned. Only a network or algorithm of one's own loads JAX."""
    if not spec.needs_jax:
        return NumPyChooser(spec)
    with jax_on_the_cpu():
        from controllers.neural.acting import QFunction

    return QFunction(spec)


class RLAssigner(BatchController):
    """Greedy, but for a share `epsilon` of random eligible cars.

    Exploration follows from `hparams.seed`, from how often the agent has been used, and from the
    first rider's time. So each new assigner explores differently, and a program repeats itself.
    """

    training_riders: int | None = None  # the benchmark cannot know, unless you set it

    def __init__(
        self, hparams: HyperParams, agent: Chooser | None = None, epsilon: float = 0
    ) -> None:
        check_number("epsilon", epsilon, 0, 1)
        if agent is None:
            from controllers.agents import DQNPureJax

            agent = DQNPureJax(hparams)
        self.hparams, self.agent = hparams, agent
        if self.agent.hparams.drives:
            raise InputError("this agent drives the cars: give it to RLDriver")
        self.epsilon, self._history = epsilon, History(self.agent.hparams)
        self._use, self.agent.uses = self.agent.uses, self.agent.uses + 1
        self._rng: np.random.Generator | None = None

    def pick_batch(self, batch: Decisions) -> NDArray[np.integer]:
        self.agent.hparams.check_fit(batch.installation.building.floors, batch.eligible.shape[1])
        self.last_rows = self._history.fill(self.agent.observer.rows(batch), batch.time_s)
        cars = self.agent.greedy(self.last_rows)
        if self._rng is None:
            moment = int(batch.time_s[:1].view(np.uint64)[0])
            self._rng = generator(Stream.EXPLORATION, self.hparams.seed, self._use, moment)
        return explore(self._rng, cars, batch.eligible, self.epsilon)


class RLDriver:
    """It makes the move that its agent prefers."""

    training_riders: int | None = None  # as for an assigner

    def __init__(self, agent: Chooser) -> None:
        if not agent.hparams.drives:
            raise InputError("this agent assigns: give it to RLAssigner")
        self.agent, self._history = agent, History(agent.hparams)

    def drive_batch(self, batch: Decisions) -> NDArray[np.integer]:
        self.agent.hparams.check_fit(batch.installation.building.floors, batch.eligible.shape[1])
        return self.agent.greedy(self._history.fill(self.agent.observer.rows(batch), batch.time_s))
