"""The notebooks and the examples in the docs run, and the docs' links lead somewhere."""

import dataclasses
import os
import re
import shlex
import shutil
import subprocess
import sys

import nbformat
import pytest

import compare
from controllers.observations import Inputs
from simulator.kernel.features import Floors, Plan
from simulator.mixes.mix import load_part
from simulator.mixes.random_buildings import Ranges
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROOT, importing_root
from tests.support.shortcuts import code_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOK_SHORTCUTS = {
    "2-race-a-controller.ipynb": ["rough_sweeps"],
    "3-analyse-training.ipynb": ["brief_evaluations", "brief_final_race"],
    "4-your-own-network.ipynb": ["brief_evaluations", "brief_final_race"],
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_notebooks_run(tmp_path):
    folder = shutil.copytree(
        ROOT / "notebooks", tmp_path / "n", ignore=shutil.ignore_patterns("runs")
    )
    for name, shortcuts in NOTEBOOK_SHORTCUTS.items():
        notebook = nbformat.read(folder / name, 4)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(code_for(*shortcuts)))
        nbformat.write(notebook, folder / name)
    words = [sys.executable, "-m", "pytest", "--nbmake", "--nbmake-timeout=600", "-q"]
    path = f"{sys.prefix}/bin{os.pathsep}{os.environ['PATH']}"
    environment = importing_root(HOISTWAY_QUICK="1", PATH=path)
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout


def test_the_python_examples_run():
    examples = [code for page in PAGES for code in blocks(page, "python")]
    assert len(examples) >= 3
    for code in examples:
        exec(code, {})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*trips between floors are drawn")
@pytest.mark.usefixtures("brief_tuning", "rough_sweeps")
def test_the_readmes_comparisons_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    (tmp_path / "mine.py").write_text(blocks(PAGES[0], "python")[0])
    (tmp_path / "calls.csv").write_text(blocks(ROOT / "docs/passenger-lists.md", "csv")[0])
    commands = re.findall(r"^python compare\.py(.*)$", PAGES[0].read_text(), re.MULTILINE)
    assert len(commands) >= 3
    for arguments in commands:
        assert compare.main([*shlex.split(arguments, comments=True), "--episodes", "2"]) == 0
        assert "reference" in capsys.readouterr().out


def test_the_documented_defaults_are_the_defaults(tmp_path):
    (tmp_path / "shown.toml").write_text(blocks(ROOT / "docs/scenarios.md", "toml")[0])
    (tmp_path / "empty.toml").write_text("traffic.riders_per_5min = 126")
    shown, empty = (
        compare.compare(["etd"], load_scenario(tmp_path / name, demand=0.1), episodes=1).overall(
            "etd"
        )
        for name in ("shown.toml", "empty.toml")
    )
    assert shown == empty


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            text = (page.parent / target).read_text().lower().replace(",", "")
            assert f"# {anchor.replace('-', ' ')}\n" in text


def test_the_page_of_inputs_has_every_part_and_every_column_in_its_place():
    page = (ROOT / "docs/inputs.md").read_text()
    assert all(f"| `{part}` |" in page for part in Inputs._fields)
    for column in (*Plan, *Floors):
        assert f"| {column.value} | {column.name.lower().replace('_', ' ')} |" in page


def test_the_page_of_random_buildings_has_every_key_and_its_example_loads(tmp_path):
    page = ROOT / "docs/any-building.md"
    for field in dataclasses.fields(Ranges):
        shown = f" {field.default} |" if isinstance(field.default, float) else ""
        assert f"| `{field.name}` |{shown}" in page.read_text()
    (tmp_path / "narrow.toml").write_text(blocks(page, "toml")[0])
    assert load_part(str(tmp_path / "narrow.toml"), 1).ranges.span("cars") == (4, 4)


@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
def test_the_example_criteria_run_on_the_example_office(tmp_path):
    (tmp_path / "brief.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[1])
    office = ROOT / "examples/office.toml"
    assert blocks(ROOT / "docs/studies.md", "toml")[0] in office.read_text()
    outcome = compare.study(["etd"], office, criteria=tmp_path / "brief.toml", episodes=1)
    assert set(outcome.to_dataframe()["test"]) == {"restaurant lunch", "the scenario's own traffic"}
