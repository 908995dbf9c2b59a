"""Every value of a scenario as the report states it, with a mark on those that are defaults."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from evaluation.results.tables import Row, Table
from evaluation.studies.areas import shaft_m2
from evaluation.studies.words import TERMS, value_in_words
from simulator.building import Cars
from simulator.people import shares_of
from simulator.scenario import Scenario
from simulator.traffic import entrance_use

DEFAULT = " †"
_CARS_IN_A_TABLE = 4
_IN_THE_FLOORS = (
    "floors",
    "lowest_floor",
    "floor_names",
    "floor_height_m",
    "population",
    "entrances",
    "entrance_shares",
)


def assumption_tables(scenario: Scenario) -> list[Table]:
    kinds = [_kinds(scenario)] if scenario.riders else []
    return [_floors(scenario), _building(scenario), *_cars(scenario), *kinds, _people(scenario)]


def _mark(scenario: Scenario, table: str, key: str, index: int = 0) -> str:
    return "" if scenario.was_given(table, key, index) else DEFAULT


def _keys(table: str, but: Iterable[str] = ()) -> list[str]:
    keys = (key.removeprefix(f"{table}.") for key in TERMS if key.startswith(f"{table}."))
    return [key for key in keys if key not in but]


def _stated(scenario: Scenario, table: str, key: str, value: Any, index: int = 0) -> str:
    words = "none" if value in (None, ()) else value_in_words(f"{table}.{key}", value)
    return words + _mark(scenario, table, key, index)


def _listing(scenario: Scenario, table: str, values: dict[str, Any]) -> list[list[str]]:
    return [
        [TERMS[f"{table}.{k}"].label, _stated(scenario, table, k, v)] for k, v in values.items()
    ]


def _floors(scenario: Scenario) -> Table:
    """Neighbouring floors that are alike share a row."""
    building, banks = scenario.building, scenario.banks
    shares = entrance_use(building, scenario.served_trips)
    height, people, entrance = (
        _mark(scenario, "building", key)
        for key in ("floor_height_m", "population", "entrance_shares")
    )

    def facts(floor: int) -> Row:
        below, is_entrance = min(floor, building.floors - 2), floor in building.entrance_indices
        storey_m, count = (
            building.levels_m[below + 1] - building.levels_m[below],
            building.occupants[floor],
        )
        equal = "equal" if count else "0"
        return {
            "storey\nheight (m)": f"{storey_m:.4g}{height}",
            "people\nper floor": (equal if building.population is None else f"{count:g}") + people,
            "share as\nan entrance": f"{100 * shares[floor]:.3g}%{entrance}"
            if is_entrance
            else "–",
            "served by": ", ".join(bank.name for bank in banks if floor in bank.floors) or "none",
        }

    alike = groupby(range(building.floors), facts)
    rows = [{"floors": building.describe(list(floors), " to "), **cells} for cells, floors in alike]
    is_counted = building.floor_names or scenario.was_given("building", "floors")
    title = f"{building.floors} floors{'' if is_counted else DEFAULT}"
    title += f", {building.levels_m[-1]:g} m of travel"
    if total := building.total_population:
        title += f", {total:,.0f} people who need a lift"
    notes = [
        f"The main entrance of bank {bank.name} is floor {building.labels[floor]}."
        for bank in banks
        if (floor := building.main_entrance(bank.floors)) != building.lobby_index
    ]
    return Table.of(title, rows[::-1], notes)


def _building(scenario: Scenario) -> Table:
    building = scenario.building
    values = {key: getattr(building, key) for key in _keys("building", but=_IN_THE_FLOORS)}
    values["lobby"] = f"floor {building.labels[building.lobby_index]}"
    values["sky_lobbies"] = _named(scenario, building.sky_lobby_indices)
    panels = [floor for floor in range(building.floors) if building.has_panel[floor]]
    values["destination_floors"] = _named(scenario, panels)
    if isinstance(building.parking, tuple):
        homes = (building.labels[building.index(floor)] for floor in building.parking)
        values["parking"] = f"wait at {', '.join(homes)}, from car 1 on"
    has_effect = {
        "destination_floors": building.has_mixed_calls,
        "reassign": building.has_buttons,
        "walk_s": bool(panels),
        "change_s": scenario.has_routes,
    }
    values = {key: value for key, value in values.items() if has_effect.get(key, True)}
    keys = _keys("objective", but=() if scenario.behaviour.patience_s else ("give_up",))
    weights = {key: getattr(scenario.objective, key) for key in keys}
    rows = _listing(scenario, "building", values) + _listing(scenario, "objective", weights)
    return Table("The building and its control", ["", "assumed"], rows, [])


def _named(scenario: Scenario, floors: Sequence[int]) -> str | None:
    return scenario.building.describe(floors, " to ") if floors else None


def _cars(scenario: Scenario) -> list[Table]:
    """A column for each [[cars]] table."""
    columns, first = [], 1
    for index, cars in enumerate(scenario.timed_cars):
        bank = next(bank for bank in scenario.banks if index in bank.tables)
        numbers = f"car {first}" if cars.count == 1 else f"cars {first} to {first + cars.count - 1}"
        values, first = _of_cars(scenario, cars), first + cars.count
        cells = [_stated(scenario, "cars", key, value, index) for key, value in values.items()]
        columns.append([f"{bank.name}:\n{numbers}", *cells])
    labels = ["", *(TERMS[f"cars.{key}"].label for key in _keys("cars", but=["bank"]))]
    has_decks = any(cars.decks > 1 for cars in scenario.cars)
    notes = [
        "Loads, masses and door power are of one deck. A trip within a pair of floors is on foot."
    ]
    notes *= has_decks
    tables = []
    for start in range(0, len(columns), _CARS_IN_A_TABLE):
        header, *rows = map(
            list, zip(labels, *columns[start : start + _CARS_IN_A_TABLE], strict=True)
        )
        tables.append(Table("The cars", header, rows, notes))
    return tables


def _of_cars(scenario: Scenario, cars: Cars) -> dict[str, Any]:
    """With the values that follow from others worked out."""
    rated_kg, empty_kg = cars.masses_kg
    clock = (map(scenario.clock.text, map(float, outage)) for outage in cars.out_of_service)
    return {key: getattr(cars, key) for key in _keys("cars", but=["bank"])} | {
        "serves": _named(scenario, cars.served(scenario.building)),
        "rated_load_kg": round(rated_kg),
        "car_mass_kg": round(empty_kg),
        "shaft_m2": round(shaft_m2(cars), 2),
        "out_of_service": "; ".join(map(" to ".join, clock)) or "never",
    }


def _kinds(scenario: Scenario) -> Table:
    shares, rows = shares_of(scenario.riders), []
    for index, (kind, share) in enumerate(zip(scenario.riders, shares, strict=True)):
        is_open = list(map(kind.may_use, scenario.cars))
        banks = (bank.name for bank in scenario.banks if any(is_open[i] for i in bank.tables))
        values = {
            "share": f"{100 * share / (shares.sum() or 1):.3g}%",
            "places": kind.places,
            "mass_kg": kind.mass_kg,
            "transfer_s": "the car's" if kind.transfer_s is None else kind.transfer_s,
            "banks": ", ".join(banks),
        }
        cells = {
            TERMS[f"riders.{k}"].label: _stated(scenario, "riders", k, v, index)
            for k, v in values.items()
        }
        rows.append({"kind": kind.name} | cells)
    notes = ["Each trip's kind is drawn by these shares, among the kinds that can make it."]
    return Table.of("Kinds of rider", rows, notes)


def _people(scenario: Scenario) -> Table:
    own = scenario.behaviour
    values = {key: getattr(own, key) for key in _keys("behaviour")}
    values["patience_s"] = own.patience_s or "no one gives up"
    if not own.door_holds:
        del values["door_hold_s"]
    rows = _listing(scenario, "behaviour", values)
    if not scenario.riders:
        rows.insert(0, ["each rider", f"75 kg, one place{DEFAULT}"])
    notes = ["These are assumptions, unless they were measured in this building."]
    return Table("Behaviour", ["", "assumed"], rows, notes)
