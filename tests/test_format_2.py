"""Runs in format 2, which has room for own code, a duelling flat network and mixes, still open."""

import shutil

import pytest

import learn
from evaluation.comparison import compare
from tests.helpers import ROOT
from training.run_folder import open_run


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own-run", "duelling-run", "mix-run"])
def test_a_stored_run_gives_its_result_again_and_carries_on(tmp_path, name):
    run = open_run(shutil.copytree(ROOT / "tests/fixtures/format-2" / name, tmp_path / name))
    earlier, test = run.metrics(), run.summary()["test"]
    then = test.get("cases", [test])[0]["controllers"]["learned"]
    now = compare({"learned": run.path}, episodes=1, trust_code=True)
    assert run.config()["format_version"] == 2
    assert now.mean("learned", "mean_cost").mean == pytest.approx(then["mean_cost"])
    assert learn.main(["--resume", str(run.path), "--trust-code", "--stop-iters", "4"]) == 0
    assert run.metrics()[:-1] == earlier
