"""What docs/interface.md promises is there. tests/first_release has the lasting promises."""

import importlib
import json
import re
import shlex
import sys
from operator import attrgetter

import openpyxl
import pytest

import learn
from evaluation.comparison import compare
from simulator.scenario_files import STANDARD_SCENARIOS
from tests.helpers import ROOT, refusal

ROWS = [
    [re.findall("`(.+?)`", cell) for cell in line.split("|")[1:3]]
    for line in (ROOT / "docs/interface.md").read_text().partition("## Files")[0].splitlines()
    if line.startswith("| `") and "(" not in line.split("|")[1]
]
NAMES = [(modules[0], names) for modules, names in ROWS if not names[0].startswith("--")]


@pytest.mark.parametrize(("module", "names"), NAMES, ids=[module for module, _ in NAMES])
def test_a_public_name_is_there(module, names):
    assert all(attrgetter(name)(importlib.import_module(module)) for name in names)


@pytest.mark.parametrize("command", ["learn", "compare", "tune"])
def test_a_command_has_its_listed_flags(command, capsys):
    listed = {f for commands, flags in ROWS if command in commands for f in flags if f[0] == "-"}
    with pytest.raises(SystemExit):
        importlib.import_module(command).main(["--help"])
    assert set(re.findall(r"--[a-z][a-z-]*[a-z]\b", capsys.readouterr().out)) >= listed
    assert len(listed) >= 14


def test_a_run_from_a_newer_version_gets_a_clear_message(tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    assert "has format version 99, but" in refusal(learn.main, capsys, "--resume", tmp_path)


@pytest.mark.parametrize("name", STANDARD_SCENARIOS)
@pytest.mark.slow
def test_the_shipped_policy_beats_tuned_etd(name):
    gain = compare(["tuned-etd", "pretrained"], name, episodes=10).gain("pretrained")
    assert gain.mean > gain.margin


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch, capsys):
    openpyxl.Workbook().save(tmp_path / "calls.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    line = refusal(learn.main, capsys, "--trace", tmp_path / "calls.xlsx")
    assert shlex.split(line.split("`")[1]) == ["pip", "install", "-e", f"{ROOT.resolve()}[xlsx]"]
