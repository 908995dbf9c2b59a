"""A car's one or two decks.

A car stands, stops and keeps its lines at the floor of its lower deck, so `travel` needs to know
nothing of decks. The upper one is at the next floor. While the doors are open, each deck has a
clock of its own.
"""

import numpy as np

from simulator.kernel.compiling import inner
from simulator.kernel.records import Array, Phase, Record

LOWER, UPPER = 0, 1  # a single deck is the lower


@inner
def is_a_stop(flights: Array, floor: int) -> bool:
    return bool(floor >= 0 and flights[0, floor].brake_s > -np.inf)


@inner
def stop_for(car: Record, flights: Array, floor: int) -> int:
    """Where a car stands to serve this floor, if it does."""
    return floor - (car.decks > 1 and not is_a_stop(flights, floor))


@inner
def has_deck_at(car: Record, floor: int) -> bool:
    return bool(0 <= floor - car.floor < car.decks)


@inner
def deck_at(car: Record, floor: int) -> int:
    """Of a car that has one there. In this form, the compiler knows that it is 0 or 1."""
    return int(floor - car.floor) & 1


@inner
def is_free(car: Record, deck: int) -> bool:
    """At the car's next event."""
    return bool(car.decks == 1 or car.busy_s[deck] <= car.event_s)


@inner
def occupy(car: Record, deck: int, now_s: float, until_s: float) -> None:
    """If the other deck is free, it has its turn at this same instant."""
    car.event_s = until_s
    if car.decks > 1:
        car.busy_s[deck] = until_s
        car.event_s = min(until_s, max(now_s, car.busy_s[1 - deck]))


@inner
def wait_for_both_decks(car: Record) -> None:
    """When no free deck has anyone to serve."""
    if is_free(car, LOWER) and is_free(car, UPPER):
        car.phase, car.event_s = Phase.DWELLING, car.event_s + car.dwell_s
    else:
        car.phase, car.event_s = Phase.HOLDING, max(car.busy_s[LOWER], car.busy_s[UPPER])


@inner
def has_room(car: Record, deck: int, fit: Record) -> bool:
    places, mass_g = car.deck_load[deck] + fit.places, car.deck_g[deck] + fit.mass_g
    return bool(places <= car.deck_capacity and mass_g <= car.most_g)


@inner
def carry(car: Record, deck: int, fit: Record, riders: int) -> None:
    car.aboard += riders
    car.load += riders * fit.places
    car.deck_load[deck] += riders * fit.places
    car.deck_g[deck] += riders * fit.mass_g


@inner
def load_kg(car: Record) -> float:
    return float((car.deck_g[LOWER] + car.deck_g[UPPER]) / 1000)
