"""An output replaces nothing but its own kind, costs no other output, and carries every notice."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import compare
import learn
import tune
from simulator.scenario_files import load_scenario
from tests.support.helpers import FORMAT_2, refusal
from utils.errors import InputError, InputWarning
from utils.machine.version import version

pytestmark = pytest.mark.usefixtures("quick")
LIST = "time,origin,destination\n0,0,3\n7,2,0\n11,4,4\n30,5,5\n"
RACE = ["etd", "--episodes", "1", "--demand", "0.1"]
TABLES = ["--csv", "--riders-csv", "--flights-csv", "--record"]
REPORT = pytest.param("--report", marks=pytest.mark.slow)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("survey.csv").write_text(LIST)
    shutil.copy(FORMAT_2 / "own-loop-policy.npz", "mine.npz")


@pytest.mark.parametrize("flag", [*TABLES, "--report"])
@pytest.mark.parametrize("name", ["survey.csv", "mine.npz"])
def test_a_file_of_another_kind_is_not_replaced(capsys, flag, name):
    before = Path(name).read_bytes()
    assert f"{name}: exists and is not an earlier" in refusal(compare.main, capsys, flag, name)
    assert Path(name).read_bytes() == before


def test_that_holds_in_python_too():
    with pytest.raises(InputError, match="not an earlier file of episodes"):
        compare.compare(["etd"], record="mine.npz")
    with pytest.raises(InputError, match="not an earlier table of riders"):
        compare.compare(["etd"], episodes=1).write_riders_csv("survey.csv")


@pytest.mark.parametrize("flag", [*TABLES, REPORT])
def test_an_earlier_output_of_the_same_kind_is_replaced_and_keeps_its_mode(capsys, flag):
    output = Path("output")
    assert compare.main([*RACE, flag, "output"]) == 0
    output.chmod(0o600)
    before = output.read_bytes()
    assert compare.main([*RACE, "--seed", "1", flag, "output"]) == 0
    assert output.read_bytes() != before
    assert output.stat().st_mode & 0o777 == 0o600
    capsys.readouterr()
    for other in set(TABLES) - {flag}:
        assert "is not an earlier" in refusal(compare.main, capsys, other, "output")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("full", TABLES)
def test_a_full_disk_at_one_output_costs_neither_the_table_nor_the_others(capsys, full):
    paths = {flag: flag.strip("-") for flag in TABLES} | {full: "/dev/full"}
    assert compare.main([*RACE, *(word for pair in paths.items() for word in pair)]) == 1
    printed = capsys.readouterr()
    assert "reference" in printed.out
    assert printed.err == "error: /dev/full: could not be written: No space left on device\n"
    assert all(Path(path).stat().st_size for flag, path in paths.items() if flag != full)


@pytest.mark.slow
@pytest.mark.filterwarnings("always::utils.errors.InputWarning")
@pytest.mark.parametrize("more", [[], ["--vary", "cars.count=1,2"]])
def test_every_output_carries_the_notices(capsys, more):
    files = ["--csv", "t.csv", "--riders-csv", "r.csv", "--flights-csv", "f.csv"]
    words = ["etd", "--trace", "survey.csv", "--epsilon", "0.25", *more]
    assert compare.main([*words, *files, "--report", "page.html", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    left_out, random = notices = document["notices"]
    assert left_out.startswith("survey.csv: ") and "2" in left_out
    assert random == "25% of each controller's choices were random"
    assert document["hoistway_version"] == version()
    for name in files[1::2]:
        with Path(name).open(newline="") as file:
            assert next(csv.DictReader(file))["notices"] == " | ".join(notices)
    conclusion = Path("page.html").read_text().partition('id="conclusion"')[2]
    assert conclusion.partition("</section>")[0].count("Notice: ") == 2
    assert compare.main(words) == 0
    assert f"Notice: {left_out}." in capsys.readouterr().out


def test_a_scenario_that_was_loaded_earlier_brings_its_notices():
    with pytest.warns(InputWarning):
        scenario = load_scenario(trace="survey.csv")
    (notice,) = compare.compare(["etd"], scenario.scaled(2)).to_dict()["notices"]
    assert notice.startswith("survey.csv: ")


@pytest.mark.parametrize("command", [compare, learn, tune])
def test_each_command_gives_its_version(capsys, command):
    with pytest.raises(SystemExit) as ended:
        command.main(["--version"])
    assert (ended.value.code, capsys.readouterr().out) == (0, f"Hoistway {version()}\n")
