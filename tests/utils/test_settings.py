"""Settings check themselves from their annotations, and become flags from them."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from compare import CompareFlags
from simulator.building import Building, Cars
from simulator.scenario import Objective
from simulator.traffic import Period
from training.settings import Cluster, Settings, Stop
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import parse_flags
from utils.settings.schema import build


@pytest.mark.parametrize(
    ("kind", "table", "message"),
    [
        (Cars, {"count": 2.0}, "count must be a whole number from 1 to 64, not 2.0"),
        (Cars, {"dwell_s": True}, "dwell_s must be a number from 0 to 300, not True"),
        (Cars, {"serves": []}, "serves must be a list that is not empty, not []"),
        (Cars, {"cuont": 1}, "unknown key 'cuont'; did you mean 'count'?"),
        (
            Building,
            {"parking": "loby"},
            'parking must be "stay" or "lobby" or "spread" or a list, '
            "not 'loby'; did you mean 'lobby'?",
        ),
        (
            Building,
            {"floor_height_m": [3, 0, 3]},
            "value 2 of floor_height_m must be a number from 0.1 to 1,000, not 0",
        ),
        (
            Period,
            {"matrix": [[0, 1], [-1, 0]]},
            "value 1 of row 2 of matrix must be a number from 0 to 1e+09, not -1",
        ),
        (HyperParams, {"double_dqn": "maybe"}, "double_dqn must be true or false, not 'maybe'"),
        (Settings, {"learner": None}, "learner: must be one table of keys and values, not None"),
        (
            Settings,
            {"stop": {"stop_iters": -1}},
            "stop: --stop-iters must be a whole number from 0 to 1,000,000,000, not -1",
        ),
    ],
)
def test_a_wrong_value_gets_one_line_with_the_place_and_the_cause(kind, table, message):
    with pytest.raises(InputError) as caught:
        build(kind, table)
    assert str(caught.value) == message


def test_values_from_numpy_and_pathlib_become_plain_ones():
    assert repr(Objective(np.float32(1), Fraction(1, 2), np.int8(0))) == repr(
        Objective(1.0, 0.5, 0.0)
    )
    assert HyperParams(nn_sizes=np.array([300, 4])).nn_sizes == (300, 4)
    assert Settings(run_dir=Path("a/b")).run_dir == "a/b"


def test_a_whole_number_is_stored_as_a_float_where_one_is_allowed():
    cars = Cars(count=4, dwell_s=4)
    assert (repr(cars.count), repr(cars.dwell_s)) == ("4", "4.0")


def test_flags_can_be_typed_in_every_way():
    typed = "--stop_iters=3 --stop-reward -1e3 --nn-sizes 300 4 --reward-scale None --local-mode"
    assert parse_flags(Settings, [*typed.split(), "--run-dir", "my_run"]) == Settings(
        stop=Stop(stop_iters=3, stop_reward=-1000),
        learner=HyperParams(nn_sizes=[300, 4]),
        cluster=Cluster(local_mode=True),
        run_dir="my_run",
    )
    assert parse_flags(Settings, ["--nn-sizes", "None"]) == Settings()
    assert parse_flags(CompareFlags, ["a", "--json", "b_c", "--seed", "1", "d"]).controllers == (
        "a",
        "b_c",
        "d",
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("--gama 1", "unknown argument --gama; did you mean '--gamma'?"),
        ("--gamma", "--gamma: expected one argument"),
        ("--twins 1.5", "--twins: must be a whole number, not '1.5'"),
        ("--placement pack", "did you mean 'PACK'?"),
        ("lunch", "unknown argument lunch"),
    ],
)
def test_a_mistyped_flag_is_named(typed, message):
    with pytest.raises(InputError) as caught:
        parse_flags(Settings, typed.split())
    assert message in str(caught.value)
