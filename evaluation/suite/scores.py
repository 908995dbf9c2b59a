"""The scores of a task's race, and of a suite's. docs/reference/benchmark.md defines them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from evaluation.comparison import Comparison
from evaluation.intervals import Estimate, estimate, mean_of, with_runs
from evaluation.results.paired import MEANS
from evaluation.results.tables import TIME, WAIT, Table, as_notice, number, shown
from simulator.statistics import COUNTS
from simulator.tasks import BUDGET_RIDERS, Task
from utils.machine.version import version
from utils.messages.words import plural

REFERENCE = "tuned-etd"
_LEAST = -100.0
_FLOOR = "No score is below -100, which is also that of a driver who has abandoned riders."
_EXEMPT = "† is a baseline that reads plans, or assigns, where the task allows others neither."
_OVER = f"* is not known to be within the budget of {BUDGET_RIDERS:,} simulated riders."


class Standing(NamedTuple):
    """Whether an entrant has kept to a task's rules."""

    is_exempt: bool
    riders: int | None  # the most that were simulated for any of its runs, if that is known

    @property
    def is_within_budget(self) -> bool:
        return self.riders is not None and self.riders <= BUDGET_RIDERS

    @property
    def marks(self) -> str:
        return " †" * self.is_exempt + " *" * (not self.is_within_budget)


@dataclass(frozen=True, eq=False, repr=False)
class TaskResult:
    task: Task
    races: Sequence[Comparison]  # one for each test building
    standings: Mapping[str, Standing]  # of those who played
    not_played: Mapping[str, str]  # why
    notices: Sequence[str]

    def mean(self, name: str, figure: str) -> float:
        """Over the test buildings."""
        return fmean(race.mean(name, figure).mean for race in self.races)

    def run_scores(self, name: str) -> list[float]:
        """A percentage for each of an entrant's runs."""
        return list(np.mean([_scores(race, name)[0] for race in self.races], axis=0).tolist())

    def score(self, name: str) -> Estimate:
        """Its interval covers the luck of the riders and, for several runs, that of training."""
        each = (_scores(race, name) for race in self.races)
        episodes = mean_of([Estimate(fmean(runs), margin) for runs, margin in each])
        return with_runs(episodes, self.task.episodes * len(self.races), self.run_scores(name))

    def to_dict(self) -> dict[str, Any]:
        """A race's document, with the scores."""
        each = [race.to_dict() for race in self.races]
        document = each[0] if len(each) == 1 else _mean_race(self.task, each)
        for name, entry in document["controllers"].items():
            standing, score = self.standings[name], self.score(name)
            entry |= {"score": score.mean, "score_interval": score.interval}
            entry |= {"run_scores": self.run_scores(name), "exempt": standing.is_exempt}
            entry |= {"riders_simulated": standing.riders}
            entry |= {"within_budget": standing.is_within_budget}
        about = {"task": self.task.id, "seed": None, "not_played": dict(self.not_played)}
        return document | about | {"notices": list(self.notices)}

    def table(self) -> Table:
        rows = [
            {
                "controller": name + standing.marks,
                "runs": str(self.races[0].run_count(name)),
                "riders\nsimulated": "unknown"
                if standing.riders is None
                else f"{standing.riders:,}",
                WAIT: number(self.mean(name, "mean_wait_s")),
                TIME: number(self.mean(name, "mean_time_to_destination_s")),
                "cost": number(self.mean(name, "mean_cost")),
                "score (%)": shown(self.score(name)),
            }
            for name, standing in self.standings.items()
        ]
        episodes, buildings = f"{self.task.episodes} episodes", len(self.races)
        title = f"{self.task.id}: {episodes}" + f" in each of {buildings} buildings" * (
            buildings > 1
        )
        return Table.of(title, rows, _notes([self], self.standings))

    def __repr__(self) -> str:
        return repr(self.table())


