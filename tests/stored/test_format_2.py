"""Files of format 2 open whole, and its runs carry on."""

import json
import shutil

import pytest

import learn
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario
from tests.stored import contents
from tests.support.helpers import FORMAT_2, refusal
from tests.support.runs import resumed
from training.run_folder import open_run

THEN = json.loads((FORMAT_2 / "values.json").read_text())
Q_VALUES = THEN.pop("q_values")


@pytest.mark.parametrize("name", sorted(THEN.keys() | contents.READERS.keys()))
def test_a_stored_file_gives_the_values_that_it_gave(name):
    contents.assert_holds(contents.values(name), THEN[name], name)


@pytest.mark.slow
@pytest.mark.parametrize("name", Q_VALUES)
def test_a_stored_policy_values_decisions_as_it_did(name):
    assert contents.q_values(name) == pytest.approx(Q_VALUES[name], rel=2e-6)


def test_a_passenger_list_with_counts_gives_that_many_riders_and_keeps_its_clock():
    counts = FORMAT_2 / "counts.csv"
    rows = [(0, 1, 3)] * 3 + [(11, 0, 6)] + [(35, 4, 1)] * 2 + [(50, 1, 5)] * 4 + [(100, 7, 0)]
    for columns in (None, "time,from,to,people"):
        scenario = load_scenario(FORMAT_2 / "office.toml", trace=counts, columns=columns)
        riders = compare(["etd"], scenario).riders_dataframe()
        assert list(riders[["arrival_s", "origin", "destination"]].itertuples(index=False)) == rows
        assert riders["clock"].iloc[-1] == "2026-03-02 08:01:10"


def test_keys_that_a_file_leaves_out_keep_their_defaults(tmp_path):
    (tmp_path / "left-out.toml").write_text("[building]")
    (tmp_path / "given.toml").write_text("""
        building = { calls = "destination", reassign = true, walk_s = 0 }
        objective = { energy = 0 }
        [[cars]]
        advance_opening_s = 0
        levelling_s = 0
        turn_s = 0
        capacity_factor = 0.8
        balance = 0.5
        efficiency = 0.8
        regeneration = 0
        friction_n = 400
        door_w = 350
        idle_w = 500
    """)
    assert load_scenario(tmp_path / "left-out.toml") == load_scenario(tmp_path / "given.toml")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own-run", "duelling-run", "mix-run", "buttons-run"])
def test_a_stored_run_gives_its_result_again_and_carries_on(tmp_path, name):
    run = open_run(shutil.copytree(FORMAT_2 / name, tmp_path / name))
    earlier, summary = run.metrics(), run.summary()
    then = summary["test"].get("cases", [summary["test"]])[0]["controllers"]["learned"]
    scenario = FORMAT_2 / "buttons.toml" if name == "buttons-run" else "lobby"
    now = compare({"learned": run.path}, scenario, episodes=1, trust_code=True)
    assert run.config()["format_version"] == 2
    assert now.mean("learned", "mean_cost").mean == pytest.approx(then["mean_cost"])
    race = ["--baselines", "etd"]
    assert learn.main(["--resume", str(run.path), "--trust-code", "--stop-iters", "5", *race]) == 0
    assert run.metrics()[:-2] == earlier
    assert run.metrics()[-1].keys() >= earlier[-1].keys()
    assert run.summary().keys() >= summary.keys()


@pytest.mark.slow
def test_a_stored_offline_run_with_shards_carries_on(tmp_path):
    run = open_run(shutil.copytree(FORMAT_2 / "offline-run", tmp_path / "run"))
    earlier = run.metrics()
    assert resumed(run, "--stop-iters", 4, "--test-episodes", 0).metrics()[:-1] == earlier


def test_a_run_from_a_newer_version_gets_a_clear_message(tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    assert "has format version 99, but" in refusal(learn.main, capsys, "--resume", tmp_path)
