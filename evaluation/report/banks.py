"""A sheet for each bank: the calculation beside the simulation."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evaluation.results.paired import Results
from evaluation.results.tables import Table, number, percent, shown
from evaluation.studies.areas import bulk
from evaluation.studies.cases import Case, Design
from evaluation.studies.up_peak import Calculation, calculate
from evaluation.studies.words import bank_title, cars_in_words
from evaluation.sweep.saturation import Rate
from simulator.parts.banks import Bank
from simulator.parts.routes import with_partners

Cells = dict[str, str]  # by the name of their row
_CAPACITY = "handling capacity (persons per 5 minutes)"
_ROUND_TRIP, _INTERVAL = "round trip time (s)", "interval (s)"
_LOADING = "car loading, up from the lobby (persons)"
_SHARE = "the same, as a share of the rated load (%)"
NOTES = (
    "The calculation is of an up-peak, in which full cars only take riders up from the lobby. A "
    "simulated car need not leave full. A percentage beside a handling capacity is of the bank's "
    "population, and the simulated capacity is the highest demand that the bank keeps up with. "
    "± is the 95% confidence interval, and ~ marks a verdict that could change within it."
)


def bank_sheets(design: Design, name: str, smallest: Mapping[str, Design]) -> list[Table]:
    """Each bank's is of its `smallest` design, if it has one."""
    designs = [smallest.get(bank.name, design) for bank in design.scenario.banks]
    return [_sheet(own, name, own.scenario.banks[place]) for place, own in enumerate(designs)]


class _Loading(NamedTuple):
    """Of a bank's mean car, with its mean rider."""

    room: float
    rated_kg: float
    places: float
    mass_kg: float

    @classmethod
    def of(cls, design: Design, name: str, bank: Bank) -> "_Loading":
        cars, kinds = design.cars(bank), design.scenario.rider_kinds
        sizes = [(each.decks * each.capacity, each.decks * each.masses_kg[0]) for each in cars]
        riders = design.cases[0].of_bank(bank.name).counted_riders(name)
        counts = np.bincount(riders["kind"], minlength=len(kinds)) + (not len(riders))
        rider = np.average([(kind.places, kind.mass_kg) for kind in kinds], 0, counts)
        return cls(*np.average(sizes, 0, [each.count for each in cars]), *rider)

    def persons(self, load_factor: float) -> float:
        return load_factor * self.room / self.places

    def cells(self, persons: float) -> Cells:
        share = 100 * persons * self.mass_kg / self.rated_kg
        return {_LOADING: number(persons), _SHARE: number(share)}


def _sheet(design: Design, name: str, bank: Bank) -> Table:
    scenario, cars, loading = design.scenario, design.cars(bank), _Loading.of(design, name, bank)
    columns = {"calculated": _calculated(calculate(scenario, bank), loading)}
    for case in design.cases:
        if bank.name in case.result.banks and (not case.test or case.test.applies_to(bank.name)):
            title = f"simulated: {case.test.name}" if case.test else "simulated"
            columns[title] = _simulated(case, name, bank, loading)
    names = dict.fromkeys(row for cells in reversed(columns.values()) for row in cells)
    rows = [[row, *(cells.get(row, "") for cells in columns.values())] for row in names]
    notes = [
        f"Shaft area: {bulk(cars)[0]:.1f} m².",
        f"Floors: {scenario.building.describe(bank.floors, ' to ')}.",
    ]
    if people := bank.population(scenario.building):
        notes.append(f"Population: {people:,.0f}.")
    lobby = scenario.building.main_entrance(bank.floors)
    doors = [floor for floor in bank.floors if scenario.building.entrance_weights[floor]]
    if len(doors) > max(each.decks for each in cars):
        label = scenario.building.labels[lobby]
        notes.append(
            f"Round trips, loads and queues are of floor {label}, and not of its other entrances."
        )
    title = f"{bank_title(bank.name)}: {cars_in_words(cars)}"
    return Table(title, ["", *columns], [row for row in rows if any(row[1:])], notes)


def _calculated(own: Calculation | None, loading: _Loading) -> Cells:
    if own is None:
        return {}
    return {
        _CAPACITY: str(Rate(own.riders_per_5min, own.population_percent_per_5min)),
        _ROUND_TRIP: number(own.round_trip_s),
        _INTERVAL: number(own.interval_s),
        **loading.cells(own.riders_per_car),
        "probable stops": number(own.stops),
    }


def _simulated(case: Case, name: str, bank: Bank, loading: _Loading) -> Cells:
    own = case.of_bank(bank.name)
    overall = own.overall(name)
    mean_queue, longest_queue = lobby_queue(own, name, bank)
    verdict = (
        case.verdicts[name].get(bank.name, "") if case.test else "saturated" * overall.saturated
    )
    return {
        "verdict": str(verdict),
        _CAPACITY: str((case.sweep and case.sweep.handling_capacity(name, bank.name)) or ""),
        _ROUND_TRIP: number(overall.round_trip_s),
        _INTERVAL: number(overall.lobby_interval_s),
        **loading.cells(loading.persons(overall.load_factor)),
        "car loading, down to the lobby (persons)": number(
            loading.persons(overall.arrival_load_factor)
        ),
        "probable stops": "",
        "mean waiting time (s)": shown(own.mean(name, "mean_wait_s")),
        "95th-percentile waiting time (s)": number(overall.p95_wait_s),
        "longest waiting time (s)": number(overall.max_wait_s),
        "mean time to destination (s)": shown(own.mean(name)),
        "riders who gave up (%)": percent(overall.share_gave_up) if overall.gave_up else "",
        "mean queue at the lobby (persons)": number(mean_queue),
        "longest queue at the lobby (persons)": f"{longest_queue}",
    }


def lobby_queue(result: Results, name: str, bank: Bank) -> tuple[float, int]:
    """How many wait for the bank at its main entrance, on both levels of double decks: the mean
    while calls count, and the most in any episode."""
    building, cars = result.scenario.building, [result.scenario.cars[i] for i in bank.tables]
    is_lobby = with_partners(building, cars, [building.main_entrance(bank.floors)])
    waited_s, length_s, longest = 0.0, 0.0, 0
    for episode in result.episodes[name]:
        rides = result.scope.rides(episode)
        rides = rides[is_lobby[rides["origin"]]]
        waited_s += (rides["pickup_s"] - rides["arrival_s"]).sum()
        length_s += result.scope.length_s(episode)
        come_s, gone_s = np.sort(rides["arrival_s"]), np.sort(rides["pickup_s"])
        queue = come_s.searchsorted(come_s, "right") - gone_s.searchsorted(come_s, "right")
        longest = max(longest, int(queue.max(initial=0)))
    return waited_s / length_s if length_s else math.nan, longest
