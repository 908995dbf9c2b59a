"""A user's code as text: gathered, stored, and imported without their files."""

import functools
import pickle
import shutil
import sys

import numpy as np
import pytest

from utils.code.bundle import Code
from utils.code.gathering import gather
from utils.errors import CodeError, InputError, InputWarning


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_neighbours_travel_and_two_versions_of_one_do_not_meet(tmp_path):
    main = "import helper, lib.deep\nfrom utils.errors import InputError\n"
    main += "def f():\n    from lib import other\n    return helper.N, lib.deep.N, other.N"
    codes = []
    for number in (1, 2):
        files = {"mine.py": main, "helper.py": f"N = {number}", "utils.py": "raise SystemExit"}
        files |= {"lib/deep.py": "from .other import N", "lib/other.py": "from helper import N"}
        write(tmp_path / "idea", files | {"unused.py": ""})
        codes.append(pickle.dumps(gather("idea/mine.py:f")))
    shutil.rmtree(tmp_path / "idea")
    assert [pickle.loads(code).load()() for code in codes] == [(1, 1, 1), (2, 2, 2)]
    assert not {"unused.py", "utils.py"} & set(pickle.loads(codes[0]).files)
    assert "helper" not in sys.modules


def test_stored_code_runs_only_when_it_is_trusted_and_is_what_was_stored(tmp_path):
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()\nX = 1")
    table = gather("mine.py:X").to_table()
    with pytest.raises(InputError, match="--trust-code"):
        Code.from_table(table).load()
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="does not match its digest"):
        Code.from_table(table | {"text": "X = 2"})
    for change in ({"file": "../mine.py"}, {"neighbours": {"../x.py": ""}}):
        with pytest.raises(InputError, match="outside its own folder"):
            Code.from_table(table | change)


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfX = 1\r\n", b"# coding: cp1252\nX = 1 # \xe9"])
def test_a_file_as_an_editor_saves_it(tmp_path, content):
    (tmp_path / "my idea-2.py").write_bytes(content)
    assert gather("my idea-2.py:X").load() == 1


def test_an_error_on_loading_has_the_users_own_traceback(tmp_path):
    (tmp_path / "mine.py").write_text("X = 1\nY = X / 0")
    with pytest.raises(CodeError) as caught:
        gather("mine.py:X").load()
    lines = pickle.loads(pickle.dumps(caught.value)).traceback.splitlines()
    assert 'mine.py", line 2' in lines[1] and "X / 0" in lines[2] and "ZeroDivision" in lines[-1]


def test_an_object_comes_with_what_it_uses_and_nothing_else():
    weights, sizes, unused = np.array([1, 2], "f4"), {"a": (1, None, float("inf"))}, "not stored"

    def double(x):
        return 2 * np.asarray(x)

    class Scaled:
        factor = 3

        def __call__(self, x, plus=0):
            return self.factor * double(x) * weights + sizes["a"][0] + plus

    def use(x, plus):
        return Scaled()(x, plus)

    for given in (functools.partial(use, plus=10), lambda x: use(x, 10)):
        code = gather(given)
        assert code.live is None and unused not in code.text
        assert code.load()(1).tolist() == [17, 23]


def test_an_object_without_source_is_used_as_it_is_but_cannot_be_stored():
    made = {}
    exec("def f(batch): return 1", made)
    with pytest.warns(InputWarning, match="keeps no copy of f"):
        code = gather(made["f"])
    assert code.load() is made["f"]
    with pytest.raises(InputError, match="pass that object again"):
        Code.from_table(code.to_table()).load()
