"""The floors of a passenger list, however it spells them, as the building's."""

import re
import unicodedata

from simulator.building import Building
from utils.errors import InputError

NUMBER = re.compile(r"[+-]?\d{1,9}(?:[.,]\d*)?(?:e[+-]\d\d?)?")


def floor_indices(places: dict[str, str], building: Building, notices: list[str]) -> dict[str, int]:
    """The index of each floor in `places`, which says where each first stands in the file.

    A file gives floors by name or by number. It may mix them only where that is unambiguous.
    """
    names = {_floor_key(label): index for index, label in enumerate(building.labels)}
    numbers = {str(building.lowest_floor + index): index for index in range(building.floors)}
    keys = [_floor_key(text) for text in places]
    for key, (text, place) in zip(keys, places.items(), strict=True):
        if key not in names and key not in numbers:
            raise InputError(
                f"{place}: floor {text} is not in the building, whose floors are {building.span}; "
                "--scenario chooses the building"
            )
    clashes = [key for key in keys if key in names and numbers.get(key, names[key]) != names[key]]
    all_names, all_numbers = set(keys) <= set(names), set(keys) <= set(numbers)
    if clashes and not (all_names or all_numbers):
        raise InputError(
            f"it mixes floor names and numbers, and {clashes[0]} is a different floor as each; "
            f"use one kind. The floors are {building.span}"
        )
    if clashes and all_numbers:
        notices.append(f"its floors were taken as {'names' if all_names else 'numbers'}")
    meaning = numbers | names if all_names else names | numbers
    return {text: meaning[key] for text, key in zip(places, keys, strict=True)}


def _floor_key(text: str) -> str:
    key = unicodedata.normalize("NFC", text).strip().casefold()
    key = key.replace("−", "-").replace("–", "-").removeprefix("'")
    if NUMBER.fullmatch(key) and (number := float(key.replace(",", "."))).is_integer():
        return str(int(number))
    return key
