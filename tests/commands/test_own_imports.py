"""What stored code imports: editable packages, documented modules, and modules with our names."""

import dataclasses
import importlib
import json
import linecache
import re
import shutil
import sys

import pytest
from flax import nnx
from flax.nnx import Linear, initializers
from jax.lax import stop_gradient
from jax.nn import relu
from optax import huber_loss

from controllers.policy_files import Policy
from evaluation.comparison import compare
from learn import learn
from tests.support.helpers import ROOT
from tests.support.manual import public_names
from training.settings import Settings, Stop
from utils.code.addresses import import_statement
from utils.code.bundle import Code
from utils.code.gathering import gather
from utils.errors import InputError, InputWarning

NOTEBOOK_RUN = ROOT / "tests/fixtures/format-2/notebook-run"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def stored(code):
    return dataclasses.replace(Code.from_table(code.to_table()), trusted=True)


@pytest.fixture
def lab(tmp_path):
    """The package `lab`, as `pip install -e` leaves it once it is imported: not on `sys.path`."""
    origin = json.dumps({"url": "file:///project", "dir_info": {"editable": True}})
    metadata = {"METADATA": "Name: lab", "top_level.txt": "lab", "direct_url.json": origin}
    write(tmp_path / "site-packages/lab-1.dist-info", metadata)
    parts = "from pathlib import Path\nfrom .costs import COST\ndef reward(): return COST\n"
    parts += "def table(): return Path(__file__).with_name('table.txt').read_text()"
    files = {"__init__.py": "", "costs.py": "COST = 1", "parts.py": parts, "table.txt": "data"}
    write(source := tmp_path / "project/source", files)
    sys.path.append(str(tmp_path / "site-packages"))
    spec = importlib.util.spec_from_file_location("lab", source / "__init__.py")
    sys.modules["lab"] = importlib.util.module_from_spec(spec)
    yield source
    for name in ("lab", "lab.costs", "lab.parts"):
        sys.modules.pop(name, None)


def test_an_editable_package_is_stored_so_that_an_edit_changes_no_old_policy(tmp_path, lab):
    write(tmp_path, {"mine.py": "from lab.parts import reward, table"})
    codes = [gather("mine.py:reward"), gather(importlib.import_module("lab.parts").reward)]
    (lab / "costs.py").write_text("COST = 22")
    for code in codes:
        assert code.files["lab/costs.py"] == "COST = 1" and stored(code).load()() == 1
    assert gather("mine.py:reward").load()() == 22
    assert codes[0].vouched_for_by(gather("mine.py:reward")) is None
    assert stored(gather("mine.py:table")).load()() == "data"


@pytest.mark.usefixtures("lab")
def test_a_run_that_was_stored_without_its_editable_package_is_still_the_same_run(tmp_path):
    write(tmp_path, {"mine.py": "from lab.parts import reward"})
    old = Code("reward", "mine.py", "from lab.parts import reward")
    assert old.vouched_for_by(gather("mine.py:reward")).load()() == 1


def test_an_editable_package_with_compiled_modules_is_used_in_place(tmp_path, lab):
    write(tmp_path, {"mine.py": "from lab.parts import reward", lab / "fast.so": ""})
    with pytest.warns(InputWarning, match="keeps no copy of it"):
        assert list(gather("mine.py:reward").files) == ["mine.py"]


def test_what_a_build_leaves_beside_a_project_does_not_make_it_installed(tmp_path):
    files = {"PKG-INFO": "Name: built", "top_level.txt": "built", "SOURCES.txt": "built.py"}
    write(tmp_path / "built.egg-info", files)
    write(tmp_path, {"mine.py": "from built import X", "built.py": "X = 1"})
    sys.path.append(str(tmp_path))
    assert "built.py" in gather("mine.py:X").files


def test_each_documented_name_is_imported_from_the_module_in_its_row():
    names = {(module, name) for module, name in public_names() if "." not in name}
    assert ("controllers.rl", "split_features") in names
    for module, name in names:
        if statement := import_statement(getattr(importlib.import_module(module), name), name):
            assert (statement.split()[1], name) in names, f"{name} belongs to {module}"


def test_a_librarys_names_are_imported_from_its_public_modules():
    def uses():
        return Linear, initializers, nnx, relu, stop_gradient, huber_loss

    assert set(re.findall(r"^(.*import .*) as", gather(uses).text, re.MULTILINE)) == {
        "from flax.nnx import Linear",
        "from flax.nnx import initializers",
        "import flax.nnx",
        "from jax.nn import relu",
        "from jax.lax import stop_gradient",
        "from optax import huber_loss",
    }


