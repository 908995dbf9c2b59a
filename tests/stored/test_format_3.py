"""Files of format 3 open whole, and its runs carry on."""

import json
import shutil

import pytest

from evaluation.comparison import compare
from tests.stored import contents
from tests.support.helpers import FORMAT_3
from tests.support.runs import resumed
from training.run_folder import open_run

THEN = json.loads((FORMAT_3 / "values.json").read_text())


@pytest.mark.parametrize("name", sorted(THEN.keys() | contents.READERS_3.keys()))
def test_a_stored_file_gives_the_values_that_it_gave(name):
    contents.assert_holds(contents.values(name, FORMAT_3, contents.READERS_3), THEN[name], name)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
@pytest.mark.parametrize(("name", "scenario"), [("driver-run", "small"), ("raw-run", "tower")])
def test_a_stored_run_gives_its_result_again_and_carries_on(tmp_path, name, scenario):
    run = open_run(shutil.copytree(FORMAT_3 / name, tmp_path / name))
    earlier, then = run.metrics(), run.summary()["test"]["controllers"]["learned"]
    now = compare({"learned": run.path}, FORMAT_3 / f"{scenario}.toml", episodes=1)
    assert now.mean("learned", "mean_cost").mean == pytest.approx(then["mean_cost"])
    assert resumed(run, "--stop-iters", 3, "--test-episodes", 0).metrics()[:-1] == earlier
