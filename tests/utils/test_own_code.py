"""A user's code as text: gathered, stored, and imported without their files."""

import dataclasses
import functools
import pickle
import shutil
import sys
import types
import warnings

import jax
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
    with pytest.raises(InputError, match="two different files"):
        Code.from_table(table | {"neighbours": {"mine.py": "unseen"}})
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


def test_a_module_that_is_reached_through_sys_path_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    main = f"import sys\nsys.path.insert(0, {str(tmp_path / 'lib')!r})\nfrom far_costs import C"
    write(tmp_path, {"idea/mine.py": main, "lib/far_costs.py": "C = 1"})
    assert gather("idea/mine.py:C").files["far_costs.py"] == "C = 1"


def test_the_usual_ways_to_configure_an_object_keep_their_source():
    @dataclasses.dataclass
    class Config:
        width: int = 1

    @jax.jit
    def halved(x):
        return x / 2

    config, args, offset = Config(8), types.SimpleNamespace(cost=3), jax.numpy.ones(1)
    swept = []
    for cost in (10, 20):

        def reward(cost=cost):
            return (halved(offset) + config.width + args.cost + cost).tolist()

        swept.append(reward)
    assert [gather(each).load()() for each in swept] == [[21.5], [31.5]]


def test_an_object_that_differs_from_its_source_is_never_replaced_by_it():
    def with_width(n):
        class Made:
            width = n

            def __call__(self):
                return self.width

        return Made

    class Patched:
        width = 1

        def __call__(self):
            return self.width

    def plain():
        return 1

    Patched.width = 5
    doubled = functools.wraps(plain)(lambda: 2 * plain())
    with warnings.catch_warnings(action="ignore"):
        made, patched, wrapped = (gather(each).load() for each in (with_width(3), Patched, doubled))
    assert (made()(), patched()(), wrapped()) == (3, 5, 2)
