"""Files of format 1 open whole, and its runs carry on."""

import json
import shutil
import subprocess
import sys

import pytest

import learn
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario, scenario_from_dict
from tests.support.helpers import FORMAT_1, ROOT
from training.run_folder import open_run

# The decisions stored and the loss in iterations 5 and 6, as they were recorded with the runs.
RESUMED = json.loads((FORMAT_1 / "resumed.json").read_text())


pytestmark = pytest.mark.usefixtures("quick")


def test_a_stored_scenario_and_policy_give_the_result_that_they_gave():
    then = open_run(FORMAT_1 / "run").summary()["test"]["controllers"]
    racing = {"learned": FORMAT_1 / "run/policy.npz", "etd": "etd"}
    now = compare(racing, load_scenario(FORMAT_1 / "building.toml"), episodes=1)
    assert then["learned"]["mean_cost"] != then["etd"]["mean_cost"]
    for name in racing:
        assert now.mean(name, "mean_cost").mean == pytest.approx(then[name]["mean_cost"])


@pytest.mark.parametrize("name", RESUMED)
@pytest.mark.slow
def test_a_stored_run_carries_on_as_it_would_have(tmp_path, capsys, name):
    run = open_run(shutil.copytree(FORMAT_1 / name, tmp_path / "run"))
    earlier, config = run.metrics(), run.config()
    assert learn.main(["--resume", str(run.path), "--stop-iters", "6", "--baselines", "etd"]) == 0
    assert run.metrics()[: len(earlier)] == earlier
    for line, then in zip(run.metrics()[-2:], RESUMED[name], strict=True):
        assert [line["timesteps"], line["loss"]] == pytest.approx(then, rel=1e-3)
    for table in ("learner", "collecting", "schedule"):
        assert run.config()[table].items() >= config[table].items()
    if name == "run":  # the other has a passenger list
        now, then = (scenario_from_dict(c["scenario"], "stored") for c in (run.config(), config))
        assert now == then
    assert "warning" not in capsys.readouterr().err


WITH_A_NEW_KEY = """
import sys, warnings
from pathlib import Path
from evaluation.comparison import compare
from controllers.catalogue.tuning import fingerprint, shipped_weights
from simulator.scenario_files import load_scenario, shipped_scenarios

warnings.simplefilter("error")
lobby = load_scenario("lobby")
tables = lobby.building, lobby.cars[0], lobby.traffic[0], lobby.objective
assert [table.new_key for table in tables] == [0] * 4
assert all(shipped_weights(load_scenario(name)) for name in shipped_scenarios())
assert compare(["tuned-etd", "pretrained"], episodes=2).gain("pretrained").mean > 0
own = load_scenario(f"{sys.argv[1]}/building.toml")
compare([f"{sys.argv[1]}/run"], own, episodes=1)
Path("used.toml").write_text("[building]\\nnew_key = 1")
Path("unused.toml").write_text("[building]\\nnew_key = 0")
Path("plain.toml").write_text("[building]")
used, unused, plain = (fingerprint(load_scenario(f"{n}.toml")) for n in ("used", "unused", "plain"))
assert used != unused == plain
"""


@pytest.mark.slow
def test_a_new_scenario_key_at_its_default_orphans_no_policy_and_no_weights(tmp_path):
    """In a copy of the source, each table of a scenario gets a key."""
    for package in ("controllers", "evaluation", "simulator", "utils"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for name in ("building", "traffic", "scenario"):
        path, last = tmp_path / f"simulator/{name}.py", "    def __post_init__"
        path.write_text(path.read_text().replace(last, f"    new_key: int = 0\n\n{last}"))
    words = [sys.executable, "-c", WITH_A_NEW_KEY, FORMAT_1]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
