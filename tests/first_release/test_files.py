"""Files that the first release stored still open, whole."""

import json
import shutil

import pytest

import learn
from controllers.heuristics import TunedETD
from evaluation.comparison import compare
from evaluation.tuning import tuned_etd
from simulator.scenario_files import load_scenario
from tests.helpers import FORMAT_1
from training.run_folder import open_run

# The decisions stored and the loss in iterations 5 and 6, when that release resumed its own runs.
RESUMED = json.loads((FORMAT_1 / "resumed.json").read_text())


@pytest.fixture(autouse=True)
def its_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shutil.copytree(FORMAT_1 / "cache", tmp_path / "c")))


def test_a_stored_scenario_and_policy_give_the_result_that_they_gave():
    then = open_run(FORMAT_1 / "run").summary()["test"]["controllers"]
    racing = {"learned": FORMAT_1 / "run/policy.npz", "etd": "etd"}
    now = compare(racing, load_scenario(FORMAT_1 / "building.toml"), episodes=1)
    assert then["learned"]["mean_cost"] != then["etd"]["mean_cost"]
    for name in racing:
        assert now.mean(name, "mean_cost").mean == pytest.approx(then[name]["mean_cost"])


def test_cached_weights_are_found(capsys):
    assert tuned_etd(load_scenario(FORMAT_1 / "building.toml")) == TunedETD(0.5, 2, 0, 1)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", RESUMED)
@pytest.mark.slow
def test_a_stored_run_carries_on_as_it_would_have(tmp_path, capsys, name):
    run = open_run(shutil.copytree(FORMAT_1 / name, tmp_path / "run"))
    earlier, config = run.metrics(), run.config()
    assert learn.main(["--resume", str(run.path), "--stop-iters", "6"]) == 0
    assert run.metrics()[: len(earlier)] == earlier
    for line, then in zip(run.metrics()[-2:], RESUMED[name], strict=True):
        assert [line["timesteps"], line["loss"]] == pytest.approx(then, rel=1e-3)
    for table in ("scenario", "learner", "collecting", "schedule"):
        assert run.config()[table] == config[table]
    assert capsys.readouterr().err == ""  # no warning, and no new search for tuned ETD
