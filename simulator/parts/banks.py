"""Banks: sets of cars that share no rider with any other."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, count
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars
from simulator.parts.routes import Routes
from simulator.people import Riders
from utils.errors import InputError


class Bank(NamedTuple):
    name: str
    tables: tuple[int, ...]  # its places among the scenario's `cars`
    cars: tuple[int, ...]
    floors: tuple[int, ...]  # those that any of its cars serves
    users: tuple[int, ...]  # the floors whose people it carries, also on their way to another bank

    def population(self, building: Building) -> float | None:
        if building.population is None:
            return None
        people = building.lift_users()
        return sum(people[floor] for floor in self.users)


def find_banks(
    building: Building,
    kinds: Sequence[Cars],
    trips: NDArray[np.bool_],
    riders: Sequence[Riders],
    routes: Routes,
) -> tuple[Bank, ...]:
    """`trips` is the rides that are made, by kind of rider. Banks that have no name are
    called A, B and so on. Those that have the same name are told apart by their floors."""
    served = [kind.served(building) for kind in kinds]
    made = [trips & routes.rides_by([table]) for table in range(len(kinds))]
    leader = list(range(len(kinds)))  # per table, the first table of its bank so far
    names = [kind.bank for kind in kinds]  # by leader
    for one, other in combinations(range(len(kinds)), 2):
        first, second = sorted((leader[one], leader[other]))
        if first == second:
            continue
        shared = np.argwhere(made[one] & made[other])
        if len(shared) and names[first] and names[second] and names[first] != names[second]:
            origin, destination = (building.labels[floor] for floor in shared[0, 1:])
            user = riders[shared[0, 0]].name
            raise InputError(
                f"the banks {names[first]!r} and {names[second]!r} share the trips from floor "
                f"{origin} to floor {destination}, which makes them one bank: give them one "
                "name, or let only one of them serve such trips, or "
                + (
                    f"keep the kind {user!r} to one of them with its banks in [[riders]]"
                    if len(riders) > 1
                    else "give each its own kind of rider, in [[riders]] with a name and banks"
                )
            )
        is_twin = served[one] == served[other] and kinds[one].bank == kinds[other].bank
        if len(shared) or (is_twin and kinds[one].bank):
            leader = [first if each == second else each for each in leader]
            names[first] = names[first] or names[second]

    letters = (ascii_uppercase[n % 26] * (1 + n // 26) for n in count())
    free = (letter for letter in letters if letter not in names)
    table_of_car = np.arange(len(kinds)).repeat([kind.count for kind in kinds])
    banks = []
    for first in sorted(set(leader)):
        tables = tuple(table for table, each in enumerate(leader) if each == first)
        cars = tuple(np.flatnonzero(np.isin(table_of_car, tables)).tolist())
        floors = tuple(sorted({floor for table in tables for floor in served[table]}))
        bank = Bank(names[first] or next(free), tables, cars, floors, floors)
        if building.sky_lobbies:
            bank = bank._replace(users=_users(building, routes.that_use(routes.rides_by(tables))))
        banks.append(bank)
    uses = Counter(bank.name for bank in banks)
    return tuple(
        bank._replace(name=f"{bank.name} ({building.describe(bank.floors)})")
        if uses[bank.name] > 1
        else bank
        for bank in banks
    )


def _users(building: Building, journeys: NDArray[np.bool_]) -> tuple[int, ...]:
    is_door = np.array(building.entrance_weights) > 0
    return tuple(np.flatnonzero(journeys[:, is_door].any(axis=(0, 1))).tolist())
