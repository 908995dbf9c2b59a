"""The loops behind an episode's statistics. Riders are in order of arrival."""

import numpy as np

from simulator.kernel.compiling import entry, inner
from simulator.kernel.records import Array
from simulator.kernel.riders import Outcome
from simulator.kernel.rules.energy import flight_wh

Events = tuple[Array, Array]  # sorted times, and their running sum

_QUARTERS = 4


@entry
def sum_riders(
    riders: Array, long_wait_s: float
) -> tuple[int, int, int, float, float, float, float]:
    """How many were delivered, gave up and waited long. Then the sums of all their waits, squared
    waits and transits, and that of the waits of those who gave up."""
    delivered = gave_up = long_waits = 0
    waits_s = squares_s2 = transits_s = lost_s = 0.0
    for rider in riders:
        wait_s = rider.pickup_s - rider.arrival_s
        delivered += rider.outcome == Outcome.DELIVERED
        if rider.outcome == Outcome.GAVE_UP:
            gave_up, lost_s = gave_up + 1, lost_s + wait_s
        long_waits += wait_s > long_wait_s
        waits_s += wait_s
        squares_s2 += wait_s * wait_s
        transits_s += rider.dropoff_s - rider.pickup_s
    return delivered, gave_up, long_waits, waits_s, squares_s2, transits_s, lost_s


@entry
def sum_cars(legs: Array, openings: Array, cars: Array, flights: Array) -> Array:
    """Four rows with a column for each car: its starts, its metres, and the Wh of its motor and of
    its doors."""
    sums = np.zeros((4, len(cars)))
    for leg in legs:
        car = cars[leg.car]
        flight = flights[car.kind, leg.origin, leg.destination]
        sums[0, leg.car] += 1
        sums[1, leg.car] += abs(flight.rise_m)
        sums[2, leg.car] += flight_wh(car, flight, leg.load_kg)
    for opening in openings:
        sums[3, opening.car] += cars[opening.car].opening_wh
    return sums


@entry
def departures(legs: Array, cars: Array, ways: Array, starts_s: Array, ends_s: Array) -> Array:
    """Whether each leg leaves its car's lobby in that car's way, within a spell of traffic."""
    counts = np.zeros(len(legs), np.bool_)
    for index, leg in enumerate(legs):
        lobby = cars[leg.car].lobby
        if leg.origin == lobby and (leg.destination - lobby) * ways[leg.car] > 0:
            spell = _count_until(starts_s, leg.depart_s) - 1
            counts[index] = spell >= 0 and leg.depart_s <= ends_s[spell]
    return counts


@inner
def _count_until(times_s: Array, now_s: float) -> int:
    """Of sorted times, those up to now. Numba takes two seconds to compile `np.searchsorted`."""
    low, high = 0, len(times_s)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times_s[middle] <= now_s else (low, middle)
    return low


@entry
def mean_loads(legs: Array, cars: Array, counts: Array) -> tuple[float, float]:
    """The load factors of the legs up from the lobby that count, and of all those down to it."""
    loads = np.zeros((2, len(cars)))  # by car, so the legs' order is no matter
    ups = downs = 0.0
    for index, leg in enumerate(legs):
        lobby = cars[leg.car].lobby
        if counts[index]:
            loads[0, leg.car] += leg.load
            ups += 1
        elif leg.destination == lobby and leg.origin > lobby:
            loads[1, leg.car] += leg.load
            downs += 1
    up = down = 0.0
    for index, car in enumerate(cars):
        up, down = up + loads[0, index] / car.capacity, down + loads[1, index] / car.capacity
    return up / ups, down / downs


@entry
def mean_gap_s(legs: Array, counts: Array, edges_s: Array, groups: Array) -> float:
    """From each departure that counts to the next of its group of cars, unless an edge lies between
    them. `groups` has a number for each car. A group's gaps add up to its first to its last."""
    first_s = np.full((len(edges_s) + 1, len(groups)), np.inf)
    last_s = np.full(first_s.shape, -np.inf)
    total_s = gaps = 0.0
    for index, leg in enumerate(legs):
        if counts[index]:
            at = _count_until(edges_s, leg.depart_s), groups[leg.car]
            gaps += first_s[at] < np.inf
            first_s[at], last_s[at] = min(first_s[at], leg.depart_s), max(last_s[at], leg.depart_s)
    for at in np.ndindex(first_s.shape):
        total_s += max(0.0, last_s[at] - first_s[at])
    return total_s / gaps


@entry
def worst_mean_wait_s(riders: Array, slot_s: float) -> float:
    """Cut the time into slots of this length, and give the highest of their mean waits."""
    worst_s, index = -np.inf, 0
    while index < len(riders):
        first, waited_s = index, 0.0
        end_s = (riders[index].arrival_s // slot_s + 1) * slot_s
        while index < len(riders) and riders[index].arrival_s < end_s:
            waited_s += riders[index].pickup_s - riders[index].arrival_s
            index += 1
        worst_s = max(worst_s, waited_s / (index - first))
    return worst_s


@entry
def keeps_filling(
    arrivals: Events, pickups: Events, until_s: Array, room: Array, span_s: float
) -> bool:
    """Whether the halls keep filling, over the whole of the arrivals or any such span of them.

    A span may start at each quarter of one in which a rider comes. `room` is what the cars in
    service hold, in each of the spells that end at `until_s`.
    """
    arrival_s = arrivals[0]
    first_s, whole_s = arrival_s[0], arrival_s[-1] - arrival_s[0]
    if _rise(arrivals, pickups, first_s, whole_s) > _least(room, until_s, first_s, whole_s):
        return True
    quarter_s, start_s = span_s / _QUARTERS, -np.inf
    for time_s in arrival_s:
        if time_s >= start_s + quarter_s:
            start_s = time_s // quarter_s * quarter_s
            if start_s + span_s > arrival_s[-1]:
                break
            if _rise(arrivals, pickups, start_s, span_s) > _least(room, until_s, start_s, span_s):
                return True
    return False


@inner
def _least(room: Array, until_s: Array, start_s: float, span_s: float) -> float:
    """The least room in any spell that this stretch touches."""
    least = np.inf
    for spell in range(len(room)):
        if until_s[spell] > start_s:
            least = min(least, room[spell])
        if until_s[spell] >= start_s + span_s:
            break
    return least


@inner
def _rise(arrivals: Events, pickups: Events, start_s: float, span_s: float) -> float:
    """By how much the mean number waiting rises from the first quarter of this stretch to the last.
    It is 0 unless it rises from each quarter to the next."""
    first = last = -np.inf
    for quarter in range(_QUARTERS):
        from_s = start_s + span_s * (quarter / _QUARTERS)
        to_s = start_s + span_s * ((quarter + 1) / _QUARTERS)
        waited_s = _waited_s(arrivals, pickups, to_s) - _waited_s(arrivals, pickups, from_s)
        queue = waited_s / (to_s - from_s)
        if not queue > last:
            return 0.0
        first, last = first if quarter else queue, queue
    return last - first


@inner
def _waited_s(arrivals: Events, pickups: Events, until_s: float) -> float:
    """By all the riders together."""
    return _time_since(arrivals, until_s) - _time_since(pickups, until_s)


@inner
def _time_since(events: Events, now_s: float) -> float:
    """The sum of the ages of the events before this time."""
    times_s, sums_s = events
    count = _count_until(times_s, now_s)
    return float(count * now_s - sums_s[count - 1]) if count else 0.0
