"""`hoistway-examples` copies every example, and overwrites nothing."""

import tomllib

from tests.support.helpers import ROOT, refusal
from utils.terminal.examples import main


def files_in(folder):
    paths = (path for path in folder.rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_it_copies_them_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([]) == 0
    assert capsys.readouterr().out == "The examples are in examples\n"
    assert files_in(tmp_path / "examples") == files_in(ROOT / "examples")
    (tmp_path / "examples/office.toml").write_text("mine")
    assert "examples exists already" in refusal(main, capsys)
    assert (tmp_path / "examples/office.toml").read_text() == "mine"


def test_the_wheel_has_every_example():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = [pattern for each in shipped["data-files"].values() for pattern in each]
    matched = {path.relative_to(ROOT / "examples") for p in patterns for path in ROOT.glob(p)}
    assert matched == set(files_in(ROOT / "examples"))
