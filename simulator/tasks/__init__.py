"""The benchmark's tasks. docs/reference/benchmark.md has their rules.

A task never changes. Each has a file with its own scenarios and tuned ETD's weights for them, in
which every key has a value, so that a new default does not move it either.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from simulator.mixes.mix import Mix, training_from_dict
from simulator.scenario import Scenario
from simulator.scenario_files import scenario_from_dict
from simulator.stepping.questions import ControlName
from simulator.traffic import Arrivals
from simulator.worlds.decisions import Sight
from utils.errors import InputError, suggest
from utils.settings.seeds import Stream, generator

BUDGET_RIDERS = 5_000_000
NAMESPACE = "Hoistway"  # of their ids in Gymnasium


class TestBuilding(NamedTuple):
    scenario: Scenario
    weights: dict[str, Any]  # of tuned ETD


@dataclass(frozen=True)
class Task:
    id: str
    number: int  # which seeds its test riders
    control: ControlName
    observation: Literal["plans", "raw"]
    episodes: int = 50  # in each of its test buildings

    @property
    def path(self) -> Path:
        name, _, version = self.id.rpartition("-")
        return Path(__file__).parent / version / f"{name}.json"

    @property
    def training(self) -> Scenario | Mix:
        return _contents(self)[0]

    @property
    def tests(self) -> tuple[TestBuilding, ...]:
        return _contents(self)[1]

    @property
    def sight(self) -> Sight:
        """What its agent is shown."""
        source = self.training
        most_cars = source.span("cars")[1] if isinstance(source, Mix) else 0
        return Sight(self.observation == "raw", most_cars)

    def test_riders(self, building: int) -> list[Arrivals]:
        """Of each episode in one of its `tests`."""
        source = self.tests[building].scenario.source
        rngs = (generator(Stream.BENCHMARK, self.number, building, n) for n in range(self.episodes))
        return list(map(source.episode, rngs))


SUITES = {
    "v1": (
        Task("Assign-Lunch-v1", 1, "assign", "plans"),
        Task("Assign-Raw-v1", 2, "assign", "raw"),
        Task("Buttons-Lunch-v1", 3, "assign", "plans"),
        Task("People-Lunch-v1", 4, "assign", "plans"),
        Task("Drive-CritesBarto-v1", 5, "drive", "raw"),
        Task("Drive-Lunch-v1", 6, "drive", "raw"),
        Task("AnyBuilding-v1", 7, "assign", "plans", episodes=4),
    )
}
TASKS = {task.id: task for suite in SUITES.values() for task in suite}


def find_task(name: object) -> Task:
    """By its id, which may be written as Gymnasium's."""
    task = TASKS.get(str(name).rpartition(f"{NAMESPACE}/")[2])
    if task is None:
        raise InputError(f"there is no task {name!r}; {suggest(str(name), TASKS)}")
    return task


@cache
def _contents(task: Task) -> tuple[Scenario | Mix, tuple[TestBuilding, ...]]:
    """A task with no `training` of its own is trained in its one test building."""
    document = json.loads(task.path.read_text())
    tests = tuple(
        TestBuilding(scenario_from_dict(each["scenario"], each["name"]), each["tuned_etd"])
        for each in document["tests"]
    )
    training = document.get("training")
    return training_from_dict(training) if training else tests[0].scenario, tests
