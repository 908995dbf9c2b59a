"""How the tables of a scenario's file go over those of the file that it extends."""

from collections.abc import Container, Sequence
from typing import Any

from simulator.traffic import DEFAULT_MIX, DEMANDS, Period
from utils.errors import InputError, located
from utils.messages.notices import remark

Table = dict[str, Any]


def merged(base: Table, own: Table) -> Table:
    """Keys override. `[[cars]]` merge by bank or by position, and `[[traffic]]` replaces, though a
    period with no demand of its own inherits what it leaves out."""
    both = base | own
    for name in base.keys() & own.keys():
        under, tables = listed(base[name]), listed(own[name])
        if not all(isinstance(table, dict) for table in (*under, *tables)):
            continue  # a plain value, or a mistake that is reported when the tables are parsed
        if name == "cars":
            both[name] = _merged_cars(under, tables)
        elif name == "traffic":
            both[name] = _merged_traffic(under, tables)
        elif isinstance(base[name], dict) and isinstance(own[name], dict):
            both[name] = base[name] | own[name]
    return both


def listed(tables: object) -> Sequence[Any]:
    return tables if isinstance(tables, list | tuple) else [tables]


def cars_over(under: Table, own: Table) -> Table:
    """The base's table loses its capacity if the new one gives a rated load or a share of one, from
    which a new capacity follows."""
    if "rated_load_kg" in own or ("capacity_factor" in own and "rated_load_kg" in under):
        under = {key: value for key, value in under.items() if key != "capacity"}
    return under | own


def _merged_cars(base: Sequence[Table], own: Sequence[Table]) -> list[Table]:
    places: dict[int, Table] = {}  # by the base's table that each goes over
    added = []
    for index, table in enumerate(own):
        with located(f"[[cars]] {index + 1}"):
            place = _place(base, own, index, places)
            if place in places:
                raise InputError(
                    f"would change [[cars]] {place + 1} of the file that this extends, as another "
                    "table does: name the bank in each"
                )
        if place is None:
            added.append(table)
        else:
            places[place] = table
    return [cars_over(under, places.get(place, {})) for place, under in enumerate(base)] + added


def _place(
    base: Sequence[Table], own: Sequence[Table], index: int, taken: Container[int]
) -> int | None:
    """The base's table that one of the file's own changes, or None if it adds cars."""
    if (bank := own[index].get("bank")) is None:
        return index if index < len(base) else None
    of_bank = [place for place, table in enumerate(base) if table.get("bank") == bank]
    if of_bank:
        return next((place for place in of_bank if place not in taken), None)
    if index >= len(base) or "bank" in base[index]:
        return None
    if len(own) < len(base):
        raise InputError(
            f"the file that this extends names no bank {bank!r}, so any of its {len(base)} tables "
            "could be meant: name the bank there, or give all the tables here, in their order"
        )
    return index


def _merged_traffic(base: Sequence[Table], own: Sequence[Table]) -> list[Table]:
    """A period that has no demand inherits from the base's period in its place, or its only one."""
    periods = []
    for index, table in enumerate(own):
        with located(f"[[traffic]] {index + 1}"):
            if not table.keys().isdisjoint(DEMANDS):
                periods.append(table)
                _note_what_is_lost(base[index % len(base)], table)
            elif len(base) in (1, len(own)):
                periods.append(_period_over(base[index % len(base)], table))
            else:
                raise InputError(
                    f"has no demand, and could inherit it from any of {len(base)} periods: give it "
                    f"{' or '.join(DEMANDS)}, or give a table for each of those periods"
                )
    return periods


def _note_what_is_lost(under: Table, own: Table) -> None:
    """Someone who changes only the demand may not expect the rest to change too."""
    trips = [*DEFAULT_MIX, "matrix"]
    mix = {key: under[key] for key in trips if key in under}
    lost = ["trips"] if mix not in ({}, DEFAULT_MIX) and own.keys().isdisjoint(trips) else []
    others = ("group_size", "entrance_shares", "floors")
    lost += [k for k in others if k not in own and under.get(k) not in (None, getattr(Period, k))]
    if lost:
        remark(
            "a period with its own demand inherits nothing, so it has the default "
            f"{' and '.join(lost)}; the key demand scales the traffic of the file that it extends"
        )


def _period_over(under: Table, own: Table) -> Table:
    """A matrix and shares say the same in two ways, so each takes the other's place. The shares
    that are left out keep their proportions."""
    shares = {name: own[name] for name in DEFAULT_MIX if name in own}
    if "matrix" in own:
        return _without(under, *DEFAULT_MIX, "entrance_shares", "floors") | own
    if not shares:
        return under | own
    was = Period(**{name: under[name] for name in DEFAULT_MIX if name in under}).mix()
    rest = {name: share for name, share in was.items() if name not in shares}
    Period(**shares)  # which checks that they are shares
    left = max(0, 1 - sum(shares.values())) / (sum(rest.values()) or 1)
    rest = {} if "matrix" in under else {name: share * left for name, share in rest.items()}
    return _without(under, "matrix", *DEFAULT_MIX) | rest | own


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}
