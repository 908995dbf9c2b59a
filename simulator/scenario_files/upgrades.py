"""A scenario that a run or episodes hold in format 1 keeps its lobby and its traffic.

Format 2 reads three things in another way, so the upgrade writes out what they meant.
"""

from dataclasses import replace

from simulator.building import Building
from simulator.traffic import Period

_GROUND = ("g", "gf", "ground", "l", "lobby", "0", "eg")
_RIDERS_PER_5MIN = 126  # of a period that gave no demand


def from_format_1(
    building: Building, periods: tuple[Period, ...]
) -> tuple[Building, tuple[Period, ...]]:
    periods = tuple(_with_its_demand(period, building) for period in periods)
    if building.lobby is None and (lobby := _lobby(building)) != building.lobby_index:
        floor = building.labels[lobby] if building.floor_names else lobby + building.lowest_floor
        building = replace(building, lobby=floor)
    return building, periods


def _lobby(building: Building) -> int:
    """Neither the entrances nor the names of basements were looked at."""
    for index, name in enumerate(building.floor_names or ()):
        if building.lowest_floor == 0 and name.casefold() in _GROUND:
            return index
    return -building.lowest_floor if 0 <= -building.lowest_floor < building.floors else 0


def _with_its_demand(period: Period, building: Building) -> Period:
    """A percentage was of all the people, also of those who needed no lift."""
    percent, people = period.population_percent_per_5min, sum(building.occupants)
    if not period.has_demand:
        return replace(period, riders_per_5min=_RIDERS_PER_5MIN)
    if percent is None or people == sum(building.lift_users(period.entrance_shares)):
        return period
    return replace(period, riders_per_5min=percent / 100 * people, population_percent_per_5min=None)
