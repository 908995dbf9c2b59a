"""Tall buildings: worked cases for the SimPy model, and the kernel's agreement with it."""

from collections import Counter
from dataclasses import replace
from itertools import accumulate, cycle, pairwise, permutations
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.episode import Episode
from simulator.evolver import state_of
from simulator.scenario import Scenario
from simulator.state import Call
from simulator.tables.installation import install
from simulator.traffic import ARRIVAL, Period
from tests.simulator.reference_inputs import lifts_of
from tests.simulator.reference_routes import DeckedLift, Route, Tower
from tests.simulator.reference_towers import simulate, spread
from tests.simulator.strategies import TEMPERS, Whims
from tests.simulator.test_reference_model import LIFT

FIELDS = ["origin", "destination", "car", "arrival_s", "pickup_s", "board_s", "dropoff_s", "exit_s"]
FLOORS = range(8)
STEPS = [2, 2, 2, 3]  # from one pair to the next, in floors


def lift(*serves, **changes):
    """A flight of n floors takes 4n + 3 s. The doors open in 2 s, dwell 3 s and close in 2 s."""
    return DeckedLift(**vars(LIFT) | {"serves": serves, "start": serves[0]} | changes)


def tower(*lifts, **keys):
    return Tower([4.0 * floor for floor in FLOORS], lifts, **{"change_s": 10} | keys)


def rides(tower, *arrivals, panels=FLOORS, **keys):
    def assign(ride, cars):
        return cars[0]

    def choose(call, group):
        return group.eligible(call)[0]

    return simulate(tower, arrivals, assign, choose, panels=panels, **keys).rides


DOUBLE = lift(*FLOORS, decks=2)
SHUTTLE_AND_LOCAL = lift(0, 4), lift(4, 5, 6, 7)


def test_riders_change_only_in_a_building_with_sky_lobbies():
    assert tower(*SHUTTLE_AND_LOCAL).route(0, 6) is None
    assert tower(*SHUTTLE_AND_LOCAL, sky_lobbies=[4]).route(0, 6) == Route(((0, 4), (4, 6)))


def test_one_slow_ride_is_better_than_two_fast_ones():
    slow = lift(0, 6, speed_m_s=0.1)
    assert tower(*SHUTTLE_AND_LOCAL, slow, sky_lobbies=[4]).route(0, 6) == Route(((0, 6),))


@pytest.mark.parametrize(("levelling_s", "hub"), [(0, 3), (1, 4)])
def test_the_quicker_hub_is_taken_and_else_the_lower(levelling_s, hub):
    lifts = lift(0, 3, 4), lift(3, 7, levelling_s=levelling_s), lift(4, 7)
    assert tower(*lifts, sky_lobbies=[3, 4]).route(0, 7) == Route(((0, hub), (hub, 7)))


@pytest.mark.parametrize(("levelling_s", "cars"), [(0, (0,)), (1, (1,))])
def test_a_ride_between_hubs_is_left_to_the_faster_bank_and_else_the_smaller(levelling_s, cars):
    lifts = lift(0, 4, bank="shuttle", levelling_s=levelling_s), lift(0, 2, 4, bank="low")
    assert tower(*lifts, sky_lobbies=[4]).cars_for(0, 4) == cars


@pytest.mark.parametrize(
    ("trip", "route"),
    [
        ((0, 5), Route(((1, 5),), walks_first=True)),
        ((5, 0), Route(((5, 1),), walks_last=True)),
        ((2, 5), Route(((2, 4),), walks_last=True)),
        ((0, 1), Route(())),
        ((2, 3), Route(((2, 3),))),
        ((4, 5), Route(())),
    ],
)
def test_the_routes_of_a_double_deck(trip, route):
    assert tower(DOUBLE, lift(0, 1), lift(2, 3)).route(*trip) == route


def test_a_rider_who_changes_calls_again_after_those_who_begin():
    """The first rider leaves the shuttle from 8 + 19 + 2 = 29 s to 30 s."""
    _, begins, changes = rides(tower(*SHUTTLE_AND_LOCAL, sky_lobbies=[4]), (0, 0, 6), (40, 4, 5))
    assert (changes.rider, changes.arrival_s) == (0, 40)
    assert (begins.board_s, changes.board_s) == (43, 44)


@pytest.mark.parametrize("panels", [FLOORS, ()])
def test_a_stop_lasts_as_long_as_the_busier_deck_needs(panels):
    both = rides(tower(DOUBLE), (0, 0, 2), (0, 0, 2), (0, 1, 3), panels=panels)
    assert [(each.board_s, each.exit_s) for each in both] == [(3, 23), (4, 24), (3, 23)]


@pytest.mark.parametrize("panels", [FLOORS, ()])
def test_a_latecomer_at_a_free_deck_waits_for_the_other_decks_transfer(panels):
    _, late = rides(tower(DOUBLE), (0, 0, 2), (2.5, 1, 3), panels=panels)
    assert (late.pickup_s, late.board_s) == (2.5, 4)


