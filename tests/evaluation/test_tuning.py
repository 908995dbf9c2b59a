import dataclasses

import numpy as np
import pytest

from controllers.catalogue import tuning
from controllers.catalogue.weight_search import search
from controllers.heuristics import TunedETD
from evaluation.comparison import compare
from simulator.building import Building, Cars
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario, shipped_scenarios
from tests.support.helpers import UP_PEAK
from utils.errors import InputError


@pytest.mark.parametrize("name", shipped_scenarios())
def test_every_shipped_scenario_has_shipped_weights(name):
    assert tuning.shipped_weights(load_scenario(name))
    if name in STANDARD_SCENARIOS:
        assert tuning.shipped_weights(load_scenario(name, calls="buttons")).move_penalty
    assert tuning.shipped_weights(load_scenario(name, demand=0.9)) is None


@pytest.mark.parametrize(
    ("name", "least_gain"),
    [
        ("lobby", 0.066),
        ("up-peak", 0.048),
        ("heavy-up-peak", 0.084),
        ("lunch", 0.060),
        ("down-peak", 0.067),
        ("interfloor", 0.088),
    ],
)
def test_tuned_etd_stays_a_serious_opponent(name, least_gain):
    assert compare(["etd", "tuned-etd"], name).gain("tuned-etd").mean > least_gain


@pytest.mark.slow
def test_a_small_search_beats_etd_and_is_reproducible():
    scenario, shares = load_scenario("interfloor"), []
    tuned = search(scenario, effort=0.02, report=shares.append)
    assert tuned == search(scenario, effort=0.02)
    assert shares == sorted(shares) and shares[-1] == 1
    assert compare({"etd": "etd", "tuned": tuned}, scenario).gain("tuned").mean > 0.07


@pytest.mark.slow
def test_a_small_search_under_buttons_finds_their_own_weights():
    scenario = Scenario(Building(floors=5, calls="buttons"), (Cars(count=2),), UP_PEAK, demand=0.3)
    tuned = search(scenario, effort=0.003)
    assert tuned.move_penalty and tuned.wait_weight and (tuned.zone_penalty, tuned.zones) == (0, 1)


def test_a_users_scenario_is_tuned_once_and_again_when_it_changes(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("HOISTWAY_QUICK", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    scenario = Scenario(Building(floors=5), (Cars(count=3),), UP_PEAK, demand=0.5, name="mine")
    first = tuning.tuned_etd(scenario)
    assert isinstance(first, TunedETD)
    assert "Tuning ETD for mine" in capsys.readouterr().err
    assert tuning.tuned_etd(dataclasses.replace(scenario, name="renamed")) == first
    assert capsys.readouterr().err == ""
    tuning.tuned_etd(scenario.scaled(1.1))
    assert "Tuning" in capsys.readouterr().err
    # Weights that were found briefly are in no file that a full search would read.
    assert [path.suffixes for path in tmp_path.glob("*/*")] == [[".quick", ".json"]] * 2
    path = tmp_path / f"hoistway/tuned-etd-{tuning.fingerprint(scenario)}.json"
    path.write_text('{"weights": {"stop_penalty": 7}}')
    assert tuning.tuned_etd(scenario) == TunedETD(stop_penalty=7)


@pytest.mark.parametrize("weights", [(np.nan,), (0, np.inf), (0, 0, "4"), (0, 0, 4, 1.5)])
def test_weights_that_mean_nothing_are_refused(weights):
    with pytest.raises(InputError, match="must be a"):
        TunedETD(*weights)


def test_numpys_numbers_in_a_scenario_are_plain_numbers(capsys):
    lobby = load_scenario("lobby")
    same = dataclasses.replace(lobby, objective=Objective(wait=np.float32(1)))
    assert tuning.tuned_etd(same) == tuning.tuned_etd(lobby)
    assert capsys.readouterr().err == ""
