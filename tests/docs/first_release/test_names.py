"""The first release's names, arguments and flags. These lists are not read from the docs."""

import importlib

import numpy as np
import pytest

from controllers.heuristics import ETD
from controllers.protocol import BatchController
from controllers.rl import FV
from evaluation.comparison import compare
from simulator.batch import Batch
from simulator.evolver import Evolver, EvolverConfig
from tests.docs.first_release.promises import FLAGS, NAMES, check_promise, flags_of, promised_names
from tests.support.helpers import BANKS, run


@pytest.mark.parametrize(("module", "promise"), list(promised_names(NAMES)))
def test_a_name_is_there_and_takes_its_arguments_in_their_order(module, promise):
    check_promise(importlib.import_module(module), promise)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags(command):
    assert set(FLAGS[command].split()) <= flags_of(command)


def test_a_batch_controller_reads_what_the_built_in_ones_read():
    steps = iter(run(Evolver(EvolverConfig(scenario=BANKS, seed=0, race=True))))

    class Reader(BatchController):
        def pick_batch(self, batch):
            rider, state, _, _ = next(steps)
            assert isinstance(batch, Batch) and len(batch) == 1 and batch.active.tolist() == [True]
            assert (batch.origin[0], batch.destination[0], batch.time_s[0]) == rider
            assert batch.eligible[0].tolist() == state.eligible.tolist()
            assert batch.assigned[0].tolist() == [len(car.riders) for car in state.cars]
            assert batch.positions_m()[0].tolist() == [car.position_m for car in state.cars]
            assert batch.installation.building == state.building
            assert batch.installation.levels_m.tolist() == list(state.levels_m.values())
            for name in ("marginal_cost", "pickup_s", "added_return_s", "added_stops"):
                np.testing.assert_allclose(batch.offers()[name][0], getattr(state, name), atol=1e-6)
            np.testing.assert_allclose(batch.features()[0], FV(state, rider, 6), atol=1e-6)
            return ETD().pick_batch(batch)

    compare([Reader], BANKS, episodes=1)
    assert next(steps, None) is None
