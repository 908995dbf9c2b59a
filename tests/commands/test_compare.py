"""The command line of `compare.py`."""

import csv
import json
import os
import sys

import numpy as np
import pytest

from compare import main
from controllers.agents import DQNPureJax
from controllers.catalogue.names import BASELINES
from controllers.policy_files import Policy
from evaluation.comparison import compare
from tests.support.helpers import command, refusal
from utils.hyper_params import HyperParams

pytestmark = pytest.mark.usefixtures("quick")
MINE = """
from dataclasses import dataclass

@dataclass
class Mine:
    car: int = 1

    def pick(self, state, rider):
        print("thinking")
        return self.car

class Broken:
    def pick(self, state, rider):
        return state.no_such_thing

class Astray:
    def pick(self, state, rider):
        return 9

class Leaving:
    def pick(self, state, rider):
        raise SystemExit

class LeavingAtOnce(Mine):
    def __init__(self):
        raise SystemExit(0)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=mine.py").write_text(MINE)
    (tmp_path / "list.csv").write_text("time,origin,destination\n0,0,5\n100,3,0\n")
    (tmp_path / "run").mkdir()
    hparams = HyperParams(gamma=0)
    Policy(hparams, DQNPureJax(hparams).weights()).save("run/policy.npz")
    return tmp_path


def test_json_and_the_riders_csv_agree(capsys):
    names = ["etd", "=mine.py:Mine", "run", "run/policy.npz"]
    assert main([*names, "--trace", "list.csv", "--json", "--riders-csv", "riders.csv"]) == 0
    entries = json.loads(capsys.readouterr().out)["controllers"]
    assert list(entries) == names
    assert [entry.pop("policy") for entry in entries.values()] == [None, None, *names[3:] * 2]
    assert entries["run"] == entries["etd"]  # a policy without foresight is ETD
    with open("riders.csv", newline="") as file:  # noqa: PTH123
        header, *rows = csv.reader(file)
    assert ",".join(header) == (
        "controller,episode,rider,origin,destination,car,arrival_s,pickup_s,board_s,dropoff_s,exit_s"
        ",origin_name,destination_name,clock,kind,outcome,ride,deck"
    )
    assert rows[2][:6] == ["'=mine.py:Mine", "0", "0", "0", "5", "1"]  # no formula
    times_s = np.array([row[6:11] for row in rows[:2]], float)
    assert times_s[0] == pytest.approx([0, 0, 3, 22.333, 25.333], abs=1e-3)
    assert entries["etd"]["mean_wait_s"] == pytest.approx(np.mean(times_s[:, 1] - times_s[:, 0]))


@pytest.mark.slow
def test_flags_may_come_between_controllers_and_all_figures_can_be_shown(capsys):
    flags = ["--episodes", "2", "--demand", "0.5", "--warmup", "600", "--details", "--sweep"]
    assert main(["eta", *flags, "zoned"]) == 0
    printed = capsys.readouterr().out
    for part in ("demand ×0.5", "first 600 s left out", "vs eta", "zoned", "load factor", "SAT."):
        assert part in printed


def test_a_controller_that_raises_shows_its_own_traceback(capsys):
    assert main(["=mine.py:Broken", "--seed", "7"]) == 1
    lines = capsys.readouterr().err.splitlines()
    assert '=mine.py", line 14, in pick' in lines[1]
    assert "no_such_thing" in lines[-2]
    assert "=mine.py:Broken raised at seed 7, episode 0, rider 0: Rider(origin=0" in lines[-1]


@pytest.mark.parametrize("name", ["Leaving", "LeavingAtOnce"])
def test_a_controller_that_exits_is_an_error(capsys, name):
    assert main([f"=mine.py:{name}"]) == 1
    assert "SystemExit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--episodes many", "many"),
        ("--episodes 0", "episodes must be"),
        ("--epsiodes 3", "--epsiodes"),
        ("--seed -1", "seed must be"),
        ("--demand nan", "--demand must be"),
        ("--warmup 4000", "no rider arrives after"),
        ("--scenario nowhere.toml", "nowhere.toml: cannot be read"),
        ("--columns 1,2,3", "give --trace too"),
        ("--trace run", "run: cannot be read"),
        ("--riders-csv no/folder.csv", "its folder does not exist"),
        ("--trace list.csv --riders-csv list.csv", "would overwrite it"),
        ("run --riders-csv run/policy.npz", "would overwrite it"),
        ("run --report run/../run/metrics.jsonl", "belongs to a training run"),
        ("=mine.py:Mine --riders-csv =mine.py", "would overwrite it"),
        ("--riders-csv out --report out", "would overwrite it"),
        ("etd --reference eta", "is not racing"),
        ("roundrobin", "did you mean 'round-robin'"),
        ("=mine.py", "name the class too"),
        ("=mine.py:Mien", "did you mean 'Mine'"),
        ("=mine.py:Astray", "controller =mine.py:Astray chose car 9"),
        ("absent.py:Mine", "absent.py: cannot be read"),
        ("absent.npz", "absent.npz: cannot be read"),
        ("list.csv", "list.csv: is not a Hoistway policy"),
        ("run --scenario lunch", "is for 6 floors and 4 cars, but the building has 16"),
    ],
)
def test_bad_input_exits_2_with_one_line(capsys, arguments, cause):
    assert cause in refusal(main, capsys, *arguments.split())


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"about": '{"format_version": 99}'}, "format version 99"),
        ({"about": '{"format_version": 1, "hparams": {"x": 1}}'}, "damaged settings"),
        ({"about": '{"format_version": 1, "hparams": {}, "scenario": "x"}'}, "must be a table"),
        ({"about": np.array(Bomb(), dtype=object)}, "not a Hoistway policy"),
        ({"traffic/kernel": np.zeros(3, "f4")}, "shapes"),
        ({"traffic/kernel": np.full(3, np.nan, "f4")}, "not finite"),
    ],
)
def test_a_damaged_policy_is_refused_and_never_unpickled(capsys, folder, change, cause):
    np.savez("bad.npz", **dict(np.load("run/policy.npz")) | change)
    assert cause in refusal(main, capsys, "bad.npz")
    assert not (folder / "unpickled").exists()


def test_a_cut_policy_is_refused(capsys, folder):
    (folder / "cut.npz").write_bytes((folder / "run/policy.npz").read_bytes()[:5000])
    assert "damaged" in refusal(main, capsys, "cut.npz")


@pytest.mark.slow
def test_with_no_arguments_it_prints_the_baselines_without_jax_or_ray():
    done = command("compare.py", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not {"jax", "ray", "matplotlib"} & imported
    assert set(BASELINES) <= set(done.stdout.split())


def test_a_controller_may_import_a_neighbour_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "first_car.py").write_text("CAR = 0")
    (tmp_path / "mine.py").write_text(
        "import importlib\n"
        "class Mine:\n"
        "    def pick(self, state, rider):\n"
        "        return importlib.import_module('first_car').CAR\n"
    )
    result = compare([f"{tmp_path}/mine.py:Mine"], "lobby", episodes=1)
    assert set(result.riders_dataframe()["car"]) == {0}
