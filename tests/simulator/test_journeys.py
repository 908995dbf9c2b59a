"""The engine's tables give each hall its own kind of call, and each trip its own rides.

No scenario key sets either yet, so these tests write the tables themselves.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.heuristics import Nearest
from simulator.batch import Batch
from simulator.building import Building
from simulator.episode import Episode
from simulator.kernel.decision import Decision
from simulator.scenario import Objective
from simulator.statistics import measure
from simulator.tables.halls import make_halls
from simulator.tables.installation import Installation
from simulator.traffic import ARRIVAL
from tests.simulator.strategies import cases
from tests.support.helpers import ROUND


def installed(building, kinds, objective, has_panel, via=None, change_s=0.0):
    """Trips that would pass the floor `via` change cars there."""
    installation = Installation(building, kinds, objective)
    floors = np.arange(building.floors)
    serves = np.ones((installation.num_cars, building.floors), bool)
    one_kind = np.ones((1, len(serves)), bool), np.ones((1, len(floors), len(floors)))
    halls, trips, buttons = make_halls(building, serves, np.array(has_panel), *one_kind)
    if via is not None:
        passes = (floors[:, None] - via) * (floors - via) < 0
        trips["via"][0, passes], trips["change_s"][0, passes] = via, change_s
    for table in (halls, trips, buttons):
        table.flags.writeable = False
    installation.halls, installation.trips, installation.buttons = halls, trips, buttons
    return installation


@pytest.mark.parametrize("has_panel", [True, False])
def test_leaving_one_car_is_an_arrival_for_the_next(has_panel):
    building, cars = Building(floors=10), (ROUND,)
    changing = installed(building, cars, Objective(), [has_panel] * 10, via=4, change_s=15)
    batch = Batch(changing, [np.array([(0, 0, 9), (1, 2, 1), (500, 7, 8)], ARRIVAL)])
    while batch.active[0]:
        batch.assign([0])
    rides = Episode.of(batch, 0).riders
    trips = rides[["rider", "origin", "destination"]].tolist()
    assert trips == [(0, 0, 4), (1, 2, 1), (0, 4, 9), (2, 7, 8)]
    assert rides["arrival_s"][2] == rides["exit_s"][0] + 15

    direct = Batch(installed(building, cars, Objective(), [has_panel] * 10), [rides])
    while direct.active[0]:
        direct.assign([0])
    assert Episode.of(direct, 0).riders["exit_s"].tolist() == rides["exit_s"].tolist()


@settings(max_examples=60)
@given(cases(), st.data())
def test_with_any_halls_and_changes_everyone_arrives_and_the_books_add_up(case, data):
    scenario, arrivals = case.scenario, case.arrivals[:40]
    floors = scenario.building.floors
    has_panel = data.draw(st.lists(st.booleans(), min_size=floors, max_size=floors))
    via = data.draw(st.none() | st.integers(0, floors - 1))
    building = replace(scenario.building, walk_s=0, parking="lobby")
    kinds = tuple(replace(kind, serves=None, out_of_service=()) for kind in scenario.cars)
    batch = Batch(installed(building, kinds, scenario.objective, has_panel, via, 5), [arrivals])

    earned = 0.0
    while batch.active[0]:
        assert batch.decision[0] == (
            Decision.RIDER if has_panel[batch.origin[0]] else Decision.CALL
        )
        assert np.isfinite(batch.features()).all()
        earned += batch.step(Nearest().pick_batch(batch))[0]
    episode = Episode.of(batch, 0)
    for number, (arrival_s, origin, destination) in enumerate(arrivals.tolist()):
        rides = episode.riders[episode.riders["rider"] == number]
        assert rides["origin"].tolist() == [origin, *rides["destination"][:-1]]
        assert rides["arrival_s"].tolist() == [arrival_s, *rides["exit_s"][:-1] + 5]
        assert rides["destination"][-1] == destination and np.isfinite(rides["exit_s"]).all()
    assert -earned == pytest.approx(measure(episode).mean_cost * len(episode.riders))
