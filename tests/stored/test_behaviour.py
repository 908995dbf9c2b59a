"""Riders' times and policies' choices, as they are recorded. They must not change."""

import json

import pytest

from controllers.policy_files import PRETRAINED
from tests.stored import behaviour
from tests.support.helpers import FORMAT_1

THEN = json.loads((FORMAT_1 / "behaviour.json").read_text())


@pytest.mark.parametrize("scenario", THEN["riders"])
def test_each_baseline_gives_its_riders_the_same_cars_and_times(scenario):
    now = behaviour.riders(scenario)
    for controller, then in THEN["riders"][scenario].items():
        assert now[controller]["cars"] == then["cars"], controller
        for figure in ("mean", "last"):
            assert now[controller][figure] == pytest.approx(then[figure], rel=0, abs=1e-6)


@pytest.mark.parametrize("scenario", THEN["choices"])
@pytest.mark.slow
def test_a_shipped_policy_makes_the_same_choices(scenario):
    assert behaviour.choices(PRETRAINED / f"{scenario}.npz", scenario) == THEN["choices"][scenario]
