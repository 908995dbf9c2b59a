"""A controller can neither see the future nor disturb the simulator, through any public name."""

import copy
import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from controllers.heuristics import ETD, LeastLoaded
from controllers.protocol import BatchController
from controllers.rl import FV
from evaluation.comparison import compare
from evaluation.playing.episodes import ControllerError
from simulator.batch import Batch
from simulator.building import Cars
from simulator.evolver import Evolver, EvolverConfig, state_of
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import Rider
from simulator.traffic import Period
from tests.support.helpers import BANKS, run, scripted
from utils.errors import InputError

SHORT = dataclasses.replace(BANKS, traffic=(Period(200, 60, incoming=0.5, outgoing=0.5),))
COPIES = [copy.copy, copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))]


def riders(controller):
    return compare({"it": controller}, SHORT, episodes=3).riders_dataframe().to_dict()


def scribble(thing, depth=3):
    """Overwrite every array that the thing's public names lead to."""
    if isinstance(thing, np.ndarray):
        if thing.flags.writeable:
            thing[...] = 7
    elif isinstance(thing, tuple):
        for part in thing:
            scribble(part, depth)
    elif depth and type(thing).__module__.startswith("simulator"):
        for name in dir(thing):
            with suppress(InputError):  # some names are only for drivers, and some not for them
                if not name.startswith("_") and not callable(value := getattr(thing, name)):
                    scribble(value, depth - 1)


@pytest.mark.parametrize("clone", COPIES)
def test_a_copy_of_the_batch_can_be_stepped_but_holds_no_future_rider(clone):
    class Peeker(BatchController):
        def pick_batch(self, batch):
            cars, ahead, active = ETD().pick_batch(batch), clone(batch), batch.active
            assert not isinstance(batch, Batch) and not hasattr(batch, "worlds")
            for riders in (ahead.worlds.rides, ahead.worlds.arrivals):
                assert (riders["arrival_s"] <= batch.time_s[:, None]).all()
            costs = batch.offers()["marginal_cost"].min(axis=1)
            assert ahead.step(cars)[active].tolist() == (-costs[active]).tolist()
            assert not ahead.active.any()
            return cars

    assert riders(Peeker) == riders(ETD)


def test_a_batched_controllers_edits_are_harmless():
    class Vandal(BatchController):
        def pick_batch(self, batch):
            cars = ETD().pick_batch(batch)
            scribble(batch)
            scribble((batch.offers(), batch.features(), batch.positions_m()))
            scribble((batch.snapshot(0), copy.copy(batch)))
            return cars

    expected = riders(ETD)
    assert riders(Vandal) == expected == riders(ETD)


def test_a_drivers_edits_are_harmless():
    class Sweeper(BatchController):
        def drive_batch(self, batch):
            return batch.usual_choices()

    class Vandal(Sweeper):
        def drive_batch(self, batch):
            scribble((batch, batch.observation(), batch.calls(), batch.cars()))
            return super().drive_batch(batch)

    scenario = load_scenario(SHORT, calls="buttons")
    race = compare({"plain": Sweeper, "vandal": Vandal}, scenario, episodes=2)
    assert race.statistics["vandal"] == race.statistics["plain"]


def test_the_load_can_be_shifted_in_place():
    class Shifting(BatchController):
        def pick_batch(self, batch):
            load = batch.assigned
            load -= load.min(axis=1, keepdims=True)
            return np.where(batch.eligible, load, 999).argmin(axis=1)

    assert riders(Shifting) == riders(LeastLoaded)


def test_a_penalty_that_is_added_to_the_offers_in_place_counts_once():
    class InPlace(ETD):
        def pick_batch(self, batch):
            batch.offers()["marginal_cost"] += 10 * batch.offers()["added_stops"]
            return super().pick_batch(batch)

    class Plain:
        def pick(self, state, rider):
            return int((state.marginal_cost + 10 * state.added_stops).argmin())

    assert riders(InPlace) == riders(Plain) != riders(ETD)


