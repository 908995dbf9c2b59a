"""A scenario's keys and cars, as a client reads them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evaluation.studies.variants import as_typed, target
from simulator.building import Cars
from simulator.scenario import Scenario
from utils.messages.words import plural


class Term(NamedTuple):
    label: str
    unit: str = ""  # "%" is for a share


TERMS = {
    "demand": Term("factor on the demand"),
    "start": Term("clock at the start"),
    "building.floors": Term("floors"),
    "building.lowest_floor": Term("lowest floor"),
    "building.floor_names": Term("floor names"),
    "building.floor_height_m": Term("storey height", "m"),
    "building.population": Term("people on a floor"),
    "building.lobby": Term("main lobby"),
    "building.entrances": Term("entrances"),
    "building.entrance_shares": Term("use of the entrances", "%"),
    "building.calls": Term("landing calls"),
    "building.destination_floors": Term("floors with destination panels"),
    "building.reassign": Term("calls may move to another car"),
    "building.walk_s": Term("walk from the panel to the car", "s"),
    "building.parking": Term("idle cars"),
    "building.sky_lobbies": Term("sky lobbies"),
    "building.change_s": Term("time to change cars or levels", "s"),
    "cars.bank": Term("bank"),
    "cars.count": Term("number of cars"),
    "cars.serves": Term("floors served"),
    "cars.decks": Term("decks"),
    "cars.rated_load_kg": Term("rated load", "kg"),
    "cars.capacity_factor": Term("capacity factor", "%"),
    "cars.capacity": Term("capacity", "persons"),
    "cars.shaft_m2": Term("shaft area of a car", "m²"),
    "cars.speed_m_s": Term("rated speed", "m/s"),
    "cars.acceleration_m_s2": Term("acceleration", "m/s²"),
    "cars.jerk_m_s3": Term("jerk", "m/s³"),
    "cars.start_delay_s": Term("start delay", "s"),
    "cars.levelling_s": Term("levelling delay", "s"),
    "cars.turn_s": Term("delay on reversing", "s"),
    "cars.advance_opening_s": Term("advance door opening", "s"),
    "cars.door_open_s": Term("door opening time", "s"),
    "cars.dwell_s": Term("door dwell", "s"),
    "cars.door_close_s": Term("door closing time", "s"),
    "cars.reopenings": Term("door reopenings at a stop, at most"),
    "cars.transfer_s": Term("transfer time of a rider", "s"),
    "cars.out_of_service": Term("out of service"),
    "cars.car_mass_kg": Term("mass of the empty car", "kg"),
    "cars.balance": Term("counterweight balance", "%"),
    "cars.efficiency": Term("drive efficiency", "%"),
    "cars.regeneration": Term("regeneration", "%"),
    "cars.friction_n": Term("friction", "N"),
    "cars.door_w": Term("door power", "W"),
    "cars.idle_w": Term("standing power", "W"),
    "traffic.duration_s": Term("duration", "s"),
    "traffic.riders_per_5min": Term("demand", "persons per 5 minutes"),
    "traffic.population_percent_per_5min": Term("demand", "% of the population per 5 minutes"),
    "traffic.incoming": Term("incoming traffic", "%"),
    "traffic.outgoing": Term("outgoing traffic", "%"),
    "traffic.interfloor": Term("interfloor traffic", "%"),
    "traffic.matrix": Term("trip matrix"),
    "traffic.group_size": Term("mean group size"),
    "traffic.entrance_shares": Term("use of the entrances", "%"),
    "traffic.floors": Term("floors of the traffic"),
    "traffic.alongside": Term("alongside the period before"),
    "objective.wait": Term("weight of a second's waiting"),
    "objective.transit": Term("weight of a second in transit"),
    "objective.squared_wait": Term("weight of the squared wait"),
    "objective.energy": Term("weight of a Wh"),
    "objective.give_up": Term("weight of a rider who gives up"),
    "behaviour.transfer_spread": Term("spread of the transfer times", "%"),
    "behaviour.door_holds": Term("riders who hold the doors", "%"),
    "behaviour.door_hold_s": Term("mean time for which they do", "s"),
    "behaviour.tailgating": Term("followers in a group who make no call", "%"),
    "behaviour.false_calls": Term("false calls", "%"),
    "behaviour.stairs": Term("riders who take the stairs for one floor", "%"),
    "behaviour.patience_s": Term("mean wait before giving up", "s"),
    "riders.name": Term("name"),
    "riders.share": Term("share"),
    "riders.places": Term("places"),
    "riders.mass_kg": Term("mass", "kg"),
    "riders.transfer_s": Term("transfer time", "s"),
    "riders.banks": Term("banks"),
}
_CHOICES = {
    "building.calls": {"destination": "destination calls", "buttons": "up and down buttons"},
    "building.parking": {
        "stay": "stay where they are",
        "lobby": "return to the lobby",
        "spread": "spread out",
    },
}
_SELF_EVIDENT = ("cars.rated_load_kg", "cars.speed_m_s", "building.calls")
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def value_in_words(key: str, value: Any) -> str:
    """With its unit."""
    unit = TERMS[key].unit
    if isinstance(value, tuple):
        return ", ".join(value_in_words(key, each) for each in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return _CHOICES.get(key, {}).get(value, as_typed(value))
    return (
        f"{100 * value:.4g}%" if unit == "%" else f"{value:,.6g} {unit}".replace(" %", "%").strip()
    )


def values_in_words(scenario: Scenario, values: Mapping[str, Any]) -> str:
    """Of a design, such as "6 cars, 4 m/s in bank High"."""
    by_place: dict[str, list[str]] = {}
    for key, value in values.items():
        general, place = _place(scenario, key)
        words = value_in_words(general, value)
        if general == "cars.count":
            words += f" {plural('car', value)}"
        elif general not in _SELF_EVIDENT:
            words = f"{TERMS[general].label} {words}"
        by_place.setdefault(place, []).append(words)
    return "; ".join(", ".join(words) + place for place, words in by_place.items())


def key_in_words(scenario: Scenario, key: str) -> tuple[str, str]:
    """The key without its bank or its table, and what it sets."""
    general, place = _place(scenario, key)
    return general, TERMS[general].label + place


def _place(scenario: Scenario, key: str) -> tuple[str, str]:
    general, tables = target(scenario, key)
    if general == key:
        return general, ""
    if general.startswith("traffic"):
        return general, f" in period {tables[0] + 1}"
    if general.startswith("riders"):
        return general, f" for {scenario.riders[tables[0]].name}"
    bank = next(bank for bank in scenario.banks if tables[0] in bank.tables)
    part = f"part {bank.tables.index(tables[0]) + 1} of " * (len(tables) < len(bank.tables))
    return general, f" in {part}bank {bank.name}"


def bank_title(name: str) -> str:
    if len(name) == 1 or name.endswith(")"):
        return f"Bank {name}"
    return name if name.lower().endswith(("bank", "lifts", "shuttle")) else f"{name} bank"


def number_in_words(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def cars_in_words(kinds: Sequence[Cars]) -> str:
    """Such as "six 1,600 kg cars at 4 m/s"."""
    parts = []
    for cars in kinds:
        size = f"{cars.rated_load_kg:,.0f} kg" if cars.rated_load_kg else f"{cars.capacity}-person"
        noun = "double-deck " * (cars.decks > 1) + plural("car", cars.count)
        parts.append(f"{number_in_words(cars.count)} {size} {noun} at {cars.speed_m_s:g} m/s")
    return " and ".join(parts)
