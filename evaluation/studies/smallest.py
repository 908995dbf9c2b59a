"""The smallest of a study's designs that pass, for the building and for each bank."""

from collections.abc import Iterable
from typing import Any

from evaluation.studies.areas import bulk
from evaluation.studies.cases import Design, Designs
from evaluation.studies.variants import key_of, target
from simulator.parts.banks import Bank


def smallest_design(study: Designs, name: str) -> Design | None:
    """In which every bank passes."""
    study.check_judged(name)
    return _least(design for design in study.designs if design.passes(name))


def smallest_by_bank(study: Designs, name: str) -> dict[str, Design]:
    """A key of all the cars ties the banks together. If they share no rider, each still gets the
    smallest design in which it passes."""
    if (whole := smallest_design(study, name)) is None:
        return {}
    banks = whole.scenario.banks
    if whole.scenario.building.sky_lobbies or not any(key.count(".") == 1 for key in whole.values):
        return {bank.name: whole for bank in banks}
    rivals = [design for design in study.possible if _differs_in_cars_alone(design, whole)]
    return {
        bank.name: _least((each for each in rivals if each.passes(name, bank.name)), bank) or whole
        for bank in banks
    }


def smallest_values(study: Designs, name: str) -> dict[str, Any] | None:
    """As keys of --vary. Where the banks differ in a key of all the cars, each has its own."""
    if (whole := smallest_design(study, name)) is None:
        return None
    by_bank, values = smallest_by_bank(study, name), {}
    bank_of = {table: bank.name for bank in whole.scenario.banks for table in bank.tables}
    for key, value in whole.values.items():
        general, tables = target(whole.base, key)
        own = {t: by_bank[bank_of[t]].values[key] for t in tables if general.startswith("cars.")}
        if len(set(own.values())) <= 1:
            values[key] = next(iter(own.values()), value)
        else:
            field = general.removeprefix("cars.")
            values = {key_of(whole.base, t, field): each for t, each in own.items()} | values
    return values


def _least(designs: Iterable[Design], bank: Bank | None = None) -> Design | None:
    """Of equals, the first by their names, so that the order of typing never matters."""

    def size(design: Design) -> tuple[Any, ...]:
        return bulk(design.cars(bank)), design.base.name, repr(sorted(design.values.items()))

    return min(designs, key=size, default=None)


def _differs_in_cars_alone(design: Design, other: Design) -> bool:
    keys = [key for key, value in design.values.items() if value != other.values[key]]
    ours, theirs = ([bank.tables for bank in each.scenario.banks] for each in (design, other))
    return design.base is other.base and ours == theirs and all(k.startswith("cars.") for k in keys)