def test_edits_through_a_state_or_a_record_are_harmless():
    evolver, undisturbed = (Evolver(EvolverConfig(scenario=SHORT, seed=0)) for _ in range(2))
    rewards = [step[3] for step in run(undisturbed)]
    for reward in rewards:
        state = evolver.state()
        scribble((state, state.as_batch(state.rider), evolver.record()))
        assert evolver.step()[3] == reward == -state.marginal_cost.min()
    assert evolver.stats() == undisturbed.stats()


@pytest.mark.parametrize("method", ["step", "assign", "stop", "restart"])
def test_a_controller_cannot_move_the_buildings_on(method):
    class Pusher(BatchController):
        def pick_batch(self, batch):
            return getattr(batch, method)(ETD().pick_batch(batch))

    with pytest.raises(ControllerError) as caught:
        riders(Pusher)
    assert "cannot move the buildings on" in str(caught.value.__cause__)


def test_a_building_whose_riders_have_all_come_has_no_state():
    class Curious(ETD):
        def pick_batch(self, batch):
            for building in np.flatnonzero(~batch.active):
                with pytest.raises(InputError, match="no rider left"):
                    state_of(batch, building)
                asked.append(building)
            return super().pick_batch(batch)

    asked = []
    riders(Curious)
    assert asked


@pytest.mark.parametrize(
    ("trip", "cause"),
    [
        ((2, 4), "no car serves both floors"),
        ((0, 2.7), "destination 2.7 is not in the building"),
        ((float("nan"), 2), "origin nan is not in the building"),
        ((0, 6), "destination 6 is not in the building"),
        ((2, 2.0), "goes nowhere"),
    ],
)
def test_a_rider_whom_no_car_could_take_is_an_error(trip, cause):
    state = Evolver(EvolverConfig(scenario=BANKS, seed=0)).state()
    rider = Rider(*trip, state.time_s)
    with pytest.raises(InputError, match=cause):
        ETD().pick(state, rider)
    with pytest.raises(InputError, match=cause):
        FV(state, rider, 6)
    with pytest.raises(InputError, match=cause):
        dataclasses.replace(state, rider=rider)


def test_a_state_with_another_rider_has_that_riders_offers():
    state = run(Evolver(EvolverConfig(scenario=SHORT, seed=0)))[-1][1]
    before = state.marginal_cost.tolist()
    for trip, eligible in (((1, 2.0), [1, 0, 1, 0]), ((5, 3), [0, 1, 0, 1])):
        rider = Rider(*trip, state.time_s)
        other = dataclasses.replace(state, rider=rider)
        assert other.eligible.tolist() == np.isfinite(other.marginal_cost).tolist() == eligible
        assert other.marginal_cost.argmin() == ETD().pick(state, rider) == ETD().pick(other, rider)
    assert state.marginal_cost.tolist() == before


def test_a_state_with_another_rider_goes_on_with_that_trip_alone():
    state = Evolver(EvolverConfig(scenario="lobby", seed=0)).state()
    other = dataclasses.replace(state, rider=Rider(2, 1, state.time_s)).imagine("lobby", 0)
    other.step()
    assert other.record().riders[["origin", "destination"]].tolist() == [(2, 1)]


def test_a_view_that_is_kept_while_the_logs_grow_disturbs_nothing():
    building = dataclasses.replace(SHORT.building, parking="lobby")
    quiet = scripted(Scenario(building, (Cars(count=2),)), [(90 * n, 2, 4) for n in range(40)])

    class Keeper(ETD):
        first = None

        def pick_batch(self, batch):
            self.first = self.first or batch
            np.testing.assert_array_equal(self.first.features(), batch.features())
            return super().pick_batch(batch)

    kept, plain = compare({"kept": Keeper, "etd": ETD}, quiet, episodes=1).episodes.values()
    assert len(kept[0].legs) > 2 * len(kept[0].riders) + quiet.num_cars  # the room at the start
    assert kept[0].riders["exit_s"].tolist() == plain[0].riders["exit_s"].tolist()


def test_threads_can_read_one_state():
    state = run(Evolver(EvolverConfig(scenario="lunch", horizon=600, seed=0)))[-1][1]
    with ThreadPoolExecutor(4) as threads:
        rows = list(
            threads.map(lambda _: FV(state, state.rider, state.building.floors), range(500))
        )
    assert (np.array(rows) == rows[0]).all()