@dataclass(frozen=True, eq=False, repr=False)
class SuiteResult:
    name: str
    entrants: Sequence[str]
    tasks: Mapping[str, TaskResult]

    @property
    def races(self) -> list[Comparison]:
        return [race for result in self.tasks.values() for race in result.races]

    @property
    def notices(self) -> list[str]:
        return _notices(list(self.tasks.values()))

    def score(self, name: str) -> Estimate | None:
        own = [result for result in self.tasks.values() if name in result.standings]
        return suite_score([(r.score(name), r.standings[name]) for r in own], len(self.tasks))

    def to_dict(self) -> dict[str, Any]:
        scores = {name: self.score(name) for name in self.entrants}
        return {
            "suite": self.name,
            "tasks": {task: result.to_dict() for task, result in self.tasks.items()},
            "scores": {name: score and score.mean for name, score in scores.items()},
            "notices": self.notices,
            "hoistway_version": version(),
        }

    def table(self) -> Table:
        def cell(result: TaskResult, name: str) -> str:
            if name not in result.standings:
                return "not played"
            runs = result.races[0].run_count(name)
            count = f" ({runs} {plural('run', runs)})" * (name in result.races[0].runs)
            return shown(result.score(name)) + result.standings[name].marks + count

        rows = [
            [task, *(cell(result, name) for name in self.entrants)]
            for task, result in self.tasks.items()
        ]
        scores = map(self.score, self.entrants)
        rows.append(["score", *(shown(score) if score else "none" for score in scores)])
        title = f"Suite {self.name}: scores in percent"
        return Table(
            title, ["task", *self.entrants], rows, _notes(list(self.tasks.values()), self.entrants)
        )

    def __repr__(self) -> str:
        return repr(self.table())


def suite_score(played: Collection[tuple[Estimate, Standing]], tasks: int) -> Estimate | None:
    """The mean of an entrant's scores, if it has played all that many tasks within its budget."""
    if len(played) < tasks or not all(standing.is_within_budget for _, standing in played):
        return None
    return mean_of([score for score, _ in played])


def _scores(race: Comparison, name: str) -> tuple[list[float], float]:
    """Each run's score in one building, and the margin that the episodes give their mean."""
    reference = race.statistics[REFERENCE]
    riders, theirs = np.array([(s.riders - s.took_stairs, s.mean_cost) for s in reference]).T
    whole = estimate(theirs, riders).mean
    runs = np.reshape([each.mean_cost for each in race.statistics[name]], (-1, len(riders)))
    saved = 100 * (theirs - runs) / whole
    # The waits of riders who were never fetched were cut off, so such a run may look too cheap.
    has_abandoned = np.reshape([each.is_abandoned for each in race.episodes[name]], runs.shape)
    scores = np.array([estimate(own, riders).mean for own in saved])
    is_least = has_abandoned.any(axis=1) | (scores < _LEAST)
    saved[is_least], scores[is_least] = _LEAST, _LEAST
    return scores.tolist(), estimate(saved.mean(axis=0), riders).margin or 0.0


def _mean_race(task: Task, races: list[dict[str, Any]]) -> dict[str, Any]:
    """Means are over the buildings, and counts are their sums."""
    entries = {}
    for name, first in races[0]["controllers"].items():
        own = [race["controllers"][name] for race in races]
        entries[name] = {
            **{key: sum(each[key] for each in own) for key in (*COUNTS, "saturated_episodes")},
            **{figure: fmean(each[figure] for each in own) for figure in MEANS},
            **{key: first[key] for key in ("policy", "runs") if key in first},
            "mean_cost_by_building": [each["mean_cost"] for each in own],
        }
    return races[0] | {"controllers": entries, "scenario": task.id}


def _notes(results: list[TaskResult], names: Collection[str]) -> list[str]:
    played = [(result, name) for result in results for name in result.standings if name in names]
    standings = [result.standings[name] for result, name in played]
    notes = [f"A score is the share of {REFERENCE}'s cost that is saved. ± is its 95% interval."]
    notes += [_FLOOR] * any(_LEAST in result.run_scores(name) for result, name in played)
    notes += [_EXEMPT] * any(standing.is_exempt for standing in standings)
    notes += [_OVER] * (not all(standing.is_within_budget for standing in standings))
    for result in results:
        unplayed = result.not_played.items()
        notes += [f"{name} has not played {result.task.id}: {why}." for name, why in unplayed]
    return notes + list(map(as_notice, _notices(results)))


def _notices(results: list[TaskResult]) -> list[str]:
    return list(dict.fromkeys(notice for result in results for notice in result.notices))
