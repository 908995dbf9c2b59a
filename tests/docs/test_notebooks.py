"""The notebooks run, and can be read without being run."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, importing_root

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
MOST_NOTEBOOK_BYTES, MOST_PICTURE_BYTES = 250_000, 80_000
ABSOLUTE_PATH = re.compile(r"(?<![\w.<>/])/[\w.-]+/|\b[A-Z]:\\|~/")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    cells = json.loads(path.read_text())["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


def outputs(path):
    return [output for cell in code_cells(path) for output in cell["outputs"]]


def pictures(path):
    data = [output.get("data", {}) for output in outputs(path)]
    return ["".join(each["image/png"]) for each in data if "image/png" in each]


def texts(path):
    for output in outputs(path):
        yield "".join(output.get("text", ""))
        for kind, lines in output.get("data", {}).items():
            if kind != "image/png":
                yield "".join(lines)


@each_notebook
def test_it_was_run_from_top_to_bottom_and_shows_its_results(path):
    cells = code_cells(path)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert cells[-1]["outputs"]
    assert pictures(path)
    assert all(output["output_type"] != "error" for output in outputs(path))


@each_notebook
def test_it_is_small(path):
    assert path.stat().st_size < MOST_NOTEBOOK_BYTES
    assert all(len(picture) * 3 / 4 < MOST_PICTURE_BYTES for picture in pictures(path))


@each_notebook
def test_it_holds_no_paths_progress_bars_or_timestamps(path):
    for text in texts(path):
        assert not ABSOLUTE_PATH.search(text), text
        assert "\x1b" not in text and "\r" not in text
    assert all(output.get("name") != "stderr" for output in outputs(path))
    assert all("execution" not in cell["metadata"] for cell in code_cells(path))


@pytest.mark.slow
def test_they_run(tmp_path):
    for path in NOTEBOOKS:
        shutil.copy(path, tmp_path)
    words = [sys.executable, "-m", "pytest", "--nbmake", "--nbmake-timeout=600", "-q"]
    path = f"{sys.prefix}/bin{os.pathsep}{os.environ['PATH']}"
    environment = importing_root(HOISTWAY_QUICK="1", PATH=path)
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert f"{len(NOTEBOOKS)} passed" in done.stdout, done.stdout
