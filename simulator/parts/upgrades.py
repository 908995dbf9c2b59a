"""A scenario that a run or episodes hold in format 1 keeps its lobby and its traffic.

Format 2 reads three things in another way, so the upgrade writes out what they meant.
"""

from collections.abc import Mapping
from typing import Any

from simulator.building import Building
from simulator.parts.extending import listed
from simulator.traffic import DEMANDS, Period

_GROUND = ("g", "gf", "ground", "l", "lobby", "0", "eg")
_RIDERS_PER_5MIN = 126  # of a period that gave no demand


def from_format_1(
    document: Mapping[str, Any], building: Building, periods: tuple[Period, ...]
) -> dict[str, Any]:
    """`building` and `periods` are the document's own tables, parsed as they stand."""
    upgraded = dict(document)
    if building.lobby is None and (lobby := _lobby(building)) != building.lobby_index:
        floor = building.labels[lobby] if building.floor_names else lobby + building.lowest_floor
        upgraded["building"] = document["building"] | {"lobby": floor}
    tables = zip(listed(document.get("traffic", {})), periods, strict=True)
    upgraded["traffic"] = [_with_its_demand(table, period, building) for table, period in tables]
    return upgraded


def _lobby(building: Building) -> int:
    """Neither the entrances nor the names of basements were looked at."""
    for index, name in enumerate(building.floor_names or ()):
        if building.lowest_floor == 0 and name.casefold() in _GROUND:
            return index
    return -building.lowest_floor if 0 <= -building.lowest_floor < building.floors else 0


def _with_its_demand(table: dict[str, Any], period: Period, building: Building) -> dict[str, Any]:
    """A percentage was of all the people, also of those who needed no lift."""
    percent, people = period.population_percent_per_5min, sum(building.occupants)
    if not period.has_demand:
        return table | {"riders_per_5min": _RIDERS_PER_5MIN}
    if percent is None or people == sum(building.lift_users(period.entrance_shares)):
        return table
    others = {key: value for key, value in table.items() if key not in DEMANDS}
    return others | {"riders_per_5min": percent / 100 * people}
