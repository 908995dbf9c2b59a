"""The same race at rising demand, to see where each controller saturates."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evaluation.comparison import Entrants, compare, factories, named
from evaluation.entrants import baselines
from evaluation.intervals import Estimate
from evaluation.tables import Table
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.files import StrPath
from utils.progress import tracked

DEMANDS = (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
EPISODES = 5
_TRACE_RIDERS = 5000


class Point(NamedTuple):
    demand: float
    time_to_destination_s: Estimate
    saturated_share: float  # of the episodes

    @property
    def saturated(self) -> bool:
        return self.saturated_share >= 0.5


@dataclass(frozen=True, repr=False)
class Sweep:
    subject: str  # what was played at each demand
    points: dict[str, list[Point]]  # by controller, up to the first that is saturated

    def saturates_at(self, name: str) -> float | None:
        """The least demand at which half the episodes or more are saturated, if any was tried."""
        last = self.points[name][-1]
        return last.demand if last.saturated else None

    def to_dict(self) -> dict[str, Any]:
        return {
            name: {
                "saturates_at": self.saturates_at(name),
                "demand": [point.demand for point in points],
                "mean_time_to_destination_s": [p.time_to_destination_s.mean for p in points],
                "saturated_share": [point.saturated_share for point in points],
            }
            for name, points in self.points.items()
        }

    def __repr__(self) -> str:
        return repr(sweep_table(self))


def sweep_demand(
    controllers: Entrants | None = None,
    scenario: Scenario | StrPath = "lobby",
    *,
    demands: Sequence[float] = DEMANDS,
    episodes: int = EPISODES,
    seed: int = 0,
    trust_code: bool = False,
) -> Sweep:
    """Controllers stay as they were tuned or trained for the scenario's own demand."""
    scenario = load_scenario(scenario)
    entrants = named(baselines(scenario) if controllers is None else controllers)
    racing = factories(entrants, scenario, seed, trust_code)
    scenario, subject = _shortened(scenario, episodes)
    points: dict[str, list[Point]] = {name: [] for name in racing}
    for demand in tracked(sorted(demands), "Sweeping the demand", len(demands)):
        result = compare(racing, scenario.scaled(demand), episodes=episodes, seed=seed)
        for name in result.names:
            share = result.saturated_episodes(name) / len(result.episodes[name])
            points[name].append(Point(demand, result.mean(name), share))
        racing = {name: make for name, make in racing.items() if not points[name][-1].saturated}
        if not racing:
            break
    return Sweep(subject, points)


def sweep_table(sweep: Sweep) -> Table:
    demands = [point.demand for point in max(sweep.points.values(), key=len)]
    rows = []
    for name, points in sweep.points.items():
        cells = ["SAT." if p.saturated else f"{p.time_to_destination_s.mean:.1f}" for p in points]
        rows.append([name, *cells, *[""] * (len(demands) - len(cells))])
    return Table(
        f"Mean time to destination (s) by demand, with no warmup: {sweep.subject}",
        ["controller", *(f"×{demand:g}" for demand in demands)],
        rows,
        ["SAT.: the queue kept growing in half the episodes or more."],
    )


def _shortened(scenario: Scenario, episodes: int) -> tuple[Scenario, str]:
    trace = scenario.trace
    if trace is None:
        return scenario, f"{episodes} episode{'s' * (episodes > 1)} at each demand"
    if len(trace) <= _TRACE_RIDERS:
        return scenario, "the trace, sped up"
    times_s = trace.arrivals["arrival_s"]
    start = int(np.argmin(times_s[_TRACE_RIDERS:] - times_s[:-_TRACE_RIDERS]))
    busiest = dataclasses.replace(scenario, trace=trace.part(start, start + _TRACE_RIDERS))
    return busiest, f"the trace's busiest {_TRACE_RIDERS:,} consecutive riders, sped up"