def test_a_car_with_one_full_deck_stops_for_a_call_at_that_deck():
    """Without the stop, which takes 7 s, and the second start, it would arrive after 27 s."""
    first, _ = rides(tower(replace(DOUBLE, capacity=1)), (0, 0, 4), (0, 2, 4), panels=())
    assert first.dropoff_s == 8 + 11 + 7 + 11


def test_only_riders_from_a_panel_walk_to_the_car():
    mixed = rides(tower(lift(*FLOORS)), (0, 0, 1), (100, 1, 0), panels=[0], walk_s=5)
    assert [each.pickup_s for each in mixed] == [5, 100]


def test_a_car_that_goes_out_of_service_keeps_only_its_riders_from_panels():
    cars = lift(*FLOORS, out_of_service=((1, 500),)), lift(*FLOORS)
    assert [each.car for each in rides(tower(*cars), (0, 3, 0), (0, 5, 0), panels=[3])] == [0, 1]


class Case(NamedTuple):
    scenario: Scenario
    arrivals: np.ndarray
    temper: str
    seed: int


class TowerWhims(Whims):
    """It also gives each rider at a panel a random car."""

    def assign(self, ride, cars):
        self.offers.append((ride.origin, ride.destination, cars))
        return self.rng.choice(cars)

    def pick(self, state, subject):
        if isinstance(subject, Call):
            return super().pick(state, subject)
        return self.assign(subject, tuple(np.flatnonzero(state.eligible).tolist()))


def tower_of(building, cars):
    kinds, lifts = [kind for kind in cars for _ in range(kind.count)], []
    plain = lifts_of(SimpleNamespace(building=building, cars=cars))
    for each, kind in zip(plain, kinds, strict=True):
        start = kind.start_floor(building)
        home = start if building.parking == "lobby" else each.home
        lifts.append(DeckedLift(**vars(each) | {"start": start, "home": home}, decks=kind.decks))
    sky_lobbies = [building.index(floor) for floor in building.sky_lobbies or ()]
    return Tower(
        building.levels_m, lifts, building.entrance_indices, sky_lobbies, building.change_s
    )


def random_cars(rng, pairs, hubs, exact, seconds):
    """A shuttle from each hub to the next, and banks that serve one hub and some other pairs."""
    banks = [set(ends) for ends in pairwise(hubs)]
    for hub in rng.choice(hubs, rng.integers(1, 4)).tolist():
        others = rng.permutation([floor for floor in pairs if floor != hub]).tolist()
        banks.append({hub, *others[: rng.integers(1, 6)]})
    doubles, cars = rng.choice([0, 0.5, 0.5, 1]), []
    # Banks with different names may share only rides between hubs, and must not be alike there.
    has_names = len(hubs) > 1 and doubles == 1 and not exact
    for index, chosen in enumerate(banks):
        decks = 2 if rng.random() < doubles else 1
        serves = [floor + deck for floor in sorted(chosen) for deck in (0, 1)]
        if decks == 1 and rng.random() < 0.6:
            serves = sorted(rng.permutation(serves)[: rng.integers(3, len(serves) + 1)].tolist())
        motion = (2, 1, 1) if exact else rng.uniform([0.5, 0.4, 0.3], [7, 1.6, 2.5]).tolist()
        kind = Cars(1, int(rng.integers(1, 5)), *motion, *(seconds() for _ in range(5)))
        kind = replace(kind, serves=serves, decks=decks)
        if has_names:
            kind = replace(kind, bank="shuttle" if index < len(hubs) - 1 else "local")
        if rng.random() < 0.4:
            early_s = min(seconds(), kind.door_open_s)
            kind = replace(kind, turn_s=seconds(), levelling_s=seconds(), advance_opening_s=early_s)
        cars.append(kind)
        if rng.random() < 0.4:  # a twin, which may be out of service without leaving a ride no car
            outages = np.sort(rng.choice(400, 6, replace=False)).reshape(3, 2).tolist()
            cars.append(replace(kind, out_of_service=outages if rng.random() < 0.6 else ()))
    return cars


