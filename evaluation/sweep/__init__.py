"""The same race at rising demand, and the handling capacity at which a controller saturates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from controllers.catalogue.names import baselines
from evaluation.comparison import MAX_EPISODES, Entrants, factories, named
from evaluation.entrants.stored import Stored, held_out_from_s, stored_entrants, unlearned_seed
from evaluation.results.tables import Table, sentence
from evaluation.sweep.saturation import Capacity, DemandSearch, Point, Rate
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from utils.errors import check_whole
from utils.messages.notices import notify
from utils.settings.seeds import MAX_SEED
from utils.storage.files import StrPath
from utils.terminal.progress import LongWork

DEMANDS = (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
EPISODES = 5


@dataclass(frozen=True, repr=False)
class Sweep:
    subject: str  # what was played at each demand
    points: dict[str, list[Point]]  # by controller, up to the first that is saturated
    rate: Rate  # at a demand of 1
    capacities: dict[str, Capacity]  # by controller
    notes: list[str] = field(default_factory=list)

    def saturates_at(self, name: str) -> float | None:
        """The least demand at which half the episodes or more are saturated, if any was tried."""
        return next((point.demand for point in self.points[name] if point.saturated), None)

    def handling_capacity(self, name: str, bank: str | None = None) -> Rate | None:
        return self.capacities[name].building if bank is None else self.capacities[name].banks[bank]

    def to_dict(self) -> dict[str, Any]:
        entries = {}
        for name, points in self.points.items():
            rates = [self.rate.times(point.demand) for point in points]
            entries[name] = {
                "saturates_at": self.saturates_at(name),
                "handling_capacity": self.capacities[name].to_dict(),
                "demand": [point.demand for point in points],
                **{unit: [getattr(rate, unit) for rate in rates] for unit in Rate._fields},
                "mean_time_to_destination_s": [p.time_to_destination_s.mean for p in points],
                "saturated_share": [point.saturated_share for point in points],
            }
        return entries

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
    scenario.check_playable()
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    entrants = named(baselines(scenario) if controllers is None else controllers)
    stored = stored_entrants(entrants, scenario)
    seed = unlearned_seed(stored, [scenario], seed)
    makers = factories(entrants, scenario, seed, trust_code)
    search = DemandSearch(_held_out_part(scenario, stored), episodes, seed)
    points, capacities = {}, {}
    with LongWork("Sweeping the demand") as work:
        for number, (name, make) in enumerate(makers.items()):
            work.advance(number / len(makers))
            points[name] = search.points({name: make}, sorted(demands))
            capacities[name] = search.capacity({name: make}, points[name])
    for note in search.notes.values():
        notify(note)
    return Sweep(search.subject, points, search.rate(), capacities, list(search.notes.values()))


def _held_out_part(scenario: Scenario, stored: Sequence[Stored]) -> Scenario:
    """Without the riders of a passenger list from whom a policy has learned."""
    if (from_s := held_out_from_s(stored, scenario)) is None or (trace := scenario.trace) is None:
        return scenario
    first = int((trace.arrivals["arrival_s"] / scenario.demand).searchsorted(from_s))
    return replace(scenario, trace=trace.part(first, len(trace)))


def sweep_table(sweep: Sweep) -> Table:
    demands = sorted({point.demand for points in sweep.points.values() for point in points})
    rows = []
    for name, points in sweep.points.items():
        cells = {point.demand: _cell(point) for point in points}
        capacity = sweep.handling_capacity(name)
        rows.append([name, *(cells.get(demand, "") for demand in demands), str(capacity or "–")])
    labels = [f"×{d:g}\n{sweep.rate.times(d)}".replace(" ", "\n") for d in demands]
    share = ", and as a share of the population" if sweep.rate.population_percent_per_5min else ""
    notes = [
        f"Demand is in riders per 5 minutes at the busiest time{share}.",
        "The handling capacity is the most of that time's traffic that can be carried for hours.",
        "SAT.: the queue kept growing in half the episodes or more.",
    ]
    if any(cell.endswith("*") for row in rows for cell in row[1:]):
        notes.append("*: it did so in some, so do not quote that mean.")
    for name, capacity_of in sweep.capacities.items():
        if len(capacity_of.banks) > 1:
            each = (f"{bank} {rate or '–'}" for bank, rate in capacity_of.banks.items())
            notes.append(f"The banks' handling capacities under {name}: {', '.join(each)}.")
    return Table(
        f"Mean time to destination (s) by demand, with no warmup: {sweep.subject}",
        ["controller", *labels, "handling\ncapacity"],
        rows,
        notes + list(map(sentence, sweep.notes)),
    )


def _cell(point: Point) -> str:
    if point.saturated:
        return "SAT."
    return f"{point.time_to_destination_s.mean:.1f}" + ("*" if point.saturated_share else "")
