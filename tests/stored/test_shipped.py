"""One short race of each shipped policy. `make results` measures how good they are."""

import dataclasses

import pytest

from controllers.catalogue.policies import policy_path
from controllers.policy_files import GENERAL, GENERAL_BUTTONS, PRETRAINED
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario, shipped_scenarios


def scenario_of(path):
    """The shipped scenario that the file's name gives, with its calls and its price of energy."""
    name, _, price = path.stem.removesuffix("-driver").partition("-energy-")
    if path in (GENERAL, GENERAL_BUTTONS):
        return load_scenario("tower", calls="destination" if path == GENERAL else "buttons")
    if path.stem.endswith("-driver"):
        return load_scenario(name, calls="buttons")
    if name.endswith("-typical"):
        return load_scenario(name.removesuffix("-typical"), behaviour="typical")
    if name not in shipped_scenarios():
        return load_scenario(name.removesuffix("-buttons"), calls="buttons")
    scenario = load_scenario(name)
    priced = dataclasses.replace(scenario.objective, energy=float(price or 0))
    return dataclasses.replace(scenario, objective=priced)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(PRETRAINED.glob("*.npz")), ids=lambda path: path.stem)
def test_a_shipped_policy_is_found_for_its_scenario_and_is_ahead_of_etd(path):
    scenario = scenario_of(path)
    assert policy_path("pretrained" + "-driver" * path.stem.endswith("-driver"), scenario) == path
    if scenario.building.calls == "buttons" and len(scenario.traffic) == 1:  # it has many offers
        shorter = dataclasses.replace(scenario.traffic[0], duration_s=900)
        scenario = dataclasses.replace(scenario, traffic=(shorter,))
    race = compare({"etd": "etd", "shipped": path}, scenario, episodes=1)
    assert race.gain("shipped", "mean_cost").mean > 0
