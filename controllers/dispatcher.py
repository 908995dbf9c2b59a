"""How another program uses a policy: the facts of a call go in, and a car comes out."""

import copy
from typing import NamedTuple, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from controllers.catalogue.names import Entrant, entrant_name, factory
from controllers.rl import RLAssigner
from simulator.batch import ChoiceError
from simulator.facts import FactReader
from simulator.facts.cars import Facts
from simulator.kernel.decision import Control
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import State
from simulator.stepping.questions import control_of, is_controller
from utils.errors import InputError
from utils.storage.files import StrPath

__all__ = ["Dispatcher", "Offer"]


class Offer(TypedDict):
    """What the plans predict if one car takes the call. None is a figure that does not apply."""

    car: int
    eligible: bool
    wait_s: float | None
    time_to_destination_s: float | None
    delay_to_others_s: float | None
    cost: float | None
    network_added: float | None


class _Answer(NamedTuple):
    facts: str  # as text, since the caller may go on to change its own
    state: State
    car: int


class Dispatcher:
    """For one building with destination calls. `policy` is whatever `compare.py` takes."""

    def __init__(
        self,
        policy: Entrant,
        scenario: Scenario | StrPath,
        *,
        seed: int = 0,
        trust_code: bool = False,
    ) -> None:
        self.scenario, self._name = load_scenario(scenario), entrant_name(policy)
        self._reader = FactReader(self.scenario)
        self._new_controller = factory(policy, self.scenario, seed, trust_code)
        self._controller = self._new_controller()
        self._last: _Answer | None = None
        if not is_controller(self._controller) or control_of(self._controller) == Control.DRIVE:
            raise InputError(f"{self._name} does not assign riders, so it cannot be a dispatcher")

    def pick(self, facts: Facts) -> int:
        """The car for the rider who calls. Facts that come twice in a row are one rider's."""
        if answer := self._answer_to(text := repr(facts)):
            return answer.car
        state = self._reader.state(facts)
        car = self._controller.pick(state, state.rider)
        is_a_number = isinstance(car, int | np.integer) and not isinstance(car, bool)
        if not is_a_number or car not in np.flatnonzero(state.eligible):
            raise ChoiceError(f"{self._name} chose car {car!r}, which cannot serve {state.rider}")
        self._last = _Answer(text, state, int(car))
        return int(car)

    def explain(self, facts: Facts) -> list[Offer]:
        """An offer for each car. Ask just before or just after `pick`: it changes nothing."""
        answer = self._answer_to(repr(facts))
        state = answer.state if answer else copy.copy(self._reader).state(facts)
        added = self._added_by_network(state, is_picked=answer is not None)
        return [_offer(state, car, added) for car in range(self.scenario.num_cars)]

    def end_episode(self) -> None:
        """Forget the traffic so far, so that the time can start again."""
        self._reader.end_episode()
        self._controller = self._new_controller()
        self._last = None

    def _answer_to(self, facts: str) -> _Answer | None:
        return self._last if self._last and self._last.facts == facts else None

    def _added_by_network(self, state: State, is_picked: bool) -> NDArray[np.float64] | None:
        """Per car, in units of the cost. Only differences matter, so the least is 0."""
        assigner = self._controller
        if not isinstance(assigner, RLAssigner) or assigner.agent.hparams.on_policy:
            return None
        agent = assigner.agent
        if not is_picked:
            assigner = copy.deepcopy(assigner, {id(agent): agent})
            assigner.pick(state, state.rider)
        unit = agent.hparams.scale * agent.observer.unit(state.as_batch())
        values = agent.preferences(assigner.last_rows)[0].astype(float)
        added = -unit * values - np.where(state.eligible, state.marginal_cost, 0)
        return np.asarray(added - added.min())


def _offer(state: State, car: int, added: NDArray[np.float64] | None) -> Offer:
    if not state.eligible[car]:
        return cast(Offer, dict.fromkeys(Offer.__annotations__) | {"car": car, "eligible": False})
    batch = state.as_batch()
    before_s = batch.planned_dropoffs_s(0, car, with_subject=False)
    after_s = batch.planned_dropoffs_s(0, car, with_subject=True)
    return Offer(
        car=car,
        eligible=True,
        wait_s=float(state.pickup_s[car] - state.time_s),
        time_to_destination_s=float(after_s[-1] - state.time_s),
        delay_to_others_s=float(np.sum(after_s[:-1] - before_s)),
        cost=float(state.marginal_cost[car]),
        network_added=None if added is None else float(added[car]),
    )