def random_case(seed, calls, has_sky_lobbies, exact):
    """With `exact`, all times are whole seconds, which makes events coincide."""
    rng = np.random.default_rng(seed)

    def seconds():
        return float(rng.integers(0, 4) if exact else rng.uniform(0, 3))

    # The lower floor of each pair. Now and then the floors between two pairs belong to none.
    pairs = list(accumulate(rng.choice(STEPS, rng.integers(2, 7)).tolist(), initial=0))
    floors, hubs = pairs[-1] + 2, rng.permutation(pairs)[: rng.integers(2, 4)].tolist()
    named = [floor + int(rng.integers(2)) for floor in hubs]
    cars = random_cars(rng, pairs, hubs if has_sky_lobbies else hubs[:1], exact, seconds)
    storeys_m = np.full(floors - 1, 8.0) if exact else rng.uniform(2.5, 9, floors - 1)
    storeys_m[pairs] = storeys_m[0]
    panels = [
        f + deck for f in rng.permutation(pairs)[: len(pairs) // 2].tolist() for deck in (0, 1)
    ]
    homes = [int(rng.choice(kind.serves)) for kind in cars]
    parking = ["stay", "lobby", "spread", homes][rng.integers(4)]
    change_s = 4 * seconds() if rng.random() < 0.7 else 0
    if any(kind.decks == 2 and not kind.transfer_s for kind in cars):
        change_s += 1  # the rules give no order to calls that two decks cause in no time
    building = Building(
        floors=floors,
        lobby=named[0],
        floor_height_m=storeys_m.tolist(),
        parking=parking,
        calls="destination" if calls == "panels" else "buttons",
        reassign=bool(rng.random() < 0.7),
        walk_s=2 * seconds() if rng.random() < 0.6 else 0,
        change_s=change_s,
        **({"sky_lobbies": named[rng.integers(2) :]} if has_sky_lobbies else {}),
        **({"destination_floors": panels} if calls == "mixed" else {}),
    )
    model = tower_of(building, cars)
    trips = [trip for trip in permutations(range(floors), 2) if model.route(*trip)]

    def period():
        matrix = np.zeros((floors, floors))
        matrix[*np.transpose(trips)] = rng.random(len(trips)) ** 9 + 1e-6
        return Period(int(rng.integers(20, 200)), 126, matrix=matrix)

    riders, gap_s = rng.integers(1, 60), rng.choice([0.5, 3, 10, 30])
    times_s = (rng.exponential(gap_s, riders) * (rng.random(riders) > 0.15)).cumsum()
    rows = [(round(s) if exact else s, *trips[rng.integers(len(trips))]) for s in times_s]
    scenario = Scenario(building, cars, [period(), period()])
    return Case(scenario, np.array(rows, ARRIVAL), str(rng.choice(list(TEMPERS))), seed)


def panels_of(building):
    if building.calls == "destination":
        return range(building.floors)
    return [building.index(floor) for floor in building.destination_floors or ()]


def modelled(case, whims):
    building, periods, homes = case.scenario.building, case.scenario.traffic, ()
    model = tower_of(building, case.scenario.cars)
    if building.parking == "spread":
        starts_s = accumulate(cycle(period.duration_s for period in periods), initial=0.0)
        homes = zip(starts_s, cycle(spread(model, period.matrix) for period in periods))
    keys = {"panels": panels_of(building), "walk_s": building.walk_s, "homes": homes}
    arrivals = case.arrivals.tolist()
    return simulate(model, arrivals, whims.assign, whims, reassign=building.reassign, **keys)


def played(case, whims):
    people = case.scenario.people(np.random.default_rng(0), case.arrivals)
    batch = Batch(install(case.scenario), [people])
    while batch.active[0]:
        state = state_of(batch, 0)
        batch.assign(batch.picked(whims.pick(state, state.rider), "the test"))
    return Episode.of(batch, 0)


def assert_same_rides(case):
    """Returns what the model gave."""
    kernel, model = (TowerWhims(case.temper, case.seed) for _ in range(2))
    episode, outcome = played(case, kernel), modelled(case, model)
    for name in FIELDS:
        expected = [getattr(ride, name) for ride in outcome.rides]
        np.testing.assert_allclose(episode.rides[name], expected, rtol=0, atol=1e-6, err_msg=name)
    assert kernel.offers == model.offers
    assert len(episode.walkers) == sum(not journey.rides for journey in outcome.journeys)
    return outcome


def features(case, outcome):
    """The things of interest that happened in an episode."""
    building, routes = case.scenario.building, [each.route for each in outcome.journeys]
    changes = any(len(route.rides) > 1 for route in routes)
    kinds = {(ride.car, ride.origin in panels_of(building)) for ride in outcome.rides}
    found = dict(outcome.seen) | {
        "a change": changes,
        "a change in no time": changes and not building.change_s,
        "two changes": any(len(route.rides) > 2 for route in routes),
        "a walk first": any(route.walks_first for route in routes),
        "a walk last": any(route.walks_last for route in routes),
        "a trip within a pair": any(not route.rides for route in routes),
        "a car with riders from both kinds of hall": len(kinds) > len(dict(kinds)),
    }
    return {name: int(bool(count)) for name, count in found.items()}


@pytest.mark.slow
def test_the_kernel_has_the_same_routes_and_gives_the_same_times_for_every_ride():
    counts = Counter()

    @settings(max_examples=200)
    @given(
        st.integers(0, 2**32),
        st.sampled_from(["panels", "buttons", "mixed"]),
        st.sampled_from([True, True, True, False]),
        st.booleans(),
    )
    def compare(seed, calls, has_sky_lobbies, exact):
        case = random_case(seed, calls, has_sky_lobbies, exact)
        has_route = np.array(case.scenario.traffic[0].matrix) > 0
        is_trip = ~np.eye(len(has_route), dtype=bool)
        np.testing.assert_array_equal(case.scenario.trips_by_kind[0] & is_trip, has_route)
        counts.update(features(case, assert_same_rides(case)))

    compare()
    assert len(counts) == 9
    assert min(counts.values()) >= 2, counts
