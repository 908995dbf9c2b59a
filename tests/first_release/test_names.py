"""The first release's names, arguments and flags. These lists are not read from the docs."""

import importlib
import inspect
import re
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from controllers.heuristics import ETD
from controllers.protocol import BatchController
from controllers.rl import FV
from evaluation.comparison import compare
from simulator.batch import Batch
from simulator.evolver import Evolver, EvolverConfig
from tests.helpers import BANKS, ROOT, run

SCENARIO_FLAGS = "--scenario --trace --columns --date-order --demand --warmup --seed"
RUN_FLAGS = f"""{SCENARIO_FLAGS}
    --run-dir --resume --checkpoint-every-s --eval-every-iterations --eval-episodes --test-episodes
    --stop-iters --training-iterations --stop-timesteps --stop-seconds --stop-reward --as-test
    --simulators --evolvers --asynchronous --inference --aggregators --listen
    --local-mode --address --placement --placement-timeout-s --trainer-resources
    --simulator-resources --replay-resources --aggregator-resources --evaluator-resources
    --nn-sizes --hidden-size --batch-size --gamma --return-steps --learning-rate
    --final-learning-rate-share --target-rate --double-dqn --huber-delta --max-gradient-norm
    --epsilon --reward-scale --reward-centre --episode-riders --twins --shared-error --queue-limit
    --replay-megabytes --min-replay-decisions --samples-per-decision"""
FLAGS = {
    "compare": f"""{SCENARIO_FLAGS} CONTROLLER
        --episodes --reference --details --sweep --json --riders-csv --report""",
    "learn": RUN_FLAGS,
    "tune": f"{RUN_FLAGS} --vary --at-once",
}


def promised_names():
    for line in Path(__file__).with_name("names.txt").read_text().splitlines():
        if line[:1].isalpha():
            module = line
        elif line.startswith(" "):
            yield module, line.strip()


@pytest.mark.parametrize(("module", "promise"), list(promised_names()))
def test_a_name_is_there_and_takes_its_arguments_in_their_order(module, promise):
    name, called, arguments = promise.removesuffix(")").partition("(")
    path, _, last = name.rpartition(".")
    owner = importlib.import_module(module)
    owner = attrgetter(path)(owner) if path else owner
    assert hasattr(owner, last) or last in owner.__dataclass_fields__
    if not called:
        return
    now = inspect.signature(getattr(owner, last)).parameters
    now = {key: value for key, value in now.items() if key != "self" and key[0] != "_"}
    by_position = arguments.partition("*")[0].replace("=", "").split()
    positional = [key for key, value in now.items() if value.kind == value.POSITIONAL_OR_KEYWORD]
    assert positional[: len(by_position)] == by_position
    then = arguments.replace("*", "").split()
    assert {word.removesuffix("=") for word in then} <= set(now)
    required = [value for value in now.values() if value.default is value.empty]
    assert {value.name for value in required if value.kind != value.VAR_KEYWORD} <= set(then)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags_and_the_manual_lists_them(command, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(command).main(["--help"])
    promised = set(FLAGS[command].split())
    assert promised <= set(re.findall(r"[\w-]+", capsys.readouterr().out))
    page = (ROOT / "docs/interface.md").read_text()
    assert [flag for flag in promised if flag[0] == "-" and f"`{flag}`" not in page] == []


def test_a_batch_controller_reads_what_the_built_in_ones_read():
    steps = iter(run(Evolver(EvolverConfig(scenario=BANKS, seed=0))))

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
