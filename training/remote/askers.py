"""The buildings that ask the server for cars, each with its count of recent traffic."""

from typing import Any

from simulator.facts import FactReader, state_from_facts
from simulator.scenario import Scenario
from simulator.state import State


class Asker:
    """One building: that of a client id, or else that of a connection."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._reader = scenario, FactReader(scenario)
        self._asked: int | None = None

    def state(self, facts: Any) -> State:
        """Facts that come twice in a row are one rider's, as after a lost answer."""
        if (asked := hash(repr(facts))) == self._asked:
            return state_from_facts(self._scenario, {**facts, "recent": self._reader.recent})
        state, self._asked = self._reader.state(facts), asked
        return state
