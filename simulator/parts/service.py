"""Whether a scenario's cars can carry its traffic, and park where they are to."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.building import Building, Cars, check_length
from simulator.parts.routes import Routes
from simulator.parts.timetable import service_table
from simulator.people import Riders
from simulator.traffic import Period, Trips, trips_made
from utils.errors import InputError


def trip_in_words(building: Building, origin: int, destination: int) -> str:
    return f"from floor {building.labels[origin]} to floor {building.labels[destination]}"


def check_routes(building: Building, made: Trips, served: Trips) -> None:
    for trip in np.argwhere(made & ~served)[:1]:
        why = "no car serves both. Riders change cars only in a building that has sky_lobbies"
        if building.sky_lobbies:
            why = "no route joins them. Riders change cars only at sky_lobbies and entrances"
        raise InputError(
            f"the traffic has trips {trip_in_words(building, *trip)}, but {why}: widen a car's "
            "`serves`, or give that floor no riders"
        )


def fitting_notices(
    building: Building, traffic: tuple[Period, ...], served: Trips
) -> Iterator[str]:
    """How random traffic is kept to the trips that have a route."""
    unserved = trips_made(traffic, building) & ~served
    is_populated = np.array(building.occupants) > 0
    between = np.outer(is_populated, is_populated)
    if (unserved & between).any():
        yield "trips between floors are drawn among the pairs that some car serves"
    if (unserved & ~between).any():
        yield "each floor's riders use only the entrances from which a car goes there"


def check_halls(building: Building, cars: Cars) -> None:
    for stop in cars.stops(building) if cars.decks > 1 else ():
        if building.has_panel[stop] != building.has_panel[stop + 1]:
            raise InputError(
                f"floors {building.labels[stop]} and {building.labels[stop + 1]} are a pair of "
                "these double decks, so destination_floors needs both or neither"
            )


def lost_trips(cars: Sequence[Cars], routes: Routes) -> Iterator[tuple[float, NDArray[np.bool_]]]:
    """When each spell of service ends, and by kind the trips that its outages take away."""
    firsts = np.cumsum([0, *(each.count for each in cars[:-1])])
    for spell in service_table(cars):
        working = np.flatnonzero(spell["in_service"][firsts])
        yield spell["until_s"][0], routes.that_use(~routes.rides_by(working))


def check_outages(
    building: Building, cars: Sequence[Cars], riders: Sequence[Riders], routes: Routes, made: Trips
) -> None:
    from_s = 0.0
    for until_s, lost in lost_trips(cars, routes):
        for kind, *trip in np.argwhere(lost & made)[:1]:
            whose = f"of the kind {riders[kind].name!r} " * (len(riders) > 1)
            raise InputError(
                f"out_of_service leaves no car for the trips {whose}"
                f"{trip_in_words(building, *trip)} between {from_s:g} s and {until_s:g} s"
            )
        from_s = until_s


def check_homes(building: Building, serves: NDArray[np.bool_]) -> None:
    """`serves` is [car, floor]."""
    if isinstance(building.parking, str):
        return
    check_length("[building]: parking", building.parking, len(serves), "a home floor per car")
    for car, home in enumerate(building.parking):
        if not serves[car, building.index(home)]:
            raise InputError(f"[building]: car {car} parks at {home!r} but does not serve it")
