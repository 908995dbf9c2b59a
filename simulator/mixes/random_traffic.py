"""The riders of a random building: who they are, where they go, and how many come."""

import dataclasses

import numpy as np
from numpy.random import Generator

from simulator.batch import Batch
from simulator.kernel.belief.dispatching import Dispatch, Rule
from simulator.kernel.rows.relative import UNIT_TRIPS
from simulator.mixes.ranges import Ranges, happens
from simulator.people import Riders, shares_of
from simulator.scenario import Scenario
from simulator.tables.installation import Installation, install
from simulator.traffic import Period, RandomTraffic

# The Dirichlet weights of incoming, outgoing and interfloor trips.
_PATTERNS = {
    "up-peak": (9, 0.4, 0.3),
    "down-peak": (0.6, 9, 0.6),
    "lunch": (4, 4, 1.2),
    "interfloor": (1, 1, 4),
}
# Beside the usual riders: the most that a kind's share can be, its places, kg and seconds.
_KINDS = {
    "luggage": (0.3, 2, 100, 2.0),
    "wheelchair": (0.04, 3, 130, 5.0),
    "slow": (0.2, 1, 70, 3.0),
}
_TALLEST_STOREY_M = 12
_PROBE_LOADS = 10  # ETD is tried on this many times the riders that the cars hold
_COPING_TRIPS = 0.8  # it copes if a journey then takes less than this share of a round trip
_BUTTON_LOADS = 0.85, 1.5  # what cars with buttons cope with: in an up-peak, and in other traffic
_RUSH = 1.4, 1.15  # the factors on those two limits in a rush


def with_riders(ranges: Ranges, empty: Scenario, rng: Generator) -> Scenario:
    """The scenario with an hour of traffic."""
    count = int(rng.integers(2, 5)) if happens(ranges.changing_traffic, rng) else 1
    group_size = rng.uniform(1.2, 2.5) if happens(ranges.groups, rng) else 1.0
    plain = Period(duration_s=3600 / count, group_size=group_size)
    most_places = min(cars.capacity for cars in empty.cars) // 2
    kinds = _kinds(most_places, rng) if happens(ranges.kinds_of_rider, rng) else ()
    scenario = dataclasses.replace(empty, traffic=(plain,), riders=kinds)
    if happens(ranges.typical, rng):
        scenario = scenario.with_behaviour("typical")
    traffic = tuple(_period(ranges, scenario, rng) for _ in range(count))
    return dataclasses.replace(scenario, traffic=traffic)


def _kinds(most_places: int, rng: Generator) -> tuple[Riders, ...]:
    others = (
        Riders(name, rng.uniform(0, share), min(places, most_places), mass_kg, transfer_s)
        for name, (share, places, mass_kg, transfer_s) in _KINDS.items()
    )
    return (Riders("usual"), *others)


def _period(ranges: Ranges, scenario: Scenario, rng: Generator) -> Period:
    """A period with a random pattern and load. The load is lowered until ETD copes with it."""
    building, plain = scenario.building, scenario.traffic[0]
    probed = scenario.with_calls("destination").with_behaviour("ideal")  # a decision for each rider
    installation = install(probed)
    pattern = ranges.patterns[rng.integers(len(ranges.patterns))]
    incoming, outgoing, interfloor = rng.dirichlet(_PATTERNS[pattern]).tolist()
    period = dataclasses.replace(plain, incoming=incoming, outgoing=outgoing, interfloor=interfloor)
    if not scenario.served_trips.all():  # nobody travels between two banks
        matrix = (period.trip_shares(building) * scenario.served_trips).tolist()
        period = dataclasses.replace(plain, matrix=matrix)
    kinds = scenario.rider_kinds
    places = np.average([kind.places for kind in kinds], weights=shares_of(kinds))
    handled = 300 * installation.profile.handled_per_s / float(places)
    riders_per_5min = handled * rng.uniform(*ranges.span("load"))
    on_trips, on_load = _RUSH if happens(ranges.rush, rng) else (1, 1)
    most = np.inf
    if building.has_buttons:
        most = on_load * handled / np.dot((incoming, 1 - incoming), np.reciprocal(_BUTTON_LOADS))
    for _ in range(20):
        period = dataclasses.replace(period, riders_per_5min=riders_per_5min)
        traffic = RandomTraffic((period,), building, 1.0, people=probed.people)
        is_within = riders_per_5min <= most
        if is_within and _journey_in_trips(installation, traffic, rng) < on_trips * _COPING_TRIPS:
            break
        riders_per_5min *= rng.uniform(0.6, 0.9)
    return period


def _journey_in_trips(installation: Installation, traffic: RandomTraffic, rng: Generator) -> float:
    """Under ETD, once the cars have filled. A walk and an express zone lengthen even the journey
    of a lone rider, so they are taken off."""
    room = int(installation.cars["capacity"].sum())
    arrivals = traffic.window(rng, max(400, _PROBE_LOADS * room))
    batch = Batch(installation, [arrivals])
    journeys_s = batch.follow(Rule.of(Dispatch.ETD), 0, len(arrivals), 3 * room + 10)
    trip_s = installation.profile.unit_s / UNIT_TRIPS
    express_m = max(0, np.diff(installation.levels_m).max() - _TALLEST_STOREY_M)
    fixed_s = installation.building.walk_s + express_m / installation.kinds[0].speed_m_s
    return float((journeys_s[len(journeys_s) // 2 :].mean() - fixed_s) / trip_s)
