"""No rider counts from whom a racing policy has learned, and several runs are of one agent."""

import dataclasses

import pytest

from controllers.policy_files import Policy
from evaluation.comparison import compare
from evaluation.studies import study
from evaluation.sweep import sweep_demand
from simulator.scenario_files import load_scenario, scenario_from_dict
from tests.support.helpers import FORMAT_2
from utils.errors import InputError, InputWarning

ON_A_LIST = str(FORMAT_2 / "list-run")


def morning(**options):
    return load_scenario(FORMAT_2 / "no-traffic.toml", trace=FORMAT_2 / "morning.csv", **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(has learned from morning|trained with other values)")
@pytest.mark.usefixtures("quick")
def test_on_the_list_that_a_policy_trained_on_only_the_held_out_riders_count():
    for demand in (1, 2):
        result = compare([ON_A_LIST, "etd"], morning(demand=demand))
        assert [result.overall(name).riders for name in result.names] == [48, 48]
        assert "only the later calls count, for every controller" in result.notices[0]
    assert compare(["etd"], morning()).overall("etd").riders == 320
    assert compare([ON_A_LIST], morning(), between=(None, "08:38")).overall(ON_A_LIST).riders < 48
    with pytest.raises(InputError, match="the calls that no policy has learned from run from 08:3"):
        compare([ON_A_LIST], morning(), between=(None, "08:20"))

    with pytest.warns(InputWarning, match="sits out"):
        outcome = study([ON_A_LIST, "etd"], morning(), vary={"cars.count": [2, 3]})
    assert [case.result.overall("etd").riders for _, case in outcome.each()] == [48, 48]

    swept = sweep_demand({"policy": ON_A_LIST, "etd": "etd"}, morning(), demands=[1], episodes=1)
    late = dataclasses.replace(morning(), trace=morning().trace.part(272, 320))
    assert swept.points["etd"][0].time_to_destination_s == compare(["etd"], late).mean("etd")


@pytest.mark.slow
def test_everyone_meets_another_seed_than_that_of_a_policys_stored_episodes():
    path = FORMAT_2 / "offline-run/policy.npz"
    policy = Policy.load(path)
    scenario, seed = scenario_from_dict(policy.scenario), policy.stored_seed
    with pytest.warns(InputWarning, match=f"meets those of seed {seed + 1}"):
        result = compare([path, "etd"], scenario, episodes=1, seed=seed)
    assert result.to_dict()["seed"] == seed + 1
    assert result.mean("etd") == compare(["etd"], scenario, episodes=1, seed=seed + 1).mean("etd")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gamma": 0.9}, "differ in gamma: 0.997 and 0.9"),
        ({"learning_rate": 1.0}, "differ in learning_rate"),
    ],
)
def test_runs_that_differ_in_more_than_their_seed_are_not_one_entrant(tmp_path, changes, cause):
    policy = Policy.load(FORMAT_2 / "duelling-run/policy.npz")
    policy.save(tmp_path / "a.npz")
    hparams = dataclasses.replace(policy.hparams, seed=1, **changes)
    dataclasses.replace(policy, hparams=hparams).save(tmp_path / "b.npz")
    with pytest.raises(InputError, match=cause):
        compare([f"mine={tmp_path}/*.npz"])


def test_runs_of_different_code_are_not_one_entrant():
    with pytest.raises(InputError, match=r"their features: plans and mine\.py:loads"):
        compare([f"mine={FORMAT_2}/o[fw]*-run"], trust_code=True)