def test_an_object_that_was_stored_with_private_imports_is_known_again():
    old = Policy.load(NOTEBOOK_RUN / "policy.npz").spec.network
    given = gather(run_as_a_cell(old.text)["PerCar"])
    assert "from controllers.rl import zero_inputs" in given.text != old.text
    assert old.vouched_for_by(given).text == old.text
    assert old.vouched_for_by(given).load().__name__ == "PerCar"
    for change in (("WIDTH = 4", "WIDTH = 5"), ("import zero_inputs as", "import row_size as")):
        changed = run_as_a_cell(old.text.replace(*change))["PerCar"]
        assert old.vouched_for_by(gather(changed)) is None


@pytest.mark.slow
def test_a_run_from_a_notebook_in_format_2_resumes_with_the_same_objects():
    own = Policy.load(NOTEBOOK_RUN / "policy.npz").spec.own_code
    parts = {part: run_as_a_cell(code.text)[code.name] for part, code in own.items()}
    parts["agent"] = parts.pop("algorithm")
    run = learn(
        Settings(
            resume=shutil.copytree(NOTEBOOK_RUN, "run"), stop=Stop(4), test_episodes=0, **parts
        )
    )
    assert run.summary()["iterations"] == 4
    assert Policy.load(run.policy_path).spec.own_code == own


def run_as_a_cell(text):
    cell = f"<cell {hash(text)}>"
    linecache.cache[cell] = (len(text), None, text.splitlines(keepends=True), cell)
    scope = {"__name__": "__main__"}
    exec(compile(text, cell, "exec"), scope)
    return scope


def test_classes_with_annotated_attributes_are_stored():
    class Sizes:
        width: int = 3
        layer: Linear

    @dataclasses.dataclass
    class Config:
        depth: int = 2

    class Network(nnx.Module):
        gain: float = 0.5

        def size(self, times: int = 1) -> float:
            return self.gain * Sizes.width * Config().depth * times

    assert stored(gather(Network)).load()().size() == 3


def test_a_function_that_numba_caches_runs_as_it_was_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    main = "import numba\nfrom costs import COST\n@numba.njit(cache=True)\ndef f(): return COST"
    tables = []
    for cost in (1, 2):
        write(tmp_path, {"fast.py": main, "costs.py": f"COST = {cost}"})
        tables.append(gather("fast.py:f").to_table())
    first, second = (dataclasses.replace(Code.from_table(each), trusted=True) for each in tables)
    assert (first.load()(), second.load()()) == (1, 2)
    (tmp_path / "fast.py").unlink()
    assert first.load_afresh()() == 1


@pytest.mark.parametrize(
    ("line", "theirs"),
    [
        ("from utils import helper", "utils.py"),
        ("import utils", "utils.py"),
        ("from utils import *", "utils.py"),
        ("from utils import files", "utils.py"),
        ("import between", "utils.py"),
        ("def later():\n    from training import helper", "training.py"),
        ("from simulator.state import helper", "simulator/state.py"),
        ("from evaluation.mine import helper", "evaluation/mine.py"),
        ("from tune import helper", "tune.py"),
    ],
)
def test_a_module_with_one_of_our_names_must_be_renamed(tmp_path, line, theirs):
    files = {"mine.py": line, "between.py": "import utils", theirs: "helper = 1\nseeds = [0]"}
    write(tmp_path / "idea", files)
    name = theirs.partition("/")[0]
    for use in (gather, lambda text: compare([text], "lobby")):
        with pytest.raises(InputError, match=rf"rename \S*/idea/{name}, for example to my_{name}"):
            use("idea/mine.py:X")


def test_such_a_module_is_in_nobodys_way_if_the_imports_mean_ours(tmp_path):
    main = "from controllers import heuristics\nfrom utils.errors import InputError\n"
    main += "from learn import main\nclass Mine(heuristics.ETD): ..."
    write(tmp_path / "idea", {"controllers.py": main, "utils.py": "helper = 1", "learn.py": ""})
    assert gather("idea/controllers.py:Mine").load().__name__ == "Mine"
    assert len(compare(["idea/controllers.py:Mine"], "lobby", episodes=1).names) == 1
