"""docs/interface.md lists exactly what tests/first_release and tests/second_release promise."""

import json
import re
import shlex
import sys

import openpyxl
import pytest

import learn
from evaluation.comparison import compare
from simulator.scenario_files import STANDARD_SCENARIOS
from tests.docs.second_release.promises import FLAGS, NAMES, WORDS
from tests.support.helpers import ROOT, refusal


def rows(heading):
    """The first and the last cell of each row of the tables under a heading of the page."""
    page = (ROOT / "docs/interface.md").read_text()
    (section,) = re.findall(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", page, re.DOTALL | re.MULTILINE)
    lines = re.findall(r"^\| (.*) \|\n(?!\|-)", section, re.MULTILINE)
    return [(line.split(" | ")[0], line.split(" | ")[-1]) for line in lines]


def quoted(cell):
    return re.findall("`(.+?)`", cell)


def test_the_page_lists_the_promised_names():
    listed = {(m.strip("`"), name) for m, names in rows("Modules") for name in quoted(names)}
    assert listed == {(module, promise.partition("(")[0]) for module, promise in NAMES}


def test_the_pages_calls_have_the_promised_arguments():
    latest = {promise.partition("(")[0]: promise for _, promise in NAMES}
    calls = [call.strip("`").replace(",", "") for call, _ in rows("Calls")]
    assert calls
    for call in calls:
        assert latest[call.partition("(")[0]].startswith(call.removesuffix("...)"))


@pytest.mark.parametrize("command", FLAGS)
def test_the_page_lists_the_promised_flags(command):
    own = [flags for commands, flags in rows("Flags") if command in quoted(commands)]
    assert set(quoted("".join(own))) == FLAGS[command]


@pytest.mark.parametrize("heading", WORDS)
def test_the_page_lists_the_promised_keys_and_columns(heading):
    assert {row.replace("`", ""): quoted(words) for row, words in rows(heading)} == WORDS[heading]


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
